package overview

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/kube/workload"
)

// Coverage lists the PVCs that no Schedule backs up.
type Coverage struct {
	Uncovered []UncoveredPVC `json:"uncoveredClaims"`
	// PVCsError is why the PVCs could not be checked.
	PVCsError string `json:"claimsError,omitempty"`
}

// UncoveredPVC is a PVC that no Schedule backs up.
type UncoveredPVC struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Size      string `json:"size"`
	Note      string `json:"note,omitempty"`
	// Exempt means that the PVC is left out on purpose, or holds nothing worth keeping.
	Exempt bool `json:"exempt,omitempty"`
}

// ReadCoverage finds the PVCs that the next run of no Schedule would back up.
func ReadCoverage(ctx context.Context, reader client.Reader, namespace string, objects *Objects) Coverage {
	var pvcs corev1.PersistentVolumeClaimList
	if err := reader.List(ctx, &pvcs, client.InNamespace(namespace)); err != nil {
		return Coverage{PVCsError: err.Error()}
	}
	namespaces := map[string]*namespaceBackups{}
	for _, pvc := range pvcs.Items {
		namespaces[pvc.Namespace] = cmp.Or(namespaces[pvc.Namespace], &namespaceBackups{})
	}
	for i := range objects.Schedules.Items {
		schedule := &objects.Schedules.Items[i]
		if call := &schedule.Spec.Action; call.Object != nil && TaskOf(call) == TaskBackup {
			if n := namespaces[call.Object.NamespaceOr(schedule.Namespace)]; n != nil {
				n.schedules = append(n.schedules, schedule)
			}
		}
	}
	var group errgroup.Group
	group.SetLimit(8)
	for name, n := range namespaces {
		if len(n.schedules) > 0 {
			group.Go(func() (err error) {
				n.inventory, err = workload.Survey(ctx, reader, name)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return Coverage{PVCsError: err.Error()}
	}

	var coverage Coverage
	for i := range pvcs.Items {
		pvc := &pvcs.Items[i]
		if entry, covered := namespaces[pvc.Namespace].judge(pvc, objects.Repositories.Items); !covered && pvc.DeletionTimestamp == nil {
			coverage.Uncovered = append(coverage.Uncovered, entry)
		}
	}
	return coverage
}

// namespaceBackups holds, for a namespace that has PVCs, the Schedules that back up something in it.
type namespaceBackups struct {
	schedules []*v1alpha1.Schedule
	inventory *workload.Inventory
}

func (n *namespaceBackups) judge(pvc *corev1.PersistentVolumeClaim, repositories []v1alpha1.Repository) (entry UncoveredPVC, covered bool) {
	entry = UncoveredPVC{Namespace: pvc.Namespace, Name: pvc.Name, Size: pvc.Spec.Resources.Requests.Storage().String()}
	if why := volume.LeftOut(pvc); why != "" {
		entry.Note, entry.Exempt = "it "+why, true
	}
	for _, repository := range repositories {
		rest, isPrefix := strings.CutPrefix(repository.Spec.URL, "claim:"+pvc.Name)
		if isPrefix && repository.Namespace == pvc.Namespace && (rest == "" || rest[0] == '/') {
			entry.Note, entry.Exempt = "it holds the repository "+repository.Name, true
		}
	}
	for _, schedule := range n.schedules {
		switch {
		case !n.covers(&schedule.Spec.Action, pvc.Name, entry.Exempt):
		case schedule.Spec.Suspend:
			entry.Note, entry.Exempt = "its Schedule "+schedule.Name+" is suspended", false
		case Condition(&schedule.Status.CommonStatus, v1alpha1.ConditionReady).Reason == "Invalid":
			entry.Note, entry.Exempt = "its Schedule "+schedule.Name+" is not valid", false
		case Condition(&schedule.Status.CommonStatus, v1alpha1.ConditionRunnable).Status == metav1.ConditionFalse:
			entry.Note, entry.Exempt = "its Schedule "+schedule.Name+" cannot run", false
		default:
			return entry, true
		}
	}
	return entry, false
}

// covers reports whether an action backs up a PVC. A dump of a workload counts for the workload's PVCs, even if their files are left
// out.
func (n *namespaceBackups) covers(call *v1alpha1.Action, pvc string, filesLeftOut bool) bool {
	users := n.inventory.Users(pvc)
	if wholeNamespace(call) {
		return !filesLeftOut || slices.ContainsFunc(users, func(w *workload.Workload) bool {
			return volume.HasCommand(w) || cmp.Or(w.Annotation(v1alpha1.AnnotationBlueprint), v1alpha1.BlueprintVolumes) != v1alpha1.BlueprintVolumes
		})
	}
	if w := n.inventory.Find(call.Object); filesLeftOut && call.Blueprint == v1alpha1.BlueprintVolumes && (w == nil || !volume.HasCommand(w)) {
		return false
	}
	return slices.Contains(n.inventory.Reach(call.Object, false), pvc)
}
