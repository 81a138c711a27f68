package module

import (
	"context"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/release"
)

// maxObserveFailures is how many observations in a row have to fail before that counts as a fault.
const maxObserveFailures = 3

// facts is all that the rules' conditions read. It holds only values: no client, channel or running call.
type facts struct {
	protectionFacts
	dependencies

	// workStarted means that this process has started the operation's background work, and workDone that the work has ended.
	workStarted, workDone bool

	// observed is an observation of the Module as it is now, or nil.
	observed *release.Observation
	// observeFailures counts the observations in a row that have failed, and observeErr is the last error.
	observeFailures int
	observeErr      error
	// unobservable means that too many observations of the Module as it is now have failed.
	unobservable bool

	// routine is set by an action that status.lastRule should not name, since that would hide the last real decision.
	routine bool
}

// gather reads the facts, and changes nothing.
func (c *controller) gather(ctx context.Context, module *v1alpha1.Module, state *runtimeState) (f *facts, err error) {
	f = &facts{}
	f.objectFacts = newObjectFacts(module, c.Now())
	f.inCluster = c.InCluster()
	if f.dependencies, err = c.readDependencies(ctx, module); err != nil {
		return nil, err
	}
	if f.run, err = f.child().Find(ctx, c.Env, nil); err != nil {
		return nil, err
	}
	f.observeFailures, f.observeErr = state.observeFailures, state.observed.Err
	if f.op == nil {
		return f, nil
	}
	f.workStarted = state.work.IsFor(workSubject(f.op))
	f.workDone = f.workStarted && state.work.Done()
	if state.observation.IsFor(observationSubject(f)) {
		f.unobservable = state.observeFailures >= maxObserveFailures
		if !f.unobservable && state.observed.Known() {
			f.observed = new(state.observed.Data)
		}
	}
	return f, nil
}

func (f *facts) workNotStarted() bool { return f.running() && !f.awaitsRun() && !f.workStarted }

func (f *facts) workEnded() bool { return f.running() && f.workDone }

// change reports whether anything has changed since the last operation was picked up, and describes the change.
func (f *facts) change() (description string, changed bool) {
	switch op := f.op; {
	case op == nil:
		return "it is new", true
	case op.Uninstall != f.deleting():
		return "the Module was deleted", true
	case f.markedOutdated():
		return "the spec or one of its inputs has changed", true
	case op.Request != f.specDigest || f.backupSpecChanged():
		return "the spec has changed", true
	case op.Retry != f.module.Annotations[v1alpha1.AnnotationRetry]:
		return "a retry was asked for", true
	case op.Uninstall || op.StartTime == nil:
	case f.met() && op.Imports != f.importsDigest():
		return "an import has changed", true
	case f.inputsChanged():
		return "a ConfigMap or Secret that it reads has changed", true
	}
	return "", false
}

func (f *facts) outdated() bool {
	_, changed := f.change()
	return changed
}

// inputsChanged reports whether a ConfigMap or Secret has changed. It is false if an import has changed,
// since imports from Secrets are part of the inputs.
func (f *facts) inputsChanged() bool {
	return f.observed != nil && f.observed.Inputs != "" && f.op.Inputs != "" && f.observed.Inputs != f.op.Inputs && f.op.Imports == f.importsDigest()
}

// stopCause is the reason to stop the running operation, or nil.
func (f *facts) stopCause() error {
	switch {
	case !f.running():
	case f.interrupted():
		return errs.New(errs.Interrupted, "interrupted on request")
	case f.recovering(): // a change to the spec does not stop a recovery
		return f.lateRestore()
	case f.rollbackRequested() && !f.rollbackInvalid():
		return errs.New(errs.Interrupted, "stopped for a rollback")
	case f.outdated() && !f.suspended() || f.backupSpecChanged():
		description, _ := f.change()
		return errs.New(errs.Interrupted, "stopped, as %s,", description)
	}
	return nil
}

func (f *facts) mustStop() bool { return f.stopCause() != nil }

// unblocked reports whether the operation timed out while it waited for something that has happened since.
func (f *facts) unblocked() bool {
	return f.failed() && !f.held() && f.status.Recovery == nil && f.observed != nil && f.observed.Unblocked &&
		f.op.Error.Reason == string(errs.DeadlineExceeded) &&
		(!f.op.Uninstall || f.op.AwaitsDeletion)
}

// needsOperation reports whether there is work that has not been picked up.
func (f *facts) needsOperation() bool {
	return !f.running() && !f.halfRestored() && (f.outdated() || f.unblocked())
}

// uninstallFailed reports whether the last uninstall has failed, as it does when the namespace is deleted with the ServiceAccount in
// it.
func (f *facts) uninstallFailed() bool {
	return f.deleting() && f.failed() && f.op.Uninstall && !f.needsOperation()
}

// pickupError is the reason to fail an operation before it is picked up, or nil.
func (f *facts) pickupError() error {
	switch {
	case !f.needsOperation():
	case f.interrupted():
		return errs.New(errs.Interrupted, "interrupted on request, before it was picked up")
	case !f.suspended() && f.pickupBudget().Expired(f.now):
		return errs.New(errs.PickupTimeout, "it was not picked up within %s: %s", f.module.Spec.PickupTimeout, f.queueMessage())
	}
	return nil
}

func (f *facts) pickupFailed() bool { return f.pickupError() != nil }
