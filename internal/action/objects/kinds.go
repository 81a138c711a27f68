// Package objects saves the Kubernetes objects of a namespace, and creates them again in an order that works.
// It runs in a worker. The CLI runs the part that takes more rights than a ServiceAccount has.
package objects

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type object = *unstructured.Unstructured

func kindOf(o object) string { return o.GroupVersionKind().GroupKind().String() }

func nameOf(o object) string { return o.GetKind() + "/" + o.GetName() }

// keyOf tells an object from all others in a backup.
func keyOf(o object) string { return kindOf(o) + "/" + o.GetName() }

func text(o object, path ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, path...)
	return value
}

// The kinds that are treated specially.
const (
	kindSecret         = "Secret"
	kindConfigMap      = "ConfigMap"
	kindPVC            = "PersistentVolumeClaim"
	kindPod            = "Pod"
	kindService        = "Service"
	kindServiceAccount = "ServiceAccount"
	kindJob            = "Job.batch"
	kindCronJob        = "CronJob.batch"
	kindRole           = "Role." + rbacv1.GroupName
	kindRoleBinding    = "RoleBinding." + rbacv1.GroupName
	kindModule         = "Module.belay.dev"
	kindStack          = "Stack.belay.dev"
	kindServer         = "Server.belay.dev"
	kindSchedule       = "Schedule.belay.dev"
	kindRepository     = "Repository.belay.dev"
	kindProfile        = "Profile.belay.dev"
)

// The cluster-scoped kinds that a namespace may need.
var (
	definitionKind     = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}
	storageClassKind   = schema.GroupVersionKind{Group: "storage.k8s.io", Version: "v1", Kind: "StorageClass"}
	priorityClassKind  = schema.GroupVersionKind{Group: "scheduling.k8s.io", Version: "v1", Kind: "PriorityClass"}
	volumeKind         = schema.GroupVersionKind{Version: "v1", Kind: "PersistentVolume"}
	clusterRoleKind    = rbacv1.SchemeGroupVersion.WithKind("ClusterRole")
	clusterBindingKind = rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding")

	// clusterKinds has them in the order of creation. A restore creates no other cluster-scoped kind, whatever a backup holds.
	clusterKinds = []schema.GroupVersionKind{definitionKind, storageClassKind, priorityClassKind, volumeKind, clusterRoleKind, clusterBindingKind}
)

// UnsavedKinds gives the reason for each kind that no backup has.
var UnsavedKinds = map[string]string{
	"ActionSet.belay.dev": "it is a run, which would be repeated",
	"Restore.belay.dev":   "it is a run, which would be repeated",
	"Digest.belay.dev":    "the operator derives it",
	"Event":               "it reports on the past",
	"Event.events.k8s.io": "it reports on the past",

	"ControllerRevision.apps":                          "its StatefulSet or DaemonSet derives it",
	"Lease.coordination.k8s.io":                        "it is a lock of a process that is gone",
	"LeaseCandidate.coordination.k8s.io":               "it stands for a process that is gone",
	"CSIStorageCapacity.storage.k8s.io":                "its CSI driver derives it",
	"PodCertificateRequest.certificates.k8s.io":        "the kubelet derives it",
	"VolumeSnapshot.snapshot.storage.k8s.io":           "it would take a new snapshot, and not bring back the old one",
	"VolumeGroupSnapshot.groupsnapshot.storage.k8s.io": "it would take a new snapshot, and not bring back the old one",
}

// runKinds ask another operator to do something once. Without its status, such an object would have that work repeated.
// So it is saved, and only created if the restore includes it explicitly.
var runKinds = []string{
	"CertificateRequest.cert-manager.io", "Order.acme.cert-manager.io", "Challenge.acme.cert-manager.io",
	"Workflow.argoproj.io", "PipelineRun.tekton.dev", "TaskRun.tekton.dev", "Backup.postgresql.cnpg.io",
	"Backup.velero.io", "Restore.velero.io", "DeleteBackupRequest.velero.io", "ActionSet.cr.kanister.io",
	"Backup.k8up.io", "Restore.k8up.io", "Archive.k8up.io", "Check.k8up.io", "Prune.k8up.io",
}

// policyKinds set what a namespace and its ServiceAccounts may do. No ServiceAccount is lent the right to create them.
var policyKinds = []string{"ResourceQuota", "LimitRange", kindRole, kindRoleBinding}

func isPolicy(o object) bool { return slices.Contains(policyKinds, kindOf(o)) }

func scales(o object) bool { return kindOf(o) == "Deployment.apps" || kindOf(o) == "StatefulSet.apps" }

// isCustom reports whether a kind's API group is neither Kubernetes' own nor Belay's.
func isCustom(kind schema.GroupVersionKind) bool {
	return strings.Contains(kind.Group, ".") && !strings.HasSuffix(kind.Group, ".k8s.io") && kind.Group != "belay.dev"
}

func ofKind(kind string) func(object) bool { return func(o object) bool { return kindOf(o) == kind } }

func filter(objects []object, wanted func(object) bool) []object {
	return slices.DeleteFunc(slices.Clone(objects), func(o object) bool { return !wanted(o) })
}
