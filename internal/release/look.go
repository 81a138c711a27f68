package release

import (
	"context"
	"errors"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/resources"
)

// Observation is how a Module is at one moment.
type Observation struct {
	// ModuleState is nil if the resource could not be read.
	ModuleState *ModuleState
	// Inputs is the digest of its ConfigMaps and Secrets, if all could be read.
	Inputs string
	// Partial means that something could not be read, for a reason that may pass.
	Partial bool
	// Settled means that no hook is left running, and no revision pending.
	Settled bool
	// Mended means that what a failed operation was waiting for has come about.
	Mended bool
	// Users names the objects that a person has to delete before the Module can go.
	Users string

	// The rest is known only after an operation that succeeded.
	Fault     *v1alpha1.Fault
	Exports   []v1alpha1.ExportedValue
	Inventory []v1alpha1.InventoryItem
	// Drift and Repaired describe objects that were changed by others.
	Drift, Repaired []string
}

// Look observes a Module that has had an operation. It writes only to repair drift, and to settle a failed operation.
func (s *Site) Look(ctx context.Context, job Job) (seen Observation, err error) {
	status := &job.Module.Status
	t, err := s.newTask(job, s.NewTracker(&v1alpha1.ModuleStatus{}, func() {}))
	if err != nil {
		return seen, err
	}
	t.compileChecks()
	op, deleting := status.Operation, !job.Module.DeletionTimestamp.IsZero()
	if in, err := t.learnSecrets(ctx); t.answered(&seen, err) && in.missing == nil {
		seen.Inputs = in.digest()
	}
	if state, err := t.readModuleState(ctx); t.answered(&seen, err) {
		seen.ModuleState = &state
	} else if refusal := t.refusal(err); refusal != nil {
		seen.ModuleState = &ModuleState{Message: "it cannot be read: " + refusal.Error()}
	}
	if op.State == v1alpha1.StateRunning {
		return seen, nil
	}
	if op.Unsettled {
		seen.Settled = t.abandon(ctx, op.Error.Message) == nil
	}
	switch {
	case deleting:
		err = t.lookBeforeUninstall(ctx, &seen)
	case op.State == v1alpha1.StateComplete:
		err = t.lookAtObjects(ctx, &seen)
	case op.Error.Reason != string(errs.DeadlineExceeded):
	case op.Step() == stepReadiness:
		seen.Mended, err = t.becameReady(ctx)
	case op.Step() == stepExports:
		if _, lack := t.readExports(ctx); t.answered(&seen, lack) {
			seen.Mended, err = t.becameReady(ctx)
		}
	}
	if err == nil && !seen.Partial && ctx.Err() == nil {
		s.lookout.Retain(func(id resources.ID) bool { return t.followed[id] })
	} else if refusal := t.refusal(err); refusal != nil {
		err = refusal
	}
	return seen, err
}

// answered reports whether a read has succeeded, and notes if it is worth repeating.
func (t *task) answered(seen *Observation, err error) bool {
	if _, lacking := errors.AsType[obstacle](err); err != nil && !lacking && !errs.IsPermanent(err) && t.refusal(err) == nil {
		seen.Partial = true
	}
	return err == nil
}

// becameReady is false for objects that are ready because somebody has changed them, as by rolling back.
func (t *task) becameReady(ctx context.Context) (bool, error) {
	inventory := t.Module.Status.Inventory
	if result := t.survey(ctx, t.watched(inventory)); result.blind {
		return false, result.blocker
	} else if result.ready < result.total || len(inventory) == 0 {
		return false, nil
	}
	if changed, err := t.suspects(ctx, inventory); err != nil || len(changed) > 0 {
		return false, err
	}
	revisions, err := t.store.List(ctx)
	return t.wrote(revisions.Latest()) && revisions.Latest().Version == int(t.operation().Revision), err
}

func (t *task) lookAtObjects(ctx context.Context, seen *Observation) (err error) {
	seen.Exports, seen.Inventory = t.Module.Status.Exports, t.Module.Status.Inventory
	if t.spec.DriftDetection.Mode != v1alpha1.DriftOff {
		if err := t.lookForDrift(ctx, seen); err != nil {
			return err
		}
	}
	result := t.survey(ctx, t.watched(seen.Inventory))
	if result.blind {
		return result.blocker
	}
	if about, found := errors.AsType[obstacle](result.blocker); found {
		seen.Fault = &v1alpha1.Fault{Reason: string(errs.NotReady), Message: t.Mask(about.describe())}
		if errs.IsPermanent(about) {
			seen.Fault.Reason, seen.Fault.Final = string(errs.ObjectFailed), true
		} else if result.missing && !t.repairs() {
			seen.Fault.Reason, seen.Fault.Final = string(errs.ObjectMissing), true
		}
	}
	if exports, err := t.readExports(ctx); t.answered(seen, err) { // else the last values stand
		seen.Exports = exports
	}
	return nil
}
