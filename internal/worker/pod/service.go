package pod

import (
	"cmp"
	"maps"
	"path"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/programs"
	"belay.dev/belay/internal/worker"
)

// Service returns a pod that runs a command of belay-agent for good. It has the image, labels and podOverride that all workers get.
// The container is given the settings that belong to the command.
func (r *Runner) Service(command string, container corev1.Container) (corev1.PodTemplateSpec, error) {
	container.Name, container.Image, container.ImagePullPolicy = containerName, r.Image, cmp.Or(r.PullPolicy, corev1.PullIfNotPresent)
	container.Command = []string{path.Join(protocol.ImageBin, programs.Agent), command}
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		Containers: []corev1.Container{container}, EnableServiceLinks: new(false), AutomountServiceAccountToken: new(false),
	}}
	template.Labels, template.Annotations = maps.Clone(r.Labels), maps.Clone(r.Annotations)
	confine(&template.Spec, worker.Identity{User: protocol.Nobody, Group: protocol.Nobody})
	template.Spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem = new(true)
	if err := override(&template.Spec, r.Defaults); err != nil {
		return template, errs.New(errs.Invalid, "the chart's workerPodOverride is not a valid patch of a pod's spec (%v); correct it", err)
	}
	return template, nil
}
