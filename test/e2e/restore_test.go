//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// applyRestore applies a Restore from the Repository main, with more of its spec in YAML's flow style.
func applyRestore(u *cluster.Tenant, name, spec string) {
	u.T.Helper()
	u.Apply("{apiVersion: belay.dev/v1alpha1, kind: Restore, metadata: {name: " + name + "}, spec: {repository: main, " + spec + "}}")
}

// awaitRestore waits for the end of the attempt that follows the Restore's current spec and annotations.
func awaitRestore(u *cluster.Tenant, name string) v1alpha1.RestoreStatus {
	u.T.Helper()
	var object v1alpha1.Restore
	testkit.Eventually(u.T, "the Restore "+name+" has ended", func() bool {
		object = v1alpha1.Restore{}
		return u.Get(name, &object) && object.Status.State.Finished() && !object.NeedsAttempt()
	})
	return object.Status
}

func wantRestored(u *cluster.Tenant, name string) v1alpha1.RestoreStatus {
	u.T.Helper()
	status := awaitRestore(u, name)
	testkit.Must(u.T, loop.Error(status.Error))
	return status
}

func field(u *cluster.Tenant, object, path string) string {
	u.T.Helper()
	return u.Kubectl("get", object, "-o", "jsonpath={"+path+"}").OK().Out
}

// lose deletes the tenant's namespace, and waits until it has gone.
func lose(u *cluster.Tenant) {
	u.T.Helper()
	u.Kubectl("delete", "namespace", u.Namespace, "--timeout=5m").OK()
}

// defineWidgets creates a CRD that no role covers, and returns its group.
func defineWidgets(u *cluster.Tenant) string {
	u.T.Helper()
	group := u.Namespace + ".example.com"
	u.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.` + group + `},
  spec: {group: ` + group + `, scope: Namespaced, names: {plural: widgets, kind: Widget}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	u.T.Cleanup(func() { u.Kubectl("delete", "crd", "widgets."+group, "--wait=false") })
	u.Kubectl("wait", "--for=condition=Established", "crd/widgets."+group).OK()
	return group
}

func TestRestoreWithKubectlAlone(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	group := defineWidgets(u)
	u.Apply("{apiVersion: " + group + "/v1, kind: Widget, metadata: {name: w}, spec: {size: 3}}")
	u.Kubectl("create", "quota", "team", "--hard=pods=20").OK()
	u.Deploy(cluster.App{Name: "web", User: 1000})
	u.Sh("web-0", "echo page >/data/file")
	whole := "namespace/" + u.Namespace
	u.Belay("backup", whole, "-r", "main").OK()

	t.Log("live data needs consent")
	applyRestore(u, "early", "source: "+whole)
	testkit.Because(t, loop.Error(awaitRestore(u, "early").Error), errs.NotEmpty, "pvc/data-web-0", "overwrite")

	t.Log("a dry run shows the plan, and names what the ServiceAccount may not create")
	u.Kubectl("delete", "sts/web", "pvc/data-web-0", "quota/team", "widgets."+group+"/w").OK()
	applyRestore(u, "back", "source: "+whole+", dryRun: true")
	status := awaitRestore(u, "back")
	left := []string{"ResourceQuota/team", "Widget/w"}
	testkit.Equal(t, []any{status.Left, status.Plan.Steps[1].Destination}, []any{left, "pvc/data-web-0"})
	u.Kubectl("get", "sts/web").Exits(1, "NotFound")

	t.Log("the restore brings back all else, and says what is left")
	applyRestore(u, "back", "source: "+whole)
	status = awaitRestore(u, "back")
	testkit.Because(t, loop.Error(status.Error), errs.Refused, "ResourceQuota/team", "serviceAccountName")
	testkit.Equal(t, []any{status.Left, status.ActionSet}, []any{left, "back"})
	u.AwaitReady("web-0")
	testkit.Equal(t, u.Sh("web-0", "cat /data/file; echo newer >/data/file"), "page\n")

	t.Log("an account that may finishes it, and does not write the data again")
	u.Belay("enable", u.Namespace, "--service-account", "rescue", "--role", "cluster-admin").OK()
	applyRestore(u, "back", "source: "+whole+", serviceAccountName: rescue")
	status = wantRestored(u, "back")
	testkit.Equal(t, []any{len(status.Left), len(status.Plan.Steps)}, []any{0, 1})
	testkit.Equal(t, []string{field(u, "widgets."+group+"/w", ".spec.size"), u.Sh("web-0", "cat /data/file")}, []string{"3", "newer\n"})
	u.Kubectl("get", "quota/team").OK()
	u.Kubectl("wait", "restore/back", "--for=condition=Succeeded").OK()
	u.Belay("wait", "restore/back").OK()
	u.Belay("get", "restores").OK("back", "complete")
}

func TestRestoreGoesToAnotherNamespaceWithKubectl(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	other := cluster.NewTenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(cluster.App{Name: "web", User: 1000})
	u.Sh("web-0", "echo page >/data/file")
	u.Belay("backup", "namespace/"+u.Namespace, "-r", "main").OK()
	u.Belay("enable", other.Namespace, "--for", u.Namespace).OK()

	applyRestore(u, "copy", "source: namespace/$NAMESPACE, to: namespace/"+other.Namespace+", exclude: [RoleBinding]")
	wantRestored(u, "copy")
	testkit.Equal(t, other.Sh("web-0", "cat /data/file"), "page\n")
	testkit.Equal(t, other.Kubectl("get", "repositories", "-o", "name").OK().Out, "")
}

func TestDeletedRestoreKeepsItsHalfWrittenTarget(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	valve := cluster.S3.NewValve(t)
	u.AddRepository(valve.URL)
	u.Deploy(cluster.App{Name: "web", User: 1000})
	u.Sh("web-0", "dd if=/dev/urandom of=/data/file bs=1M count=3 2>/dev/null")
	u.Belay("backup", "sts/web", "-r", "main").OK()
	u.Sh("web-0", "echo changed >/data/file")

	valve.Hold(func(*http.Request) bool {
		var set v1alpha1.ActionSet
		return u.Get("back", &set) && len(set.Status.Actions) > 0 && set.Status.Actions[0].Verify.State == v1alpha1.StateComplete
	})
	applyRestore(u, "back", "source: sts/web, overwrite: true")
	u.AwaitSet("back", "is writing", func(s v1alpha1.ActionSetStatus) bool { return len(s.Actions) > 0 && s.Actions[0].TargetWritten })
	u.Kubectl("delete", "restore/back", "--wait=false").OK()
	u.Kubectl("wait", "restore/back", "actionset/back", "--for=condition="+v1alpha1.ConditionHoldsTarget, "--timeout=3m").OK()
	valve.Open()
	u.JSON("backup", "pvc/data-web-0", "-r", "main").Because(errs.TargetHeld, "back")

	u.Kubectl("annotate", "restore/back", v1alpha1.AnnotationOperation+"="+v1alpha1.OperationRelease).OK()
	u.Kubectl("wait", "restore/back", "--for=delete", "--timeout=3m").OK()
	testkit.Equal(t, u.Get("back", &v1alpha1.ActionSet{}), false)
}

func TestRestoreChoosesAndChangesObjects(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	for _, name := range []string{"a", "b", "c"} {
		u.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", labels: {tier: " + name + "}}, data: {key: saved}}")
	}
	u.Deploy(cluster.App{Name: "web", User: 1000, Class: cluster.DiskClass})
	u.Sh("web-0", "echo page >/data/file")
	u.Belay("backup", "namespace/"+u.Namespace, "-r", "main").OK()
	restore := func(source string, flags ...string) testkit.Result {
		return u.JSON(append([]string{"restore", "latest", "--source", source + "/" + u.Namespace, "-r", "main"}, flags...)...)
	}
	content := func() string {
		return u.Kubectl("get", "configmaps", "-l", "tier", "-o", "jsonpath={.items[*].data.key}").OK().Out
	}

	u.Kubectl("delete", "configmaps", "a", "b").OK()
	u.Kubectl("patch", "configmap/c", "-p", `{"data": {"key": "changed"}}`).OK()
	restore("objects", "--include", "configmaps", "--exclude", "tier=b").OK()
	testkit.Equal(t, content(), "saved changed")
	restore("objects", "--include", "tier in (b,c)", "--overwrite", "--patch", "cm/b:{data: {key: patched}}").OK()
	testkit.Equal(t, content(), "saved patched saved")

	t.Log("a choice that has no effect is refused")
	restore("objects", "--include", "ConfigMap/nosuch").Refused(errs.NoMatch, "ConfigMap/nosuch")
	restore("namespace", "--storage-class", "nosuch=lab", "--overwrite").Refused(errs.NoMatch, "nosuch")
	restore("objects", "--delete").Exits(2, "--delete")

	t.Log("one workload comes back with its data, in another class, after a correction")
	u.Kubectl("delete", "sts/web", "pvc/data-web-0", "configmap/a").OK()
	restore("namespace", "--include", "sts/web", "--storage-class", cluster.DiskClass+"=missing", "--name", "web").Because(errs.NotFound, "missing")
	u.Belay("retry", "web", "--storage-class", cluster.DiskClass+"=lab").OK()
	testkit.Equal(t, u.Sh("web-0", "cat /data/file"), "page\n")
	classes := field(u, "pvc/data-web-0", ".spec.storageClassName") + " " + field(u, "sts/web", "..storageClassName")
	testkit.Equal(t, []string{classes, content()}, []string{"lab lab", "patched saved"})
}

func TestRestoreNamesWhatBlocksIt(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(cluster.App{Name: "web", User: 1000, Container: cluster.Idle + ", envFrom: [{secretRef: {name: app}}]"})
	u.Belay("backup", "namespace/"+u.Namespace, "-r", "main").OK()
	for i, c := range []struct{ spec, cause string }{
		{`patches: [{target: sts, patch: '{spec: {template: {spec: {containers: [{name: app, command: ["false"]}]}}}}'}]`, "exited with status 1"},
		{`patches: [{target: sts, patch: '[{op: replace, path: /spec/template/spec/containers/0/envFrom/0/secretRef/name, value: gone}]'}]`, `"gone"`},
		{"include: [sts]", "exceeded quota"},
	} {
		name := fmt.Sprint("back-", i)
		u.Kubectl("delete", "sts/web", "--cascade=foreground").OK()
		if c.cause == "exceeded quota" {
			u.Kubectl("create", "quota", "none", "--hard=pods=0", "--scopes=NotTerminating").OK()
		}
		applyRestore(u, name, "source: objects/$NAMESPACE, "+c.spec)
		testkit.Eventually(t, "the Restore names "+c.cause, func() bool {
			return strings.Contains(field(u, "restore/"+name, `.status.conditions[?(@.type=="Succeeded")].message`), c.cause)
		})
		u.Belay("interrupt", "restore/"+name).OK()
	}
}

func TestReleasedVolumeIsNamedAndCured(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	url := cluster.S3.URL(cluster.Shared)
	u.AddRepository(url)
	u.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NAMESPACE}, spec: {storageClassName: "", capacity: {storage: 10Mi},
  accessModes: [ReadWriteOnce], hostPath: {path: /tmp/$NAMESPACE, type: DirectoryOrCreate}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: files}, spec: {storageClassName: "", volumeName: $NAMESPACE,
  accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Mi}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}},
  spec: {nodeSelector: {kubernetes.io/hostname: node-1}, volumes: [{name: d, persistentVolumeClaim: {claimName: files}}],
    containers: [{name: app, ` + cluster.Idle + `, volumeMounts: [{name: d, mountPath: /data}]}]}}}}`)
	t.Cleanup(func() { u.Kubectl("delete", "pv", u.Namespace, "--wait=false") })
	u.Kubectl("rollout", "status", "deploy/web").OK()
	u.Sh("deploy/web", "echo saved >/data/file")
	twin := copyNamespace(u)
	twin.Sh("deploy/web", "echo copy >/data/file")
	testkit.Equal(t, u.Sh("deploy/web", "cat /data/file; echo newer >/data/file"), "saved\n")

	lose(u)
	u.JSON("restore", "latest", "--source", "namespace/"+u.Namespace, "-r", url, "--name", "back").Because(errs.InUse, "Released", u.Namespace)
	u.Kubectl("patch", "pv", u.Namespace, "-p", `{"spec":{"claimRef":{"uid":null}}}`).OK()
	u.JSON("retry", "back").Because(errs.NotEmpty)
	u.Belay("retry", "back", "--overwrite").OK()
	testkit.Equal(t, u.Sh("deploy/web", "cat /data/file"), "saved\n")

	t.Log("a volume that is gone is created only with consent")
	lose(u)
	u.Kubectl("delete", "pv", u.Namespace).OK()
	restore := []string{"restore", "latest", "--source", "namespace/" + u.Namespace, "-r", url, "--overwrite"}
	u.JSON(restore...).Exits(1, string(errs.Refused), "PersistentVolume/"+u.Namespace, "--allow-cluster-access")
	u.Belay(append(restore, "--allow-cluster-access")...).OK()
	testkit.Equal(t, u.Sh("deploy/web", "cat /data/file"), "saved\n")
}

func TestUnreadableKindMakesABackupIncomplete(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	group := defineWidgets(u)
	backUp := []string{"backup", "namespace/" + u.Namespace, "-r", "main"}
	u.Kubectl("delete", "rolebinding/belay-runner-reader", "clusterrolebinding/belay-cluster-reader:"+u.Namespace).OK()

	refused := u.JSON(backUp...).Because(errs.Incomplete, "Widget."+group, "excludeKinds").Exits(3)
	testkit.Equal(t, sources(backups(u, "--refresh")), []string{"namespace/" + u.Namespace + " incomplete", "objects/" + u.Namespace + " incomplete"})

	cure := regexp.MustCompile(`excludeKinds=[^']+`).FindString(refused.Err)
	u.Belay(append(backUp, "--option", cure+",Widget")...).OK() // Other tests may define Widgets of their own meanwhile.
	u.Belay("enable", u.Namespace).OK()
	u.Belay(backUp...).OK()
	listed := backups(u, "--source", "objects/"+u.Namespace)
	testkit.Equal(t, []int{len(listed[1].Warnings), len(listed[2].Warnings)}, []int{1, 0})
}
