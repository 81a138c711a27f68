package env

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/kube/scheme"
)

// ActionSetFromArgs returns the ActionSet that the arguments name. A Restore stands for that of its last attempt.
func ActionSetFromArgs(ctx context.Context, e *Env, args ...string) (*v1alpha1.ActionSet, error) {
	named, err := cmdline.ParseName(args)
	if err != nil {
		return nil, err
	}
	if named.Kind.Kind == v1alpha1.KindRestore {
		var restore v1alpha1.Restore
		if err := e.Get(ctx, named.Name, &restore); err != nil {
			return nil, err
		}
		if !restore.Status.Attempt.Created {
			return nil, errs.New(errs.NotFound, "the Restore %s has no ActionSet; `%s` says why", named.Name, e.Suggestion("wait "+named.String()))
		}
		named.Name = restore.Status.ActionSet
	} else if named.Kind.Kind != "ActionSet" {
		return nil, cmdline.Usagef("this works on an ActionSet, not on a %s", named.Kind.Kind)
	}
	set := &v1alpha1.ActionSet{}
	return set, e.Get(ctx, named.Name, set)
}

// WorkFromArgs returns the Module, the Server, the Restore or else the ActionSet that the arguments name.
func WorkFromArgs(ctx context.Context, e *Env, args []string) (client.Object, error) {
	named, err := cmdline.ParseName(args)
	if err != nil || !slices.Contains([]string{cmdline.KindModule, v1alpha1.KindServer, v1alpha1.KindRestore}, named.Kind.Kind) {
		return ActionSetFromArgs(ctx, e, args...)
	}
	object := named.Kind.New()
	return object, e.Get(ctx, named.Name, object)
}

// Get reads an object of the command's namespace. If the object does not exist, the error suggests a similar name.
func (e *Env) Get(ctx context.Context, name string, into client.Object) error {
	if err := e.Connect(ctx); err != nil {
		return err
	}
	kind := cmdline.KindOf(into)
	if blueprint.ValidName(name) {
		if err := e.API.Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: name}, into); !apierrors.IsNotFound(err) {
			into.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind)
			return err
		}
	}
	names, _ := e.ListNames(ctx, kind)
	return errs.New(errs.NotFound, "there is no %s %q in the namespace %s; %s", kind.Kind, name, e.Namespace, errs.Suggest(name, names))
}

// GetReferenced is like Get, in the namespace that a reference names, if it names one.
func (e *Env) GetReferenced(ctx context.Context, ref v1alpha1.ObjectReference, into client.Object) error {
	if err := e.Connect(ctx); err != nil {
		return err
	}
	there := e.InNamespace(cmp.Or(ref.Namespace, e.Namespace))
	if err := cmdline.CheckName("a namespace", there.Namespace); err != nil {
		return err
	}
	return there.Get(ctx, ref.Name, into)
}

// ListNames returns the names of the objects of a kind in the command's namespace.
func (e *Env) ListNames(ctx context.Context, kind scheme.Kind) ([]string, error) {
	if err := e.Connect(ctx); err != nil {
		return nil, err
	}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := e.API.List(ctx, list, client.InNamespace(e.Namespace))
	names := make([]string, len(list.Items))
	for i, item := range list.Items {
		names[i] = item.Name
	}
	return names, err
}

// Annotate sets one annotation of an object.
func (e *Env) Annotate(ctx context.Context, object client.Object, key, value string) error {
	before, _ := object.DeepCopyObject().(client.Object)
	object.SetAnnotations(cmdline.Merged(object.GetAnnotations(), map[string]string{key: value}))
	return e.API.Patch(ctx, object, client.MergeFrom(before))
}

// CreateSecret creates a Secret, under a generated name if its own is taken, since the earlier Secret may hold the only copy of its keys.
func (e *Env) CreateSecret(ctx context.Context, secret *corev1.Secret) error {
	if err := e.API.Create(ctx, secret); !apierrors.IsAlreadyExists(err) {
		return err
	}
	secret.Name, secret.GenerateName = "", secret.Name+"-"
	return e.API.Create(ctx, secret)
}
