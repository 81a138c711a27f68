package cli

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/migrate"
	"belay.dev/belay/internal/migrate/kanister"
)

// fateOf says so if applying an ActionSet will not run it.
func fateOf(document yamlfile.Document) string {
	if document.Unfinished != "" {
		return fmt.Sprintf(", and is passed over, as it is %s under Kanister", document.Unfinished)
	}
	if set, ok := document.Object.(*v1alpha1.ActionSet); ok && set.Spec.History != nil {
		return ", as history"
	}
	return ""
}

// spareKanisterRuns sees that nothing which Kanister has run, or is running, runs again.
func (a *app) spareKanisterRuns(ctx context.Context, documents []yamlfile.Document) ([]yamlfile.Document, error) {
	var kept []yamlfile.Document
	var secrets []*corev1.Secret
	for _, document := range documents {
		if secret, ok := document.Object.(*corev1.Secret); ok {
			secrets = append(secrets, secret)
		}
	}
	for _, document := range documents {
		set, isSet := document.Object.(*v1alpha1.ActionSet)
		if isSet && document.Kanister && set.Spec.History == nil && document.Unfinished == "" && set.Name != "" && a.inCluster() {
			if err := a.askKanister(ctx, &document, set); err != nil {
				return nil, fmt.Errorf("%s: cannot tell whether Kanister has run %s (%w); if it has not, give the file the apiVersion %s", document.File, set.Name, err, v1alpha1.GroupVersion)
			}
		}
		if document.Unfinished != "" {
			a.notef("Warning: actionset/%s is passed over, as it is %s under Kanister and would run twice; import it once it has ended.", set.Name, document.Unfinished)
			continue
		}
		if isSet {
			kanister.RedactHistory(set.Spec.History, secrets)
		}
		kept = append(kept, document)
	}
	return kept, nil
}

// askKanister is for the file that a run was started from, which has no status. The cluster has.
func (a *app) askKanister(ctx context.Context, document *yamlfile.Document, set *v1alpha1.ActionSet) error {
	live := &unstructured.Unstructured{Object: map[string]any{"apiVersion": yamlfile.KanisterVersion, "kind": "ActionSet"}}
	if err := a.api.Get(ctx, client.ObjectKeyFromObject(set), live); meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	node, err := migrate.NodeOf(live)
	if err != nil {
		return err
	}
	theirs, faults := node.Document()
	if len(faults) > 0 {
		return yamlfile.Join(faults)
	}
	if ran, _ := theirs.Object.(*v1alpha1.ActionSet); ran.Spec.History != nil {
		set.Spec = ran.Spec
		kanister.RedactHistory(set.Spec.History, migrate.SecretsOf(ctx, a.api, []yamlfile.Node{node}))
	} else {
		document.Unfinished = cmp.Or(theirs.Unfinished, v1alpha1.StatePending)
	}
	return nil
}
