package release

import (
	"context"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/kube/safeyaml"
	"belay.dev/belay/internal/release/history"
)

// annotationCRDs lists a stored chart's CRDs, since a revision does not store subcharts.
const annotationCRDs = "belay.dev/crds"

// crdsOf lists the CRDs from the crds directories of a revision's chart.
func crdsOf(revision history.Revision) (items []v1alpha1.InventoryItem) {
	if revision == nil || revision.Chart == nil || revision.Chart.Metadata == nil {
		return nil
	}
	for name := range strings.FieldsSeq(revision.Chart.Metadata.Annotations[annotationCRDs]) {
		items = append(items, v1alpha1.InventoryItem{
			ObjectKey: v1alpha1.ObjectKey{APIVersion: "apiextensions.k8s.io/v1", Kind: manifests.Definition, Name: name}, Policy: v1alpha1.PolicyKeep,
		})
	}
	return items
}

// installCRDs applies the chart's CRDs and waits for them. It runs before rendering, since templates may ask for their kinds. These
// CRDs are never deleted.
func (a *applier) installCRDs(ctx context.Context, revision history.Revision) error {
	var objects []manifests.Object
	var budget safeyaml.Budget
	for _, file := range revision.Chart.CRDObjects() {
		more, err := manifests.ParseWithin(&budget, file.Filename, file.File.Data)
		if err != nil {
			return err
		}
		objects = append(objects, more...)
	}
	if len(objects) == 0 || a.spec.Helm.CRDs == v1alpha1.CRDsSkip {
		return nil
	}
	var names []string
	for _, object := range objects {
		if manifests.BuiltinKind(object) == manifests.Definition {
			names = append(names, object.GetName())
		}
	}
	annotateChart(revision, annotationCRDs, strings.Join(names, " "))
	err := a.step(ctx, stepCRDs, func() error {
		for _, object := range objects {
			found, err := a.get(ctx, resources.KeyOf(object))
			if err == nil && (found.object == nil || a.spec.Helm.CRDs == v1alpha1.CRDsReplace) {
				_, err = a.serverSideApply(ctx, object, found.object, false)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	defer a.api.KindsChanged()
	return a.retryUntilDeadline(ctx, func() error { return a.health.check(ctx, crdsOf(revision)).blocker })
}
