package actionset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/cloud/rds"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/apitest"
	"belay.dev/belay/internal/testkit/workertest"
	"belay.dev/belay/internal/worker"
)

// These tests use the real API server, with a clock and workers that they steer.
// test/standalone runs the same controller with real ones.
var api client.WithWatch

func TestMain(m *testing.M) { apitest.Main(m, &api) }

var errInjected = errors.New("injected")

type world struct {
	*testing.T
	namespace string
	clock     *clocktesting.FakeClock
	workers   *workertest.Fake
	// writes counts the controller's writes. The one numbered failAt fails: before it arrives or, with loseReply, after.
	writes, failAt int
	loseReply      bool
	shown          map[string]float64
	// sessions, if set, are the one thing that outlasts a pass.
	sessions *rds.Sessions
	// requests are those that the sessions have started. They are answered when the set has settled.
	requests []func()
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	clock := clocktesting.NewFakeClock(time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC))
	return &world{T: t, namespace: rand.String(12), clock: clock, workers: workertest.NewFake(clock.Now), shown: map[string]float64{}}
}

func (w *world) write(do func() error) error {
	if w.writes++; w.writes != w.failAt {
		return do()
	}
	if w.loseReply {
		_ = do()
	}
	return errInjected
}

// controller is a new one each time, so every pass is the first after a restart.
func (w *world) controller() controller {
	faulty := interceptor.NewClient(api, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, o client.Object, options ...client.CreateOption) error {
			return w.write(func() error { return c.Create(ctx, o, options...) })
		},
		Update: func(ctx context.Context, c client.WithWatch, o client.Object, options ...client.UpdateOption) error {
			return w.write(func() error { return c.Update(ctx, o, options...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, patch client.Patch, options ...client.PatchOption) error {
			return w.write(func() error { return c.Patch(ctx, o, patch, options...) })
		},
		SubResourceUpdate: func(ctx context.Context, c client.Client, _ string, o client.Object, options ...client.SubResourceUpdateOption) error {
			return w.write(func() error { return c.Status().Update(ctx, o, options...) })
		},
	})
	c := newController(worker.Env{Workers: w.workers, Env: loop.Env{Client: faulty, Cache: api, Events: &record.FakeRecorder{}, Clock: w.clock, Namespace: w.namespace}})
	c.clients.RDS = cmp.Or(w.sessions, c.clients.RDS)
	return c
}

func (w *world) create(object client.Object, name, text string) {
	w.Helper()
	testkit.Must(w, yaml.UnmarshalStrict([]byte(text), object))
	object.SetNamespace(w.namespace)
	object.SetName(name)
	testkit.Must(w, api.Create(w.Context(), object))
}

// task is a phase whose command is its name.
func task(name string, more ...string) string {
	return fmt.Sprintf("{name: %s, func: Task, args: {command: [%[1]s]}, %s}", name, strings.Join(more, ", "))
}

func phases(list ...string) string { return "phases: [" + strings.Join(list, ", ") + "]" }

// run creates the Blueprint bp with one action, and the ActionSet "run" that calls it.
func (w *world) run(action string, spec ...string) v1alpha1.ActionSetStatus {
	w.Helper()
	w.create(&v1alpha1.Blueprint{}, "bp", "actions: {backup: {"+action+"}}")
	w.create(&v1alpha1.ActionSet{}, "run", "spec: {actions: [{name: backup, blueprint: bp}], "+strings.Join(spec, ", ")+"}")
	return w.settle("run")
}

func (w *world) get(name string) *v1alpha1.ActionSet {
	w.Helper()
	set := &v1alpha1.ActionSet{}
	testkit.Must(w, client.IgnoreNotFound(api.Get(w.Context(), client.ObjectKey{Namespace: w.namespace, Name: name}, set)))
	return set
}

// settle makes passes until one waits, and checks after each that the figure is honest.
func (w *world) settle(name string) v1alpha1.ActionSetStatus {
	w.Helper()
	defer func() {
		for _, request := range w.requests {
			request()
		}
		w.requests = nil
	}()
	for range 100 {
		result, err := loop.RetryStale(w.controller()).Reconcile(w.Context(), loop.Request(w.namespace, name))
		if err != nil && !errors.Is(err, errInjected) {
			w.Fatal(err)
		}
		set := w.get(name)
		percent := progress.ParsePercent(set.Status.Progress.PercentCompleted)
		if percent < w.shown[string(set.UID)] || (percent == 100) != (set.Status.State == v1alpha1.StateComplete) {
			w.Fatalf("%s shows %v after %v", set.Status.State, percent, w.shown[string(set.UID)])
		}
		if w.shown[string(set.UID)] = percent; err == nil && result.RequeueAfter != time.Nanosecond {
			return set.Status
		}
	}
	w.Fatal("the passes do not end")
	return v1alpha1.ActionSetStatus{}
}

func (w *world) after(d time.Duration) v1alpha1.ActionSetStatus {
	w.Helper()
	w.clock.Step(d)
	return w.settle("run")
}

func (w *world) newest() *workertest.FakeWorker { return w.workers.Newest() }

func (w *world) report(fraction float64) v1alpha1.ActionSetStatus {
	w.Helper()
	w.newest().Progress = progress.Sample{Fraction: fraction}
	return w.after(time.Second)
}

func (w *world) endWorker(ending *workertest.FakeWorker, result protocol.Result) {
	result.EndTime = w.clock.Now()
	ending.State, ending.Result = worker.Finished, result
}

func (w *world) end(result protocol.Result) v1alpha1.ActionSetStatus {
	w.Helper()
	w.endWorker(w.newest(), result)
	return w.settle("run")
}

func (w *world) succeed() v1alpha1.ActionSetStatus {
	w.Helper()
	return w.end(protocol.Result{})
}

func (w *world) fail() v1alpha1.ActionSetStatus {
	w.Helper()
	return w.end(protocol.Result{Error: errs.New(errs.CommandFailed, "it broke")})
}

// ran lists the commands, or else the operations, of all workers so far.
func (w *world) ran() string {
	var names []string
	for _, started := range w.workers.Started {
		names = append(names, append(started.Job.Command, string(started.Job.Operation))[0])
	}
	return strings.Join(names, " ")
}
