package actionset

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/apitest"
	"belay.dev/belay/internal/testkit/snapshotkit"
)

// The embedded server has no claims, so a custom resource stands in for them.
var claimStandIn = schema.GroupVersionKind{Group: "test.example", Version: "v1", Kind: v1alpha1.KindPVC}

var installSnapshotKinds sync.Once

// objectWorld is a world in which the controller takes the embedded server for a cluster.
type objectWorld struct {
	*world
	// all is the test's client, and account that of the runs, whose writes are counted.
	all, account client.WithWatch
}

func newObjectWorld(t *testing.T) *objectWorld {
	w := &objectWorld{world: newWorld(t)}
	installSnapshotKinds.Do(func() {
		var pvcs apiextensionsv1.CustomResourceDefinition
		testkit.Must(t, yaml.UnmarshalStrict([]byte(`{metadata: {name: persistentvolumeclaims.test.example}, spec: {group: test.example, scope: Namespaced,
			names: {kind: PersistentVolumeClaim, plural: persistentvolumeclaims},
			versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`), &pvcs))
		snapshotkit.Install(t, api, &pvcs)
	})
	custom := meta.NewDefaultRESTMapper(nil)
	custom.Add(claimStandIn, meta.RESTScopeNamespace)
	custom.Add(snapshotkit.Version.WithKind("VolumeSnapshot"), meta.RESTScopeNamespace)
	custom.Add(snapshotkit.Version.WithKind("VolumeSnapshotContent"), meta.RESTScopeRoot)
	custom.Add(snapshotkit.Version.WithKind("VolumeSnapshotClass"), meta.RESTScopeRoot)
	w.connect(meta.MultiRESTMapper{scheme.Mapper(), custom})
	return w
}

func (w *objectWorld) connect(mapper meta.RESTMapper) {
	var err error
	w.all, err = client.NewWithWatch(apitest.Config, client.Options{Scheme: scheme.Scheme(), Mapper: mapper})
	testkit.Must(w, err)
	standIn := func(o client.Object) client.Object {
		if o.GetObjectKind().GroupVersionKind().Kind == claimStandIn.Kind {
			o.GetObjectKind().SetGroupVersionKind(claimStandIn)
		}
		return o
	}
	w.account = interceptor.NewClient(w.all, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, o client.Object, _ ...client.GetOption) error {
			return c.Get(ctx, key, standIn(o))
		},
		Create: func(ctx context.Context, c client.WithWatch, o client.Object, options ...client.CreateOption) error {
			return w.write(func() error { return c.Create(ctx, standIn(o), options...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, patch client.Patch, options ...client.PatchOption) error {
			return w.write(func() error { return c.Patch(ctx, o, patch, options...) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, o client.Object, options ...client.DeleteOption) error {
			return w.write(func() error { return c.Delete(ctx, o, options...) })
		},
	})
}

// call runs an action as the ActionSet "run".
func (w *objectWorld) call(action, spec string) v1alpha1.ActionSetStatus {
	w.Helper()
	w.create(&v1alpha1.Blueprint{}, "bp", "actions: {backup: {"+action+"}}")
	w.create(&v1alpha1.ActionSet{}, "run", "spec: {actions: [{name: backup, blueprint: bp, options: {word: green}}], "+spec+"}")
	return w.later(0)
}

// later makes passes, each as after a restart, until one waits.
func (w *objectWorld) later(d time.Duration) v1alpha1.ActionSetStatus {
	w.Helper()
	w.clock.Step(d)
	for range 100 {
		c := w.controller()
		c.Sessions = func(account.Account) (account.Session, error) { return account.Session{Client: w.account}, nil }
		result, err := loop.RetryStale(c).Reconcile(w.Context(), loop.Request(w.namespace, "run"))
		if err != nil && !errors.Is(err, errInjected) {
			w.Fatal(err)
		}
		if err == nil && (result.RequeueAfter == 0 || result.RequeueAfter > 5*time.Millisecond) {
			return w.get("run").Status
		}
	}
	w.Fatal("the passes do not end")
	return v1alpha1.ActionSetStatus{}
}

func (w *objectWorld) put(text string) *unstructured.Unstructured {
	w.Helper()
	object := &unstructured.Unstructured{}
	testkit.Must(w, yaml.Unmarshal([]byte(text), object))
	object.SetNamespace(w.namespace)
	testkit.Must(w, w.all.Create(w.Context(), object))
	return object
}

func (w *objectWorld) change(object *unstructured.Unstructured, patch string) {
	w.Helper()
	data, err := yaml.YAMLToJSON([]byte(patch))
	testkit.Must(w, err)
	testkit.Must(w, w.all.Patch(w.Context(), object, client.RawPatch(client.Merge.Type(), data)))
}

func (w *objectWorld) objects(kind schema.GroupVersionKind) []unstructured.Unstructured {
	w.Helper()
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kind)
	testkit.Must(w, w.all.List(w.Context(), &list, client.InNamespace(w.namespace)))
	return list.Items
}

// standing is the state of a run, and what its condition says.
func standing(status v1alpha1.ActionSetStatus) string {
	condition := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionSucceeded)
	return string(status.State) + " " + condition.Reason + ": " + condition.Message
}

// atEveryFault runs a test once to count its writes, and then with each failing in turn, both before it arrives and after.
func atEveryFault(t *testing.T, test func(*objectWorld)) {
	var writes int
	t.Run("counting", func(t *testing.T) { // the group waits for its parallel test
		t.Run("", func(t *testing.T) {
			w := newObjectWorld(t)
			test(w)
			writes = w.writes
		})
	})
	for i := range 2 * writes {
		t.Run("", func(t *testing.T) {
			w := newObjectWorld(t)
			w.failAt, w.loseReply = i/2+1, i%2 == 1
			test(w)
			testkit.Equal(t, w.writes >= w.failAt, true)
		})
	}
}
