//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// backUpOrders fills a namespace with a database, files and objects of Belay's own, and backs all of it up.
func backUpOrders(u *cluster.Tenant, repository string) {
	u.T.Helper()
	installOrders(u, repository)
	u.Kubectl("annotate", "sts/orders-db", "belay.dev/blueprint=postgres").OK()
	u.Deploy(cluster.App{Name: "web", User: 1000})
	u.Sh("web-0", "echo page >/data/file")
	u.Apply("{apiVersion: " + defineWidgets(u) + "/v1, kind: Widget, metadata: {name: w}, spec: {size: 3}}")
	u.Kubectl("create", "quota", "team", "--hard=pods=30").OK()
	u.Kubectl("create", "role", "reader", "--verb=get", "--resource=configmaps").OK()
	u.Apply("{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: yearly}, spec: {schedule: '@yearly', action: {name: backup, blueprint: volumes, repository: main, object: {kind: Namespace, name: $NAMESPACE}}}}")
	u.Belay("backup", "namespace/"+u.Namespace, "-r", "main").OK("good")
}

// wantOrdersBack checks a namespace that was restored from the one named origin.
func wantOrdersBack(u *cluster.Tenant, origin string) {
	u.T.Helper()
	o := orders{u}
	o.wantVersion1()
	testkit.Equal(u.T, []string{
		o.field("module/orders", ".status.manifestState"), u.Sh("web-0", "cat /data/file"), o.field("schedule/yearly", ".spec.suspend"),
		o.field("schedule/yearly", ".spec.action.object.name"), o.field("role/reader", ".rules[0].verbs[0]"), revisions(u, "orders"),
	}, []string{"Ready", "page\n", "true", u.Namespace, "get", "deployed"})
	u.Kubectl("get", "quota/team", "widgets."+origin+".example.com/w").OK()
	testkit.Equal(u.T, u.Kubectl("get", "roles", "-l", v1alpha1.LabelRestore, "-o", "name").OK().Out, "")
	for _, set := range testkit.Decode[v1alpha1.ActionSetList](u.Belay("get", "actionsets", "-o", "json").OK()).Items {
		testkit.Equal(u.T, set.Spec.Actions[0].Name, "restore")
	}
}

func TestNamespaceComesBackUnderAnotherName(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	url := cluster.S3.URL(u.Namespace)
	backUpOrders(u, url)
	twin := u.In(u.Namespace + "-copy")
	t.Cleanup(func() { u.Kubectl("delete", "namespace", twin.Namespace, "--wait=false") })
	restore := []string{"restore", "latest", "--source", "namespace/" + u.Namespace, "-r", "main", "--to-namespace", twin.Namespace}
	var suspended string
	for _, action := range testkit.Decode[v1alpha1.ActionSet](u.JSON(restore...).OK()).Status.Actions {
		suspended += action.Phases[0].Output[objects.OutputSuspended]
	}
	testkit.Contains(t, suspended, "Schedule/yearly")
	u.Kubectl("get", "namespace", twin.Namespace).OK()
	wantOrdersBack(twin, u.Namespace)

	t.Log("what exists is left as it is")
	u.Kubectl("delete", "role/reader").OK()
	u.Kubectl("delete", "secret/app").OK()
	output := u.JSON("restore", "latest", "--source", "objects/"+u.Namespace, "-r", "main").OK().Action().Phases[0].Output
	testkit.Equal(t, []any{output[objects.OutputCreated], output[objects.OutputExisting] != ""}, []any{"1", true})
	u.Kubectl("get", "role/reader").OK()
	u.Belay("drill", "latest", "--source", "namespace/"+u.Namespace, "-r", "main").OK("passed")
}

func TestLostNamespaceComesBackAsTheManualSays(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	url := cluster.S3.URL(u.Namespace)
	backUpOrders(u, url)
	lose(u)
	u.Kubectl("delete", "crd", "widgets."+u.Namespace+".example.com").OK()

	_, section, _ := strings.Cut(testkit.Read(filepath.Join(testkit.Root(), "docs/disaster-recovery.md")), "### With kubectl alone")
	manifest := strings.TrimPrefix(strings.Split(section, "```")[1], "yaml")
	u.Apply(strings.NewReplacer("shop", u.Namespace, "s3:https://s3.example.com/backups", url,
		" PASSWORD", " "+testkit.Password, " KEY_ID", " "+cluster.AccessKey, " SECRET_KEY", " "+cluster.SecretKey).Replace(manifest))
	t.Cleanup(func() { u.Kubectl("delete", "clusterrolebinding", "belay-rescue-"+u.Namespace) })
	status := wantRestored(u, "back")
	testkit.Contains(t, strings.Join(status.Warnings, "\n"), "CustomResourceDefinition/widgets."+u.Namespace)
	wantOrdersBack(u, u.Namespace)
}

// survivor is a folder that outlasts the cluster. Only `make e2e-recovery` has one, and it runs the next two tests each on a cluster of its own.
func survivor(t *testing.T) string {
	folder := os.Getenv("E2E_SURVIVOR")
	if folder == "" {
		t.Skip("`make e2e-recovery` runs this")
	}
	return folder
}

func TestBeforeTheDisaster(t *testing.T) {
	folder := filepath.Join(survivor(t), "offsite")
	u := cluster.NewTenant(t, cluster.Restricted)
	backUpOrders(u, cluster.S3.URL("offsite"))
	cluster.S3.Download(t, "offsite/", folder)
}

func TestAfterTheDisaster(t *testing.T) {
	folder, url := filepath.Join(survivor(t), "offsite"), cluster.S3.URL("offsite")
	cluster.S3.Upload(t, folder, "offsite/")
	u := cluster.Visitor(t)
	listed := testkit.Decode[[]backup.Backup](u.Belay("backups", "-r", url, "-o", "json").OK())
	old, whole := listed[0].Installation, "namespace/"+listed[0].Host
	u.Belay("backups", "-r", url).OK("belay install --installation-id " + old)

	t.Log(u.Start(filepath.Join(u.Bin, "belay"), "restore", "latest", "--source", whole, "-r", url).End().OK().Out) // with no -n, it goes where it was
	wantOrdersBack(u.In(listed[0].Host), listed[0].Host)
	u.Belay("install", "--installation-id", old, "-n", installation.Namespace).OK()
	testkit.Equal(t, operator(u, "get", "configmap/installation", "-o", "jsonpath={.data.id}").Out, old)

	t.Log("a laptop gets the same data, and so does stock restic")
	u.Machine.Belay("restore", "latest", "--source", whole, "-r", folder, "--to", "out").OK()
	testkit.Equal(t, []any{u.Read("out/statefulset/web/file"), strings.HasPrefix(u.Read("out/statefulset/orders-db/databases/postgres.dump"), "PGDMP")}, []any{"page\n", true})
	u.Restic(folder, "dump", "latest", "--path", "/objects.json", "/objects.json").OK(`"name": "sh.helm.release.v1.orders.v1"`)
}
