package dashboard

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/backup"
	"belay.dev/belay/internal/overview"
)

// attempt is a backup that was made, or tried.
type attempt struct {
	overview.Backup
	Namespace, Source string
	Good              bool
	// OnRecord means that its ActionSet still exists.
	OnRecord bool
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

func (s *server) readPast(ctx context.Context) (p past, err error) {
	if p.objects, err = s.readObjects(ctx); err != nil {
		return p, err
	}
	if p.runs, err = s.runs.await(ctx); err != nil {
		return p, err
	}
	p.Reading = p.runs == nil
	known, lastUsed, open := map[[2]string]attempt{}, map[[2]string]time.Time{}, map[[2]string]bool{}
	for _, run := range p.runs {
		open[[2]string{run.Namespace, run.Name}] = !run.State.Finished()
		for _, action := range run.Actions {
			if key := [2]string{run.Namespace, action.Repository}; run.End.After(lastUsed[key]) {
				lastUsed[key] = run.End
			}
			if made := attemptOf(run, action); made != nil {
				known[made.key()] = *made
			}
		}
	}
	for i := range p.objects.Repositories.Items {
		repository := &p.objects.Repositories.Items[i]
		if repository.Status.ID == "" {
			continue
		}
		listed := s.catalogues.of(repository, lastUsed[[2]string{repository.Namespace, repository.Name}])
		if p.Reading = p.Reading || listed.Loading() && !listed.Known() && listed.Err == nil; listed.Err != nil {
			p.Notes = append(p.Notes, "The repository "+repository.Name+" cannot be listed, so older backups may be missing here: "+listed.Err.Error())
		}
		s.mergeListed(known, open, repository, listed.Data)
	}
	forgotten, doubted := overview.Forgotten(p.runs), overview.Doubts(p.objects.Repositories.Items)
	for _, made := range known {
		if made.Suspect = doubted(made.Namespace, &made.Backup); !forgotten[made.Key()].After(made.Time) {
			p.attempts = append(p.attempts, made)
		}
	}
	slices.SortFunc(p.attempts, func(a, b attempt) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ActionSet, b.ActionSet)) })
	return p, nil
}

func (a attempt) key() [2]string {
	return [2]string{a.Namespace, cmp.Or(a.ID, a.ActionSet+" "+a.Source)}
}

func attemptOf(run overview.Run, action overview.Action) *attempt {
	made := &attempt{Namespace: run.Namespace, Source: action.Source, OnRecord: true}
	switch {
	case action.Backup != nil:
		made.Backup, made.Good = *action.Backup, true
	case action.Task == overview.TaskBackup && action.State == v1alpha1.StateFailed:
		made.Backup = overview.Backup{Time: run.Time(), Repository: action.Repository, ActionSet: run.Name}
	default:
		return nil
	}
	return made
}

// mergeListed lets the repository's verdict win over a run's.
func (s *server) mergeListed(known map[[2]string]attempt, open map[[2]string]bool, repository *v1alpha1.Repository, listed []backup.Backup) {
	host := repository.Namespace
	if !s.Scope.Cluster {
		host, _ = os.Hostname()
	}
	for _, b := range listed {
		running, onRecord := open[[2]string{repository.Namespace, b.ActionSet}]
		if running || b.State == backup.External || b.Group != "" || b.Purpose == backup.PurposeFailedState || b.Host != host || cmp.Or(b.Namespace, repository.Namespace) != repository.Namespace {
			continue
		}
		made := attempt{Namespace: repository.Namespace, Source: overview.Qualified(b.Source, map[string]string{"database": b.Options["database"]}), OnRecord: onRecord}
		if strings.HasPrefix(b.Source, "blueprint/") {
			made.Source = overview.Qualified(b.Source, b.Options)
		}
		made.Backup = overview.Backup{ID: b.ID, Time: b.StartTime, Seconds: max(b.EndTime.Sub(b.StartTime).Seconds(), 0), Bytes: b.Bytes, Repository: repository.Name, ActionSet: b.ActionSet}
		if onRecord && b.State == backup.Incomplete && b.Record == "" {
			continue // its run shows as failed, or has ended since this listing
		}
		if earlier, found := known[made.key()]; found {
			made = earlier
		}
		made.Good = b.State != backup.Incomplete
		known[made.key()] = made
	}
}
