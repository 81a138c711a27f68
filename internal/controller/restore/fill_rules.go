package restore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/restore"
	"belay.dev/belay/internal/reconcile/childrun"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// fillRules is the policy for each PVC that names the Restore. The first rule whose condition holds is run.
// The backup goes into a temporary PVC, whose volume the PVC gets only once it is whole.
func (c controller) fillRules() rules.List[*fillFacts] {
	return rules.List[*fillFacts]{
		{Name: "RecordFilled", When: (*fillFacts).filledUnrecorded, Do: rules.Record(recordFilled)},
		{Name: "RecordBypassed", When: (*fillFacts).bypassedUnrecorded, Do: rules.Record(recordBypassed)},
		{Name: "ReleaseFill", When: (*fillFacts).needsRelease, Do: c.releaseFill},
		{Name: "DeleteFill", When: (*fillFacts).runIsSpare, Do: c.deleteFill},
		{Name: "DeleteTemporary", When: (*fillFacts).temporaryIsSpare, Do: deleteTemporary},
		{Name: "AwaitCleanup", When: (*fillFacts).cleaningUp, Do: awaitCleanup},
		{Name: "ForgetPVC", When: func(f *fillFacts) bool { return f.pvc == nil }, Do: rules.Record(func(f *fillFacts) { f.forgotten = true })},
		{Name: "BeginFill", When: (*fillFacts).needsAttempt, Do: rules.Record(beginFill)},
		{Name: "AwaitPlacement", When: func(f *fillFacts) bool { return f.waiting != nil }, Do: awaitPlacement},
		{Name: "AwaitRetry", When: func(f *fillFacts) bool { return f.fill.RetryTime != nil }, Do: awaitRetry},
		{Name: "RecordFill", When: (*fillFacts).runUnrecorded, Do: rules.Record(recordFill)},
		{Name: "FailDisturbed", When: (*fillFacts).disturbed, Do: rules.Record(failDisturbed)},
		{Name: "RecordFillFailure", When: (*fillFacts).runFailed, Do: rules.Record(recordFillFailure)},
		{Name: "RefuseFill", When: func(f *fillFacts) bool { return f.choice.refusal != nil }, Do: rules.Record(refuseFill)},
		{Name: "RequestFillListing", When: func(f *fillFacts) bool { return f.choice.refresh != "" }, Do: c.requestFillListing},
		{Name: "AwaitFillInput", When: func(f *fillFacts) bool { return f.choice.waiting != nil }, Do: awaitFillInput},
		{Name: "RecordChoice", When: func(f *fillFacts) bool { return f.choice.backup != "" && f.fill.Backup == "" }, Do: rules.Record(recordChoice)},
		{Name: "CreateTemporary", When: (*fillFacts).needsTemporary, Do: createTemporary},
		{Name: "CreateFill", When: func(f *fillFacts) bool { return f.choice.plan != nil }, Do: c.createFill},
		{Name: "MarkPVC", When: func(f *fillFacts) bool { return f.ready() && !f.marked() }, Do: markPVC},
		{Name: "HandOver", When: (*fillFacts).ready, Do: handOver},
		{Name: "AwaitFill", When: (*fillFacts).underWay, Do: awaitFill},
	}
}

// The reasons of a PVC that has its volume.
const (
	reasonFilled       = "Filled"
	reasonStartedEmpty = "StartedEmpty"
)

func recordFilled(f *fillFacts) {
	fill := f.fill
	fill.State, fill.Backup, fill.Error, fill.RetryTime = v1alpha1.StateComplete, f.filledFrom(), nil, nil
	fill.Reason, fill.Message = reasonFilled, "the volume was filled from the backup "+fill.Backup
	if f.startsEmpty() {
		fill.Reason, fill.Message = reasonStartedEmpty, "the volume holds no backup, as the annotation "+v1alpha1.AnnotationStartEmpty+" allows"
	}
	if f.set == nil {
		return
	}
	for _, action := range f.set.Status.Actions {
		for _, step := range action.Steps() {
			fill.Warnings = append(fill.Warnings, step.Warnings...)
		}
	}
	fill.Warnings = fill.Warnings[:min(len(fill.Warnings), mostWarnings)]
}

func recordBypassed(f *fillFacts) {
	f.fail(loop.Failure(errs.New(errs.NotOurs, "the PVC is bound to the volume %s, which Belay has not filled and does not touch; "+
		"its provisioner may ignore dataSourceRef, so create it again with a CSI StorageClass, or accept what it holds with %s",
		f.pvc.Spec.VolumeName, f.startEmptyCommand())))
}

func (f *fillFacts) startEmptyCommand() string {
	return restore.Fill{Request: restore.Request{Namespace: f.pvc.Namespace}, PVC: f.pvc}.StartEmptyCommand(v1alpha1.StartEmptyAlways)
}

func (f *fillFacts) fail(failure *v1alpha1.Failure) {
	f.fill.State, f.fill.Error, f.fill.RetryTime = v1alpha1.StateFailed, failure, nil
	f.fill.Reason, f.fill.Message = failure.Reason, failure.Message
}

// failForNow ends an attempt whose cause may go away, as when a Secret arrives late.
func (f *fillFacts) failForNow(failure *v1alpha1.Failure) {
	f.fail(failure)
	f.fill.RetryTime = metatime.Micro(f.now.Add(loop.Backoff(5*time.Second, int(f.fill.Attempt.Number)-1, 5*time.Minute)))
}

// releaseFill lets go of a half-written temporary PVC, which is deleted next.
func (c controller) releaseFill(ctx context.Context, f *fillFacts) (rules.Outcome, error) {
	return rules.Outcome{Acted: true}, c.annotate(ctx, f.set, v1alpha1.AnnotationOperation, v1alpha1.OperationRelease)
}

func (c controller) deleteFill(ctx context.Context, f *fillFacts) (rules.Outcome, error) {
	return rules.Outcome{Acted: true}, client.IgnoreNotFound(c.Client.Delete(ctx, f.set))
}

func deleteTemporary(ctx context.Context, f *fillFacts) (rules.Outcome, error) {
	return rules.Outcome{Acted: true}, client.IgnoreNotFound(f.target.API.Delete(ctx, f.temporary, client.Preconditions{UID: &f.temporary.UID}))
}

func awaitCleanup(_ context.Context, f *fillFacts) (rules.Outcome, error) {
	return rules.Outcome{Until: f.now.Add(obstaclePoll)}, nil
}

// beginFill keeps the last failure in view while the same request is only tried again.
func beginFill(f *fillFacts) {
	last := *f.fill
	*f.fill = v1alpha1.Fill{Claim: last.Claim, UID: last.UID, State: v1alpha1.StatePending, Reason: "Planning", Message: "the backup is being chosen"}
	f.fill.Attempt = v1alpha1.FillAttempt{Number: last.Attempt.Number + 1, Request: f.request(), StartTime: metatime.Micro(f.now)}
	if last.Attempt.Request == f.request() {
		f.fill.Error = last.Error
	}
}

func awaitPlacement(_ context.Context, f *fillFacts) (rules.Outcome, error) {
	if f.waiting.Reason == volume.WaitForFirstConsumer {
		return rules.Wait(f.waiting.Reason, f.waiting.Message, time.Time{}) // The PVCs are watched.
	}
	return rules.Wait(f.waiting.Reason, f.waiting.Message, f.now.Add(obstaclePoll))
}

func awaitRetry(_ context.Context, f *fillFacts) (rules.Outcome, error) {
	return rules.Outcome{Until: f.fill.RetryTime.Time}, nil
}

func recordFill(f *fillFacts) { f.fill.Attempt.Created, f.fill.State = true, v1alpha1.StateRunning }

func failDisturbed(f *fillFacts) {
	f.failForNow(loop.Failure(errs.New(errs.Disturbed, "the ActionSet or the temporary PVC was deleted, so Belay begins again with a new volume")))
}

// passingCauses are the reasons for which an ActionSet is repeated without being asked for.
var passingCauses = []errs.Reason{
	errs.WorkerLost, errs.Evicted, errs.Unreachable, errs.Locked, errs.PickupTimeout, errs.RepositoryNotReady, errs.MissingKey,
	errs.Forbidden, errs.QuotaExceeded, errs.Unschedulable, errs.ImageUnavailable, errs.PodNotStarted,
}

func recordFillFailure(f *fillFacts) {
	failure := f.set.Status.Error.DeepCopy()
	for i := range f.set.Status.Actions { // The advice on a half-written target is void, since the temporary PVC is deleted.
		if advice := volume.Advice(f.set, f.set.Namespace, &f.set.Status.Actions[i]); advice != "" {
			failure.Message = strings.TrimRight(strings.Replace(failure.Message, advice, "", 1), "; ")
		}
	}
	reason := errs.Reason(failure.Reason)
	if slices.Contains(passingCauses, reason) {
		f.failForNow(failure)
		return
	}
	cure := fmt.Sprintf("try again with `kubectl annotate restores.belay.dev/%s -n %s --overwrite %s=%d`",
		f.restore.Name, f.restore.Namespace, v1alpha1.AnnotationRetry, f.fill.Attempt.Number)
	if reason == errs.Damaged {
		cure = "name an earlier backup in the Restore's field backup or before"
	}
	failure.Message += "; the PVC stays unbound, so " + cure
	f.fail(failure)
}

func refuseFill(f *fillFacts) {
	if failure := loop.Failure(f.choice.refusal); errs.Is(f.choice.refusal, errs.Invalid) {
		f.fail(failure)
	} else {
		f.failForNow(failure)
	}
}

func (c controller) requestFillListing(ctx context.Context, f *fillFacts) (rules.Outcome, error) {
	return rules.Outcome{Acted: true}, c.annotate(ctx, f.choice.repository, v1alpha1.AnnotationRefresh, f.choice.refresh)
}

// awaitFillInput has no time limit, since the PVC has no other way to get its data. It looks less often as the wait grows.
func awaitFillInput(_ context.Context, f *fillFacts) (rules.Outcome, error) {
	pause := min(max(f.now.Sub(f.fill.Attempt.StartTime.Time)/10, inputPoll), obstaclePoll)
	return rules.Wait(f.choice.waiting.Reason, f.choice.waiting.Message, f.now.Add(pause))
}

func recordChoice(f *fillFacts) {
	f.fill.Backup, f.fill.Error = f.choice.backup, nil
	for _, note := range f.choice.warnings {
		f.fill.Warnings = append(f.fill.Warnings, strings.TrimPrefix(note, restore.Warning))
	}
}

func (f *fillFacts) ownerReferences() []metav1.OwnerReference {
	return []metav1.OwnerReference{{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindRestore, Name: f.restore.Name, UID: f.restore.UID, Controller: new(true),
	}}
}

// unlessRefused is the outcome of a write. If the API server has refused that, the attempt waits until it no longer does.
func (f *fillFacts) unlessRefused(err error) (rules.Outcome, error) {
	if !errs.IsPermanent(err) {
		return rules.Outcome{Acted: true}, err
	}
	cause := loop.Wait(err)
	return rules.Wait(cause.Reason, cause.Message, f.now.Add(obstaclePoll))
}

func createTemporary(ctx context.Context, f *fillFacts) (rules.Outcome, error) {
	temporary := volume.NewTemporary(f.pvc)
	temporary.OwnerReferences = f.ownerReferences()
	temporary.Annotations[v1alpha1.AnnotationCreator] = f.runName()
	err := f.target.API.Create(ctx, temporary)
	if err != nil && strings.Contains(err.Error(), "exceeded quota") {
		err = errs.New(errs.QuotaExceeded, "%v; raise the quota by one PVC of %s until the volume is filled, and Belay goes on by itself",
			err, f.pvc.Spec.Resources.Requests.Storage())
	}
	return f.unlessRefused(err)
}

func (c controller) createFill(ctx context.Context, f *fillFacts) (rules.Outcome, error) {
	set := &v1alpha1.ActionSet{Spec: f.choice.plan.SetSpec(&f.restore.Spec), ObjectMeta: metav1.ObjectMeta{
		Namespace: f.restore.Namespace, Name: f.runName(), Finalizers: []string{v1alpha1.Finalizer},
		Labels: map[string]string{v1alpha1.LabelRestore: f.restore.Name}, OwnerReferences: f.ownerReferences(),
	}}
	return f.unlessRefused(childrun.Create(ctx, c.Client, set))
}

// markPVC comes before the handover, so that a bound PVC without the annotation is known to have got its volume elsewhere.
func markPVC(ctx context.Context, f *fillFacts) (rules.Outcome, error) {
	marked := f.pvc.DeepCopy()
	metav1.SetMetaDataAnnotation(&marked.ObjectMeta, v1alpha1.AnnotationFilledFrom, f.fill.Backup)
	return f.unlessRefused(f.target.API.Patch(ctx, marked, client.MergeFromWithOptions(f.pvc, client.MergeFromWithOptimisticLock{})))
}

func handOver(ctx context.Context, f *fillFacts) (rules.Outcome, error) {
	move, err := f.target.NextHandoverMove(ctx, f.temporary, f.pvc)
	switch {
	case errs.Is(err, errs.Disturbed):
		f.failForNow(loop.Failure(err))
		return rules.Acted()
	case err != nil:
		return f.unlessRefused(err)
	case move.Done:
		return rules.Wait("Binding", "waiting for Kubernetes to bind the PVC to the volume "+f.temporary.Spec.VolumeName, f.now.Add(obstaclePoll))
	}
	return f.unlessRefused(move.Do(ctx))
}

// awaitFill sets no timer, because the ActionSet and the PVCs are watched.
func awaitFill(_ context.Context, f *fillFacts) (rules.Outcome, error) {
	if f.set == nil {
		return rules.Wait("Provisioning", "waiting for the temporary PVC "+volume.TemporaryName(f.fill.UID)+" to get a volume", time.Time{})
	}
	if doing := meta.FindStatusCondition(f.set.Status.Conditions, v1alpha1.ConditionSucceeded); doing != nil {
		return rules.Wait(doing.Reason, "the ActionSet "+f.set.Name+": "+doing.Message, time.Time{})
	}
	return childrun.Await(f.set.Name)
}
