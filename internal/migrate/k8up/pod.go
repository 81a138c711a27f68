package k8up

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/migrate/conversion"
)

// workerContainer is the name by which a podOverride reaches the worker's container.
const workerContainer = "container"

// withPod completes an action with the job's Repository and the settings of its pod.
func (j *job) withPod(action v1alpha1.Action) v1alpha1.Action {
	action.Repository = j.repository.name
	var pod corev1.PodSpec
	var main corev1.Container
	resources, security := j.resources, j.security
	if j.template != nil {
		meta, spec := j.template.Get("metadata"), j.template.Get("spec")
		action.PodLabels = conversion.Merged[map[string]string](meta.Get("labels"))
		action.PodAnnotations = conversion.Merged[map[string]string](meta.Get("annotations"))
		meta.Get("creationTimestamp").Dismiss()
		pod, main = splitPod(spec)
		security = spec.Get("securityContext").Or(security)
		if container := j.container(); container != nil {
			resources = container.Get("resources").Or(resources)
			container.Get("image").Dropf("the worker has Belay's image, as K8up's had its own")
		}
		j.leaveToRepository(&pod, &main)
	}
	main.Resources = conversion.Merged[corev1.ResourceRequirements](resources)
	pod.SecurityContext = conversion.Merged[*corev1.PodSecurityContext](security)
	if action.Blueprint == v1alpha1.BlueprintVolumes && pod.SecurityContext != nil {
		action.Options = userOptions(pod.SecurityContext)
	}
	action.PodOverride = patchOf(pod, main)
	return action
}

// leaveToRepository removes what the Repository now brings. A pod that has a PVC twice may never start.
func (j *job) leaveToRepository(pod *corev1.PodSpec, main *corev1.Container) {
	main.EnvFrom = nil
	main.Env = slices.DeleteFunc(main.Env, func(v corev1.EnvVar) bool { return !isProxy(v.Name) })
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool {
		holds := v.PersistentVolumeClaim != nil && strings.HasPrefix(j.repository.location+"/", "claim:"+v.PersistentVolumeClaim.ClaimName+"/")
		main.VolumeMounts = slices.DeleteFunc(main.VolumeMounts, func(m corev1.VolumeMount) bool { return holds && m.Name == v.Name })
		return holds
	})
}

// userOptions moves the user out of the patch, since a restore checks the files' owners against its options.
func userOptions(security *corev1.PodSecurityContext) map[string]string {
	options := map[string]string{}
	if user := security.RunAsUser; user != nil && *user == 0 {
		options["root"] = "true"
	} else if user != nil {
		options["runAsUser"] = strconv.FormatInt(*user, 10)
	}
	if group := security.RunAsGroup; group != nil && options["root"] == "" {
		options["runAsGroup"] = strconv.FormatInt(*group, 10)
		security.RunAsGroup = nil
	}
	security.RunAsUser = nil
	return options
}

// splitPod takes a pod's spec, less what Belay sets itself, and its first container apart from that.
func splitPod(spec conversion.Field) (pod corev1.PodSpec, main corev1.Container) {
	pod = conversion.Merged[corev1.PodSpec](spec)
	pod.RestartPolicy, pod.ActiveDeadlineSeconds = "", nil
	spec.Get("restartPolicy").Dropf("a worker runs once; to try again, set retries on the Schedule")
	spec.Get("activeDeadlineSeconds").Dropf("a run has one budget; set its timeout")
	fields := spec.Get("containers").Items()
	if len(pod.Containers) == 0 {
		return pod, main
	}
	for i, sidecar := range pod.Containers[1:] {
		sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		pod.InitContainers = append(pod.InitContainers, sidecar)
		fields[i+1].Notef("it becomes a sidecar among the initContainers, so that it starts before the work and ends with it; that takes Kubernetes 1.29")
	}
	main = pod.Containers[0]
	pod.Containers = nil
	main.Name, main.Image, main.Command, main.Args = "", "", nil, nil
	main.LivenessProbe, main.ReadinessProbe, main.StartupProbe = nil, nil, nil
	for _, name := range []string{"command", "args", "livenessProbe", "readinessProbe", "startupProbe"} {
		fields[0].Get(name).Dropf("the container runs the work at once, and nothing else; move anything that has to come first into an init container")
	}
	return pod, main
}

// patchOf is a podOverride, or nil if it would change nothing.
func patchOf(pod corev1.PodSpec, main corev1.Container) *apiextensionsv1.JSON {
	// PodSpec would write containers: null, which in a patch deletes them.
	patch := struct {
		corev1.PodSpec
		Containers []corev1.Container `json:"containers,omitempty"`
	}{PodSpec: pod}
	if reflect.DeepEqual(pod.SecurityContext, &corev1.PodSecurityContext{}) {
		patch.SecurityContext = nil
	}
	if string(jsonOf(main).Raw) != string(jsonOf(corev1.Container{}).Raw) {
		main.Name = workerContainer
		patch.Containers = []corev1.Container{main}
	}
	if encoded := jsonOf(patch); string(encoded.Raw) != "{}" {
		return &encoded
	}
	return nil
}

func jsonOf[T any](value T) apiextensionsv1.JSON {
	raw, _ := json.Marshal(value) // plain data cannot fail
	return apiextensionsv1.JSON{Raw: raw}
}
