package dashboard

import (
	"context"
	"net/http"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/storage/backup"
)

// backupView is one backup in one repository.
type backupView struct {
	backupHistory
	backup.Backup
	// Namespace and Repository name the Repository. They hide the namespace that the backup's record names.
	Namespace, Repository string
	// Listed means that the repository's listing has the backup. Otherwise it is known only from its run.
	Listed bool
	// Doubt says why the backup is suspect, and DamageFoundBy is the ActionSet that found the damage, as NAMESPACE/NAME.
	Doubt, DamageFoundBy string
	Drill                *v1alpha1.DrillResult
	// Holders are the repositories that have the backup or should have it, beginning with this one.
	Holders []holder
	// ByPolicy means that a BackupPolicy keeps the repository, and so its copies and locks are in Belay's own namespace.
	ByPolicy bool
	Contents []backup.Backup
	Ways     []way
	// CanBrowse means that the dashboard can list the files itself. ListCommand does the same in a terminal.
	CanBrowse   bool
	ListCommand string
	// Refusal says which right the user lacks to browse the files in a cluster.
	Refusal string

	listing listing
}

// holder is a repository that has a backup or, if State is empty, one that a Schedule has yet to copy it to.
type holder struct {
	Name, URL   string
	State       backup.State
	LockedUntil time.Time
}

// Took returns how long the backup took.
func (v *backupView) Took() time.Duration { return max(v.EndTime.Sub(v.StartTime), 0) }

// WarningCount counts the warnings of the backup and of its members.
func (v *backupView) WarningCount() int {
	count := len(v.Warnings)
	for _, member := range v.Contents {
		count += len(member.Warnings)
	}
	return count
}

func (s *server) backupPage(r *http.Request) (*backupView, error) {
	view := &backupView{Namespace: r.PathValue("namespace"), Repository: r.PathValue("repository")}
	view.ID = r.PathValue("id")
	if err := s.findBackup(r.Context(), view); err != nil || view.State == "" {
		return view, err
	}
	repository := view.listing.repository
	if view.State == backup.Suspect {
		view.Doubt, view.DamageFoundBy = doubtAbout(repository)
	}
	if repository == nil || view.State == backup.Gone {
		return view, nil
	}
	if i := slices.IndexFunc(repository.Status.Drills, func(result v1alpha1.DrillResult) bool { return result.Backup == view.ID }); i >= 0 {
		view.Drill = &repository.Status.Drills[i]
	}
	view.ByPolicy = repository.Labels[v1alpha1.LabelBackupPolicy] != ""
	view.Contents = backup.Filter(view.listing.listed.Judged(overview.Doubted(repository)).Backups, func(b backup.Backup) bool { return b.Group == view.ID })
	view.addHolders(time.Now())
	if nameable(view.ID) {
		view.Ways = s.waysToRestore(view)
		view.CanBrowse, view.ListCommand = s.Workers != nil || s.Open != nil && view.Listed, s.lookCommand(view, "ls", "")
	}
	if view.CanBrowse && s.Workers != nil {
		view.Refusal = s.browsing.refusal(r.Context(), view.Namespace)
	}
	return view, nil
}

// findBackup fills a view from the repository's listing or, failing that, from the run that made the backup. It leaves the state empty
// while the backup may yet turn up.
func (s *server) findBackup(ctx context.Context, view *backupView) (err error) {
	if view.backupHistory, err = s.readSources(ctx); err != nil {
		return err
	}
	view.listing = view.listings[client.ObjectKey{Namespace: view.Namespace, Name: view.Repository}]
	if listed, found := view.listing.find(view.ID); found {
		view.Backup, view.Listed = listed, true
		return nil
	}
	for _, run := range view.runs {
		for _, whole := range run.Actions {
			for _, action := range append(slices.Clone(whole.Members), whole) {
				if made := action.Backup; made != nil && run.Namespace == view.Namespace && made.Repository == view.Repository && made.ID == view.ID {
					view.takeFromRun(run, action)
					return nil
				}
			}
		}
	}
	if view.Reading {
		return nil
	}
	return errNoBackup
}

func (v *backupView) takeFromRun(run overview.Run, action overview.Action) {
	made := action.Backup
	v.Backup = backup.Backup{
		Run:   backup.Run{ID: made.ID, Namespace: run.Namespace, ActionSet: run.Name, Schedule: run.Schedule, StartTime: made.Time, Source: action.Source},
		State: v.listing.Judge(made, time.Now()), EndTime: made.Time.Add(made.Took()), Bytes: made.Bytes, Consistency: made.Consistency,
		Verified: backup.Verification(made.Verified), VerifiedTime: made.VerifiedAt,
	}
	if repository := v.listing.repository; repository != nil && made.RepositoryID != "" && made.RepositoryID != repository.Status.ID {
		v.listing = listing{} // The name now leads to another repository.
	}
}

// doubtAbout says why the backups of a repository are suspect. repository is nil if no Repository leads to it.
func doubtAbout(repository *v1alpha1.Repository) (doubt, foundBy string) {
	if repository == nil {
		return "its Repository was deleted, or now names another repository; create one with the repository's URL to restore from it", ""
	}
	if view := overview.RepositoryOf(repository); view.Damaged {
		return overview.Condition(&repository.Status.CommonStatus, v1alpha1.ConditionDamaged).Message, view.DamageFoundBy
	}
	return overview.Condition(&repository.Status.CommonStatus, v1alpha1.ConditionReady).Message, ""
}

func (v *backupView) addHolders(now time.Time) {
	own := v.listing.repository
	v.Holders = []holder{{Name: v.Repository, URL: own.Spec.URL, State: v.State, LockedUntil: overview.LockedUntil(own, now)}}
	var expected []string
	for i := range v.objects.Schedules.Items {
		if schedule := &v.objects.Schedules.Items[i]; schedule.Namespace == v.Namespace && schedule.Name == v.Schedule && v.State.Restorable() {
			expected = schedule.Repositories()
		}
	}
	for _, l := range v.distinct {
		other := l.repository
		if other == own || other.Namespace != v.Namespace {
			continue
		}
		if listed, found := l.find(v.ID); found {
			v.Holders = append(v.Holders, holder{Name: other.Name, URL: other.Spec.URL, State: listed.State, LockedUntil: overview.LockedUntil(other, now)})
		} else if slices.Contains(expected, other.Name) {
			v.Holders = append(v.Holders, holder{Name: other.Name, URL: other.Spec.URL})
		}
	}
}

var meanings = map[string]string{
	string(backup.ConsistencyApplication): "the database's own method made it",
	string(backup.ConsistencySnapshot):    "it is of one moment of the storage",
	string(backup.ConsistencyQuiet):       "nothing changed while it was copied",
	string(backup.ConsistencyPerFile):     "files changed while they were copied",
	string(backup.ConsistencyUnknown):     "its record does not say",
	string(backup.VerifiedStructure):      "all that it needs was seen in the store",
	string(backup.VerifiedData):           "its data was read back",
	string(backup.VerifiedRestore):        "a drill restored it",
}
