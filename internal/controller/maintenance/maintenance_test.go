package maintenance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/runqueue"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/apitest"
	"belay.dev/belay/internal/testkit/looptest"
)

// These tests use the real API server and steer the clock and the runs. test/standalone has real ones.
var api client.WithWatch

func TestMain(m *testing.M) { apitest.Main(m, &api) }

const week = 7 * 24 * time.Hour

type world struct {
	*looptest.World
	settings repostate.Settings
	dormant  bool
	// marks are those in each store. A place is STORE or STORE/SPELLING.
	marks map[string][]string
	// failing gives, by tenant, the reason with which its runs fail.
	failing map[string]errs.Reason
}

func newWorld(t *testing.T) *world {
	return &world{World: looptest.NewWorld(t, api, index), marks: map[string][]string{}, failing: map[string]errs.Reason{}}
}

func (w *world) meta(tenant, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.Namespace + tenant, Name: name}
}

func (w *world) repository(tenant, name, id, place string) {
	repository := &v1alpha1.Repository{ObjectMeta: w.meta(tenant, name), Spec: v1alpha1.RepositorySpec{URL: "/" + place, SecretRef: v1alpha1.LocalReference{Name: name}}}
	testkit.Must(w, api.Create(w.Context(), repository))
	repository.Status.ID, repository.Status.Place = id, place
	testkit.Must(w, api.Status().Update(w.Context(), repository))
}

// tenant has a suspended Schedule, which changes nothing about the global runs.
func (w *world) tenant(tenant, place string) {
	w.repository(tenant, "main", "x", place)
	testkit.Must(w, api.Create(w.Context(), &v1alpha1.Schedule{ObjectMeta: w.meta(tenant, "s"), Spec: v1alpha1.ScheduleSpec{
		Schedule: "@daily", Suspend: true, Action: v1alpha1.Action{Name: "backup", Blueprint: "files", Repository: "main"},
	}}))
}

func (w *world) dropSchedule(tenant string) {
	testkit.Must(w, api.Delete(w.Context(), &v1alpha1.Schedule{ObjectMeta: w.meta(tenant, "s")}))
}

func (w *world) storedState() *repostate.Stored {
	const id = "x"
	stored, err := repostate.Read(w.Context(), api, w.Namespace, id)
	testkit.Must(w, err)
	return stored
}

func (w *world) sets() []v1alpha1.ActionSet {
	var sets v1alpha1.ActionSetList
	testkit.Must(w, api.List(w.Context(), &sets))
	return slices.DeleteFunc(sets.Items, func(set v1alpha1.ActionSet) bool {
		return !strings.HasPrefix(set.Namespace, w.Namespace) || set.DeletionTimestamp != nil
	})
}

func (w *world) controller() reconcile.Reconciler {
	return controller{Env: w.Env(), queue: runqueue.New(0), settings: w.settings, dormant: w.dormant}
}

func (w *world) settle() {
	w.Helper()
	for _, id := range []string{"x", "y"} {
		w.Settle(loop.Request("", id), w.controller)
	}
}

// after lets time pass, does each run that is started, and names the prunes and checks with their tenants.
func (w *world) after(d time.Duration) []string {
	w.Helper()
	w.Clock.Step(d)
	ran := []string{}
	for {
		w.settle()
		sets := slices.DeleteFunc(w.sets(), func(set v1alpha1.ActionSet) bool { return set.Status.State.Finished() })
		if len(sets) == 0 {
			return ran
		}
		if set := &sets[0]; w.do(set) == v1alpha1.ScopeGlobal {
			ran = append(ran, set.Labels[v1alpha1.LabelMaintenance]+" "+strings.TrimPrefix(set.Namespace, w.Namespace))
		}
	}
}

func (w *world) do(set *v1alpha1.ActionSet) (scope string) {
	var repository v1alpha1.Repository
	testkit.Must(w, api.Get(w.Context(), client.ObjectKey{Namespace: set.Namespace, Name: set.Spec.Actions[0].Repository}, &repository))
	store, _, _ := strings.Cut(repository.Status.Place, "/")
	if reason := w.failing[strings.TrimPrefix(set.Namespace, w.Namespace)]; reason != "" {
		set.Status.State, set.Status.Error = v1alpha1.StateFailed, &v1alpha1.Failure{Reason: string(reason), Message: "it broke"}
	} else {
		w.marks[store] = append(w.marks[store], set.Spec.Actions[0].Options["mark"])
		set.Status.State, set.Status.Actions = v1alpha1.StateComplete, []v1alpha1.ActionStatus{{State: v1alpha1.StateComplete, Phases: []v1alpha1.PhaseStatus{
			{State: v1alpha1.StateComplete, Output: map[string]string{"seen": strings.Join(w.marks[store], ",")}},
		}}}
	}
	testkit.Must(w, api.Status().Update(w.Context(), set))
	return set.Labels[v1alpha1.LabelScope]
}

func (w *world) want(ran []string, wanted ...string) {
	w.Helper()
	testkit.Equal(w, strings.Join(ran, ", "), strings.Join(wanted, ", "))
}

func TestANewRepositoryGetsOneOfEachAPeriod(t *testing.T) {
	testkit.Slow(t)
	w := newWorld(t)
	w.tenant("a", "one")
	w.want(w.after(0))
	due := w.storedState().At("one").Tasks
	first, second := min(due.Prune.Next.Sub(w.Clock.Now()), due.Check.Next.Sub(w.Clock.Now())), due.Prune.Next.Sub(due.Check.Next).Abs()
	before := w.Writes
	w.want(w.after(first - time.Second))
	testkit.Equal(t, w.Writes, before)
	testkit.Equal(t, []int{len(w.after(time.Second)), len(w.after(second))}, []int{1, 1})

	t.Log("downtime has one catch-up, and the history has a limit")
	for range 4 {
		w.want(w.after(5*week), "check a", "prune a")
	}
	testkit.Equal(t, len(w.sets()), 6)
}

func TestTheyGoWithTheLastSchedule(t *testing.T) {
	w := newWorld(t)
	w.tenant("a", "one")
	w.tenant("b", "one")
	w.after(0)
	w.dropSchedule("a")
	w.want(w.after(week), "check b", "prune b")
	w.dropSchedule("b")
	w.want(w.after(week))
	testkit.Equal(t, w.storedState().Text(), "")
}

func TestTheyFollowAScheduleToAnotherRepository(t *testing.T) {
	w := newWorld(t)
	w.tenant("a", "one")
	w.repository("a", "other", "y", "two")
	w.after(0)
	testkit.Must(t, api.Patch(t.Context(), &v1alpha1.Schedule{ObjectMeta: w.meta("a", "s")}, client.RawPatch("application/merge-patch+json", []byte(`{"spec":{"action":{"repository":"other"}}}`))))
	w.after(0)
	w.want(w.after(week), "check a", "prune a")
	for _, set := range w.sets() {
		testkit.Equal(t, set.Spec.Actions[0].Repository, "other")
	}
}

func TestSpellingsShareThemAndAReplicaHasItsOwn(t *testing.T) {
	testkit.Slow(t)
	w := newWorld(t)
	w.tenant("a", "one/path")
	w.after(0)
	due := w.storedState().At("one/path").Tasks.Prune.Next
	w.tenant("b", "one/alias")
	w.tenant("c", "one/mount")
	w.after(0)
	w.want(w.after(week), "check a", "prune a")
	testkit.Equal(t, w.storedState().At("one/mount").Tasks.Prune.Next, due.Add(week))

	w.marks["two"] = slices.Clone(w.marks["one"])
	w.tenant("d", "two")
	w.after(0)
	w.want(w.after(week), "check a", "prune a", "check d", "prune d")

	t.Log("a place that no Schedule uses is looked at, and not written to")
	w.repository("e", "main", "x", "three")
	w.repository("f", "main", "x", "two/alias")
	w.after(0)
	stored := w.storedState()
	testkit.Equal(t, []any{w.marks["three"], stored.Same("three", "two"), stored.Same("two/alias", "two")}, []any{[]string{""}, false, true})
}

func TestAPlaceThatCannotBeComparedHoldsNobodyUp(t *testing.T) {
	testkit.Slow(t)
	w := newWorld(t)
	w.tenant("a", "one/path")
	w.tenant("b", "one/alias")
	w.failing["b"] = errs.Forbidden
	w.after(0)
	testkit.Equal(t, w.storedState().At("one/path").Tasks.Prune.Next.IsZero(), false)
	delete(w.failing, "b")
	w.want(w.after(week), "check a", "prune a")
}

func TestTheyMoveWhenCredentialsStopWorking(t *testing.T) {
	testkit.Slow(t)
	w := newWorld(t)
	w.tenant("a", "one")
	w.tenant("b", "one")
	w.after(0)
	w.failing["a"] = errs.WrongPassword
	w.want(w.after(week), "check a", "check b", "prune b")
	w.want(w.after(week), "check b", "prune b")

	t.Log("when no host works, the attempts are further and further apart")
	w.failing["b"] = errs.Unreachable
	w.want(w.after(week), "check b", "check a", "prune b", "prune a")
	testkit.Contains(t, w.storedState().At("one").Tasks.Prune.Failure.Message, "it broke")
	w.want(w.after(2*time.Minute), "check b", "prune b")
	w.want(w.after(2 * time.Minute))
	clear(w.failing)
	w.want(w.after(2*time.Minute), "check a", "prune a")
	testkit.Equal(t, w.storedState().At("one").Tasks.Prune.Failure, nil)
}

func TestDamageStopsPruningAndOutlastsItsObjects(t *testing.T) {
	w := newWorld(t)
	w.tenant("a", "one")
	w.after(0)
	learn := func(health repostate.Health) {
		stored := w.storedState()
		stored.Amend("one", func(p *repostate.Endpoint) { p.Health.Merge(health) })
		testkit.Must(t, stored.Write(t.Context(), api))
	}
	learn(repostate.Health{Damage: repostate.Finding{Time: w.Clock.Now()}})
	w.want(w.after(week), "check a")
	w.dropSchedule("a")
	testkit.Must(t, api.Delete(t.Context(), &v1alpha1.Repository{ObjectMeta: w.meta("a", "main")}))
	w.after(0)
	w.tenant("b", "one")
	w.after(0)
	w.want(w.after(week), "check b")
	learn(repostate.Health{SoundAt: w.Clock.Now()})
	w.want(w.after(0), "prune b")
}

func TestSettings(t *testing.T) {
	w := newWorld(t)
	w.settings = repostate.Settings{Prune: "@daily-random", Check: "@yearly-random", Window: "22:00-23:00"}
	w.tenant("a", "one")
	w.after(0)
	due := w.storedState().At("one").Tasks.Prune
	testkit.Equal(t, due.Next.Sub(w.Clock.Now()).Truncate(time.Hour), 22*time.Hour)

	t.Log("a daemon that a command has started neither runs nor changes them")
	served := w.settings
	w.settings, w.dormant = repostate.Settings{}, true
	w.want(w.after(36 * time.Hour))
	testkit.Equal(t, w.storedState().At("one").Tasks.Prune, due)
	w.settings, w.dormant = served, false
	w.want(w.after(0))
	testkit.Contains(t, strings.Join(w.after(10*time.Hour), ","), "prune a")

	t.Log("other settings give other times")
	w.settings.Window = "04:00-05:00"
	w.after(0)
	testkit.Equal(t, w.storedState().At("one").Tasks.Prune.Next.Hour(), 4)
	testkit.Contains(t, repostate.Settings{Check: "0 3 * * *"}.Validate().Error(), "--check-schedule", "0 3 * * *", "-random")
}

func TestAnyFailedWriteStillGivesOneRun(t *testing.T) {
	testkit.Slow(t)
	for failAt := 1; failAt <= 8; failAt++ {
		for _, loseReply := range []bool{false, true} {
			t.Run(fmt.Sprint(failAt, loseReply), func(t *testing.T) {
				w := newWorld(t)
				w.tenant("a", "one")
				w.after(0)
				w.Writes, w.FailAt, w.LoseReply = 0, failAt, loseReply
				w.want(w.after(week), "check a", "prune a")
				testkit.Equal(t, w.Writes >= failAt, true)
			})
		}
	}
}

func TestARunThatIsDeletedIsMadeAgain(t *testing.T) {
	w := newWorld(t)
	w.tenant("a", "one")
	w.after(0)
	w.Clock.Step(week)
	w.settle()
	w.Remove(&w.sets()[0])
	w.want(w.after(0), "prune a")
	testkit.Equal(t, w.storedState().At("one").Tasks.Check.Failure.Reason, string(errs.Interrupted))
	w.want(w.after(time.Hour), "check a")
}

func TestARunThatIsOnlyNamedGoesWithItsHost(t *testing.T) {
	w := newWorld(t)
	w.tenant("a", "one")
	w.tenant("b", "one")
	w.after(0)
	w.Clock.Step(week)
	for w.storedState().Run == nil {
		_, err := w.controller().Reconcile(t.Context(), loop.Request("", "x"))
		testkit.Must(t, err)
	}
	w.dropSchedule("a")
	w.want(w.after(0), "check b", "prune b")
}

func TestTheyWaitForARepositoryThatOpens(t *testing.T) {
	w := newWorld(t)
	w.tenant("a", "one")
	w.after(0)
	opening := func(failure string) {
		patch := client.RawPatch("application/merge-patch+json", []byte(`{"status":{"access":{"error":`+failure+`}}}`))
		testkit.Must(t, api.Status().Patch(t.Context(), &v1alpha1.Repository{ObjectMeta: w.meta("a", "main")}, patch))
	}
	opening(`{"reason":"Unreachable","message":"it is down"}`)
	w.want(w.after(week))
	testkit.Equal(t, w.storedState().At("one").Tasks.Prune.Failure.Message, noHostMessage)
	opening("null")
	w.want(w.after(0), "check a", "prune a")
}

func TestAComparisonThatOutlastsItsMarksBeginsAgain(t *testing.T) {
	w := newWorld(t)
	w.tenant("a", "one/path")
	w.tenant("b", "one/alias")
	w.settle()
	w.do(&w.sets()[0])
	clear(w.marks)
	w.after(backup.MarkLife)
	testkit.Equal(t, w.storedState().Same("one/path", "one/alias"), true)
}
