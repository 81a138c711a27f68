package overview

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
)

// candidate is the last good backup of a source in one repository.
type candidate struct {
	// repository is the name of the Repository. It is empty if the backup has none, or that names another repository now.
	repository string
	backup     *Backup
	members    []string
}

// addListing notes the last good backup of each source that a repository holds.
func (s standings) addListing(repository *v1alpha1.Repository) {
	if repository.Status.Listing == nil {
		return
	}
	doubted := Doubted(repository)
	// A later entry is a newer backup, whatever its time says.
	for _, entry := range repository.Status.Listing.Backups {
		source, saved := s.of(entry.Source), BackupOf(repository, entry)
		saved.setState(backup.Judge(backup.Evidence{Listed: saved.State, Damaged: doubted}))
		source.Own = source.Own || !entry.Member
		source.propose(candidate{repository.Name, saved, entry.Members})
	}
}

// rival finds the candidate of the same repository and server.
func (s *standing) rival(c candidate) int {
	return slices.IndexFunc(s.candidates, func(other candidate) bool {
		return other.repository == c.repository && sameServer(other.backup.Server, c.backup.Server)
	})
}

func (s *standing) propose(c candidate) {
	if i := s.rival(c); i >= 0 {
		s.candidates[i] = c
		return
	}
	s.candidates = append(s.candidates, c)
}

// weighRun judges the last backup that runs have made. It counts only where no listing knows better.
func (s *standing) weighRun(name string, made Backup, repository *v1alpha1.Repository, now time.Time) {
	made.setState(JudgeLast(repository, name, &made, now))
	c := candidate{backup: &made, members: s.Members}
	if holds(repository, &made) {
		c.repository = repository.Name
	}
	switch i := s.rival(c); {
	case made.State == backup.Gone:
		s.lost = append(s.lost, &made)
	case made.State == "":
	case i >= 0 && s.candidates[i].backup.ID == made.ID:
		s.candidates[i].backup.Repository = made.Repository // the name that the user gave
	case i < 0 || c.repository == "" || !isListed(repository, made.ID):
		s.propose(c)
	}
}

func isListed(repository *v1alpha1.Repository, id string) bool {
	listing := repository.Status.Listing
	return listing != nil && slices.ContainsFunc(listing.Backups, func(entry v1alpha1.ListedBackup) bool { return entry.ID == id })
}

// best is the newest candidate of a server that is not suspect or, if all are, the newest. With no server it looks at all.
func (s *standing) best(server string) (best candidate) {
	for _, c := range s.candidates {
		if sameServer(server, c.backup.Server) && (best.backup == nil || best.backup.worseThan(c.backup)) {
			best = c
		}
	}
	return best
}

// judgeBackups replaces what the runs say of each source of a namespace by what its repositories hold.
func (s standings) judgeBackups(namespace string, freshest map[client.ObjectKey]*v1alpha1.Repository, now time.Time) {
	for name, source := range s {
		for _, made := range append(slices.Clone(source.OtherServers), source.Backup) {
			if made != nil {
				source.weighRun(name, *made, freshest[client.ObjectKey{Namespace: namespace, Name: made.Repository}], now)
			}
		}
		best := source.best("")
		if source.Backup = best.backup; best.backup != nil {
			source.Members = best.members
		}
	}
}

// noteLosses reports each source whose last backup has left its repository by other means than Belay's.
func (o *Overview) noteLosses(namespace string, sources standings) {
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		source := sources[name]
		if !source.Own {
			continue // the backup of its namespace is lost with it
		}
		for _, lost := range source.lost {
			q, severity := o.inquireRun(namespace, lost.ActionSet, name), Warning
			if q.about.server = lost.Server; source.best(lost.Server).backup == nil {
				severity = Error
			}
			q.note(severity, "", string(errs.BackupLost), fmt.Sprintf(
				"its backup %s of %s is no longer whole in the repository %s; back up again, or delete this ActionSet to accept the loss",
				lost.ID, name, lost.Repository), time.Time{})
		}
	}
}
