package module

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/storage/wal"
)

// askForRestorePoint spares the backup before an upgrade its dump, if a Schedule has the server's latest commits in the same repository.
func (c *controller) askForRestorePoint(ctx context.Context, namespace string, call *v1alpha1.Action) error {
	if call.Blueprint != "postgres" || call.Purpose != v1alpha1.PurposePreUpgrade || call.Options[protocol.OptionRestorePoint] != "" {
		return nil
	}
	var schedules v1alpha1.ScheduleList
	if err := c.Client.List(ctx, &schedules, client.InNamespace(namespace)); err != nil {
		return err
	}
	for _, schedule := range schedules.Items {
		state := schedule.Status.Continuous
		if state != nil && state.Protects(call) && schedule.Spec.Action.Repository == call.Repository &&
			meta.IsStatusConditionTrue(schedule.Status.Conditions, v1alpha1.ConditionRecoverable) {
			archive := wal.Key(c.Installation, namespace, schedule.Name, state.Server())
			call.Options = function.Overlay(call.Options, map[string]string{protocol.OptionRestorePoint: archive})
		}
	}
	return nil
}
