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

// objectName names an object of the API or, with no name, a whole kind.
type objectName struct {
	kind scheme.Kind
	name string
}

// nameOf returns the kind and name of an object.
func nameOf(object client.Object) objectName {
	return objectName{kind: kindOf(object), name: object.GetName()}
}

func (t objectName) String() string { return t.kind.Singular() + "/" + t.name }

// object returns an empty object with this kind and name.
func (t objectName) object(namespace string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(t.kind.GroupVersionKind)
	object.SetNamespace(namespace)
	object.SetName(t.name)
	return object
}

// kindOf returns the kind of an object.
func kindOf(object client.Object) scheme.Kind {
	gvk, _ := apiutil.GVKForObject(object, scheme.Scheme())
	kind, _ := scheme.Lookup(gvk.Kind)
	return kind
}

// plurals returns the plural names of the kinds that the CLI knows.
func plurals() []string {
	names := make([]string, len(scheme.Kinds))
	for i, kind := range scheme.Kinds {
		names[i] = kind.Plural
	}
	return names
}

// parseNames parses KIND, KIND NAME... or KIND/NAME..., as kubectl does.
func parseNames(args []string) ([]objectName, error) {
	var targets []objectName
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
		targets = append(targets, objectName{kind: kind, name: name})
	}
	return targets, nil
}

// parseName parses arguments that name one object. A bare name means an ActionSet.
func parseName(args []string) (objectName, error) {
	if len(args) == 1 && !strings.Contains(args[0], "/") {
		args = []string{"actionset", args[0]}
	}
	targets, err := parseNames(args)
	if err != nil {
		return objectName{}, err
	}
	if len(targets) != 1 {
		return objectName{}, usagef("name one object")
	}
	return targets[0], nil
}

// checkName returns a usage error unless name is valid for an object. The noun comes with its article, as in "a Profile".
func checkName(noun, name string) error {
	if !blueprint.ValidName(name) {
		return usagef("%q cannot name %s; use lower-case letters, digits and -", name, noun)
	}
	return nil
}

// oneObject accepts the arguments NAME, KIND/NAME and KIND NAME.
var oneObject = cobra.RangeArgs(1, 2)

// actionSetFromArgs returns the ActionSet that the arguments name.
func (a *app) actionSetFromArgs(ctx context.Context, args ...string) (*v1alpha1.ActionSet, error) {
	named, err := parseName(args)
	if err != nil {
		return nil, err
	}
	if named.kind.Kind != "ActionSet" {
		return nil, usagef("this works on an ActionSet, not on a %s", named.kind.Kind)
	}
	set := &v1alpha1.ActionSet{}
	return set, a.get(ctx, named.name, set)
}

// get reads an object of the command's namespace. If the object does not exist, the error suggests a similar name.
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
	names, _ := a.listNames(ctx, kind)
	return errs.New(errs.NotFound, "there is no %s %q in the namespace %s; %s", kind.Kind, name, a.namespace, errs.Suggest(name, names))
}

// getReferenced is like Get, in the namespace that a reference names, if it names one.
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

// listNames returns the names of the objects of a kind in the command's namespace.
func (a *app) listNames(ctx context.Context, kind scheme.Kind) ([]string, error) {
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
