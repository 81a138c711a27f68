package schedule

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/loop"
)

// The condition Runnable says whether a run would find all that it needs. It never holds a run back:
// one that is due starts, and its failure reaches the webhook.
//
// In a cluster the operator cannot watch Secrets, accounts or targets, and checking them takes requests. So a Schedule
// that has passed is checked again only when its spec or Blueprint changes, a run fails, or a run is about to be due.
// One that has not passed is polled, less often as time goes by. Standalone, each pass checks.
const (
	checkAhead    = time.Hour
	checkTimeout  = 5 * time.Second
	shortestPoll  = 2 * time.Second
	longestPoll   = 5 * time.Minute
	pollSpacing   = 100 * time.Millisecond
	reasonOpening = "WaitingForRepository"
)

// checkTimes remembers when each Schedule was last checked. The zero time asks for a new check.
type checkTimes struct {
	mu    sync.Mutex
	times map[reconcile.Request]time.Time
	// polled are the Schedules that wait for another check.
	polled map[reconcile.Request]bool
}

// last counts from now for a Schedule that it does not know, so that a restart of the operator checks none again.
func (c *checkTimes) last(request reconcile.Request, now time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.times[request]; !known {
		c.times[request] = now
	}
	return c.times[request]
}

func (c *checkTimes) set(request reconcile.Request, at time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.times[request] = at
}

func (c *checkTimes) forget(request reconcile.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.times, request)
	delete(c.polled, request)
}

// poll notes whether a Schedule is polled, and returns the pause that keeps all of those together to one check in each pollSpacing.
func (c *checkTimes) poll(request reconcile.Request, polled bool) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if polled {
		c.polled[request] = true
	} else {
		delete(c.polled, request)
	}
	return time.Duration(len(c.polled)) * pollSpacing
}

func newCheckTimes() *checkTimes {
	return &checkTimes{times: map[reconcile.Request]time.Time{}, polled: map[reconcile.Request]bool{}}
}

// runnable returns the condition, and when to check again if no event will say so.
func (c controller) runnable(ctx context.Context, f *facts, before *v1alpha1.ScheduleStatus) (condition metav1.Condition, again time.Time) {
	request := loop.Request(f.schedule.Namespace, f.schedule.Name)
	was := meta.FindStatusCondition(f.status.Conditions, v1alpha1.ConditionRunnable)
	if was == nil || was.ObservedGeneration != f.schedule.Generation {
		was = &metav1.Condition{Type: v1alpha1.ConditionRunnable, Status: metav1.ConditionUnknown, Reason: "Checking", Message: "checking what its runs need"}
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	n := needs{controller: c, schedule: f.schedule, repository: f.repository}
	err := n.checkCached(ctx)
	if errs.IsPermanent(err) {
		c.checked.poll(request, false)
		return notRunnable(err), time.Time{} // the Repository is watched
	}
	if err == nil && (was.Status != metav1.ConditionTrue || c.checkDue(request, f, before)) {
		// This comes first, so that a change during the check asks for another.
		c.checked.set(request, f.now)
		err = n.checkLive(ctx)
	}
	crowding := c.checked.poll(request, err != nil)
	switch {
	case errs.IsPermanent(err):
		return notRunnable(err), f.now.Add(max(pollPause(was, f.now), crowding))
	case err != nil: // a failed read changes no verdict
		c.checked.set(request, time.Time{})
		return *was, f.now.Add(max(shortestPoll, crowding))
	case neverOpened(f.repository):
		return metav1.Condition{
			Type: v1alpha1.ConditionRunnable, Status: metav1.ConditionUnknown, Reason: reasonOpening, Message: "waiting for the Repository " + f.repository.Name + " to open",
		}, time.Time{}
	}
	if ahead := f.checkAheadTime(); c.InCluster() && ahead.After(f.now) {
		again = ahead
	}
	return metav1.Condition{Type: v1alpha1.ConditionRunnable, Status: metav1.ConditionTrue, Reason: "Checked", Message: "all that its runs need is there"}, again
}

func (c controller) checkDue(request reconcile.Request, f *facts, before *v1alpha1.ScheduleStatus) bool {
	last, ahead := c.checked.last(request, f.now), f.checkAheadTime()
	justFailed := f.status.LastFailed() && !before.LastFailed()
	return !c.InCluster() || last.IsZero() || justFailed || last.Before(ahead) && !f.now.Before(ahead)
}

// checkAheadTime is zero if no run is planned.
func (f *facts) checkAheadTime() time.Time {
	if main := f.main(); main.table.Valid() && !f.suspended() {
		return main.nextRun().Add(-checkAhead)
	}
	return time.Time{}
}

func notRunnable(err error) metav1.Condition {
	cause := errs.From(err)
	return metav1.Condition{Type: v1alpha1.ConditionRunnable, Status: metav1.ConditionFalse, Reason: string(cause.Reason), Message: cause.Message}
}

// pollPause is a tenth of the time for which the Schedule has been unable to run.
func pollPause(was *metav1.Condition, now time.Time) time.Duration {
	if was.Status != metav1.ConditionFalse {
		return shortestPoll
	}
	return min(max(now.Sub(was.LastTransitionTime.Time)/10, shortestPoll), longestPoll)
}

// neverOpened does not hold for a Repository that a URL on the command line made, since only a run opens that.
func neverOpened(repository *v1alpha1.Repository) bool {
	return repository != nil && repository.Status.ID == "" && repository.Labels[v1alpha1.LabelImplicit] == ""
}

// usabilityOf changes when a Repository's Schedules have to look at it again.
func usabilityOf(repository *v1alpha1.Repository) [4]string {
	var failure metav1.Condition
	if ready := meta.FindStatusCondition(repository.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Status == metav1.ConditionFalse {
		failure = *ready
	}
	return [4]string{repository.Status.ID, failure.Reason, failure.Message, damageOf(repository)}
}

// afterStart passes the changes that come after the cache was filled.
var afterStart = predicate.Funcs{CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList }}

// recheckUsers has the Schedules checked again that may depend on a Blueprint, a Profile or a Secret of their namespace.
func (c controller) recheckUsers(ctx context.Context, object client.Object) []reconcile.Request {
	var schedules v1alpha1.ScheduleList
	_ = c.Cache.List(ctx, &schedules, client.InNamespace(object.GetNamespace()), client.UnsafeDisableDeepCopy) // fails only at shutdown
	_, isBlueprint := object.(*v1alpha1.Blueprint)
	var requests []reconcile.Request
	for i := range schedules.Items {
		schedule := &schedules.Items[i]
		call := &schedule.Spec.Action
		if isBlueprint && call.Blueprint == object.GetName() || !isBlueprint && (call.Profile != nil || len(call.Secrets) > 0 || call.Options["secret"] != "") {
			request := loop.Request(schedule.Namespace, schedule.Name)
			c.checked.set(request, time.Time{})
			requests = append(requests, request)
		}
	}
	return requests
}
