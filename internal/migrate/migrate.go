// Package migrate converts the objects of other backup operators into Belay's.
package migrate

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/migrate/conversion"
	"belay.dev/belay/internal/migrate/k8up"
	"belay.dev/belay/internal/migrate/kanister"
	"belay.dev/belay/internal/migrate/velero"
)

// Options supply what files may leave out.
type Options struct {
	// Namespace is for objects that name none.
	Namespace string
	// Repository stands for a backend that only the other operator's own settings give.
	Repository string
	// URL, if set, has the stores of the BackupPolicies that Velero's Schedules become.
	URL string
	// Source says, for Kanister's objects, where they are from. Secrets among the objects add to its own.
	kanister.Source
}

// Result is a conversion in which nothing went wrong.
type Result struct {
	// Objects are in the order in which to create them.
	Objects []client.Object
	// Notes cover each field that was not carried over, or now means something else.
	Notes []yamlfile.Remark
}

// Import converts all objects or, if one cannot be converted safely, none.
func Import(nodes []yamlfile.Node, options Options) (Result, error) {
	state := conversion.New(options.Namespace)
	// Each conversion gets all of its objects at once, since they refer to each other.
	var ofK8up, ofKanister, ofVelero []conversion.Object
	for _, node := range nodes {
		kind, version := node.Field("kind").Text(), node.Field("apiVersion").Text()
		group := conversion.GroupOf(version)
		switch {
		case kind == "" || version == "":
			state.Fail(node.Remarkf("this is not an object; give it an apiVersion and a kind, or leave it out"))
		case group != kanister.Group && group != velero.Group && !slices.Contains(k8up.Groups, group):
			if secret := new(corev1.Secret); kind == "Secret" {
				_, _ = node.Decode(secret) // what cannot be read cannot be redacted
				options.Secrets = append(options.Secrets, secret)
			}
			state.Note(node.Remarkf("the %s %q of %s "+conversion.PassedOver+", as it needs no conversion; keep applying it as before",
				kind, node.Field("metadata").Field("name").Text(), version))
		default:
			switch object, sound := state.Open(node); {
			case sound && group == kanister.Group:
				ofKanister = append(ofKanister, object)
			case sound && group == velero.Group:
				ofVelero = append(ofVelero, object)
			case sound:
				ofK8up = append(ofK8up, object)
			}
		}
	}
	if len(ofK8up)+len(ofKanister)+len(ofVelero) == 0 && state.Err() == nil {
		return Result{}, errors.New("there is nothing to import; give files with K8up's objects, whose apiVersion is " + k8up.Version +
			", with Kanister's, whose apiVersion is " + kanister.Version + ", or with Velero's, whose apiVersion is " + velero.Version)
	}
	k8up.Convert(state, ofK8up, options.Repository)
	kanister.Convert(state, ofKanister, options.Source)
	velero.Convert(state, ofVelero, options.URL)
	if err := state.Err(); err != nil {
		return Result{}, err
	}
	objects, err := state.Made()
	if err != nil {
		return Result{}, err
	}
	slices.SortStableFunc(objects, func(a, b client.Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(rank(a), rank(b)), cmp.Compare(a.GetName(), b.GetName()))
	})
	return Result{Objects: objects, Notes: state.Notes()}, nil
}

func rank(object client.Object) int {
	return slices.IndexFunc(scheme.Kinds, func(kind scheme.Kind) bool { return kind.GroupVersionKind == object.GetObjectKind().GroupVersionKind() })
}
