//go:build e2e

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

func TestTenantStaysInItsNamespace(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	other := cluster.NewTenant(t, cluster.Restricted)
	other.Deploy(cluster.App{Name: "web", User: 1000})
	there := "namespace: " + other.Namespace
	attempts := map[string]string{
		"secret": strings.TrimSuffix(task("work", "true"), "}") + ", objects: {s: {kind: Secret, name: app, " + there + "}}}",
		"exec":   kubeExec("work", "touch /data/visited", there),
		"pod":    task("work", "true", there),
		"scale":  "{name: work, func: ScaleWorkload, args: {kind: sts, name: web, replicas: 1, " + there + "}}",
	}
	for name, phase := range attempts {
		blueprint(u, name, phase)
		start(u, name)
		testkit.Contains(t, awaitReason(u, name, "Forbidden"), "system:serviceaccount:"+u.Namespace+":belay")
	}
	blueprint(u, "plain", task("work", "[ ! -e /var/run/secrets/kubernetes.io ]"))
	for name, field := range map[string]string{"given": "secrets: {s: {name: app, " + there + "}}", "target": "object: {kind: StatefulSet, name: web, " + there + "}"} {
		u.Apply("{apiVersion: belay.dev/v1alpha1, kind: ActionSet, metadata: {name: " + name + "}, spec: {actions: [{name: run, blueprint: plain, " + field + "}]}}")
		awaitReason(u, name, "Forbidden")
	}
	testkit.Equal(t, []any{len(other.Workers()), other.Sh("web-0", "ls /data")}, []any{0, ""})

	t.Log("it is RBAC that decides: the right to look is not that to exec, and with that the same runs succeed")
	subject := "--serviceaccount=" + u.Namespace + ":belay"
	other.Kubectl("create", "role", "look", "--verb=get", "--resource=pods,secrets").OK()
	other.Kubectl("create", "rolebinding", "look", "--role=look", subject).OK()
	u.Belay("retry", "exec").Exits(1, "pods/exec")
	other.Kubectl("create", "rolebinding", "guest", "--clusterrole=belay-runner", subject).OK()
	for name := range attempts {
		u.Belay("retry", name).OK()
	}
	testkit.Equal(t, other.Sh("web-0", "ls /data"), "visited\n")

	u.Belay("run", "run", "-b", "plain", "--service-account", "special").Exits(1, "belay enable "+u.Namespace+" --service-account special")
	u.Belay("enable", u.Namespace, "--service-account", "special").OK()
	u.Belay("run", "run", "-b", "plain", "--service-account", "special").OK()
}

func TestOperatorHasFewRights(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	for _, right := range []string{"get secrets", "list pods", "create pods", "get configmaps", "patch deployments", "impersonate serviceaccounts/default", "create rolebindings"} {
		u.Kubectl(append([]string{"auth", "can-i", "--as=system:serviceaccount:belay-system:belay-operator"}, strings.Fields(right)...)...).Exits(1, "no")
	}

	t.Log("a namespace that is not enabled is refused, and one that is deleted under a run still goes")
	doomed := &corev1.Namespace{}
	doomed.Name = u.Namespace + "-doomed"
	testkit.Must(t, cluster.API.Create(t.Context(), doomed))
	u.Write("slow.yaml", strings.ReplaceAll("{apiVersion: belay.dev/v1alpha1, kind: Blueprint, metadata: {name: slow}, actions: {run: {phases: ["+
		task("work", "echo begun; sleep 600")+"], deferPhase: "+task("tidy", "true")+"}}}", "$SHELL_IMAGE", cluster.ShellImage))
	u.Belay("run", "run", "-b", "slow.yaml", "-n", doomed.Name).Exits(1, "belay enable "+doomed.Name)
	u.Belay("enable", doomed.Name).OK()
	u.Belay("run", "run", "-b", "slow.yaml", "-n", doomed.Name, "--name", "slow", "--detach").OK()
	testkit.Eventually(t, "it runs", func() bool { return u.Belay("logs", "slow", "-n", doomed.Name).Out != "" })
	testkit.Must(t, cluster.API.Delete(t.Context(), doomed))
	testkit.Eventually(t, "the namespace has gone", func() bool { return cluster.API.Get(t.Context(), client.ObjectKeyFromObject(doomed), doomed) != nil })
}

// Every tenant checks at its end that the canary has shown nowhere. This one tries hard to show it.
func TestCanaryStaysHidden(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.Deploy(cluster.App{Name: "web", User: 1000, Container: cluster.Idle + ", env: [{name: WORD, " + fromSecret + "}]"})
	const rendered = "{{ .Secrets.s.Data.password | toString }}"
	const blurt = `set -x; test "${#W}" = 15; echo "$W"; printf %s "$W" | base64; echo "{\"password\": \"$W\"}" >&2; `
	for name, phase := range map[string]string{
		"command":  task("work", "W="+rendered+"; "+blurt+awaitGo+"; cat /no/$W"),
		"override": task("work", blurt+"cat /no/$W", "podOverride: {containers: [{name: container, env: [{name: W, value: '"+rendered+"'}]}]}"),
		"mounted":  task("work", blurt+"cat /no/$W", "podOverride: {containers: [{name: container, env: [{name: W, "+fromSecret+"}]}]}"),
		"copied":   "{name: work, func: Task, args: {application: {variables: [WORD]}, command: [sh, -ec, " + quoted("W=$WORD; "+blurt+"cat /no/$W") + "]}}",
		"exec":     kubeExec("work", "W="+rendered+"; "+blurt+"cat /no/$W"),
		"own":      kubeExec("work", "W=$WORD; "+blurt+"cat /no/$W"),
	} {
		blueprint(u, name, phase)
		if strings.Contains(phase, rendered) {
			start(u, name, "--secret", "s=app")
		} else {
			start(u, name, "--target", "sts/web")
		}
		if name == "command" {
			pod := u.AwaitWorker(name, corev1.PodRunning)
			var log string
			testkit.Eventually(t, "the pod's own log has it", func() bool {
				log = u.Kubectl("logs", pod).Out
				return strings.Contains(log, `"password": "***"`)
			})
			testkit.Equal(t, strings.Contains(log, cluster.Canary), false)
			letGo(u, pod)
		}
		testkit.Contains(t, strings.Join(awaitEnd(u, name).Error.LastLines, "\n"), "/no/***")
	}
	blueprint(u, "label", task("work", "true", "podAnnotations: {note: '"+rendered+"'}"))
	u.JSON("run", "run", "-b", "label", "--secret", "s=app").Because(errs.Invalid, "podAnnotations")
}
