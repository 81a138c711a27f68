package plan

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/kube/workload"
)

func TestAServerThatTheRestoreHasCreatedNeedsNoConsent(t *testing.T) {
	began := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	older, newer := metav1.NewTime(began.Add(-time.Hour)), metav1.NewTime(began.Add(time.Second))
	pvc := func(created metav1.Time, creator string) []corev1.PersistentVolumeClaim {
		return []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data-pg-0", CreationTimestamp: created, Annotations: map[string]string{v1alpha1.AnnotationCreator: creator}}}}
	}
	for _, c := range []struct {
		why           string
		created       metav1.Time
		pvcs          []corev1.PersistentVolumeClaim
		objects, want bool
	}{
		{"its claim was made by this restore", older, pvc(newer, "ours"), false, true},
		{"its claim was made by another restore", older, pvc(older, "theirs"), true, false},
		{"it came with the namespace's objects, and made its own claim", newer, pvc(newer, ""), true, true},
		{"it came with the namespace's objects, and has no claim", newer, nil, true, true},
		{"it is new, and its claim has survived", newer, pvc(older, ""), true, false},
		{"it was running before, with no claim", older, nil, true, false},
		{"someone else has just created it", newer, pvc(newer, ""), false, false},
	} {
		call := v1alpha1.Action{Name: "restore", Blueprint: "postgres", Repository: "main", Object: &v1alpha1.ObjectReference{Kind: v1alpha1.KindStatefulSet, Name: "pg"}}
		set := v1alpha1.ActionSet{ObjectMeta: metav1.ObjectMeta{UID: "ours", CreationTimestamp: metav1.NewTime(began)}}
		if c.objects {
			set.Spec.Actions = []v1alpha1.Action{{Name: "restore", Blueprint: blueprint.Objects, Repository: "main"}}
		}
		server := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "pg", CreationTimestamp: c.created}}
		server.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}}
		inventory := &workload.Inventory{Workloads: []*workload.Workload{workload.Of(server)}, PVCs: c.pvcs}
		if got := (Action{Spec: &call, Run: &Run{Set: &set}}).createdServer(inventory, []v1alpha1.ActionSet{set}); got != c.want {
			t.Errorf("%s: got %t", c.why, got)
		}
	}
}
