//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/chartkit"
	"belay.dev/belay/internal/testkit/cluster"
)

const (
	ready      = v1alpha1.ManifestReady
	processing = v1alpha1.ManifestProcessing
	failed     = v1alpha1.ManifestError
)

func helm(u *cluster.Tenant, args ...string) testkit.Result {
	u.T.Helper()
	return u.Start("helm", append(args, "-n", u.Namespace)...).End().OK()
}

func revisions(u *cluster.Tenant, name string) string {
	u.T.Helper()
	var statuses []string
	for _, revision := range testkit.Decode[[]struct{ Status string }](helm(u, "history", name, "-o", "json")) {
		statuses = append(statuses, revision.Status)
	}
	return strings.Join(statuses, " ")
}

func grantAll(u *cluster.Tenant) {
	u.Kubectl("create", "clusterrolebinding", u.Namespace, "--clusterrole=cluster-admin", "--serviceaccount="+u.Namespace+":belay").OK()
	u.T.Cleanup(func() { u.Kubectl("delete", "clusterrolebinding", u.Namespace) })
}

func podSpec(script string, container ...string) string {
	return fmt.Sprintf("terminationGracePeriodSeconds: 1, containers: [{name: app, image: '%s', command: [sh, -c, %s], %s}]", cluster.ShellImage, quoted(script), strings.Join(container, ", "))
}

const idle = "trap exit TERM; sleep 100000 & wait"

func deploymentOf(name, pod string, spec ...string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {%s}}, %s}}", name, pod, strings.Join(spec, ", "))
}

func hookJob(event, script string) string {
	return fmt.Sprintf("{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: %s}}, spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, %s}}}}", event, podSpec(script))
}

func publish(charts *chartkit.Repository, version string, templates ...string) (spec string) {
	charts.Publish("app", version, chartkit.Files{"templates/all.yaml": "---\n" + strings.Join(templates, "\n---\n")})
	return fmt.Sprintf("helm: {repository: '%s', chart: app, version: %s}", charts.URL, version)
}

func TestExampleModule(t *testing.T) {
	u, files, example := tenant(t, cluster.Baseline), chartkit.Serve(t, cluster.Address), example("shop")
	build := exec.Command("go", "build", "-o", u.Path("operator"), example+"/operator")
	testkit.Must(t, build.Run())
	files.Put("operator", []byte(u.Read("operator")))
	u.Start("helm", "package", example+"/chart").End().OK()
	u.Kubectl("create", "configmap", "shop-1.0.0", "--from-file=shop-1.0.0.tgz").OK()
	u.Write("shop.yaml", strings.Replace(testkit.Read(example+".yaml"), "image: registry.example.com/shop-operator:1.0.0",
		fmt.Sprintf("{image: '%s', command: [sh, -c, 'cd /tmp; wget -q %s/operator; chmod +x operator; exec ./operator']}", cluster.ShellImage, files.URL), 1))

	t.Log("the account of a tenant may not install a CRD")
	u.Belay("apply", "-f", "shop.yaml").OK()
	u.Belay("wait", "stack/main").Exits(1, "shop: ", "system:serviceaccount:"+u.Namespace+":belay", "forbidden")
	grantAll(u)
	u.JSON("retry", "module/shop").Ready()
	u.Belay("wait", "stack/main").OK()
	helm(u, "list").OK("shop-1.0.0", "deployed")

	states := func(want string) {
		t.Helper()
		testkit.Eventually(t, "the states are "+want, func() bool {
			return u.Kubectl("get", "stack/main", "module/shop", "-o", "jsonpath={.items[0].status.state} {.items[1].status.manifestState} {.items[1].status.moduleState}").Out == want
		})
	}
	states("Ready Ready Error")
	u.Kubectl("get", "modules").OK("MANIFEST STATE", "MODULE STATE")
	t.Log("\n" + u.Belay("status").OK("MANIFEST STATE", "module/shop", "No backend is configured").Out)
	u.Kubectl("patch", "shop/shop", "--type=merge", "-p", `{"spec": {"backend": "postgres"}}`).OK()
	states("Ready Ready Ready")

	t.Log("and the reverse")
	u.Kubectl("delete", "deployment/shop").OK()
	states("Error Error Ready")
	u.Belay("retry", "module/shop").OK()
	states("Ready Ready Ready")
	testkit.Equal(t, u.Kubectl("get", "shop/shop", "-o", "jsonpath={.metadata.managedFields[?(@.subresource=='status')].manager}").OK().Out, "Go-http-client")

	u.Apply("{apiVersion: shop.example.com/v1, kind: Shop, metadata: {name: mine}}")
	deletion := u.StartBelay("delete", "stack/main")
	deletion.AwaitError("Shop/mine")
	u.AwaitModule("shop", v1alpha1.ManifestDeleting, v1alpha1.ReasonWaitingForUser)
	u.Kubectl("delete", "shop/mine").OK()
	deletion.End().OK("stack/main deleted")
	u.Kubectl("get", "crd/shops.shop.example.com").Exits(1, "NotFound")
	testkit.Equal(t, u.Kubectl("get", "deployments,secrets", "-o", "name").OK().Out, "secret/app\n")
}

func TestTenantModuleHasOnlyItsAccountsRights(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	secret := "{apiVersion: v1, kind: ConfigMap, metadata: {name: loot}, data: {id: '{{ (lookup \"v1\" \"ConfigMap\" \"belay-system\" \"installation\").data.id }}'}}"
	binding := "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: more}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}}"
	for name, spec := range map[string]string{
		"elsewhere": "manifests: {inline: [{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: default}}]}",
		"binding":   "manifests: {inline: [" + binding + "]}",
		"lookup":    publish(chartkit.Serve(t, cluster.Address), "1.0.0", secret),
		"export":    "manifests: {inline: [{apiVersion: v1, kind: ConfigMap, metadata: {name: x}}]}, exports: [{name: id, object: {apiVersion: v1, kind: ConfigMap, namespace: belay-system, name: installation}, jsonPath: .data.id}]",
	} {
		u.Module(name, spec)
	}
	for _, name := range []string{"elsewhere", "binding", "lookup", "export"} {
		u.AwaitModule(name, failed, "forbidden", u.Namespace+":belay")
	}
	u.Kubectl("get", "rolebinding/more", "configmap/loot").Exits(1, `"more" not found`, `"loot" not found`)
	u.Belay("enable", u.Namespace, "--role", "amdin").Exits(1, "ClusterRole amdin")
	u.Belay("enable", u.Namespace, "--role", "admin").OK()
	u.Belay("retry", "module/binding").OK()
	u.Belay("delete", "modules", "--all").OK()
}

func TestHelmAndAModuleHandAReleaseBackAndForth(t *testing.T) {
	u, charts := tenant(t, cluster.Baseline), chartkit.Serve(t, cluster.Address)
	first := []string{deploymentOf("web", podSpec(idle, "env: [{name: OLD, value: x}]")), "{apiVersion: v1, kind: ConfigMap, metadata: {name: old}}"}
	publish(charts, "1.0.0", first...)
	args := []string{"install", "app", "app", "--repo", charts.URL}
	if strings.Contains(helm(u, "install", "--help").Out, "--server-side") {
		args = append(args, "--server-side=false") // as Helm 3 does
	}
	helm(u, args...)
	spec := publish(charts, "2.0.0", deploymentOf("web", podSpec(idle), "replicas: 1"))
	u.Module("app", spec)
	u.AwaitModule("app", failed, "helm.adopt")
	u.Module("app", strings.Replace(spec, "}", ", adopt: true}", 1)+", driftDetection: {mode: Repair}")
	testkit.Equal(t, u.AwaitModule("app", ready).Revision, 2)
	field := func(path string) string {
		return u.Kubectl("get", "deployment/web", "-o", "jsonpath={"+path+"}").OK().Out
	}
	testkit.Equal(t, field(".spec.template.spec.containers[0].env"), "")
	u.Kubectl("get", "configmap/old").Exits(1)

	u.Kubectl("scale", "deployment/web", "--replicas=0").OK()
	testkit.Eventually(t, "the drift is repaired", func() bool { return field(".spec.replicas") == "1" })
	u.Kubectl("patch", "module/app", "--type=merge", "-p", `{"spec": {"deletionPolicy": "Orphan"}}`).OK()
	u.Belay("delete", "module/app").OK()
	helm(u, "rollback", "app", "1")
	testkit.Equal(t, revisions(u, "app"), "superseded superseded deployed")
	helm(u, "uninstall", "app")
}

func TestModuleKeepsClaims(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	const claim = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	spec := fmt.Sprintf(`manifests: {inline: [{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: uploads}, %s},
  {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, selector: {matchLabels: {app: db}},
    volumeClaimTemplates: [{metadata: {name: data}, %[1]s}], template: {metadata: {labels: {app: db}}, spec: {volumes: [{name: uploads, persistentVolumeClaim: {claimName: uploads}}], %s}}}}]}`,
		claim, podSpec(idle, "volumeMounts: [{name: data, mountPath: /data}, {name: uploads, mountPath: /uploads}]"))
	u.Module("db", spec)
	u.AwaitModule("db", ready)
	u.Sh("db-0", "echo rows > /data/a; echo files > /uploads/a")
	u.Belay("delete", "module/db").OK()
	u.Kubectl("wait", "--for=delete", "pod/db-0").OK()

	u.Module("db", spec+", claimPolicy: Delete")
	u.AwaitModule("db", ready)
	testkit.Equal(t, u.Sh("db-0", "cat /data/a /uploads/a"), "rows\nfiles\n")
	u.Belay("delete", "module/db").OK()
	testkit.Eventually(t, "the claims are gone", func() bool { return u.Kubectl("get", "pvc", "-o", "name").OK().Out == "" })
}

func TestModuleDoesNotHoldUpItsNamespace(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	doomed := u.Namespace + "-doomed"
	u.Kubectl("create", "namespace", doomed).OK()
	u.Belay("enable", doomed).OK()
	u.Write("module.yaml", "{apiVersion: belay.dev/v1alpha1, kind: Module, metadata: {name: app}, spec: {"+publish(chartkit.Serve(t, cluster.Address), "1.0.0", hookJob("pre-delete", "true"))+"}}")
	u.Belay("apply", "-f", "module.yaml", "-n", doomed).OK()
	u.Belay("wait", "module/app", "-n", doomed).OK()
	u.Kubectl("delete", "namespace", doomed, "--timeout=2m").OK()
}

func TestModuleKeepsWhatHangsOnItsObjects(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	grantAll(u)
	named := func(text string) string { return strings.ReplaceAll(text, "NS", u.Namespace) }
	namespace := func(name string) string {
		return "{apiVersion: v1, kind: Namespace, metadata: {name: NS-" + name + "}}, "
	}
	u.Kubectl("create", "namespace", named("NS-older")).OK()
	t.Cleanup(func() { u.Kubectl("delete", "namespace", named("NS-older"), named("NS-kept"), "--wait=false") })
	u.Module("db", named("manifests: {inline: ["+namespace("older")+namespace("kept")+namespace("own")+`
  {apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: NS-kept, annotations: {helm.sh/resource-policy: Keep}}},
  {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: dbs.NS.test}, spec: {group: NS.test, scope: Namespaced, names: {kind: Db, plural: dbs},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}]}, resource: {apiVersion: NS.test/v1, kind: Db, metadata: {name: db}}`))
	u.AwaitModule("db", ready)
	owner := named("ownerReferences: [{apiVersion: NS.test/v1, kind: Db, name: db, uid: ") + u.Kubectl("get", named("dbs.NS.test/db"), "-o", "jsonpath={.metadata.uid}").OK().Out + "}]"
	u.Apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, " + owner + "}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
	u.Belay("delete", "module/db").OK()
	testkit.Equal(t, u.Kubectl("get", "pvc/data", "-o", "jsonpath={.metadata.ownerReferences}{.metadata.deletionTimestamp}").OK().Out, "")
	u.Kubectl("get", "namespace", named("NS-older"), named("NS-kept")).OK()
	u.Kubectl("get", "secret/keys", "-n", named("NS-kept")).OK()
	u.Kubectl("get", "namespace", named("NS-own")).Exits(1, "NotFound")
}
