package release

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/testkit"
)

// oneWorkload is a cluster with one StatefulSet, which records the patches that it gets.
type oneWorkload struct {
	writerObjects
	api     *resources.Client
	live    manifests.Object
	own     bool
	patches chan string
}

func newOneWorkload(t *testing.T, text string, own bool) *oneWorkload {
	c := &oneWorkload{live: &unstructured.Unstructured{}, own: own, patches: make(chan string, 10)}
	testkit.Must(t, yaml.Unmarshal([]byte("{apiVersion: apps/v1, kind: StatefulSet, "+text+"}"), c.live))
	c.live.SetName("db")
	c.live.SetResourceVersion("7")
	live, _ := c.live.MarshalJSON()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch {
			patch, _ := io.ReadAll(r.Body)
			c.patches <- string(patch)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, cmp.Or(map[string]string{
			"/apis":         `{"groups": [{"name": "apps", "versions": [{"groupVersion": "apps/v1", "version": "v1"}]}]}`,
			"/apis/apps/v1": `{"groupVersion": "apps/v1", "resources": [{"name": "statefulsets", "kind": "StatefulSet", "namespaced": true}]}`,
			"/apis/apps/v1/namespaces/shop/statefulsets":    `{"apiVersion": "apps/v1", "kind": "StatefulSetList", "items": [` + string(live) + `]}`,
			"/apis/apps/v1/namespaces/shop/statefulsets/db": string(live),
		}[r.URL.Path], "{}"))
	}))
	t.Cleanup(server.Close)
	cluster, err := resources.New(&rest.Config{Host: server.URL}, nil)
	testkit.Must(t, err)
	c.api, err = cluster.As(account.Account{Namespace: "shop"})
	testkit.Must(t, err)
	return c
}

func (c *oneWorkload) getAndWatch(ctx context.Context, key v1alpha1.ObjectKey) (liveObject, error) {
	ref, err := c.api.Resolve(ctx, key, false)
	return liveObject{ref, c.live}, err
}

func (c *oneWorkload) owns(metav1.Object) bool { return c.own }

func (c *oneWorkload) control() writerControl {
	return writerControl{c, c.api, &v1alpha1.Module{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "app"}}}
}

func (c *oneWorkload) patch() string {
	if len(c.patches) == 0 {
		return ""
	}
	return <-c.patches
}

const (
	recoveryMark = `{"replicas":3,"by":"shop/app"}`
	recovering   = "metadata: {generation: 2, annotations: {belay.dev/recovering: '" + recoveryMark + "'}}, "
)

func TestStoppingAWriter(t *testing.T) {
	stop := func(more string) string {
		return `{"metadata":{"annotations":{"belay.dev/recovering":` + strconv.Quote(recoveryMark) + `},"resourceVersion":"7"},"spec":{` + more + `"replicas":0}}`
	}
	for name, c := range map[string]struct {
		live, patch string
		stopped     bool
	}{
		"it runs":                  {live: "spec: {replicas: 3}", patch: stop("")},
		"it was scaled up again":   {live: recovering + "spec: {replicas: 1}", patch: stop("")},
		"its controller is behind": {live: recovering + "spec: {replicas: 0}, status: {observedGeneration: 1}"},
		"it has stopped":           {live: recovering + "spec: {replicas: 0}, status: {observedGeneration: 2}", stopped: true},
		"another restore holds it": {live: "metadata: {annotations: {belay.dev/stopped: x}}, spec: {replicas: 0}"},
		"it would delete its PVCs": {
			live:  "spec: {replicas: 3, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}",
			patch: stop(`"persistentVolumeClaimRetentionPolicy":{"whenScaled":"Retain"},`),
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newOneWorkload(t, c.live, true)
			err := cluster.control().stopWriter(t.Context(), writer{InventoryItem: v1alpha1.InventoryItem{ObjectKey: resources.KeyOf(cluster.live)}})
			testkit.Equal(t, err == nil, c.stopped)
			testkit.Equal(t, cluster.patch(), c.patch)
		})
	}
}

func TestStartingAWriter(t *testing.T) {
	start := func(spec string) string {
		return `{"metadata":{"annotations":{"belay.dev/recovering":null,"belay.dev/stopped":null},"resourceVersion":"7"},"spec":{` + spec + `}}`
	}
	const stopped = recovering + "spec: {replicas: 0}"
	for name, c := range map[string]struct {
		live, applied, patch string
		foreign              bool
	}{
		"the revision leaves its count": {live: stopped, applied: "spec: {}", patch: start(`"replicas":3`)},
		"the revision sets its count":   {live: stopped, applied: "spec: {replicas: 0}", patch: start("")},
		"the revision lacks it":         {live: stopped, patch: start("")},
		"it is not the Module's":        {live: stopped, foreign: true, patch: start(`"replicas":3`)},
		"someone has scaled it up":      {live: recovering + "spec: {replicas: 1}", foreign: true, patch: start("")},
		"the recovery never stopped it": {live: "spec: {replicas: 0}", foreign: true},
	} {
		t.Run(name, func(t *testing.T) {
			var applied []manifests.Object
			if c.applied != "" {
				var err error
				applied, err = manifests.Parse("", []byte("apiVersion: apps/v1\nkind: StatefulSet\nmetadata: {name: db}\n"+c.applied))
				testkit.Must(t, err)
			}
			cluster := newOneWorkload(t, c.live, !c.foreign)
			testkit.Must(t, cluster.control().startAll(t.Context(), applied))
			testkit.Equal(t, cluster.patch(), c.patch)
		})
	}
}
