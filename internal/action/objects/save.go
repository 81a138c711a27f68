// Package objects saves the Kubernetes objects of a namespace, and creates them again in an order that works. It runs in a worker.
package objects

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/kube/health"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/workload"
)

// annotationSavedAs says, in the backup alone, that an object was not as it should be.
const annotationSavedAs = "belay.dev/saved-as"

const (
	savedUnready = "unready"
	// savedUnsettled is a Module whose spec was not what ran.
	savedUnsettled = "unsettled"
)

type object = *unstructured.Unstructured

func kindOf(o object) string { return o.GroupVersionKind().GroupKind().String() }

func nameOf(o object) string { return o.GetKind() + "/" + o.GetName() }

// The kinds that are treated specially.
const (
	kindSecret         = "Secret"
	kindPVC            = "PersistentVolumeClaim"
	kindService        = "Service"
	kindServiceAccount = "ServiceAccount"
	kindModule         = "Module.belay.dev"
	kindStack          = "Stack.belay.dev"
)

// transientKinds are runs, or the state of one cluster. To create one again would repeat its work, or mean nothing.
var transientKinds = []string{
	"ActionSet.belay.dev", "Digest.belay.dev", "Job.batch", "VolumeSnapshot.snapshot.storage.k8s.io", "Event", "Event.events.k8s.io",
	"VolumeGroupSnapshot.groupsnapshot.storage.k8s.io", "Lease.coordination.k8s.io", "PodTemplate",
	"ControllerRevision.apps", "CSIStorageCapacity.storage.k8s.io", "ResourceClaim.resource.k8s.io", "PodCertificateRequest.certificates.k8s.io",
}

// published ConfigMaps are put into each namespace by the cluster.
var published = []string{"kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert"}

// Save writes a List that kubectl reads too. It returns warnings of what it could not look at.
func Save(ctx context.Context, api client.Reader, served discovery.DiscoveryInterface, namespace string, out io.Writer) (warnings []string, err error) {
	kinds, warnings, err := savedKinds(served)
	if err != nil {
		return nil, err
	}
	var all []object
	var denied []string
	for _, kind := range kinds {
		listed, err := list(ctx, api, kind, namespace)
		switch essential := kind.Group == "" || kind.Group == appsv1.GroupName || kind.Group == v1alpha1.GroupVersion.Group; {
		case apierrors.IsForbidden(err) && essential:
			return nil, errs.New(errs.Forbidden, "%v; run `belay enable %s`, or back up the data alone with --option objects=false", err, namespace)
		case apierrors.IsForbidden(err):
			denied = append(denied, kind.GroupKind().String())
		case client.IgnoreNotFound(err) != nil:
			return nil, fmt.Errorf("listing the objects of the kind %s: %w", kind.GroupKind(), err)
		}
		all = append(all, listed...)
	}
	if len(denied) > 0 {
		warnings = append(warnings, "the backup lacks any objects of these kinds, which the service account may not list: "+strings.Join(denied, ", "))
	}
	if err := refuseUnfinished(all); err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, leftOut(all))
	for _, o := range all {
		annotateState(o)
		strip(o)
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", " ")
	return warnings, encoder.Encode(savedList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: append([]object{}, all...)})
}

type savedList struct {
	metav1.TypeMeta `json:",inline"`
	Items           []object `json:"items"`
}

func savedKinds(served discovery.DiscoveryInterface) (kinds []schema.GroupVersionKind, warnings []string, err error) {
	groups, err := served.ServerPreferredNamespacedResources()
	silent, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, nil, err
	}
	for group := range silent {
		if !strings.HasSuffix(group.Group, "metrics.k8s.io") {
			warnings = append(warnings, "the backup lacks any objects of "+group.String()+", whose API does not answer")
		}
	}
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "create"}}, groups) {
		for _, resource := range group.APIResources {
			if kind := schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind); !slices.Contains(transientKinds, kind.GroupKind().String()) {
				kinds = append(kinds, kind)
			}
		}
	}
	slices.SortFunc(kinds, func(a, b schema.GroupVersionKind) int {
		return cmp.Or(manifests.Rank(a.Kind)-manifests.Rank(b.Kind), cmp.Compare(a.String(), b.String()))
	})
	return kinds, warnings, nil
}

func list(ctx context.Context, api client.Reader, kind schema.GroupVersionKind, namespace string) (all []object, err error) {
	const pageSize = 200
	for next := ""; ; {
		page := &unstructured.UnstructuredList{}
		page.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := api.List(ctx, page, client.InNamespace(namespace), client.Limit(pageSize), client.Continue(next)); err != nil {
			return nil, err
		}
		for i := range page.Items {
			all = append(all, &page.Items[i])
		}
		next = page.GetContinue()
		if next == "" {
			return all, nil
		}
	}
}

// leftOut tells what a controller derives from the rest, and what Belay keeps only for a run.
func leftOut(all []object) func(object) bool {
	made := map[string]bool{"RoleBinding/" + account.RestoreBinding: true}
	for _, name := range published {
		made["ConfigMap/"+name] = true
	}
	for _, o := range all {
		if selector, _, _ := unstructured.NestedMap(o.Object, "spec", "selector"); kindOf(o) == kindService && len(selector) > 0 {
			made["Endpoints/"+o.GetName()] = true
		}
		if o.GetLabels()[v1alpha1.LabelImplicit] != "" {
			made[nameOf(o)], made["Secret/"+o.GetName()] = true, true
		}
	}
	return func(o object) bool {
		labels, controller := o.GetLabels(), metav1.GetControllerOf(o)
		phase, _, _ := unstructured.NestedString(o.Object, "status", "phase")
		switch {
		case made[nameOf(o)], o.GetDeletionTimestamp() != nil, labels[v1alpha1.LabelWorker] != "",
			labels["app.kubernetes.io/managed-by"] == "belay" && labels["app.kubernetes.io/component"] == "catalogue",
			labels[v1alpha1.LabelDeleteWithOwner] != "" && o.GetGenerateName() == "env-":
			return true
		case kindOf(o) == kindPVC: // whoever owns it would make an empty one
			return workload.IsTemporary(o)
		case kindOf(o) == v1alpha1.KindPod && (phase == "Succeeded" || phase == "Failed" || o.GetAnnotations()["helm.sh/hook"] != ""):
			return true
		}
		return controller != nil
	}
}

func annotateState(o object) {
	var module v1alpha1.Module
	state := ""
	switch {
	case kindOf(o) == kindModule && runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &module) == nil:
		status := &module.Status
		if op := status.Operation; op == nil || op.State != v1alpha1.StateComplete || status.Recovery != nil || status.QueuedTime != nil ||
			status.ObservedGeneration != module.Generation {
			state = savedUnsettled
		} else if status.ManifestState != v1alpha1.ManifestReady {
			state = savedUnready
		}
	case scales(o) && !health.Judge(o).Ready:
		state = savedUnready
	}
	if state != "" {
		manifests.Mark(o, "annotations", annotationSavedAs, state)
	}
}
