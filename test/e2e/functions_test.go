//go:build e2e

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

func outputs(status v1alpha1.ActionSetStatus) map[string]string {
	all := map[string]string{}
	for _, phase := range status.Actions[0].Phases {
		for key, value := range phase.Output {
			all[phase.Name+"."+key] = value
		}
	}
	return all
}

// output is a line of script that sets one without kando.
func output(key, value string) string {
	return `echo "###Phase-output###: {\"key\":\"` + key + `\",\"value\":\"` + value + `\"}"`
}

func kubeExec(name, script string, args ...string) string {
	return "{name: " + name + ", func: KubeExec, args: {pod: web-0, command: [sh, -ec, " + quoted(script) + "], " + strings.Join(args, ", ") + "}}"
}

func TestFunctionsAndTemplateRoots(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.Deploy(cluster.App{Name: "web", User: 1000})
	blueprint(u, "all",
		"{name: up, func: ScaleWorkload, args: {replicas: 2}}",
		`{name: each, func: KubeExecAll, args: {namespace: '{{ .StatefulSet.Namespace }}', pods: web-0 web-1, containers: app, command: [sh, -c, `+quoted(output("$(hostname | tr - _)", "$(id -u)"))+`]}}`,
		kubeExec("one", "printf '%s' \"it's\n two lines\" >/data/file; "+output("size", "$(wc -c </data/file)"), "container: '{{ index .StatefulSet.Containers 0 0 }}'"),
		"{name: down, func: ScaleWorkload, args: {replicas: 0}}",
		// The target is as it was before the first phase.
		task("roots", `kando output seen '{{ .StatefulSet.Pods }} {{ .StatefulSet.PersistentVolumeClaims }} {{ .Object.spec.replicas }} {{ eq .Namespace.Name .Object.metadata.namespace }}'`),
		"{name: back, func: ScaleWorkload, args: {kind: sts, name: web, replicas: '{{ .Phases.up.Output.originalReplicaCount }}', waitForReady: true}}",
	)
	u.Belay("run", "run", "-b", "all", "--target", "pvc/data-web-0").Exits(1, ".StatefulSet", "--target")
	start(u, "all", "--target", "sts/web")
	testkit.Equal(t, outputs(awaitEnd(u, "all")), map[string]string{
		"up.originalReplicaCount": "1", "down.originalReplicaCount": "2", "back.originalReplicaCount": "0",
		"each.web_0": "1000", "each.web_1": "1000", "one.size": "15", "roots.seen": "[web-0] map[web-0:map[data-web-0:/data]] 1 true",
	})
	testkit.Equal(t, u.Sh("web-0", "cat /data/file"), "it's\n two lines")

	u.Kubectl("create", "service", "clusterip", "front", "--tcp=8080").OK()
	blueprint(u, "any", task("show", `kando output seen '{{ .Object.kind }} {{ with .PVC }}{{ .Name }}{{ end }} {{ .Namespace.Name }}'`))
	u.Belay("run", "run", "-b", "any", "--name", "any", "--target", "svc/front", "--target", "pvc/data-web-0", "--target", "namespace/"+u.Namespace).OK()
	var seen []string
	for _, action := range awaitEnd(u, "any").Actions {
		seen = append(seen, strings.TrimSuffix(action.Phases[0].Output["seen"], " "+u.Namespace))
	}
	testkit.Equal(t, seen, []string{"Service ", "PersistentVolumeClaim data-web-0", "Namespace "})
}

func TestPodSettingsProgressAndLogs(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	phase := task("work", "echo half way as $(id -u) with $WORD; "+awaitGo+"; echo done",
		"podLabels: {by: phase}, podAnnotations: {note: phase}",
		"podOverride: {terminationGracePeriodSeconds: 7, containers: [{name: container, env: [{name: WORD, value: phase}], resources: {limits: {memory: 200Mi}}}]}")
	blueprint(u, "shaped", strings.TrimSuffix(phase, "}")+", progress: {milestones: [{match: half way, percent: 50}]}}")
	start(u, "shaped", "--pod-label", "by=action", "--pod-label", "team=a", "--pod-override", "{containers: [{name: container, env: [{name: WORD, value: action}]}]}")
	name := u.AwaitWorker("shaped", corev1.PodRunning)
	var pod corev1.Pod
	u.Get(name, &pod)
	resources := pod.Spec.Containers[0].Resources
	testkit.Equal(t, []any{pod.Labels["by"], pod.Labels["team"], pod.Annotations["note"], *pod.Spec.TerminationGracePeriodSeconds, resources.Limits.Memory().String(), resources.Requests.Memory().String()},
		[]any{"phase", "a", "phase", int64(7), "200Mi", "64Mi"})

	u.Kubectl("create", "rolebinding", "viewer", "--clusterrole=belay-viewer", "--user=viewer").OK()
	u.Kubectl("get", "pods", "--as=viewer").Exits(1, "Forbidden")
	u.Kubectl("logs", name, "--as=viewer").Exits(1, "Forbidden")
	testkit.Eventually(t, "the viewer sees the progress", func() bool {
		return strings.Contains(strings.Join(strings.Fields(u.Kubectl("get", "actionsets", "--as=viewer").OK().Out), " "), "shaped running 50.00 work")
	})

	following := u.StartBelay("logs", "shaped", "-f")
	letGo(u, name)
	const whole = "half way as 0 with action\ndone\n"
	testkit.Equal(t, following.End().OK().Out, whole)
	testkit.Eventually(t, "the pod has gone", func() bool { return !u.Get(name, &corev1.Pod{}) })
	testkit.Equal(t, u.Belay("logs", "shaped").OK().Out, whole)

	u.Belay("delete", "actionset", "shaped").OK()
	testkit.Equal(t, u.Kubectl("get", "configmaps", "-l", v1alpha1.LabelWorker, "-o", "name").OK().Out, "")
}

func TestExecIsReallyStopped(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.Deploy(cluster.App{Name: "web", User: 1000})
	u.Apply("{apiVersion: belay.dev/v1alpha1, kind: Blueprint, metadata: {name: slow}, actions: {run: {phases: [" +
		kubeExec("hang", "trap '' TERM; sleep 4242 & echo hanging; wait") + "], deferPhase: " + kubeExec("tidy", "touch /data/tidied") + "}}}")
	start(u, "slow")
	awaitLog(u, "slow", "hanging")
	u.Belay("delete", "actionset", "slow").OK()
	testkit.Eventually(t, "the command is dead", func() bool { return !strings.Contains(u.Sh("web-0", "ps"), "4242") })
	testkit.Equal(t, u.Sh("web-0", "ls /data"), "tidied\n")

	blueprint(u, "failing", kubeExec("fail", "echo why >&2; exit 7"))
	u.JSON("run", "run", "-b", "failing").Because(errs.CommandFailed, "sh", "status 7", "container app").Exits(1, "| why")
}
