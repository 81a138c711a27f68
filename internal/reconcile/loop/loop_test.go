package loop

import (
	"context"
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/internal/testkit"
)

func TestALastingStaleErrorBacksOffAndIsReported(t *testing.T) {
	var resource schema.GroupResource
	for _, stale := range []error{apierrors.NewNotFound(resource, "a"), apierrors.NewAlreadyExists(resource, "a"), apierrors.NewConflict(resource, "a", errors.New("changed"))} {
		answer := stale
		controller := RetryStale(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) { return reconcile.Result{}, answer }))
		for range 2 {
			answer = stale
			for attempt := range quietRetries {
				result, err := controller.Reconcile(t.Context(), Request("", "a"))
				testkit.Must(t, err)
				testkit.Equal(t, result.RequeueAfter, 5*time.Millisecond<<attempt)
			}
			_, err := controller.Reconcile(t.Context(), Request("", "a"))
			testkit.Equal(t, errors.Is(err, stale), true)

			// A pass that succeeds starts the count again.
			answer = nil
			_, err = controller.Reconcile(t.Context(), Request("", "a"))
			testkit.Must(t, err)
		}
	}
}
