package objects

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/values"
)

// need names a cluster-scoped object. A CRD is named by the KIND.GROUP that it defines.
type need struct {
	kind schema.GroupVersionKind
	name string
}

// needs are the cluster-scoped objects that some objects refer to.
type needs map[need]bool

// classFields are the names under which Kubernetes' kinds, and most custom resources, have a storage class.
var classFields = []string{"storageClassName", "storageClass"}

func (n needs) add(o object) {
	kind := o.GroupVersionKind()
	if strings.Contains(kind.Group, ".") && kind.Group != v1alpha1.GroupVersion.Group {
		n[need{definitionKind, kindOf(o)}] = true
	}
	if text(o, "roleRef", "kind") == clusterRoleKind.Kind {
		n[need{clusterRoleKind, text(o, "roleRef", "name")}] = true
	}
	if name := text(o, "spec", "volumeName"); name != "" && kindOf(o) == kindPVC {
		n[need{volumeKind, name}] = true
	}
	eachField(o.Object["spec"], func(parent values.Tree, field string) {
		name, _ := parent[field].(string)
		switch {
		case name == "":
		case slices.Contains(classFields, field):
			n[need{storageClassKind, name}] = true
		case field == "priorityClassName":
			n[need{priorityClassKind, name}] = true
		}
	})
}

// has reports whether a cluster-scoped object is among the needs.
func (n needs) has(o object) bool {
	name := o.GetName()
	if o.GroupVersionKind() == definitionKind {
		name = text(o, "spec", "names", "kind") + "." + text(o, "spec", "group")
	}
	return n[need{o.GroupVersionKind(), name}]
}

// eachField calls visit with each field of each map at or below a node.
func eachField(node any, visit func(parent values.Tree, field string)) {
	switch node := node.(type) {
	case values.Tree:
		for _, field := range slices.Sorted(maps.Keys(node)) {
			visit(node, field)
			eachField(node[field], visit)
		}
	case []any:
		for _, item := range node {
			eachField(item, visit)
		}
	}
}

// getObject returns nil if there is no such object.
func getObject(ctx context.Context, api client.Reader, kind schema.GroupVersionKind, namespace, name string) (object, error) {
	found := &unstructured.Unstructured{}
	found.SetGroupVersionKind(kind)
	if err := api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, found); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return found, nil
}

// settleVolume lets a PVC keep the name of its volume only if a person has created that volume. Any other can be provisioned again.
// A PVC keeps its data source only while it has no volume, since the backup then has no data for it.
func (b *Backup) settleVolume(ctx context.Context, pvc object) error {
	name, annotations := text(pvc, "spec", "volumeName"), pvc.GetAnnotations()
	if kindOf(pvc) != kindPVC || name == "" {
		return nil
	}
	unstructured.RemoveNestedField(pvc.Object, "spec", "dataSource")
	unstructured.RemoveNestedField(pvc.Object, "spec", "dataSourceRef")
	provisioned := annotations["volume.kubernetes.io/storage-provisioner"]+annotations["volume.beta.kubernetes.io/storage-provisioner"] != ""
	if !provisioned {
		volume, err := getObject(ctx, b.API, volumeKind, "", name)
		if ignoreForbidden(err) != nil {
			return err
		}
		provisioned = volume != nil && volume.GetAnnotations()["pv.kubernetes.io/provisioned-by"] != ""
		if volume == nil && annotations["pv.kubernetes.io/bound-by-controller"] != "" {
			b.needs[need{volumeKind, name}] = true // so that a warning names it
			provisioned = true
		}
	}
	if provisioned {
		unstructured.RemoveNestedField(pvc.Object, "spec", "volumeName")
	}
	return nil
}

// saveCluster saves the ClusterRoleBindings of the namespace's ServiceAccounts, and the cluster-scoped objects that are needed.
func (b *Backup) saveCluster(ctx context.Context, served []servedKind, saved *listWriter) error {
	var denied []string
	save := func(o object) error {
		if o == nil || comesWithTheCluster(o) {
			return nil
		}
		strip(o)
		b.needs.add(o)
		return saved.add(o)
	}
	err := eachObject(ctx, b.API, clusterBindingKind, "", func(binding object) error {
		if !bindsAccountOf(binding, b.Namespace) {
			return nil
		}
		return save(binding)
	})
	if apierrors.IsForbidden(err) {
		denied = append(denied, "any ClusterRoleBindings")
	} else if err != nil {
		return err
	}
	// The volumes come first, since they may name storage classes.
	for _, kind := range []schema.GroupVersionKind{volumeKind, definitionKind, storageClassKind, priorityClassKind, clusterRoleKind} {
		for _, name := range b.neededNames(kind, served) {
			o, err := getObject(ctx, b.API, kind, "", name)
			if apierrors.IsForbidden(err) {
				denied = append(denied, kind.Kind+"/"+name)
				continue
			}
			if err == nil {
				err = save(o)
			}
			if err != nil {
				return err
			}
		}
	}
	if len(denied) > 0 {
		b.Warnings = append(b.Warnings, fmt.Sprintf("the backup lacks %s, which the ServiceAccount may not read, so a new cluster must have them "+
			"already; an administrator of the cluster can allow that with `belay enable %s`", Some(denied, 8), b.Namespace))
	}
	return nil
}

// neededNames returns the names to read of a kind. It leaves out the CRDs that Kubernetes' own kinds do not have.
func (b *Backup) neededNames(kind schema.GroupVersionKind, served []servedKind) (names []string) {
	for needed := range b.needs {
		if needed.kind == kind && kind != definitionKind && len(content.IsPathSegmentName(needed.name)) == 0 {
			names = append(names, needed.name)
		}
	}
	for _, each := range served {
		if b.needs[need{kind, each.GroupKind().String()}] && !clientgoscheme.Scheme.Recognizes(each.GroupVersionKind) {
			names = append(names, each.plural+"."+each.Group)
		}
	}
	slices.Sort(names)
	return names
}

// comesWithTheCluster reports whether Kubernetes or Belay's installation provides a cluster-scoped object.
func comesWithTheCluster(o object) bool {
	labels := o.GetLabels()
	isSystemClass := o.GroupVersionKind() == priorityClassKind && strings.HasPrefix(o.GetName(), "system-")
	isBelays := labels["app.kubernetes.io/managed-by"] == "belay" || labels["app.kubernetes.io/name"] == "belay"
	return isSystemClass || isBelays || labels["kubernetes.io/bootstrapping"] != ""
}

func bindsAccountOf(o object, namespace string) bool {
	var binding rbacv1.ClusterRoleBinding
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &binding) // it came from the server
	return slices.ContainsFunc(binding.Subjects, func(subject rbacv1.Subject) bool {
		return subject.Kind == rbacv1.ServiceAccountKind && subject.Namespace == namespace ||
			subject.Name == "system:serviceaccounts:"+namespace || strings.HasPrefix(subject.Name, "system:serviceaccount:"+namespace+":")
	})
}
