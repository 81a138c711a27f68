package schedule

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
)

// A Schedule with spec.maintains makes no backups. It takes the successes of another Schedule, its maker, for its own,
// so its retention and its copies follow those. It reads nothing else of the maker, which a tenant can edit.

var makerIndex = loop.IndexBy("maker", func(schedule *v1alpha1.Schedule) []string {
	if maker := schedule.Spec.Maintains; maker != nil {
		return []string{client.ObjectKey(*maker).String()}
	}
	return nil
})

func (f *facts) maintains() bool { return f.schedule.Spec.Maintains != nil }

func lastSuccessOf(schedule *v1alpha1.Schedule) int64 {
	return metatime.Time(schedule.Status.LastSuccess).Unix()
}

func (c controller) maintainersOf(ctx context.Context, maker *v1alpha1.Schedule) []reconcile.Request {
	var schedules v1alpha1.ScheduleList
	ofMaker := client.MatchingFields{makerIndex.Name: client.ObjectKeyFromObject(maker).String()}
	_ = c.Cache.List(ctx, &schedules, ofMaker, client.UnsafeDisableDeepCopy) // fails only at shutdown
	return loop.Requests(loop.Sorted(schedules.Items))
}

func (c controller) gatherMaker(ctx context.Context, f *facts) error {
	if !f.maintains() || f.schedule.Namespace != c.Namespace {
		return nil
	}
	var maker v1alpha1.Schedule
	err := c.Cache.Get(ctx, client.ObjectKey(f.schedule.Maker()), &maker, client.UnsafeDisableDeepCopy)
	f.makerSuccess = metatime.Time(maker.Status.LastSuccess)
	return client.IgnoreNotFound(err)
}
