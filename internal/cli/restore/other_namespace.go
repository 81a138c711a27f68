package restore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// findOrCopyRepository finds the equivalent of another namespace's Repository in the command's namespace, or else prepares a copy.
func findOrCopyRepository(ctx context.Context, e *env.Env, namespace, name string, from backup.Backup) (*repo.Repository, error) {
	var original v1alpha1.Repository
	var present v1alpha1.RepositoryList
	getErr := e.API.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &original)
	listErr := e.API.List(ctx, &present, client.InNamespace(e.Namespace))
	if err := cmp.Or(getErr, listErr); err != nil {
		return nil, err
	}
	if found := findEquivalent(ctx, e, &original, present.Items, from); found != nil {
		return found, nil
	}
	if restic.Relative(original.Spec.URL) {
		return nil, fmt.Errorf("the repository %s can be reached by that URL only in the namespace %s; "+
			"create a Repository in %s that has its full host name or, if it is on a PVC, restore in %[2]s",
			original.Spec.URL, namespace, e.Namespace)
	}
	loaded, err := access.Load(ctx, e.API, &original, true)
	if err != nil {
		return nil, err
	}
	e.Infof("The namespace %s has no Repository for %s, so the restore needs a copy of the password and keys there.", e.Namespace, original.Spec.URL)
	return &repo.Repository{Restic: &restic.Client{Repository: loaded}, Copied: true}, nil
}

// chooseRepository returns the repository that the Restore will use. It changes nothing, and asks before it plans a copy of the keys
// that people from outside the original namespace might read.
func (r *plannedRestore) chooseRepository(ctx context.Context) (*repo.Repository, error) {
	if r.e.Namespace == r.origin.Namespace || r.found.repository.Direct != nil {
		return r.found.repository, nil
	}
	chosen, err := findOrCopyRepository(ctx, r.e, r.origin.Namespace, r.found.repository.Name, r.found.from)
	// A scratch namespace is Belay's own, and has no users.
	if err != nil || chosen.Name != "" || r.copyKeys || r.scratch {
		return chosen, err
	}
	known := peopleBoundIn(ctx, r.origin)
	strangers := slices.DeleteFunc(peopleBoundIn(ctx, r.e), func(name string) bool { return slices.Contains(known, name) })
	if len(strangers) == 0 {
		return chosen, nil
	}
	risk := fmt.Sprintf("namespace %s has RoleBindings for %s, who might read the repository's password and keys there",
		r.e.Namespace, errs.Some(strangers, ", "))
	return chosen, r.e.Confirm(ctx, "The "+risk+". They stay there until the restore succeeds or is deleted. Copy them?",
		errs.New(errs.Forbidden, "nothing was restored, since the %s; allow the copy with --copy-keys, "+
			"or write a Restore in %s with `to: namespace/%s`", risk, r.origin.Namespace, r.e.Namespace))
}

// peopleBoundIn returns the users and groups that have a RoleBinding in a namespace.
func peopleBoundIn(ctx context.Context, e *env.Env) (people []string) {
	var bindings rbacv1.RoleBindingList
	_ = e.API.List(ctx, &bindings, client.InNamespace(e.Namespace)) // The role edit may not list them, and its holder is told of the copy.
	for _, binding := range bindings.Items {
		for _, subject := range binding.Subjects {
			if subject.Kind != rbacv1.ServiceAccountKind && !strings.HasPrefix(subject.Name, "system:serviceaccount") {
				people = append(people, "the "+strings.ToLower(subject.Kind)+" "+subject.Name)
			}
		}
	}
	slices.Sort(people)
	return slices.Compact(people)
}

// findEquivalent chooses a Repository that leads to the backup. A replica has the original's id too, and may be behind it.
// So one at the original's location comes first, and any other has to list the backup as the original does.
func findEquivalent(ctx context.Context, e *env.Env, original *v1alpha1.Repository, present []v1alpha1.Repository, from backup.Backup) *repo.Repository {
	var elsewhere []*repo.Repository
	for _, other := range present {
		if other.Status.ID != original.Status.ID || other.Status.Access.Error != nil || other.DeletionTimestamp != nil {
			continue
		}
		candidate := &repo.Repository{Name: other.Name, Copied: other.Labels[v1alpha1.LabelLent] == "true"}
		if other.Status.Place == original.Status.Place {
			return candidate
		}
		elsewhere = append(elsewhere, candidate)
	}
	for _, candidate := range elsewhere {
		listed, err := repo.ListBackups(ctx, e, candidate, true)
		switch {
		case err != nil:
			e.Infof("The Repository %s of the namespace %s is not used, since it cannot be listed: %v", candidate.Name, e.Namespace, err)
		case slices.ContainsFunc(listed.Backups, func(b backup.Backup) bool { return sameBackup(b, from) }):
			return candidate
		default:
			e.Infof("The Repository %s of the namespace %s is not used, since it is a replica that lacks all or part of the backup %s.",
				candidate.Name, e.Namespace, from.ID)
		}
	}
	return nil
}

// sameBackup reports whether two repositories hold as much of one backup.
func sameBackup(a, b backup.Backup) bool {
	return a.ID == b.ID && a.State == b.State && len(a.Parts) == len(b.Parts) && len(a.Members) == len(b.Members)
}
