//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/storage/inside"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

const idlePod = "{terminationGracePeriodSeconds: 0, containers: [{name: app, " + cluster.Idle + "}]"

func template(app string) string {
	return "template: {metadata: {labels: {app: " + app + "}}, spec: " + idlePod + "}}"
}

func selecting(app string) string {
	return "selector: {matchLabels: {app: " + app + "}}, " + template(app)
}

// samples has the fields of one object of each kind that is saved. Each object is named one.
var samples = map[string]string{
	"v1 ConfigMap":             "data: {a: b}",
	"v1 Secret":                "stringData: {a: b}",
	"v1 ServiceAccount":        "automountServiceAccountToken: false",
	"v1 Service":               "spec: {type: NodePort, ports: [{port: 80}]}",
	"v1 Endpoints":             "subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]",
	"v1 LimitRange":            "spec: {limits: [{type: Container, defaultRequest: {cpu: 1m}}]}",
	"v1 ResourceQuota":         `spec: {hard: {pods: "30"}}`,
	"v1 PersistentVolumeClaim": "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}",
	"v1 Pod":                   "spec: " + idlePod + "}",
	"v1 PodTemplate":           template("template"),
	"v1 ReplicationController": "spec: {selector: {app: rc}, " + template("rc") + "}",
	"apps/v1 Deployment":       "spec: {" + selecting("deployment") + "}",
	"apps/v1 StatefulSet":      "spec: {replicas: 0, " + selecting("statefulset") + "}",
	"apps/v1 ReplicaSet":       "spec: {replicas: 0, " + selecting("replicaset") + "}",
	"apps/v1 DaemonSet":        "spec: {" + selecting("daemonset") + "}",
	"batch/v1 Job":             "spec: {template: {spec: " + idlePod + ", restartPolicy: Never}}}",
	"batch/v1 CronJob":         "spec: {schedule: '@yearly', jobTemplate: {spec: {template: {spec: " + idlePod + ", restartPolicy: Never}}}}}",

	"autoscaling/v2 HorizontalPodAutoscaler":   "spec: {maxReplicas: 1, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: one}}",
	"policy/v1 PodDisruptionBudget":            "spec: {maxUnavailable: 1, selector: {matchLabels: {app: deployment}}}",
	"discovery.k8s.io/v1 EndpointSlice":        "addressType: IPv4, endpoints: [{addresses: [192.0.2.1]}]",
	"networking.k8s.io/v1 NetworkPolicy":       "spec: {podSelector: {matchLabels: {app: none}}}",
	"networking.k8s.io/v1 Ingress":             "spec: {rules: [{host: shop.example.com}], defaultBackend: {service: {name: one, port: {number: 80}}}}",
	"rbac.authorization.k8s.io/v1 Role":        "rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]",
	"rbac.authorization.k8s.io/v1 RoleBinding": "roleRef: {kind: Role, name: one}, subjects: [{kind: ServiceAccount, name: one, namespace: $NAMESPACE}]",
	"resource.k8s.io/v1 ResourceClaim":         "spec: {devices: {requests: [{name: a, exactly: {deviceClassName: none}}]}}",
	"resource.k8s.io/v1 ResourceClaimTemplate": "spec: {spec: {devices: {requests: [{name: a, exactly: {deviceClassName: none}}]}}}",

	"belay.dev/v1alpha1 Blueprint":      "actions: {run: {phases: [" + task("a", "true") + "]}}",
	"belay.dev/v1alpha1 Schedule":       "spec: {suspend: true, schedule: '@yearly', action: {name: run, blueprint: one}}",
	"belay.dev/v1alpha1 Repository":     "spec: {url: 'claim:one', secretRef: {name: none}}",
	"belay.dev/v1alpha1 Profile":        "location: {type: s3Compliant, bucket: b}, credential: {type: secret, secret: {name: none}}",
	"belay.dev/v1alpha1 Module":         "spec: {suspend: true, helm: {configMapRef: {name: one}}}",
	"belay.dev/v1alpha1 ModuleTemplate": "spec: {moduleName: one, version: 1.0.0, module: {helm: {configMapRef: {name: one}}}}",
	"belay.dev/v1alpha1 Stack":          "spec: {}",
	"belay.dev/v1alpha1 Server":         "spec: {suspend: true, cloud: {secretName: none}, flavor: f, image: i, network: private}",
}

// heldBack are the kinds of which a copy gets no object.
var heldBack = []string{"Repository", "Profile"}

// servedKinds returns the namespaced kinds that can be listed and created, as APIVERSION KIND. It leaves out those that other tests define.
func servedKinds(t *testing.T) (kinds []string) {
	groups, err := discovery.NewDiscoveryClientForConfigOrDie(cluster.Config).ServerPreferredNamespacedResources()
	if !discovery.IsGroupDiscoveryFailedError(err) {
		testkit.Must(t, err)
	}
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "create"}}, groups) {
		for _, served := range group.APIResources {
			kind := schema.FromAPIVersionAndKind(group.GroupVersion, served.Kind)
			ours := !strings.Contains(kind.Group, ".") || strings.HasSuffix(kind.Group, ".k8s.io") || kind.Group == v1alpha1.GroupVersion.Group
			if ours && objects.UnsavedKinds[kind.GroupKind().String()] == "" {
				kinds = append(kinds, group.GroupVersion+" "+served.Kind)
			}
		}
	}
	return kinds
}

func sampleIn(u *cluster.Tenant, kind string) *unstructured.Unstructured {
	version, name, _ := strings.Cut(kind, " ")
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": version, "kind": name}}
	if !u.Get("one", object) {
		return nil
	}
	return object
}

func TestEveryKindComesBackThreeTimes(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	url, whole := cluster.S3.URL(u.Namespace), "namespace/"+u.Namespace
	u.AddRepository(url)
	kinds := servedKinds(t)
	var documents []string
	for _, kind := range kinds {
		version, name, _ := strings.Cut(kind, " ")
		if samples[kind] == "" {
			t.Fatalf("%s has neither a sample here nor a reason in objects.UnsavedKinds", kind)
		}
		documents = append(documents, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: one}, %s}", version, name, samples[kind]))
	}
	u.Apply(strings.Join(documents, "\n---\n"))
	group := defineWidgets(u)
	u.Kubectl("apply", "--server-side", "-f", u.File("{apiVersion: "+group+"/v1, kind: Widget, metadata: {name: one}, spec: {size: 3}}")).OK()
	widget := "widgets." + group + "/one"
	u.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, stringData: {key: generated}, metadata: {name: owned, "+
		"ownerReferences: [{apiVersion: %s/v1, kind: Widget, name: one, controller: true, uid: %s}]}}", group, field(u, widget, ".metadata.uid")))
	u.Kubectl("rollout", "status", "deploy/one").OK()

	twin := copyNamespace(u)
	for _, kind := range kinds {
		_, name, _ := strings.Cut(kind, " ")
		testkit.Equal(t, []any{kind, sampleIn(twin, kind) == nil}, []any{kind, slices.Contains(heldBack, name)})
	}
	testkit.Equal(t, field(twin, "cronjob/one", ".spec.suspend")+field(twin, "job/one", ".spec.suspend"), "truetrue")
	testkit.Equal(t, field(twin, "ingress/one", "..host"), fmt.Sprintf("shop.example.com.%s.invalid %[1]s.invalid", twin.Namespace))
	testkit.Equal(t, twin.Kubectl("get", "secrets", "-o", "name").OK().Out, "secret/app\nsecret/one\nsecret/owned\n")
	lose(twin)

	first := backups(u, "--source", whole)[0].ID
	for round := range 3 {
		lose(u)
		if round == 1 {
			u.Kubectl("delete", "crd", "widgets."+group).OK()
		}
		u.Belay("restore", "latest", "--source", whole, "-r", url).OK()
		testkit.Equal(t, field(u, "secret/owned", ".metadata.ownerReferences[0].uid"), field(u, widget, ".metadata.uid"))
		u.Kubectl("auth", "can-i", "create", "widgets."+group, "--as=system:serviceaccount:"+u.Namespace+":belay").Exits(1, "no")
		u.Belay("backup", whole, "-r", "main").OK()
	}
	// A Server is told to adopt the machine that it had.
	changes := testkit.Decode[[]inside.Change](u.JSON("diff", first, "latest", "-r", "main").OK())
	if len(changes) != 1 || changes[0].Path != "Server.belay.dev/one" {
		t.Fatalf("only the Server should have changed: %+v", changes)
	}
	u.Belay("drill", "latest", "--source", whole, "-r", "main").OK()
}
