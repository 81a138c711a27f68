package module

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/release"
)

// objectFacts are the facts that follow from the Module object alone.
type objectFacts struct {
	now       time.Time
	module    *v1alpha1.Module
	status    *v1alpha1.ModuleStatus
	op        *v1alpha1.Operation
	inCluster bool
	// specDigest covers the parts of the spec that affect what an operation does.
	specDigest string
}

func newObjectFacts(module *v1alpha1.Module, now time.Time) objectFacts {
	f := objectFacts{now: now, module: module, status: &module.Status, op: module.Status.Operation}
	spec := module.Spec
	if !f.deleting() {
		spec.DeleteTimeout, spec.DeletionPolicy, spec.ClaimPolicy = "", "", ""
	}
	spec.Suspend, spec.PickupTimeout, spec.DriftDetection, spec.Protect = false, "", v1alpha1.DriftDetection{}, nil
	f.specDigest = release.Digest([]string{release.Digest(spec), module.Annotations[v1alpha1.AnnotationVersion]})
	return f
}

func (f *objectFacts) key() client.ObjectKey { return client.ObjectKeyFromObject(f.module) }

func (f *objectFacts) deleting() bool { return !f.module.DeletionTimestamp.IsZero() }

func (f *objectFacts) gone() bool { return f.deleting() && !loop.HasFinalizer(f.module) }

func (f *objectFacts) running() bool { return f.op != nil && f.op.State == v1alpha1.StateRunning }

func (f *objectFacts) failed() bool { return f.op != nil && f.op.State == v1alpha1.StateFailed }

func (f *objectFacts) suspended() bool { return f.module.Spec.Suspend && !f.deleting() }

func (f *objectFacts) interrupted() bool {
	return f.module.Annotations[v1alpha1.AnnotationOperation] == v1alpha1.OperationInterrupt
}

// markOutdated records in status that another operation has to follow this one. An empty Request matches no spec.
func (f *objectFacts) markOutdated() { f.op.Request = "" }

func (f *objectFacts) markedOutdated() bool { return f.op.Request == "" }

// canRemoveFinalizer reports whether a deleted Module has nothing left to uninstall.
func (f *objectFacts) canRemoveFinalizer() bool {
	switch {
	case !f.deleting() || f.running():
		return false
	case f.op == nil || f.module.Spec.DeletionPolicy == v1alpha1.DeletionOrphan:
		return true
	case !f.op.Uninstall:
		return false
	}
	// A Module without a revision has no objects, so it may go even if its ServiceAccount is not allowed to check that.
	return f.op.State == v1alpha1.StateComplete || f.op.Revision == 0 && f.op.Error.Reason == string(errs.Forbidden)
}

// lastGoodRevision is the last revision that was ready.
func (f *objectFacts) lastGoodRevision() int32 { return max(f.status.Revision, f.op.Base) }

// dirty reports whether a revision after the last good one may have been applied.
func (f *objectFacts) dirty() bool {
	return f.lastGoodRevision() > 0 && f.op.Revision > f.lastGoodRevision()
}

func (f *objectFacts) activity() string {
	switch {
	case f.op.Uninstall:
		return reasonUninstalling
	case f.status.Recovery != nil:
		return reasonRecovering
	case f.lastGoodRevision() > 0:
		return reasonUpgrading
	}
	return reasonInstalling
}

func (f *objectFacts) pickupBudget() budget.Budget {
	if limit, err := budget.Parse(string(f.module.Spec.PickupTimeout)); err == nil && f.status.QueuedTime != nil && !f.deleting() {
		return budget.Start(f.status.QueuedTime.Time, limit)
	}
	return budget.Budget{}
}

func (f *objectFacts) startBudget(limit time.Duration) {
	f.op.StartTime, f.op.Deadline = metatime.Micro(f.now), metatime.Micro(f.now.Add(limit))
	f.op.HeartbeatTime = nil
}

func (f *objectFacts) timeout(uninstall bool) time.Duration {
	text, fallback := f.module.Spec.Timeout, budget.DefaultModule
	if uninstall {
		text, fallback = f.module.Spec.DeleteTimeout, budget.DefaultCleanup
	}
	if limit, err := budget.Parse(string(text)); err == nil {
		return limit
	}
	return fallback
}

// faultDeadline is when the current fault will have lasted longer than the Module's timeout.
func (f *objectFacts) faultDeadline() time.Time {
	if f.status.Fault == nil {
		return time.Time{}
	}
	return f.status.Fault.Since.Add(f.timeout(false))
}

// recordFault sets or clears the fault. It keeps the time at which the objects stopped being ready, even if the cause has changed.
func (f *objectFacts) recordFault(fault *v1alpha1.Fault) {
	fault = fault.DeepCopy()
	if fault != nil {
		fault.Since = *metatime.Micro(f.now)
		if f.status.Fault != nil {
			fault.Since = f.status.Fault.Since
		}
	}
	f.status.Fault = fault
}

func (f *objectFacts) command(words string) string {
	return loop.Command(f.inCluster, f.module.Namespace, words)
}

func (f *objectFacts) retryCommand() string { return f.command("retry module/" + f.module.Name) }
