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

// guardsTarget holds for a backup or a restore that has a Profile in place of a Repository.
func (a action) guardsTarget() bool {
	return a.call.Profile != nil && a.call.Repository == "" && a.call.Object != nil && (a.Name == "backup" || a.Name == "restore")
}

func (a action) overwrites() bool {
	return a.call.Restores() || a.guardsTarget() && a.Name == "restore"
}

// series is one for all such restores, since Kanister's users try again with a new ActionSet.
func (f *facts) series() string {
	if slices.ContainsFunc(f.actions(), func(a action) bool { return !a.guardsTarget() || !a.overwrites() }) {
		return f.set.Series()
	}
	return "profile-restore"
}

// claims are what the set needs, by gate. A turn's have a stage of their own.
func (f *facts) claims(stage lock.State) map[string][]lock.Request {
	holder, claims := f.holder(), map[string][]lock.Request{}
	add := func(needs []need, stage lock.State) {
		for _, needed := range needs {
			if claim := (lock.Request{Holder: holder, Use: needed.Use, State: stage}); !slices.ContainsFunc(claims[needed.gate], claim.Equal) {
				claims[needed.gate] = append(claims[needed.gate], claim)
			}
		}
	}
	for _, action := range f.actions() {
		add(action.needs(), stage)
		if turn := action.turn(); turn != nil && turn.StartTime != nil {
			add(needsOfTurn(turn), lock.Held)
		} else {
			add(needsOfTurn(turn), lock.Waiting)
		}
	}
	return claims
}

// need is a use of a gate.
type need struct {
	gate string
	lock.Use
}

// needs says what an action needs of each gate.
func (a action) needs() []need {
	if a.guardsTarget() && a.Target != "" {
		return []need{{lock.Targets, lock.Use{Scope: a.Target, Exclusive: a.overwrites()}}}
	}
	if a.RepositoryID == "" {
		return nil
	}
	if strongest := a.repositoryLock(); strongest != function.SharedLock {
		return []need{{lock.ForRepository(a.RepositoryID), lock.Use{Exclusive: true, Preemptible: strongest == function.PreemptibleLock}}}
	}
	// Into an empty folder, a restore need not wait for a backup of what lies around that.
	shallow := a.call.Restore != nil && a.call.Restore.To != "" && !a.call.Restore.Overwrite
	needs := []need{{gate: lock.ForRepository(a.RepositoryID)}}
	if a.call.Drill {
		return needs
	}
	for _, scope := range a.scopes() {
		needs = append(needs, need{lock.Targets, lock.Use{Scope: scope, Exclusive: a.call.Restores(), ExactScope: shallow}})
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
	for _, claim := range a.Claims {
		scopes = append(scopes, a.scopeOf(claim))
	}
	return scopes
}

func (a action) scopeOf(claim string) string { return a.host("") + "/pvc/" + claim }

// locate names the action's target, and in a cluster the claims that another name could reach it by.
func (a action) locate() (target string, claims []string) {
	target, to := a.call.Source(), ""
	if a.call.Restore != nil {
		to = a.call.Restore.To
	}
	if !a.facts.cluster {
		if target = cmp.Or(to, target); filepath.IsAbs(target) {
			target = realpath.Of(target)
		}
		return target, nil
	}
	object := a.call.Object
	if destination, named := v1alpha1.ParseReference(to); named {
		object, target = destination, destination.String()
	}
	if inventory := a.facts.dependencies.inventories[a.host("")]; inventory != nil && object != nil {
		claims = inventory.Reach(object, a.call.Restores())
	}
	return a.host("") + "/" + target, slices.DeleteFunc(claims, func(claim string) bool { return "pvc/"+claim == target })
}

// selfCollision refuses actions that would exclude each other at a gate, and that one set runs at once.
func (f *facts) selfCollision() error {
	if f.set.Spec.Execution == v1alpha1.ExecutionSequential {
		return nil
	}
	earlier := map[string][]lock.Use{}
	for _, action := range f.actions() {
		for _, needed := range action.needs() {
			name, use := needed.gate, needed.Use
			// A Blueprint with no target may well work on something else in each action.
			certain := name != lock.Targets || filepath.IsAbs(use.Scope) || f.cluster && action.Object != nil
			if certain && !action.guardsTarget() && slices.ContainsFunc(earlier[name], use.Excludes) {
				return errs.New(errs.Invalid, "the action %s and an earlier one cannot use %s at the same time; run them with --sequential, or apart",
					action.Name, cmp.Or(use.Scope, "the repository"))
			}
			earlier[name] = append(earlier[name], use)
		}
	}
	return nil
}
