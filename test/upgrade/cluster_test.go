//go:build e2e

package upgrade_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/chartkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// TestCluster needs a lab that has never had Belay.
func TestCluster(t *testing.T) {
	cluster.Connect(t)
	old, admin := testkit.Release(t), cluster.Visitor(t).In(installation.Namespace)
	admin.Kubectl("get", "crd/actionsets.belay.dev").Exits(1, "NotFound")
	admin.Start(filepath.Join(testkit.Root(), "hack/lab/kube-lab"), "load", filepath.Join(old, "belay-image.tar")).End().OK()
	admin.Start(filepath.Join(old, "belay"), "install", "--image", "belay:"+testkit.ReleaseCommit).End().OK()

	u := cluster.NewTenantWith(t, cluster.Baseline, old)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(cluster.App{Name: "web", User: 1000})
	inWeb := func(script string) string {
		u.AwaitReady("web-0")
		return u.Sh("web-0", script)
	}
	s := site{
		t: t, belay: u.Belay, apply: u.Apply, image: "image: $SHELL_IMAGE",
		goFile: "/tmp/go",
		// The container may end under the command.
		letGo:  func(run string) { u.Kubectl("exec", u.AwaitWorker(run, corev1.PodRunning), "--", "touch", "/tmp/go") },
		source: "statefulset/web", action: "blueprint: volumes, repository: main, object: {kind: StatefulSet, name: web}",
		write: func(content string) { inWeb("printf '" + content + "' >/data/file") },
		read:  func() string { return inWeb("cat /data/file") },
	}
	upgrade := func() {
		u.Bin = admin.Bin
		admin.Belay("install", "--image", cluster.Image).OK()
		testkit.Eventually(t, "only the new operator runs", func() bool {
			return admin.Kubectl("get", "pods", "-o", "jsonpath={..spec.containers[*].image}").OK().Out == cluster.Image
		})
		wantCurrentSchemas(t, cluster.API)
	}
	s.tell(upgrade, oldBackup, protectedModule, helmModule(chartkit.Serve(t, cluster.Address)), postgresBackup(u), failedRestore,
		restoredNamespace(old), schedule, runsInFlight)
}

// postgresBackup is of the example application. It is still the latest of its server, and restores.
func postgresBackup(u *cluster.Tenant) story {
	return func(s site) func() {
		u.Start("helm", "install", "orders", filepath.Join(testkit.Root(), "examples/orders/chart"), "-n", u.Namespace, "-f", u.File("{image: $DATABASES_IMAGE, secret: app}")).End().OK()
		u.AwaitReady("orders-db-0")
		sql := func(statement string) string {
			return u.Sh("orders-db-0", `psql -h /tmp -v ON_ERROR_STOP=1 -qAt -c "`+statement+`"`)
		}
		sql("CREATE TABLE kept AS SELECT generate_series(1, 1000) n")
		s.belay("backup", "statefulset/orders-db", "-b", "postgres", "-r", "main", "--name", "postgres").OK()
		return func() {
			s.t.Log("a database")
			s.wantGood("postgres", "statefulset/orders-db")
			sql("DROP TABLE kept")
			s.belay("restore", "latest", "--source", "statefulset/orders-db", "-r", "main", "--overwrite").OK()
			testkit.Equal(s.t, sql("SELECT sum(n) FROM kept"), "500500\n")
		}
	}
}

// restoredNamespace is one that the release has restored, and could not back up afterwards. The release is also
// in the middle of restoring the volume of the original, whose Deployment it has stopped.
func restoredNamespace(old string) story {
	return func(s site) func() {
		u, valve := cluster.NewTenantWith(s.t, cluster.Baseline, old), cluster.S3.NewValve(s.t)
		u.AddRepository(strings.Replace(valve.URL, cluster.Shared, u.Namespace, 1))
		u.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}},
  spec: {securityContext: {runAsUser: 1000}, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],
    containers: [{name: app, volumeMounts: [{name: data, mountPath: /data}], ` + cluster.Idle + `}]}}}}`)
		u.Kubectl("rollout", "status", "deployment/web").OK()
		const checksum = "md5sum /data/file"
		sum := u.Sh("deployment/web", "head -c 3000000 /dev/urandom >/data/file; "+checksum)
		twin := u.In(u.Namespace + "-copy")
		s.t.Cleanup(func() { u.Kubectl("delete", "namespace", twin.Namespace, "--wait=false") })
		u.Belay("backup", "namespace/"+u.Namespace, "-r", "main").OK()
		u.Belay("restore", "latest", "--source", "namespace/"+u.Namespace, "-r", "main", "--to-namespace", twin.Namespace).OK()
		twin.Kubectl("get", "replicasets", "-o", "yaml").OK(v1alpha1.AnnotationRestoring)

		u.Sh("deployment/web", "rm /data/file")
		valve.Hold(func(*http.Request) bool {
			var set v1alpha1.ActionSet
			return u.Get("back", &set) && len(set.Status.Actions) > 0 && set.Status.Actions[0].VolumeRestore != nil && set.Status.Actions[0].VolumeRestore.Stage == v1alpha1.StageQuiet
		})
		u.Belay("restore", "latest", "--source", "deployment/web", "-r", "main", "--overwrite", "--name", "back", "--detach").OK()
		valve.AwaitHeld(s.t)
		return func() {
			s.t.Log("a restore in flight, and a restored namespace")
			u.Bin = testkit.Bin(s.t)
			valve.Open()
			u.Belay("wait", "actionset/back").OK()
			testkit.Equal(s.t, []string{u.Sh("deployment/web", checksum), twin.Sh("deployment/web", checksum)}, []string{sum, sum})
			twin.Belay("backup", "namespace/"+twin.Namespace, "-r", "main").OK()
		}
	}
}
