package repostate

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/installation"
)

// LabelValue is the value of installation.StateLabel on the ConfigMaps that hold a State.
const LabelValue = "ledger"

const (
	namePrefix = "ledger-"
	dataKey    = "ledger"
)

// IDOf returns the short id of the repository whose State an object holds, or "" if it holds none.
func IDOf(object client.Object) string {
	if object.GetLabels()[installation.StateLabel] != LabelValue {
		return ""
	}
	return strings.TrimPrefix(object.GetName(), namePrefix)
}

// Stored is a State together with the ConfigMap that it was read from.
type Stored struct {
	State
	object *corev1.ConfigMap
}

// Read returns the State of a repository id. A State that was never written is empty.
func Read(ctx context.Context, reader client.Reader, namespace, id string) (*Stored, error) {
	object := &corev1.ConfigMap{}
	object.Namespace = namespace
	object.Name = namePrefix + v1alpha1.ShortID(id)
	object.Labels = map[string]string{installation.StateLabel: LabelValue}
	if err := reader.Get(ctx, client.ObjectKeyFromObject(object), object); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	return Parse(object)
}

// Parse reads a State from its ConfigMap.
func Parse(object *corev1.ConfigMap) (*Stored, error) {
	stored := &Stored{object: object}
	if text := object.Data[dataKey]; text != "" {
		if err := json.Unmarshal([]byte(text), &stored.State); err != nil {
			return nil, fmt.Errorf("the ConfigMap %s/%s is not valid (%w); delete it, then run `belay check --read-data`", object.Namespace, object.Name, err)
		}
	}
	return stored, nil
}

// Text returns the State as it is stored.
func (s *State) Text() string {
	data, _ := json.Marshal(s) // its fields always encode
	if string(data) == "{}" {
		return ""
	}
	return string(data)
}

// Write stores any change, and fails if the ConfigMap has changed since it was read. An empty State deletes the ConfigMap.
func (s *Stored) Write(ctx context.Context, c client.Client) error {
	text := s.Text()
	object := s.object.DeepCopy()
	object.Data = map[string]string{dataKey: text}
	switch {
	case text == s.object.Data[dataKey]:
		return nil
	case text == "":
		return c.Delete(ctx, object, client.Preconditions{ResourceVersion: &object.ResourceVersion})
	case object.ResourceVersion == "":
		return c.Create(ctx, object)
	}
	return c.Update(ctx, object)
}
