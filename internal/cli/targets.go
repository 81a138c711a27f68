package cli

import (
	"cmp"
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
)

// parseTargets parses what a command is to work on: paths standalone, and objects in a cluster.
// With no argument it returns one nil, for an action without a target.
func (a *app) parseTargets(ctx context.Context, args []string) ([]*v1alpha1.ObjectReference, error) {
	if err := a.resolveMode(); err != nil {
		return nil, err
	}
	if !a.inCluster() || len(args) == 0 {
		return pathObjects(args)
	}
	if kind, names := args[0], args[1:]; len(names) > 0 && !strings.Contains(strings.Join(args, ""), "/") {
		args = nil
		for _, name := range names {
			args = append(args, kind+"/"+name)
		}
	}
	objects := make([]*v1alpha1.ObjectReference, len(args))
	for i, arg := range args {
		var err error
		if objects[i], err = a.parseObject(arg); err != nil {
			return nil, err
		}
		if objects[i].Kind == v1alpha1.KindNamespace && len(args) == 1 {
			a.setDefaultNamespace(objects[i].Name)
		}
	}
	return objects, a.connect(ctx)
}

// parseObject parses KIND/NAME, and asks the cluster about a kind that Belay does not know.
func (a *app) parseObject(text string) (*v1alpha1.ObjectReference, error) {
	ref, valid := v1alpha1.ParseReference(text)
	if !valid || strings.ContainsAny(text[:1], ".~") {
		return nil, usagef("%q is not an object of the cluster; write it like statefulset/NAME, pvc/NAME or namespace/NAME, or add --local for a file or folder", text)
	}
	if ref.KnownKind() != "" {
		return ref, nil
	}
	served, err := discovery.NewDiscoveryClientForConfig(a.cluster)
	if err != nil {
		return nil, err
	}
	cached := memory.NewMemCacheClient(served)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
	kind, err := mapper.KindFor(schema.GroupVersionResource{Group: ref.Group, Resource: ref.Kind})
	if err != nil {
		return nil, usagef("the cluster has no kind %q (%v); name one from `kubectl api-resources`, or add --local for a file or folder", ref.Kind, err)
	}
	return &v1alpha1.ObjectReference{APIVersion: kind.Version, Group: kind.Group, Kind: kind.Kind, Name: ref.Name}, nil
}

// checkExists fails at once for a target that does not exist. A target that the user may not read is left to the run.
func (a *app) checkExists(ctx context.Context, object *v1alpha1.ObjectReference) error {
	if object == nil || !a.inCluster() {
		return nil
	}
	_, err := a.fetchTarget(ctx, object)
	return err
}

func (a *app) fetchTarget(ctx context.Context, object *v1alpha1.ObjectReference) (*unstructured.Unstructured, error) {
	found, err := workload.Fetch(ctx, a.api, object, a.namespace)
	if err != nil && !errs.Is(err, errs.NotFound) && !errs.Is(err, errs.Invalid) {
		return &unstructured.Unstructured{}, nil
	}
	return found, err
}

// checkDefaultBlueprint checks that a target exists, and says so if its annotation names another Blueprint than the default.
func (a *app) checkDefaultBlueprint(ctx context.Context, object *v1alpha1.ObjectReference) error {
	found, err := a.fetchTarget(ctx, object)
	if err != nil {
		return err
	}
	inTemplate, _, _ := unstructured.NestedString(found.Object, "spec", "template", "metadata", "annotations", v1alpha1.AnnotationBlueprint)
	if name := cmp.Or(found.GetAnnotations()[v1alpha1.AnnotationBlueprint], inTemplate, v1alpha1.BlueprintVolumes); name != v1alpha1.BlueprintVolumes {
		a.infof("This copies the volumes of %s; for the Blueprint that its annotation names, add --blueprint %s.", object, name)
	}
	return nil
}

// pathObjects returns a target for each path, or one nil for an action without a target.
func pathObjects(paths []string) ([]*v1alpha1.ObjectReference, error) {
	objects := make([]*v1alpha1.ObjectReference, max(len(paths), 1))
	for i, given := range paths {
		path, err := absolutePath(given)
		if err != nil {
			return nil, err
		}
		objects[i] = pathObject(path)
	}
	return objects, nil
}

// pathObject returns the target that stands for a path.
func pathObject(path string) *v1alpha1.ObjectReference {
	return &v1alpha1.ObjectReference{Kind: v1alpha1.KindPath, Name: path}
}
