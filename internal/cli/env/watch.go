package env

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/cli/cmdline"
)

// ErrGone means that an object was deleted while it was watched.
var ErrGone = errors.New("was deleted")

// Watch keeps object up to date until done returns true, across restarts of the daemon.
func (e *Env) Watch(ctx context.Context, object client.Object, done func() bool) error {
	for !done() {
		if finished, err := e.watchOnce(ctx, object, done); finished || err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(100 * time.Millisecond):
		}
	}
	return nil
}

// watchOnce lists and watches an object once. It returns neither true nor an error when the daemon went away.
func (e *Env) watchOnce(ctx context.Context, object client.Object, done func() bool) (bool, error) {
	kind := cmdline.KindOf(object)
	uid := object.GetUID()
	gone := fmt.Errorf("%s/%s %w", kind.Singular(), object.GetName(), ErrGone)
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	only := []client.ListOption{client.InNamespace(object.GetNamespace()), client.MatchingFields{"metadata.name": object.GetName()}}
	if err := e.API.List(ctx, list, only...); err != nil {
		return false, permanentOnly(err)
	}
	if len(list.Items) == 0 || list.Items[0].GetUID() != uid {
		return false, gone
	}
	take := func(seen *unstructured.Unstructured) (bool, error) {
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(seen.Object, object)
		return err == nil && done(), err
	}
	if finished, err := take(&list.Items[0]); finished || err != nil {
		return finished, err
	}
	changes, err := e.API.Watch(ctx, list, append(only, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})...)
	if err != nil {
		return false, permanentOnly(err)
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		seen, ok := change.Object.(*unstructured.Unstructured)
		if !ok || change.Type == watch.Error {
			break
		}
		if finished, err := take(seen); finished || err != nil {
			return finished, err
		}
		if change.Type == watch.Deleted {
			return false, gone
		}
	}
	return false, nil
}

// permanentOnly returns nil for the errors of a daemon that is starting, leaving or dying, and any permanent error as it is.
func permanentOnly(err error) error {
	if _, revival := errors.AsType[restartError](err); revival || apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		return err
	}
	return nil
}
