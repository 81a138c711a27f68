package pod

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/worker"
)

// These are what one healthy node cannot show. test/e2e runs the worker suite on real pods.

func TestOverridesAddToPlacement(t *testing.T) {
	r := &Runner{Image: "belay", Defaults: json.RawMessage(`{"tolerations": [{"key": "ours"}], "securityContext": {"fsGroup": 5},
		"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "arch", "operator": "Exists"}]}]}}}}`)}
	pod, err := r.build(worker.ID{}, &worker.Spec{Pod: worker.Pod{
		Node: "node-2", Like: &corev1.PodSpec{Tolerations: []corev1.Toleration{{Key: "theirs"}}}, Mounts: []worker.Mount{{PVC: "data", ReadOnly: true}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	spec := pod.Spec
	term := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0]
	got := fmt.Sprintln(spec.Tolerations[0].Key, spec.Tolerations[1].Key, term.MatchExpressions[0].Key, term.MatchFields[0].Values, spec.SecurityContext.FSGroup, spec.SecurityContext.SupplementalGroups)
	if got != "ours theirs arch [node-2] <nil> [5]\n" {
		t.Error(got)
	}
}

func TestWorkerOnADeadNode(t *testing.T) {
	pod := &corev1.Pod{}
	err := yaml.UnmarshalStrict([]byte(`{spec: {nodeName: node-2}, status: {phase: Running, containerStatuses: [{name: container, state: {running: {}}}],
  conditions: [{type: ContainersReady, status: 'True'}, {type: Ready, status: 'False'}, {type: DisruptionTarget, status: 'True', message: by the taint manager}]}}`), pod)
	if err != nil {
		t.Fatal(err)
	}
	f, now := &follower{pod: pod, sawStart: true, transcript: &protocol.Transcript{}}, time.Unix(1000, 0)
	if found := stallOf(pod, nil); found == nil || found.permanent || f.checkEnd(now) != nil {
		t.Fatal("a silent node has to show, and to be waited for:", found)
	}
	pod.DeletionTimestamp = &metav1.Time{Time: now}
	if f.checkEnd(now.Add(deathPatience)) != nil || f.checkEnd(now.Add(deathPatience+time.Second)) == nil {
		t.Fatal("an eviction that the node never confirms has to count once its time is up")
	}
	if ending, lost := f.conclude(nil); !lost || !ending.Overwriting || !errs.Is(ending.Result.Error, errs.Evicted) {
		t.Errorf("%+v", ending)
	}
}

func TestWorkerThatWasLastSeenWaiting(t *testing.T) {
	for _, c := range []struct {
		name, node string
		phase      corev1.PodPhase
		stall      *stall
		mayHaveRun bool
	}{
		{"on a node that has fallen silent", "node-2", corev1.PodPending, nil, true},
		{"on a node that has confirmed its end", "node-2", corev1.PodFailed, nil, false},
		{"with no node", "", corev1.PodPending, nil, false},
		{"with a volume that cannot be attached", "node-2", corev1.PodPending, &stall{storage: true}, false},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: c.node}, Status: corev1.PodStatus{Phase: c.phase}}
		f := &follower{pod: pod, sawWaiting: true, stall: c.stall, transcript: &protocol.Transcript{}}
		ending, _ := f.conclude(errs.New(errs.Interrupted, "interrupted"))
		if ending.Overwriting != c.mayHaveRun || ending.Result.Killed != c.mayHaveRun {
			t.Errorf("%s: %+v", c.name, ending)
		}
	}
}

func TestOnlyCollectDeletesWhatACrashHasLeft(t *testing.T) {
	id := worker.ID{Owner: worker.Owner{Namespace: "shop", Name: "run", UID: "run"}, Step: "step"}
	known := &record{Namespace: "shop", Ending: &protocol.Ending{}, stored: &corev1.ConfigMap{ObjectMeta: metaOf(id, "shop", true)}}
	api := fake.NewClientBuilder().WithObjects(known.pod(), known.secret()).Build()
	testkit.Must(t, known.write(t.Context(), api))
	r := &Runner{Sessions: func(account.Account) (account.Session, error) { return account.Session{Client: api}, nil }}
	left := func() (count int) {
		for _, object := range []client.Object{known.pod(), known.secret()} {
			if api.Get(t.Context(), client.ObjectKeyFromObject(object), object) == nil {
				count++
			}
		}
		return count
	}

	seen, err := r.Observe(t.Context(), id)
	testkit.Must(t, err)
	testkit.Equal(t, seen.State, worker.Finished)
	testkit.Equal(t, left(), 2)

	testkit.Must(t, r.Collect(t.Context(), id))
	testkit.Equal(t, left(), 0)
}

func TestPullIsWaitedForWhileItsRegistryIsBusy(t *testing.T) {
	const backOff = `Back-off pulling image "db:429"`
	for _, c := range []struct {
		reason, message, event string
		busy                   bool
	}{
		{"ErrImagePull", "unexpected status: 429 Too Many Requests", "", true},
		{"ErrImagePull", "pull QPS exceeded", "", true},
		{"RegistryUnavailable", "image pull failed", "", true},
		{"ImagePullBackOff", backOff, "503 Service Unavailable", true},
		{"ImagePullBackOff", backOff, "toomanyrequests: You have reached your pull rate limit", true},
		{"ImagePullBackOff", backOff, "db:429: not found", false},
		{"ErrImagePull", "401 Unauthorized", "503 Service Unavailable", false},
	} {
		pod := &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
			Name: containerName, Image: "db:429", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: c.reason, Message: c.message}},
		}}}}
		f, now := &follower{pod: pod, known: &record{}, transcript: &protocol.Transcript{}}, time.Unix(1000, 0)
		f.setStall(stallOf(pod, []corev1.Event{{Message: "Error: " + c.reason}, {Message: `Failed to pull image "db:429": ` + c.event}}), now)
		waits, end := f.checkEnd(now.Add(time.Minute)) == nil, f.checkEnd(now.Add(10*time.Minute))
		if waits != c.busy || end == nil || !errs.Is(end.cause, errs.ImageUnavailable) {
			t.Errorf("%+v: waits: %t, ends: %+v", c, waits, end)
		}
	}
}

func TestPreferredNodeIsNotRequired(t *testing.T) {
	pod, err := (&Runner{Image: "belay"}).build(worker.ID{}, &worker.Spec{Pod: worker.Pod{Prefer: "node-2"}})
	testkit.Must(t, err)
	testkit.Equal(t, pod.Spec.Affinity.NodeAffinity, &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
		{Weight: 100, Preference: corev1.NodeSelectorTerm{MatchFields: byName(corev1.NodeSelectorOpIn, "node-2")}},
	}})
}
