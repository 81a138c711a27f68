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

// LabelValue is the value of installation.StateLabel on the ConfigMaps that are gates.
const LabelValue = "gate"

const requestsKey = "claims"

// Targets is the one gate for all targets, which claims tell apart by scope.
const Targets = "gate-targets"

// ForRepository names the gate of a repository.
func ForRepository(id string) string { return fmt.Sprintf("gate-repository-%.32s", id) }

// Queue is the claims on one gate, as read at one moment.
type Queue struct {
	Requests []Request
	stored   *corev1.ConfigMap
}

// Name is the gate's name.
func (g Queue) Name() string { return g.stored.Name }

// Of returns the claims of one ActionSet.
func (g Queue) Of(uid string) []Request {
	return slices.DeleteFunc(slices.Clone(g.Requests), func(c Request) bool { return c.UID != uid })
}

// Without returns all claims but those of one ActionSet.
func (g Queue) Without(uid string) []Request {
	return slices.DeleteFunc(slices.Clone(g.Requests), func(c Request) bool { return c.UID == uid })
}

// Parse reads a gate from its ConfigMap.
func Parse(stored *corev1.ConfigMap) (Queue, error) {
	gate := Queue{stored: stored}
	if text := stored.Data[requestsKey]; text != "" {
		if err := json.Unmarshal([]byte(text), &gate.Requests); err != nil {
			return gate, fmt.Errorf("the gate %s/%s is not valid (%w); delete it once no work is running", stored.Namespace, stored.Name, err)
		}
	}
	return gate, nil
}

// Read returns a gate. One that was never used has no claims. To decide who passes, the reader must not be a cache.
func Read(ctx context.Context, reader client.Reader, namespace, name string) (Queue, error) {
	stored := &corev1.ConfigMap{}
	stored.Namespace, stored.Name, stored.Labels = namespace, name, map[string]string{installation.StateLabel: LabelValue}
	if err := reader.Get(ctx, client.ObjectKeyFromObject(stored), stored); client.IgnoreNotFound(err) != nil {
		return Queue{}, err
	}
	return Parse(stored)
}

// Write replaces the claims, and fails if the gate has changed since it was read.
func (g Queue) Write(ctx context.Context, c client.Client, claims []Request) error {
	if slices.EqualFunc(claims, g.Requests, Request.Equal) {
		return nil
	}
	data, err := json.Marshal(claims)
	if err != nil {
		return err
	}
	stored := g.stored.DeepCopy()
	stored.Data = map[string]string{requestsKey: string(data)}
	if stored.ResourceVersion == "" {
		return c.Create(ctx, stored)
	}
	return c.Update(ctx, stored)
}

// Equal reports whether two claims are the same.
func (c Request) Equal(other Request) bool {
	return c.UID == other.UID && c.Use == other.Use && c.State == other.State
}
