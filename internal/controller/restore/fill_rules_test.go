package restore

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/protect/restore"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/looptest"
)

// newFill returns the facts of a new PVC.
func newFill() *fillFacts {
	return &fillFacts{
		now: time.Unix(1e9, 0), restore: &v1alpha1.Restore{}, fill: &v1alpha1.Fill{Claim: "data", UID: "uid", State: v1alpha1.StatePending},
		pvc: &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data", Annotations: map[string]string{}}},
	}
}

// fillState is something that has happened since.
type fillState = func(*fillFacts)

func after(states ...fillState) fillState {
	return func(f *fillFacts) {
		for _, state := range states {
			state(f)
		}
	}
}

func TestFillRules(t *testing.T) {
	temporary := func(f *fillFacts) {
		f.temporary = &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "pv"}}
		f.temporary.Annotations = map[string]string{v1alpha1.AnnotationCreator: f.runName()}
	}
	run := func(state v1alpha1.State) fillState {
		return func(f *fillFacts) { f.set = &v1alpha1.ActionSet{Status: v1alpha1.ActionSetStatus{State: state}} }
	}
	var (
		planned = func(f *fillFacts) { f.choice.backup, f.choice.plan = "abc", &restore.Plan{} }
		chosen  = after(beginFill, func(f *fillFacts) { f.fill.Backup = "abc" })
		empty   = after(beginFill, func(f *fillFacts) { f.fill.Backup = v1alpha1.FilledFromNothing })
		running = after(chosen, temporary, run(v1alpha1.StateRunning), recordFill)
		written = after(running, run(v1alpha1.StateComplete))
		marked  = func(f *fillFacts) { f.pvc.Annotations[v1alpha1.AnnotationFilledFrom] = f.fill.Backup }
		bound   = func(f *fillFacts) { f.pvc.Spec.VolumeName = "pv" }
		filled  = after(written, marked, bound, recordFilled)
		failed  = func(f *fillFacts) { f.fail(&v1alpha1.Failure{Reason: string(errs.Damaged)}) }
		paused  = func(f *fillFacts) { f.failForNow(&v1alpha1.Failure{Reason: string(errs.NoMatch)}) }
		edited  = func(f *fillFacts) { f.restore.Generation++ }
		gone    = func(f *fillFacts) { f.pvc = nil }
		noRun   = func(f *fillFacts) { f.set = nil }
		accept  = func(f *fillFacts) { f.pvc.Annotations[v1alpha1.AnnotationStartEmpty] = v1alpha1.StartEmptyAlways }
		holding = after(run(v1alpha1.StateFailed), func(f *fillFacts) {
			f.set.Status.Gates = []string{"gate"}
			f.set.Status.Actions = []v1alpha1.ActionStatus{{State: v1alpha1.StateFailed, TargetWritten: true}}
		})
	)
	row := func(rule, when string, given ...fillState) looptest.Row[*fillFacts] {
		return looptest.Row[*fillFacts]{Rule: rule, When: when, Given: given}
	}
	looptest.Policy(t, controller{}.fillRules(), newFill, func(f *fillFacts) any { return f.fill.DeepCopy() }, []looptest.Row[*fillFacts]{
		row("RecordFilled", "the PVC has the volume", written, marked, bound),
		row("RecordFilled", "a volume from elsewhere is accepted", bound, recordBypassed, accept),
		row("RecordBypassed", "something else binds the PVC meanwhile", running, bound),
		row("ReleaseFill", "a failed run holds the temporary PVC", running, holding, failed),
		row("DeleteFill", "the PVC is filled", filled),
		row("DeleteFill", "the PVC is deleted meanwhile", running, gone),
		row("DeleteTemporary", "its run is gone", filled, noRun),
		row("DeleteTemporary", "it is half written, and the PVC may now start empty", running, failed, noRun, accept),
		row("DeleteTemporary", "it is that of an earlier attempt", chosen, temporary, edited, empty),
		row("AwaitCleanup", "the run is being deleted", running, gone, func(f *fillFacts) { f.set.DeletionTimestamp = &metav1.Time{} }),
		row("ForgetPVC", "nothing is left", chosen, gone),
		row("BeginFill", "the PVC is new"),
		row("BeginFill", "the spec changes after a failure", beginFill, failed, edited),
		row("BeginFill", "the PVC may start empty after a failure", beginFill, paused, accept),
		row("BeginFill", "a retry is due", beginFill, paused, func(f *fillFacts) { f.fill.RetryTime = metatime.Micro(f.now) }),
		row("AwaitPlacement", "no node is selected", func(f *fillFacts) { f.waiting = &v1alpha1.Wait{} }),
		row("AwaitRetry", "no retry is due", beginFill, paused),
		row("RecordFill", "the run exists", chosen, temporary, run(v1alpha1.StateComplete)),
		row("FailDisturbed", "the run was deleted", running, noRun),
		row("FailDisturbed", "the temporary PVC was replaced", written, func(f *fillFacts) { f.temporary.Annotations = nil }),
		row("RecordFillFailure", "the run has failed", running, holding),
		row("RefuseFill", "no backup can be chosen", beginFill, func(f *fillFacts) { f.choice.refusal = errors.New("no") }),
		row("RequestFillListing", "the listing is old", beginFill, func(f *fillFacts) { f.choice.refresh, f.choice.waiting = "token", &v1alpha1.Wait{} }),
		row("AwaitFillInput", "the listing is on its way", beginFill, func(f *fillFacts) { f.choice.waiting = &v1alpha1.Wait{} }),
		row("RecordChoice", "there is a plan", beginFill, planned),
		row("CreateTemporary", "the backup is chosen", chosen, planned),
		row("CreateTemporary", "the PVC starts empty", empty),
		row("CreateFill", "the temporary PVC exists", chosen, planned, temporary),
		row("MarkPVC", "the volume is whole", written),
		row("HandOver", "the PVC is marked", written, marked),
		row("HandOver", "the spec changes during the handover", empty, temporary, marked, edited),
		row("AwaitFill", "the run is under way, although the PVC has a mark and the spec changes", running, marked, edited),
		row("AwaitFill", "an empty volume is being provisioned", empty, temporary, func(f *fillFacts) { f.temporary.Spec.VolumeName = "" }),
	})

	for name, state := range map[string]fillState{
		"a bound PVC":                   after(filled, noRun, func(f *fillFacts) { f.temporary = nil }, edited),
		"a PVC bound by another":        after(bound, recordBypassed, edited),
		"a failure that needs a person": after(beginFill, failed),
	} {
		f := newFill()
		state(f)
		if rule := (controller{}).fillRules().Choose(f).Name; rule != "" {
			t.Errorf("%s is not left alone, but gets %s", name, rule)
		}
	}
}

func TestSingleRunWaitsForAMissingPVC(t *testing.T) {
	began := time.Unix(1e9, 0)
	for _, c := range []struct {
		name   string
		spec   v1alpha1.RestoreSpec
		pvc    string
		waited time.Duration
		want   bool
	}{
		{name: "the PVC may be on its way", want: true},
		{name: "the grace is over", waited: arrivalGrace},
		{name: "the PVC exists", pvc: "data"},
		{name: "it is meant to run once", spec: v1alpha1.RestoreSpec{When: v1alpha1.RestoreNow}},
		{name: "it names its destination", spec: v1alpha1.RestoreSpec{RestoreOptions: v1alpha1.RestoreOptions{To: "pvc/data"}}},
	} {
		object := &v1alpha1.Restore{Spec: c.spec, Status: v1alpha1.RestoreStatus{Attempt: v1alpha1.RestoreAttempt{StartTime: metatime.Micro(began)}}}
		p := &planner{facts: &facts{now: began.Add(c.waited), restore: object, status: &object.Status}}
		p.plan = &restore.Plan{PVCs: []string{"data"}}
		inventory := &workload.Inventory{PVCs: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: c.pvc}}}}
		t.Run(c.name, func(t *testing.T) { testkit.Equal(t, p.awaitsPVC(inventory), c.want) })
	}
}
