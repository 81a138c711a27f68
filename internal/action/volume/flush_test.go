package volume

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/testkit"
)

// execRecorder notes each exec. One in the pod "distroless" fails.
type execRecorder struct {
	client.Client
	mu  sync.Mutex
	ran []string
}

func (r *execRecorder) Exec(_ context.Context, in protocol.ExecTarget, words []string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if in.Pod == "distroless" {
		return errors.New("there is no such program")
	}
	r.ran = append(r.ran, in.Pod+"/"+in.Container+": "+strings.Join(words, " "))
	return nil
}

func TestExecFlushesOnEachNodeOrLeavesThatToAWorker(t *testing.T) {
	const (
		mounted = "containers: [{name: proxy}, {name: app, volumeMounts: [{name: v, mountPath: /srv}]}]"
		device  = "containers: [{name: app, volumeDevices: [{name: v, devicePath: /dev/v}]}]"
		layout  = "{spec: {nodeName: %s, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], %s}, status: {phase: %s}}"
	)
	pod := func(name, node, spec string, phase corev1.PodPhase) client.Object {
		return parse(&corev1.Pod{}, name, fmt.Sprintf(layout, node, spec, phase))
	}
	running := func(name, node string) client.Object { return pod(name, node, mounted, corev1.PodRunning) }
	for name, c := range map[string]struct {
		pods []client.Object
		// want is nil if a worker has to flush.
		want []string
	}{
		"one sync serves a node": {
			pods: []client.Object{running("a", "one"), running("b", "one"), pod("c", "one", mounted, corev1.PodPending)},
			want: []string{"a/app: sync -f /srv"},
		},
		"each node has its own cache": {
			pods: []client.Object{running("a", "one"), running("b", "two")},
			want: []string{"a/app: sync -f /srv", "b/app: sync -f /srv"},
		},
		"no pod has the PVC":             {},
		"a node has only a starting pod": {pods: []client.Object{running("a", "one"), pod("b", "two", mounted, corev1.PodPending)}},
		"one image has no sync":          {pods: []client.Object{running("a", "one"), running("distroless", "two")}},
		"the PVC is a block device":      {pods: []client.Object{pod("a", "one", device, corev1.PodRunning)}},
		"the pod may be in a sandbox":    {pods: []client.Object{pod("a", "one", mounted+", runtimeClassName: kata", corev1.PodRunning)}},
	} {
		t.Run(name, func(t *testing.T) {
			on := target("pvc/data", append(c.pods, pvc("data", ""))...)
			recorder := &execRecorder{Client: on.API}
			on.API = recorder
			err := on.FlushByExec(t.Context(), []string{"data"})
			if c.want == nil {
				testkit.Equal(t, err != nil, true)
				return
			}
			testkit.Must(t, err)
			testkit.Equal(t, slices.Sorted(slices.Values(recorder.ran)), c.want)
		})
	}
}
