// Package kanister converts Kanister's objects, which have the shape of Belay's.
package kanister

import (
	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/migrate/conversion"
)

// Source says where the objects are from.
type Source struct {
	// Live means that the objects come from a cluster. There one object that cannot be converted does not hold up the others, as nobody can
	// leave it out.
	Live bool
	// Secrets are redacted in the errors of past runs.
	Secrets []*corev1.Secret
}

// Convert adds what the objects become to the ledger.
func Convert(state *conversion.State, objects []conversion.Object, from Source) {
	for _, object := range objects {
		document, faults := ReadDocument(object.Node)
		if len(faults) == 0 {
			faults = check(document)
		}
		set, isSet := document.Object.(*v1alpha1.ActionSet)
		switch {
		case len(faults) > 0 && from.Live:
			object.PassOverf("%v", faults[0].Flaw)
		case len(faults) > 0:
			state.Fail(faults...)
		case object.Get("metadata").Get("deletionTimestamp").Given():
			object.PassOverf("it is being deleted; to convert it all the same, remove metadata.deletionTimestamp")
		case document.Unfinished != "":
			object.PassOverf("it is %s under Kanister, and would run twice; import it again once it has ended", document.Unfinished)
		case isSet && set.Spec.History == nil && from.Live:
			object.PassOverf("Kanister has not begun it, and still may; to have Belay run it, save it to a file, delete it, and apply the file")
		default:
			if isSet {
				noteRun(object, set, from)
			}
			meta := object.Meta(object.Name)
			document.Object.SetLabels(meta.Labels)
			document.Object.SetAnnotations(meta.Annotations)
			object.Adopt(document)
		}
	}
}

func check(document yamlfile.Document) []yamlfile.Remark {
	if defined, ok := document.Object.(*v1alpha1.Blueprint); ok {
		if flaws := blueprint.Validate(defined.Actions); len(flaws) > 0 {
			return document.Remarks(flaws)
		}
	}
	return document.Remarks(yamlfile.CheckSchema(document))
}

func noteRun(object conversion.Object, set *v1alpha1.ActionSet, from Source) {
	RedactHistory(set.Spec.History, from.Secrets)
	if set.Spec.History == nil {
		object.Notef("the ActionSet %q has no status, so it runs as soon as it is applied; if Kanister has run it, import it from the cluster", object.Name)
	}
}
