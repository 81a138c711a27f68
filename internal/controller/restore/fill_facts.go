package restore

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/reconcile/loop"
)

// fillFacts are the values that one reconcile reads about one PVC that names the Restore.
type fillFacts struct {
	now     time.Time
	restore *v1alpha1.Restore
	// fill is the PVC's entry in status. Rules record what they do in it, or mark it as forgotten.
	fill      *v1alpha1.Fill
	forgotten bool
	target    volume.Target
	// pvc is nil if the PVC or the Restore is being deleted, or is gone.
	pvc *corev1.PersistentVolumeClaim
	// temporary and set are nil if they do not exist.
	temporary *corev1.PersistentVolumeClaim
	set       *v1alpha1.ActionSet
	// waiting is what has to happen before an attempt can go on. It is gathered only while there is no temporary PVC.
	waiting *v1alpha1.Wait
	// choice is gathered only for an attempt that has yet to create its ActionSet.
	choice fillChoice
}

func (c controller) gatherFill(ctx context.Context, parent *facts, fill *v1alpha1.Fill, inventory *workload.Inventory) (*fillFacts, error) {
	f := &fillFacts{
		now: parent.now, restore: parent.restore, fill: fill, temporary: inventory.PVC(volume.TemporaryName(fill.UID)),
		target: volume.Target{API: c.As(parent.account()), Operator: c.Client, Namespace: parent.restore.Namespace},
	}
	if pvc := inventory.PVC(fill.Claim); pvc != nil && pvc.UID == fill.UID && pvc.DeletionTimestamp == nil && !parent.deleting() {
		f.pvc = pvc
	}
	var set v1alpha1.ActionSet
	err := c.Client.Get(ctx, client.ObjectKey{Namespace: f.restore.Namespace, Name: f.runName()}, &set)
	if client.IgnoreNotFound(err) != nil {
		return f, err
	}
	if err == nil && metav1.IsControlledBy(&set, f.restore) {
		f.set = &set
	}
	if !f.unbound() || f.set != nil || f.fill.Attempt.Created || f.fill.State == v1alpha1.StateFailed {
		return f, nil
	}
	if f.temporary == nil {
		if f.waiting, err = f.gatherWait(ctx); err != nil || f.waiting != nil {
			return f, err
		}
	}
	if !f.underWay() || f.startsEmpty() {
		return f, nil
	}
	f.choice, err = c.gatherChoice(ctx, f, inventory)
	return f, err
}

func (f *fillFacts) gatherWait(ctx context.Context) (*v1alpha1.Wait, error) {
	waiting, err := f.target.AwaitPlacement(ctx, f.pvc)
	if err = errors.Join(err, f.target.CheckHandover(ctx)); errs.IsPermanent(err) {
		return loop.Wait(err), nil
	}
	return waiting, err
}

// runName names the ActionSet of the last attempt.
func (f *fillFacts) runName() string {
	return fmt.Sprintf("fill-%.8s-%.8s-%d", f.restore.UID, f.fill.UID, f.fill.Attempt.Number)
}

// request joins all by which a user asks for another attempt.
func (f *fillFacts) request() string {
	return fmt.Sprintf("%d/%s/%s", f.restore.Generation, f.pvc.Annotations[v1alpha1.AnnotationStartEmpty], f.restore.Annotations[v1alpha1.AnnotationRetry])
}

func (f *fillFacts) unbound() bool { return f.pvc != nil && f.pvc.Spec.VolumeName == "" }

func (f *fillFacts) underWay() bool {
	return f.unbound() && f.fill.Attempt.Number > 0 && !f.fill.State.Finished()
}

func (f *fillFacts) startsEmpty() bool { return f.fill.Backup == v1alpha1.FilledFromNothing }

func (f *fillFacts) needsRelease() bool {
	return !f.underWay() && f.set != nil && f.set.HoldsTarget() && f.set.Annotations[v1alpha1.AnnotationOperation] != v1alpha1.OperationRelease
}

func (f *fillFacts) runIsSpare() bool {
	return !f.underWay() && f.set != nil && f.set.DeletionTimestamp == nil
}

// ownsTemporary reports whether the temporary PVC is the one that this attempt has created.
func (f *fillFacts) ownsTemporary() bool {
	return f.temporary != nil && f.temporary.DeletionTimestamp == nil && f.temporary.Annotations[v1alpha1.AnnotationCreator] == f.runName()
}

// temporaryIsSpare waits until the ActionSet is gone, since that would create its destination again.
func (f *fillFacts) temporaryIsSpare() bool {
	return f.temporary != nil && f.temporary.DeletionTimestamp == nil && f.set == nil && (!f.underWay() || !f.ownsTemporary())
}

func (f *fillFacts) cleaningUp() bool {
	return f.set != nil && !f.underWay() || f.set == nil && f.temporary != nil && f.temporary.DeletionTimestamp != nil
}

// filledFrom is what a bound PVC has got its volume from. It is empty if Belay has not given it that volume, and nobody has accepted it.
func (f *fillFacts) filledFrom() string {
	if f.pvc.Annotations[v1alpha1.AnnotationFilledFrom] == "" && f.pvc.Annotations[v1alpha1.AnnotationStartEmpty] == v1alpha1.StartEmptyAlways {
		return v1alpha1.FilledFromNothing
	}
	return f.pvc.Annotations[v1alpha1.AnnotationFilledFrom]
}

func (f *fillFacts) bound() bool { return f.pvc != nil && !f.unbound() }

func (f *fillFacts) filledUnrecorded() bool {
	return f.bound() && f.filledFrom() != "" && f.fill.State != v1alpha1.StateComplete
}

func (f *fillFacts) bypassedUnrecorded() bool {
	return f.bound() && f.filledFrom() == "" && f.fill.State != v1alpha1.StateComplete && f.fill.Reason != string(errs.NotOurs)
}

// needsAttempt also holds for a changed request while nothing has been written or handed over.
func (f *fillFacts) needsAttempt() bool {
	if !f.unbound() || f.set != nil || f.waiting != nil || f.underWay() && f.marked() && f.ownsTemporary() {
		return false
	}
	due := f.fill.RetryTime != nil && !f.now.Before(f.fill.RetryTime.Time)
	return due || f.fill.Attempt.Request != f.request()
}

func (f *fillFacts) runUnrecorded() bool {
	return f.underWay() && f.set != nil && !f.fill.Attempt.Created
}

func (f *fillFacts) runFailed() bool {
	return f.underWay() && f.set != nil && f.set.Status.State == v1alpha1.StateFailed
}

// disturbed reports whether something has deleted the ActionSet or the temporary PVC of an attempt that has begun to write.
func (f *fillFacts) disturbed() bool {
	return f.underWay() && f.fill.Attempt.Created && (f.set == nil || !f.ownsTemporary())
}

func (f *fillFacts) needsTemporary() bool {
	return f.underWay() && f.fill.Backup != "" && f.temporary == nil && f.set == nil
}

// ready reports whether the temporary PVC has a volume with all that the PVC is to get.
func (f *fillFacts) ready() bool {
	written := f.startsEmpty() || f.set != nil && f.set.Status.State == v1alpha1.StateComplete
	return f.underWay() && written && f.ownsTemporary() && f.temporary.Spec.VolumeName != ""
}

func (f *fillFacts) marked() bool {
	return f.pvc.Annotations[v1alpha1.AnnotationFilledFrom] == f.fill.Backup
}
