package release

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/manifests"
)

const (
	helmName      = "meta.helm.sh/release-name"
	helmNamespace = "meta.helm.sh/release-namespace"
	// helmManager is the helm command's own field manager, so that it can take a release back.
	helmManager   = "helm"
	moduleManager = "belay-module"
)

// owner is a Module as the owner of objects. It marks and recognizes them, and makes no request.
type owner struct {
	Job
	spec *v1alpha1.ModuleSpec
}

func (o *owner) operation() *v1alpha1.Operation { return o.Module.Status.Operation }

func (o *owner) recovery() *v1alpha1.Recovery { return o.Module.Status.Recovery }

func (o *owner) manager() string {
	if o.spec.Helm != nil {
		return helmManager
	}
	return moduleManager
}

func (o *owner) moduleKey() string { return o.Module.Namespace + "/" + o.Module.Name }

// annotationTakenOver is on a Namespace that existed before the Module, and so may hold anything.
const annotationTakenOver = "belay.dev/taken-over"

// withOwnership returns a copy of an object with the annotations that say whose it is. live is the object as it is, or nil.
func (o *owner) withOwnership(object, live manifests.Object) manifests.Object {
	object = object.DeepCopy()
	timeout, _ := budget.ParseOr(string(o.spec.Timeout), budget.DefaultModule)
	extendJobTTL(object, int64(timeout.Seconds()))
	if live != nil && manifests.BuiltinKind(live) == kindNamespace && (!o.owns(live) || live.GetAnnotations()[annotationTakenOver] != "") {
		manifests.Mark(object, "annotations", annotationTakenOver, "true")
	}
	if o.spec.Helm == nil {
		manifests.Mark(object, "annotations", v1alpha1.AnnotationModule, o.moduleKey())
		return object
	}
	manifests.Mark(object, "labels", "app.kubernetes.io/managed-by", "Helm")
	manifests.Mark(object, "annotations", helmName, o.Module.ReleaseName())
	manifests.Mark(object, "annotations", helmNamespace, o.Module.Namespace)
	return object
}

func (o *owner) owns(live metav1.Object) bool {
	marks := live.GetAnnotations()
	return marks[v1alpha1.AnnotationModule] == o.moduleKey() ||
		o.spec.Helm != nil && marks[helmName] == o.Module.ReleaseName() && marks[helmNamespace] == o.Module.Namespace
}

// managerMarks are the labels and annotations by which Flux and Argo CD know their objects. Both restore them for as long as they
// manage an object.
var managerMarks = []struct{ manager, mark string }{
	{"Flux", "helm.toolkit.fluxcd.io/name"},
	{"Flux", "kustomize.toolkit.fluxcd.io/name"},
	{"Argo CD", "argocd.argoproj.io/tracking-id"},
	{"Argo CD", "argocd.argoproj.io/instance"},
}

func otherManager(live manifests.Object) error {
	for _, known := range managerMarks {
		if live.GetLabels()[known.mark] != "" || live.GetAnnotations()[known.mark] != "" {
			return errs.New(errs.NotOurs,
				"%s manages it; make %[1]s stop managing it without uninstalling it, remove %s from the objects, and retry", known.manager, known.mark)
		}
	}
	return nil
}

// checkAdoptable returns an error for an object that is somebody else's.
func (o *owner) checkAdoptable(live manifests.Object) error {
	marks := live.GetAnnotations()
	namespace, name, _ := strings.Cut(marks[v1alpha1.AnnotationModule], "/")
	switch {
	case o.owns(live):
		return nil
	case otherManager(live) != nil:
		return otherManager(live)
	case name != "" && o.Exists(namespace, name):
		return errs.New(errs.NotOurs, "it belongs to the Module %s/%s; leave it to one of the two, or give it the policy ignore", namespace, name)
	case marks[helmName] != "":
		return errs.New(errs.NotOurs,
			"it belongs to the Helm release %s/%s; rename it or, if that has let go of it, remove its annotation %s",
			marks[helmNamespace], marks[helmName], helmName)
	case o.spec.Helm != nil && !o.spec.Helm.Adopt:
		return errs.New(errs.NotOurs, "it exists already, outside the release; to take it over, set helm.adopt: true")
	}
	return nil
}

// fieldsDigest is a digest of the Module's managed fields. It changes when anyone else changes or removes such a field, since that
// takes the ownership away.
func (o *owner) fieldsDigest(live manifests.Object) string {
	own := slices.DeleteFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != o.manager() || entry.Subresource != ""
	})
	return Digest(own)[:12]
}

func (o *owner) isResource(key v1alpha1.ObjectKey) bool {
	resource := ResourceKey(o.spec)
	return resource != nil && resource.SameKindAndName(key)
}
