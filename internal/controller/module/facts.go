package module

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/release"
)

// blindAfter is how many looks in a row have to fail before that counts as a fault.
const blindAfter = 3

type facts struct {
	now     time.Time
	module  *v1alpha1.Module
	status  *v1alpha1.ModuleStatus
	op      *v1alpha1.Operation
	crew    *crew
	cluster bool
	// run is the operation's ActionSet, if it waits for one and that exists.
	run *v1alpha1.ActionSet
	// request is a digest of all in the spec that an operation would do differently for.
	request string
	dependencies

	// observed is from a look at the Module as it is now. blind is why there has been none for some time.
	observed *release.Observation
	blind    error
}

func (c *controller) gather(ctx context.Context, module *v1alpha1.Module, crew *crew) (f *facts, err error) {
	f = &facts{now: c.Now(), module: module, status: &module.Status, op: module.Status.Operation, crew: crew, cluster: c.InCluster()}
	spec := module.Spec
	if !f.deleting() {
		spec.DeleteTimeout, spec.DeletionPolicy, spec.ClaimPolicy = "", "", ""
	}
	spec.Suspend, spec.PickupTimeout, spec.DriftDetection, spec.Protect = false, "", v1alpha1.DriftDetection{}, nil
	f.request = release.Digest([]string{release.Digest(spec), module.Annotations[v1alpha1.AnnotationVersion]})

	if f.dependencies, err = c.readDependencies(ctx, module); err != nil {
		return nil, err
	}
	if f.awaitsRun() {
		if f.run, err = c.FindSet(ctx, nil, client.ObjectKey{Namespace: module.Namespace, Name: f.op.ActionSet}); err != nil {
			return nil, err
		}
	}
	if crew.collectLook(f.now); f.op != nil && crew.look != nil && crew.look.subject == lookSubject(f) {
		if crew.failures >= blindAfter {
			f.blind = crew.observed.Err
		} else if crew.observed.Known() {
			f.observed = &crew.observed.Data
		}
	}
	return f, nil
}

func (f *facts) deleting() bool { return !f.module.DeletionTimestamp.IsZero() }

func (f *facts) gone() bool { return f.deleting() && !loop.HasFinalizer(f.module) }

func (f *facts) unguarded() bool { return !loop.HasFinalizer(f.module) }

func (f *facts) running() bool { return f.op != nil && f.op.State == v1alpha1.StateRunning }

func (f *facts) failed() bool { return f.op != nil && f.op.State == v1alpha1.StateFailed }

func (f *facts) launched() bool {
	return f.crew.work != nil && f.crew.work.subject == workSubject(f.op)
}

func (f *facts) unlaunched() bool { return f.running() && !f.awaitsRun() && !f.launched() }

func (f *facts) workEnded() bool { return f.running() && f.crew.work.ended() }

func (f *facts) interrupted() bool {
	return f.module.Annotations[v1alpha1.AnnotationOperation] == v1alpha1.OperationInterrupt
}

// outdated says what has changed since the last operation was picked up, or nothing.
func (f *facts) outdated() string {
	switch op := f.op; {
	case op == nil:
		return "it is new"
	case op.Uninstall != f.deleting():
		return "the Module was deleted"
	case op.Request == "":
		return "what it is made from has changed"
	case op.Request != f.request || f.awaitsOtherBackup():
		return "the spec has changed"
	case op.Retry != f.module.Annotations[v1alpha1.AnnotationRetry]:
		return "a retry was asked for"
	case op.Uninstall || op.StartTime == nil:
	case f.unmet == "" && f.flaw == nil && op.Imports != f.importsDigest():
		return "an import has changed"
	case f.inputsChanged():
		return "a ConfigMap or Secret that it reads has changed"
	}
	return ""
}

// inputsChanged needs all imports to be as they were, since those from Secrets are part of the inputs.
func (f *facts) inputsChanged() bool {
	return f.observed != nil && f.observed.Inputs != "" && f.op.Inputs != "" && f.observed.Inputs != f.op.Inputs && f.op.Imports == f.importsDigest()
}

func (f *facts) suspended() bool { return f.module.Spec.Suspend && !f.deleting() }

func (f *facts) stopCause() error {
	switch {
	case !f.running():
	case f.interrupted():
		return errs.New(errs.Interrupted, "interrupted on request")
	case f.recovering(): // no change to the spec ends it
		return f.lateRestore()
	case f.rollbackAsked() && !f.rollbackFlawed():
		return errs.New(errs.Interrupted, "stopped for a rollback")
	case f.outdated() != "" && !f.suspended() || f.awaitsOtherBackup():
		return errs.New(errs.Interrupted, "stopped, as %s,", f.outdated())
	}
	return nil
}

func (f *facts) mustStop() bool { return f.stopCause() != nil }

// mended means that what an operation ran out of time waiting for has come about since.
func (f *facts) mended() bool {
	return f.failed() && !f.held() && f.status.Recovery == nil && f.observed != nil && f.observed.Mended && f.op.Error.Reason == string(errs.DeadlineExceeded) &&
		(!f.op.Uninstall || release.AwaitedDeletion(f.op))
}

// wanted means that there is work that has not been picked up.
func (f *facts) wanted() bool {
	return !f.running() && !f.halfRestored() && (f.outdated() != "" || f.mended())
}

// neverStored means that no revision is known of, and so no object.
func (f *facts) neverStored() bool { return f.op == nil || f.op.Revision == 0 }

func (f *facts) releasable() bool {
	return f.deleting() && !f.running() && (f.op == nil || f.module.Spec.DeletionPolicy == v1alpha1.DeletionOrphan ||
		f.op.Uninstall && (f.op.State == v1alpha1.StateComplete || f.neverStored() && f.op.Error.Reason == string(errs.Forbidden)))
}

// stranded means that an uninstall has failed, as it will when the namespace takes the account with it.
func (f *facts) stranded() bool { return f.deleting() && f.failed() && f.op.Uninstall && !f.wanted() }

func (f *facts) pickupBudget() budget.Budget {
	if limit, err := budget.Parse(string(f.module.Spec.PickupTimeout)); err == nil && f.status.QueuedTime != nil && !f.deleting() {
		return budget.Start(f.status.QueuedTime.Time, limit)
	}
	return budget.Budget{}
}

func (f *facts) refusal() error {
	switch {
	case !f.wanted():
	case f.interrupted():
		return errs.New(errs.Interrupted, "interrupted on request, before it was picked up")
	case !f.suspended() && f.pickupBudget().Expired(f.now):
		return errs.New(errs.PickupTimeout, "it was not picked up within %s: %s", f.module.Spec.PickupTimeout, f.queueMessage())
	}
	return nil
}

func (f *facts) refused() bool { return f.refusal() != nil }

func (f *facts) timeout(uninstall bool) time.Duration {
	text, fallback := f.module.Spec.Timeout, budget.DefaultModule
	if uninstall {
		text, fallback = f.module.Spec.DeleteTimeout, budget.DefaultCleanup
	}
	if limit, err := budget.Parse(string(text)); err == nil {
		return limit
	}
	return fallback
}

// faultDeadline is when a fault has outlasted the budget.
func (f *facts) faultDeadline() time.Time {
	if f.status.Fault == nil {
		return time.Time{}
	}
	return f.status.Fault.Since.Add(f.timeout(false))
}
