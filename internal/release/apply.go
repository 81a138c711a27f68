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

// applyAll applies a revision's objects. It continues past an object that has to wait, such as one whose webhook needs a later object.
func (t *task) applyAll(ctx context.Context, r *rollout) error {
	items := make([]v1alpha1.InventoryItem, len(r.objects))
	done := 0
	defer t.updateReport(func(report *Report) {
		if done == len(items) {
			report.Inventory = slices.Concat(crdsOf(r.revision), items)
		}
	})
	return t.step(ctx, stepApply, func() (first error) {
		for i, object := range r.objects {
			if items[i].Name != "" {
				continue
			}
			item, err := t.applyOne(ctx, object, r.fresh)
			if err != nil {
				err = objectError{t.api.Describe(resources.KeyOf(object)), err}
				if ctx.Err() != nil || errs.IsPermanent(err) || t.rejection(err) != nil {
					return err
				}
				first = cmp.Or(first, err)
				continue
			}
			items[i] = item
			done++
			t.setProgress(stepApply, done, len(items))
		}
		return first
	})
}

func (t *task) applyOne(ctx context.Context, object manifests.Object, fresh bool) (item v1alpha1.InventoryItem, err error) {
	key := resources.KeyOf(object)
	item = v1alpha1.InventoryItem{ObjectKey: key, Policy: manifests.PolicyOf(object)}
	if item.Policy == v1alpha1.PolicyIgnore {
		return item, nil
	}
	var found liveObject
	if !t.absent[key] {
		if found, err = t.get(ctx, key); err != nil {
			return item, err
		}
	}
	if stoppedByOtherRestore(t.Module, found.object) {
		return item, errRestoring
	}
	_, item.Transient, _ = unstructured.NestedFieldNoCopy(object.Object, "spec", "ttlSecondsAfterFinished")
	if item.Transient && found.object == nil && !fresh {
		return item, nil // the Job has run for this revision, and has deleted itself
	}
	wanted := t.withOwnership(object, found.object)
	rollingBack := t.recovery() != nil
	if rollingBack {
		retainPVCsOnScaleDown(wanted, found.object)
	}
	// A rollback leaves an existing PVC alone, since one that has grown cannot shrink.
	frozen := item.Policy == v1alpha1.PolicyImmutable || rollingBack && key.BuiltinKind() == kindPVC
	if found.object == nil || !frozen {
		if found, err = t.serverSideApply(ctx, wanted, found.object, false); err != nil {
			return item, err
		}
	}
	if item.Policy != v1alpha1.PolicyImmutable {
		item.Fields = t.fieldsDigest(found.object)
	}
	item.ObjectKey = found.ObjectKey
	if item.Policy == v1alpha1.PolicyManage {
		item.Policy = ""
	}
	return item, nil
}

// serverSideApply applies an object, or creates it if the server has to generate its name. live is the object as it is, or nil.
func (t *task) serverSideApply(ctx context.Context, object, live manifests.Object, dryRun bool) (result liveObject, err error) {
	t.requesting(t.api.Describe(resources.KeyOf(object)))
	if result.Ref, err = t.api.Resolve(ctx, resources.KeyOf(object), true); err != nil {
		return result, err
	}
	api := t.api.At(result.Ref)
	options := metav1.ApplyOptions{FieldManager: t.manager(), Force: true}
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	} else if live != nil && t.spec.Helm != nil {
		if patch := takeOverFieldsPatch(live); patch != nil {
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
	before := t.watch(result.Ref)
	if result.object, err = api.Apply(ctx, result.Name, object, options); err == nil && !dryRun {
		t.cacheHealth(result, before)
		if result.BuiltinKind() == manifests.Definition {
			t.api.KindsChanged()
		}
	}
	return result, err
}

// takeOverFieldsPatch returns a patch that takes over the fields of Helm 3 and of Flux, which would otherwise never be removed.
func takeOverFieldsPatch(live manifests.Object) []byte {
	const flux = "helm-controller"
	owners := live.GetManagedFields()
	for i := range owners {
		if owners[i].Manager == flux {
			owners[i].Operation = metav1.ManagedFieldsOperationUpdate // the only kind that is merged
		}
	}
	seen := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ManagedFields: owners, ResourceVersion: live.GetResourceVersion()}}
	// Without a patch, the only harm is that the old fields stay.
	patch, _ := csaupgrade.UpgradeManagedFieldsPatch(seen, sets.New(helmManager, flux), helmManager)
	return patch
}

// extendJobTTL keeps a Job from deleting itself before its result can be read.
func extendJobTTL(object manifests.Object, seconds int64) {
	own, limited, _ := unstructured.NestedInt64(object.Object, "spec", "ttlSecondsAfterFinished")
	if limited && own < seconds && manifests.BuiltinKind(object) == kindJob {
		_ = unstructured.SetNestedField(object.Object, seconds, "spec", "ttlSecondsAfterFinished") // it has just been read
	}
}

// foldStringData moves a Secret's stringData into data, since the server tracks no owner for the data that it makes of stringData.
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

// fieldsDigest is a digest of the Module's managed fields. It changes when anyone else changes or removes such a field, since that
// takes the ownership away.
func (t *task) fieldsDigest(live manifests.Object) string {
	own := slices.DeleteFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != t.manager() || entry.Subresource != ""
	})
	return Digest(own)[:12]
}
