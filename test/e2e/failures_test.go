//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit/cluster"
)

func evict(u *cluster.Tenant, name string) {
	u.T.Helper()
	u.Write("eviction.json", `{"apiVersion": "`+policyv1.SchemeGroupVersion.String()+`", "kind": "Eviction", "metadata": {"name": "`+name+`"}}`)
	u.Kubectl("create", "--raw", "/api/v1/namespaces/"+u.Namespace+"/pods/"+name+"/eviction", "-f", "eviction.json").OK()
}

// Each run has a budget of a day, so a cause that shows at all shows long before its deadline.
func TestWorkerThatCannotStart(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	cases := []struct{ name, phase, reason, says string }{
		{"image", "{name: work, func: KubeTask, args: {image: lab.invalid/absent:1, command: [sh]}}", "ImageUnavailable", "lab.invalid/absent:1"},
		{"variable", task("work", "true", "podOverride: {containers: [{name: container, envFrom: [{secretRef: {name: absent}}]}]}"), "PodNotStarted", `secret "absent" not found`},
		{"mount", task("work", "true", "podOverride: {volumes: [{name: v, secret: {secretName: absent}}], containers: [{name: container, volumeMounts: [{name: v, mountPath: /v}]}]}"), "PodNotStarted", `secret "absent" not found`},
		{"typo", task("work", "true", "podOverride: {nodeSelecter: {a: b}}"), "Invalid", "nodeSelecter"},
		{"node", task("work", "true", "podOverride: {nodeSelector: {disk: none}}"), "Unschedulable", "node affinity/selector"},
	}
	for _, c := range cases {
		blueprint(u, c.name, c.phase)
		start(u, c.name)
	}
	for _, c := range cases {
		testkit.Contains(t, awaitReason(u, c.name, c.reason), c.says)
	}
	for _, c := range cases[:4] {
		testkit.Equal(t, awaitEnd(u, c.name).Error.Reason, c.reason)
	}
	// An autoscaler may yet bring a node, so this one waits, but only for as long as it is told to.
	u.Belay("interrupt", "node").OK()
	testkit.Equal(t, awaitEnd(u, "node").Error.Reason, "Interrupted")
	u.JSON("retry", "node", "--timeout", "8s").Because(errs.DeadlineExceeded, "8s", "node affinity/selector")
}

func TestWorkerThatIsKilled(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	valve := cluster.S3.NewValve(t)
	u.AddRepository(valve.URL)
	blueprint(u, "greedy", task("work", "head -c 900000000 /dev/zero | sort", "podOverride: {containers: [{name: container, resources: {limits: {memory: 100Mi}}}]}"))
	start(u, "greedy")
	testkit.Contains(t, awaitReason(u, "greedy", "OOMKilled"), "podOverride")

	// restic holds a lock by the time that it uploads.
	blueprint(u, "dump", task("work", "kando backup-stream noise -- head -c 40000000 /dev/urandom"))
	for name, end := range map[string]func(pod string){
		"evicted": func(pod string) { evict(u, pod) },
		"shot":    func(pod string) { u.Kubectl("exec", pod, "--", "killall", "-9", "restic") },
	} {
		valve.Hold(func(r *http.Request) bool { return r.Method == http.MethodPut })
		u.Belay("run", "run", "-b", "dump", "-r", "main", "--name", name, "--detach").OK()
		valve.AwaitHeld(t)
		testkit.Equal(t, locked(u), true)
		end(u.AwaitWorker(name, corev1.PodRunning))
		testkit.Equal(t, awaitEnd(u, name).State, v1alpha1.StateFailed)
		testkit.Equal(t, locked(u), false)
	}
	awaitReason(u, "evicted", "Evicted")
	testkit.Equal(t, len(backups(u)), 0)
}

// locked reports whether a worker of the tenant's holds a lock in the shared repository.
func locked(u *cluster.Tenant) bool {
	url := cluster.S3.URL(cluster.Shared)
	for id := range strings.FieldsSeq(u.Restic(url, "list", "locks", "--no-lock").OK().Out) {
		lock := u.Restic(url, "cat", "lock", id, "--no-lock").Out // another test's may be gone by now
		if slices.ContainsFunc(u.Workers(), func(pod corev1.Pod) bool { return pod.Spec.Hostname != "" && strings.Contains(lock, pod.Spec.Hostname) }) {
			return true
		}
	}
	return false
}

func TestWorkerWaitsForQuota(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	u.Kubectl("create", "quota", "none", "--hard=pods=0").OK()
	u.Kubectl("wait", "quota/none", "--for=jsonpath={.status.hard.pods}=0").OK()
	for _, name := range []string{"patient", "stopped"} {
		blueprint(u, name, task("work", "true"))
		start(u, name)
		testkit.Contains(t, awaitReason(u, name, "Unschedulable"), "exceeded quota")
	}
	u.Belay("interrupt", "stopped").OK()
	u.Kubectl("delete", "quota/none").OK()
	u.Belay("wait", "patient").OK()
	testkit.Equal(t, awaitEnd(u, "stopped").Error.Reason, "Interrupted")
}
