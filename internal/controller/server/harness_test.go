package server

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cloud/openstack"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/apitest"
	"belay.dev/belay/internal/testkit/cloudkit"
)

// These tests run against the fake or, by `make e2e-openstack`, the lab. The controller's clock moves only when
// nothing else can, and then to the next time that something is due.

var api client.WithWatch

func TestMain(m *testing.M) { apitest.Main(m, &api) }

type world struct {
	*testing.T
	clock *clocktesting.FakeClock
	cloud *cloudkit.Project
	sites []*site

	mu       sync.Mutex
	requests int
	sleepers []*sleeper
	change   *sync.Cond
}

type sleeper struct {
	ctx   context.Context
	until time.Time
	woken chan struct{}
}

// newWorld returns its first installation.
func newWorld(t *testing.T) *site {
	if cloudkit.Lab == "" {
		t.Parallel()
	}
	w := &world{T: t, clock: clocktesting.NewFakeClock(time.Now())}
	fake := cloudkit.NewFake()
	fake.Now, fake.BuildTime, fake.PageSize = w.clock.Now, 7*time.Second, 4
	w.change, w.cloud = sync.NewCond(&w.mu), cloudkit.Open(t, fake)
	w.cloud.Limit(-1, -1)
	return w.install()
}

// site is one installation, with a namespace of its own.
type site struct {
	*world
	namespace, id string
	controller    *controller
	stop          context.CancelFunc
	events        *record.FakeRecorder
	// api is what its controller writes through, and afterReconcile is called with the name of each Server that has been reconciled.
	api            client.Client
	afterReconcile func(name string)

	// These are under the world's lock.
	due   map[string]time.Time
	calls []call
	fault fault
}

func (w *world) install() *site {
	s := &site{world: w, namespace: "t-" + rand.String(8), id: uuid.NewString(), due: map[string]time.Time{}, events: record.NewFakeRecorder(10_000), api: api}
	w.sites = append(w.sites, s)
	s.store("cloud", w.cloud.Credentials("demo"))
	s.start()
	w.Cleanup(s.kill)
	return s
}

func (s *site) start() {
	c := newController(loop.Env{Client: s.api, Cache: api, Events: s.events, Clock: s.clock, Installation: s.id})
	c.Lifetime, s.stop = context.WithCancel(context.Background())
	c.Wake = func(key client.ObjectKey) { s.touch(key.Name) }
	c.wrap = func(next http.RoundTripper) http.RoundTripper { return wire{s, next} }
	c.run = func(request func()) {
		s.count(1)
		go func() {
			defer s.count(-1)
			request()
		}()
	}
	s.controller = c
	var all v1alpha1.ServerList
	testkit.Must(s, api.List(s.Context(), &all, client.InNamespace(s.namespace)))
	for _, server := range all.Items {
		s.touch(server.Name)
	}
}

func (s *site) kill() {
	s.stop()
	s.quiet()
}

func (s *site) restart() {
	s.kill()
	s.start()
}

func (w *world) count(more int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests += more
	w.change.Broadcast()
}

// sleep holds a request for a time on the controller's clock.
func (w *world) sleep(ctx context.Context, d time.Duration) error {
	me := &sleeper{ctx, w.clock.Now().Add(d), make(chan struct{})}
	w.mu.Lock()
	w.sleepers = append(w.sleepers, me)
	w.change.Broadcast()
	w.mu.Unlock()
	select {
	case <-me.woken:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// quiet waits until every request has ended or sleeps.
func (w *world) quiet() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for {
		w.sleepers = slices.DeleteFunc(w.sleepers, func(s *sleeper) bool {
			over := !s.until.After(w.clock.Now())
			if over {
				close(s.woken)
			}
			return over || s.ctx.Err() != nil
		})
		if w.requests == len(w.sleepers) {
			return
		}
		w.change.Wait()
	}
}

func (s *site) touch(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.due[name] = time.Time{}
}

// advance reconciles each Server that is due or, with none, moves the clock on, though not past a limit.
func (w *world) advance(limit time.Time) {
	w.Helper()
	type ready struct {
		*site
		name string
	}
	var reconciles []ready
	w.mu.Lock()
	for _, s := range w.sleepers {
		limit = earliest(limit, s.until)
	}
	for _, s := range w.sites {
		for name, at := range s.due {
			if limit = earliest(limit, at); !at.After(w.clock.Now()) {
				reconciles = append(reconciles, ready{s, name})
				delete(s.due, name)
			}
		}
	}
	w.mu.Unlock()
	if len(reconciles) == 0 {
		if cloudkit.Lab != "" && slices.ContainsFunc(w.sites, (*site).pollsFast) {
			time.Sleep(min(limit.Sub(w.clock.Now()), 100*time.Millisecond)) // it builds by a clock of its own
		}
		w.clock.SetTime(latest(limit, w.clock.Now()))
	}
	for _, p := range reconciles {
		p.reconcile(p.name)
	}
	w.quiet()
}

func (s *site) pollsFast() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.controller.states)), func(c *serverState) bool { return c.pollFast })
}

func (s *site) reconcile(name string) {
	s.Helper()
	s.clock.Step(10 * time.Microsecond)
	result, err := loop.RetryStale(s.controller.reconciler()).Reconcile(s.Context(), loop.Request(s.namespace, name))
	if err != nil && !strings.Contains(err.Error(), errInjected.Error()) {
		s.Fatal(err)
	}
	s.mu.Lock()
	if _, woken := s.due[name]; !woken && (result.RequeueAfter > 0 || err != nil) {
		s.due[name] = s.clock.Now().Add(result.RequeueAfter.Truncate(time.Microsecond))
	}
	s.mu.Unlock()
	if s.afterReconcile != nil {
		s.afterReconcile(name)
	}
}

func (w *world) until(what func() string, holds func() bool) {
	w.Helper()
	for limit, rounds := w.clock.Now().Add(2*time.Hour), 0; !holds(); rounds++ {
		if !w.clock.Now().Before(limit) || rounds > 20_000 {
			w.Fatalf("gave up after %d rounds: %s", rounds, what())
		}
		w.advance(limit)
	}
}

func (w *world) spend(d time.Duration) {
	w.Helper()
	for end, rounds := w.clock.Now().Add(d), 0; w.clock.Now().Before(end); rounds++ {
		if w.advance(end); rounds > 20_000 {
			w.Fatal("the reconciles do not end")
		}
	}
}

func (s *site) store(name string, data openstack.Credentials) {
	s.Helper()
	s.remove(name)
	testkit.Must(s, api.Create(s.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name}, Data: data}))
}

func (s *site) remove(secret string) {
	testkit.Must(s, client.IgnoreNotFound(api.Delete(s.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: secret}})))
}

// secret is nil if there is none.
func (s *site) secret(name string) map[string][]byte {
	var secret corev1.Secret
	testkit.Must(s, client.IgnoreNotFound(api.Get(s.Context(), client.ObjectKey{Namespace: s.namespace, Name: name}, &secret)))
	return secret.Data
}

// declare lays fields in YAML's flow style over an ordinary spec.
func (s *site) declare(name, fields string) {
	s.Helper()
	server := &v1alpha1.Server{Spec: v1alpha1.ServerSpec{Cloud: v1alpha1.Cloud{SecretName: "cloud"}, Image: "lab-image", Flavor: "lab-small", Network: "private"}}
	server.Namespace, server.Name = s.namespace, name
	testkit.Must(s, yaml.UnmarshalStrict([]byte("{"+fields+"}"), &server.Spec))
	testkit.Must(s, api.Create(s.Context(), server))
	s.touch(name)
}

func (s *site) patch(name, text string) error {
	data, err := yaml.YAMLToJSON([]byte("{" + text + "}"))
	testkit.Must(s, err)
	defer s.touch(name)
	return api.Patch(s.Context(), s.get(name), client.RawPatch(types.MergePatchType, data))
}

func (s *site) edit(name, fields string) { testkit.Must(s, s.patch(name, "spec: {"+fields+"}")) }

func (s *site) retry(name string) {
	token := rand.String(8)
	testkit.Must(s, s.patch(name, "metadata: {annotations: {belay.dev/retry: t"+token+"}}"))
	s.until(func() string { return s.standing(name) }, func() bool { return s.get(name).Status.Operation.Retry == "t"+token })
}

// get is nil if there is none.
func (s *site) get(name string) *v1alpha1.Server {
	server := &v1alpha1.Server{}
	if err := api.Get(s.Context(), client.ObjectKey{Namespace: s.namespace, Name: name}, server); err != nil {
		testkit.Must(s, client.IgnoreNotFound(err))
		return nil
	}
	return server
}

func (s *site) standing(name string) string {
	server := s.get(name)
	if server == nil {
		return "absent"
	}
	ready := meta.FindStatusCondition(server.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || server.Status.ObservedGeneration != server.Generation {
		return "unseen"
	}
	return fmt.Sprintf("%s %s: %s (%s)", server.Status.State, ready.Reason, ready.Message, server.Status.LastRule)
}

// await waits for a standing that begins with a text, and requires the others in it.
func (s *site) await(name, beginning string, texts ...string) v1alpha1.ServerStatus {
	s.Helper()
	s.until(func() string { return name + " is " + s.standing(name) + ", not " + beginning }, func() bool { return strings.HasPrefix(s.standing(name), beginning) })
	testkit.Contains(s, s.standing(name), texts...)
	if server := s.get(name); server != nil {
		return server.Status
	}
	return v1alpha1.ServerStatus{}
}

// awaitStep waits until a Server is being provisioned, is in a step, and shows the texts.
func (s *site) awaitStep(name, step string, texts ...string) v1alpha1.ServerStatus {
	s.Helper()
	s.until(func() string { return name + " is " + s.standing(name) + ", not in the step " + step }, func() bool {
		standing := s.standing(name)
		if !strings.HasPrefix(standing, "Provisioning Provisioning") || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(standing, text) }) {
			return false
		}
		steps := s.get(name).Status.Operation.Steps
		return len(steps) > 0 && steps[len(steps)-1].Name == step
	})
	return s.get(name).Status
}

func (s *site) provide(name, fields string) v1alpha1.ServerStatus {
	s.Helper()
	s.declare(name, fields)
	return s.await(name, "Ready")
}

func (s *site) beginDeletion(name string) {
	testkit.Must(s, api.Delete(s.Context(), s.get(name)))
	s.touch(name)
}

func (s *site) delete(name string) {
	s.Helper()
	s.beginDeletion(name)
	s.await(name, "absent")
}

// deleteByHand returns once Nova has done it.
func (s *site) deleteByHand(id string) {
	s.cloud.Call("DELETE compute/servers/"+id, "")
	testkit.Eventually(s, "the server is gone", func() bool {
		s.clock.Step(100 * time.Millisecond)
		return !slices.ContainsFunc(s.cloud.Servers(), func(server *openstack.Server) bool { return server.ID == id })
	})
}
