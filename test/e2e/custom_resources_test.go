//go:build e2e

package e2e

import (
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

func TestCustomResourceKeepsItsStatusAndItsObjects(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	group := defineWidgets(u)
	widget := "widgets." + group + "/w"
	u.Kubectl("patch", "crd/widgets."+group, "--type=json", "-p", `[{"op": "add", "path": "/spec/versions/0/subresources", "value": {"status": {}}}]`).OK()
	u.Apply("{apiVersion: " + group + "/v1, kind: Widget, metadata: {name: w}, spec: {host: db.$NAMESPACE}}")
	testkit.Eventually(t, "the status is written", func() bool {
		return u.Kubectl("patch", widget, "--subresource=status", "--type=merge", "-p", `{"status": {"id": "i-7", "observedGeneration": 1}}`).Status == 0
	})
	u.Apply("{apiVersion: v1, kind: Secret, metadata: {name: made, ownerReferences: [{apiVersion: " + group + "/v1, kind: Widget, name: w, uid: " +
		field(u, widget, ".metadata.uid") + "}]}}")
	u.Kubectl("create", "service", "clusterip", "db", "--tcp=5432").OK()
	u.Belay("backup", "namespace/"+u.Namespace, "-r", "main").OK()
	restore := []string{"restore", "latest", "--source", "objects/" + u.Namespace, "-r", "main"}
	u.Kubectl("delete", widget, "secret/made", "--ignore-not-found").OK()

	t.Log("an object that comes back without its owner is linked by a later restore")
	u.Belay(append(restore, "--include", "secret/mad")...).Exits(1, `did you mean "secret/made"?`)
	u.Belay(append(restore, "--include", "secret/made")...).OK("Secret/made (owned by Widget/w)")
	u.Belay(append(restore, "--include", "Widget")...).OK()
	testkit.Equal(t, field(u, "secret/made", ".metadata.ownerReferences[*].uid"), field(u, widget, ".metadata.uid"))
	testkit.Equal(t, field(u, widget, ".status"), `{"id":"i-7"}`)

	t.Log("a copy takes over nothing of the original's")
	twin := cluster.Visitor(t).In(u.Namespace + "-copy")
	t.Cleanup(func() { twin.Kubectl("delete", "namespace", twin.Namespace, "--wait=false") })
	u.Belay("restore", "latest", "--source", "namespace/"+u.Namespace, "-r", "main", "--to-namespace", twin.Namespace).OK()
	testkit.Equal(t, []string{field(twin, widget, ".status"), field(twin, widget, ".spec.host")}, []string{"", "db." + twin.Namespace})
}

func TestRestoreCreatesNoRepositoryAtAMistypedURL(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Apply(`{apiVersion: belay.dev/v1alpha1, kind: Restore, metadata: {name: back}, spec: {repository: typo, source: namespace/$NAMESPACE}}`)
	u.Belay("explain", "back").OK("restore/back is pending")
	u.Apply(`{apiVersion: belay.dev/v1alpha1, kind: Repository, metadata: {name: typo}, spec: {url: '` + cluster.S3.URL(u.Namespace+"-typo") + `',
  secretRef: {name: repository-main}, envFrom: [{secretRef: {name: repository-main}}]}}`)
	testkit.Because(t, loop.Error(awaitRestore(u, "back").Error), errs.RepositoryMissing, "-typo")
	testkit.Equal(t, field(u, "repository/typo", ".status.id"), "")
}
