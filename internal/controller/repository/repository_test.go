package repository

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/apitest"
	"belay.dev/belay/internal/testkit/looptest"
	"belay.dev/belay/internal/testkit/workertest"
	"belay.dev/belay/internal/worker"
)

// These tests use the real API server and steer the clock and the workers. test/standalone has real ones.
var api client.WithWatch

func TestMain(m *testing.M) { apitest.Main(m, &api) }

type world struct {
	*looptest.World
	workers *workertest.Fake
	main    *v1alpha1.Repository
}

func newWorld(t *testing.T, finalizers ...string) *world {
	return newWorldWith(t, metav1.ObjectMeta{Finalizers: finalizers})
}

func newWorldWith(t *testing.T, meta metav1.ObjectMeta) *world {
	w := &world{World: looptest.NewWorld(t, api)}
	w.workers = workertest.NewFake(w.Clock.Now)
	meta.Namespace, meta.Name = w.Namespace, "main"
	w.main = &v1alpha1.Repository{ObjectMeta: meta, Spec: v1alpha1.RepositorySpec{URL: "/" + w.Namespace, SecretRef: v1alpha1.LocalReference{Name: "main"}}}
	testkit.Must(t, api.Create(t.Context(), &corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"password": "x"}}))
	testkit.Must(t, api.Create(t.Context(), w.main))
	w.settle()
	return w
}

func (w *world) settle() v1alpha1.RepositoryStatus {
	w.Helper()
	env := worker.Env{Env: w.Env(), Workers: w.workers}
	env.Client = api
	w.Settle(loop.Request(w.Namespace, "main"), controller{env}.reconciler)
	w.main = &v1alpha1.Repository{}
	testkit.Must(w, api.Get(w.Context(), client.ObjectKey{Namespace: w.Namespace, Name: "main"}, w.main))
	return w.main.Status
}

func (w *world) answer(result protocol.Result) v1alpha1.RepositoryStatus {
	w.Helper()
	w.workers.Newest().State, w.workers.Newest().Result = worker.Finished, result
	w.Clock.Step(time.Second)
	return w.settle()
}

func TestAWorkerThatHangsIsKilledAndLaterAskedAgain(t *testing.T) {
	w := newWorld(t)
	w.Clock.Step(openTimeout)
	testkit.Equal(t, w.settle().Access.Error, nil)
	w.Clock.Step(killGrace)
	testkit.Equal(t, []any{w.settle().Access.Error.Reason, w.workers.Newest().Result.Killed, len(w.workers.Started)}, []any{"WorkerLost", true, 1})

	w.Clock.Step(retryAfter + time.Second)
	w.settle()
	status := w.answer(protocol.Result{RepositoryID: "abc"})
	testkit.Equal(t, []any{status.ID, status.Access.Error == nil, len(w.workers.Started)}, []any{"abc", true, 2})
}

func TestDeletionWaitsForAnInit(t *testing.T) {
	const others = "example.com/held"
	w := newWorld(t, others)
	w.answer(protocol.Result{Error: errs.New(errs.RepositoryMissing, "there is none")})
	testkit.Equal(t, w.workers.Newest().Job.Operation, protocol.InitRepository)
	testkit.Must(t, api.Delete(t.Context(), w.main))
	w.settle()
	testkit.Equal(t, loop.HasFinalizer(w.main), true)

	w.answer(protocol.Result{RepositoryID: "abc", Created: true})
	w.settle()
	lease, err := w.Env().ReadLease(t.Context())
	testkit.Must(t, err)
	testkit.Equal(t, []any{w.main.Finalizers, lease.Holder(), len(w.workers.Started)}, []any{[]string{others}, "", 2})
}

var requested = metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.AnnotationCreate: "true"}}

func TestRepositoryCreateTakesOneWorker(t *testing.T) {
	w := newWorldWith(t, requested)
	testkit.Equal(t, w.workers.Newest().Job.Operation, protocol.InitRepository)
	status := w.answer(protocol.Result{RepositoryID: "abc", Created: true})
	testkit.Equal(t, []any{status.ID, status.Access.Creating, len(w.workers.Started)}, []any{"abc", false, 1})
}

func TestSlowFirstWorkerFreesTheLeaseAndTheRepositoryIsOpenedAsUsual(t *testing.T) {
	w := newWorldWith(t, requested)
	w.Clock.Step(loop.InitTimeout)
	status := w.answer(protocol.Result{Error: errs.New(errs.DeadlineExceeded, "the time budget ran out")})
	lease, err := w.Env().ReadLease(t.Context())
	testkit.Must(t, err)
	testkit.Equal(t, []any{status.Access.Error == nil, lease.Holder(), w.workers.Newest().Job.Operation}, []any{true, "", protocol.OpenRepository})

	w.answer(protocol.Result{Error: errs.New(errs.RepositoryMissing, "there is none")})
	w.Clock.Step(loop.InitTimeout)
	status = w.answer(protocol.Result{Error: errs.New(errs.DeadlineExceeded, "the time budget ran out")})
	testkit.Equal(t, []any{status.Access.Error.Reason, len(w.workers.Started)}, []any{"Unreachable", 3})
}
