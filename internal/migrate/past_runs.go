package migrate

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
	"belay.dev/belay/internal/migrate/kanister"
)

// NotRunSuffix returns the end of a message that says why applying an ActionSet will not run it, or "".
func NotRunSuffix(document yamlfile.Document) string {
	if document.Unfinished != "" {
		return fmt.Sprintf(", and is passed over, as it is %s under Kanister", document.Unfinished)
	}
	if set, ok := document.Object.(*v1alpha1.ActionSet); ok && set.Spec.History != nil {
		return ", as history"
	}
	return ""
}

// SkipPastRuns keeps an ActionSet that Kanister has run, or is running, from running again. A finished one becomes history, and an
// unfinished one is left out with a warning. cluster is nil if there is none.
func SkipPastRuns(ctx context.Context, cluster client.Reader, documents []yamlfile.Document, warnf func(string, ...any)) ([]yamlfile.Document, error) {
	var kept []yamlfile.Document
	var secrets []*corev1.Secret
	for _, document := range documents {
		if secret, ok := document.Object.(*corev1.Secret); ok {
			secrets = append(secrets, secret)
		}
	}
	for _, document := range documents {
		set, isSet := document.Object.(*v1alpha1.ActionSet)
		if isSet && document.Foreign && set.Spec.History == nil && document.Unfinished == "" && set.Name != "" && cluster != nil {
			if err := readKanisterStatus(ctx, cluster, &document, set); err != nil {
				return nil, fmt.Errorf("%s: cannot tell whether Kanister has run %s (%w); if it has not, give the file the apiVersion %s",
					document.File, set.Name, err, v1alpha1.GroupVersion)
			}
		}
		if document.Unfinished != "" {
			warnf("Warning: actionset/%s is passed over, as it is %s under Kanister and would run twice; import it once it has ended.",
				set.Name, document.Unfinished)
			continue
		}
		if isSet {
			kanister.RedactHistory(set.Spec.History, secrets)
		}
		kept = append(kept, document)
	}
	return kept, nil
}

// readKanisterStatus reads an ActionSet's status from Kanister's object in the cluster, since the file that started the run has none.
func readKanisterStatus(ctx context.Context, cluster client.Reader, document *yamlfile.Document, set *v1alpha1.ActionSet) error {
	live := &unstructured.Unstructured{Object: map[string]any{"apiVersion": kanister.Version, "kind": "ActionSet"}}
	if err := cluster.Get(ctx, client.ObjectKeyFromObject(set), live); meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	node, err := nodeOf(live)
	if err != nil {
		return err
	}
	theirs, faults := kanister.ReadDocument(node)
	if len(faults) > 0 {
		return yamlfile.Join(faults)
	}
	if ran, _ := theirs.Object.(*v1alpha1.ActionSet); ran.Spec.History != nil {
		set.Spec = ran.Spec
		kanister.RedactHistory(set.Spec.History, SecretsOf(ctx, cluster, []yamlfile.Node{node}))
	} else {
		document.Unfinished = cmp.Or(theirs.Unfinished, v1alpha1.StatePending)
	}
	return nil
}
