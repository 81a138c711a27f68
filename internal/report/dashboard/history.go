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

// attempt is a backup that was made, or tried. One whose run failed has no State.
type attempt struct {
	overview.Backup
	Namespace, Source string
	// OnRecord means that its ActionSet still exists.
	OnRecord bool
}

// Good includes a backup that is suspect.
func (a attempt) Good() bool { return a.State.Restorable() || a.State == backup.Suspect }

// Result is the word that pages show for it.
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

// past is what runs and repositories together know.
type past struct {
	objects *overview.Objects
	runs    []overview.Run
	// attempts are oldest first.
	attempts []attempt
	// Reading means that more is about to be known, and Notes say what cannot be.
	Reading bool
	Notes   []string
}

// listing is that of one repository, however many objects name it.
type listing struct {
	overview.Catalogue
	repository *v1alpha1.Repository
	listed     backup.Listed
}

func (s *server) readPast(ctx context.Context) (p past, err error) {
	if p.objects, err = s.readObjects(ctx); err != nil {
		return p, err
	}
	if p.runs, err = s.runs.await(ctx); err != nil {
		return p, err
	}
	p.Reading = p.runs == nil
	listings := s.readListings(&p)
	known := attemptsOfRuns(p.runs, listings)
	forgotten := overview.Forgotten(p.runs)
	finished := map[client.ObjectKey]bool{}
	for _, run := range p.runs {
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
			p.attempts = append(p.attempts, made)
		}
	}
	slices.SortFunc(p.attempts, func(a, b attempt) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ActionSet, b.ActionSet)) })
	return p, nil
}

// readListings has an entry for each Repository.
func (s *server) readListings(p *past) map[client.ObjectKey]listing {
	listings, freshest := map[client.ObjectKey]listing{}, overview.Freshest(p.objects.Repositories.Items)
	for i := range p.objects.Repositories.Items {
		repository := &p.objects.Repositories.Items[i]
		key, l := client.ObjectKeyFromObject(repository), listing{repository: repository}
		if freshest[key] != repository {
			continue
		}
		if repository.Status.ID != "" {
			answer := s.catalogues.of(repository)
			l.listed = answer.Data
			p.Reading = p.Reading || answer.Loading() && !answer.Known() && answer.Err == nil
			if answer.Err != nil {
				p.Notes = append(p.Notes, "The repository "+repository.Name+" cannot be listed, so this may be out of date or lack older backups: "+answer.Err.Error())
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
	known, now := map[[2]string]attempt{}, time.Now()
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

// addListed adds the backups that no run tells of, and to the others how they were verified.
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
		// Without a record, a run that is on record shows as failed, or has ended since this listing.
		if !owner.Owns(b) || b.Group != "" || onRecord && (!ended || b.State == backup.Incomplete && b.Record == "") {
			continue
		}
		listed.OnRecord = onRecord
		known[listed.key()] = listed
	}
}
