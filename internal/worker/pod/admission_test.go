package pod

import (
	"cmp"
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/worker"
)

// The lab has neither OpenShift nor SELinux, so these tests hold a pod's spec against the documented rules.

// admitted starts a worker where admit decides about each pod, and returns the pod that it has let in.
func admitted(t *testing.T, wanted worker.Pod, admit func(*corev1.Pod) string) (*corev1.Pod, error) {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Annotations: map[string]string{
		"openshift.io/sa.scc.uid-range": "1000680000/10000", "openshift.io/sa.scc.supplemental-groups": "1000690000-1000699999",
	}}}
	api := interceptor.NewClient(fake.NewClientBuilder().WithObjects(namespace).Build(), interceptor.Funcs{
		Create: func(_ context.Context, _ client.WithWatch, object client.Object, _ ...client.CreateOption) error {
			if refusal := admit(object.(*corev1.Pod)); refusal != "" {
				return apierrors.NewForbidden(corev1.Resource("pods"), object.GetName(), errors.New(refusal))
			}
			return nil
		},
	})
	r := &Runner{Image: "belay", Labels: map[string]string{"azure.workload.identity/use": "true"}}
	return r.createPod(t.Context(), account.Session{Client: api}, worker.ID{Owner: worker.Owner{Namespace: "shop"}}, &worker.Spec{Pod: wanted}, nil)
}

// restrictedV2 takes the namespace's users, its first group as fsGroup, and no SELinux level but its own.
func restrictedV2(pod *corev1.Pod) (refusal string) {
	all := cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	eachContainer(pod, func(container *corev1.Container) {
		own := cmp.Or(container.SecurityContext, &corev1.SecurityContext{})
		user := ptr.Deref(cmp.Or(own.RunAsUser, all.RunAsUser), 1000680000)
		if user < 1000680000 || user > 1000689999 || ptr.Deref(all.FSGroup, 1000690000) != 1000690000 ||
			all.SELinuxOptions != nil && all.SELinuxOptions.Level != "s0:c26,c15" {
			refusal = "unable to validate against any security context constraint: [provider restricted-v2]"
		}
	})
	return refusal
}

func TestWorkersFitOpenShift(t *testing.T) {
	application := &worker.Identity{User: 1000680007, SELinux: &corev1.SELinuxOptions{Level: "s0:c26,c15"}}
	nobody, shared := &worker.Identity{User: protocol.Nobody, FSGroup: new(int64(protocol.Nobody))}, []worker.Mount{{PVC: "data", Shared: true}}
	for name, c := range map[string]struct {
		pod  worker.Pod
		user int64
	}{
		"opening a repository":       {worker.Pod{Identity: nobody}, 1000680000},
		"a dump, in another image":   {worker.Pod{Image: "postgres", Identity: application}, 1000680007},
		"a volume of an application": {worker.Pod{Identity: application, Mounts: shared}, 1000680007},
		"root, if that is allowed":   {worker.Pod{Identity: &worker.Identity{}, Fallback: nobody, Mounts: shared}, 1000680000},
	} {
		pod, err := admitted(t, c.pod, restrictedV2)
		testkit.Must(t, err)
		testkit.Equal(t, []any{name, *pod.Spec.SecurityContext.RunAsUser, pod.Labels["azure.workload.identity/use"]}, []any{name, c.user, "true"})
	}
	if _, err := admitted(t, worker.Pod{Identity: &worker.Identity{}}, restrictedV2); !apierrors.IsForbidden(err) {
		t.Error("root was asked for, so no other user may stand in:", err)
	}
}

func TestWorkerLeavesTheApplicationItsSELinuxAccess(t *testing.T) {
	for level, want := range map[string]string{"": "s0", "s0:c1,c2": "s0:c1,c2"} {
		as := &worker.Identity{User: 1000, SELinux: &corev1.SELinuxOptions{Level: level}}
		pod, err := admitted(t, worker.Pod{Identity: as, Mounts: []worker.Mount{{PVC: "data", Shared: true}}}, func(*corev1.Pod) string { return "" })
		testkit.Must(t, err)
		testkit.Equal(t, pod.Spec.SecurityContext.SELinuxOptions.Level, want)
	}
}
