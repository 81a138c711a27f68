package volume

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/internal/kube/workload"
)

// needNoWarning are the kinds of volume that are PVCs, go with their pod, or come from the API or an image.
var needNoWarning = []string{"persistentVolumeClaim", "ephemeral", "emptyDir", "configMap", "secret", "projected", "downwardAPI", "gitRepo", "image"}

// inlineVolumes describes the volumes of a pod that are no PVCs, and in which it can keep data.
func inlineVolumes(pod *corev1.PodSpec) (described []string) {
	for _, volume := range pod.Volumes {
		// The JSON has one key, which is the kind. Every kind that can be read-only calls that field the same.
		var sources map[string]struct {
			ReadOnly bool                `json:"readOnly"`
			Type     corev1.HostPathType `json:"type"`
		}
		text, _ := json.Marshal(volume.VolumeSource) // API types always encode
		_ = json.Unmarshal(text, &sources)
		for kind, source := range sources {
			holdsNoData := source.Type == corev1.HostPathSocket || source.Type == corev1.HostPathCharDev
			if !slices.Contains(needNoWarning, kind) && !source.ReadOnly && !holdsNoData && mountedWritable(pod, volume.Name) {
				described = append(described, volume.Name+" ("+kind+")")
			}
		}
	}
	return described
}

func mountedWritable(pod *corev1.PodSpec, volume string) bool {
	return slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), func(container corev1.Container) bool {
		return slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume && !m.ReadOnly })
	})
}

// inlineWarnings returns the warning, if one is due, that a workload writes to volumes which no backup copies.
func inlineWarnings(w *workload.Workload) []string {
	described := inlineVolumes(&w.Template.Spec)
	if len(described) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("these volumes of %s are not copied, since they are not PVCs: %s; "+
		"mount each through a PVC, or read-only if the pod keeps no data there", w, strings.Join(described, ", "))}
}
