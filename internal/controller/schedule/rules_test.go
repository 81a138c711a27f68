package schedule

import (
	"errors"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/expiry"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/storage/wal"
	"belay.dev/belay/internal/testkit/looptest"
)

// The controllers of these tests have no clients, so a condition that read anything but its facts would panic.

// settledFacts are those of an hourly Schedule at 12:30, whose window closes at 18:00 and whose last success was at noon.
func settledFacts() *facts {
	schedule := &v1alpha1.Schedule{Spec: v1alpha1.ScheduleSpec{
		Schedule: "@hourly-random", TimeZone: "UTC", Window: "06:00-18:00", Retries: 1,
		Action: v1alpha1.Action{Repository: "main"}, Retention: &v1alpha1.Retention{KeepLast: 1},
	}}
	f := &facts{now: time.Date(2027, 1, 1, 12, 30, 0, 0, time.UTC), schedule: schedule, status: &schedule.Status}
	f.status.LastSuccess = metatime.Second(f.now.Truncate(time.Hour))
	f.expiry = &expiryFacts{facts: f}
	for _, task := range tasks {
		l, invalid := f.newLane(task)
		if invalid != nil {
			panic(invalid)
		}
		f.lanes = append(f.lanes, l)
	}
	applyScheduleChange(f.main())
	return f
}

func setIn(state v1alpha1.State) *v1alpha1.ActionSet {
	return &v1alpha1.ActionSet{ObjectMeta: metav1.ObjectMeta{Name: "run"}, Status: v1alpha1.ActionSetStatus{State: state}}
}

func TestPolicyOfALane(t *testing.T) {
	type given = []func(*lane)
	var (
		forget    = func(l *lane) { *l = *l.lanes[0] }
		edited    = func(l *lane) { l.cronLine = "30 * * * *" }
		named     = func(l *lane) { l.LastRun = l.attempt(l.now, 1) }
		created   = func(l *lane) { named(l); l.LastRun.UID = "uid" }
		suspended = func(l *lane) { l.schedule.Spec.Suspend = true }
		locked    = func(l *lane) { l.locks = []lock.Request{{Holder: lock.Holder{Since: l.now}}} }
		succeeded = func(l *lane) {
			l.sets = append(l.sets, *setIn(v1alpha1.StateComplete))
			l.sets[0].Status.StartTime = metatime.Micro(l.now)
		}
		overLimit = func(l *lane) {
			l.schedule.Spec.HistoryLimit = 1
			l.sets = append(l.sets, *setIn(v1alpha1.StateFailed), *setIn(v1alpha1.StateFailed))
		}
	)
	after := func(span time.Duration) func(*lane) { return func(l *lane) { l.now = l.now.Add(span) } }
	runIs := func(state v1alpha1.State) func(*lane) { return func(l *lane) { l.last = setIn(state) } }
	failed := func(reason string) func(*lane) {
		return func(l *lane) { created(l); l.fail(&v1alpha1.Failure{Reason: reason}) }
	}
	due, closed := after(time.Hour), after(8*time.Hour)

	settled := func() *lane { return settledFacts().main() }
	looptest.Policy(t, controller{}.rules(), settled, func(l *lane) any { return l.schedule.DeepCopy() }, []looptest.Row[*lane]{
		{Rule: "Retime", When: "the schedule is edited as a run ends", Given: given{edited, created, runIs(v1alpha1.StateComplete)}},
		{Rule: "FollowRun", When: "the run was created before a crash", Given: given{named, runIs(v1alpha1.StatePending)}},
		{Rule: "FollowRun", When: "the run has succeeded", Given: given{created, runIs(v1alpha1.StateComplete), succeeded}},
		{Rule: "NoteDeletedRun", When: "the run is gone, and another has succeeded", Given: given{created, succeeded}},
		{Rule: "NoteSuccess", When: "the history is also too long", Given: given{succeeded, overLimit}},
		{Rule: "TrimHistory", When: "it is suspended", Given: given{overLimit, suspended}},

		{Rule: "Rest", When: "it is suspended during a run", Given: given{suspended, created, runIs(v1alpha1.StatePending)}},
		{Rule: "Rest", When: "it is invalid", Given: given{due, edited, func(l *lane) { l.invalid = errors.New("invalid") }}},
		{Rule: "Rest", When: "the daemon runs on demand", Given: given{named, func(l *lane) { l.dormant = true }}},
		{Rule: "Rest", When: "a forget would change a damaged repository", Given: given{forget, named, func(l *lane) { l.damage = "bad" }}},
		{Rule: "AwaitRun", When: "the next run is due", Given: given{created, runIs(v1alpha1.StatePending), due}},
		{Rule: "AwaitRun", When: "a user's retry runs", Given: given{named, closed, func(l *lane) { l.sets = append(l.sets, *setIn(v1alpha1.StateRunning)) }}},
		{Rule: "AwaitWindow", When: "the window closed on a named run", Given: given{named, closed}},
		{Rule: "AwaitIdleRepository", When: "a forget would hold others up", Given: given{forget, named, locked}},

		{Rule: "LaunchRun", When: "the next run is due as well", Given: given{named, due}},
		{Rule: "LaunchRun", When: "a backup shares a damaged repository", Given: given{named, locked, func(l *lane) { l.damage = "bad" }}},
		{Rule: "LaunchRun", When: "a forget is outside the window", Given: given{forget, named, closed}},
		{Rule: "NameRun", When: "a due time replaces a retry", Given: given{failed("Failed"), due}},
		{Rule: "NameRun", When: "a forget follows a success", Given: given{forget, func(l *lane) { l.status.LastSuccess = metatime.Second(l.now) }}},
		{Rule: "NameBaseBackup", When: "the collector has begun a chain outside the window", Given: given{closed, func(l *lane) {
			l.CoveredUntil = metatime.Second(l.now)
			l.collection = &collection{lane: l, live: true, report: wal.Report{Chains: []wal.Chain{{ID: "new"}}}}
		}}},
		{Rule: "NameRetry", When: "the pause is over", Given: given{failed("Failed"), after(firstRetry)}},
		{Rule: "AwaitDueTime", When: "nothing is due"},
		{Rule: "AwaitDueTime", When: "the run has just failed", Given: given{failed("Failed")}},
		{Rule: "AwaitDueTime", When: "a user has stopped the run", Given: given{failed(reasonStopped), after(firstRetry)}},
		{Rule: "AwaitDueTime", When: "a due time was missed, and the window is closed", Given: given{closed}},
	})
}

func TestPolicyOfExpiry(t *testing.T) {
	type given = []func(*expiryFacts)
	expired := func(run expiry.Run) func(*expiryFacts) {
		return func(e *expiryFacts) { e.runs, e.expired = append(e.runs, &run), append(e.expired, &run) }
	}
	var (
		due      = expired(expiry.Run{})
		replaced = expired(expiry.Run{Replaced: true})
		deleted  = expired(expiry.Run{Deletion: setIn(v1alpha1.StateComplete), Attempts: 1})
		failed   = func(e *expiryFacts) {
			attempt := setIn(v1alpha1.StateFailed)
			attempt.Status.EndTime = metatime.Micro(e.now)
			expired(expiry.Run{Deletion: attempt, Attempts: 1})(e)
		}
		deleting = func(e *expiryFacts) {
			e.sets = append(e.sets, *setIn(v1alpha1.StateRunning))
			e.sets[0].Labels = map[string]string{v1alpha1.LabelDeletes: "uid", v1alpha1.LabelMaintenance: string(repostate.Delete)}
		}
		untried   = func(e *expiryFacts) { e.status.Delete.RulesFollow = e.status.LastSuccess }
		suspended = func(e *expiryFacts) { e.schedule.Spec.Suspend = true }
	)
	settled := func() *expiryFacts { return settledFacts().expiry }
	looptest.Policy(t, controller{}.expiryRules(), settled, func(e *expiryFacts) any { return e.schedule.DeepCopy() }, []looptest.Row[*expiryFacts]{
		{Rule: "NoteRetention", When: "the rules have changed", Given: given{deleted, due, func(e *expiryFacts) { e.digest = "other" }}},
		{Rule: "DropDeletedRun", When: "it is suspended", Given: given{deleted, suspended}},
		{Rule: "Rest", When: "it is suspended", Given: given{replaced, due, suspended}},
		{Rule: "Rest", When: "another deletion runs", Given: given{due, deleting}},
		{Rule: "Rest", When: "no run has succeeded under the rules", Given: given{due, untried}},
		{Rule: "DropReplacedRun", When: "an older run is due", Given: given{due, replaced}},
		{Rule: "LaunchDelete", When: "a run has expired", Given: given{due}},
		{Rule: "LaunchDelete", When: "the pause after a failure is over", Given: given{failed, func(e *expiryFacts) { e.now = e.now.Add(firstDeleteRetry) }}},
		{Rule: "AwaitDelete", When: "an attempt has just failed", Given: given{failed}},
		{Rule: "AwaitDelete", When: "the run is in use", Given: given{expired(expiry.Run{Hold: errs.New(errs.InUse, "in use")})}},
	})
}

func TestPolicyOfNotices(t *testing.T) {
	type given = []func(*facts)
	var (
		notice  = func(f *facts) { f.status.Notices = []v1alpha1.Notice{{ActionSet: "run"}} }
		webhook = func(f *facts) { f.schedule.Spec.Webhooks = &v1alpha1.Webhooks{OnSuccess: &v1alpha1.Webhook{}} }
		started = func(f *facts) { f.call.started = true }
		ended   = func(f *facts) { f.call = callState{started: true, ended: true} }
		paused  = func(f *facts) { f.notice().RetryTime = metatime.Second(f.now.Add(time.Minute)) }
		edited  = func(f *facts) {
			f.schedule.Generation++
			f.status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionNotified}}
		}
	)
	looptest.Policy(t, controller{}.noticeRules(), settledFacts, func(f *facts) any { return f.schedule.DeepCopy() }, []looptest.Row[*facts]{
		{Rule: "ForgetLastCall", When: "the Schedule was edited", Given: given{edited}},
		{Rule: "", When: "there is no notice", Given: given{webhook, ended}},
		{Rule: "DropNotice", When: "the webhook was removed during the call", Given: given{notice, ended}},
		{Rule: "NoteCall", When: "the call has ended", Given: given{notice, webhook, ended}},
		{Rule: "AwaitCall", When: "the call runs", Given: given{notice, webhook, started}},
		{Rule: "AwaitCall", When: "a retry is not due", Given: given{notice, webhook, paused}},
		{Rule: "CallWebhook", When: "it is suspended", Given: given{notice, webhook, func(f *facts) { f.schedule.Spec.Suspend = true }}},
	})
}
