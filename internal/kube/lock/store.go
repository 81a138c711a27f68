package lock

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/kube/installation"
)

// LabelValue is the value of installation.StateLabel on the ConfigMaps that are locks.
const LabelValue = "gate"

const requestsKey = "claims"

// Targets is the one lock for all targets, which requests tell apart by scope.
const Targets = "gate-targets"

// ForRepository names the lock of a repository.
func ForRepository(id string) string { return fmt.Sprintf("gate-repository-%.32s", id) }

// Queue is the requests on one lock, as read at one moment.
type Queue struct {
	Requests []Request
	stored   *corev1.ConfigMap
}

// Name is the lock's name.
func (q Queue) Name() string { return q.stored.Name }

// Of returns the requests of one ActionSet.
func (q Queue) Of(uid string) []Request {
	return slices.DeleteFunc(slices.Clone(q.Requests), func(c Request) bool { return c.UID != uid })
}

// Without returns all requests but those of one ActionSet.
func (q Queue) Without(uid string) []Request {
	return slices.DeleteFunc(slices.Clone(q.Requests), func(c Request) bool { return c.UID == uid })
}

// Parse reads a lock from its ConfigMap.
func Parse(stored *corev1.ConfigMap) (Queue, error) {
	queue := Queue{stored: stored}
	if text := stored.Data[requestsKey]; text != "" {
		if err := json.Unmarshal([]byte(text), &queue.Requests); err != nil {
			return queue, fmt.Errorf("the ConfigMap %s/%s, which holds locks, is not valid (%w); delete it once no work is running", stored.Namespace, stored.Name, err)
		}
	}
	return queue, nil
}

// Read returns a lock's queue, which is empty if the lock was never used. To decide who gets the lock, the reader must not be a cache.
func Read(ctx context.Context, reader client.Reader, namespace, name string) (Queue, error) {
	stored := &corev1.ConfigMap{}
	stored.Namespace = namespace
	stored.Name = name
	stored.Labels = map[string]string{installation.StateLabel: LabelValue}
	if err := reader.Get(ctx, client.ObjectKeyFromObject(stored), stored); client.IgnoreNotFound(err) != nil {
		return Queue{}, err
	}
	return Parse(stored)
}

// Write replaces the requests, and fails if the lock has changed since it was read.
func (q Queue) Write(ctx context.Context, c client.Client, requests []Request) error {
	if slices.EqualFunc(requests, q.Requests, Request.Equal) {
		return nil
	}
	data, err := json.Marshal(requests)
	if err != nil {
		return err
	}
	stored := q.stored.DeepCopy()
	stored.Data = map[string]string{requestsKey: string(data)}
	if stored.ResourceVersion == "" {
		return c.Create(ctx, stored)
	}
	return c.Update(ctx, stored)
}

// Equal reports whether two requests are the same.
func (c Request) Equal(other Request) bool {
	return c.UID == other.UID && c.Use == other.Use && c.State == other.State
}
