package objects

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/values"
	"belay.dev/belay/internal/testkit"
)

func parse(t *testing.T, text string) object {
	t.Helper()
	o := &unstructured.Unstructured{}
	testkit.Must(t, yaml.Unmarshal([]byte(text), o))
	return o
}

// references are fields of an object. In the copy, NS has to be the new name, and every "shop" has to stay.
var references = map[string]string{
	"a group":                `subjects: [{kind: Group, name: "system:serviceaccounts:NS"}, {kind: Group, name: "system:serviceaccounts:shop-2"}, {kind: Group, name: shop}]`,
	"a user":                 `subjects: [{kind: User, name: "system:serviceaccount:NS:shop"}, {kind: User, name: "system:serviceaccount:shopping:a"}]`,
	"a service account":      `subjects: [{kind: ServiceAccount, name: shop, namespace: NS}]`,
	"a rule":                 `rules: [{resources: [namespaces], resourceNames: [NS]}, {resources: [secrets], resourceNames: [shop]}]`,
	"the name's label":       `from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NS}}, podSelector: {matchLabels: {app: shop}}}]`,
	"a label with the name":  `from: [{namespaceSelector: {matchLabels: {name: NS}}}]`,
	"an expression":          `namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [a, NS]}, {key: shop, operator: Exists}]}`,
	"an expression for pods": `podSelector: {matchExpressions: [{key: app, operator: In, values: [shop]}]}`,
	"Cilium's label":         `fromEndpoints: [{matchExpressions: [{key: "k8s:io.kubernetes.pod.namespace", operator: In, values: [NS]}]}]`,
	"a list of names":        `namespaceSelector: {matchNames: [NS]}`,
	"Istio's source":         `source: {namespaces: [NS, b], principals: [cluster.local/ns/NS/sa/shop]}`,
	"Linkerd's identity":     `identities: [shop.NS.serviceaccount.identity.linkerd.cluster.local]`,
	"a host name":            `externalName: shop.NS.svc.cluster.local`,
	"a target":               `object: {kind: Namespace, name: NS}`,
}

func withReference(reference, namespace string) string {
	return strings.ReplaceAll("apiVersion: v1\nkind: Thing\nmetadata:\n  name: shop\n  namespace: NS\n"+reference+"\n", "NS", namespace)
}

func TestReferencesFollowTheCopy(t *testing.T) {
	for name, reference := range references {
		t.Run(name, func(t *testing.T) {
			o := parse(t, withReference(reference, "shop"))
			_, err := newMover("shop", "shop-copy").move(o)
			testkit.Must(t, err)
			testkit.Equal(t, o, parse(t, withReference(reference, "shop-copy")))
		})
	}
}

// A rollback applies a release's manifest again, so what it says counts as much as the live objects.
func TestReferencesInAReleaseFollowTheCopy(t *testing.T) {
	const untouched = "---\n# Source: plain.yaml\n{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}}  # as written\n"
	for name, reference := range references {
		t.Run(name, func(t *testing.T) {
			var packed bytes.Buffer
			packer := gzip.NewWriter(&packed)
			testkit.Must(t, json.NewEncoder(packer).Encode(values.Tree{"manifest": untouched + "---\n# Source: thing.yaml\n" + withReference(reference, "shop")}))
			testkit.Must(t, packer.Close())

			moved, err := newMover("shop", "shop-copy").revision(base64.StdEncoding.AppendEncode(nil, packed.Bytes()))
			testkit.Must(t, err)
			unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(moved)))
			testkit.Must(t, err)
			var release struct{ Manifest string }
			testkit.Must(t, json.NewDecoder(unpacked).Decode(&release))
			testkit.Contains(t, release.Manifest, untouched, "# Source: thing.yaml\n")
			objects, err := manifests.Parse("the release", []byte(release.Manifest))
			testkit.Must(t, err)
			testkit.Equal(t, objects[1], parse(t, withReference(reference, "shop-copy")))
		})
	}
}

func TestCopyGetsNoTokenOfTheOriginal(t *testing.T) {
	token := func(namespace string) string {
		encode := base64.RawURLEncoding.EncodeToString
		return encode([]byte(`{"alg":"RS256"}`)) + "." + encode([]byte(`{"sub":"system:serviceaccount:`+namespace+`:robot"}`)) + ".c2lnbmF0dXJl"
	}
	secret := func(config string) object {
		return parse(t, fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: kube}, data: {config: %s}}", base64.StdEncoding.EncodeToString([]byte(config))))
	}
	o := secret("own: " + token("shop") + "\nother: " + token("blog"))
	notes, err := newMover("shop", "copy").move(o)
	testkit.Must(t, err)
	testkit.Equal(t, o, secret("own: \nother: "+token("blog")))
	testkit.Contains(t, strings.Join(notes, ""), "Secret/kube")
}

func TestNamespaceLabelsFollowTheCopy(t *testing.T) {
	const level = "pod-security.kubernetes.io/enforce"
	testkit.Equal(t, MoveLabels(map[string]string{"name": "restricted", "team": "a", level: "restricted"}, "restricted", "copy"),
		map[string]string{"name": "copy", "team": "a", level: "restricted"})
}

func TestShortHostNameOfAServiceIsMoved(t *testing.T) {
	m := newMover("shop", "copy")
	m.services["pg"] = true
	for text, want := range map[string]string{
		"pg.shop":                          "pg.copy",
		"postgres://u:p@pg.shop:5432/shop": "postgres://u:p@pg.copy:5432/shop",
		"pg-0.pg.shop,pg-1.pg.shop.":       "pg-0.pg.copy,pg-1.pg.copy.",
		"www.shop":                         "www.shop",
		"pg.shop.example.com":              "pg.shop.example.com",
		"my-pg.shop pg.shopping":           "my-pg.shop pg.shopping",
	} {
		testkit.Equal(t, m.text(text), want)
	}
}
