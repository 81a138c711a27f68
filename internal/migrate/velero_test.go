package migrate

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/testkit"
)

func ofVelero(kind, name, spec string) string {
	return fmt.Sprintf("---\napiVersion: velero.io/v1\nkind: %s\nmetadata: {name: %s, namespace: velero}\nspec: {%s}\n", kind, name, spec)
}

func veleroSchedule(name, template string) string {
	return ofVelero("Schedule", name, "schedule: '@daily', template: {"+template+"}")
}

func veleroLocation(name, spec string) string { return ofVelero("BackupStorageLocation", name, spec) }

const (
	shopForADay = "includedNamespaces: [shop], ttl: 24h"
	inPrefix    = "default: true, provider: aws, objectStorage: {bucket: b, prefix: p}"
)

// everyPolicy are the notes that each policy gets.
var everyPolicy = []string{"backupPolicies=true*cannot read", "Secret policy-", "also backs up*velero.io/exclude-from-backup"}

func onlyPolicy(t *testing.T, result Result) v1alpha1.BackupPolicySpec {
	t.Helper()
	policies := all[*v1alpha1.BackupPolicy](result)
	testkit.Equal(t, len(policies), 1)
	return policies[0].Spec
}

func TestVeleroList(t *testing.T) {
	text, err := os.ReadFile("testdata/velero.yaml")
	testkit.Must(t, err)
	result := convert(t, string(text), Options{Namespace: "velero"})
	wantYAML(t, result.Objects, `
- apiVersion: belay.dev/v1alpha1
  kind: BackupPolicy
  metadata: {name: nightly, labels: {team: platform}}
  spec:
    namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]}
    store:
      url: s3:https://s3.example.com/backups/prod-belay/nightly
      secretRef: {name: policy-nightly}
      options: {s3.region: north, s3.bucket-lookup: path}
    schedule: 30 2 * * *
    timeZone: Europe/Zurich
    retention: {keepWithin: 14d}
    drill: {schedule: '@weekly-random'}
- apiVersion: belay.dev/v1alpha1
  kind: BackupPolicy
  metadata: {name: shop}
  spec:
    namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [shop]}]}
    store: {url: 'gs:far-belay:/shop', secretRef: {name: policy-shop}}
    schedule: '@every 6h'
    suspend: true
    retention: {keepWithin: 30d}
    drill: {schedule: '@weekly-random'}`)
	wantNotes(t, result, slices.Concat(everyPolicy, everyPolicy, []string{
		"defaultVolumesToFsBackup:*emptyDir", "labelSelector: " + notCarried, "ttl:*30 days", "credential: " + notCarried, "caCert:*ca.crt",
		"prefix:*prod-belay", "bucket:*far-belay", `"disks" ` + passedOver,
	})...)
}

func TestVeleroNamespaces(t *testing.T) {
	for _, c := range []struct {
		template, want string
		notes          []string
	}{
		{"", "", []string{"includeClusterResources:*every cluster-scoped"}},
		{"includedNamespaces: ['*', shop], includeClusterResources: true", "", []string{"includeClusterResources: " + notCarried}},
		{"includedNamespaces: [shop, blog, shop, old], excludedNamespaces: [old]", "In[blog shop]", nil},
		{"includedNamespaces: [shop, 'app-*'], excludedNamespaces: [old]", "NotIn[old]", []string{"includedNamespaces:*app-*every namespace"}},
		{"excludedNamespaces: ['kube-*', 'ns[12]', old]", "NotIn[old]", []string{"excludedNamespaces:*kube-*ns[12]*backed up too"}},
		{"includedNamespaces: [belay-system]", "In[belay-system]", []string{"never backs up"}},
	} {
		t.Run(c.template, func(t *testing.T) {
			result := convert(t, veleroSchedule("s", "ttl: 1h, "+c.template)+veleroLocation("l", inPrefix), Options{})
			got := ""
			for _, each := range onlyPolicy(t, result).NamespaceSelector.MatchExpressions {
				got += fmt.Sprint(each.Operator, each.Values)
			}
			testkit.Equal(t, strings.Replace(got, " [", "[", 1), c.want)
			wantNotes(t, result, slices.Concat(everyPolicy, c.notes, []string{"p-belay"})...)
		})
	}
}

func TestVeleroTemplate(t *testing.T) {
	for _, c := range []struct {
		template, keep, excluded string
		notes                    []string
	}{
		{"ttl: 30m", "30m0s", "", nil}, // the API refuses 30m, which restic would read as months
		{"ttl: 36h, includedResources: ['*'], snapshotVolumes: true, snapshotMoveData: true", "36h0m0s", "", nil},
		{"includedResources: [pods], snapshotVolumes: false", "30d", "", []string{"ttl:", "includedResources:*whole", "snapshotVolumes:*every PVC"}},
		{"ttl: 24h, excludedResources: [events, Secrets, orders.acme.example.com]", "1d", "orders.acme.example.com,secrets.", []string{"excludeKinds"}},
		{"ttl: 24h, excludedNamespaceScopedResources: ['*', pvc, services, 'a.b,c']", "1d", "", []string{notCarried + "*pvc, services, a.b,c"}},
		{"ttl: 24h, hooks: {resources: [{name: h, pre: [{exec: {command: [canary]}}]}]}", "1d", "", []string{"hooks:*do not run"}},
		{"ttl: 24h, labelSelecter: {a: b}", "1d", "", []string{"labelSelecter:*labelSelector"}},
	} {
		t.Run(c.template, func(t *testing.T) {
			result := convert(t, veleroSchedule("s", "includedNamespaces: [shop], "+c.template)+veleroLocation("l", inPrefix), Options{})
			spec := onlyPolicy(t, result)
			testkit.Equal(t, []string{string(spec.Retention.KeepWithin), spec.Options["excludeKinds"]}, []string{c.keep, c.excluded})
			wantNotes(t, result, slices.Concat(everyPolicy, c.notes, []string{"p-belay"})...)
			testkit.Equal(t, strings.Contains(fmt.Sprint(printed(t, result), result.Notes), "canary"), false)
		})
	}
}

func TestVeleroNamesFitAndDiffer(t *testing.T) {
	elsewhere := strings.ReplaceAll(veleroSchedule("same", ""), "namespace: velero", "namespace: other")
	long := strings.Repeat("a", 50)
	text := elsewhere + veleroSchedule("same", "") + veleroSchedule("a.b", "") + veleroSchedule("a-b", "") +
		veleroSchedule(long+"1", "") + veleroSchedule(long+"2", "")
	result := convert(t, text, Options{URL: "gs:b"})
	urls := map[string]bool{}
	for _, policy := range all[*v1alpha1.BackupPolicy](result) {
		urls[policy.Spec.Store.URL] = true
	}
	testkit.Equal(t, len(urls), 6)
	testkit.Equal(t, urls["gs:b:/a-b"], true)
	testkit.Names(t, fmt.Sprint(result.Notes), "is named a-b-", "have the same namespaces")
}

// listing is a cluster that has some objects, and refuses to list one API group.
type listing struct {
	client.Reader
	nodes     []yamlfile.Node
	forbidden string
}

func (l listing) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	page := list.(*unstructured.UnstructuredList)
	if page.GroupVersionKind().Group == l.forbidden {
		return apierrors.NewForbidden(schema.GroupResource{Group: l.forbidden}, "", nil)
	}
	for _, node := range l.nodes {
		if item, _ := node.Unstructured(); item.GetAPIVersion() == page.GetAPIVersion() && item.GetKind()+"List" == page.GetKind() {
			page.Items = append(page.Items, *item)
		}
	}
	return nil
}

func TestCollectVelero(t *testing.T) {
	theirs := veleroSchedule("s", shopForADay) + veleroLocation("l", inPrefix)
	for _, c := range []struct {
		text, forbidden string
		nodes           int
		warns, fails    bool
	}{
		{text: theirs, nodes: 2},
		{text: theirs, forbidden: "velero.io", fails: true},
		{text: theirs + object("Backup", "b"), forbidden: "velero.io", nodes: 1, warns: true},
	} {
		stored, err := yamlfile.ParseNodes("in.yaml", strings.NewReader(c.text))
		testkit.Must(t, err)
		warned := false
		nodes, err := Collect(t.Context(), listing{nodes: stored, forbidden: c.forbidden}, "", func(string, ...any) { warned = true })
		testkit.Equal(t, []any{len(nodes), warned, err != nil}, []any{c.nodes, c.warns, c.fails})
	}
}
