package inside_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/inside"
	"belay.dev/belay/internal/testkit"
)

func item(apiVersion, kind, name, metadata, rest string) string {
	return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"name":%q%s}%s}`, apiVersion, kind, name, metadata, rest)
}

func (s store) putNamespace(id string, saved piece, files named) {
	s.put(backup.Run{ID: "1" + id, Group: id, GroupSize: 2, Source: "objects/shop"}, saved)
	s.put(backup.Run{ID: "2" + id, Group: id, GroupSize: 2, Source: "statefulset/web"}, volume("www", files))
}

func TestNamespace(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	settings := item("v1", "ConfigMap", "settings", "", `,"data":{"a":"1"}`)
	s.putNamespace("aaaa", objects(settings, item("v1", "ConfigMap", "other", "", ""), item("apps/v1", "StatefulSet", "web", "", ""),
		item("a.example/v1", "Widget", "w", "", ""), item("b.example/v1", "Widget", "w", "", "")), named{"f": "file"})

	s.want(ls("aaaa", "/", false), "kind ConfigMap", "kind StatefulSet", "kind Widget.a.example", "kind Widget.b.example", "dir /statefulset")
	s.want(ls("aaaa", "configmap", false), "object ConfigMap/settings", "object ConfigMap/other")
	s.want(ls("aaaa", "StatefulSet/web", false), "object StatefulSet/web")
	s.want(ls("aaaa", "statefulset/web", false), "file /statefulset/web/f")
	s.want(cat("aaaa", "ConfigMap/settings"), settings)
	s.want(cat("1aaaa", "ConfigMap/settings"), settings)
	s.want(cat("aaaa", "statefulset/web/f"), "file")
	for name, reason := range map[string]errs.Reason{"Widget/w": errs.Ambiguous, "ConfigMap": errs.Invalid, "ConfigMap/none": errs.NoMatch} {
		_, err := s.ask(cat("aaaa", name))
		testkit.Because(t, err, reason, name)
	}

	wide := item("storage.k8s.io/v1", "StorageClass", "fast", "", "")
	s.put(backup.Run{ID: "bbbb", Source: "objects/shop"}, stream(backup.ObjectsFile, `{"items": [], "cluster": [`+wide+`]}`))
	s.want(cat("bbbb", "StorageClass/fast"), wide)

	s.put(backup.Run{ID: "cccc", Source: "objects/shop"}, stream(backup.ObjectsFile, `{"items": [`+settings))
	_, err := s.ask(ls("cccc", "", true))
	testkit.Because(t, err, errs.Damaged, "cccc")
}

func TestObjectsAreComparedByField(t *testing.T) {
	s := newStore(t)
	version := func(uid, value, containers string, more string) piece {
		long := strings.Repeat("x", 1000)
		return objects(
			item("v1", "ConfigMap", "recreated", `,"uid":"`+uid+`","ownerReferences":[{"name":"o","uid":"`+uid+`"}]`, ""),
			item("v1", "PersistentVolume", "pv", `,"managedFields":[{"time":"`+uid+`"}]`, `,"spec":{"claimRef":{"uid":"`+uid+`"}}`),
			item("v1", "ConfigMap", "long", "", `,"data":{"app.ini":"`+long+value+`"}`),
			item("v1", "Secret", "s", `,"annotations":{"copy":"`+value+`"}`, `,"data":{"password":"`+value+`","`+uid+`":"`+value+`"}`),
			item("apps/v1", "Deployment", "d", "", `,"spec":{"containers":[`+containers+`]}`),
			item("v1", "Service", more, "", ""),
		)
	}
	s.putNamespace("aaaa", version("u1", "old", `{"name":"app","image":"a:1","args":["x"]}`, "before"), named{"f": "1"})
	s.putNamespace("bbbb", version("u2", "new", `{"name":"side"},{"name":"app","image":"a:2","args":["x","y"]}`, "after"), named{"f": "2"})
	start := "…" + strings.Repeat("x", 40)
	want := []string{
		"changed ConfigMap/long", ` changed data["app.ini"] ` + start + `old" ` + start + `new"`,
		"changed Secret/s", " changed data.password", " removed data.u1", " added data.u2", " changed metadata.annotations.copy",
		"changed Deployment/d", ` added spec.containers[name=app].args[1]  "y"`, ` changed spec.containers[name=app].image "a:1" "a:2"`,
		` added spec.containers[name=side]  {"name":"side"}`,
		"added Service/after", "removed Service/before", "changed /statefulset/web/f",
	}
	s.want(diff("aaaa", "bbbb"), want...)

	// With room for one object at a time, the same changes come in another order.
	inside.HoldAtMost(t, 1)
	got, err := s.ask(diff("aaaa", "bbbb"))
	testkit.Must(t, err)
	testkit.Equal(t, slices.Sorted(strings.SplitSeq(strings.TrimSpace(got), "\n")), slices.Sorted(slices.Values(want)))
}
