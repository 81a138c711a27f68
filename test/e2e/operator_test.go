//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// These tests take the operator away, so they do not run beside others.

func operator(u *cluster.Tenant, args ...string) testkit.Result {
	u.T.Helper()
	return u.Kubectl(append(args, "-n", installation.Namespace)...).OK()
}

func leader(t *testing.T) string {
	var lease coordinationv1.Lease
	testkit.Must(t, cluster.API.Get(t.Context(), client.ObjectKey{Namespace: installation.Namespace, Name: "belay-leader"}, &lease))
	name, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
	return name
}

func scaleOperator(u *cluster.Tenant, replicas string) {
	u.T.Helper()
	u.Belay("install", "--set", "replicas="+replicas, "-n", installation.Namespace).OK()
	if replicas == "0" {
		operator(u, "wait", "--for=delete", "pod", "--all")
	}
}

func TestRunOutlivesTheOperator(t *testing.T) {
	u := cluster.NewTenant(t, cluster.Restricted)
	t.Cleanup(func() { scaleOperator(u, "1") })
	valve := cluster.S3.NewValve(t)
	u.AddRepository(valve.URL)
	blueprint(u, "dump",
		task("dump", "kando backup-stream noise -- head -c 20000000 /dev/urandom; kando output rows 42"),
		task("report", "kando output seen {{ .Phases.dump.Output.rows }}"))

	for _, c := range []struct {
		name      string
		meanwhile func(worker string)
	}{
		{"upgrade", func(string) {
			const columns = "jsonpath={.spec.versions[0].additionalPrinterColumns[*].name}"
			first, current := leader(t), operator(u, "get", "crd/actionsets.belay.dev", "-o", columns).Out
			operator(u, "patch", "crd/actionsets.belay.dev", "--type=json", "-p", `[{"op": "remove", "path": "/spec/versions/0/additionalPrinterColumns/0"}]`)
			u.Belay("install", "--set", "podAnnotations.version="+u.Namespace, "-n", installation.Namespace).OK()
			testkit.Equal(t, operator(u, "get", "crd/actionsets.belay.dev", "-o", columns).Out, current)
			operator(u, "wait", "--for=delete", "pod/"+first)
		}},
		{"after", func(worker string) {
			scaleOperator(u, "0")
			valve.Open()
			testkit.Equal(t, u.AwaitWorker("after", corev1.PodSucceeded), worker)
			scaleOperator(u, "2")
		}},
		{"standby", func(string) {
			first, both := leader(t), operator(u, "get", "pods", "-o", "name").Out
			operator(u, "delete", "pod", first)
			testkit.Eventually(t, "another leads", func() bool { return leader(t) != "" && leader(t) != first })
			t.Log("of", strings.Fields(both), "the lead went from", first, "to", leader(t))
		}},
	} {
		valve.Hold(func(r *http.Request) bool { return r.Method == http.MethodPut })
		u.Belay("run", "run", "-b", "dump", "-r", "main", "--name", c.name, "--detach").OK()
		valve.AwaitHeld(t)
		c.meanwhile(u.AwaitWorker(c.name, corev1.PodRunning))
		valve.Open()

		status := awaitEnd(u, c.name)
		testkit.Equal(t, status.State, v1alpha1.StateComplete)
		testkit.Equal(t, outputs(status), map[string]string{"dump.rows": "42", "report.seen": "42"})
		pods := map[string]bool{}
		for _, pod := range u.Workers() {
			if strings.HasPrefix(pod.Name, "belay-"+c.name+"-") {
				pods[string(pod.UID)] = true
			}
		}
		testkit.Equal(t, len(pods), 2)
		snapshots := u.Restic(cluster.S3.URL(cluster.Shared), "snapshots", "--json", "--tag", "belay.run="+status.Actions[0].Backup.ID).OK()
		testkit.Equal(t, len(testkit.Decode[[]struct{}](snapshots)), 2)
	}
	testkit.Equal(t, sources(backups(u)), []string{"blueprint/dump good", "blueprint/dump good", "blueprint/dump good"})
}

func TestDeadlineHoldsWithNoOperator(t *testing.T) {
	u := cluster.NewTenant(t, cluster.Restricted)
	blueprint(u, "slow", task("work", "sleep 600"))
	start(u, "slow", "--timeout", "12s")
	u.AwaitWorker("slow", corev1.PodRunning)
	u.Belay("uninstall", "-n", installation.Namespace, "--timeout", "1s").Exits(1, "belay interrupt slow -n "+u.Namespace)
	scaleOperator(u, "0")
	u.AwaitWorker("slow", corev1.PodFailed)
	scaleOperator(u, "1")
	testkit.Equal(t, awaitEnd(u, "slow").Error.Reason, "DeadlineExceeded")

	t.Log("what is stored outlasts the release, which helm itself can install too")
	id := operator(u, "get", "configmap/installation", "-o", "jsonpath={.data.id}").Out
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Apply(`{apiVersion: belay.dev/v1alpha1, kind: Module, metadata: {name: app}, spec: {manifests: {inline: [{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}]}}}`)
	u.Belay("wait", "module/app").OK()
	guards := func() string {
		return u.Kubectl("get", "modules,repositories,actionsets", "-o", "jsonpath={.items[*].metadata.finalizers}").OK().Out
	}
	testkit.Contains(t, guards(), v1alpha1.Finalizer)
	u.Apply(`{apiVersion: belay.dev/v1alpha1, kind: ActionSet, metadata: {name: malformed}, spec: {actions: [{name: a, blueprint: b}], history: {operator: c, state: complete}}}`)
	awaitEnd(u, "malformed")
	u.Kubectl("patch", "actionset/malformed", "--subresource=status", "--type=merge", "-p", `{"status": {"startTime": "2026-01-01t00:00:00z"}}`).OK()
	u.Kubectl("patch", "actionset/malformed", "--type=merge", "-p", `{"metadata": {"finalizers": ["`+v1alpha1.Finalizer+`"]}}`).OK()
	u.Belay("uninstall", "-n", installation.Namespace).OK()
	testkit.Equal(t, strings.TrimSpace(guards()), "")
	u.Kubectl("delete", "actionset/malformed").OK()
	u.Kubectl("get", "configmap/app").OK()
	testkit.Equal(t, operator(u, "get", "deployments,pods", "-o", "name").Out, "")
	u.Start("helm", "install", "belay", testkit.Root()+"/charts/belay", "-n", installation.Namespace, "--set", "image="+cluster.Image).End().OK()
	blueprint(u, "quick", task("work", "true"))
	u.Belay("run", "run", "-b", "quick").OK()
	testkit.Equal(t, []string{operator(u, "get", "configmap/installation", "-o", "jsonpath={.data.id}").Out, string(awaitEnd(u, "slow").State)}, []string{id, "failed"})
}
