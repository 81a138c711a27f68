package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// startInOtherNamespace runs a restore in its destination namespace, through a Repository that is there or is copied there.
func (a *app) startInOtherNamespace(ctx context.Context, o *restoreOptions, origin, name string, work *submission, from backup.Backup) error {
	repository, err := a.findOrCopyRepository(ctx, origin, name, from)
	if err != nil {
		return err
	}
	err = a.startRestore(ctx, o, repository, work, from)
	if repository.copied && repository.name != "" && !a.deleteCopiedRepository(ctx, repository.name, err == nil) {
		a.infof("The namespace %s keeps a copy of the repository's password and keys until you run `%s`.", a.namespace, a.suggestion("delete repository "+repository.name))
	}
	return err
}

// deleteCopiedRepository deletes a copied Repository, unless a restore is using it or may have to be retried. It reports whether it did.
func (a *app) deleteCopiedRepository(ctx context.Context, name string, succeeded bool) bool {
	var sets v1alpha1.ActionSetList
	if !succeeded || a.api.List(ctx, &sets, client.InNamespace(a.namespace)) != nil {
		return false
	}
	if slices.ContainsFunc(sets.Items, func(set v1alpha1.ActionSet) bool { return needsRepository(&set, name) }) {
		return false
	}
	var copied v1alpha1.Repository
	if err := a.get(ctx, name, &copied); err != nil {
		return false
	}
	return a.deleteObject(ctx, &copied, true) == nil
}

// needsRepository reports whether an ActionSet is using a Repository, or holds a half-written target and may be retried with it.
func needsRepository(set *v1alpha1.ActionSet, name string) bool {
	halfWritten := slices.ContainsFunc(set.Status.Actions, func(action v1alpha1.ActionStatus) bool { return action.HalfWritten() })
	holding := halfWritten && len(set.Status.Gates) > 0
	return set.Spec.Actions[0].Repository == name && (!set.Status.State.Finished() || holding)
}

// findOrCopyRepository finds the equivalent of another namespace's Repository in the command's namespace, or else prepares a copy.
func (a *app) findOrCopyRepository(ctx context.Context, namespace, name string, from backup.Backup) (*chosenRepository, error) {
	var original v1alpha1.Repository
	var present v1alpha1.RepositoryList
	getErr := a.api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &original)
	listErr := a.api.List(ctx, &present, client.InNamespace(a.namespace))
	if err := cmp.Or(getErr, listErr); err != nil {
		return nil, err
	}
	if found := a.findEquivalent(ctx, &original, present.Items, from); found != nil {
		return found, nil
	}
	if restic.Relative(original.Spec.URL) {
		return nil, fmt.Errorf("the repository %s can be reached by that URL only in the namespace %s; create a Repository in %s that has its full host name or, if it is on a claim, restore in %[2]s",
			original.Spec.URL, namespace, a.namespace)
	}
	loaded, err := access.Load(ctx, a.api, &original, true)
	if err != nil {
		return nil, err
	}
	a.infof("The namespace %s has no Repository for %s, so it gets a copy of the password and keys for this restore.", a.namespace, original.Spec.URL)
	return &chosenRepository{restic: &restic.Client{Repository: loaded}, copied: true}, nil
}

// findEquivalent chooses a Repository that leads to the backup. A replica has the original's id too, and may be behind it.
// So one at the original's location comes first, and any other has to list the backup as the original does.
func (a *app) findEquivalent(ctx context.Context, original *v1alpha1.Repository, present []v1alpha1.Repository, from backup.Backup) *chosenRepository {
	var elsewhere []*chosenRepository
	for _, other := range present {
		if other.Status.ID != original.Status.ID || other.Status.Access.Error != nil || other.DeletionTimestamp != nil {
			continue
		}
		candidate := &chosenRepository{name: other.Name, copied: other.Labels[labelCopied] == "true"}
		if other.Status.Place == original.Status.Place {
			return candidate
		}
		elsewhere = append(elsewhere, candidate)
	}
	for _, candidate := range elsewhere {
		listed, err := a.listBackups(ctx, candidate, true)
		switch {
		case err != nil:
			a.infof("The Repository %s of the namespace %s is not used, since it cannot be listed: %v", candidate.name, a.namespace, err)
		case slices.ContainsFunc(listed.Backups, func(b backup.Backup) bool { return sameBackup(b, from) }):
			return candidate
		default:
			a.infof("The Repository %s of the namespace %s is not used, since it is a replica that lacks all or part of the backup %s.", candidate.name, a.namespace, from.ID)
		}
	}
	return nil
}

// sameBackup reports whether two repositories hold as much of one backup.
func sameBackup(a, b backup.Backup) bool {
	return a.ID == b.ID && a.State == b.State && len(a.Parts) == len(b.Parts) && len(a.Members) == len(b.Members)
}
