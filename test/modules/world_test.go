// Package modules_test runs the Module and Stack controllers against the embedded API server, through a
// connection that a test can disturb. test/e2e has the same with pods and service accounts.
package modules_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/controller/actionset"
	"belay.dev/belay/internal/controller/module"
	"belay.dev/belay/internal/controller/repository"
	"belay.dev/belay/internal/controller/stack"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/release/history"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/apitest"
	"belay.dev/belay/internal/testkit/chartkit"
	"belay.dev/belay/internal/worker"
	"belay.dev/belay/internal/worker/process"
)

var api client.WithWatch

func TestMain(m *testing.M) { apitest.Main(m, &api) }

// world is a namespace with an operator of its own, and an API group for its custom kinds.
type world struct {
	*testing.T
	namespace, group string
	charts           *chartkit.Repository
	objects          client.Client
	events           *record.FakeRecorder
	clock            *skipClock
	stop             func()
	// machine, if set, has the operator run ActionSets too.
	machine *testkit.Machine
	// lastWrite tells the writes after which the operator dies.
	lastWrite atomic.Pointer[func(*http.Request) bool]
	dead      *atomic.Bool

	// disturb sees each request for a Module's objects, and may fail or hold it.
	disturb atomic.Pointer[func(*http.Request) error]
	// writes counts those of them that are not reads, and statusWrites is the same for the operator's own.
	writes, statusWrites atomic.Int32
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	name := rand.String(10)
	w := &world{
		T: t, namespace: name, group: name + ".test", charts: chartkit.Serve(t, "127.0.0.1"), events: record.NewFakeRecorder(1000), clock: newSkipClock(),
	}
	var err error
	w.objects, err = client.New(apitest.Config, client.Options{})
	testkit.Must(t, err)
	w.start()
	t.Cleanup(func() { w.stop() })
	return w
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (w *world) connection(dead *atomic.Bool, writes *atomic.Int32, disturbed bool) *rest.Config {
	connection := rest.CopyConfig(apitest.Config)
	connection.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if disturb := w.disturb.Load(); disturb != nil && disturbed {
				if err := (*disturb)(r); err != nil {
					return nil, err
				}
			}
			if dead.Load() {
				return nil, errors.New("the operator is dead")
			}
			if isWrite(r) {
				writes.Add(1)
				if last := w.lastWrite.Load(); last != nil && (*last)(r) {
					defer dead.Store(true)
				}
			}
			return next.RoundTrip(r)
		})
	})
	return connection
}

func isWrite(r *http.Request) bool { return r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") }

// start runs an operator with one worker. stop is as a kill: nothing of it reaches the server any more.
func (w *world) start() {
	ctx, cancel := context.WithCancel(context.Background())
	var dead atomic.Bool
	w.dead = &dead
	mgr, err := manager.New(w.connection(&dead, &w.statusWrites, false), manager.Options{
		Scheme: scheme.Scheme(), Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
		Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{w.namespace: {}, w.namespace + "-system": {}}},
	})
	testkit.Must(w, err)
	live, err := client.New(mgr.GetConfig(), client.Options{Scheme: scheme.Scheme(), Mapper: scheme.Mapper()})
	testkit.Must(w, err)
	cluster, err := resources.New(w.connection(&dead, &w.writes, true), nil)
	testkit.Must(w, err)
	env := loop.Env{Client: live, Cache: mgr.GetCache(), Events: w.events, Clock: w.clock, Namespace: w.namespace + "-system"}
	if m := w.machine; m != nil {
		env.Host, env.Installation = "machine", w.namespace
		withWorkers := worker.Env{Env: env}
		withWorkers.Workers = &process.Runner{
			Root: filepath.Join(m.Home, "workers"), Cache: filepath.Join(m.Home, "cache"), Env: map[string]string{"PATH": m.Bin + ":" + os.Getenv("PATH")},
		}
		testkit.Must(w, errors.Join(loop.AddIndexes(ctx, mgr.GetFieldIndexer(), loop.Indexes...), actionset.Register(ctx, mgr, withWorkers),
			repository.Register(ctx, mgr, withWorkers)))
	}
	testkit.Must(w, errors.Join(module.Register(ctx, mgr, env, cluster, 1), stack.Register(ctx, mgr, env)))
	var running sync.WaitGroup
	running.Go(func() { _ = mgr.Start(ctx) })
	mgr.GetCache().WaitForCacheSync(ctx) // a manager that is stopped before this never returns
	w.stop = func() {
		dead.Store(true)
		cancel()
		running.Wait()
	}
}

func (w *world) setDisturbance(disturb func(*http.Request) error) { w.disturb.Store(&disturb) }

func (w *world) expand(text string) string {
	return strings.NewReplacer("$GROUP", w.group, "$CHARTS", w.charts.URL, "$NS", w.namespace).Replace(text)
}

func (w *world) apply(text string) {
	w.Helper()
	object := &unstructured.Unstructured{}
	testkit.Must(w, yaml.Unmarshal([]byte(w.expand(text)), object))
	if object.GetNamespace() == "" && object.GetKind() != "CustomResourceDefinition" {
		object.SetNamespace(w.namespace)
	}
	testkit.Eventually(w, "the kind is served", func() bool {
		err := w.objects.Apply(w.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("user"), client.ForceOwnership)
		if !meta.IsNoMatchError(err) {
			testkit.Must(w, err)
		}
		return err == nil
	})
}

func (w *world) module(name, spec string) {
	w.Helper()
	w.apply("{apiVersion: belay.dev/v1alpha1, kind: Module, metadata: {name: " + name + "}, spec: {" + spec + "}}")
}

func inline(objects ...string) string {
	return "manifests: {inline: [" + strings.Join(objects, ", ") + "]}"
}

// configMap has the key v, and any more metadata.
func configMap(name, value string, metadata ...string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, %s}, data: {v: '%s'}}", name, strings.Join(metadata, ", "), value)
}

// definition makes a kind whose status anyone can write.
func definition(kind string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]ss.$GROUP}, spec: {group: $GROUP, scope: Namespaced, names: {kind: %[1]s, plural: %[2]ss},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, kind, strings.ToLower(kind))
}

// gated is a readiness check on the ConfigMap gate, which a test opens and shuts.
const gated = `readinessChecks: [{apiVersion: v1, kind: ConfigMap, name: gate, ready: "data.v == 'open'", failed: "data.v == 'broken'"}]`

func (w *world) gate(state string) { w.apply(configMap("gate", state)) }

// publish adds a version of the chart app, with each template in a file of its own.
func (w *world) publish(version string, templates ...string) {
	files := chartkit.Files{}
	for i, template := range templates {
		files[fmt.Sprintf("templates/%d.yaml", i)] = w.expand(template)
	}
	w.charts.Publish("app", version, files)
}

func chart(version string, more ...string) string {
	return fmt.Sprintf("helm: {repository: '$CHARTS', chart: app, version: %s, %s}", version, strings.Join(more, ", "))
}

func (w *world) chartInConfigMap(name string, files chartkit.Files) {
	w.apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, binaryData: {chart.tgz: %s}}", name,
		base64.StdEncoding.EncodeToString(chartkit.Pack("app", "1.0.0", files))))
}

// named is an object by KIND/NAME.
func (w *world) named(what string) *unstructured.Unstructured {
	kind, name, _ := strings.Cut(what, "/")
	object := &unstructured.Unstructured{}
	if object.SetAPIVersion(w.group + "/v1"); kind == "CustomResourceDefinition" {
		object.SetAPIVersion("apiextensions.k8s.io/v1")
	} else if known, found := scheme.Lookup(kind); found {
		object.SetAPIVersion(known.GroupVersion().String())
	}
	object.SetKind(kind)
	object.SetNamespace(w.namespace)
	object.SetName(w.expand(name))
	return object
}

func (w *world) get(what string) *unstructured.Unstructured {
	w.Helper()
	object := w.named(what)
	err := w.objects.Get(w.Context(), client.ObjectKeyFromObject(object), object)
	if testkit.Must(w, client.IgnoreNotFound(err)); err != nil {
		return nil
	}
	return object
}

// values has the key v of each ConfigMap, or a dash.
func (w *world) values(names ...string) string {
	w.Helper()
	var found []string
	for _, name := range names {
		value := "-"
		if object := w.get("ConfigMap/" + name); object != nil {
			value, _, _ = unstructured.NestedString(object.Object, "data", "v")
		}
		found = append(found, value)
	}
	return strings.Join(found, " ")
}

func (w *world) awaitValues(want string, names ...string) {
	w.Helper()
	testkit.Eventually(w, fmt.Sprint(names, " hold ", want), func() bool { return w.values(names...) == want })
}

func (w *world) patch(what, text string) {
	w.Helper()
	patch, err := yaml.YAMLToJSON([]byte(text))
	testkit.Must(w, err)
	testkit.Must(w, w.objects.Patch(w.Context(), w.named(what), client.RawPatch(types.MergePatchType, patch), client.FieldOwner("editor")))
}

func (w *world) delete(what string) {
	w.Helper()
	testkit.Must(w, w.objects.Delete(w.Context(), w.named(what)))
}

func (w *world) awaitGone(what string) {
	w.Helper()
	var left *unstructured.Unstructured
	defer func() {
		if left != nil {
			w.logStatus(what, left.Object["status"])
		}
	}()
	testkit.Eventually(w, what+" is gone", func() bool {
		left = w.get(what)
		return left == nil
	})
}

func (w *world) logStatus(name string, status any) {
	text, _ := yaml.Marshal(status)
	w.Logf("%s:\n%s", name, text)
}

func (w *world) retry() {
	w.Helper()
	const name = "app"
	token := rand.String(5)
	w.patch("Module/"+name, "metadata: {annotations: {belay.dev/retry: '"+token+"'}}")
	w.until(name, func(s v1alpha1.ModuleStatus) bool { return s.Operation.Retry == token })
}

// runOut lets an hour pass once the Module app shows the texts, and waits for it to fail with them.
func (w *world) runOut(state v1alpha1.ManifestState, texts ...string) v1alpha1.ModuleStatus {
	w.Helper()
	w.await("app", state, texts...)
	w.clock.skip(time.Hour)
	return w.await("app", failed, append(texts, "DeadlineExceeded", "1h")...)
}

// awaitRevision waits until the Module app is ready at a revision.
func (w *world) awaitRevision(revision int32) v1alpha1.ModuleStatus {
	w.Helper()
	return w.until("app", func(s v1alpha1.ModuleStatus) bool { return s.ManifestState == ready && s.Revision == revision })
}

// until also ends if the operator dies after a write, which may be before it has seen the spec.
func (w *world) until(name string, holds func(v1alpha1.ModuleStatus) bool) v1alpha1.ModuleStatus {
	w.Helper()
	var m v1alpha1.Module
	defer func() {
		if w.Failed() {
			w.logStatus(name, m.Status)
		}
	}()
	testkit.Eventually(w, name+" is as wanted", func() bool {
		m = v1alpha1.Module{}
		testkit.Must(w, client.IgnoreNotFound(api.Get(w.Context(), client.ObjectKey{Namespace: w.namespace, Name: name}, &m)))
		return w.dead.Load() && w.lastWrite.Load() != nil || m.Name != "" && m.Status.ObservedGeneration == m.Generation && holds(m.Status)
	})
	return m.Status
}

func conditionOf(status v1alpha1.CommonStatus, name string) string {
	if found := meta.FindStatusCondition(status.Conditions, name); found != nil && (name == v1alpha1.ConditionReady || found.Status == metav1.ConditionTrue) {
		return found.Reason + ": " + found.Message
	}
	return ""
}

func hasAll(text string, parts []string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}

// await waits for a manifest state, with the texts in its reason and message.
func (w *world) await(name string, state v1alpha1.ManifestState, texts ...string) v1alpha1.ModuleStatus {
	w.Helper()
	return w.until(name, func(s v1alpha1.ModuleStatus) bool {
		return s.ManifestState == state && hasAll(conditionOf(s.CommonStatus, v1alpha1.ConditionReady), texts)
	})
}

func (w *world) store() history.Store {
	return history.Store{Secrets: corev1client.NewForConfigOrDie(apitest.Config).Secrets(w.namespace), Name: "app", Helm: true}
}

// revisions lists the statuses of the Helm release app.
func (w *world) revisions() string {
	w.Helper()
	revisions, err := w.store().List(w.Context())
	testkit.Must(w, err)
	var statuses []string
	for _, revision := range revisions {
		statuses = append(statuses, revision.Info.Status.String())
	}
	return strings.Join(statuses, " ")
}

func steps(status v1alpha1.ModuleStatus) string {
	var names []string
	for _, step := range status.Operation.Steps {
		if step.Duration != "" {
			names = append(names, step.Name)
		}
	}
	return strings.Join(names, " ")
}

const (
	ready      = v1alpha1.ManifestReady
	processing = v1alpha1.ManifestProcessing
	deleting   = v1alpha1.ManifestDeleting
	failed     = v1alpha1.ManifestError
)
