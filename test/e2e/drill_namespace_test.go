//go:build e2e

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/isolation"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// refuseIn makes the API server refuse, in one namespace, the creation of a resource whose name begins with a prefix.
// The policy stays until the returned function is called.
func refuseIn(u *cluster.Tenant, resource, prefix string) (allow func()) {
	u.T.Helper()
	file := u.File(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NAMESPACE}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE], resources: [` + resource + `]}]},
  validations: [{expression: '!object.metadata.name.startsWith("` + prefix + `")', message: refused-by-policy}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NAMESPACE}, spec: {policyName: $NAMESPACE,
  validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NAMESPACE}}}}}`)
	u.Kubectl("apply", "-f", file).OK()
	allow = func() { u.Kubectl("delete", "-f", file, "--ignore-not-found").OK() }
	u.T.Cleanup(allow)
	return allow
}

func TestDrillFailsWhereTheRestoreWouldBeRefused(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	group := defineWidgets(u)
	u.Apply("{apiVersion: " + group + "/v1, kind: Widget, metadata: {name: w}, spec: {size: 3}}")
	u.Kubectl("create", "configmap", "settings").OK()
	u.Kubectl("create", "quota", "team", "--hard=pods=20,persistentvolumeclaims=10,count/statefulsets.apps=1").OK()
	u.Deploy(cluster.App{Name: "web"})
	whole := "namespace/" + u.Namespace
	u.Belay("backup", whole, "-r", "main").OK()
	drill := []string{"drill", "latest", "--source", "objects/" + u.Namespace, "-r", "main"}
	wantFailure := func(names ...string) {
		t.Helper()
		var result testkit.Result
		testkit.Eventually(t, "the drill fails", func() bool { // A change of admission takes a moment.
			result = u.Belay(drill...)
			return result.Status != 0
		})
		result.Exits(1, names...)
	}
	u.Belay("drill", "latest", "--source", whole, "-r", "main").OK()

	for resource, name := range map[string]string{"configmaps": "settings", "resourcequotas": "team", "widgets": "w", "pods": "web"} {
		t.Log("admission refuses", resource)
		allow := refuseIn(u, resource, name)
		wantFailure("refused-by-policy")
		allow()
		testkit.Eventually(t, "the drill passes again", func() bool { return u.Belay(drill...).Status == 0 })
	}

	t.Log("Pod Security refuses a workload's pods")
	u.Kubectl("label", "namespace", u.Namespace, "pod-security.kubernetes.io/enforce=restricted", "--overwrite").OK()
	wantFailure("StatefulSet/web", "PodSecurity")
	u.Kubectl("label", "namespace", u.Namespace, "pod-security.kubernetes.io/enforce=baseline", "--overwrite").OK()

	t.Log("a newer CRD refuses the object, and so does the restore")
	const requireColour = `[{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/required", "value": ["colour"]}]`
	u.Kubectl("patch", "crd/widgets."+group, "--type=json", "-p", requireColour).OK()
	wantFailure("Widget/w", "colour")
	u.Kubectl("delete", "widgets."+group+"/w").OK()
	u.JSON("restore", "latest", "--source", "objects/"+u.Namespace, "-r", "main").Because(errs.Refused, "Widget/w", "colour")
	u.Kubectl("auth", "can-i", "create", "widgets."+group, "--as=system:serviceaccount:"+u.Namespace+":belay").Exits(1, "no")
}

func scratchNamespaces(u *cluster.Tenant) string {
	return u.Kubectl("get", "namespaces", "-l", isolation.Label, "-o", "name").OK().Out
}

func TestDrillStartsTheApplicationCutOff(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	// In the drill, the pod is ready only if it has its data and cannot reach the store.
	store := strings.NewReplacer("http://", "", ":", " ").Replace(cluster.S3.Endpoint())
	check := `[ $NS = ` + u.Namespace + ` ] || { grep -q page /data/file && ! nc -w 1 ` + store + ` -e true; }`
	u.Deploy(cluster.App{Name: "web", User: 1000, Container: cluster.Idle + `, env: [{name: NS, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}],
      readinessProbe: {periodSeconds: 1, timeoutSeconds: 5, exec: {command: [sh, -c, ` + quoted(check) + `]}}`})
	u.Apply("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: open}, spec: {podSelector: {}, egress: [{}], ingress: [{}]}}")
	drill := []string{"drill", "latest", "--source", "namespace/" + u.Namespace, "-r", "main", "--start"}

	u.Sh("web-0", "echo page >/data/file")
	u.Belay("backup", "namespace/"+u.Namespace, "-r", "main").OK()

	t.Log("an application that does not come up fails the drill")
	crash := `StatefulSet:{spec: {template: {spec: {containers: [{name: app, command: ["false"]}]}}}}`
	u.Belay(append(drill, "--patch", crash, "--timeout", "60s")...).Exits(1, "StatefulSet/web")
	testkit.Equal(t, scratchNamespaces(u), "")

	t.Log("nothing starts where the policy is not enforced")
	namespaces, err := cluster.API.Watch(t.Context(), &corev1.NamespaceList{}, client.HasLabels{isolation.Label}, cluster.FromCache())
	testkit.Must(t, err)
	defer namespaces.Stop()
	running := u.StartBelay(testkit.WithJSON(drill)...)
	scratch, _ := (<-namespaces.ResultChan()).Object.(*corev1.Namespace)
	u.Kubectl("annotate", "namespace", scratch.Name, "kube-lab/policies=ignore").OK()
	running.End().Exits(1, string(errs.NotIsolated), "NetworkPolicies", "without --start")
	testkit.Equal(t, scratchNamespaces(u), "")

	t.Log("the drill passes without --start, and with it where the policy is enforced")
	u.Belay(drill[:len(drill)-1]...).OK("passed")
	u.Belay(drill...).OK("ready in", "passed")
	testkit.Equal(t, scratchNamespaces(u), "")
	u.Belay("backups", "-r", "main", "--source", "namespace/"+u.Namespace).OK("ready in")
}

func TestNamespaceDrillAsksOnlyItsDatabases(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	d := databases[0]
	d.app.Class = "" // The default class has no snapshots, so the volume's backup has a dump.
	u.AddRepository(cluster.S3.URL(u.Namespace))
	u.Deploy(d.app)
	u.Deploy(cluster.App{Name: "web", User: 1000, Container: cluster.Idle})
	u.Sh("pg-0", d.prelude+"\necho 'CREATE TABLE t AS SELECT 42 AS n' | q")
	u.Sh("web-0", "echo page >/data/file")
	whole := "namespace/" + u.Namespace
	u.Belay("backup", whole, "-r", "main").OK()
	u.Belay("drill", "latest", "--source", whole, "-r", "main", "--query", "SELECT n FROM t").OK("The query answered 42.")

	t.Log("a Schedule's drill asks too")
	u.Apply(`{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: all}, spec: {schedule: '@every 20s', maxAge: 1h,
  drill: {schedule: '@every 20s', query: SELECT n = 7 FROM t}, action: {name: backup, blueprint: volumes, repository: main,
  object: {kind: Namespace, name: $NAMESPACE}}}}`)
	testkit.Eventually(t, "the drill fails on the answer", func() bool {
		return strings.Contains(field(u, "schedule/all", ".status.drill.lastRun.error.message"), `the query answers "f"`)
	})
	u.Kubectl("delete", "schedule/all").OK()
}

func TestScheduledDrillPlansTheRestore(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(u.Namespace))
	u.Deploy(cluster.App{Name: "web", User: 1000, Container: cluster.Idle})
	const task = `{phases: [{name: p, func: Task, args: {image: $SHELL_IMAGE, command: [kando, backup-stream, dump, --, echo, data]}}]}`
	u.Apply(`{apiVersion: belay.dev/v1alpha1, kind: Blueprint, metadata: {name: own}, actions: {backup: ` + task + `}}`)
	u.Kubectl("annotate", "statefulset/web", v1alpha1.AnnotationBlueprint+"=own").OK()
	u.Apply(`{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: all}, spec: {schedule: '@yearly', immediate: true,
  drill: {schedule: '@every 10s'}, action: {name: backup, blueprint: volumes, repository: main, object: {kind: Namespace, name: $NAMESPACE}}}}`)
	testkit.Eventually(t, "the drill fails as the restore would", func() bool {
		return strings.Contains(field(u, "schedule/all", ".status.drill.lastRun.error.message"), "would be refused: the Blueprint own")
	})
	u.JSON("restore", "latest", "--source", "namespace/"+u.Namespace, "-r", "main", "--dry-run").Because(errs.NoMatch, "no restore action")

	u.Apply(`{apiVersion: belay.dev/v1alpha1, kind: Blueprint, metadata: {name: own}, actions: {backup: ` + task + `,
  restore: {phases: [{name: p, func: Task, args: {image: $SHELL_IMAGE, command: [kando, restore-stream, dump, --, cat]}}]}}}`)
	u.Kubectl("wait", "schedule/all", "--for=condition=Drilled", "--timeout=3m").OK()
	u.Kubectl("delete", "schedule/all").OK()
}
