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
)

// Options supply what files may leave out.
type Options struct {
	// Namespace is for objects that name none.
	Namespace string
	// Repository stands for a backend that only the other operator's own settings give.
	Repository string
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

// source is an operator whose objects can be converted. Its convert gets all objects at once, since they refer to each other.
type source struct {
	groups []string
	// version and kinds are what is read from a cluster.
	version string
	kinds   []string
	convert func(*conversion.Ledger, []conversion.Object, Options)
}

var sources = []source{
	{k8up.Groups, k8up.Version, k8up.Kinds, func(ledger *conversion.Ledger, objects []conversion.Object, o Options) {
		k8up.Convert(ledger, objects, o.Repository)
	}},
	{
		[]string{kanister.Group}, kanister.Version, kanister.Kinds,
		func(ledger *conversion.Ledger, objects []conversion.Object, o Options) {
			kanister.Convert(ledger, objects, o.Source)
		},
	},
}

// Import converts all objects or, if one cannot be converted safely, none.
func Import(nodes []yamlfile.Node, options Options) (Result, error) {
	ledger := conversion.New(options.Namespace)
	bySource := map[int][]conversion.Object{}
	for _, node := range nodes {
		kind, version := node.Field("kind").Text(), node.Field("apiVersion").Text()
		i := slices.IndexFunc(sources, func(s source) bool { return slices.Contains(s.groups, conversion.GroupOf(version)) })
		switch {
		case kind == "" || version == "":
			ledger.Fail(node.Remarkf("this is not an object; give it an apiVersion and a kind, or leave it out"))
		case i < 0:
			if secret := new(corev1.Secret); kind == "Secret" {
				_, _ = node.Decode(secret) // what cannot be read cannot be redacted
				options.Secrets = append(options.Secrets, secret)
			}
			ledger.Note(node.Remarkf("the %s %q of %s "+conversion.PassedOver+", as it needs no conversion; keep applying it as before",
				kind, node.Field("metadata").Field("name").Text(), version))
		default:
			if object, sound := ledger.Open(node); sound {
				bySource[i] = append(bySource[i], object)
			}
		}
	}
	if len(bySource) == 0 && ledger.Err() == nil {
		return Result{}, errors.New("there is nothing to import; give files with K8up's objects, whose apiVersion is " + k8up.Version +
			", or with Kanister's, whose apiVersion is " + kanister.Version)
	}
	for i, s := range sources {
		s.convert(ledger, bySource[i], options)
	}
	if err := ledger.Err(); err != nil {
		return Result{}, err
	}
	objects, err := ledger.Made()
	if err != nil {
		return Result{}, err
	}
	slices.SortStableFunc(objects, func(a, b client.Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(rank(a), rank(b)), cmp.Compare(a.GetName(), b.GetName()))
	})
	return Result{Objects: objects, Notes: ledger.Notes()}, nil
}

func rank(object client.Object) int {
	return slices.IndexFunc(scheme.Kinds, func(kind scheme.Kind) bool { return kind.GroupVersionKind == object.GetObjectKind().GroupVersionKind() })
}
