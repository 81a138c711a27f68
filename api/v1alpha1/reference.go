package v1alpha1

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// The kinds of target that Belay knows. Path is a file or directory.
const (
	KindPath        = "Path"
	KindNamespace   = "Namespace"
	KindPVC         = "PersistentVolumeClaim"
	KindPod         = "Pod"
	KindStatefulSet = "StatefulSet"
	KindDeployment  = "Deployment"
	KindDaemonSet   = "DaemonSet"
	// KindObjects stands for the Kubernetes objects of the namespace that it names.
	KindObjects = "Objects"

	KindDeploymentConfig = "DeploymentConfig"
)

// GroupOpenShiftApps is the API group of a DeploymentConfig.
const GroupOpenShiftApps = "apps.openshift.io"

// kindNames has kubectl's names for each kind. A backup's source uses the first name.
var kindNames = map[string][]string{
	KindNamespace:   {"namespace", "namespaces", "ns"},
	KindObjects:     {"objects"},
	KindPVC:         {"pvc", "persistentvolumeclaim", "persistentvolumeclaims"},
	KindPod:         {"pod", "pods", "po"},
	KindStatefulSet: {"statefulset", "statefulsets", "sts"},
	KindDeployment:  {"deployment", "deployments", "deploy"},
	KindDaemonSet:   {"daemonset", "daemonsets", "ds"},

	KindDeploymentConfig: {"deploymentconfig", "deploymentconfigs", "dc"},
}

// ObjectReference names an object or, with the kind Path, a file or directory.
// A kind other than a workload, a PVC or a namespace needs its apiVersion or group.
type ObjectReference struct {
	// APIVersion is GROUP/VERSION or, if group is set, the bare version.
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`
	// +optional
	Group string `json:"group,omitempty"`
	// +optional
	Resource string `json:"resource,omitempty"`
	// +optional
	Kind string `json:"kind,omitempty"`
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Namespace defaults to that of the ActionSet.
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// GroupAndVersion returns the API group and version, whether the group is written in APIVersion or in Group.
func (r *ObjectReference) GroupAndVersion() (group, version string) {
	if group, version, found := strings.Cut(r.APIVersion, "/"); found {
		return group, version
	}
	return r.Group, r.APIVersion
}

// KnownKind returns the Kind constant that the reference means, however it is spelt. It returns "" for any other kind.
func (r *ObjectReference) KnownKind() string {
	if r == nil {
		return ""
	}
	if r.Kind == KindPath {
		return KindPath
	}
	group, _ := r.GroupAndVersion()
	given := strings.TrimSuffix(strings.ToLower(cmp.Or(r.Kind, r.Resource)), ".apps")
	for kind, names := range kindNames {
		if slices.Contains(names, given) && (group == "" || group == "apps" || group == GroupOpenShiftApps && kind == KindDeploymentConfig) {
			return kind
		}
	}
	return ""
}

// NamespaceOr returns the object's namespace, or the fallback if the reference names none.
// For a namespace, it returns that namespace's name.
func (r *ObjectReference) NamespaceOr(fallback string) string {
	switch {
	case r == nil:
		return fallback
	case r.KnownKind() == KindNamespace || r.KnownKind() == KindObjects:
		return r.Name
	}
	return cmp.Or(r.Namespace, fallback)
}

// String returns the name of the object as a backup's source: a path, or KIND/NAME.
func (r *ObjectReference) String() string {
	switch kind := r.KnownKind(); kind {
	case KindPath:
		return filepath.Clean(r.Name)
	case "", KindDeploymentConfig: // Older backups of a DeploymentConfig have this form.
		group, _ := r.GroupAndVersion()
		return strings.TrimSuffix(strings.ToLower(cmp.Or(r.Kind, r.Resource))+"."+group, ".") + "/" + r.Name
	default:
		return kindNames[kind][0] + "/" + r.Name
	}
}

// ParseReference reads KIND/NAME, or KIND.GROUP/NAME.
func ParseReference(text string) (*ObjectReference, bool) {
	kind, name, _ := strings.Cut(text, "/")
	ref := &ObjectReference{Kind: strings.ToLower(kind), Name: name}
	if known := ref.KnownKind(); known != "" {
		ref.Kind = known
	} else {
		ref.Kind, ref.Group, _ = strings.Cut(ref.Kind, ".")
	}
	return ref, ref.Kind != "" && name != "" && !strings.Contains(name, "/")
}
