package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/report/overview"
)

// readyCondition returns the condition Ready of a status.
func readyCondition(status *v1alpha1.CommonStatus) metav1.Condition {
	return overview.Condition(status, v1alpha1.ConditionReady)
}

// conditionError returns an error with a condition's reason and message.
func conditionError(condition *metav1.Condition) error {
	return errs.New(errs.Reason(condition.Reason), "%s", condition.Message)
}

// isLongRunning reports whether creating or deleting an object of a kind is work that can wait, or fail.
func isLongRunning(kind string) bool {
	return kind == kindModule || kind == kindStack || kind == v1alpha1.KindServer
}

// progressReporter returns a function that prints what a Module, Stack or Server is doing, whenever that changes.
func (a *app) progressReporter(object client.Object) func(*v1alpha1.CommonStatus) {
	var last string
	named := nameOf(object)
	return func(status *v1alpha1.CommonStatus) {
		ready := readyCondition(status)
		if isLongRunning(named.kind.Kind) && ready.Status == metav1.ConditionUnknown && ready.Message != last {
			last = ready.Message
			a.infof("%s: %s", named, last)
		}
	}
}

// annotate sets one annotation of an object.
func (a *app) annotate(ctx context.Context, object client.Object, key, value string) error {
	before, _ := object.DeepCopyObject().(client.Object)
	object.SetAnnotations(merged(object.GetAnnotations(), map[string]string{key: value}))
	return a.api.Patch(ctx, object, client.MergeFrom(before))
}

// refuseBudgets fails if a flag that only an ActionSet takes was given for another kind.
func refuseBudgets(cmd *cobra.Command, kind string) error {
	for _, name := range []string{"name", "timeout", "cleanup-timeout", "pickup-timeout"} {
		if cmd.Flags().Changed(name) {
			return usagef("--%s is for an ActionSet; a %s has its budgets in its spec", name, kind)
		}
	}
	return nil
}

// retryToken returns a new value for an annotation that asks for a retry or a rollback.
func retryToken() string { return time.Now().UTC().Format(time.RFC3339) + "-" + rand.String(4) }

// interruptObject interrupts a Module or a Server, whose controller removes the annotation once it has acted on it.
func (a *app) interruptObject(ctx context.Context, object client.Object, wait bool) error {
	err := a.annotate(ctx, object, v1alpha1.AnnotationOperation, v1alpha1.OperationInterrupt)
	if err == nil && wait {
		err = a.watch(ctx, object, func() bool { return object.GetAnnotations()[v1alpha1.AnnotationOperation] == "" })
	}
	if err == nil {
		a.printf("%s interrupted", nameOf(object))
	}
	return err
}

// awaitGone waits until a deleted object is gone. The deletion of some kinds may have to wait for a person, or fail.
func (a *app) awaitGone(ctx context.Context, object client.Object) error {
	var failure error
	report := a.progressReporter(object)
	err := a.watch(ctx, object, func() bool {
		var seen struct {
			Status v1alpha1.CommonStatus `json:"status"`
		}
		if content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object); err == nil {
			_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &seen) // it came from the server
		}
		if object.GetDeletionTimestamp() == nil || seen.Status.ObservedGeneration != object.GetGeneration() {
			return false
		}
		report(&seen.Status)
		kind := kindOf(object).Kind
		ready := readyCondition(&seen.Status)
		if isLongRunning(kind) && ready.Status == metav1.ConditionFalse {
			failure = errs.New(errs.Reason(ready.Reason), "%s; mend that and run `belay retry` for the %s, or set its deletionPolicy to Orphan", ready.Message, strings.Replace(kind, kindStack, kindModule, 1))
		}
		return failure != nil
	})
	if errors.Is(err, errGone) {
		return nil
	}
	return cmp.Or(err, failure)
}
