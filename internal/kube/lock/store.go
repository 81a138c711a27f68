package gate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/kube/installation"
)

// State is the value of installation.StateLabel on the ConfigMaps that are gates.
const State = "gate"

const claimsKey = "claims"

// Targets is the one gate for all targets, which claims tell apart by scope.
const Targets = "gate-targets"

// ForRepository names the gate of a repository.
func ForRepository(id string) string { return fmt.Sprintf("gate-repository-%.32s", id) }

// Gate is the claims on one gate, as read at one moment.
type Gate struct {
	Claims []Claim
	stored *corev1.ConfigMap
}

// Name is the gate's name.
func (g Gate) Name() string { return g.stored.Name }

// Of returns the claims of one ActionSet.
func (g Gate) Of(uid string) []Claim {
	return slices.DeleteFunc(slices.Clone(g.Claims), func(c Claim) bool { return c.UID != uid })
}

// Without returns all claims but those of one ActionSet.
func (g Gate) Without(uid string) []Claim {
	return slices.DeleteFunc(slices.Clone(g.Claims), func(c Claim) bool { return c.UID == uid })
}

// Parse reads a gate from its ConfigMap.
func Parse(stored *corev1.ConfigMap) (Gate, error) {
	gate := Gate{stored: stored}
	if text := stored.Data[claimsKey]; text != "" {
		if err := json.Unmarshal([]byte(text), &gate.Claims); err != nil {
			return gate, fmt.Errorf("the gate %s/%s is not valid (%w); delete it once no work is running", stored.Namespace, stored.Name, err)
		}
	}
	return gate, nil
}

// Read returns a gate. One that was never used has no claims. To decide who passes, the reader must not be a cache.
func Read(ctx context.Context, reader client.Reader, namespace, name string) (Gate, error) {
	stored := &corev1.ConfigMap{}
	stored.Namespace, stored.Name, stored.Labels = namespace, name, map[string]string{installation.StateLabel: State}
	if err := reader.Get(ctx, client.ObjectKeyFromObject(stored), stored); client.IgnoreNotFound(err) != nil {
		return Gate{}, err
	}
	return Parse(stored)
}

// Write replaces the claims, and fails if the gate has changed since it was read.
func (g Gate) Write(ctx context.Context, c client.Client, claims []Claim) error {
	if slices.EqualFunc(claims, g.Claims, Claim.Equal) {
		return nil
	}
	data, err := json.Marshal(claims)
	if err != nil {
		return err
	}
	stored := g.stored.DeepCopy()
	stored.Data = map[string]string{claimsKey: string(data)}
	if stored.ResourceVersion == "" {
		return c.Create(ctx, stored)
	}
	return c.Update(ctx, stored)
}

// Equal reports whether two claims are the same.
func (c Claim) Equal(other Claim) bool {
	return c.UID == other.UID && c.Use == other.Use && c.Stage == other.Stage
}
