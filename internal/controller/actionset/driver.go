package actionset

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/registry"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/redact"
	"belay.dev/belay/internal/reconcile/rules"
)

// clusterPoll is how often a step is observed while it waits on the cluster, or is watched by a Guard.
const clusterPoll = 500 * time.Millisecond

// function returns the function that the step calls. For Belay's own steps it is empty.
func (s step) function() function.Function { return registry.Get(s.Func) }

// runsInOperator reports whether the step is a running Driver that has no sub-job at the moment.
func (s step) runsInOperator() bool {
	return s.inFlight() && s.function().Driven() && s.CurrentSubJob() == nil
}

func (s step) mustRecord() bool { return s.runsInOperator() && s.move.Note != nil }

func (s step) mustAct() bool { return s.runsInOperator() && s.move.Do != nil }

func (s step) driverDone() bool { return s.runsInOperator() && s.move.Done }

func (s step) driverFailed() bool { return s.runsInOperator() && s.fault != nil }

// call returns what a function is told about the step, without anything that templates yield.
func (c controller) call(s step) function.Call {
	a := s.action
	identity := fmt.Appendf(nil, "%s/%s/%d", a.BackupID(), s.Role, s.Origin)
	if s.Item != nil {
		identity = fmt.Appendf(identity, "/%s", s.Name) // the shares of a divided phase have one Origin
	}
	return function.Call{
		API: a.API, Set: a.Set, Action: a.Spec, Status: a.ActionStatus, Phase: s.PhaseStatus, Now: s.now(), Clients: c.clients,
		ID: fmt.Sprintf("%.6x", sha256.Sum256(identity)), Installation: c.Installation,
		Cluster: c.InCluster(), Ambient: c.Ambient,
	}
}

// render gives a step's call with its arguments, and the scope that they came from.
func (c controller) render(ctx context.Context, s step, scopeOf scopeFunc) (function.Call, *scope, error) {
	call := c.call(s)
	defined, err := c.definitionOf(ctx, s.action)
	if err != nil {
		return call, nil, err
	}
	scope, err := scopeOf(ctx, s.action, defined, s.PhaseStatus)
	if err != nil {
		return call, nil, err
	}
	own := scope.Phases[s.Name]
	if s.Role == v1alpha1.RoleDefer {
		own = scope.DeferPhase
	}
	call.Profile = scope.Profile
	call.Render = scope.Text
	call.Secrets = maps.Clone(scope.Secrets)
	maps.Copy(call.Secrets, own.Secrets)
	blueprint.SetTarget(scope.Target, &call)
	call.Args, err = scope.Args(phaseOf(defined, s))
	return call, scope, scope.invalid(err)
}

// nextMove asks the step's Driver for its next move. The step belay-tidy calls Undo for the phase that failed.
func (c controller) nextMove(ctx context.Context, s step) (rules.Move, error) {
	next := s.function().Driver().Reconcile
	if s.Role == v1alpha1.RoleTidy {
		failed := slices.IndexFunc(s.action.Phases, func(phase v1alpha1.PhaseStatus) bool { return phase.State == v1alpha1.StateFailed })
		next = s.function().Driver().Undo
		s.Step = v1alpha1.Step{PhaseStatus: &s.action.Phases[failed], Role: v1alpha1.RolePhase, Index: failed}
	}
	call, scope, err := c.render(ctx, s, c.readScope)
	if err != nil {
		return rules.Move{}, err
	}
	if scope.unsavedTarget != nil && s.Role != v1alpha1.RoleDefer {
		// Saving the copy is the first move, since the function's own moves may change the target.
		return rules.Move{Do: func(ctx context.Context) error { return c.saveTarget(ctx, scope) }}, nil
	}
	move, err := next(ctx, call)
	if do := move.Do; do != nil {
		move.Do = func(ctx context.Context) error { return scope.masked(do(ctx)) }
	}
	move.Waiting = redact.New(scope.secrets).String(move.Waiting)
	return c.saveTargetBefore(move, scope), scope.masked(err)
}

// observeStep adds the state of its worker, or its Driver's next move, to a step. It writes nothing.
// A permanent error becomes the step's fault, and any other error ends the reconcile.
func (c controller) observeStep(ctx context.Context, s *step) (err error) {
	if s.watched() {
		s.disturbance = s.action.Guard().Check(ctx, c.call(*s))
	}
	switch {
	case s.runsInOperator():
		s.move, err = c.nextMove(ctx, *s)
		// A transient error must not keep a step from ending by its deadline.
		if err != nil && !errs.IsPermanent(err) && s.mustNotStart() {
			return nil
		}
	case s.inFlight() && !s.subJobQueued():
		s.worker, err = c.Workers.Observe(ctx, s.workerID())
	default:
		return nil
	}
	if errs.IsPermanent(err) {
		s.fault, err = err, nil
	}
	return err
}

func recordMove(_ context.Context, s step) error {
	s.move.Note()
	s.listSubJobLocks()
	return nil
}

func (c controller) makeMove(ctx context.Context, s step) error {
	s.fault = s.move.Do(ctx)
	if !errs.IsPermanent(s.fault) {
		return s.fault
	}
	return c.failMove(ctx, s)
}

func completeDriver(_ context.Context, s step) error {
	s.succeed(protocol.Result{EndTime: s.now(), Outputs: s.Output})
	return nil
}

func (c controller) failMove(ctx context.Context, s step) error {
	return c.collectFailure(ctx, s, protocol.Result{EndTime: s.now(), Error: errs.From(s.fault), Outputs: s.Output})
}

// divide replaces a phase by one for each share of its work.
func (c controller) divide(ctx context.Context, s step) error {
	call, _, err := c.render(ctx, s, c.scopeOf)
	if err != nil {
		return err
	}
	shares, err := s.function().Divide(ctx, call)
	if err != nil {
		return err
	}
	var total float64
	for _, share := range shares {
		total += float64(share.Size)
	}
	phases := make([]v1alpha1.PhaseStatus, len(shares))
	for i, share := range shares {
		phases[i] = *s.PhaseStatus
		phases[i].Name = s.Name + "-" + share.Name()
		phases[i].Item = &share.Item
		phases[i].Weight = min(s.Weight, max(int32(float64(s.Weight)*float64(share.Size)/total), 1))
		phases[i].Func = cmp.Or(share.Func, s.Func)
		phases[i].Warnings = share.Warnings
		if i == 0 {
			phases[i].Warnings = slices.Concat(s.Warnings, share.Warnings)
		}
		if share.Skip {
			phases[i].State = v1alpha1.StateSkipped
		}
	}
	s.action.Phases = slices.Concat(s.action.Phases[:s.Index], phases, s.action.Phases[s.Index+1:])
	return nil
}
