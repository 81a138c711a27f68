//go:build e2e

// Package e2e tests the built programs and the chart on a real cluster.
package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }

// tenant is for a test that runs beside others.
func tenant(t *testing.T, level string) *cluster.Tenant {
	t.Parallel()
	return cluster.NewTenant(t, level)
}

// backups lists those of the tenant's own namespace.
func backups(u *cluster.Tenant, flags ...string) []backup.Backup {
	u.T.Helper()
	all := testkit.Decode[[]backup.Backup](u.Belay(append([]string{"backups", "-r", "main", "-o", "json"}, flags...)...).OK())
	return slices.DeleteFunc(all, func(b backup.Backup) bool { return b.Host != u.Namespace })
}

// blueprint stores one whose action run has the phases, given in YAML's flow style.
func blueprint(u *cluster.Tenant, name string, phases ...string) {
	u.T.Helper()
	u.Apply("{apiVersion: belay.dev/v1alpha1, kind: Blueprint, metadata: {name: " + name + "}, actions: {run: {phases: [" + strings.Join(phases, ", ") + "]}}}")
}

func quoted(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

// task is a phase that runs a script in the shell image.
func task(name, script string, args ...string) string {
	return "{name: " + name + ", func: KubeTask, args: {image: $SHELL_IMAGE, command: [sh, -ec, " + quoted(script) + "], " + strings.Join(args, ", ") + "}}"
}

// start runs the Blueprint of a name as an ActionSet of that name.
func start(u *cluster.Tenant, name string, flags ...string) {
	u.T.Helper()
	u.Belay(append([]string{"run", "run", "-b", name, "--name", name, "--detach"}, flags...)...).OK()
}

func awaitEnd(u *cluster.Tenant, name string) v1alpha1.ActionSetStatus {
	u.T.Helper()
	return u.AwaitSet(name, "has ended", func(s v1alpha1.ActionSetStatus) bool { return s.State.Finished() })
}

func awaitReason(u *cluster.Tenant, name, reason string) (message string) {
	u.T.Helper()
	u.AwaitSet(name, "shows "+reason, func(s v1alpha1.ActionSetStatus) bool {
		condition := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionSucceeded)
		if condition != nil && (condition.Reason == reason || s.State.Finished()) {
			message = condition.Message
			testkit.Equal(u.T, condition.Reason+": "+message, reason+": "+message)
		}
		return message != ""
	})
	return message
}

func awaitLog(u *cluster.Tenant, name, text string) {
	u.T.Helper()
	testkit.Eventually(u.T, name+" has printed "+text, func() bool { return strings.Contains(u.Belay("logs", name).OK().Out, text) })
}

// awaitGo is a line of script that waits for letGo.
const awaitGo = "until [ -e /tmp/go ]; do sleep 0.1; done"

func letGo(u *cluster.Tenant, pod string) {
	u.T.Helper()
	u.Kubectl("exec", pod, "--", "touch", "/tmp/go") // the container may end under it
}

func metrics(u *cluster.Tenant) testkit.Result {
	pod := operator(u, "get", "pods", "-o", "jsonpath={.items[0].metadata.name}").Out
	return u.Kubectl("get", "--raw", "/api/v1/namespaces/"+installation.Namespace+"/pods/"+pod+":8080/proxy/metrics")
}

// wantFired is for an ActionSet's rule that needs real pods. It enters it in the census, which the operator's pod cannot reach.
func wantFired(u *cluster.Tenant, rule string) {
	u.T.Helper()
	metrics(u).OK(`belay_rule_firings_total{controller="actionset",rule="` + rule + `"}`)
	if census := os.Getenv(rules.CensusVariable); census != "" {
		testkit.Write(u.T, filepath.Join(census, "actionset.facts."+rule+".fired"), "")
	}
}
