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
	// repository is the name of the Repository. It is empty if the backup has no Repository, or if the Repository now names another
	// repository.
	repository string
	backup     *Backup
	members    []string
}

// addListing adds the last good backup of each source that a repository holds.
func (s sourceStates) addListing(repository *v1alpha1.Repository) {
	if repository.Status.Listing == nil {
		return
	}
	doubted := Doubted(repository)
	// A later entry is a newer backup, whatever its time says.
	for _, entry := range repository.Status.Listing.Backups {
		source := s.of(entry.Source)
		saved := BackupOf(repository, entry)
		saved.setState(backup.Judge(backup.Evidence{Listed: saved.State, Damaged: doubted}))
		source.Own = source.Own || !entry.Member
		source.setCandidate(candidate{repository.Name, saved, entry.Members})
	}
}

// indexOfSame returns the index of the candidate with the same repository and database server, or -1.
func (s *sourceState) indexOfSame(c candidate) int {
	return slices.IndexFunc(s.candidates, func(other candidate) bool {
		return other.repository == c.repository && sameServer(other.backup.Server, c.backup.Server)
	})
}

func (s *sourceState) setCandidate(c candidate) {
	if i := s.indexOfSame(c); i >= 0 {
		s.candidates[i] = c
		return
	}
	s.candidates = append(s.candidates, c)
}

// addRunBackup judges the last backup that runs have made. It becomes a candidate only if no listing has newer information.
func (s *sourceState) addRunBackup(name string, made Backup, repository *v1alpha1.Repository, now time.Time) {
	made.setState(JudgeLast(repository, name, &made, now))
	c := candidate{backup: &made, members: s.Members}
	if namesRepositoryOf(repository, &made) {
		c.repository = repository.Name
	}
	switch i := s.indexOfSame(c); {
	case made.State == backup.Gone:
		s.lost = append(s.lost, &made)
	case made.State == "":
	case i >= 0 && s.candidates[i].backup.ID == made.ID:
		s.candidates[i].backup.Repository = made.Repository // the name that the user gave
	case i < 0 || c.repository == "" || !isListed(repository, made.ID):
		s.setCandidate(c)
	}
}

func isListed(repository *v1alpha1.Repository, id string) bool {
	listing := repository.Status.Listing
	return listing != nil && slices.ContainsFunc(listing.Backups, func(entry v1alpha1.ListedBackup) bool { return entry.ID == id })
}

// best returns a database server's newest candidate that is not suspect or, if all are suspect, the newest. An empty server matches
// every candidate.
func (s *sourceState) best(server string) (best candidate) {
	for _, c := range s.candidates {
		if sameServer(server, c.backup.Server) && (best.backup == nil || best.backup.worseThan(c.backup)) {
			best = c
		}
	}
	return best
}

// judgeBackups replaces what the runs say of each source of a namespace by what its repositories hold.
func (s sourceStates) judgeBackups(namespace string, freshest map[client.ObjectKey]*v1alpha1.Repository, now time.Time) {
	for name, source := range s {
		for _, made := range append(slices.Clone(source.OtherServers), source.Backup) {
			if made != nil {
				source.addRunBackup(name, *made, freshest[client.ObjectKey{Namespace: namespace, Name: made.Repository}], now)
			}
		}
		best := source.best("")
		source.Backup = best.backup
		if best.backup != nil {
			source.Members = best.members
		}
	}
}

// addLosses reports each source whose last backup has left its repository by other means than Belay's.
func (o *Overview) addLosses(namespace string, sources sourceStates) {
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		source := sources[name]
		if !source.Own {
			continue // the backup of its namespace is lost with it
		}
		for _, lost := range source.lost {
			report := o.reporterForRun(namespace, lost.ActionSet, name)
			severity := Warning
			report.about.server = lost.Server
			if source.best(lost.Server).backup == nil {
				severity = Error
			}
			report.add(severity, "", string(errs.BackupLost), fmt.Sprintf(
				"its backup %s of %s is no longer whole in the repository %s; back up again, or delete this ActionSet to accept the loss",
				lost.ID, name, lost.Repository), time.Time{})
		}
	}
}
