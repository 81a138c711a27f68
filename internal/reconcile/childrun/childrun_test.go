package childrun

import (
	"context"
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/runqueue"
	"belay.dev/belay/internal/testkit"
)

func TestStateOfARun(t *testing.T) {
	type state struct{ Active, NeedsFreshParent, NeedsCreate, Unrecorded, Finished, Deleted bool }
	key := client.ObjectKey{Namespace: "shop", Name: "nightly"}
	running := &v1alpha1.ActionSet{}
	failed := &v1alpha1.ActionSet{Status: v1alpha1.ActionSetStatus{State: v1alpha1.StateFailed}}
	for name, test := range map[string]struct {
		run  Run
		want state
	}{
		"no run":                     {Run{}, state{}},
		"named":                      {Run{key, false, nil}, state{Active: true, NeedsFreshParent: true, NeedsCreate: true}},
		"created before a crash":     {Run{key, false, running}, state{Active: true, NeedsFreshParent: true, Unrecorded: true}},
		"finished during a downtime": {Run{key, false, failed}, state{Active: true, NeedsFreshParent: true, Unrecorded: true, Finished: true}},
		"running":                    {Run{key, true, running}, state{Active: true}},
		"finished":                   {Run{key, true, failed}, state{Active: true, Finished: true}},
		"deleted":                    {Run{key, true, nil}, state{Active: true, Deleted: true}},
	} {
		t.Run(name, func(t *testing.T) {
			r := test.run
			testkit.Equal(t, state{r.Active(), r.NeedsFreshParent(), r.NeedsCreate(), r.Unrecorded(), r.Finished(), r.Deleted()}, test.want)
		})
	}
}

func TestNameIsInUTC(t *testing.T) {
	at := time.Date(2026, 3, 1, 0, 30, 0, 0, time.FixedZone("", 3600))
	testkit.Equal(t, Name("nightly", at, "ab12"), "nightly-20260228-233000-ab12")
}

// stubClient answers Create with an error, and lists nothing, like a cache that is behind.
type stubClient struct {
	client.Client
	err error
}

func (c stubClient) Create(context.Context, client.Object, ...client.CreateOption) error {
	return c.err
}
func (stubClient) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func TestOnlyACreatedActionSetKeepsItsSlot(t *testing.T) {
	for name, test := range map[string]struct {
		err                  error
		permanent, keepsSlot bool
	}{
		"created":     {keepsSlot: true},
		"refused":     {err: apierrors.NewBadRequest("no"), permanent: true},
		"unreachable": {err: errors.New("connection reset")},
	} {
		t.Run(name, func(t *testing.T) {
			queue := runqueue.New(1)
			create := func(name string, answer error) (queued bool, _ error) {
				set := &v1alpha1.ActionSet{}
				set.Name = name
				env := loop.Env{Client: stubClient{err: answer}, Cache: stubClient{}}
				outcome, err := CreateQueued(t.Context(), env, queue, runqueue.Request{Waiter: runqueue.Waiter{Lane: name}}, set)
				return outcome.Reason == runqueue.Queued, err
			}
			_, err := create("first", test.err)
			testkit.Equal(t, err != nil, test.err != nil)
			testkit.Equal(t, errs.IsPermanent(err), test.permanent)

			queued, err := create("second", nil)
			testkit.Must(t, err)
			testkit.Equal(t, queued, test.keepsSlot)
		})
	}
}
