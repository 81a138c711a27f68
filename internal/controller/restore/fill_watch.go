package restore

import (
	"context"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/reconcile/loop"
)

// pvcWatches wakes a Restore when one of its PVCs changes. Each Restore watches its own namespace as its own ServiceAccount,
// so that the operator needs no right to read PVCs.
type pvcWatches struct {
	loop.Waker
	mu      sync.Mutex
	running map[client.ObjectKey]*pvcWatch
}

type pvcWatch struct {
	as   account.Account
	stop context.CancelFunc
}

// rewatchPause is the least time between two watches. A ServiceAccount that may not watch polls at this interval.
const rewatchPause = 5 * time.Second

// ensure starts the watch of a Restore unless it is running.
func (w *pvcWatches) ensure(env loop.Env, object *v1alpha1.Restore, as account.Account) {
	key := client.ObjectKeyFromObject(object)
	w.mu.Lock()
	defer w.mu.Unlock()
	if old := w.running[key]; old != nil && old.as == as {
		return
	} else if old != nil {
		old.stop()
	}
	ctx, stop := context.WithCancel(w.Lifetime)
	w.running[key] = &pvcWatch{as: as, stop: stop}
	go func() {
		for {
			pause := env.Clock.After(rewatchPause)
			w.watch(ctx, env, key, as)
			select {
			case <-ctx.Done():
				return
			case <-pause:
				w.Wake(key)
			}
		}
	}()
}

// forget ends the watch of a Restore.
func (w *pvcWatches) forget(key client.ObjectKey) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if old := w.running[key]; old != nil {
		old.stop()
		delete(w.running, key)
	}
}

// watch returns when the watch ends or is refused. The reconcile that follows meets the same refusal, and reports it.
func (w *pvcWatches) watch(ctx context.Context, env loop.Env, key client.ObjectKey, as account.Account) {
	session, err := env.Sessions(as)
	if err != nil {
		return
	}
	// The version 0 begins with the PVCs that exist, so none is missed that was created since the last reconcile.
	changes, err := session.Core.PersistentVolumeClaims(key.Namespace).Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		pvc, isPVC := change.Object.(*corev1.PersistentVolumeClaim)
		if isPVC && (v1alpha1.RestoreNamedBy(&pvc.Spec) == key.Name || strings.HasPrefix(pvc.Name, volume.TemporaryName(""))) {
			w.Wake(key)
		}
	}
}
