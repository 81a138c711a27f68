package plan

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/registry"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/realpath"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/kube/workload"
)

// LocksTargetOnly reports whether the action is a backup or a restore that has a Profile in place of a Repository.
func (a Action) LocksTargetOnly() bool {
	return a.Spec.Profile != nil && a.Spec.Repository == "" && a.Spec.Object != nil && (a.Name == "backup" || a.Name == "restore")
}

// Overwrites reports whether the action replaces live data.
func (a Action) Overwrites() bool {
	return a.Spec.Restores() || a.LocksTargetOnly() && a.Name == "restore"
}

// LockSeries identifies the set and its retries. All restores from a Profile share one series,
// since such a restore is tried again with a new ActionSet.
func (r *Run) LockSeries() string {
	if slices.ContainsFunc(r.Actions(), func(a Action) bool { return !a.LocksTargetOnly() || !a.Overwrites() }) {
		return r.Set.Series()
	}
	return "profile-restore"
}

// LockUse is one use of a named lock.
type LockUse struct {
	Name string
	lock.Use
}

// LockUses returns the locks that the action needs from pickup to its end.
func (a Action) LockUses() []LockUse {
	if a.LocksTargetOnly() && a.Target != "" {
		return []LockUse{{lock.Targets, lock.Use{Scope: a.Target, Exclusive: a.Overwrites()}}}
	}
	if a.RepositoryID == "" {
		return nil
	}
	if a.collects() {
		// A set with a repository has to list some lock, so this one locks only its own archive.
		return []LockUse{{lock.Targets, lock.Use{Scope: "archive:" + a.Spec.Options[protocol.OptionArchive]}}}
	}
	if a.CopyFromID != "" {
		// Two copies into one repository would each store the same snapshots. The source is not locked: behind a copy to a slow store,
		// a forget would wait, and every backup behind that. A prune of the source can only make the copy fail.
		return []LockUse{{Name: lock.ForRepository(a.RepositoryID)}, {lock.Targets, lock.Use{Scope: "copy:" + a.RepositoryID, Exclusive: true}}}
	}
	if strongest := a.repositoryLock(); strongest != function.SharedLock {
		return []LockUse{{lock.ForRepository(a.RepositoryID), lock.Use{Exclusive: true, Preemptible: strongest == function.PreemptibleLock}}}
	}
	// A restore into an empty directory need not wait for a backup of a directory that contains it.
	exactScope := a.Spec.Restore != nil && a.Spec.Restore.To != "" && !a.Spec.Restore.Overwrite
	needs := []LockUse{{Name: lock.ForRepository(a.RepositoryID)}}
	if a.Spec.Drill {
		return needs
	}
	for _, scope := range a.scopes() {
		needs = append(needs, LockUse{lock.Targets, lock.Use{Scope: scope, Exclusive: a.Spec.Restores(), ExactScope: exactScope}})
	}
	return needs
}

// collects reports whether the action is a collector of WAL. It writes to repositories of its own, and must hold up no prune and no restore.
func (a Action) collects() bool { return a.Name == v1alpha1.ActionCollect && a.Server != "" }

// locksByActionName covers actions that maintain a repository with commands of their own, which declare no lock.
var locksByActionName = map[string]function.Lock{
	"forget": function.ExclusiveLock, "prune": function.ExclusiveLock, "check": function.PreemptibleLock,
}

// repositoryLock returns the strongest lock that the action's name or one of its functions asks for.
func (a Action) repositoryLock() function.Lock {
	strongest := locksByActionName[a.Name]
	if a.deletesSnapshots() {
		strongest = function.ExclusiveLock
	}
	for _, each := range a.Steps() {
		strongest = max(strongest, registry.Get(each.Func).Lock)
	}
	return strongest
}

func (a Action) scopes() []string {
	scopes := append([]string{a.Target}, a.serverScopes()...)
	for _, pvc := range a.Claims {
		scopes = append(scopes, a.pvcScope(pvc))
	}
	return scopes
}

func (a Action) pvcScope(pvc string) string { return a.host("") + "/pvc/" + pvc }

// resolveTarget returns the lock scope of the action's target and, in a cluster, the PVCs that the target shares with other names.
func (a Action) resolveTarget(inventory *workload.Inventory) (target string, pvcs []string) {
	target, to := a.Spec.Source(), ""
	if a.Spec.Restore != nil {
		to = a.Spec.Restore.To
	}
	if !a.Cluster {
		target = cmp.Or(to, target)
		if filepath.IsAbs(target) {
			target = realpath.Of(target)
		}
		return target, nil
	}
	object := a.Spec.Object
	if destination, named := v1alpha1.ParseReference(to); named {
		object = destination
		target = destination.String()
	}
	if inventory != nil && object != nil {
		pvcs = inventory.Reach(object, a.Spec.Restores())
	}
	return a.host("") + "/" + target, slices.DeleteFunc(pvcs, func(pvc string) bool { return "pvc/"+pvc == target })
}

// selfCollision returns an error if the set runs actions in parallel whose locks exclude each other.
func (r *Run) selfCollision() error {
	type stagedLock struct {
		stage int
		name  string
	}
	earlier := map[stagedLock][]lock.Use{}
	for _, action := range r.Actions() {
		for _, needed := range action.LockUses() {
			name, use := needed.Name, needed.Use
			key := stagedLock{r.Set.StageOf(action.Index), name}
			if r.Set.Ordered() && name == lock.Targets && use.Scope != action.Target {
				continue // Restores in one stage may stop the same workload, which the last of them starts again.
			}
			// A Blueprint with no target may well work on something else in each action.
			certain := name != lock.Targets || filepath.IsAbs(use.Scope) || r.Cluster && action.Object != nil
			if certain && !action.LocksTargetOnly() && slices.ContainsFunc(earlier[key], use.Excludes) {
				return errs.New(errs.Invalid, "the action %s and an earlier one cannot use %s at the same time; run them with --sequential, or apart",
					action.Name, cmp.Or(use.Scope, "the repository"))
			}
			earlier[key] = append(earlier[key], use)
		}
	}
	return nil
}

// LocksAfterFinish returns the requests that a queue should have once the set has finished. A restore that failed half way
// keeps the lock on its target until a retry succeeds, so that no backup takes half-restored data for good data.
func (r *Run) LocksAfterFinish(queue lock.Queue) []lock.Request {
	halfRestored, fullyRestored := map[string]bool{}, map[string]bool{}
	for _, action := range r.Actions() {
		for _, scope := range action.scopes() {
			halfRestored[scope] = halfRestored[scope] || action.HalfWritten()
		}
		for _, scope := range action.repairableScopes() {
			fullyRestored[scope] = fullyRestored[scope] ||
				action.Overwrites() && (action.State == v1alpha1.StateComplete || action.TargetWritten && !action.HalfWritten())
		}
	}
	released := r.NamespaceEnding || r.Set.Annotations[v1alpha1.AnnotationOperation] == v1alpha1.OperationRelease
	var requests []lock.Request
	for _, request := range queue.Requests {
		switch own := request.UID == string(r.Set.UID); {
		case own && request.Exclusive && halfRestored[request.Scope] && !released:
			request.State, request.ExactScope = lock.Abandoned, false
		case own, request.State == lock.Abandoned && request.Series == r.LockSeries() && fullyRestored[request.Scope]:
			continue
		}
		requests = append(requests, request)
	}
	return requests
}

// FindNamespaceEnding reports whether the set's namespace is being deleted, which no hold on a target may delay.
// Such a namespace loses its RoleBindings, so a refusal counts too.
func (r *Run) FindNamespaceEnding(ctx context.Context) (bool, error) {
	if !r.Cluster {
		return false, nil
	}
	var namespace corev1.Namespace
	err := r.API.Get(ctx, client.ObjectKey{Name: r.Set.Namespace}, &namespace)
	if errs.Is(err, errs.Forbidden) {
		return true, nil
	}
	return namespace.DeletionTimestamp != nil, err
}

// ResolveLocks stores in status which repository and which target each action locks. It fails if the actions would exclude each other.
func (d *Dependencies) ResolveLocks() error {
	for _, a := range d.run.Actions() {
		if repository := d.Repositories[a.Spec.Repository]; repository != nil {
			a.RepositoryID = repository.Status.ID
			a.RepositoryURL = repository.Spec.URL
			a.RepositoryPlace = repository.Status.Place
			target, pvcs := a.resolveTarget(d.inventories[a.host("")])
			a.Target, a.Claims = a.narrowToServer(target, pvcs, d.ownServers[a.Index])
		} else if a.LocksTargetOnly() {
			a.Target, _ = a.resolveTarget(nil)
		}
		source := d.Repositories[a.Spec.CopyFrom]
		if source == nil {
			continue
		}
		if source.Status.ID == a.RepositoryID {
			return errs.New(errs.Invalid, "%s and %s are one repository, or copies of its files; copy to an empty location, or to another repository",
				source.Spec.URL, a.RepositoryURL)
		}
		a.CopyFromID = source.Status.ID
	}
	return d.run.selfCollision()
}

// Unlocked lists what the action's Guard wants locked and the action has not locked: the PVCs that only the backup could name.
func (a Action) Unlocked() []string {
	return slices.DeleteFunc(a.GuardState().Locks, func(pvc string) bool { return slices.Contains(a.scopes(), a.pvcScope(pvc)) })
}

// WritesFromStart reports whether a phase counts as changing live data as soon as it begins.
// Nothing tells what a command does, and dropping the old data often comes first.
func (a Action) WritesFromStart(phase *v1alpha1.BlueprintPhase) bool {
	restores := a.Verify != nil && !a.Spec.Drill || a.LocksTargetOnly() && a.Overwrites()
	return restores && !blueprint.ReportsFirstWrite(phase)
}
