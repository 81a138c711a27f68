package blueprint

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
)

// Find returns the namespace's Blueprint of that name, else the built-in one, else nil.
func Find(ctx context.Context, reader client.Reader, namespace, name string) (actions Actions, builtin bool, err error) {
	if !ValidName(name) {
		return nil, false, nil
	}
	if name == v1alpha1.BlueprintMaintenance || name == Objects {
		return Builtin(name), true, nil
	}
	var stored v1alpha1.Blueprint
	err = reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &stored)
	if apierrors.IsNotFound(err) {
		actions = Builtin(name)
		return actions, actions != nil, nil
	}
	return stored.Actions, false, err
}

// Of returns the Blueprint that a call carries or names, or nil. A flaw in it is left for the call's own runs to report.
func Of(ctx context.Context, reader client.Reader, namespace string, call *v1alpha1.Action) (Actions, error) {
	if call.InlineBlueprint != nil {
		actions, _ := ParseInline(call.InlineBlueprint.Raw)
		return actions, nil
	}
	actions, _, err := Find(ctx, reader, namespace, call.Blueprint)
	return actions, err
}

// ValidName reports whether an object could have the name. A client refuses to ask for any other.
func ValidName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// Objects names the Blueprint for a namespace's Kubernetes objects. A Blueprint of the same name in a namespace does not override it.
const Objects = "belay-objects"

// Recover and RecoverFolder name the built-in Blueprints that make a PostgreSQL data directory from a base backup, in a PVC or on this machine.
const (
	Recover       = "belay-recover"
	RecoverFolder = "belay-recover-folder"
)
