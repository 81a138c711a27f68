package dashboard

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/storage/backup"
)

// attempt is a backup that was made or tried. If its run failed, it has no State.
type attempt struct {
	overview.Backup
	Namespace, Source string
	// OnRecord means that the attempt's ActionSet still exists.
	OnRecord bool
}

// Good reports whether the attempt made a backup, even a suspect one.
func (a attempt) Good() bool { return a.State.Restorable() || a.State == backup.Suspect }

// Result returns the word that pages show for the attempt.
func (a attempt) Result() string {
	switch a.State {
	case "":
		return string(v1alpha1.StateFailed)
	case backup.Good:
		return string(v1alpha1.StateComplete)
	default:
		return string(a.State)
	}
}

func (a attempt) key() [2]string {
	return [2]string{a.Namespace, cmp.Or(a.ID, a.ActionSet+" "+a.Source)}
}

// backupHistory merges what ActionSets and repository listings say about past backups.
type backupHistory struct {
	objects *overview.Objects
	runs    []overview.Run
	// attempts are oldest first.
	attempts []attempt
	// Reading means that more data is still being read. Notes say what could not be read.
	Reading bool
	Notes   []string
}

// listing is the listing of one repository, however many Repository objects name it.
type listing struct {
	overview.Catalogue
	repository *v1alpha1.Repository
	listed     backup.Listed
}

func (s *server) readHistory(ctx context.Context) (h backupHistory, err error) {
	if h.objects, err = s.readObjects(ctx); err != nil {
		return h, err
	}
	if h.runs, err = s.runs.await(ctx); err != nil {
		return h, err
	}
	h.Reading = h.runs == nil
	listings := s.readListings(&h)
	known := attemptsOfRuns(h.runs, listings)
	forgotten := overview.Forgotten(h.runs)
	finished := map[client.ObjectKey]bool{}
	for _, run := range h.runs {
		finished[client.ObjectKey{Namespace: run.Namespace, Name: run.Name}] = run.State.Finished()
	}
	for key, l := range listings {
		if key.Name == l.repository.Name {
			s.addListed(known, finished, l)
		}
	}
	for _, made := range known {
		if made.State != backup.Gone && !forgotten[made.Key()].After(made.Time) {
			made.Suspect = made.State == backup.Suspect
			h.attempts = append(h.attempts, made)
		}
	}
	slices.SortFunc(h.attempts, func(a, b attempt) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ActionSet, b.ActionSet)) })
	return h, nil
}

// readListings returns a listing for each Repository.
func (s *server) readListings(h *backupHistory) map[client.ObjectKey]listing {
	listings := map[client.ObjectKey]listing{}
	freshest := overview.Freshest(h.objects.Repositories.Items)
	for i := range h.objects.Repositories.Items {
		repository := &h.objects.Repositories.Items[i]
		key := client.ObjectKeyFromObject(repository)
		l := listing{repository: repository}
		if freshest[key] != repository {
			continue
		}
		if repository.Status.ID != "" {
			answer := s.catalogues.of(repository)
			l.listed = answer.Data
			h.Reading = h.Reading || answer.Loading() && !answer.Known() && answer.Err == nil
			if answer.Err != nil {
				h.Notes = append(h.Notes,
					"The repository "+repository.Name+" cannot be listed, so this may be out of date or lack older backups: "+answer.Err.Error())
			}
		}
		l.Catalogue = overview.NewCatalogue(repository, l.listed)
		listings[key] = l
	}
	for key, repository := range freshest {
		listings[key] = listings[client.ObjectKeyFromObject(repository)]
	}
	return listings
}

func attemptsOfRuns(runs []overview.Run, listings map[client.ObjectKey]listing) map[[2]string]attempt {
	known := map[[2]string]attempt{}
	now := time.Now()
	for _, run := range runs {
		for _, action := range run.Actions {
			made := attempt{Namespace: run.Namespace, Source: action.Source, OnRecord: true}
			switch {
			case action.Backup != nil:
				made.Backup = *action.Backup
				made.State = listings[client.ObjectKey{Namespace: run.Namespace, Name: action.Repository}].Judge(action.Backup, now)
			case action.Task == overview.TaskBackup && action.State == v1alpha1.StateFailed:
				made.Backup = overview.Backup{Time: run.Time(), Repository: action.Repository, ActionSet: run.Name}
			default:
				continue
			}
			known[made.key()] = made
		}
	}
	return known
}

// addListed adds the listed backups that have no ActionSet, and copies the verification of those that have one.
func (s *server) addListed(known map[[2]string]attempt, finished map[client.ObjectKey]bool, l listing) {
	owner := overview.Owner{Namespace: l.repository.Namespace}
	if !s.Scope.Cluster {
		owner.Machine, _ = os.Hostname()
	}
	for _, b := range l.listed.Judged(overview.Doubted(l.repository)).Backups {
		listed := attempt{Namespace: owner.Namespace, Source: owner.SourceOf(b), Backup: *overview.BackupOf(l.repository, owner.Describe(b))}
		if made, found := known[listed.key()]; found {
			made.Verified, made.VerifiedAt = listed.Verified, listed.VerifiedAt
			known[made.key()] = made
			continue
		}
		ended, onRecord := finished[client.ObjectKey{Namespace: owner.Namespace, Name: b.ActionSet}]
		// If a backup has no record but its ActionSet exists, the ActionSet already shows as failed, or has ended since this listing.
		if !owner.Owns(b) || b.Group != "" || onRecord && (!ended || b.State == backup.Incomplete && b.Record == "") {
			continue
		}
		listed.OnRecord = onRecord
		known[listed.key()] = listed
	}
}
