package pod

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/programs"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/worker"
)

const (
	// containerName is Kanister's, so that its podOverrides apply.
	containerName = "container"
	injectorName  = "belay-tools"
	jobVolume     = "belay-job"
	workVolume    = "belay-work"
	// deadlineMargin is how long after the job's deadline the kubelet ends a pod whose agent has missed it.
	deadlineMargin = time.Minute
	// stopSeconds is the pod's termination grace period. It covers the agent's own.
	stopSeconds = 10
)

// build makes a worker's pod. Nothing secret goes into it: the job comes from the worker's Secret.
func (r *Runner) build(id worker.ID, spec *worker.Spec) (*corev1.Pod, error) {
	pod := &corev1.Pod{ObjectMeta: metaOf(id, cmp.Or(spec.Pod.Namespace, id.Owner.Namespace), spec.Pod.Unowned)}
	labels := map[string]string{}
	maps.Copy(labels, r.Labels)
	maps.Copy(labels, spec.Pod.Labels)
	maps.Copy(labels, pod.Labels)
	pod.Labels = labels
	pod.Annotations = map[string]string{
		"kubectl.kubernetes.io/default-container": containerName,
		"proxy.istio.io/config":                   `{"holdApplicationUntilProxyStarts": true}`,
		// An autoscaler would otherwise evict a worker to save a node, and so cut a restore short.
		"karpenter.sh/do-not-disrupt": "true", "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
	}
	maps.Copy(pod.Annotations, r.Annotations)
	maps.Copy(pod.Annotations, spec.Pod.Annotations)

	pod.Spec = corev1.PodSpec{
		Containers: []corev1.Container{{Name: containerName, Image: cmp.Or(spec.Pod.Image, r.Image), ImagePullPolicy: corev1.PullIfNotPresent}},
		Hostname:   spec.Pod.Hostname, TerminationGracePeriodSeconds: new(int64(stopSeconds)),
	}
	if spec.Pod.Image == "" || spec.Pod.Like != nil {
		pod.Spec.EnableServiceLinks = new(false)
	}
	if err := mountPVCs(pod, id, spec); err != nil {
		return nil, err
	}
	if identity := spec.Pod.Identity; identity != nil || spec.Pod.Image == "" {
		confine(&pod.Spec, ptr.Deref(identity, worker.Identity{User: protocol.Nobody, Group: protocol.Nobody}))
		pod.Spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem = new(spec.Pod.Image == "")
	}
	mountTemporary(pod, spec.Pod.TemporaryPVC)
	addSides(pod, spec)
	patches := forSides(r.Defaults, spec.Sides)
	for _, patch := range spec.Pod.Overrides {
		patches = append(patches, forSides(patch, spec.Sides)...)
	}
	for _, patch := range patches {
		if err := override(&pod.Spec, patch); err != nil {
			return nil, errs.New(errs.Invalid, "podOverride is not a valid patch of a pod's spec (%v); `kubectl explain pod.spec` lists the fields", err)
		}
	}
	main := mainContainer(pod)
	if main == nil {
		return nil, errs.New(errs.Invalid, "podOverride removed the container named %s; patch that one by its name", containerName)
	}
	setScheduling(&pod.Spec, spec.Pod)
	all := pod.Spec.SecurityContext
	if all != nil && all.FSGroup != nil && slices.ContainsFunc(spec.Pod.Mounts, func(m worker.Mount) bool { return m.ReadOnly }) {
		// The kubelet would change the group and modes of what is only to be read.
		all.SupplementalGroups = append(all.SupplementalGroups, *all.FSGroup)
		all.FSGroup = nil
	}
	allowRoot(pod.Spec.SecurityContext, main, spec.Pod.SwitchesUser)
	shareLabel(pod, main, spec.Pod.Mounts)
	setServiceAccount(pod, id, spec)
	if pvcOf(spec.Restic) != "" || pvcOf(spec.Source) != "" {
		pod.Spec.SecurityContext = cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
		pod.Spec.SecurityContext.SupplementalGroups = append(pod.Spec.SecurityContext.SupplementalGroups, protocol.Nobody)
	}
	r.addAgent(pod, main, len(spec.Sides) > 0)
	addAgentToSides(pod, spec.Sides)
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Spec.ActiveDeadlineSeconds = new(int64(min(max(time.Until(spec.Deadline), 0)+deadlineMargin, 365*24*time.Hour) / time.Second))
	return pod, nil
}

func mainContainer(pod *corev1.Pod) *corev1.Container {
	if i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == containerName }); i >= 0 {
		return &pod.Spec.Containers[i]
	}
	return nil
}

func override(spec *corev1.PodSpec, patch json.RawMessage) error {
	if len(patch) == 0 || string(patch) == "null" {
		return nil
	}
	original, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	merged, err := strategicpatch.StrategicMergePatch(original, patch, corev1.PodSpec{})
	if err != nil {
		return err
	}
	*spec = corev1.PodSpec{}
	return yaml.UnmarshalStrict(merged, spec)
}

// pvcOf returns the PVC that a repository is on, or nothing. The client may be nil.
func pvcOf(client *restic.Client) (pvc string) {
	if client != nil {
		pvc, _ = restic.PVCOf(client.Repository.URL)
	}
	return pvc
}

func mountPVCs(pod *corev1.Pod, id worker.ID, spec *worker.Spec) error {
	main := &pod.Spec.Containers[0]
	for i, mount := range spec.Pod.Mounts {
		// Read-only in the mount alone: some drivers refuse to attach a volume read-only that another pod writes to.
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: mount.PVC}}
		if mount.Clone != nil {
			source = ephemeral(*mount.Clone)
		}
		name := fmt.Sprintf("belay-claim-%d", i)
		if mount.Block {
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
			main.VolumeDevices = append(main.VolumeDevices, corev1.VolumeDevice{Name: name, DevicePath: mount.Path})
			continue
		}
		attach(pod, main, corev1.VolumeMount{Name: name, MountPath: mount.Path, SubPath: mount.SubPath, ReadOnly: mount.ReadOnly}, source)
	}
	pvc := pvcOf(spec.Restic)
	if source := pvcOf(spec.Source); source != "" && source != pvc {
		attach(pod, main, corev1.VolumeMount{Name: "belay-source", MountPath: protocol.PodSource, ReadOnly: true},
			corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: source}})
	}
	if pvc == "" {
		return nil
	}
	if pod.Namespace != id.Owner.Namespace {
		return errs.New(errs.Invalid,
			"the repository is on a PVC, which a pod in the namespace %s cannot mount; use a Repository of that namespace",
			pod.Namespace)
	}
	// The kubelet does not apply the workload's fsGroup to a read-only volume. That would lock other workers out of the repository.
	attach(pod, main, corev1.VolumeMount{Name: "belay-repository", MountPath: protocol.PodRepository},
		corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{
			ClaimName: pvc,
			ReadOnly:  spec.Operation == protocol.RestoreVolume || spec.Pod.TemporaryPVC != nil,
		}})
	return nil
}

// mountTemporary mounts an ephemeral PVC. Kubernetes creates and deletes it, so that no crash can leave it behind.
func mountTemporary(pod *corev1.Pod, wanted *worker.TemporaryPVC) {
	if wanted == nil {
		return
	}
	pvc := corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: wanted.Size}},
	}
	if wanted.StorageClass != "" {
		pvc.StorageClassName = &wanted.StorageClass
	}
	attach(pod, &pod.Spec.Containers[0], corev1.VolumeMount{Name: "belay-temporary", MountPath: protocol.PodTemporary}, ephemeral(pvc))
	pod.Spec.SecurityContext = cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	pod.Spec.SecurityContext.FSGroup = cmp.Or(pod.Spec.SecurityContext.RunAsGroup, new(int64(protocol.Nobody))) // a new volume belongs to root
}

func ephemeral(spec corev1.PersistentVolumeClaimSpec) corev1.VolumeSource {
	return corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: spec}}}
}

func attach(pod *corev1.Pod, container *corev1.Container, mount corev1.VolumeMount, source corev1.VolumeSource) {
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: mount.Name, VolumeSource: source})
	container.VolumeMounts = append(container.VolumeMounts, mount)
}

// setServiceAccount sets the pod's ServiceAccount. It leaves the token out unless the job needs it, or podOverride names a
// ServiceAccount.
func setServiceAccount(pod *corev1.Pod, id worker.ID, spec *worker.Spec) {
	named := pod.Spec.ServiceAccountName != "" || pod.Spec.DeprecatedServiceAccount != ""
	if !named && pod.Namespace == id.Owner.Namespace {
		pod.Spec.ServiceAccountName = id.Owner.Account
	}
	if pod.Spec.AutomountServiceAccountToken == nil {
		pod.Spec.AutomountServiceAccountToken = new(named || spec.Pod.Token)
	}
}

// addAgent makes the main container run the agent. It comes after the overrides, so that none can take the agent away.
func (r *Runner) addAgent(pod *corev1.Pod, main *corev1.Container, lends bool) {
	onDisk := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	attach(pod, main, corev1.VolumeMount{Name: jobVolume, MountPath: path.Dir(protocol.PodJob), ReadOnly: true},
		corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: pod.Name, DefaultMode: new(int32(0o444))}})
	attach(pod, main, corev1.VolumeMount{Name: workVolume, MountPath: protocol.PodWork},
		corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}})
	attach(pod, main, corev1.VolumeMount{Name: "belay-scratch", MountPath: protocol.PodScratch}, onDisk)
	agent := path.Join(protocol.ImageBin, programs.Agent)
	main.Command, main.Args = []string{agent, protocol.PodCommand}, nil
	main.TerminationMessagePath, main.TerminationMessagePolicy = protocol.PodResult, corev1.TerminationMessageReadFile
	policy := cmp.Or(r.PullPolicy, corev1.PullIfNotPresent)
	if main.Image == r.Image && !lends {
		main.ImagePullPolicy = policy
		return
	}
	shared := corev1.VolumeMount{Name: injectorName, MountPath: protocol.PodTools}
	attach(pod, main, shared, onDisk)
	main.Command[0] = path.Join(protocol.PodTools, programs.Agent)
	security := restricted()
	security.RunAsUser = new(int64(protocol.Nobody))
	security.RunAsNonRoot = new(true)
	security.ReadOnlyRootFilesystem = new(true)
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{
		Name: injectorName, Image: r.Image, ImagePullPolicy: policy, Command: []string{agent, protocol.InjectCommand},
		VolumeMounts: []corev1.VolumeMount{shared}, SecurityContext: security,
		Resources: main.Resources, // which adds nothing to the pod's, and satisfies a quota
	})
}
