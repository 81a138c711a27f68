package schedule

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/storage/retention"
)

// schedulesOfState enqueues the Schedules of a repository whose state has changed. A run in any namespace may have found or accepted a
// loss of data.
func (c controller) schedulesOfState(ctx context.Context, state client.Object) []reconcile.Request {
	id := repostate.IDOf(state)
	if id == "" {
		return nil
	}
	users, _ := c.UsersOf(ctx, id) // fails only at shutdown
	var requests []reconcile.Request
	for _, user := range users {
		requests = append(requests, loop.Requests(user.Schedules)...)
	}
	return requests
}

// readLoss returns what retention last reported of the Schedule's source, or nil.
func (c controller) readLoss(ctx context.Context, schedule *v1alpha1.Schedule, repository *v1alpha1.Repository) (*retention.Report, error) {
	if !schedule.Spec.Retention.HasRule() {
		return nil, nil
	}
	state, err := repostate.Read(ctx, c.Cache, c.Namespace, repository.Status.ID)
	if err != nil {
		return nil, err
	}
	maker := schedule.Maker()
	for _, report := range state.At(repository.Status.Place).Losses {
		if report.Namespace == maker.Namespace && report.Schedule == maker.Name && (!report.External || schedule.Spec.Retention.Adopt != nil) {
			return &report, nil
		}
	}
	return nil, nil
}

func shrankCondition(f *facts) metav1.Condition {
	condition := metav1.Condition{Type: v1alpha1.ConditionSourceShrank}
	if f.loss == nil || len(f.loss.Backups) == 0 {
		return condition
	}
	last := len(f.loss.Backups) - 1
	condition.Status, condition.Reason = metav1.ConditionTrue, v1alpha1.ConditionSourceShrank
	condition.Message = fmt.Sprintf("%s; bring the data back, or accept the change with `belay forget %s --repository %s --force`",
		f.loss.Message, f.loss.Backups[last], f.schedule.Spec.Action.Repository)
	if last > 0 {
		condition.Message += "; also kept, for earlier losses: " + strings.Join(f.loss.Backups[:last], ", ")
	}
	if f.loss.Unlisted > 0 {
		condition.Message += fmt.Sprintf(" and %d more, which `belay retention %s` shows", f.loss.Unlisted, f.schedule.Name)
	}
	return condition
}
