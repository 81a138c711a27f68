package volume

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/worker"
)

// A snapshot lacks what the node has only cached, so each PVC is flushed before the cut.
// The application's own container does that where it can, which saves the start of a pod. Otherwise a worker does.

// syncPatience is how long a reconcile waits for sync. One that takes longer goes on while the worker starts.
const syncPatience = 3 * time.Second

// syncCall is one run of sync, for the file system at a path in a container.
type syncCall struct {
	target protocol.ExecTarget
	path   string
}

// FlushByExec runs sync for a batch of PVCs, on each node where a pod writes to them. After an error, a worker has to flush them.
func (t Target) FlushByExec(ctx context.Context, batch []string) error {
	executor, able := t.API.(account.Executor)
	if !able {
		return fmt.Errorf("a %T cannot exec", t.API)
	}
	inventory, err := workload.Survey(ctx, t.API, t.Namespace)
	if err != nil {
		return err
	}
	var calls []syncCall
	for _, pvc := range batch {
		more, err := syncCallsFor(inventory, pvc)
		if err != nil {
			return err
		}
		calls = append(calls, more...)
	}
	ctx, cancel := context.WithTimeout(ctx, syncPatience)
	defer cancel()
	var group errgroup.Group
	for _, call := range calls {
		// A sync that is too old for -f either fails, or ignores its arguments and flushes all file systems.
		group.Go(func() error { return executor.Exec(ctx, call.target, []string{"sync", "-f", call.path}) })
	}
	return group.Wait()
}

// syncCallsFor returns one call for each node that may have cached writes to a PVC.
func syncCallsFor(inventory *workload.Inventory, pvc string) (calls []syncCall, _ error) {
	writers := writersOf(inventory, pvc)
	if len(writers) == 0 {
		return nil, fmt.Errorf("no pod writes to the PVC %s", pvc)
	}
	covered := map[string]bool{}
	for _, pod := range workload.Running(writers) {
		if call, found := syncCallIn(&pod, pvc); found && !covered[pod.Spec.NodeName] {
			covered[pod.Spec.NodeName] = true
			calls = append(calls, call)
		}
	}
	for _, pod := range writers {
		if !covered[pod.Spec.NodeName] {
			return nil, fmt.Errorf("no container on the node %s can flush the PVC %s", pod.Spec.NodeName, pvc)
		}
	}
	return calls, nil
}

// syncCallIn finds a container of the pod that has the PVC's file system. A block device has none.
// A RuntimeClass may mean a sandbox, whose sync need not reach the node's cache.
func syncCallIn(pod *corev1.Pod, pvc string) (_ syncCall, found bool) {
	if pod.Spec.RuntimeClassName != nil {
		return syncCall{}, false
	}
	for _, container := range pod.Spec.Containers {
		for _, mount := range container.VolumeMounts {
			isMounted := func(v corev1.Volume) bool { return v.Name == mount.Name && writesTo(v, pvc) }
			if !mount.ReadOnly && slices.ContainsFunc(pod.Spec.Volumes, isMounted) {
				target := protocol.ExecTarget{Namespace: pod.Namespace, Pod: pod.Name, Container: container.Name}
				return syncCall{target: target, path: path.Join("/", mount.MountPath)}, true
			}
		}
	}
	return syncCall{}, false
}

// BuildFlushJob has a worker on the node of a batch's pods write the cached data of its PVCs to the disk.
func (t Target) BuildFlushJob(ctx context.Context, batch []string, spec *worker.Spec) error {
	_, err := t.buildFlusher(ctx, batch, spec)
	return err
}

func (t Target) buildFlusher(ctx context.Context, batch []string, spec *worker.Spec) (reader, error) {
	r, err := t.buildReader(ctx, batch, spec)
	if r.holder != "" {
		spec.Pod.Mounts = nil // it then flushes all of the node's file systems
	}
	spec.Operation, spec.Pod.Yields = protocol.FlushVolume, true
	withoutRepository(spec)
	return r, err
}
