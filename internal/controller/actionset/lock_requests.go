package actionset

import (
	"cmp"
	"path/filepath"
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/realpath"
	"belay.dev/belay/internal/kube/lock"
)

func (f *facts) holder() lock.Holder {
	return lock.Holder{
		Namespace: f.set.Namespace, Name: f.set.Name, UID: string(f.set.UID), Since: f.queuedAt(),
		Series: f.series(), Account: f.owner().Account,
		Urgent: slices.ContainsFunc(f.set.Spec.Actions, func(call v1alpha1.Action) bool { return call.Restores() || call.Name == "restore" }),
	}
}

// locksTargetOnly reports whether the action is a backup or a restore that has a Profile in place of a Repository.
func (a action) locksTargetOnly() bool {
	return a.call.Profile != nil && a.call.Repository == "" && a.call.Object != nil && (a.Name == "backup" || a.Name == "restore")
}

func (a action) overwrites() bool {
	return a.call.Restores() || a.locksTargetOnly() && a.Name == "restore"
}

// series identifies the set and its retries. All restores from a Profile share one series,
// since Kanister's users try again with a new ActionSet.
func (f *facts) series() string {
	if slices.ContainsFunc(f.actions(), func(a action) bool { return !a.locksTargetOnly() || !a.overwrites() }) {
		return f.set.Series()
	}
	return "profile-restore"
}

// lockRequests returns the set's requests in the given state, by the name of the lock.
// A sub-job's requests are held or waiting according to whether the sub-job has started.
func (f *facts) lockRequests(state lock.State) map[string][]lock.Request {
	holder, requests := f.holder(), map[string][]lock.Request{}
	add := func(needs []lockUse, state lock.State) {
		for _, needed := range needs {
			if request := (lock.Request{Holder: holder, Use: needed.Use, State: state}); !slices.ContainsFunc(requests[needed.lockName], request.Equal) {
				requests[needed.lockName] = append(requests[needed.lockName], request)
			}
		}
	}
	for _, action := range f.actions() {
		add(action.lockUses(), state)
		if subJob := action.subJob(); subJob != nil && subJob.StartTime != nil {
			add(subJobLockUses(subJob), lock.Held)
		} else {
			add(subJobLockUses(subJob), lock.Waiting)
		}
	}
	return requests
}

// lockUse is one use of a named lock.
type lockUse struct {
	lockName string
	lock.Use
}

// lockUses returns the locks that the action needs from pickup to its end.
func (a action) lockUses() []lockUse {
	if a.locksTargetOnly() && a.Target != "" {
		return []lockUse{{lock.Targets, lock.Use{Scope: a.Target, Exclusive: a.overwrites()}}}
	}
	if a.RepositoryID == "" {
		return nil
	}
	if strongest := a.repositoryLock(); strongest != function.SharedLock {
		return []lockUse{{lock.ForRepository(a.RepositoryID), lock.Use{Exclusive: true, Preemptible: strongest == function.PreemptibleLock}}}
	}
	// A restore into an empty directory need not wait for a backup of a directory that contains it.
	exactScope := a.call.Restore != nil && a.call.Restore.To != "" && !a.call.Restore.Overwrite
	needs := []lockUse{{lockName: lock.ForRepository(a.RepositoryID)}}
	if a.call.Drill {
		return needs
	}
	for _, scope := range a.scopes() {
		needs = append(needs, lockUse{lock.Targets, lock.Use{Scope: scope, Exclusive: a.call.Restores(), ExactScope: exactScope}})
	}
	return needs
}

// locksByActionName covers actions that maintain a repository with commands of their own, which declare no lock.
var locksByActionName = map[string]function.Lock{
	"forget": function.ExclusiveLock, "prune": function.ExclusiveLock, "check": function.PreemptibleLock,
}

// repositoryLock returns the strongest lock that the action's name or one of its functions asks for.
func (a action) repositoryLock() function.Lock {
	strongest := locksByActionName[a.Name]
	for _, each := range a.Steps() {
		strongest = max(strongest, step{Step: each}.function().Lock)
	}
	return strongest
}

func (a action) scopes() []string {
	scopes := append([]string{a.Target}, a.serverScopes()...)
	for _, pvc := range a.Claims {
		scopes = append(scopes, a.pvcScope(pvc))
	}
	return scopes
}

func (a action) pvcScope(pvc string) string { return a.host("") + "/pvc/" + pvc }

// resolveTarget returns the lock scope of the action's target and, in a cluster, the PVCs that the target shares with other names.
func (a action) resolveTarget() (target string, pvcs []string) {
	target, to := a.call.Source(), ""
	if a.call.Restore != nil {
		to = a.call.Restore.To
	}
	if !a.facts.cluster {
		target = cmp.Or(to, target)
		if filepath.IsAbs(target) {
			target = realpath.Of(target)
		}
		return target, nil
	}
	object := a.call.Object
	if destination, named := v1alpha1.ParseReference(to); named {
		object = destination
		target = destination.String()
	}
	if inventory := a.facts.dependencies.inventories[a.host("")]; inventory != nil && object != nil {
		pvcs = inventory.Reach(object, a.call.Restores())
	}
	return a.host("") + "/" + target, slices.DeleteFunc(pvcs, func(pvc string) bool { return "pvc/"+pvc == target })
}

// selfCollision returns an error if the set runs actions in parallel whose locks exclude each other.
func (f *facts) selfCollision() error {
	if f.set.Spec.Execution == v1alpha1.ExecutionSequential {
		return nil
	}
	earlier := map[string][]lock.Use{}
	for _, action := range f.actions() {
		for _, needed := range action.lockUses() {
			name, use := needed.lockName, needed.Use
			// A Blueprint with no target may well work on something else in each action.
			certain := name != lock.Targets || filepath.IsAbs(use.Scope) || f.cluster && action.Object != nil
			if certain && !action.locksTargetOnly() && slices.ContainsFunc(earlier[name], use.Excludes) {
				return errs.New(errs.Invalid, "the action %s and an earlier one cannot use %s at the same time; run them with --sequential, or apart",
					action.Name, cmp.Or(use.Scope, "the repository"))
			}
			earlier[name] = append(earlier[name], use)
		}
	}
	return nil
}
