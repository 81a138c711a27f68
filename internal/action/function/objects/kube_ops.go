package objects

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/safeyaml"
	"belay.dev/belay/internal/reconcile/rules"
)

var kubeOps = function.Function{
	Name: "KubeOps", Required: []string{"operation"}, Optional: []string{"spec", "objectReference", "namespace"},
	Weight: function.LightWeight, Mode: function.Cluster,
	Kind: function.Driver{Validate: function.CheckOnly[kubeOpsArgs], Reconcile: function.Reconciles(reconcileKubeOps)},
}

type kubeOpsArgs struct {
	Operation, Spec, Namespace string
	ObjectReference            v1alpha1.ObjectReference
}

func (a kubeOpsArgs) Check() (err error) {
	switch {
	case a.Operation == "create" && !function.Unrendered(a.Spec):
		_, err = a.objects()
	case a.Operation == "patch" && !function.Unrendered(a.Spec):
		_, err = a.patch()
		return cmp.Or(checkReference(a.ObjectReference), err)
	case a.Operation == "patch", a.Operation == "delete":
		return checkReference(a.ObjectReference)
	case a.Operation != "create" && !function.Unrendered(a.Operation):
		return a.unknownOperation()
	}
	return err
}

func (a kubeOpsArgs) unknownOperation() error {
	return errs.New(errs.Invalid, "operation is %q; give create, patch or delete", a.Operation)
}

func (a kubeOpsArgs) documents() ([]*unstructured.Unstructured, error) {
	if err := new(safeyaml.Budget).CheckStream([]byte(a.Spec)); err != nil {
		return nil, errs.New(errs.Invalid, "spec, %v", err)
	}
	var documents []*unstructured.Unstructured
	for decoder := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(a.Spec)); ; {
		var raw json.RawMessage
		var document unstructured.Unstructured
		err := decoder.Decode(&raw)
		if err == nil && len(raw) > 0 {
			err = utiljson.Unmarshal(raw, &document.Object)
		}
		switch {
		case errors.Is(err, io.EOF) && len(documents) == 0:
			return nil, errs.New(errs.Invalid, "the operation %s needs a spec; give it as YAML in a string", a.Operation)
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, errs.New(errs.Invalid, "document %d of spec is not a YAML mapping: %v", len(documents)+1, err)
		case len(document.Object) > 0:
			documents = append(documents, &document)
		}
	}
}

func (a kubeOpsArgs) objects() (objects []*unstructured.Unstructured, err error) {
	documents, err := a.documents()
	for _, document := range documents {
		if !document.IsList() || !strings.HasSuffix(document.GetKind(), "List") {
			objects = append(objects, document)
		} else if err := document.EachListItem(func(item runtime.Object) error {
			object, _ := item.(*unstructured.Unstructured)
			objects = append(objects, object)
			return nil
		}); err != nil {
			return nil, errs.New(errs.Invalid, "a list in spec has an item that is not an object; check its indentation")
		}
	}
	for i, object := range objects {
		if kind := object.GroupVersionKind(); kind.Version == "" || kind.Kind == "" || object.GetName()+object.GetGenerateName() == "" {
			return nil, errs.New(errs.Invalid, "object %d of spec needs an apiVersion, a kind, and a name or a generateName", i+1)
		}
		// The mark of its creator would replace annotations that cannot be read.
		if _, _, err := unstructured.NestedNullCoercingStringMap(object.Object, "metadata", "annotations"); err != nil {
			return nil, errs.New(errs.Invalid, "object %d of spec has an annotation that is not a string; put it in quotes", i+1)
		}
	}
	if err == nil && len(objects) == 0 {
		err = errs.New(errs.Invalid, "the list in spec is empty; give an object to create")
	}
	return objects, err
}

func (a kubeOpsArgs) patch() ([]byte, error) {
	documents, err := a.documents()
	if err != nil {
		return nil, err
	}
	if len(documents) > 1 {
		return nil, errs.New(errs.Invalid, "a patch is one document, and spec has %d; give each a phase", len(documents))
	}
	return json.Marshal(documents[0].Object)
}

func reconcileKubeOps(ctx context.Context, call function.Call, args kubeOpsArgs) (rules.Move, error) {
	operation := map[string]func(context.Context, function.Call) (*unstructured.Unstructured, rules.Move, error){
		"create": args.reconcileCreate, "patch": args.reconcilePatch, "delete": args.reconcileDelete,
	}[args.Operation]
	if operation == nil {
		return rules.Move{}, args.unknownOperation()
	}
	object, move, err := operation(ctx, call)
	if err != nil || !move.Done {
		return move, err
	}
	kind := object.GroupVersionKind()
	mapping, err := call.API.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return rules.Move{}, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		object.SetNamespace("")
	}
	return call.Finish(map[string]string{
		"apiVersion": kind.Version, "group": kind.Group, "resource": mapping.Resource.Resource, "kind": kind.Kind,
		"name": object.GetName(), "namespace": object.GetNamespace(),
	}), nil
}

func (a kubeOpsArgs) reconcileCreate(ctx context.Context, call function.Call) (last *unstructured.Unstructured, move rules.Move, err error) {
	objects, err := a.objects()
	for i, object := range objects {
		object.SetNamespace(cmp.Or(object.GetNamespace(), a.Namespace, call.Namespace()))
		last = object
		if move, err = CreateObject(ctx, call, function.Text(fmt.Sprintf("object%d", i+1)), object); err != nil || !move.Done {
			break
		}
	}
	return last, move, err
}

func (a kubeOpsArgs) reconcileDelete(ctx context.Context, call function.Call) (object *unstructured.Unstructured, move rules.Move, err error) {
	object, err = objectAt(call, a.ObjectReference, a.Namespace)
	if err == nil {
		move, err = deleteObject(ctx, call, object)
	}
	return object, move, err
}

func (a kubeOpsArgs) reconcilePatch(ctx context.Context, call function.Call) (*unstructured.Unstructured, rules.Move, error) {
	const patched function.Flag = "patched"
	object, err := objectAt(call, a.ObjectReference, a.Namespace)
	patch, invalid := a.patch()
	if err = cmp.Or(err, invalid); err != nil || patched.IsSet(call) {
		return object, rules.Move{Done: err == nil}, err
	}
	live, err := needObject(ctx, call, object)
	if err != nil {
		return nil, rules.Move{}, err
	}
	return object, rules.Move{Do: func(ctx context.Context) error {
		err := call.API.Patch(ctx, live, client.RawPatch(types.StrategicMergePatchType, patch), objectsOwner)
		if apierrors.IsUnsupportedMediaType(err) { // a custom resource has no strategy
			err = call.API.Patch(ctx, live, client.RawPatch(types.MergePatchType, patch), objectsOwner)
		}
		if apierrors.IsConflict(err) {
			return errs.New(errs.Invalid, "the API server refused: %v; leave resourceVersion and uid out of the patch", err)
		}
		if err == nil {
			patched.Set(call).Note()
		}
		return refusalOf(err)
	}}, nil
}
