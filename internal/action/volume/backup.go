package volume

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/kanister/k8up"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/storage/backup"
)

// skipped says why a PVC is left out of a backup, if it is.
func (t Target) skipped(pvc *corev1.PersistentVolumeClaim) string {
	why := unwanted(pvc)
	if why == "" && pvc.Name == t.RepositoryPVC {
		return "holds the repository"
	}
	return why
}

func unwanted(pvc *corev1.PersistentVolumeClaim) string {
	// A value that is not plainly false, such as a typo, must not cost the backup.
	switch text := pvc.Annotations[k8up.AnnotationBackup]; {
	case slices.Contains([]string{"false", "f", "0", "no", "off"}, strings.ToLower(strings.TrimSpace(text))):
		return "is annotated with " + k8up.AnnotationBackup + "=" + text
	case pvc.Status.Phase == corev1.ClaimPending:
		return "has no volume yet"
	}
	return ""
}

// LeftOut says why the backup of its namespace does not copy a PVC's files, if it does not.
func LeftOut(pvc *corev1.PersistentVolumeClaim) string {
	if workload.IsEphemeral(pvc) {
		return "goes with its pod"
	}
	if workload.IsTemporary(pvc) {
		return "belongs to a restore"
	}
	return unwanted(pvc)
}

// HasCommand reports whether a workload's pods name a command that dumps its data.
func HasCommand(w *workload.Workload) bool {
	return w.Template.Annotations[k8up.AnnotationCommand] != ""
}

// commandPod returns the running pod whose backup command stands for the workload, and whether there should be one.
func (t Target) commandPod(inventory *workload.Inventory, w *workload.Workload) (_ *corev1.Pod, wanted bool) {
	for _, pod := range workload.Running(inventory.PodsOf(w)) {
		if pod.Annotations[k8up.AnnotationCommand] != "" {
			return &pod, true
		}
	}
	return nil, HasCommand(w) && !t.dormant(inventory, w)
}

// dormant reports whether a workload was scaled to zero by its owner, and all its PVCs are backed up. Nothing can dump such a workload,
// so its files, which are at rest, stand in for the dump. With a PVC left out, the backup would be good without the data.
func (t Target) dormant(inventory *workload.Inventory, w *workload.Workload) bool {
	pvcs := inventory.PVCsOf(w)
	return w.Scalable() && w.Replicas == 0 && stoppedMark(w).By == "" && len(pvcs) > 0 && !slices.ContainsFunc(pvcs, func(name string) bool {
		return inventory.PVC(name) == nil || t.skipped(inventory.PVC(name)) != ""
	})
}

// Divide lists what the backup of the target consists of. The warnings name what it cannot copy.
func (t Target) Divide(ctx context.Context) (shares []function.Share, warnings []string, _ error) {
	kind := t.Object.KnownKind()
	if kind != v1alpha1.KindPVC && !workload.Is(kind) {
		return nil, nil, errs.New(errs.Invalid, "volumes are backed up from a workload or a PVC; give a target such as statefulset/NAME or pvc/NAME")
	}
	inventory, err := workload.Survey(ctx, t.API, t.Namespace)
	if err != nil {
		return nil, nil, err
	}
	pvcs := []string{t.Object.Name}
	if kind != v1alpha1.KindPVC {
		w := inventory.Find(t.Object)
		if w == nil {
			return nil, nil, errs.New(errs.NotFound, "there is no %s in the namespace %s, or it has ended; check the name and -n", t.Object, t.Namespace)
		}
		pvcs, warnings = inventory.PVCsOf(w), inlineWarnings(w)
		if pod, wanted := t.commandPod(inventory, w); pod != nil {
			shares = append(shares, function.Share{Item: v1alpha1.Item{Pod: pod.Name, Stream: k8up.Stream(pod)}, Size: 1})
		} else if wanted {
			return nil, nil, errs.New(errs.SourceMissing, "%s has a %s and no running pod; start it, or back up its PVCs as pvc/NAME", w, k8up.AnnotationCommand)
		}
	}
	reasons := []string{"has no PVC and no " + k8up.AnnotationCommand}
	for _, name := range pvcs {
		pvc := inventory.PVC(name)
		if pvc == nil {
			return nil, nil, errs.New(errs.SourceMissing, "the PVC %s does not exist in the namespace %s; check the name, or restore it", name, t.Namespace)
		}
		why := t.skipped(pvc)
		shares = append(shares, function.Share{Item: v1alpha1.Item{Claim: name}, Size: 1, Skip: why != ""})
		reasons = append(reasons, "the PVC "+name+" "+why)
	}
	if !slices.ContainsFunc(shares, func(share function.Share) bool { return !share.Skip }) {
		return nil, nil, errs.New(errs.NothingStored, "there is nothing to back up of %s (%s); change that, or choose a Blueprint with --blueprint",
			t.Object, strings.Join(append(reasons[min(len(pvcs), 1):], warnings...), "; "))
	}
	return shares, warnings, nil
}

// inUse reports whether a pod may be writing to a PVC, as one that is starting or stopping does too.
func inUse(inventory *workload.Inventory, pvc string) bool {
	return slices.ContainsFunc(inventory.PodsUsing(pvc), func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" })
}

func shapeOf(pvc *corev1.PersistentVolumeClaim) *backup.PVCShape {
	size := pvc.Spec.Resources.Requests.Storage()
	if actual := pvc.Status.Capacity.Storage(); actual.Cmp(*size) > 0 {
		size = actual
	}
	shape := &backup.PVCShape{Size: size.String(), StorageClass: ptr.Deref(pvc.Spec.StorageClassName, ""), Block: workload.IsBlock(pvc)}
	shape.Labels = maps.Clone(pvc.Labels)
	maps.DeleteFunc(shape.Labels, func(key, _ string) bool { return strings.HasPrefix(key, groupLabelPrefix) })
	for _, mode := range pvc.Spec.AccessModes {
		shape.AccessModes = append(shape.AccessModes, string(mode))
	}
	return shape
}
