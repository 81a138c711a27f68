package release

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
)

const (
	helmName      = "meta.helm.sh/release-name"
	helmNamespace = "meta.helm.sh/release-namespace"
	// helmManager is the helm command's own field manager, so that it can take a release back.
	helmManager   = "helm"
	moduleManager = "belay-module"
)

func (t *task) manager() string {
	if t.spec.Helm != nil {
		return helmManager
	}
	return moduleManager
}

func (t *task) moduleKey() string { return t.Module.Namespace + "/" + t.Module.Name }

// annotationTakenOver is on a Namespace that existed before the Module, and so may hold anything.
const annotationTakenOver = "belay.dev/taken-over"

// withOwnership returns a copy of an object with the annotations that say whose it is. live is the object as it is, or nil.
func (t *task) withOwnership(object, live manifests.Object) manifests.Object {
	object = object.DeepCopy()
	timeout, _ := budget.ParseOr(string(t.spec.Timeout), budget.DefaultModule)
	extendJobTTL(object, int64(timeout.Seconds()))
	if live != nil && manifests.BuiltinKind(live) == kindNamespace && (!t.owns(live) || live.GetAnnotations()[annotationTakenOver] != "") {
		manifests.Mark(object, "annotations", annotationTakenOver, "true")
	}
	if t.spec.Helm == nil {
		manifests.Mark(object, "annotations", v1alpha1.AnnotationModule, t.moduleKey())
		return object
	}
	manifests.Mark(object, "labels", "app.kubernetes.io/managed-by", "Helm")
	manifests.Mark(object, "annotations", helmName, t.store.Name)
	manifests.Mark(object, "annotations", helmNamespace, t.Module.Namespace)
	return object
}

func (t *task) owns(live metav1.Object) bool {
	marks := live.GetAnnotations()
	return marks[v1alpha1.AnnotationModule] == t.moduleKey() ||
		t.spec.Helm != nil && marks[helmName] == t.store.Name && marks[helmNamespace] == t.Module.Namespace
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
func (t *task) checkAdoptable(live manifests.Object) error {
	marks := live.GetAnnotations()
	namespace, name, _ := strings.Cut(marks[v1alpha1.AnnotationModule], "/")
	switch {
	case t.owns(live):
		return nil
	case otherManager(live) != nil:
		return otherManager(live)
	case name != "" && t.Exists(namespace, name):
		return errs.New(errs.NotOurs, "it belongs to the Module %s/%s; leave it to one of the two, or give it the policy ignore", namespace, name)
	case marks[helmName] != "":
		return errs.New(errs.NotOurs,
			"it belongs to the Helm release %s/%s; rename it or, if that has let go of it, remove its annotation %s",
			marks[helmNamespace], marks[helmName], helmName)
	case t.spec.Helm != nil && !t.spec.Helm.Adopt:
		return errs.New(errs.NotOurs, "it exists already, outside the release; to take it over, set helm.adopt: true")
	}
	return nil
}

// preflight checks that every object may be applied, and records which do not exist yet.
func (t *task) preflight(ctx context.Context, objects []manifests.Object) error {
	listed := map[v1alpha1.ObjectKey]bool{}
	for _, object := range objects {
		if manifests.PolicyOf(object) == v1alpha1.PolicyIgnore {
			continue
		}
		if object.GetName() == "" {
			return errs.New(errs.Invalid, "a %s has generateName, which only a hook may have; give it a name", object.GetKind())
		}
		found, err := t.get(ctx, resources.KeyOf(object))
		switch {
		case err != nil:
			return err
		case listed[found.ObjectKey] && t.spec.Helm == nil:
			return errs.New(errs.Invalid, "it is in the manifests twice; keep one")
		case stoppedByOtherRestore(t.Module, found.object):
			t.watch(found.Ref)
			return errRestoring
		case found.object != nil && manifests.PolicyOf(object) != v1alpha1.PolicyImmutable:
			if err := t.checkAdoptable(found.object); err != nil {
				return err
			}
		}
		listed[found.ObjectKey] = true
		t.absent[resources.KeyOf(object)] = found.object == nil
	}
	return nil
}
