package actionset

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/plan"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/worker"
)

// The names are metric labels, and the order is the policy.
func TestRulesKeepTheirNamesAndOrder(t *testing.T) {
	var names []string
	for _, each := range (controller{}).rules() {
		names = append(names, each.Name)
	}
	testkit.Equal(t, names, strings.Fields(`ReleaseGates KeepHold Remove DropReplaced Rest Recall
		Guard Refuse AwaitDependency Plan AwaitRepository NameGates EvictClaim AwaitGates PickUp
		NoteDisturbance AbandonWorker WidenHold CollectResult KillOverdueWorker StopWorker Halt
		ReleaseLease RequeueTurn AdmitTurn UpdateClaims FailMove NoteMove MakeMove Arrive
		LaunchWorker BeginStep ConcludeAction Finish Follow`))
}

// runningFacts describes a set with a minute left, whose one Task is running and has no worker yet. It has no client.
func runningFacts() *facts {
	now := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	set := &v1alpha1.ActionSet{}
	set.Finalizers = []string{v1alpha1.Finalizer}
	set.Spec.Actions = []v1alpha1.Action{{Name: "backup"}}
	set.Status.State = v1alpha1.StateRunning
	set.Status.StartTime = metatime.Micro(now)
	set.Status.Deadline = metatime.Micro(now.Add(time.Minute))
	set.Status.Actions = []v1alpha1.ActionStatus{{Name: "backup", Phases: []v1alpha1.PhaseStatus{{Func: "Task", State: v1alpha1.StateRunning}}}}
	f := &facts{Run: plan.Run{Now: now, Set: set}, status: &set.Status}
	current, _ := f.actions()[0].currentStep()
	f.steps = []step{current}
	return f
}

// factChanges each alter one thing about runningFacts.
var factChanges = map[string]func(*facts){
	"finished":     func(f *facts) { f.status.State = v1alpha1.StateComplete },
	"deleted":      func(f *facts) { f.Set.DeletionTimestamp = &metav1.Time{Time: f.Now} },
	"locks-named":  func(f *facts) { f.status.Gates = []string{lock.Targets} },
	"no-finalizer": func(f *facts) { f.Set.Finalizers = nil },
	"imported":     func(f *facts) { f.Set.Spec.History = &v1alpha1.History{} },
	"queued":       func(f *facts) { f.status.StartTime = nil },
	"unplanned":    func(f *facts) { f.status.Actions = nil },
	"missing":      func(f *facts) { f.dependencies.Missing = "a Secret" },
	"blocked":      func(f *facts) { f.locks.blocker = &lock.Request{State: lock.Held} },
	"abandoned":    func(f *facts) { f.locks.blocker.State = lock.Abandoned },
	"holder-gone":  func(f *facts) { f.locks.blockerGone = true },
	"interrupted": func(f *facts) {
		f.Set.Annotations = map[string]string{v1alpha1.AnnotationOperation: v1alpha1.OperationInterrupt}
	},
	"late":           func(f *facts) { f.Now = f.Now.Add(time.Hour) },
	"pending":        func(f *facts) { f.steps[0].State = v1alpha1.StatePending },
	"worker-running": func(f *facts) { f.steps[0].worker.State = worker.Running },
	"worker-ended":   func(f *facts) { f.steps[0].worker.State = worker.Finished },
	"forbidden":      func(f *facts) { f.steps[0].fault = errs.New(errs.Forbidden, "no rights") },
	"disturbed":      func(f *facts) { f.steps[0].disturbance = errors.New("a pod has the PVC") },
	"unlocked-pvc": func(f *facts) {
		f.steps[0].Func = "StopWorkloads"
		f.status.Actions[0].VolumeRestore = &v1alpha1.VolumeRestore{Stage: v1alpha1.StageStopping, Volumes: []v1alpha1.Volume{{Claim: "data"}}}
	},
	"driver":      func(f *facts) { f.steps[0].Func = "KubeOps" },
	"must-record": func(f *facts) { f.steps[0].move.Note = func() {} },
	"must-write":  func(f *facts) { f.steps[0].move.Do = func(context.Context) error { return nil } },
	"done":        func(f *facts) { f.steps[0].move.Done = true },
	"had-sub-job": func(f *facts) { f.steps[0].Stages = &v1alpha1.Stages{Turns: 1} },
	"sub-job":     func(f *facts) { f.steps[0].Stages = &v1alpha1.Stages{Turns: 1, Turn: &v1alpha1.SubJob{}} },
	"half-written": func(f *facts) {
		f.status.Actions[0].TargetWritten = true
		f.status.Gates = []string{lock.Targets}
		held := lock.Request{Holder: f.holder(), Use: lock.Use{Exclusive: true}, State: lock.Abandoned}
		queue, _ := lock.Parse(&corev1.ConfigMap{})
		queue.Requests = []lock.Request{held}
		f.locks.queues = []lock.Queue{queue}
	},
	"namespace-ending": func(f *facts) { f.NamespaceEnding = true },
	"no-steps":         func(f *facts) { f.steps = nil },
	"to-conclude":      func(f *facts) { f.concluding = f.actions() },
}

func TestPolicy(t *testing.T) {
	freeLease, err := newWorld(t).controller().ReadLease(t.Context())
	testkit.Must(t, err)
	for _, c := range []struct{ changes, want string }{
		{"finished", "Rest"},
		{"finished deleted", "Remove"},
		{"finished deleted locks-named", "ReleaseGates"},
		{"finished deleted half-written", "KeepHold"},
		{"finished deleted half-written namespace-ending", "ReleaseGates"},
		{"queued imported no-finalizer", "Recall"},

		{"queued unplanned no-finalizer interrupted", "Guard"},
		{"queued unplanned missing interrupted", "Refuse"},
		{"queued unplanned missing", "AwaitDependency"},
		{"queued unplanned", "Plan"},
		{"queued blocked", "AwaitGates"},
		{"queued blocked abandoned", "Refuse"},
		{"queued blocked abandoned holder-gone", "EvictClaim"},
		{"queued", "PickUp"},

		{"worker-ended disturbed", "NoteDisturbance"},
		{"worker-ended late interrupted", "CollectResult"},
		{"worker-running late interrupted", "KillOverdueWorker"},
		{"worker-running interrupted", "StopWorker"},
		{"worker-running", "Follow"},
		{"forbidden", "Follow"},
		{"forbidden late", "AbandonWorker"},
		{"late", "Halt"},
		{"pending interrupted", "Halt"},

		{"driver must-write unlocked-pvc", "WidenHold"},
		{"driver must-write interrupted", "Halt"},
		{"driver must-write forbidden", "FailMove"},
		{"driver must-record done", "NoteMove"},
		{"driver must-write", "MakeMove"},
		{"driver done", "Arrive"},
		{"driver done late", "Halt"},
		{"driver done late had-sub-job", "Arrive"},
		{"driver sub-job", "AdmitTurn"},
		{"driver sub-job late", "Halt"},
		{"driver", "Follow"},

		{"", "LaunchWorker"},
		{"pending", "BeginStep"},
		{"no-steps to-conclude", "ConcludeAction"},
		{"no-steps", "Finish"},
	} {
		f := runningFacts()
		f.lease = freeLease
		for name := range strings.FieldsSeq(c.changes) {
			factChanges[name](f)
		}
		if got := (controller{}).rules().Choose(f).Name; got != c.want {
			t.Errorf("with the changes %q the rule is %s, want %s", c.changes, got, c.want)
		}
	}
}

// callOnConfigMap runs an action whose target is the ConfigMap "target".
func (w *objectWorld) callOnConfigMap(action string) v1alpha1.ActionSetStatus {
	w.Helper()
	w.create(&corev1.ConfigMap{}, "target", "data: {word: green}")
	w.create(&v1alpha1.Blueprint{}, "bp", "actions: {backup: {"+action+"}}")
	w.create(&v1alpha1.ActionSet{}, "run", "spec: {actions: [{name: backup, blueprint: bp, object: {apiVersion: v1, resource: configmaps, name: target}}]}")
	return w.later(0)
}

func TestADriverSeesTheTargetAsItWasBeforeItsFirstMove(t *testing.T) {
	atEveryFault(t, func(w *objectWorld) {
		status := w.callOnConfigMap(phases(`{name: drop, func: KubeOps, args: {operation: delete,
			objectReference: {apiVersion: v1, resource: configmaps, name: '{{ .Object.metadata.name }}'}}}`) +
			`, outputArtifacts: {was: {keyValue: {word: '{{ .Object.data.word }}'}}}`)
		testkit.Contains(w, standing(status), "complete")
		testkit.Equal(w, status.Actions[0].Artifacts["was"].KeyValue["word"], "green")
	})
}

func TestGatheringWritesNothing(t *testing.T) {
	w := newObjectWorld(t)
	testkit.Contains(t, standing(w.callOnConfigMap(phases(`{name: wait, func: WaitV2, args: {timeout: 1m, conditions: {anyOf: [
		{condition: '{{ false }}', objectReference: {apiVersion: v1, resource: configmaps, name: '{{ .Object.metadata.name }}'}}]}}}`))), "running")
	c, set := w.controller(), w.get("run")
	c.Sessions = func(account.Account) (account.Session, error) { return account.Session{Client: w.account}, nil }
	saved := c.targetCopyOf(action{Action: plan.Action{Run: &plan.Run{Set: set}}})
	testkit.Must(t, api.Delete(t.Context(), saved))

	before := w.writes
	f, err := c.gather(t.Context(), set)
	testkit.Must(t, err)
	testkit.Equal(t, w.writes, before)
	testkit.Equal(t, c.rules().Choose(f).Name, "MakeMove")

	w.later(time.Second)
	testkit.Must(t, api.Get(t.Context(), client.ObjectKeyFromObject(saved), saved))
}
