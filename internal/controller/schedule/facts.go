package schedule

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/storage/retention"
)

// facts are the values that one reconcile reads. Gathering them writes nothing.
type facts struct {
	now      time.Time
	schedule *v1alpha1.Schedule
	status   *v1alpha1.ScheduleStatus
	dormant  bool

	lanes      []*lane
	expiry     *expiryFacts
	collection *collection
	maxAge     time.Duration
	invalid    error
	// sets are the Schedule's ActionSets, newest first. They must not be changed.
	sets []v1alpha1.ActionSet

	// repository is nil if the Schedule names no Repository, or if the Repository does not exist. It must not be changed.
	repository *v1alpha1.Repository
	// lastGood is the Schedule's newest backup in the Repository's listing. lost is the id of a later backup that is no longer listed.
	lastGood *v1alpha1.ListedBackup
	lost     string
	// runnable is the condition Runnable. Its status is empty while the Schedule is invalid.
	runnable metav1.Condition

	// damage describes the repository's known damage. locks are the requests for the lock on the repository.
	damage string
	locks  []lock.Request
	// loss is retention's report that the Schedule's source has lost data, or nil.
	loss *retention.Report
	// call is the state of the webhook call for the first notice.
	call callState
}

func (c controller) gather(ctx context.Context, schedule *v1alpha1.Schedule) (f *facts, err error) {
	needsFresh := func(run *v1alpha1.ScheduledRun) bool { return childOf(schedule, run).NeedsFreshParent() }
	continuous := cmp.Or(schedule.Status.Continuous, &v1alpha1.ContinuousStatus{})
	if slices.ContainsFunc(append(lastRuns(&schedule.Status), continuous.LastRun), needsFresh) {
		key := client.ObjectKeyFromObject(schedule)
		schedule = &v1alpha1.Schedule{}
		if err := c.Client.Get(ctx, key, schedule); err != nil {
			return nil, err
		}
	}
	f = &facts{now: c.Now(), schedule: schedule, status: &schedule.Status, dormant: c.dormant}
	f.call = c.calls.observe(schedule)
	f.maxAge, f.invalid = budget.ParseOr(string(schedule.Spec.MaxAge), 0)
	if f.sets, err = c.History(ctx, client.InNamespace(schedule.Namespace), client.MatchingFields{v1alpha1.LabelSchedule: schedule.Name}); err != nil {
		return nil, err
	}
	for _, task := range tasks {
		l, invalid := f.newLane(task)
		f.lanes = append(f.lanes, l)
		f.invalid = cmp.Or(f.invalid, invalid)
		if l.last, err = l.child().Find(ctx, c.Env, f.sets); err != nil {
			return nil, err
		}
	}
	if f.expiry, err = c.gatherExpiry(ctx, f); err != nil {
		return nil, err
	}
	if err := c.gatherRepository(ctx, f); err != nil {
		return nil, err
	}
	f.collection, err = c.gatherCollection(ctx, f)
	return f, err
}

func (c controller) gatherRepository(ctx context.Context, f *facts) error {
	if f.schedule.Spec.Action.Repository == "" {
		return nil
	}
	var repository v1alpha1.Repository
	key := client.ObjectKey{Namespace: f.schedule.Namespace, Name: f.schedule.Spec.Action.Repository}
	err := c.Cache.Get(ctx, key, &repository, client.UnsafeDisableDeepCopy)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	f.repository = &repository
	f.damage = damageOf(&repository)
	f.lastGood = f.lastGoodBackup()
	f.lost = f.lostBackup()
	if f.loss, err = c.readLoss(ctx, f.schedule, &repository); err != nil {
		return err
	}
	if !slices.ContainsFunc(f.lanes, (*lane).needsCreate) {
		return nil
	}
	read, err := lock.Read(ctx, c.Cache, c.Namespace, lock.ForRepository(repository.Status.ID))
	f.locks = read.Requests
	return err
}

func damageOf(repository *v1alpha1.Repository) string {
	if damaged := meta.FindStatusCondition(repository.Status.Conditions, v1alpha1.ConditionDamaged); damaged != nil && damaged.Status == metav1.ConditionTrue {
		return damaged.Message
	}
	return ""
}

func lastRuns(status *v1alpha1.ScheduleStatus) []*v1alpha1.ScheduledRun {
	return []*v1alpha1.ScheduledRun{status.LastRun, status.Forget.LastRun, status.Prune.LastRun, status.Check.LastRun, status.Drill.LastRun}
}

// main returns the lane of the Schedule's action.
func (f *facts) main() *lane { return f.lanes[slices.Index(tasks, "")] }

func (f *facts) key() client.ObjectKey { return client.ObjectKeyFromObject(f.schedule) }

func (f *facts) deleting() bool { return !f.schedule.DeletionTimestamp.IsZero() }

func (f *facts) suspended() bool { return f.schedule.Spec.Suspend }

// overdueTime returns when the newest saved data becomes too old: after maxAge, or else at the second due time after it was saved.
func (f *facts) overdueTime() time.Time {
	since := cmp.Or(f.protectedAsOf(), f.schedule.CreationTimestamp.Time)
	if f.maxAge > 0 {
		return since.Add(f.maxAge)
	}
	if timetable := f.main().timetable; timetable.Valid() {
		return timetable.Next(timetable.Next(since))
	}
	return time.Time{}
}
