package submit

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
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/kube/workload"
)

// ParseTargets parses what a command is to work on: paths standalone, and objects in a cluster.
// With no argument it returns one nil, for an action without a target.
func ParseTargets(ctx context.Context, e *env.Env, args []string) ([]*v1alpha1.ObjectReference, error) {
	if err := e.ResolveMode(); err != nil {
		return nil, err
	}
	if !e.InCluster() || len(args) == 0 {
		return PathObjects(args)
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
		if objects[i], err = ParseObject(e, arg); err != nil {
			return nil, err
		}
		if objects[i].Kind == v1alpha1.KindNamespace && len(args) == 1 {
			e.SetDefaultNamespace(objects[i].Name)
		}
	}
	return objects, e.Connect(ctx)
}

// ParseObject parses KIND/NAME, and asks the cluster about a kind that Belay does not know.
func ParseObject(e *env.Env, text string) (*v1alpha1.ObjectReference, error) {
	ref, valid := v1alpha1.ParseReference(text)
	if !valid || strings.ContainsAny(text[:1], ".~") {
		return nil, cmdline.Usagef(
			"%q is not an object of the cluster; write it like statefulset/NAME, pvc/NAME or namespace/NAME, or add --local for a file or directory", text)
	}
	if ref.KnownKind() != "" {
		return ref, nil
	}
	served, err := discovery.NewDiscoveryClientForConfig(e.Cluster)
	if err != nil {
		return nil, err
	}
	cached := memory.NewMemCacheClient(served)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
	kind, err := mapper.KindFor(schema.GroupVersionResource{Group: ref.Group, Resource: ref.Kind})
	if err != nil {
		return nil, cmdline.Usagef("the cluster has no kind %q (%v); name one from `kubectl api-resources`, or add --local for a file or directory",
			ref.Kind, err)
	}
	return &v1alpha1.ObjectReference{APIVersion: kind.Version, Group: kind.Group, Kind: kind.Kind, Name: ref.Name}, nil
}

// CheckExists fails at once for a target that does not exist. A target that the user may not read is left to the run.
func CheckExists(ctx context.Context, e *env.Env, object *v1alpha1.ObjectReference) error {
	if object == nil || !e.InCluster() {
		return nil
	}
	_, err := fetchTarget(ctx, e, object)
	return err
}

func fetchTarget(ctx context.Context, e *env.Env, object *v1alpha1.ObjectReference) (*unstructured.Unstructured, error) {
	found, err := workload.Fetch(ctx, e.API, object, e.Namespace)
	if err != nil && !errs.Is(err, errs.NotFound) && !errs.Is(err, errs.Invalid) {
		return &unstructured.Unstructured{}, nil
	}
	return found, err
}

// AnnotatedBlueprint checks that a target exists, and returns the Blueprint and the options that its annotations name.
// A workload that is scaled to zero has no server to dump, so its volumes are copied.
func AnnotatedBlueprint(ctx context.Context, e *env.Env, object *v1alpha1.ObjectReference) (name string, options map[string]string, err error) {
	found, err := fetchTarget(ctx, e, object)
	if err != nil {
		return "", nil, err
	}
	inTemplate, _, _ := unstructured.NestedStringMap(found.Object, "spec", "template", "metadata", "annotations")
	name = cmp.Or(found.GetAnnotations()[v1alpha1.AnnotationBlueprint], inTemplate[v1alpha1.AnnotationBlueprint], v1alpha1.BlueprintVolumes)
	if cmdline.IsFile(name) {
		return "", nil, errs.New(errs.Invalid, "the annotation %s of %s is %q; give it the name of a Blueprint", v1alpha1.AnnotationBlueprint, object, name)
	}
	if replicas, scales, _ := unstructured.NestedInt64(found.Object, "spec", "replicas"); scales && replicas == 0 && name != v1alpha1.BlueprintVolumes {
		return v1alpha1.BlueprintVolumes, nil, nil
	}
	return name, volume.OptionsOf(inTemplate, found.GetAnnotations()), nil
}

// PathObjects returns a target for each path, or one nil for an action without a target.
func PathObjects(paths []string) ([]*v1alpha1.ObjectReference, error) {
	objects := make([]*v1alpha1.ObjectReference, max(len(paths), 1))
	for i, given := range paths {
		path, err := cmdline.AbsolutePath(given)
		if err != nil {
			return nil, err
		}
		objects[i] = PathObject(path)
	}
	return objects, nil
}

// PathObject returns the target that stands for a path.
func PathObject(path string) *v1alpha1.ObjectReference {
	return &v1alpha1.ObjectReference{Kind: v1alpha1.KindPath, Name: path}
}
