package pod

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/redact"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/worker"
)

// rootCapabilities read and reproduce any file, and are within the baseline Pod Security level.
var rootCapabilities = []corev1.Capability{"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "MKNOD", "SETFCAP"}

func restricted() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

// confine meets the restricted Pod Security level, for any user but root.
func confine(spec *corev1.PodSpec, as worker.Identity) {
	spec.SecurityContext = &corev1.PodSecurityContext{
		RunAsUser: &as.User, RunAsGroup: &as.Group, RunAsNonRoot: new(true), SELinuxOptions: as.SELinux,
		SupplementalGroups: slices.Compact(slices.Sorted(slices.Values(as.Groups))), SeccompProfile: restricted().SeccompProfile,
	}
	if as.FSGroup != nil {
		spec.SecurityContext.FSGroup, spec.SecurityContext.FSGroupChangePolicy = as.FSGroup, new(corev1.FSGroupChangeOnRootMismatch)
	}
	spec.Containers[0].SecurityContext = restricted()
}

// allowRoot takes back the settings of confine that root cannot work with.
func allowRoot(all *corev1.PodSecurityContext, main *corev1.Container, switchesUser bool) {
	own := main.SecurityContext
	if all == nil || own == nil {
		return
	}
	if own.Privileged != nil && *own.Privileged {
		own.AllowPrivilegeEscalation = nil
	}
	if user := cmp.Or(own.RunAsUser, all.RunAsUser); user == nil || *user != 0 {
		return
	}
	all.RunAsNonRoot = nil
	if own.Capabilities != nil && len(own.Capabilities.Add) == 0 && slices.Contains(own.Capabilities.Drop, "ALL") {
		own.Capabilities.Add = rootCapabilities
		if switchesUser {
			own.Capabilities.Add = slices.Concat(rootCapabilities, []corev1.Capability{"KILL", "SETGID", "SETUID"})
		}
	}
}

// shareLabel keeps a worker from locking the application out of its PVC. On a node that enforces SELinux, the runtime gives a volume's files
// the level of the last pod that has mounted it, and picks a level at random for a pod that names none. Every pod may use files of the level s0.
func shareLabel(pod *corev1.Pod, main *corev1.Container, mounts []worker.Mount) {
	all := pod.Spec.SecurityContext
	if all == nil || !slices.ContainsFunc(mounts, func(m worker.Mount) bool { return m.Shared }) {
		return
	}
	options := ptr.Deref(all.SELinuxOptions, corev1.SELinuxOptions{})
	if options.Level != "" || main.SecurityContext != nil && main.SecurityContext.SELinuxOptions != nil {
		return
	}
	options.Level = sharedLevel
	all.SELinuxOptions = &options
	// A level would otherwise become a mount option, which the application's mount lacks.
	all.SELinuxChangePolicy = new(corev1.SELinuxChangePolicyRecursive)
}

const sharedLevel = "s0"

// protectSecrets keeps rendered secrets out of the pod's spec, and has the Secrets that the pod mounts redacted in its log.
func protectSecrets(ctx context.Context, reader client.Reader, pod *corev1.Pod, spec *worker.Spec) error {
	main := mainContainer(pod)
	redactor := redact.New(spec.Secrets)
	if spec.Pod.SecretInOverride {
		main.Env = slices.DeleteFunc(main.Env, func(variable corev1.EnvVar) bool {
			secret := redactor.String(variable.Value) != variable.Value
			if secret {
				spec.Env[variable.Name] = variable.Value
			}
			return secret
		})
		if leaks(pod, spec.Pod, redactor) {
			return errs.New(errs.Invalid, "podOverride, podLabels or podAnnotations would put a Secret's value into the pod's spec; "+
				"pass it in env or command, or mount the Secret")
		}
	}
	mounted, err := (&workload.Surroundings{Reader: reader, Pod: withoutJob(pod), Container: main}).Secrets(ctx)
	spec.Secrets = append(slices.Clone(spec.Secrets), mounted...)
	return err
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// leaks reports whether a secret is in the pod's spec. It looks only at what the user gave, since a Secret may also hold a plain word,
// such as true or the image's name.
func leaks(pod *corev1.Pod, given worker.Pod, redactor redact.Redactor) bool {
	rest := pod.DeepCopy()
	mainContainer(rest).Image = ""
	built, _ := json.Marshal(rest)
	text, _ := json.Marshal([]any{given.Overrides, given.Labels, given.Annotations})
	for _, at := range jsonString.FindAllIndex(text, -1) {
		if word := text[at[0]:at[1]]; text[at[1]] != ':' && !bytes.Equal(redactor.Bytes(word), word) && bytes.Contains(built, word) {
			return true
		}
	}
	return false
}

func withoutJob(pod *corev1.Pod) *corev1.Pod {
	rest := *pod
	rest.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool {
		return v.Secret != nil && v.Secret.SecretName == pod.Name
	})
	return &rest
}
