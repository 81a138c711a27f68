package restore

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/kube/catalogue"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

var errLost = errors.New("the write or its reply was lost")

// world has one Restore, named back. The test plays the other controllers.
type world struct {
	*testing.T
	api   client.WithWatch
	clock *clocktesting.FakeClock
	// The controller's write with the number failAt is lost or, with loseReply, its reply.
	writes, failAt int
	loseReply      bool
	created        []string
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name), Generation: 1}
}

func newWorld(t *testing.T, spec v1alpha1.RestoreSpec) *world {
	spec.Repository, spec.Source, spec.When = "main", "pvc/data", v1alpha1.RestoreNow
	api := fake.NewClientBuilder().WithScheme(scheme.Scheme()).WithStatusSubresource(&v1alpha1.Restore{}).
		WithObjects(&v1alpha1.Restore{ObjectMeta: named("back"), Spec: spec}).Build()
	return &world{T: t, api: api, clock: clocktesting.NewFakeClock(time.Now().Truncate(time.Second))}
}

func (w *world) write(do func() error) error {
	if w.writes++; w.writes != w.failAt {
		return do()
	}
	if w.loseReply {
		_ = do()
	}
	return errLost
}

// settle reconciles until the controller waits. Each reconcile has a new controller, as after a crash.
func (w *world) settle() v1alpha1.RestoreStatus {
	w.Helper()
	faulty := interceptor.NewClient(w.api, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.CreateOption) error {
			return w.write(func() error {
				w.created = append(w.created, o.GetName())
				o.SetUID(types.UID(o.GetName() + "-set"))
				return c.Create(ctx, o)
			})
		},
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, patch client.Patch, _ ...client.PatchOption) error {
			return w.write(func() error { return c.Patch(ctx, o, patch) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.DeleteOption) error {
			return w.write(func() error { return c.Delete(ctx, o) })
		},
		SubResourceUpdate: func(ctx context.Context, c client.Client, _ string, o client.Object, _ ...client.SubResourceUpdateOption) error {
			return w.write(func() error { return c.Status().Update(ctx, o) })
		},
	})
	env := loop.Env{Client: faulty, Events: &record.FakeRecorder{}, Clock: w.clock}
	env.Sessions = func(account.Account) (account.Session, error) { return account.Session{Client: faulty}, nil }
	for range 50 {
		c := controller{Env: env, records: &sync.Map{}}
		result, err := loop.Of(env, faulty, c.advance, nil).Reconcile(w.Context(), loop.Request("shop", "back"))
		if !errors.Is(err, errLost) {
			testkit.Must(w, err)
		}
		if err == nil && result.RequeueAfter != time.Nanosecond {
			return get[v1alpha1.Restore](w, "back").Status
		}
	}
	w.Fatal("the reconciles do not end")
	return v1alpha1.RestoreStatus{}
}

type pointer[T any] interface {
	*T
	client.Object
}

// get returns an empty object if there is none.
func get[T any, P pointer[T]](w *world, name string) P {
	object := P(new(T))
	testkit.Must(w, client.IgnoreNotFound(w.api.Get(w.Context(), client.ObjectKey{Namespace: "shop", Name: name}, object)))
	return object
}

func change[T any, P pointer[T]](w *world, name string, do func(P)) {
	object := get[T, P](w, name)
	do(object)
	testkit.Must(w, w.api.Update(w.Context(), object))
}

func (w *world) annotate(key, value string) v1alpha1.RestoreStatus {
	change(w, "back", func(r *v1alpha1.Restore) { metav1.SetMetaDataAnnotation(&r.ObjectMeta, key, value) })
	return w.settle()
}

func (w *world) edit(do func(*v1alpha1.RestoreSpec)) v1alpha1.RestoreStatus {
	change(w, "back", func(r *v1alpha1.Restore) {
		do(&r.Spec)
		r.Generation++
	})
	return w.settle()
}

// list answers the request for a listing with backups of those ids, the oldest first.
func (w *world) list(ids ...string) v1alpha1.RestoreStatus {
	listed := backup.Listed{Time: w.clock.Now()}
	for _, id := range ids {
		listed.Backups = append(listed.Backups, backup.Backup{
			Run: backup.Run{ID: id, Host: "shop", Source: "pvc/data", Blueprint: "volumes", StartTime: w.clock.Now()}, State: backup.Good, Record: id,
			Parts: []backup.Part{{Kind: backup.Directory, Name: backup.VolumePath("data")}},
		})
	}
	change(w, "main", func(r *v1alpha1.Repository) {
		testkit.Must(w, catalogue.Store(w.Context(), w.api, r, listed))
		now := metatime.Micro(w.clock.Now())
		r.Status.Access = v1alpha1.RepositoryAccess{AskedAt: now, SettledAsk: now, ReceivedAt: now, Refresh: r.Annotations[v1alpha1.AnnotationRefresh]}
	})
	return w.settle()
}

func (w *world) addRepository(labels map[string]string) v1alpha1.RestoreStatus {
	repository := &v1alpha1.Repository{ObjectMeta: named("main")}
	repository.Labels = labels
	testkit.Must(w, w.api.Create(w.Context(), repository))
	return w.settle()
}

// end finishes an ActionSet. One that fails has half written its target.
func (w *world) end(name string, state v1alpha1.State) v1alpha1.RestoreStatus {
	change(w, name, func(set *v1alpha1.ActionSet) {
		set.Status.State, set.Status.Actions = state, []v1alpha1.ActionStatus{{State: state, TargetWritten: true}}
		if state == v1alpha1.StateFailed {
			set.Status.Error, set.Status.Gates = loop.Failure(errs.New(errs.DiskFull, "full")), []string{"targets"}
		}
	})
	w.clock.Step(time.Second)
	return w.settle()
}

func standing(status v1alpha1.RestoreStatus) string {
	return string(status.State) + " " + meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionSucceeded).Reason
}

func failAndRetry(w *world) {
	lent := &rbacv1.Role{ObjectMeta: named(account.LentRole("back"))}
	testkit.Must(w, w.api.Create(w.Context(), lent))
	testkit.Equal(w, standing(w.settle()), "pending WaitingForDependency")
	testkit.Equal(w, standing(w.addRepository(map[string]string{v1alpha1.LabelLent: "true"})), "pending WaitingForRepository")
	testkit.Equal(w, w.list("older", "newer").Plan.Backup, "newer")

	status := w.end("back", v1alpha1.StateFailed)
	testkit.Equal(w, []any{standing(status), meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionHoldsTarget)}, []any{"failed DiskFull", true})
	testkit.Equal(w, []string{get[rbacv1.Role](w, lent.Name).Name, get[v1alpha1.Repository](w, "main").Name}, []string{"", "main"})

	w.list("older", "newer", "newest")
	w.annotate(v1alpha1.AnnotationRetry, "again")
	retry := get[v1alpha1.ActionSet](w, "back-2")
	testkit.Equal(w, []any{retry.Series(), retry.Spec.Actions[0].Backup, retry.Spec.Actions[0].Restore.Overwrite}, []any{"back-set", "newer", true})
	w.end("back-2", v1alpha1.StateComplete)
	testkit.Equal(w, standing(w.settle()), "complete Succeeded")
	testkit.Equal(w, get[v1alpha1.Repository](w, "main").Name, "")

	w.annotate(v1alpha1.AnnotationRetry, "once more")
	w.edit(func(spec *v1alpha1.RestoreSpec) { spec.Overwrite = true })
	testkit.Equal(w, w.created, []string{"back", "back-2"})
}

func TestAnyLostWriteChangesNothing(t *testing.T) {
	clean := newWorld(t, v1alpha1.RestoreSpec{})
	failAndRetry(clean)
	for failAt := 1; failAt <= clean.writes; failAt++ {
		for _, loseReply := range []bool{false, true} {
			w := newWorld(t, v1alpha1.RestoreSpec{})
			w.failAt, w.loseReply = failAt, loseReply
			failAndRetry(w)
		}
	}
}

func TestDryRunThenRestore(t *testing.T) {
	w := newWorld(t, v1alpha1.RestoreSpec{DryRun: true})
	w.addRepository(nil)
	testkit.Equal(t, standing(w.list("shown")), "complete DryRun")
	w.clock.Step(time.Second)
	w.list("shown", "newer")
	w.edit(func(spec *v1alpha1.RestoreSpec) { spec.DryRun = false })
	testkit.Equal(t, get[v1alpha1.ActionSet](w, "back").Spec.Actions[0].Backup, "shown")
}

func TestRefusalsBeforeAnyWork(t *testing.T) {
	w := newWorld(t, v1alpha1.RestoreSpec{})
	w.settle()
	w.clock.Step(defaultPatience)
	testkit.Equal(t, standing(w.settle()), "failed PickupTimeout")

	w.annotate(v1alpha1.AnnotationRetry, "1")
	testkit.Equal(t, standing(w.annotate(v1alpha1.AnnotationOperation, v1alpha1.OperationInterrupt)), "failed Interrupted")

	w.annotate(v1alpha1.AnnotationRetry, "2")
	w.edit(func(spec *v1alpha1.RestoreSpec) { spec.Backup = "absent" })
	w.addRepository(nil)
	status := w.list("present")
	testkit.Equal(t, []any{standing(status), status.Attempt.Number}, []any{"failed NoMatch", int32(3)})

	testkit.Must(t, w.api.Create(t.Context(), &v1alpha1.ActionSet{ObjectMeta: named("back")}))
	testkit.Equal(t, standing(w.edit(func(spec *v1alpha1.RestoreSpec) { spec.Backup = "present" })), "failed NotOurs")
}

func TestDeletionWaitsForTheRelease(t *testing.T) {
	w := newWorld(t, v1alpha1.RestoreSpec{})
	w.addRepository(nil)
	w.list("only")
	w.end("back", v1alpha1.StateFailed)
	testkit.Must(t, w.api.Delete(t.Context(), get[v1alpha1.Restore](w, "back")))
	testkit.Equal(t, meta.IsStatusConditionTrue(w.settle().Conditions, v1alpha1.ConditionHoldsTarget), true)

	w.annotate(v1alpha1.AnnotationOperation, v1alpha1.OperationRelease)
	change(w, "back", func(set *v1alpha1.ActionSet) {
		testkit.Equal(t, set.Annotations[v1alpha1.AnnotationOperation], v1alpha1.OperationRelease)
		set.Finalizers = nil
	})
	w.settle()
	testkit.Equal(t, get[v1alpha1.Restore](w, "back").Name, "")
}
