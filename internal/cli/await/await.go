// Package await waits for the operator to act on an object, and prints meanwhile what the object is waiting for.
package await

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/report/overview"
)

// Delete deletes an object and, if wait is set, waits until it is gone.
func Delete(ctx context.Context, e *env.Env, object client.Object, wait bool) error {
	if err := e.API.Delete(ctx, object); err != nil || !wait {
		return client.IgnoreNotFound(err)
	}
	return Gone(ctx, e, object)
}

// ErrWaitTimeout is the cause of a context that `belay wait --timeout` has ended.
var ErrWaitTimeout = errors.New("the wait timed out")

// StoppedWaiting returns the error for a wait whose context has ended, by a timeout or by a signal.
func StoppedWaiting(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), ErrWaitTimeout) {
		return ErrWaitTimeout
	}
	return errors.New("stopped following")
}

// StatusOf returns the part of an object's status that all kinds share. The object may be unstructured.
func StatusOf(object client.Object) *v1alpha1.CommonStatus {
	var seen struct {
		Status v1alpha1.CommonStatus `json:"status"`
	}
	if content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object); err == nil {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &seen) // it came from the server
	}
	return &seen.Status
}

// ReadyCondition returns the condition Ready of a status.
func ReadyCondition(status *v1alpha1.CommonStatus) metav1.Condition {
	return overview.Condition(status, v1alpha1.ConditionReady)
}

// ConditionError returns an error with a condition's reason and message.
func ConditionError(condition *metav1.Condition) error {
	return errs.New(errs.Reason(condition.Reason), "%s", condition.Message)
}

// IsLongRunning reports whether creating or deleting an object of a kind is work that can wait, or fail.
func IsLongRunning(kind string) bool {
	return kind == cmdline.KindModule || kind == cmdline.KindStack || kind == v1alpha1.KindServer
}

// ProgressReporter returns a function that prints what a Module, Stack or Server is doing, whenever that changes.
func ProgressReporter(e *env.Env, object client.Object) func(*v1alpha1.CommonStatus) {
	var last string
	named := cmdline.NameOf(object)
	return func(status *v1alpha1.CommonStatus) {
		ready := ReadyCondition(status)
		if IsLongRunning(named.Kind.Kind) && ready.Status == metav1.ConditionUnknown && ready.Message != last {
			last = ready.Message
			e.Infof("%s: %s", named, last)
		}
	}
}

// RetryToken returns a new value for an annotation that asks for a retry or a rollback.
func RetryToken() string { return time.Now().UTC().Format(time.RFC3339) + "-" + rand.String(4) }

// Interrupt interrupts a Module or a Server, whose controller removes the annotation once it has acted on it.
func Interrupt(ctx context.Context, e *env.Env, object client.Object, wait bool) error {
	err := e.Annotate(ctx, object, v1alpha1.AnnotationOperation, v1alpha1.OperationInterrupt)
	if err == nil && wait {
		err = e.Watch(ctx, object, func() bool { return object.GetAnnotations()[v1alpha1.AnnotationOperation] == "" })
	}
	if err == nil {
		e.Printf("%s interrupted", cmdline.NameOf(object))
	}
	return err
}

// Gone waits until a deleted object is gone. The deletion of some kinds may have to wait for a person, or fail.
func Gone(ctx context.Context, e *env.Env, object client.Object) error {
	var failure error
	report := ProgressReporter(e, object)
	err := e.Watch(ctx, object, func() bool {
		status := StatusOf(object)
		if object.GetDeletionTimestamp() == nil || status.ObservedGeneration != object.GetGeneration() {
			return false
		}
		report(status)
		if held := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionHoldsTarget); held != nil && !released(object) {
			failure = ConditionError(held)
		}
		kind := cmdline.KindOf(object).Kind
		ready := ReadyCondition(status)
		if IsLongRunning(kind) && ready.Status == metav1.ConditionFalse {
			failure = errs.New(errs.Reason(ready.Reason), "%s; mend that and run `belay retry` for the %s, or set its deletionPolicy to Orphan",
				ready.Message, strings.Replace(kind, cmdline.KindStack, cmdline.KindModule, 1))
		}
		return failure != nil
	})
	if errors.Is(err, env.ErrGone) {
		return nil
	}
	return cmp.Or(err, failure)
}

func released(object client.Object) bool {
	return object.GetAnnotations()[v1alpha1.AnnotationOperation] == v1alpha1.OperationRelease
}

// Ready waits until the object's current spec is ready or has failed.
func Ready(ctx context.Context, e *env.Env, object client.Object) error {
	var ready *metav1.Condition
	reportWait := WorkerWaitReporter(e)
	reportProgress := ProgressReporter(e, object)
	reacted := func() bool { return len(StatusOf(object).Conditions) > 0 }
	err := Operator(ctx, e, object, reacted, func() bool {
		if repository, ok := object.(*v1alpha1.Repository); ok {
			reportWait(repository.Status.Access.Waiting)
		}
		status := StatusOf(object)
		reportProgress(status)
		ready = meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
		return ready != nil && ready.ObservedGeneration == object.GetGeneration() && ready.Status != metav1.ConditionUnknown
	})
	if ctx.Err() != nil {
		return fmt.Errorf("%w, and %s is not ready yet", StoppedWaiting(ctx), object.GetName())
	}
	if err == nil && ready.Status == metav1.ConditionFalse {
		return ConditionError(ready)
	}
	return err
}
