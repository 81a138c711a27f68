package actionset

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/budget"
	"belay.dev/belay/internal/controller/pass"
	"belay.dev/belay/internal/gate"
	"belay.dev/belay/internal/job"
	"belay.dev/belay/internal/problem"
	"belay.dev/belay/internal/realpath"
	"belay.dev/belay/internal/rules"
	"belay.dev/belay/internal/worker"
)

// ghostPoll finds a holder that vanished without a word; any other change to a gate is an event.
const ghostPoll = 5 * time.Second

// gates are those that the set's status names.
type gates struct {
	all []gate.Gate
	// blocker keeps the set from pickup or a turn from starting, and is a ghost if its ActionSet no longer exists.
	blocker *gate.Claim
	ghost   bool
	// displacer is a restore that this set has to make way for.
	displacer *gate.Claim
}

func (c controller) gatherGates(ctx context.Context, f *facts) error {
	wanted := f.claims(gate.Held)
	if f.waiting() {
		wanted = f.claims(gate.Waiting)
	}
	for _, name := range f.status.Gates {
		read, err := c.gates.Read(ctx, name)
		if err != nil {
			return err
		}
		f.gates.all = append(f.gates.all, read)
		for _, claim := range wanted[name] {
			if claim.Stage == gate.Held {
				if displacer, found := gate.Displacer(claim, read.Claims); found {
					f.gates.displacer = &displacer
				}
			} else if blocker, blocked := gate.Blocker(claim, read.Claims); blocked && (f.gates.blocker == nil || blocker.Stage == gate.Abandoned) {
				f.gates.blocker = &blocker
			}
		}
	}
	blocker := f.gates.blocker
	if blocker == nil {
		return nil
	}
	var holder v1alpha1.ActionSet
	err := c.Client.Get(ctx, client.ObjectKey{Namespace: blocker.Namespace, Name: blocker.Name}, &holder)
	f.gates.ghost = string(holder.UID) != blocker.UID
	return client.IgnoreNotFound(err)
}

func (f *facts) holder() gate.Holder {
	return gate.Holder{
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
func (f *facts) claims(stage gate.Stage) map[string][]gate.Claim {
	holder, claims := f.holder(), map[string][]gate.Claim{}
	add := func(needs []need, stage gate.Stage) {
		for _, needed := range needs {
			if claim := (gate.Claim{Holder: holder, Use: needed.Use, Stage: stage}); !slices.ContainsFunc(claims[needed.gate], claim.Equal) {
				claims[needed.gate] = append(claims[needed.gate], claim)
			}
		}
	}
	for _, action := range f.actions() {
		add(action.needs(), stage)
		if turn := action.turn(); turn != nil && turn.StartTime != nil {
			add(needsOfTurn(turn), gate.Held)
		} else {
			add(needsOfTurn(turn), gate.Waiting)
		}
	}
	return claims
}

// need is a use of a gate.
type need struct {
	gate string
	gate.Use
}

// needs says what an action needs of each gate.
func (a action) needs() []need {
	if a.guardsTarget() && a.Target != "" {
		return []need{{gate.Targets, gate.Use{Scope: a.Target, Exclusive: a.overwrites()}}}
	}
	if a.RepositoryID == "" {
		return nil
	}
	removes := a.Name == "forget" || a.Name == "prune" || a.does(job.ForgetExpired, job.Prune)
	if removes || a.Name == "check" || a.does(job.Check) {
		return []need{{gate.ForRepository(a.RepositoryID), gate.Use{Exclusive: true, Yields: !removes}}}
	}
	// Into an empty folder, a restore need not wait for a backup of what lies around that.
	shallow := a.call.Restore != nil && a.call.Restore.To != "" && !a.call.Restore.Overwrite
	needs := []need{{gate: gate.ForRepository(a.RepositoryID)}}
	if a.call.Drill {
		return needs
	}
	for _, scope := range a.scopes() {
		needs = append(needs, need{gate.Targets, gate.Use{Scope: scope, Exclusive: a.call.Restores(), Shallow: shallow}})
	}
	return needs
}

func (a action) scopes() []string {
	scopes := []string{a.Target}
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
	earlier := map[string][]gate.Use{}
	for _, action := range f.actions() {
		for _, needed := range action.needs() {
			name, use := needed.gate, needed.Use
			// A Blueprint with no target may well work on something else in each action.
			certain := name != gate.Targets || filepath.IsAbs(use.Scope) || f.cluster && action.Object != nil
			if certain && !action.guardsTarget() && slices.ContainsFunc(earlier[name], use.Excludes) {
				return problem.New(problem.Invalid, "the action %s and an earlier one cannot use %s at the same time; run them with --sequential, or apart",
					action.Name, cmp.Or(use.Scope, "the repository"))
			}
			earlier[name] = append(earlier[name], use)
		}
	}
	return nil
}

func (f *facts) gatesUnnamed() bool {
	return len(f.dependencies.repositories) > 0 || f.waiting() && len(f.status.Gates) == 0 && slices.ContainsFunc(f.actions(), action.guardsTarget)
}

func (f *facts) blocked() bool { return f.waiting() && f.gates.blocker != nil }

func (f *facts) blockedByGhost() bool { return f.gates.ghost }

// nameGates records the intent, so that the claims can be found and released after any crash.
func nameGates(_ context.Context, f *facts) (rules.Outcome, error) {
	for _, action := range f.actions() {
		if repository := f.dependencies.repositories[action.call.Repository]; repository != nil {
			action.RepositoryID, action.RepositoryURL, action.RepositoryPlace = repository.Status.ID, repository.Spec.URL, repository.Status.Place
			action.Target, action.Claims = action.locate()
		} else if action.guardsTarget() {
			action.Target, _ = action.locate()
		}
	}
	if err := f.selfCollision(); err != nil {
		f.end(pass.Failure(err))
		return rules.Acted()
	}
	f.status.Gates = slices.Sorted(maps.Keys(f.claims(gate.Waiting)))
	return rules.Acted()
}

func (c controller) evict(ctx context.Context, f *facts) (rules.Outcome, error) {
	ghost := f.gates.blocker
	if err := c.Workers.Remove(ctx, worker.Owner{Namespace: ghost.Namespace, UID: ghost.UID, Account: ghost.Account}); err != nil {
		return rules.Outcome{}, err
	}
	return rules.Outcome{Acted: true}, c.writeGates(ctx, f, func(g gate.Gate) []gate.Claim { return g.Without(ghost.UID) })
}

// awaitGates holds none while it waits for one.
func (c controller) awaitGates(ctx context.Context, f *facts) (rules.Outcome, error) {
	if err := c.claim(ctx, f, gate.Waiting); err != nil {
		return rules.Outcome{}, err
	}
	blocker := f.gates.blocker
	message := fmt.Sprintf("waiting for the ActionSet %s/%s to be done with %s", blocker.Namespace, blocker.Name, cmp.Or(blocker.Scope, "the repository"))
	return rules.Wait("WaitingForGate", message, f.pickupBudget().Cap(f.now.Add(ghostPoll)))
}

func (c controller) pickUp(ctx context.Context, f *facts) (rules.Outcome, error) {
	if err := c.claim(ctx, f, gate.Held); err != nil {
		return rules.Outcome{}, err
	}
	f.status.State, f.status.StartTime = v1alpha1.StateRunning, pass.Stamp(f.now)
	f.status.Deadline = pass.Stamp(budget.Start(f.now, f.limits.timeout).Deadline)
	return rules.Acted()
}

func (c controller) claim(ctx context.Context, f *facts, stage gate.Stage) error {
	wanted := f.claims(stage)
	return c.writeGates(ctx, f, func(g gate.Gate) []gate.Claim {
		if slices.EqualFunc(g.Of(string(f.set.UID)), wanted[g.Name()], gate.Claim.Equal) {
			return g.Claims
		}
		return append(g.Without(string(f.set.UID)), wanted[g.Name()]...)
	})
}

func (c controller) writeGates(ctx context.Context, f *facts, claims func(gate.Gate) []gate.Claim) error {
	for _, g := range f.gates.all {
		if err := c.gates.Write(ctx, g, claims(g)); err != nil {
			return err
		}
	}
	return nil
}
