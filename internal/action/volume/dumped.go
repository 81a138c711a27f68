package volume

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/internal/action/function/kanister/k8up"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/storage/dbserver"
)

// leftToBlueprint returns those PVCs of a workload for which its Blueprint stands in, so that their files are not copied.
// The warnings name the ones among them that may also hold other data.
func leftToBlueprint(inventory *workload.Inventory, w *workload.Workload, blueprint string, pvcs []string) (left, warnings []string) {
	_, dumpsServer := dbserver.Engines[blueprint]
	var doubtful []string
	for _, name := range pvcs {
		pvc := inventory.PVC(name)
		if pvc == nil || len(inventory.Users(name)) != 1 || workload.IsTemporary(pvc) {
			continue
		}
		pod, ofServer := modelPod(inventory, name), 0
		if dumpsServer {
			ofServer = countServerVolumes(pod)
		}
		switch wanted, _ := strconv.ParseBool(pvc.Annotations[k8up.AnnotationBackup]); {
		case ofServer > 0 && !serverWrites(pod, name):
		case ofServer == 1: // a server's only PVC holds its database
			left = append(left, name)
		case !wanted:
			left, doubtful = append(left, name), append(doubtful, name)
		}
	}
	if len(doubtful) == 0 {
		return left, nil
	}
	return left, []string{fmt.Sprintf("these PVCs of %s are not copied, and may hold data that the Blueprint %s does not back up: %s; "+
		"annotate each with %s=false if the Blueprint covers it, or with %[4]s=true to have it copied too",
		w, blueprint, strings.Join(doubtful, ", "), k8up.AnnotationBackup)}
}

// serverWrites reports whether a container that runs a database server can write to a PVC.
func serverWrites(pod *corev1.Pod, pvc string) bool {
	return slices.ContainsFunc(workload.Writers(pod, pvc), func(c corev1.Container) bool { return workload.RunsServer(&c, ServerImages) })
}

// countServerVolumes counts the PVCs of one pod that its database servers can write to.
func countServerVolumes(pod *corev1.Pod) int {
	names := map[string]bool{}
	for _, container := range pod.Spec.Containers {
		for _, mount := range container.VolumeMounts {
			// A StatefulSet's template does not list the volumes of its volumeClaimTemplates.
			other := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.PersistentVolumeClaim == nil })
			if !other && !mount.ReadOnly && workload.RunsServer(&container, ServerImages) {
				names[mount.Name] = true
			}
		}
	}
	return len(names)
}
