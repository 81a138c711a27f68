//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// Each of these tests causes a failure that takes a cluster, does what its message says, and sees it cured.

func TestCureOfAnImageThatCannotBePulled(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	blueprint(u, "bp", "{name: work, func: KubeTask, args: {image: lab.invalid/absent:1, command: ['true']}}")
	u.JSON("run", "run", "-b", "bp", "--name", "first").Because(errs.ImageUnavailable, "lab.invalid/absent:1")
	u.Belay("explain", "first").OK("retry first")
	blueprint(u, "bp", task("work", "true"))
	u.Belay("retry", "first").OK()
}

func TestCureOfAPodThatLacksItsSecret(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	blueprint(u, "bp", task("work", `test "$COLOUR" = red`, "podOverride: {containers: [{name: container, envFrom: [{secretRef: {name: absent}}]}]}"))
	u.JSON("run", "run", "-b", "bp", "--name", "first").Because(errs.PodNotStarted, "absent")
	u.Kubectl("create", "secret", "generic", "absent", "--from-literal=COLOUR=red").OK()
	u.Belay("retry", "first").OK()
}

func TestCuresOfAWorkerThatRunsOutOfMemory(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	limit := func(memory string) string {
		return "{containers: [{name: container, resources: {limits: {memory: " + memory + "}}}]}"
	}
	const greedy = "dd if=/dev/zero of=/dev/null bs=200M count=1"
	blueprint(u, "bp", task("work", greedy, "podOverride: "+limit("100Mi")))
	u.JSON("run", "run", "-b", "bp").Because(errs.OOMKilled, "--pod-override", "podOverride")
	u.Belay("run", "run", "-b", "bp", "--pod-override", limit("500Mi")).OK()
	blueprint(u, "bp", task("work", greedy, "podOverride: "+limit("500Mi")))
	u.Belay("run", "run", "-b", "bp").OK()
}

func TestCuresOfAnEvictedWorker(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	valve := cluster.S3.NewValve(t)
	u.AddRepository(valve.URL)
	dump := task("work", "kando backup-stream noise -- head -c 100000 /dev/urandom")
	runAndEvict := func(name string) {
		valve.Hold(isUpload)
		u.Belay("run", "run", "-b", "bp", "-r", "main", "--name", name, "--detach").OK()
		valve.AwaitHeld(t)
		evict(u, u.AwaitWorker(name, corev1.PodRunning))
		awaitPhaseFailure(u, name, errs.Evicted)
		valve.Open()
	}
	blueprint(u, "bp", dump)
	runAndEvict("first")
	testkit.Names(t, awaitReason(u, "first", string(errs.Evicted)), "belay retry", "retries")
	u.Belay("retry", "first").OK()

	blueprint(u, "bp", strings.Replace(dump, "{", "{retries: 1, ", 1))
	runAndEvict("second")
	u.Belay("wait", "second").OK()
	testkit.Equal(t, len(backups(u)), 2)
}

func isUpload(r *http.Request) bool { return r.Method == http.MethodPut }

// awaitPhaseFailure waits until an attempt at one of a run's phases has failed for a reason, and returns its message.
func awaitPhaseFailure(u *cluster.Tenant, name string, reason errs.Reason) (message string) {
	u.T.Helper()
	u.AwaitSet(name, "has a failed attempt", func(s v1alpha1.ActionSetStatus) bool {
		for _, action := range s.Actions {
			for _, step := range action.Steps() {
				if step.Error != nil && step.Error.Reason == string(reason) {
					message = step.Error.Message
				}
			}
		}
		return message != "" || s.State.Finished()
	})
	if message == "" {
		u.T.Fatalf("%s has ended with no attempt that failed as %s: %+v", name, reason, awaitEnd(u, name).Error)
	}
	return message
}

func TestCureOfABackupThatIsDisplaced(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	valve := cluster.S3.NewValve(t)
	u.AddRepository(valve.URL)
	nodes := strings.Fields(u.Kubectl("get", "nodes", "-o", "jsonpath={.items[*].metadata.name}").OK().Out)
	u.Apply(diskClaim("data"))
	moveTo := func(node string) {
		u.Kubectl("delete", "pod", "app", "--ignore-not-found").OK()
		u.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: app}, spec: {nodeSelector: {kubernetes.io/hostname: %s},
  securityContext: {runAsUser: 1000, fsGroup: 1000}, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], %s}}`,
			node, podSpec(idle, "volumeMounts: [{name: data, mountPath: /data}]")))
		u.AwaitReady("app")
	}
	moveTo(nodes[0])
	u.Sh("app", "head -c 100000 /dev/urandom >/data/file")

	valve.Hold(isUpload)
	u.Belay("backup", "pvc/data", "-r", "main", "--name", "first", "--option", "snapshot=never", "--detach").OK()
	// The application leaves the node of each worker that runs, until Belay gives up.
	for turn := 0; ; turn++ {
		status := u.AwaitSet("first", "has a worker beside the application", func(s v1alpha1.ActionSetStatus) bool {
			running := "status.phase=Running,spec.nodeName=" + nodes[turn%2]
			return s.State.Finished() || u.Kubectl("get", "pods", "-l", v1alpha1.LabelWorker, "--field-selector", running, "-o", "name").Out != ""
		})
		if status.State.Finished() {
			break
		}
		moveTo(nodes[(turn+1)%2])
	}
	testkit.Names(t, awaitReason(u, "first", string(errs.Displaced)), "app", "data", "belay retry")
	valve.Open()
	u.Belay("retry", "first").OK("good")
}

func TestCureOfARestoreThatIsDisturbed(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	valve := cluster.S3.NewValve(t)
	u.AddRepository(valve.URL)
	u.Deploy(cluster.App{Name: "web", User: 1000})
	before := u.Sh("web-0", fill+"\n"+describe)
	u.Belay("backup", "sts/web", "-r", "main").OK()
	u.Sh("web-0", wreck)

	restore := heldRestore(u, valve, "first", "sts/web")
	u.Kubectl("scale", "sts/web", "--replicas=1").OK()
	restore.End().Because(errs.Disturbed, "statefulset/web", "belay retry")
	valve.Open()
	u.Belay("retry", "first").OK()
	u.AwaitReady("web-0")
	testkit.Equal(t, u.Sh("web-0", describe), before)
}

func TestCuresOfStorageThatForcesItsOwner(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(cluster.App{Name: "web", Class: cluster.ForcedClass})
	u.Sh("web-0", "mkdir /data/site; echo page >/data/site/file")
	u.Belay("backup", "sts/web", "-r", "main").OK()
	restore := func(name, option string) {
		u.Sh("web-0", "echo spoilt >/data/site/file")
		u.Belay(restoreWeb("--overwrite", "--name", name, "--option", option, "--detach")...).OK()
	}
	wantRestored := func(name string) (retried bool) {
		u.Belay("wait", name).OK()
		u.AwaitReady("web-0")
		testkit.Equal(t, u.Sh("web-0", "cat /data/site/file"), "page\n")
		return slices.ContainsFunc(awaitEnd(u, name).Actions[0].Steps(), func(step v1alpha1.Step) bool { return step.Attempts > 1 })
	}

	restore("as-root", "root=true")
	testkit.Names(t, awaitPhaseFailure(u, "as-root", errs.OwnerForced), "data-web-0", "--option root=false")
	testkit.Equal(t, wantRestored("as-root"), true)
	restore("as-told", "root=false")
	testkit.Equal(t, wantRestored("as-told"), false)
}

func TestCuresOfAScheduleWhoseNamespaceIsNotEnabled(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	blueprint(u, "bp", task("work", "true"))
	for _, lost := range []string{"rolebindings", "serviceaccounts"} {
		u.Kubectl("delete", lost, "--all").OK()
		u.Apply("{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: " + lost + "}, " +
			"spec: {schedule: '@yearly', immediate: true, action: {name: run, blueprint: bp}}}")
		var message string
		awaitSchedule(u, lost, "is not enabled", func(s *v1alpha1.ScheduleStatus) bool {
			ready := overview.Condition(&s.CommonStatus, v1alpha1.ConditionReady)
			message = ready.Message
			return ready.Reason == string(errs.NotEnabled)
		})
		command := regexp.MustCompile("`belay (enable [^`]*)`").FindStringSubmatch(message)
		if command == nil {
			t.Fatal("the message names no command: " + message)
		}
		u.Belay(strings.Fields(command[1])...).OK()
		awaitSchedule(u, lost, "has run", func(s *v1alpha1.ScheduleStatus) bool { return s.LastSuccess != nil })
		u.Kubectl("wait", "schedule/"+lost, "--for=condition=Ready", "--timeout=1m").OK()
	}
}
