package release

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

func decode(t *testing.T, text string) (value any) {
	t.Helper()
	testkit.Must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func TestDifferencesAreJSONPointers(t *testing.T) {
	for _, test := range []struct{ name, a, b, want string }{
		{"equal", `{"a":[1,{"b":2}]}`, `{"a":[1,{"b":2}]}`, ""},
		{"added and removed keys", `{"b":1}`, `{"a":1}`, "/a /b"},
		{"an item of a list", `{"a":[1,{"b":2}]}`, `{"a":[1,{"b":3}]}`, "/a/1/b"},
		{"the length of a list", `{"a":[1]}`, `{"a":[1,2]}`, "/a"},
		{"a key that needs escaping", `{"x/y~":1}`, `{"x/y~":2}`, "/x~1y~0"},
	} {
		t.Run(test.name, func(t *testing.T) {
			testkit.Equal(t, strings.Join(differences("", decode(t, test.a), decode(t, test.b)), " "), test.want)
		})
	}
}

func TestIgnoredPathKeepsItsLiveValue(t *testing.T) {
	for _, test := range []struct{ name, path, live, wanted, want string }{
		{"changed", "a/b", `{"a":{"b":5,"c":5}}`, `{"a":{"b":1,"c":1}}`, `{"a":{"b":5,"c":1}}`},
		{"removed", "a", `{}`, `{"a":1}`, `{}`},
		{"not set by the Module", "a", `{"a":5}`, `{}`, `{}`},
		{"in a list", "a/1", `{"a":[5,5]}`, `{"a":[1,1]}`, `{"a":[1,5]}`},
		{"beyond the live list", "a/1", `{"a":[5]}`, `{"a":[1,1]}`, `{"a":[1,1]}`},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := copyLiveValue(decode(t, test.live), decode(t, test.wanted), strings.Split(test.path, "/"))
			testkit.Equal(t, got, decode(t, test.want))
		})
	}
}

func TestOrderOfDeletion(t *testing.T) {
	for group, key := range []v1alpha1.ObjectKey{
		{APIVersion: "serving.knative.dev/v1", Kind: "Service"},
		{APIVersion: "apps/v1", Kind: "Deployment"},
		{APIVersion: "v1", Kind: "ServiceAccount"},
		{APIVersion: "v1", Kind: "Namespace"},
	} {
		testkit.Equal(t, deletionGroup(key), group)
	}
}

func TestWriterKnowsItsPods(t *testing.T) {
	for _, test := range []struct {
		name, kind, ownerKind, ownerName string
		hook, want                       bool
	}{
		{"a Deployment's ReplicaSet", "Deployment", "ReplicaSet", "web-abc", false, true},
		{"a Deployment with a longer name", "Deployment", "ReplicaSet", "web-admin-abc", false, false},
		{"a CronJob's Job", "CronJob", "Job", "web-2901", false, true},
		{"another Job", "CronJob", "Job", "web-migrate", false, false},
		{"a hook with a generated name", "Job", "Job", "webx7k2p", true, true},
		{"a Job that is no hook", "Job", "Job", "webx7k2p", false, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := writer{hook: test.hook}
			w.Kind, w.Name = test.kind, "web"
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
				Labels:          map[string]string{"pod-template-hash": "abc"},
				OwnerReferences: []metav1.OwnerReference{{Kind: test.ownerKind, Name: test.ownerName, Controller: new(true)}},
			}}
			testkit.Equal(t, w.ownsPod(pod), test.want)
		})
	}
}
