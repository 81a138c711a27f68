package cmdline

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/scheme"
)

// These are the names of two kinds.
const (
	KindModule = "Module"
	KindStack  = "Stack"
)

// ObjectName names an object of the API or, with no name, a whole kind.
type ObjectName struct {
	Kind scheme.Kind
	Name string
}

// NameOf returns the kind and name of an object.
func NameOf(object client.Object) ObjectName {
	return ObjectName{Kind: KindOf(object), Name: object.GetName()}
}

func (t ObjectName) String() string { return t.Kind.Singular() + "/" + t.Name }

// Object returns an empty object with this kind and name.
func (t ObjectName) Object(namespace string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(t.Kind.GroupVersionKind)
	object.SetNamespace(namespace)
	object.SetName(t.Name)
	return object
}

// KindOf returns the kind of an object.
func KindOf(object client.Object) scheme.Kind {
	gvk, _ := apiutil.GVKForObject(object, scheme.Scheme())
	kind, _ := scheme.Lookup(gvk.Kind)
	return kind
}

// Plurals returns the plural names of the kinds that the CLI knows.
func Plurals() []string {
	names := make([]string, len(scheme.Kinds))
	for i, kind := range scheme.Kinds {
		names[i] = kind.Plural
	}
	return names
}

// ParseNames parses KIND, KIND NAME... or KIND/NAME..., as kubectl does.
func ParseNames(args []string) ([]ObjectName, error) {
	var targets []ObjectName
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
			return nil, Usagef("unknown kind %q; %s", kindName, errs.Suggest(kindName, Plurals()))
		}
		if name == "" && (slashed || i > 0) {
			return nil, Usagef("a name is empty; is a variable unset?")
		}
		targets = append(targets, ObjectName{Kind: kind, Name: name})
	}
	return targets, nil
}

// ParseName parses arguments that name one object. A bare name means an ActionSet.
func ParseName(args []string) (ObjectName, error) {
	if len(args) == 1 && !strings.Contains(args[0], "/") {
		args = []string{"actionset", args[0]}
	}
	targets, err := ParseNames(args)
	if err != nil {
		return ObjectName{}, err
	}
	if len(targets) != 1 {
		return ObjectName{}, Usagef("name one object")
	}
	return targets[0], nil
}

// OneObject accepts the arguments NAME, KIND/NAME and KIND NAME.
var OneObject = cobra.RangeArgs(1, 2)

// UnfitForName matches the characters that a generated object name must not have.
var UnfitForName = regexp.MustCompile(`[^a-z0-9]+`)
