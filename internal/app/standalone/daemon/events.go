package daemon

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const eventLife = 7 * 24 * time.Hour

// deleteOldEvents stands in for etcd's leases, whose clocks start anew with every daemon. What one sweep misses, the next one takes.
func deleteOldEvents(ctx context.Context, c client.Client) {
	var events corev1.EventList
	_ = c.List(ctx, &events)
	for i, event := range events.Items {
		if time.Since(event.LastTimestamp.Time) > eventLife && time.Since(event.CreationTimestamp.Time) > eventLife {
			_ = c.Delete(ctx, &events.Items[i])
		}
	}
}
