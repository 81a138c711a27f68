package objects

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/reconcile/rules"
)

const (
	objectsOwner = client.FieldOwner("belay")
	// longestStem leaves a generated name the 63 characters that the API server would give it.
	longestStem = 58
)

// NewObject returns an object that has only a kind and a name.
func NewObject(kind schema.GroupVersionKind, namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

// objectAt returns an empty object with the kind and name that a reference gives. It does not read the object.
func objectAt(c function.Call, ref v1alpha1.ObjectReference, namespace string) (*unstructured.Unstructured, error) {
	kind, err := workload.KindOf(c.API.RESTMapper(), &ref)
	return NewObject(kind, cmp.Or(ref.Namespace, namespace, c.Namespace()), ref.Name), err
}

func checkReference(ref v1alpha1.ObjectReference) error {
	if ref.Name == "" || ref.Resource == "" && ref.Kind == "" {
		return errs.New(errs.Invalid, "objectReference needs a name, and a resource or a kind")
	}
	return nil
}

func titleOf(object *unstructured.Unstructured) string {
	return "the " + object.GetKind() + " " + object.GetName()
}

// readObject returns the live object of that kind and name, or nil.
func readObject(ctx context.Context, c function.Call, like *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	key := client.ObjectKeyFromObject(like)
	live := NewObject(like.GroupVersionKind(), "", "")
	if !workload.Addressable(key) || strings.HasPrefix(key.Namespace, ".") {
		return nil, errs.New(errs.Invalid, "%q cannot name a %s; check the phase's arguments", key, like.GetKind())
	}
	switch err := c.API.Get(ctx, key, live); {
	case meta.IsNoMatchError(err) && like.GroupVersionKind().Group == snapshotKind.Group:
		return nil, errs.New(errs.NotFound, "the cluster has no %s of %s; install the CSI snapshot CRDs and the snapshot controller",
			like.GetKind(), like.GetAPIVersion())
	case meta.IsNoMatchError(err):
		return nil, errs.New(errs.NotFound, "the cluster has no kind %s of %s; install its CRD, or see `kubectl api-resources`", like.GetKind(),
			like.GetAPIVersion())
	case err != nil:
		return nil, client.IgnoreNotFound(refusalOf(err))
	}
	return live, nil
}

// needObject is readObject for one that has to exist.
func needObject(ctx context.Context, c function.Call, like *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live, err := readObject(ctx, c, like)
	if live == nil && err == nil {
		err = errs.New(errs.NotFound, "%s does not exist; check its name and namespace", titleOf(like))
	}
	return live, err
}

// refusalOf turns the error of a request that would never succeed into a permanent error.
func refusalOf(err error) error {
	if apierrors.IsMethodNotSupported(err) {
		return errs.New(errs.Invalid, "the API server refused: %v", err)
	}
	return err
}

// CreateObject returns the next move towards creating an object, and fills in its name. It stores that name under key.
// The move is Done once the object has been created, whatever has become of it since.
func CreateObject(ctx context.Context, c function.Call, key function.Text, object *unstructured.Unstructured) (rules.Move, error) {
	generated, name := object.GetName() == "", key.Get(c)
	generate := func(salt string) string {
		sum := sha256.Sum256([]byte(c.ID + salt))
		return fmt.Sprintf("%.*s%.5s", longestStem, object.GetGenerateName(), strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])))
	}
	if name == "" {
		// Even a given name is stored first, since a template may give another each time.
		return key.Set(c, cmp.Or(object.GetName(), generate(string(key)))), nil
	}
	object.SetName(name)
	exists := function.Flag(key + ".created")
	if exists.IsSet(c) {
		return rules.Move{Done: true}, nil
	}
	created := exists.Set(c)
	switch live, err := readObject(ctx, c, object); {
	case err != nil:
		return rules.Move{}, err
	case live != nil && isCreatorOf(c, live):
		return created, nil
	case live != nil && generated:
		return key.Set(c, generate(name)), nil
	case live != nil && live.GetDeletionTimestamp() != nil:
		return rules.Move{Waiting: "waiting for its predecessor, " + titleOf(live) + ", to go"}, nil
	case live != nil:
		return rules.Move{}, errs.New(errs.NotOurs, "%s exists already, and this phase did not create it; delete it, or choose another name", titleOf(live))
	}
	object.SetAnnotations(function.Overlay(object.GetAnnotations(), map[string]string{v1alpha1.AnnotationCreator: c.ID}))
	object.SetResourceVersion("") // a spec may have been copied from a live object
	return rules.Move{Do: func(ctx context.Context) error {
		err := c.API.Create(ctx, object, objectsOwner)
		if apierrors.IsNotFound(err) {
			return errs.New(errs.NotFound, "%s cannot be created: %v; create that first", titleOf(object), err)
		}
		if err == nil {
			created.Note()
		}
		return refusalOf(err)
	}}, nil
}

// DeleteCreated returns the next move towards deleting what CreateObject has created under key. like gives its kind and namespace.
// The move is Done once the deletion has been asked for, since a CSI driver that is stuck would otherwise hold up the deferPhase.
func DeleteCreated(ctx context.Context, c function.Call, key function.Text, like *unstructured.Unstructured) (rules.Move, error) {
	if key.Get(c) == "" {
		return rules.Move{Done: true}, nil
	}
	return DeleteOwn(ctx, c, NewObject(like.GroupVersionKind(), like.GetNamespace(), key.Get(c)))
}

// DeleteOwn is DeleteCreated for an object whose name is known. It leaves one alone that the phase has not created.
func DeleteOwn(ctx context.Context, c function.Call, object *unstructured.Unstructured) (rules.Move, error) {
	live, err := readObject(ctx, c, object)
	if live == nil || !isCreatorOf(c, live) || live.GetDeletionTimestamp() != nil {
		return rules.Move{Done: err == nil}, err
	}
	return removeLive(c, live), nil
}

func isCreatorOf(c function.Call, object *unstructured.Unstructured) bool {
	return object.GetAnnotations()[v1alpha1.AnnotationCreator] == c.ID
}

// deleteObject returns the next move towards deleting the object that had the name when the phase first read it.
func deleteObject(ctx context.Context, c function.Call, object *unstructured.Unstructured) (rules.Move, error) {
	const deletedUID function.Text = "deleting"
	live, err := readObject(ctx, c, object)
	switch uid := deletedUID.Get(c); {
	case err != nil:
		return rules.Move{}, err
	case uid == "" && live == nil:
		warn, _ := c.Warn(titleOf(object) + " did not exist, so nothing was deleted")
		return rules.Together(warn, deletedUID.Set(c, "nothing")), nil
	case uid == "":
		return deletedUID.Set(c, string(live.GetUID())), nil
	case live == nil || string(live.GetUID()) != uid:
		return rules.Move{Done: true}, nil
	}
	return removeLive(c, live), nil
}

// removeLive deletes the very object that was read, or waits for it to go.
func removeLive(c function.Call, live *unstructured.Unstructured) rules.Move {
	if live.GetDeletionTimestamp() == nil {
		return rules.Move{Do: func(ctx context.Context) error {
			return client.IgnoreNotFound(refusalOf(c.API.Delete(ctx, live, client.Preconditions{UID: new(live.GetUID())})))
		}}
	}
	waiting := "waiting for " + titleOf(live) + " to go"
	if finalizers := live.GetFinalizers(); len(finalizers) > 0 {
		waiting += ", which is held by " + strings.Join(finalizers, ", ")
	}
	return rules.Move{Waiting: waiting}
}
