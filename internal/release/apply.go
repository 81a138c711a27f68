package release

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/kube/values"
)

// applyAll goes on past an object that has to wait, such as one whose webhook needs a later object to start.
func (t *task) applyAll(ctx context.Context, r *rollout) error {
	items := make([]v1alpha1.InventoryItem, len(r.objects))
	done := 0
	defer t.note(func(report *Report) {
		if done == len(items) {
			report.Inventory = slices.Concat(definitionsOf(r.revision), items)
		}
	})
	return t.step(ctx, stepApply, func() (first error) {
		for i, object := range r.objects {
			if items[i].Name != "" {
				continue
			}
			item, err := t.applyOne(ctx, object, r.fresh)
			if err != nil {
				if err = (obstacle{t.api.Describe(resources.KeyOf(object)), err}); ctx.Err() != nil || errs.IsPermanent(err) || t.refusal(err) != nil {
					return err
				}
				first = cmp.Or(first, err)
				continue
			}
			items[i], done = item, done+1
			t.count(stepApply, done, len(items))
		}
		return first
	})
}

func (t *task) applyOne(ctx context.Context, object manifests.Object, fresh bool) (item v1alpha1.InventoryItem, err error) {
	key := resources.KeyOf(object)
	if item = (v1alpha1.InventoryItem{ObjectKey: key, Policy: manifests.PolicyOf(object)}); item.Policy == v1alpha1.PolicyIgnore {
		return item, nil
	}
	var found placed
	if !t.absent[key] {
		if found, err = t.find(ctx, key); err != nil {
			return item, err
		}
	}
	if t.heldByOthers(found.object) {
		return item, errRestoring
	}
	_, item.Transient, _ = unstructured.NestedFieldNoCopy(object.Object, "spec", "ttlSecondsAfterFinished")
	if item.Transient && found.object == nil && !fresh {
		return item, nil // it has run for this revision
	}
	wanted, back := t.marked(object, found.object), t.recovery() != nil
	if back {
		spareClaims(wanted, found.object)
	}
	// A claim that has grown since cannot shrink again.
	if found.object == nil || item.Policy != v1alpha1.PolicyImmutable && (!back || key.BuiltinKind() != kindClaim) {
		if found, err = t.put(ctx, wanted, found.object, false); err != nil {
			return item, err
		}
	}
	if item.Policy != v1alpha1.PolicyImmutable {
		item.Fields = t.fieldsOf(found.object)
	}
	if item.ObjectKey = found.ObjectKey; item.Policy == v1alpha1.PolicyManage {
		item.Policy = ""
	}
	return item, nil
}

// put applies an object on the server. live is the object as it is, or nil.
func (t *task) put(ctx context.Context, object, live manifests.Object, dryRun bool) (result placed, err error) {
	t.asking(t.api.Describe(resources.KeyOf(object)))
	if result.Ref, err = t.api.Resolve(ctx, resources.KeyOf(object), true); err != nil {
		return result, err
	}
	api, options := t.api.At(result.Ref), metav1.ApplyOptions{FieldManager: t.manager(), Force: true}
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	} else if live != nil && t.spec.Helm != nil {
		if patch := inheritance(live); patch != nil {
			if _, err := api.Patch(ctx, result.Name, types.JSONPatchType, patch, metav1.PatchOptions{}); err != nil {
				return result, err
			}
		}
	}
	object = object.DeepCopy()
	object.SetNamespace(result.Namespace)
	foldStringData(object)
	if result.Name == "" {
		if result.object, err = api.Create(ctx, object, metav1.CreateOptions{FieldManager: t.manager()}); err == nil {
			result.Name = result.object.GetName()
		}
		return result, err
	}
	before := t.follow(result.Ref)
	if result.object, err = api.Apply(ctx, result.Name, object, options); err == nil && !dryRun {
		if t.remember(result, before); result.BuiltinKind() == manifests.Definition {
			t.api.KindsChanged()
		}
	}
	return result, err
}

// inheritance is a patch that takes over the fields of Helm 3 and of Flux, which would otherwise never be removed.
func inheritance(live manifests.Object) []byte {
	const flux = "helm-controller"
	owners := live.GetManagedFields()
	for i := range owners {
		if owners[i].Manager == flux {
			owners[i].Operation = metav1.ManagedFieldsOperationUpdate // the only kind that is merged
		}
	}
	seen := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ManagedFields: owners, ResourceVersion: live.GetResourceVersion()}}
	patch, _ := csaupgrade.UpgradeManagedFieldsPatch(seen, sets.New(helmManager, flux), helmManager) // without one, the fields only stay
	return patch
}

// outlast keeps a Job from deleting itself before its result can be seen.
func outlast(object manifests.Object, seconds int64) {
	if own, limited, _ := unstructured.NestedInt64(object.Object, "spec", "ttlSecondsAfterFinished"); limited && own < seconds && manifests.BuiltinKind(object) == kindJob {
		_ = unstructured.SetNestedField(object.Object, seconds, "spec", "ttlSecondsAfterFinished") // it has just been read
	}
}

// foldStringData is needed since the server tracks no owner for the data that it makes of stringData.
func foldStringData(object manifests.Object) {
	plain, found, err := unstructured.NestedStringMap(object.Object, "stringData")
	if manifests.BuiltinKind(object) != kindSecret || !found || err != nil {
		return
	}
	given, _ := object.Object["data"].(values.Tree)
	data := values.Merge(given, nil)
	for key, text := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	object.Object["data"] = data
	delete(object.Object, "stringData")
}

func (t *task) hideSecretsOf(objects []manifests.Object) {
	for _, object := range objects {
		if object.GetKind() == kindSecret {
			t.hide(values.Strings(object.Object["stringData"])...)
			for _, content := range contentOf(object) {
				t.hide(string(content))
			}
		}
	}
}

// fieldsOf changes when anyone else changes or removes a field that the Module has set, since that takes its ownership away.
func (t *task) fieldsOf(live manifests.Object) string {
	own := slices.DeleteFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != t.manager() || entry.Subresource != ""
	})
	return Digest(own)[:12]
}
