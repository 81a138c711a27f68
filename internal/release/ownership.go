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

func (t *task) mark() string { return t.Module.Namespace + "/" + t.Module.Name }

// annotationTakenOver is on a Namespace that existed before the Module, and so may hold anything.
const annotationTakenOver = "belay.dev/taken-over"

// marked is a copy of an object that says whose it is. live is the object as it is, or nil.
func (t *task) marked(object, live manifests.Object) manifests.Object {
	object = object.DeepCopy()
	timeout, _ := budget.ParseOr(string(t.spec.Timeout), budget.DefaultModule)
	outlast(object, int64(timeout.Seconds()))
	if live != nil && manifests.BuiltinKind(live) == kindNamespace && (!t.owns(live) || live.GetAnnotations()[annotationTakenOver] != "") {
		manifests.Mark(object, "annotations", annotationTakenOver, "true")
	}
	if t.spec.Helm == nil {
		manifests.Mark(object, "annotations", v1alpha1.AnnotationModule, t.mark())
		return object
	}
	manifests.Mark(object, "labels", "app.kubernetes.io/managed-by", "Helm")
	manifests.Mark(object, "annotations", helmName, t.store.Name)
	manifests.Mark(object, "annotations", helmNamespace, t.Module.Namespace)
	return object
}

func (t *task) owns(live metav1.Object) bool {
	marks := live.GetAnnotations()
	return marks[v1alpha1.AnnotationModule] == t.mark() || t.spec.Helm != nil && marks[helmName] == t.store.Name && marks[helmNamespace] == t.Module.Namespace
}

// managerMarks are those by which Flux and Argo CD know their objects. They put them back for as long as they are in charge.
var managerMarks = []struct{ manager, mark string }{
	{"Flux", "helm.toolkit.fluxcd.io/name"},
	{"Flux", "kustomize.toolkit.fluxcd.io/name"},
	{"Argo CD", "argocd.argoproj.io/tracking-id"},
	{"Argo CD", "argocd.argoproj.io/instance"},
}

func otherManager(live manifests.Object) error {
	for _, known := range managerMarks {
		if live.GetLabels()[known.mark] != "" || live.GetAnnotations()[known.mark] != "" {
			return errs.New(errs.NotOurs, "%s manages it; have that let go without uninstalling, remove %s from the objects, and retry", known.manager, known.mark)
		}
	}
	return nil
}

// mayTake refuses an object that is somebody else's.
func (t *task) mayTake(live manifests.Object) error {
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
		return errs.New(errs.NotOurs, "it belongs to the Helm release %s/%s; rename it or, if that has let go of it, remove its annotation %s", marks[helmNamespace], marks[helmName], helmName)
	case t.spec.Helm != nil && !t.spec.Helm.Adopt:
		return errs.New(errs.NotOurs, "it exists already, outside the release; to take it over, set helm.adopt: true")
	}
	return nil
}

func (t *task) preflight(ctx context.Context, objects []manifests.Object) error {
	listed := map[v1alpha1.ObjectKey]bool{}
	for _, object := range objects {
		if manifests.PolicyOf(object) == v1alpha1.PolicyIgnore {
			continue
		}
		if object.GetName() == "" {
			return errs.New(errs.Invalid, "a %s has generateName, which only a hook may have; give it a name", object.GetKind())
		}
		found, err := t.find(ctx, resources.KeyOf(object))
		switch {
		case err != nil:
			return err
		case listed[found.ObjectKey] && t.spec.Helm == nil:
			return errs.New(errs.Invalid, "it is in the manifests twice; keep one")
		case t.heldByOthers(found.object):
			t.follow(found.Ref)
			return errRestoring
		case found.object != nil && manifests.PolicyOf(object) != v1alpha1.PolicyImmutable:
			if err := t.mayTake(found.object); err != nil {
				return err
			}
		}
		listed[found.ObjectKey], t.absent[resources.KeyOf(object)] = true, found.object == nil
	}
	return nil
}
