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

// The condition Runnable says whether a run would find all of its dependencies. It never blocks a run: a run that is due starts, and its
// failure reaches the webhook.
//
// In a cluster the operator cannot watch Secrets, ServiceAccounts or targets, and checking them takes API requests. So a runnable
// Schedule is checked again only when its spec or Blueprint changes, a run fails, or a run is about to be due. Any other Schedule is
// polled, less often as time goes by. Standalone, every reconcile checks.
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
	times map[client.ObjectKey]time.Time
	// polled are the Schedules that wait for another check.
	polled map[client.ObjectKey]bool
}

// last returns when a Schedule was last checked. An unknown Schedule counts as checked now, so that a restart of the operator does not
// check every Schedule again.
func (c *checkTimes) last(key client.ObjectKey, now time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.times[key]; !known {
		c.times[key] = now
	}
	return c.times[key]
}

func (c *checkTimes) set(key client.ObjectKey, at time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.times[key] = at
}

func (c *checkTimes) forget(key client.ObjectKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.times, key)
	delete(c.polled, key)
}

// poll records whether a Schedule is polled. It returns the pause that limits all polled Schedules together to one check per
// pollSpacing.
func (c *checkTimes) poll(key client.ObjectKey, polled bool) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if polled {
		c.polled[key] = true
	} else {
		delete(c.polled, key)
	}
	return time.Duration(len(c.polled)) * pollSpacing
}

func newCheckTimes() *checkTimes {
	return &checkTimes{times: map[client.ObjectKey]time.Time{}, polled: map[client.ObjectKey]bool{}}
}

// runnable returns the condition Runnable, and when to check again if no event comes first.
func (c controller) runnable(ctx context.Context, f *facts, before *v1alpha1.ScheduleStatus) (condition metav1.Condition, again time.Time) {
	key := f.key()
	was := meta.FindStatusCondition(f.status.Conditions, v1alpha1.ConditionRunnable)
	if was == nil || was.ObservedGeneration != f.schedule.Generation {
		was = &metav1.Condition{Type: v1alpha1.ConditionRunnable, Status: metav1.ConditionUnknown, Reason: "Checking", Message: "checking what its runs need"}
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	deps := dependencies{controller: c, schedule: f.schedule, repository: f.repository}
	err := deps.checkCached(ctx)
	if errs.IsPermanent(err) {
		c.checked.poll(key, false)
		return notRunnable(err), time.Time{} // the Repository is watched
	}
	if err == nil && (was.Status != metav1.ConditionTrue || c.checkDue(f, before)) {
		// The time is set before the check, so that a change during the check asks for another one.
		c.checked.set(key, f.now)
		err = deps.checkLive(ctx)
	}
	minPause := c.checked.poll(key, err != nil)
	switch {
	case errs.IsPermanent(err):
		return notRunnable(err), f.now.Add(max(pollPause(was, f.now), minPause))
	case err != nil: // a failed read does not change the condition
		c.checked.set(key, time.Time{})
		return *was, f.now.Add(max(shortestPoll, minPause))
	case neverOpened(f.repository):
		return metav1.Condition{
			Type: v1alpha1.ConditionRunnable, Status: metav1.ConditionUnknown, Reason: reasonOpening,
			Message: "waiting for the Repository " + f.repository.Name + " to open",
		}, time.Time{}
	}
	if ahead := f.checkAheadTime(); c.InCluster() && ahead.After(f.now) {
		again = ahead
	}
	return metav1.Condition{
		Type: v1alpha1.ConditionRunnable, Status: metav1.ConditionTrue, Reason: "Checked", Message: "all that its runs need is there",
	}, again
}

func (c controller) checkDue(f *facts, before *v1alpha1.ScheduleStatus) bool {
	last := c.checked.last(f.key(), f.now)
	ahead := f.checkAheadTime()
	justFailed := f.status.LastFailed() && !before.LastFailed()
	return !c.InCluster() || last.IsZero() || justFailed || last.Before(ahead) && !f.now.Before(ahead)
}

// checkAheadTime returns when to check before the next run, or zero if no run is planned.
func (f *facts) checkAheadTime() time.Time {
	if main := f.main(); main.timetable.Valid() && !f.suspended() {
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

// neverOpened reports whether a Repository has yet to be opened by its controller. It is false for a Repository that was made from a URL
// on the command line, since only a run opens such a Repository.
func neverOpened(repository *v1alpha1.Repository) bool {
	return repository != nil && repository.Status.ID == "" && repository.Labels[v1alpha1.LabelImplicit] == ""
}

// usabilityOf returns a value that changes whenever a Repository's Schedules have to be reconciled.
func usabilityOf(repository *v1alpha1.Repository) [4]string {
	var failure metav1.Condition
	if ready := meta.FindStatusCondition(repository.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Status == metav1.ConditionFalse {
		failure = *ready
	}
	return [4]string{repository.Status.ID, failure.Reason, failure.Message, damageOf(repository)}
}

// afterStart filters out the events that fill the cache when the operator starts.
var afterStart = predicate.Funcs{CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList }}

// recheckUsers asks for a new check of the Schedules that may depend on a Blueprint, Profile or Secret of their namespace.
func (c controller) recheckUsers(ctx context.Context, object client.Object) []reconcile.Request {
	var schedules v1alpha1.ScheduleList
	_ = c.Cache.List(ctx, &schedules, client.InNamespace(object.GetNamespace()), client.UnsafeDisableDeepCopy) // fails only at shutdown
	_, isBlueprint := object.(*v1alpha1.Blueprint)
	var requests []reconcile.Request
	for i := range schedules.Items {
		schedule := &schedules.Items[i]
		call := &schedule.Spec.Action
		usesSecrets := call.Profile != nil || len(call.Secrets) > 0 || call.Options["secret"] != ""
		if isBlueprint && call.Blueprint == object.GetName() || !isBlueprint && usesSecrets {
			request := loop.Request(schedule.Namespace, schedule.Name)
			c.checked.set(request.NamespacedName, time.Time{})
			requests = append(requests, request)
		}
	}
	return requests
}
