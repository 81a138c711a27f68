package schedule

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/async"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/report/webhook"
)

const (
	webhookTask = "webhook"
	// maxWebhookAttempts spreads the attempts to deliver a notice over ten minutes.
	maxWebhookAttempts = 7
	maxNotices         = 10
)

// queueNotice adds a notice to status when a run has succeeded, or has failed and will not be retried. The notice is stored in the same
// write as the run's result, so a crash cannot lose it.
func queueNotice(f *facts, before *v1alpha1.ScheduleStatus) {
	main := f.main()
	run := f.status.LastRun
	var notice v1alpha1.Notice
	good := f.newestRun()
	newSuccess := metatime.Time(f.status.LastSuccess).After(metatime.Time(before.LastSuccess))
	retry := main.retryTime()
	switch {
	case good != nil && newSuccess && metatime.Time(good.Status.EndTime).After(f.schedule.CreationTimestamp.Time):
		notice = v1alpha1.Notice{ActionSet: good.Name, Time: *metatime.Second(good.Status.EndTime.Time)}
		if f.damage != "" {
			notice.Error = &v1alpha1.Failure{Reason: string(errs.Suspect), Message: "the run succeeded, but its repository is damaged: " + f.damage}
		}
	case !main.LastFailed() || before.LastRun == nil || before.LastRun.State == v1alpha1.StateFailed:
		return
	case retry.IsZero() || (budget.Budget{Deadline: main.dueTime()}).Expired(retry):
		notice = v1alpha1.Notice{ActionSet: run.Name, Time: *cmp.Or(run.EndTime, metatime.Second(f.now)), Error: run.Error.DeepCopy()}
	default:
		return
	}
	if f.schedule.Spec.Webhooks.For(notice.Error == nil) != nil {
		f.status.Notices = append(f.status.Notices[max(len(f.status.Notices)-maxNotices+1, 0):], notice)
	}
}

func (c controller) noticeRules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "ForgetLastCall", When: (*facts).notifiedOutdated, Do: rules.Record(forgetLastCall)},
		{When: func(f *facts) bool { return len(f.status.Notices) == 0 }, Do: awaitCall},
		{Name: "DropNotice", When: func(f *facts) bool { return f.webhook() == nil }, Do: rules.Record(dropNotice)},
		{Name: "NoteCall", When: func(f *facts) bool { return f.call.ended }, Do: rules.Record(recordCall)},
		{Name: "AwaitCall", When: func(f *facts) bool { return f.call.started || f.now.Before(metatime.Time(f.notice().RetryTime)) }, Do: awaitCall},
		{Name: "CallWebhook", When: rules.Always[*facts], Do: c.callWebhook},
	}
}

func (f *facts) notice() *v1alpha1.Notice { return &f.status.Notices[0] }
func (f *facts) webhook() *v1alpha1.Webhook {
	return f.schedule.Spec.Webhooks.For(f.notice().Error == nil)
}

// notifiedOutdated reports whether the condition Notified predates an edit, which may have corrected or removed the webhook.
func (f *facts) notifiedOutdated() bool {
	notified := meta.FindStatusCondition(f.status.Conditions, v1alpha1.ConditionNotified)
	return notified != nil && notified.ObservedGeneration != f.schedule.Generation
}

func forgetLastCall(f *facts) {
	meta.RemoveStatusCondition(&f.status.Conditions, v1alpha1.ConditionNotified)
}

func dropNotice(f *facts) { f.status.Notices = f.status.Notices[1:] }

func awaitCall(_ context.Context, f *facts) (rules.Outcome, error) {
	if len(f.status.Notices) == 0 || f.call.started {
		return rules.Outcome{}, nil
	}
	return rules.Outcome{Until: metatime.Time(f.notice().RetryTime)}, nil
}

func recordCall(f *facts) {
	notice := f.notice()
	condition := metav1.Condition{
		Type: v1alpha1.ConditionNotified, Status: metav1.ConditionTrue, Reason: "Delivered", Message: "the webhook was told of " + notice.ActionSet,
	}
	if failure := loop.Failure(f.call.err); failure != nil {
		notice.RetryTime = metatime.Second(f.now.Add(firstRetry << notice.Attempts))
		notice.Attempts++
		condition.Status, condition.Reason = metav1.ConditionFalse, failure.Reason
		condition.Message = fmt.Sprintf("the webhook was not told of %s, in attempt %d of %d: %s",
			notice.ActionSet, notice.Attempts, maxWebhookAttempts, failure.Message)
	}
	loop.SetCondition(&f.status.CommonStatus, f.schedule.Generation, f.now, condition)
	if f.call.err == nil || notice.Attempts >= maxWebhookAttempts {
		dropNotice(f)
	}
}

func (c controller) callWebhook(_ context.Context, f *facts) (rules.Outcome, error) {
	hook := *f.webhook()
	event := webhook.EventOf(f.schedule, f.notice())
	secrets := c.As(serviceAccountOf(f.schedule))
	call := loop.Call(&c.calls.Waker, f.key(), nextAttempt(f.schedule), func(ctx context.Context) (struct{}, error) {
		return struct{}{}, webhook.Call(ctx, secrets, hook, event)
	})
	c.calls.latest.Store(f.key(), call)
	return rules.Outcome{}, nil
}

// webhookCalls holds the latest webhook call of each Schedule. Calls run in the background, so that a slow webhook delays no run.
// After a restart of the operator, a call whose result was not stored is made again.
type webhookCalls struct {
	loop.Waker
	// latest maps a Schedule's key to an *async.Call[struct{}].
	latest sync.Map
}

// callState is a snapshot of a webhook call, so that no rule's condition reads a running call.
type callState struct {
	started, ended bool
	err            error
}

// nextAttempt identifies the next attempt to deliver a Schedule's first notice.
func nextAttempt(schedule *v1alpha1.Schedule) string {
	if len(schedule.Status.Notices) == 0 {
		return ""
	}
	notice := schedule.Status.Notices[0]
	return fmt.Sprintln(schedule.UID, notice.ActionSet, notice.Attempts)
}

// observe returns the state of the call for the next attempt. A call that the operator's shutdown interrupts does not count as ended.
func (c *webhookCalls) observe(schedule *v1alpha1.Schedule) callState {
	stored, _ := c.latest.Load(client.ObjectKeyFromObject(schedule))
	call, _ := stored.(*async.Call[struct{}])
	if !call.IsFor(nextAttempt(schedule)) {
		return callState{}
	}
	if !call.Done() || c.Lifetime.Err() != nil {
		return callState{started: true}
	}
	_, err := call.Result()
	return callState{started: true, ended: true, err: err}
}
