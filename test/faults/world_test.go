//go:build e2e

package faults_test

import (
	"context"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/app/operator"
	"belay.dev/belay/internal/app/standalone/apiserver"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/worker/process"
)

const namespace = "default"

// world is an API server, a machine for real workers, and an operator that is started again whenever it has died.
type world struct {
	*testing.T
	m   *testkit.Machine
	api client.WithWatch
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{T: t, m: testkit.NewMachine(t)}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	credentials, err := apiserver.NewCredentials()
	testkit.Must(t, err)
	server, err := apiserver.Start(context.Background(), apiserver.Options{Throwaway: true, Dir: filepath.Join(w.m.Home, "etcd"), Listener: listener, Credentials: credentials})
	testkit.Must(t, err)
	t.Cleanup(server.Close)
	w.api, err = client.NewWithWatch(server.Config, client.Options{Scheme: scheme.Scheme(), Mapper: scheme.Mapper()})
	testkit.Must(t, err)

	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(w.monitor())
	running.Go(func() {
		for faults := (&plan{seed: seed}); t.Context().Err() == nil; {
			w.live(server.Config, faults)
		}
	})
	return w
}

func (w *world) live(config *rest.Config, faults *plan) {
	ctx, stop := context.WithCancel(w.Context())
	defer stop()
	l := life{plan: faults, stop: stop, dead: &atomic.Bool{}, Runner: &process.Runner{
		Root: filepath.Join(w.m.Home, "workers"), Cache: filepath.Join(w.m.Home, "cache"), Env: map[string]string{"PATH": w.m.Bin + ":" + os.Getenv("PATH")},
	}}
	defer context.AfterFunc(ctx, func() { l.dead.Store(true) })()
	config = rest.CopyConfig(config)
	config.ContentType = "application/json"
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		through := l
		through.next = next
		return through
	})
	// One that fails to start, or stops by itself, is started again too, as its pod would be.
	if controllers, err := operator.New(ctx, config, operator.Options{Workers: l, Host: "machine", ModuleWorkers: 2}); err == nil {
		_ = controllers.Run(ctx)
	}
	l.dead.Store(true)
}

// apply takes the rest of an object in YAML's flow style, in which $DIR is the machine's folder.
func (w *world) apply(what, rest string) {
	w.Helper()
	object := w.named(what)
	var fields map[string]any
	testkit.Must(w, yaml.Unmarshal([]byte("{"+strings.ReplaceAll(rest, "$DIR", w.m.Dir)+"}"), &fields))
	maps.Copy(object.Object, fields)
	testkit.Must(w, w.api.Apply(w.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("user"), client.ForceOwnership))
}

func (w *world) patch(what, text string) {
	w.Helper()
	patch, err := yaml.YAMLToJSON([]byte("{" + text + "}"))
	testkit.Must(w, err)
	testkit.Must(w, w.api.Patch(w.Context(), w.named(what), client.RawPatch(types.MergePatchType, patch)))
}

// named is an object by KIND/NAME.
func (w *world) named(what string) *unstructured.Unstructured {
	kindName, name, _ := strings.Cut(what, "/")
	kind, _ := scheme.Lookup(kindName)
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind.GroupVersionKind)
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

// await shows the object if it gives up.
func await[T any, P interface {
	*T
	client.Object
}](w *world, name string, holds func(P) bool) (object P) {
	w.Helper()
	reached := false
	defer func() {
		if !reached {
			object.SetManagedFields(nil)
			text, _ := yaml.Marshal(object)
			w.Log(string(text))
		}
	}()
	testkit.Eventually(w, name+" is as wanted", func() bool {
		object = new(T)
		return w.api.Get(w.Context(), client.ObjectKey{Namespace: namespace, Name: name}, object) == nil && holds(object)
	})
	reached = true
	return object
}

func (w *world) awaitEnd(name string) v1alpha1.ActionSetStatus {
	w.Helper()
	return await(w, name, func(set *v1alpha1.ActionSet) bool { return set.Status.State.Finished() }).Status
}

func (w *world) addRepository() {
	w.m.PlantRepository("repo")
	w.apply("secret/main", "stringData: {password: "+testkit.Password+"}")
	w.apply("repository/main", "spec: {url: $DIR/repo, secretRef: {name: main}}")
}

// run has its phases run in the machine's folder.
func (w *world) run(name, action string, spec ...string) {
	w.Helper()
	w.apply("actionset/"+name, "spec: {local: {workingDir: $DIR}, actions: [{"+action+"}], "+strings.Join(spec, ", ")+"}")
}
