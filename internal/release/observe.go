package release

import (
	"context"
	"errors"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/resources"
)

// Observation is the state of a Module's objects at one moment.
type Observation struct {
	// ModuleState is nil if the resource could not be read.
	ModuleState *ModuleState
	// Inputs is the digest of the Module's ConfigMaps and Secrets, if all could be read.
	Inputs string
	// Partial means that something could not be read, because of a temporary error.
	Partial bool
	// Settled means that no hook is left running, and no revision pending.
	Settled bool
	// Unblocked means that what a failed operation was waiting for has happened.
	Unblocked bool
	// Users names the objects that a person has to delete before the Module can go.
	Users string

	// The rest is known only after an operation that succeeded.
	Fault     *v1alpha1.Fault
	Exports   []v1alpha1.ExportedValue
	Inventory []v1alpha1.InventoryItem
	// Drift and Repaired describe objects that were changed by others.
	Drift, Repaired []string
}

// Observe reads the state of a Module that has had an operation. It writes only to repair drift, and to clean up after a failed
// operation.
func (rel *Release) Observe(ctx context.Context, job Job) (seen Observation, err error) {
	status := &job.Module.Status
	t, err := rel.newTask(job, rel.NewTracker(&v1alpha1.ModuleStatus{}, func() {}))
	if err != nil {
		return seen, err
	}
	t.health.compileChecks()
	op := status.Operation
	deleting := !job.Module.DeletionTimestamp.IsZero()
	in, inputsErr := t.learnSecrets(ctx)
	t.markIfTemporary(&seen, inputsErr)
	if inputsErr == nil && in.missing == nil {
		seen.Inputs = in.digest()
	}
	state, stateErr := t.readModuleState(ctx)
	t.markIfTemporary(&seen, stateErr)
	if stateErr == nil {
		seen.ModuleState = &state
	} else if rejection := t.rejection(stateErr); rejection != nil {
		seen.ModuleState = &ModuleState{Message: "it cannot be read: " + rejection.Error()}
	}
	if op.State == v1alpha1.StateRunning {
		return seen, nil
	}
	if op.Unsettled {
		seen.Settled = t.cleanUpAfterFailure(ctx, op.Error.Message) == nil
	}
	switch {
	case deleting:
		err = t.observeDeletion(ctx, &seen)
	case op.State == v1alpha1.StateComplete:
		err = t.observeObjects(ctx, &seen)
	case op.Error.Reason != string(errs.DeadlineExceeded):
	case op.Step() == stepReadiness:
		seen.Unblocked, err = t.becameReady(ctx)
	case op.Step() == stepExports:
		_, exportsErr := t.readExports(ctx)
		t.markIfTemporary(&seen, exportsErr)
		if exportsErr == nil {
			seen.Unblocked, err = t.becameReady(ctx)
		}
	}
	if err == nil && !seen.Partial && ctx.Err() == nil {
		rel.watcher.Retain(func(id resources.ID) bool { return t.watchedIDs[id] })
	} else if rejection := t.rejection(err); rejection != nil {
		err = rejection
	}
	return seen, err
}

// markIfTemporary marks an observation as partial if a read has failed with an error that is worth a retry.
func (t *task) markIfTemporary(seen *Observation, err error) {
	if _, lacking := errors.AsType[objectError](err); err != nil && !lacking && !errs.IsPermanent(err) && t.rejection(err) == nil {
		seen.Partial = true
	}
}

// becameReady reports whether the failed revision's objects are ready now. It is false if somebody has changed them, as by rolling
// back.
func (t *task) becameReady(ctx context.Context) (bool, error) {
	inventory := t.Module.Status.Inventory
	if result := t.health.check(ctx, t.health.withCheckedObjects(inventory)); result.readFailed {
		return false, result.blocker
	} else if result.ready < result.total || len(inventory) == 0 {
		return false, nil
	}
	if changed, err := t.drift.candidates(ctx, inventory); err != nil || len(changed) > 0 {
		return false, err
	}
	revisions, err := t.revisions.list(ctx)
	return t.revisions.wrote(revisions.Latest()) && revisions.Latest().Version == int(t.operation().Revision), err
}

func (t *task) observeObjects(ctx context.Context, seen *Observation) (err error) {
	seen.Exports, seen.Inventory = t.Module.Status.Exports, t.Module.Status.Inventory
	if t.spec.DriftDetection.Mode != v1alpha1.DriftOff {
		if err := t.drift.detect(ctx, seen); err != nil {
			return err
		}
	}
	result := t.health.check(ctx, t.health.withCheckedObjects(seen.Inventory))
	if result.readFailed {
		return result.blocker
	}
	if about, found := errors.AsType[objectError](result.blocker); found {
		seen.Fault = &v1alpha1.Fault{Reason: string(errs.NotReady), Message: t.Mask(about.describe())}
		if errs.IsPermanent(about) {
			seen.Fault.Reason, seen.Fault.Final = string(errs.ObjectFailed), true
		} else if result.missing && !t.drift.repairs() {
			seen.Fault.Reason, seen.Fault.Final = string(errs.ObjectMissing), true
		}
	}
	exports, err := t.readExports(ctx)
	t.markIfTemporary(seen, err)
	if err == nil { // after an error the last values stay
		seen.Exports = exports
	}
	return nil
}
