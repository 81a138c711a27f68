package objects

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/util/jsonpath"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

// shop has the objects of a backup, as APIVERSION KIND NAME and more fields. Those after the empty entry are cluster-scoped.
var shop = []string{
	"v1 ConfigMap settings metadata: {labels: {app: web}}",
	"v1 Secret keys",
	"v1 Secret aws",
	"belay.dev/v1alpha1 Repository main spec: {secretRef: {name: keys}, envFrom: [{secretRef: {name: aws}}]}",
	"v1 PersistentVolumeClaim files spec: {storageClassName: manual, volumeName: disk}",
	"v1 Service web spec: {type: LoadBalancer, loadBalancerIP: 192.0.2.1, ports: [{port: 80, nodePort: 30080}]}",
	`apps/v1 StatefulSet web metadata: {labels: {app: web}}, spec: {volumeClaimTemplates: [{spec: {storageClassName: fast}}], template: {spec: {
	   hostNetwork: true, containers: [{name: a, image: a, volumeMounts: [{name: nfs}, {name: socket}]}, {name: b, image: b}],
	   volumes: [{name: nfs, nfs: {server: x}}, {name: socket, hostPath: {type: Socket}}, {name: vault, csi: {driver: secrets-store.csi.k8s.io}}]}}}`,
	"batch/v1 CronJob mail metadata: {annotations: {meta.helm.sh/release-name: mailer}}, spec: {}",
	"batch/v1 Job migrate metadata: {annotations: {belay.dev/saved-as: finished}}",
	"belay.dev/v1alpha1 Module mailer spec: {}",
	"gateway.networking.k8s.io/v1 HTTPRoute web spec: {hostnames: ['*.example.com']}",
	"example.com/v1 Widget w spec: {storage: {storageClass: fast}}",
	"",
	"apiextensions.k8s.io/v1 CustomResourceDefinition widgets.example.com spec: {group: example.com, names: {kind: Widget}}",
	"storage.k8s.io/v1 StorageClass fast",
	"v1 PersistentVolume disk spec: {persistentVolumeReclaimPolicy: Delete}",
	"rbac.authorization.k8s.io/v1 ClusterRoleBinding web roleRef: {kind: ClusterRole, name: web}",
	"rbac.authorization.k8s.io/v1 ClusterRole web",
	"admissionregistration.k8s.io/v1 MutatingWebhookConfiguration forged",
}

func savedShop(t *testing.T) []byte {
	list, field := map[string][]object{}, "items"
	for _, entry := range shop {
		if entry == "" {
			field = "cluster"
			continue
		}
		words := append(strings.SplitN(strings.ReplaceAll(entry, "\t", " "), " ", 4), "")
		o := parse(t, fmt.Sprintf("{apiVersion: %s, kind: %s, %s}", words[0], words[1], words[3]))
		o.SetName(words[2])
		o.SetNamespace("shop")
		list[field] = append(list[field], o)
	}
	items, _ := json.Marshal(list["items"])
	cluster, _ := json.Marshal(list["cluster"])
	return fmt.Appendf(nil, `{"items": %s, "cluster": %s}`, items, cluster)
}

func read(t *testing.T, request Request) *Set {
	t.Helper()
	set, err := Read(bytes.NewReader(savedShop(t)), request)
	testkit.Must(t, err)
	t.Cleanup(func() { _ = set.Close() })
	return set
}

func names(objects []object) string {
	var all []string
	for _, o := range objects {
		all = append(all, nameOf(o))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func show(t *testing.T, set *Set, name, path string) string {
	t.Helper()
	found := filter(slices.Concat(set.objects, set.cluster), func(o object) bool { return nameOf(o) == name })
	if len(found) == 0 {
		return "absent"
	}
	o, err := set.whole(found[0])
	testkit.Must(t, err)
	var out strings.Builder
	template := jsonpath.New("").AllowMissingKeys(true)
	testkit.Must(t, template.Parse(path))
	testkit.Must(t, template.Execute(&out, o.Object))
	return out.String()
}

type choices = v1alpha1.RestoreOptions

func TestChoosing(t *testing.T) {
	for want, given := range map[string]choices{
		"ConfigMap/settings StatefulSet/web | StorageClass/fast": {Include: []string{"app=web"}},
		"Secret/keys | ":                            {Include: []string{"secrets"}, Exclude: []string{"*/a*"}},
		"Job/migrate | ":                            {Include: []string{"job/migrate"}},
		"PersistentVolumeClaim/files | ":            {Include: []string{"pvc"}, Exclude: []string{"pv"}},
		" | ClusterRole/web ClusterRoleBinding/web": {Include: []string{"ClusterRoleBinding"}},

		"Widget/w | CustomResourceDefinition/widgets.example.com": {Include: []string{"*.example.com"}, StorageClasses: map[string]string{"fast": "slow"}},
	} {
		set := read(t, Request{Namespace: "shop", RestoreOptions: given})
		testkit.Equal(t, names(set.objects)+" | "+names(set.cluster), want)
	}
	all := read(t, Request{Namespace: "shop"})
	testkit.Equal(t, []string{
		show(t, all, "Job/migrate", ""), show(t, all, "MutatingWebhookConfiguration/forged", ""), show(t, all, "PersistentVolume/disk", "{.spec.*}"),
	}, []string{"absent", "absent", "Retain"})
}

func TestWhatHasNoEffectIsRefused(t *testing.T) {
	patch := func(target, text string) choices {
		return choices{Patches: []v1alpha1.ObjectPatch{{Target: target, Patch: text}}}
	}
	for name, c := range map[string]struct {
		request Request
		reason  errs.Reason
	}{
		"an include":              {Request{RestoreOptions: choices{Include: []string{"Secret", "Secert"}}}, errs.NoMatch},
		"an exclude":              {Request{RestoreOptions: choices{Exclude: []string{"app=none"}}}, errs.NoMatch},
		"a class":                 {Request{RestoreOptions: choices{StorageClasses: map[string]string{"fats": "slow"}}}, errs.NoMatch},
		"a patch":                 {Request{RestoreOptions: patch("Deployment", "{}")}, errs.NoMatch},
		"a patch that fails":      {Request{RestoreOptions: patch("cm", "[{op: remove, path: /data}]")}, errs.Invalid},
		"a patch that moves":      {Request{RestoreOptions: patch("cm", "{metadata: {namespace: kube-system}}")}, errs.Invalid},
		"a patch that expands":    {Request{RestoreOptions: patch("cm", testkit.AliasBomb())}, errs.Invalid},
		"allow without a copy":    {Request{Allow: []string{allowHosts}}, errs.Invalid},
		"a workload without data": {Request{RestoreOptions: choices{Include: []string{"app=web"}}, WithoutData: []string{"statefulset/web"}}, errs.Invalid},
		"data without a workload": {Request{RestoreOptions: choices{Exclude: []string{"app=web"}}, WithData: []string{"statefulset/web"}}, errs.Invalid},
	} {
		t.Run(name, func(t *testing.T) {
			c.request.Namespace = "shop"
			_, err := Read(bytes.NewReader(savedShop(t)), c.request)
			testkit.Because(t, err, c.reason)
		})
	}
}

func TestAListThatWasCutIsRefused(t *testing.T) {
	saved := savedShop(t)
	for length := 0; length < len(saved); length += 37 {
		_, err := Read(bytes.NewReader(saved[:length]), Request{Namespace: "shop"})
		testkit.Because(t, err, errs.Invalid)
	}
}

func TestChanging(t *testing.T) {
	set := read(t, Request{Namespace: "shop", RestoreOptions: choices{
		StorageClasses: map[string]string{"fast": "slow", "manual": "slow"},
		Patches: []v1alpha1.ObjectPatch{
			{Target: "app=web", Patch: "metadata:\r\n  labels: {patched: 'yes'}\r\n"},
			{Target: "sts", Patch: "{spec: {template: {spec: {containers: [{name: b, image: new}]}}}}"},
			{Target: "Widget", Patch: `[{"op": "add", "path": "/spec/size", "value": 9007199254740993}]`},
		},
	}})
	testkit.Equal(t, show(t, set, "StatefulSet/web", "{..image} {..storageClassName} {..patched}"), "a new slow yes")
	testkit.Equal(t, show(t, set, "Widget/w", "{..storageClass} {.spec.size}"), "slow 9007199254740993")
	testkit.Equal(t, show(t, set, "PersistentVolumeClaim/files", "{.spec}"), `{"storageClassName":"slow"}`)
}

func TestCopyHoldsBack(t *testing.T) {
	held, allowed := read(t, Request{Namespace: "copy"}), read(t, Request{Namespace: "copy", Allow: allowances})
	for _, c := range []struct{ name, path, held, allowed string }{
		{"Repository/main", "{.kind}", "absent", "Repository"},
		{"Secret/keys", "{.kind}", "absent", "Secret"},
		{"Secret/aws", "{.kind}", "absent", "Secret"},
		{"CronJob/mail", "{.spec.suspend}", "true", ""},
		{"Module/mailer", "{.metadata.annotations.*}", savedChanged, ""},
		{"HTTPRoute/web", "{.spec.hostnames[0]}", "*.example.com.copy.invalid", "*.example.com"},
		{"Service/web", "{.spec.loadBalancerIP}{..nodePort}", "", "192.0.2.1"},
		{"StatefulSet/web", "{..volumeMounts[*].name} {..server} {..driver}", "nfs  secrets-store.csi.k8s.io", "nfs socket x secrets-store.csi.k8s.io"},
		{"PersistentVolumeClaim/files", "{.spec}", "{}", "{}"},
		{"PersistentVolume/disk", "", "absent", "absent"},
		{"ClusterRoleBinding/web", "", "absent", "absent"},
	} {
		testkit.Equal(t, []string{c.name, show(t, held, c.name, c.path), show(t, allowed, c.name, c.path)}, []string{c.name, c.held, c.allowed})
	}
	testkit.Contains(t, strings.Join(held.Notes, "\n"), "allow=repositories", "allow=jobs", "allow=hosts", "allow=storage", "ClusterRoleBinding/web")
}

func TestIsolatedCopyReachesNothing(t *testing.T) {
	set := read(t, Request{Namespace: "scratch", Isolate: true})
	testkit.Equal(t, names(set.objects)+names(set.cluster), "ConfigMap/settings CronJob/mail PersistentVolumeClaim/files Service/web StatefulSet/web")
	testkit.Equal(t, show(t, set, "Service/web", "{.spec.type}")+show(t, set, "StatefulSet/web", "{..hostNetwork}"), "")
}

func TestOnlyWhatIsCertainToBeDerivedIsLeftOut(t *testing.T) {
	for _, c := range []struct {
		version, kind, ownerVersion, owner string
		derived                            bool
	}{
		{"apps/v1", "ReplicaSet", "apps/v1", "Deployment", true},
		{"apps/v1", "ReplicaSet", "example.com/v1", "Deployment", false},
		{"batch/v1", "Job", "batch/v1", "CronJob", true},
		{"v1", "Pod", "example.com/v1", "Cluster", true},
		{"resource.k8s.io/v1", "ResourceClaim", "v1", "Pod", true},
		{"v1", "Secret", "v1", "Pod", false},
		{"v1", "Secret", "example.com/v1", "Cluster", false},
		{"apps/v1", "StatefulSet", "example.com/v1", "Cluster", false},
		{"v1", "PersistentVolumeClaim", "apps/v1", "StatefulSet", false},
	} {
		o := parse(t, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: a, ownerReferences: [{apiVersion: %s, kind: %s, name: b, controller: true}]}}",
			c.version, c.kind, c.ownerVersion, c.owner))
		testkit.Equal(t, []any{c.kind, c.owner, derived{}.has(o)}, []any{c.kind, c.owner, c.derived})
	}
}

func TestOnlyAPVCWithNoVolumeKeepsItsDataSource(t *testing.T) {
	for volume, want := range map[string]string{"": "back", "pv-1": ""} {
		pvc := parse(t, fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, spec: {volumeName: '%s', dataSourceRef: {name: back}}, "+
			"metadata: {annotations: {volume.kubernetes.io/storage-provisioner: csi}}}", volume))
		testkit.Must(t, new(Backup).settleVolume(t.Context(), pvc))
		strip(pvc)
		testkit.Equal(t, text(pvc, "spec", "dataSourceRef", "name")+text(pvc, "spec", "volumeName"), want)
	}
}
