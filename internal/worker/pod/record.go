package pod

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/worker"
)

const (
	recordKey = "worker.json"
	logKey    = "log.json.gz"
	endingKey = "ending.json.gz"
)

// record is what outlasts a worker's pod, in a ConfigMap of the owner's namespace.
type record struct {
	Namespace  string             `json:"namespace"`
	PodUID     types.UID          `json:"podUID"`
	Repository *metav1.ObjectMeta `json:"repository,omitempty"`
	StoppedAt  time.Time          `json:"stoppedAt,omitzero"`
	// Yields and StartBy are as in worker.Pod.
	Yields  bool      `json:"yields,omitempty"`
	StartBy time.Time `json:"startBy,omitzero"`
	// Ending is set once the worker has ended. Lost means that the operator made up the Ending, for lack of the agent's.
	Ending *protocol.Ending `json:"-"`
	Lost   bool             `json:"lost,omitempty"`
	Log    protocol.Excerpt `json:"-"`

	stored *corev1.ConfigMap
}

// nameOf names a worker's pod, Secret and record alike.
func nameOf(id worker.ID) string {
	owner := strings.TrimRight(fmt.Sprintf("%.40s", strings.ReplaceAll(id.Owner.Name, ".", "-")), "-")
	return fmt.Sprintf("belay-%s-%.5x", owner, sha256.Sum256([]byte(id.Owner.UID+"/"+id.Step)))
}

func metaOf(id worker.ID, namespace string, unowned bool) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: nameOf(id), Labels: map[string]string{
		"app.kubernetes.io/managed-by": "belay", "app.kubernetes.io/component": "worker", v1alpha1.LabelWorker: id.Owner.UID,
	}}
	if !unowned && namespace == id.Owner.Namespace {
		meta.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: id.Owner.Kind, Name: id.Owner.Name, UID: types.UID(id.Owner.UID),
			Controller: new(true), // or a drain would refuse the node
		}}
	}
	return meta
}

// readRecord returns nil for a worker that has none.
func readRecord(ctx context.Context, c client.Reader, id worker.ID) (*record, error) {
	stored := &corev1.ConfigMap{}
	err := c.Get(ctx, client.ObjectKey{Namespace: id.Owner.Namespace, Name: nameOf(id)}, stored)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return parseRecord(stored)
}

func parseRecord(stored *corev1.ConfigMap) (*record, error) {
	r := &record{stored: stored}
	err := json.Unmarshal([]byte(stored.Data[recordKey]), r)
	if packed := stored.BinaryData[endingKey]; err == nil && packed != nil {
		r.Ending, err = protocol.Unpack[*protocol.Ending](packed)
		r.Log, _ = protocol.Unpack[protocol.Excerpt](stored.BinaryData[logKey]) // the result counts without it
	}
	if err != nil || r.Namespace == "" {
		return nil, errs.New(errs.WorkerLost, "the ConfigMap %s, which tracks its worker, was changed; run it again with `belay retry`", stored.Name)
	}
	return r, nil
}

func (r *record) write(ctx context.Context, c client.Writer) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	r.stored.Data = map[string]string{recordKey: string(text)}
	if r.Ending != nil {
		r.stored.BinaryData = map[string][]byte{endingKey: protocol.Pack(r.Ending), logKey: protocol.Pack(r.Log)}
	}
	if r.stored.ResourceVersion == "" {
		return c.Create(ctx, r.stored)
	}
	return c.Update(ctx, r.stored)
}

// updateRecord changes a record that has no result yet, and returns it as it then stands, or nil if it is gone.
func updateRecord(ctx context.Context, c client.Client, id worker.ID, change func(*record)) (current *record, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if current, err = readRecord(ctx, c, id); err != nil || current == nil || current.Ending != nil {
			return err
		}
		change(current)
		return current.write(ctx, c)
	})
	return current, err
}

func (r *record) objectMeta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: r.Namespace, Name: r.stored.Name}
}

func (r *record) pod() *corev1.Pod { return &corev1.Pod{ObjectMeta: r.objectMeta()} }

func (r *record) secret() *corev1.Secret { return &corev1.Secret{ObjectMeta: r.objectMeta()} }

// observation describes a worker that has ended.
func (r *record) observation() worker.Observation {
	seen := worker.Observation{
		State: worker.Finished, Result: r.Ending.Result, Progress: r.Ending.Result.Progress, StoppedAt: r.StoppedAt, Overwriting: r.Ending.Overwriting,
	}
	if r.Lost {
		seen.State = worker.Lost
	}
	return seen
}
