package pod

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/worker"
)

// outputName is what Kanister calls the main container of a pod with sides.
const outputName = "output"

// addSides adds the other containers, and the volume that all share.
func addSides(pod *corev1.Pod, spec *worker.Spec) {
	if len(spec.Sides) == 0 {
		return
	}
	main := &pod.Spec.Containers[0]
	mount := corev1.VolumeMount{Name: "shared", MountPath: spec.Pod.SharedPath}
	attach(pod, main, mount, corev1.VolumeSource{EmptyDir: spec.Pod.Shared})
	security := main.SecurityContext
	for _, side := range spec.Sides {
		container := corev1.Container{
			Name: side.Name, Image: spec.Pod.SideImages[side.Name], ImagePullPolicy: corev1.PullIfNotPresent,
			VolumeMounts: []corev1.VolumeMount{mount}, SecurityContext: security.DeepCopy(),
		}
		if side.First {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, container)
		} else {
			pod.Spec.Containers = append(pod.Spec.Containers, container)
		}
	}
}

// forSides reads a patch as Kanister does: what it says of "container" goes for all, and "output" is the main one.
func forSides(patch json.RawMessage, sides []protocol.Side) []json.RawMessage {
	type entry = map[string]json.RawMessage
	var fields entry
	var containers []entry
	if len(sides) == 0 || json.Unmarshal(patch, &fields) != nil || json.Unmarshal(fields["containers"], &containers) != nil {
		return []json.RawMessage{patch}
	}
	var patches []json.RawMessage
	named := func(container entry, name string) bool { return string(container["name"]) == `"`+name+`"` }
	patchAs := func(container entry, list, name string) {
		container["name"], _ = json.Marshal(name)
		data, _ := json.Marshal(map[string][]entry{list: {container}})
		patches = append(patches, data)
	}
	if i := slices.IndexFunc(containers, func(c entry) bool { return named(c, containerName) }); i >= 0 {
		for _, side := range sides {
			patchAs(containers[i], map[bool]string{true: "initContainers", false: "containers"}[side.First], side.Name)
		}
		patchAs(containers[i], "containers", containerName)
		containers = slices.Delete(containers, i, i+1)
	}
	for _, container := range containers {
		if named(container, outputName) {
			container["name"], _ = json.Marshal(containerName)
		}
	}
	fields["containers"], _ = json.Marshal(containers)
	if len(containers) == 0 {
		delete(fields, "containers")
	}
	rest, _ := json.Marshal(fields)
	return append(patches, rest)
}

// addAgentToSides makes each side container run under the agent. The init container that copies the agent moves from last to first.
func addAgentToSides(pod *corev1.Pod, sides []protocol.Side) {
	if len(sides) == 0 {
		return
	}
	main := mainContainer(pod)
	if all := pod.Spec.InitContainers; len(all) > 0 && all[len(all)-1].Name == injectorName {
		pod.Spec.InitContainers = slices.Concat(all[len(all)-1:], all[:len(all)-1])
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			if c := &containers[i]; slices.ContainsFunc(sides, func(side protocol.Side) bool { return side.Name == c.Name }) {
				c.Command, c.Args = []string{main.Command[0], protocol.SideCommand, c.Name}, nil
				for _, mount := range main.VolumeMounts {
					if slices.Contains([]string{jobVolume, workVolume, injectorName}, mount.Name) {
						c.VolumeMounts = append(c.VolumeMounts, mount)
					}
				}
			}
		}
	}
}
