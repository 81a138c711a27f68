package overview

import (
	"cmp"
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/catalogue"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/storage/backup"
)

// This file gathers the evidence for backup.Judge from Repositories and their listings.

// Doubted reports whether a repository is damaged, missing, or replaced by another.
func Doubted(repository *v1alpha1.Repository) bool {
	view := RepositoryOf(repository)
	return view.Damaged || view.State == string(errs.RepositoryMissing) || view.State == string(errs.RepositoryChanged)
}

// namesRepositoryOf reports whether a Repository still names the repository that a backup was written to.
func namesRepositoryOf(repository *v1alpha1.Repository, saved *Backup) bool {
	return repository != nil && repository.Status.ID == cmp.Or(saved.RepositoryID, repository.Status.ID)
}

// judgeUnlisted judges a backup that no Repository leads to: it has only artifacts, or its repository is out of reach.
func judgeUnlisted(saved *Backup) backup.State {
	return backup.Judge(backup.Evidence{Unseen: true, Damaged: saved.Repository != ""})
}

// endedAfter reports whether a listing began too early to contradict the run that made the backup.
// An end that lies in the future comes from a wrong clock, and does not count.
func (b *Backup) endedAfter(listed, now time.Time) bool {
	const clockSkew = time.Minute
	end := b.Time.Add(b.Took())
	return listed.IsZero() || !listed.After(end) && end.Before(now.Add(clockSkew))
}

// JudgeLast judges the last backup that runs have made of a source, by the summary in a Repository's status.
// repository is nil if it was deleted. A backup that is not good is Gone, since the summary has only good ones.
// The state is empty if the summary has a later backup in its place, and so says nothing about this one.
func JudgeLast(repository *v1alpha1.Repository, source string, saved *Backup, now time.Time) backup.State {
	if !namesRepositoryOf(repository, saved) {
		return judgeUnlisted(saved)
	}
	listing := cmp.Or(repository.Status.Listing, &v1alpha1.Listing{})
	evidence := backup.Evidence{Damaged: Doubted(repository)}
	hasSource, hasLater := false, false
	for i := range listing.Backups {
		switch entry := &listing.Backups[i]; {
		case entry.ID == saved.ID:
			evidence.Listed = backup.State(entry.State)
		case entry.Source == source && sameServer(entry.Server, saved.Server):
			hasSource = true
			hasLater = hasLater || cmp.Or(entry.Sequence, entry.Time.UnixMicro()) > saved.Time.UnixMicro()
		}
	}
	evidence.Unseen = saved.endedAfter(listing.Time.Time, now) || listing.Partial && !hasSource
	if evidence.Listed == "" && hasLater {
		return ""
	}
	return backup.Judge(evidence)
}

// Catalogue is the whole listing of a Repository, by which any of its backups can be judged.
type Catalogue struct {
	repository *v1alpha1.Repository
	listed     backup.Listed
	byID       map[string]*backup.Backup
}

// NewCatalogue indexes a listing. repository is nil if it was deleted, and listed is zero if it has not been listed.
func NewCatalogue(repository *v1alpha1.Repository, listed backup.Listed) Catalogue {
	c := Catalogue{repository: repository, listed: listed, byID: map[string]*backup.Backup{}}
	for i := range listed.Backups {
		c.byID[listed.Backups[i].ID] = &listed.Backups[i]
	}
	return c
}

// ReadCatalogue reads the stored listing of a Repository.
func ReadCatalogue(ctx context.Context, reader client.Reader, key client.ObjectKey) (Catalogue, error) {
	var repository v1alpha1.Repository
	if err := reader.Get(ctx, key, &repository); err != nil {
		return Catalogue{}, client.IgnoreNotFound(err)
	}
	listed, err := catalogue.Read(ctx, reader, &repository)
	return NewCatalogue(&repository, listed), err
}

// Judge gives the state of a backup that a run has made.
func (c Catalogue) Judge(saved *Backup, now time.Time) backup.State {
	if !namesRepositoryOf(c.repository, saved) {
		return judgeUnlisted(saved)
	}
	evidence := backup.Evidence{Damaged: Doubted(c.repository), Unseen: saved.endedAfter(c.listed.Time, now)}
	if listed := c.byID[saved.ID]; listed != nil {
		evidence.Listed = listed.State
	} else if c.listed.Omitted > 0 {
		evidence.Unseen = true
	}
	return backup.Judge(evidence)
}

// States returns, by id, the states of the backups that an ActionSet has made, or that a Module keeps for rollbacks. It leaves out a
// backup if the reader may not read its repository's listing.
func States(ctx context.Context, reader client.Reader, object client.Object, now time.Time) map[string]backup.State {
	states := map[string]backup.State{}
	catalogues := map[string]*Catalogue{}
	for _, saved := range backupsOf(object) {
		known, read := catalogues[saved.Repository]
		if !read {
			if found, err := ReadCatalogue(ctx, reader, client.ObjectKey{Namespace: object.GetNamespace(), Name: saved.Repository}); err == nil {
				known = &found
			}
			catalogues[saved.Repository] = known
		}
		if known != nil {
			states[saved.ID] = known.Judge(saved, now)
		}
	}
	return states
}

func backupsOf(object client.Object) []*Backup {
	var backups []*Backup
	switch o := object.(type) {
	case *v1alpha1.ActionSet:
		for _, whole := range RunOf(o).Actions {
			for _, action := range append(whole.Members, whole) {
				backups = append(backups, action.Backup)
			}
		}
	case *v1alpha1.Module:
		// A Module records a backup only after its run has ended, so the run's listing has been stored by then.
		for _, saved := range o.Status.Backups {
			backups = append(backups, &Backup{ID: saved.ID, Time: saved.Time.Time, Repository: saved.Protection.Action.Repository})
		}
	}
	return slices.DeleteFunc(backups, func(b *Backup) bool { return b == nil || b.ID == "" || b.Repository == "" })
}

// Freshest maps the key of each Repository to the Repository that has the newest listing of the same repository. The two differ only if
// several Repositories of a namespace name one repository.
func Freshest(repositories []v1alpha1.Repository) map[client.ObjectKey]*v1alpha1.Repository {
	keyOf := func(r *v1alpha1.Repository) [3]string {
		if r.Status.Place == "" {
			return [3]string{r.Namespace, r.Name}
		}
		return [3]string{r.Namespace, r.Status.ID, r.Status.Place}
	}
	best := map[[3]string]*v1alpha1.Repository{}
	for i := range repositories {
		repository := &repositories[i]
		if other := best[keyOf(repository)]; other == nil || compareFreshness(repository, other) > 0 {
			best[keyOf(repository)] = repository
		}
	}
	freshest := make(map[client.ObjectKey]*v1alpha1.Repository, len(repositories))
	for i := range repositories {
		freshest[client.ObjectKeyFromObject(&repositories[i])] = best[keyOf(&repositories[i])]
	}
	return freshest
}

func compareFreshness(a, b *v1alpha1.Repository) int {
	latest := func(r *v1alpha1.Repository) time.Time { return cmp.Or(r.Status.Listing, &v1alpha1.Listing{}).Time.Time }
	return cmp.Or(latest(a).Compare(latest(b)), metatime.Time(a.Status.Access.SettledAsk).Compare(metatime.Time(b.Status.Access.SettledAsk)),
		cmp.Compare(b.Name, a.Name))
}
