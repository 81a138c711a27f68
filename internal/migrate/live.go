package migrate

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function/kanister/profile"
	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/migrate/k8up"
	"belay.dev/belay/internal/migrate/kanister"
	"belay.dev/belay/internal/migrate/velero"
)

const pageSize = 200

// Collect reads all that can be imported from a namespace or, with none, from the whole cluster.
func Collect(ctx context.Context, c client.Reader, namespace string, warnf func(string, ...any)) ([]yamlfile.Node, error) {
	var nodes []yamlfile.Node
	for _, from := range []struct {
		version string
		kinds   []string
	}{{k8up.Version, k8up.Kinds}, {kanister.Version, kanister.Kinds}, {velero.Version, velero.Kinds}} {
		others := len(nodes)
		for _, kind := range from.kinds {
			found, err := list(ctx, c, from.version, kind, namespace)
			// Velero's kinds are for the cluster's administrators. That must not keep a namespace's owner from importing the other objects.
			if from.version == velero.Version && others > 0 && apierrors.IsForbidden(err) {
				warnf("Warning: Velero's objects are left out, since you may not list the kind %s of %s.", kind, from.version)
				return nodes[:others], nil
			}
			if err != nil {
				return nil, fmt.Errorf("cannot list the kind %s of %s (%w); ask for that right, or save what you may read and give it with -f",
					kind, from.version, err)
			}
			nodes = append(nodes, found...)
		}
	}
	return nodes, nil
}

func list(ctx context.Context, c client.Reader, version, kind, namespace string) ([]yamlfile.Node, error) {
	var nodes []yamlfile.Node
	for next := ""; ; {
		page := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": version, "kind": kind + "List"}}
		err := c.List(ctx, page, client.InNamespace(namespace), client.Limit(pageSize), client.Continue(next))
		if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		for i := range page.Items {
			node, err := nodeOf(&page.Items[i])
			if err != nil {
				return nil, err
			}
			nodes = append(nodes, node)
		}
		if next = page.GetContinue(); next == "" {
			return nodes, nil
		}
	}
}

// nodeOf is a live object, with the lines that `kubectl get -o yaml` gives it.
func nodeOf(object *unstructured.Unstructured) (yamlfile.Node, error) {
	object.SetManagedFields(nil)
	text, err := yaml.Marshal(object.Object)
	if err != nil {
		return yamlfile.Node{}, err
	}
	nodes, err := yamlfile.ParseNodes(object.GetNamespace()+"/"+object.GetKind()+"/"+object.GetName(), bytes.NewReader(text))
	if err != nil {
		return yamlfile.Node{}, err
	}
	return nodes[0], nil
}

// SecretsOf reads, as far as it may, the Secrets that failed runs were given: as target, by name, or through a Profile among the nodes.
func SecretsOf(ctx context.Context, c client.Reader, nodes []yamlfile.Node) []*corev1.Secret {
	wanted := map[client.ObjectKey]bool{}
	failures := false
	for _, node := range nodes {
		document, faults := kanister.ReadDocument(node)
		if len(faults) > 0 {
			continue
		}
		var refs []v1alpha1.ObjectReference
		switch object := document.Object.(type) {
		case *v1alpha1.Profile:
			if ref, _ := profile.SecretOf(object); ref != nil {
				refs = append(refs, *ref)
			}
		case *v1alpha1.ActionSet:
			if history := object.Spec.History; history != nil && history.Error != "" {
				failures = true
				refs = secretsGiven(object)
			}
		}
		for _, ref := range refs {
			wanted[client.ObjectKey{Namespace: cmp.Or(ref.Namespace, document.Object.GetNamespace()), Name: ref.Name}] = true
		}
	}
	var secrets []*corev1.Secret
	for key := range wanted {
		if secret := new(corev1.Secret); failures && c.Get(ctx, key, secret) == nil {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

func secretsGiven(set *v1alpha1.ActionSet) []v1alpha1.ObjectReference {
	var refs []v1alpha1.ObjectReference
	for _, call := range set.Spec.Actions {
		refs = slices.AppendSeq(refs, maps.Values(call.Secrets))
		if call.Object != nil && yamlfile.Names(call.Object, "v1", "Secret") {
			refs = append(refs, *call.Object)
		}
	}
	return refs
}
