package worker

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/internal/agent/protocol"
)

// Spec is a job, and the pod that it needs in a cluster.
type Spec struct {
	protocol.Job
	Pod Pod
}

// Pod describes a worker pod. A local process ignores all but Repository.
type Pod struct {
	// Namespace defaults to the owner's, and Image to Belay's.
	Namespace, Image string
	// Hostname is what restic's locks carry, so only a pod of the same name can clear one.
	Hostname            string
	Labels, Annotations map[string]string
	// Overrides are strategic merge patches of the pod's spec. The last wins.
	Overrides []json.RawMessage
	// SecretInOverride means that a template may have rendered a secret into those, or into the labels or annotations.
	SecretInOverride bool

	// Identity is nil for the image's own user.
	Identity *Identity
	// Fallback is the identity to use where the namespace's Pod Security level refuses Identity.
	Fallback *Identity
	// SwitchesUser lets a worker that is root run a process as another user, and signal that.
	SwitchesUser bool
	// Like is a pod spec from which the pod takes its tolerations, its choice of nodes and its pull secrets.
	Like *corev1.PodSpec
	// Node, if set, is the only node that will do.
	Node string
	// Prefer is the node that the pod should run on, if there is a choice.
	Prefer string
	// Avoid are nodes that the pod should not run on, if there is a choice. AvoidLabels are labels of such nodes, such as their zone.
	Avoid       []string
	AvoidLabels []NodeLabel
	// Yields ends the worker as Displaced if another pod waits on another node for a PVC that the worker mounts.
	Yields bool
	// StartBy, if set, ends a worker whose pod has not started by then, or whose storage keeps failing.
	StartBy time.Time
	Mounts  []Mount
	// TemporaryPVC is made for the pod, and goes with it.
	TemporaryPVC *TemporaryPVC
	// SideImages are the images of the job's side containers, by name. All containers mount Shared at SharedPath.
	SideImages map[string]string
	Shared     *corev1.EmptyDirVolumeSource
	SharedPath string
	// Token gives the pod its ServiceAccount's credentials.
	Token bool

	// Repository is the object whose catalogue the job's listing replaces.
	Repository *metav1.ObjectMeta
	// Unowned keeps the garbage collector off a worker whose owner is being deleted.
	Unowned bool
}

// NodeLabel is a label of some nodes.
type NodeLabel struct{ Key, Value string }

// Identity is the user and groups as which a worker runs.
type Identity struct {
	User, Group int64
	Groups      []int64
	// FSGroup has the kubelet open a new volume to that group. It leaves one alone that is open to it already.
	FSGroup *int64
	SELinux *corev1.SELinuxOptions
}

// TemporaryPVC is scratch space. With no StorageClass it has the cluster's default.
type TemporaryPVC struct {
	Size         resource.Quantity
	StorageClass string
}

// Mount is a PVC in a worker pod.
type Mount struct {
	PVC, Path string
	// SubPath is the directory of the PVC to mount, if not all of it.
	SubPath  string
	ReadOnly bool
	// Shared means that a pod of the application has the PVC too.
	Shared bool
	// Block means that the PVC is a block device.
	Block bool
	// Clone, if set, describes a PVC that is made for the pod and goes with it. It is mounted in place of the named one.
	Clone *corev1.PersistentVolumeClaimSpec
}
