//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// copyNamespace backs the tenant's namespace up, and restores it under another name.
func copyNamespace(u *cluster.Tenant) *cluster.Tenant {
	u.T.Helper()
	twin, whole := u.In(u.Namespace+"-copy"), "namespace/"+u.Namespace
	u.T.Cleanup(func() { u.Kubectl("delete", "namespace", twin.Namespace, "--wait=false") })
	u.Belay("backup", whole, "-r", "main").OK()
	u.Belay("restore", "latest", "--source", whole, "-r", "main", "--to-namespace", twin.Namespace).OK()
	return twin
}

func TestRestoredNamespaceIsBackedUpAgain(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	web := deployment(u, "web", "data")
	u.Sh(web, "echo page >/data/file")
	twin := copyNamespace(u)
	twin.AddRepository(cluster.S3.URL(cluster.Shared))
	backUp := []string{"backup", "namespace/" + twin.Namespace, "-r", "main"}
	twin.Belay(backUp...).OK()
	annotations := func(what string) string {
		return twin.Kubectl("get", what, "-o", "jsonpath={..metadata.annotations}").OK().Out
	}
	left := annotations("deployments,replicasets,pvc")
	testkit.Equal(t, strings.Contains(left, v1alpha1.AnnotationRestoring) || strings.Contains(left, v1alpha1.AnnotationStopped), false)

	t.Log("a rollback copies the marks of an old ReplicaSet back to its Deployment")
	twin.Kubectl("annotate", "replicasets", "--all", v1alpha1.AnnotationRestoring+"=true").OK()
	twin.Kubectl("set", "env", web, "VERSION=2").OK()
	twin.Kubectl("rollout", "status", web).OK()
	twin.Kubectl("rollout", "undo", web).OK()
	twin.Kubectl("rollout", "status", web).OK()
	testkit.Contains(t, annotations(web), v1alpha1.AnnotationRestoring)
	twin.Belay(backUp...).OK()

	t.Log("what a restore has really not finished is refused")
	twin.Kubectl("annotate", web, v1alpha1.AnnotationRestoring+"-").OK()
	twin.Kubectl("annotate", web, v1alpha1.AnnotationRestoring+"=true", "--field-manager=belay").OK()
	twin.Belay(backUp...).Exits(1, "Deployment/web", v1alpha1.AnnotationRestoring)
}

func TestCopyIsClosedToTheOriginal(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Kubectl("label", "namespace", u.Namespace, "name="+u.Namespace).OK()
	u.Kubectl("create", "serviceaccount", "robot").OK()
	subjects := map[string]string{
		"configmaps": "--group=system:serviceaccounts:" + u.Namespace,
		"secrets":    "--user=system:serviceaccount:" + u.Namespace + ":robot",
		"pods":       "--serviceaccount=" + u.Namespace + ":robot",
	}
	for resource, subject := range subjects {
		u.Kubectl("create", "role", resource, "--verb=get", "--resource="+resource).OK()
		u.Kubectl("create", "rolebinding", resource, "--role="+resource, subject).OK()
	}
	u.Apply(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: own}, spec: {podSelector: {}, ingress: [{from: [
  {namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [$NAMESPACE, monitoring]}]}},
  {namespaceSelector: {matchLabels: {name: $NAMESPACE}}}]}]}}`)
	u.Apply("{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: robot, annotations: {kubernetes.io/service-account.name: robot}}}")
	twin := copyNamespace(u)

	for resource := range subjects {
		twin.Kubectl("auth", "can-i", "get", resource, "--as=system:serviceaccount:"+twin.Namespace+":robot").OK("yes")
		twin.Kubectl("auth", "can-i", "get", resource, "--as=system:serviceaccount:"+u.Namespace+":robot").Exits(1, "no")
	}
	field := func(object, template string) string {
		return twin.Kubectl("get", object, "-o", template).OK().Out
	}
	testkit.Equal(t, field("networkpolicy/own", "jsonpath={.spec..values[*]} {.spec..matchLabels.name}"), twin.Namespace+" monitoring "+twin.Namespace)
	testkit.Equal(t, field("namespace/"+twin.Namespace, "jsonpath={.metadata.labels.name}"), twin.Namespace)
	twin.Kubectl("wait", "secret/robot", "--for=jsonpath={.data.token}", "--timeout=5m").OK()
	token := field("secret/robot", "go-template={{base64decode .data.token}}")
	twin.Kubectl("auth", "whoami", "--token", token).OK("system:serviceaccount:" + twin.Namespace + ":robot")
}

func TestRestoreElsewhereSkipsAStaleReplica(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	primary, mirror := u.Namespace+"-primary", u.Namespace+"-mirror"
	u.AddRepository(cluster.S3.URL(primary))
	u.Deploy(cluster.App{Name: "web", User: 1000})
	backUp := func(content string) {
		u.Sh("web-0", "echo "+content+" >/data/file")
		u.Belay("backup", "sts/web", "-r", "main").OK()
	}
	backUp("yesterday")
	cluster.S3.Download(t, primary+"/", u.Path("mirror"))
	cluster.S3.Upload(t, u.Path("mirror"), mirror+"/")
	backUp("today")

	other := cluster.NewTenant(t, cluster.Restricted)
	other.AddRepository(cluster.S3.URL(mirror))
	restore := func(claim string) (repository string) {
		u.Belay(restoreWeb("--to", "pvc/"+claim, "--to-namespace", other.Namespace, "--name", claim)...).OK()
		testkit.Equal(t, look(other, claim, "cat /data/file"), "today\n")
		return other.Kubectl("get", "actionset/"+claim, "-o", "jsonpath={.spec.actions[0].repository}").OK().Out
	}
	restore("first")

	t.Log("another address of the primary is used, so that no keys have to be copied")
	alias := strings.Replace(cluster.S3.NewValve(t).URL, cluster.Shared, primary, 1)
	other.Belay("repository", "create", "other-address", "--url", alias).OK()
	testkit.Equal(t, restore("second"), "other-address")
}
