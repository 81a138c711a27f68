// Package looptest runs a controller's passes by hand, against a real API server, with a steered clock and faults.
package looptest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/internal/reconcile/loop"
)

var errInjected = errors.New("injected")

// World is one test's share of the server: the namespaces whose names begin with Namespace.
type World struct {
	*testing.T
	Namespace string
	Clock     *clocktesting.FakeClock
	// Writes counts the controller's. The one numbered FailAt fails: before it arrives or, with LoseReply, after.
	Writes, FailAt int
	LoseReply      bool

	api     client.WithWatch
	indexes []loop.Index
}

// NewWorld begins at the first midnight after the server's own time, which stamps an object's creation.
func NewWorld(t *testing.T, api client.WithWatch, indexes ...loop.Index) *World {
	t.Parallel()
	midnight := time.Now().UTC().Truncate(24 * time.Hour).Add(24 * time.Hour)
	return &World{T: t, Namespace: rand.String(12), Clock: clocktesting.NewFakeClock(midnight), api: api, indexes: slices.Concat(loop.Indexes, indexes)}
}

func (w *World) write(do func() error) error {
	if w.Writes++; w.Writes != w.FailAt {
		return do()
	}
	if w.LoseReply {
		_ = do()
	}
	return errInjected
}

// list does what the cache's indexes do.
func (w *World) list(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
	given := (&client.ListOptions{}).ApplyOptions(options)
	wanted := given.FieldSelector.Requirements()[0]
	index := w.indexes[slices.IndexFunc(w.indexes, func(index loop.Index) bool { return index.Name == wanted.Field })]
	if err := c.List(ctx, list, client.InNamespace(given.Namespace)); err != nil {
		return err
	}
	items, err := meta.ExtractList(list)
	return errors.Join(err, meta.SetList(list, slices.DeleteFunc(items, func(item runtime.Object) bool {
		object, _ := item.(client.Object)
		return !strings.HasPrefix(object.GetNamespace(), w.Namespace) || !slices.Contains(index.Keys(object), wanted.Value)
	})))
}

// Env is what a controller of the world works with.
func (w *World) Env() loop.Env {
	faulty := interceptor.NewClient(w.api, interceptor.Funcs{
		List: w.list,
		Create: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.CreateOption) error {
			return w.write(func() error { return c.Create(ctx, o) })
		},
		Update: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.UpdateOption) error {
			return w.write(func() error { return c.Update(ctx, o) })
		},
		SubResourceUpdate: func(ctx context.Context, c client.Client, _ string, o client.Object, _ ...client.SubResourceUpdateOption) error {
			return w.write(func() error { return c.Status().Update(ctx, o) })
		},
	})
	return loop.Env{Client: faulty, Cache: faulty, Events: &record.FakeRecorder{}, Clock: w.Clock, Namespace: w.Namespace}
}

// Remove deletes an object, and lets go of it as its controller would.
func (w *World) Remove(object client.Object) {
	w.Helper()
	object.SetFinalizers(nil)
	if err := errors.Join(w.api.Update(w.Context(), object), w.api.Delete(w.Context(), object)); err != nil {
		w.Fatal(err)
	}
}

// Settle makes passes until one waits. Each is by a new controller, as after a restart.
func (w *World) Settle(request reconcile.Request, controller func() reconcile.Reconciler) {
	w.Helper()
	for range 50 {
		result, err := loop.RetryStale(controller()).Reconcile(w.Context(), request)
		if err != nil && !errors.Is(err, errInjected) {
			w.Fatal(err)
		}
		if err == nil && (result.RequeueAfter == 0 || result.RequeueAfter > 5*time.Millisecond) {
			return
		}
	}
	w.Fatal("the passes do not end")
}
