package schedule

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/reconcile/runqueue"
	"belay.dev/belay/internal/testkit"
)

// underWay describes the runs that have not ended.
func (w *world) underWay() []string {
	described := []string{}
	for _, set := range w.sets() {
		if !set.Status.State.Finished() {
			described = append(described, set.Spec.Actions[0].Name+set.Labels[v1alpha1.LabelScope])
		}
	}
	slices.Sort(described)
	return described
}

func (w *world) repository(conditions ...metav1.Condition) { w.namedRepository("main", conditions...) }

func (w *world) namedRepository(name string, conditions ...metav1.Condition) {
	repository := &v1alpha1.Repository{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: name}, Spec: v1alpha1.RepositorySpec{URL: "/repo", SecretRef: v1alpha1.LocalReference{Name: "main"}},
	}
	_ = api.Delete(w.Context(), repository)
	testkit.Must(w, api.Create(w.Context(), repository))
	for _, condition := range conditions {
		meta.SetStatusCondition(&repository.Status.Conditions, condition)
	}
	repository.Status.ID = map[string]string{"main": "id", "other": "other"}[name]
	testkit.Must(w, api.Status().Update(w.Context(), repository))
}

func (w *world) setClaims(pvcs ...lock.Request) {
	read, err := lock.Read(w.Context(), api, w.Namespace, lock.ForRepository("id"))
	testkit.Must(w, err)
	testkit.Must(w, read.Write(w.Context(), api, pvcs))
}

func TestOwnPruneAndCheckRunBesideTheAction(t *testing.T) {
	w := newWorld(t)
	status := w.create("s", "schedule: 0 1 * * *, prune: {schedule: 0 2 * * *}, check: {schedule: 0 3 * * *}")
	testkit.Equal(t, []string{clock(status.Prune.NextRun), status.EffectiveSchedules.Check}, []string{"02:00", "0 3 * * *"})
	status = w.after(3 * time.Hour)
	testkit.Equal(t, w.underWay(), []string{"backup", "checkschedule", "pruneschedule"})

	status = w.endRun("s", status.Prune.LastRun, v1alpha1.StateComplete)
	testkit.Equal(t, []any{status.LastSuccess == nil, clock(status.Prune.LastSuccess)}, []any{true, "03:00"})
	status = w.endRun("s", status.Check.LastRun, v1alpha1.StateFailed)
	testkit.Contains(t, meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionMaintained).Message, "s-check-", "it broke")
	testkit.Contains(t, ready(w.edit("s", "prune: {schedule: never}")), "False Invalid: prune:", `"never"`)
}

func TestForgettingFollowsEachGoodRun(t *testing.T) {
	w := newWorld(t)
	w.create("s", "schedule: '@hourly'")
	w.after(time.Hour)
	w.end("s", v1alpha1.StateComplete)
	t.Log("a new policy waits for the next good run, which leaves time to look at it")
	w.edit("s", "retention: {keepLast: 1}")
	w.after(time.Hour)
	w.end("s", v1alpha1.StateFailed)
	testkit.Equal(t, w.underWay(), []string{})
	w.after(time.Hour)
	status := w.end("s", v1alpha1.StateComplete)
	testkit.Equal(t, w.underWay(), []string{"forget"})
	w.endRun("s", status.Forget.LastRun, v1alpha1.StateComplete)

	t.Log("it lets others use the repository, until a second run is good and no long one is there")
	w.setClaims(lock.Request{State: lock.Held})
	w.after(time.Hour)
	w.end("s", v1alpha1.StateComplete)
	testkit.Equal(t, w.underWay(), []string{})
	w.after(time.Hour)
	w.end("s", v1alpha1.StateComplete)
	testkit.Equal(t, w.underWay(), []string{})
	w.setClaims(lock.Request{State: lock.Held, Holder: lock.Holder{UID: "short", Since: w.Clock.Now()}})
	status = w.after(time.Second)
	testkit.Equal(t, w.underWay(), []string{"forget"})
	w.endRun("s", status.Forget.LastRun, v1alpha1.StateComplete)
	w.setClaims()

	t.Log("suspension stops it, and so does damage")
	w.after(time.Hour)
	w.edit("s", "suspend: true")
	w.end("s", v1alpha1.StateComplete)
	w.repository(metav1.Condition{Type: v1alpha1.ConditionDamaged, Status: metav1.ConditionTrue, Reason: "Found", Message: "a pack is bad"})
	status = w.edit("s", "suspend: false")
	testkit.Equal(t, []any{w.underWay(), meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionMaintained).Message}, []any{[]string{}, "a pack is bad"})
	w.repository()
	w.settle("s")
	testkit.Equal(t, w.underWay(), []string{"forget"})
}

func TestRunsBehindAPruneLeaveSlotsToOthers(t *testing.T) {
	w := newWorld(t)
	w.queue = runqueue.New(2)
	w.namedRepository("other")
	w.setClaims(lock.Request{State: lock.Held, Use: lock.Use{Exclusive: true}})
	w.create("s", "schedule: 1 0 * * *")
	w.create("same", "schedule: 2 0 * * *")
	w.create("other", "schedule: 3 0 * * *, action: {name: backup, blueprint: files, repository: other}")
	w.after(time.Hour)
	testkit.Contains(t, ready(w.settle("same")), "Queued", "maintenance")
	testkit.Contains(t, ready(w.settle("other")), "Running")
}

func TestALaneCanBeRemovedWhileItsRunIsUnderWay(t *testing.T) {
	w := newWorld(t)
	w.create("s", "schedule: '@yearly', check: {schedule: '@hourly'}")
	testkit.Equal(t, w.after(time.Hour).Check.LastRun.State, v1alpha1.StatePending)
	testkit.Equal(t, w.edit("s", "check: null").Check, v1alpha1.Runs{})
}

func TestCopyFollowsEachGoodRunAndIsTriedUntilItWorks(t *testing.T) {
	w := newWorld(t)
	w.namedRepository("other")
	w.create("s", "schedule: '@daily'")
	w.after(24 * time.Hour)
	w.end("s", v1alpha1.StateComplete)
	copied := func(status v1alpha1.ScheduleStatus) string {
		return fmt.Sprint(meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionCopied).Status, " ", status.Copies[0].BehindSince != nil)
	}

	t.Log("a new copy gets the backups that exist")
	status := w.edit("s", "copies: [{repository: other, retention: {keepLast: 1}}]")
	testkit.Equal(t, []any{w.underWay(), copied(status)}, []any{[]string{"copy"}, "Unknown true"})
	behind := status.Copies[0].BehindSince
	for range 5 {
		testkit.Equal(t, copied(w.endRun("s", status.Copies[0].LastRun, v1alpha1.StateFailed)), "False true")
		status = w.after(15 * time.Minute)
		testkit.Equal(t, []any{w.underWay(), status.Copies[0].BehindSince, copied(status)}, []any{[]string{"copy"}, behind, "False true"})
	}
	status = w.endRun("s", status.Copies[0].LastRun, v1alpha1.StateComplete)
	testkit.Equal(t, []any{w.underWay(), copied(status)}, []any{[]string{"forget"}, "True false"})
	for _, set := range w.sets() {
		if call := set.Spec.Actions[0]; call.Name != "backup" {
			testkit.Equal(t, []string{call.Repository, call.CopyFrom}, []string{"other", map[string]string{"copy": "main"}[call.Name]})
		}
	}
	testkit.Equal(t, len(w.edit("s", "copies: null").Copies), 0)
}
