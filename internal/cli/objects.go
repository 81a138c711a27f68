package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/scheme"
)

// target is an object, or with no name a whole kind.
type target struct {
	kind scheme.Kind
	name string
}

func targetOf(object client.Object) target {
	return target{kind: kindOf(object), name: object.GetName()}
}

func (t target) String() string { return t.kind.Singular() + "/" + t.name }

func (t target) object(namespace string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(t.kind.GroupVersionKind)
	object.SetNamespace(namespace)
	object.SetName(t.name)
	return object
}

func kindOf(object client.Object) scheme.Kind {
	gvk, _ := apiutil.GVKForObject(object, scheme.Scheme())
	kind, _ := scheme.Lookup(gvk.Kind)
	return kind
}

func plurals() []string {
	names := make([]string, len(scheme.Kinds))
	for i, kind := range scheme.Kinds {
		names[i] = kind.Plural
	}
	return names
}

// parseTargets reads KIND, KIND NAME... or KIND/NAME..., as kubectl does.
func parseTargets(args []string) ([]target, error) {
	var targets []target
	for i, arg := range args {
		kindName, name, slashed := strings.Cut(arg, "/")
		switch {
		case !slashed && i == 0 && len(args) > 1:
			continue
		case !slashed && i > 0:
			kindName, name = args[0], arg
		}
		kind, found := scheme.Lookup(kindName)
		if !found {
			return nil, usagef("unknown kind %q; %s", kindName, errs.Suggest(kindName, plurals()))
		}
		if name == "" && (slashed || i > 0) {
			return nil, usagef("a name is empty; is a variable unset?")
		}
		targets = append(targets, target{kind: kind, name: name})
	}
	return targets, nil
}

// parseOne reads one object, and takes a bare name for an ActionSet's.
func parseOne(args []string) (target, error) {
	if len(args) == 1 && !strings.Contains(args[0], "/") {
		args = []string{"actionset", args[0]}
	}
	targets, err := parseTargets(args)
	if err != nil {
		return target{}, err
	}
	if len(targets) != 1 {
		return target{}, usagef("name one object")
	}
	return targets[0], nil
}

// checkName takes a noun with its article.
func checkName(noun, name string) error {
	if !blueprint.ValidName(name) {
		return usagef("%q cannot name %s; use lower-case letters, digits and -", name, noun)
	}
	return nil
}

var oneObject = cobra.RangeArgs(1, 2)

func (a *app) actionSet(ctx context.Context, args ...string) (*v1alpha1.ActionSet, error) {
	named, err := parseOne(args)
	if err != nil {
		return nil, err
	}
	if named.kind.Kind != "ActionSet" {
		return nil, usagef("this works on an ActionSet, not on a %s", named.kind.Kind)
	}
	set := &v1alpha1.ActionSet{}
	return set, a.get(ctx, named.name, set)
}

// get reads an object of the namespace, and names the nearest one if it is not there.
func (a *app) get(ctx context.Context, name string, into client.Object) error {
	if err := a.connect(ctx); err != nil {
		return err
	}
	kind := kindOf(into)
	if blueprint.ValidName(name) {
		if err := a.api.Get(ctx, client.ObjectKey{Namespace: a.namespace, Name: name}, into); !apierrors.IsNotFound(err) {
			into.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind)
			return err
		}
	}
	names, _ := a.names(ctx, kind)
	return errs.New(errs.NotFound, "there is no %s %q in the namespace %s; %s", kind.Kind, name, a.namespace, errs.Suggest(name, names))
}

// getReferenced is get in the namespace that a reference names, if it names one.
func (a *app) getReferenced(ctx context.Context, ref v1alpha1.ObjectReference, into client.Object) error {
	if err := a.connect(ctx); err != nil {
		return err
	}
	there := *a
	there.namespace = cmp.Or(ref.Namespace, a.namespace)
	if err := checkName("a namespace", there.namespace); err != nil {
		return err
	}
	return there.get(ctx, ref.Name, into)
}

func (a *app) names(ctx context.Context, kind scheme.Kind) ([]string, error) {
	if err := a.connect(ctx); err != nil {
		return nil, err
	}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := a.api.List(ctx, list, client.InNamespace(a.namespace))
	names := make([]string, len(list.Items))
	for i, item := range list.Items {
		names[i] = item.Name
	}
	return names, err
}
