package objects

import (
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"belay.dev/belay/internal/base/errs"
)

// Identity is what a pattern can see of an object.
type Identity struct {
	Kind   schema.GroupKind
	Name   string
	Labels map[string]string
}

func identityOf(o object) Identity {
	return Identity{Kind: o.GroupVersionKind().GroupKind(), Name: o.GetName(), Labels: o.GetLabels()}
}

// Pattern chooses objects by kind and name, or by label.
type Pattern struct {
	text       string
	kind, name string
	selector   labels.Selector
}

// ParsePattern reads KIND, KIND/NAME or a label selector. A kind may have its group after a dot. A kind or a name may have wildcards.
func ParsePattern(given string) (Pattern, error) {
	pattern := Pattern{text: given}
	if strings.ContainsAny(given, "=(") {
		var err error
		if pattern.selector, err = labels.Parse(given); err != nil {
			return pattern, errs.New(errs.Invalid, "%q is not a label selector (%v); write it like app=web,tier!=test", given, err)
		}
		return pattern, nil
	}
	var named bool
	pattern.kind, pattern.name, named = strings.Cut(given, "/")
	if !named {
		pattern.name = "*"
	}
	_, badKind := path.Match(pattern.kind, "")
	_, badName := path.Match(pattern.name, "")
	if pattern.kind == "" || pattern.name == "" || strings.Contains(pattern.name, "/") || badKind != nil || badName != nil {
		return pattern, errs.New(errs.Invalid, "%q does not choose objects; write it like ConfigMap, Secret/db-* or app=web, "+
			"or choose files of one volume with the source pvc/NAME", given)
	}
	return pattern, nil
}

// ByLabel reports whether the pattern is a label selector.
func (p Pattern) ByLabel() bool { return p.selector != nil }

// Matches reports whether the pattern chooses an object.
func (p Pattern) Matches(id Identity) bool {
	if p.ByLabel() {
		return p.selector.Matches(labels.Set(id.Labels))
	}
	named, _ := path.Match(p.name, id.Name) // ParsePattern has checked the syntax
	return named && matchesKind(p.kind, id.Kind)
}

// shortNames are kubectl's abbreviations of the common kinds.
var shortNames = map[string]string{
	"ConfigMap": "cm", "CronJob": "cj", "CustomResourceDefinition": "crd", "DaemonSet": "ds", "Deployment": "deploy", "Endpoints": "ep",
	"HorizontalPodAutoscaler": "hpa", "Ingress": "ing", "LimitRange": "limits", "NetworkPolicy": "netpol", "PersistentVolume": "pv",
	"PersistentVolumeClaim": "pvc", "Pod": "po", "PodDisruptionBudget": "pdb", "ResourceQuota": "quota", "Service": "svc",
	"ServiceAccount": "sa", "StatefulSet": "sts", "StorageClass": "sc",
}

// matchesKind accepts a kind's name, plural or abbreviation in any letter case, with or without its group.
func matchesKind(given string, kind schema.GroupKind) bool {
	name, group, grouped := strings.Cut(strings.ToLower(given), ".")
	if grouped && group != kind.Group {
		return false
	}
	plural, singular := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
	return slices.ContainsFunc([]string{singular.Resource, plural.Resource, shortNames[kind.Kind]}, func(spelling string) bool {
		matches, _ := path.Match(name, spelling) // a pattern that is not valid matches nothing
		return matches && spelling != ""
	})
}

// Patterns match an object if one of them does.
type Patterns []Pattern

// ParsePatterns reads each of the patterns.
func ParsePatterns(given []string) (Patterns, error) {
	patterns := make(Patterns, len(given))
	for i := range given {
		var err error
		if patterns[i], err = ParsePattern(given[i]); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

// Match reports whether one of the patterns chooses an object.
func (p Patterns) Match(id Identity) bool {
	return slices.ContainsFunc(p, func(pattern Pattern) bool { return pattern.Matches(id) })
}

// ByName returns the patterns that are not label selectors.
func (p Patterns) ByName() Patterns { return slices.DeleteFunc(slices.Clone(p), Pattern.ByLabel) }
