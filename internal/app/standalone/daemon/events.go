package daemon

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/kube/scheme"
)

const eventLife = 7 * 24 * time.Hour

// expireEvents deletes old events. It stands in for etcd's leases, whose clocks start anew with every daemon.
func expireEvents(ctx context.Context, config *rest.Config) error {
	c, err := client.New(config, client.Options{Scheme: scheme.Scheme(), Mapper: scheme.Mapper()})
	if err != nil {
		return err
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		// What a sweep misses, the next one takes.
		var events corev1.EventList
		_ = c.List(ctx, &events)
		for i, event := range events.Items {
			if time.Since(event.LastTimestamp.Time) > eventLife && time.Since(event.CreationTimestamp.Time) > eventLife {
				_ = c.Delete(ctx, &events.Items[i])
			}
		}
	}, time.Hour)
	return nil
}
