package objects

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
)

// chooser applies a request's patterns, storage classes and patches, and remembers which of them have had an effect.
type chooser struct {
	Request
	include, exclude Patterns
	patches          []patch
	// used has the patterns that have matched an object, and mapped the storage classes that an object has had.
	used, mapped map[string]bool
	// seen has KIND/NAME of each object, to suggest one for a pattern that matches none.
	seen []string
}

func newChooser(request Request) (*chooser, error) {
	c := &chooser{Request: request, used: map[string]bool{}, mapped: map[string]bool{}}
	var badInclude, badExclude, badPatch error
	c.include, badInclude = ParsePatterns(request.Include)
	c.exclude, badExclude = ParsePatterns(request.Exclude)
	c.patches, badPatch = parsePatches(request.Patches)
	return c, cmp.Or(badInclude, badExclude, badPatch)
}

// match is Patterns.Match, and remembers each pattern that matches.
func (c *chooser) match(patterns Patterns, o object) (matched bool) {
	id := identityOf(o)
	for _, pattern := range patterns {
		if pattern.Matches(id) {
			c.used[pattern.text] = true
			matched = true
		}
	}
	return matched
}

// wants reports whether a namespaced object is chosen. It fails if a label selector would part a workload from its data.
func (c *chooser) wants(o object) (bool, error) {
	c.seen = append(c.seen, nameOf(o))
	included := c.match(c.include, o) || len(c.include) == 0
	excluded := c.match(c.exclude, o)
	switch source := sourceOf(o); {
	case included && !excluded && slices.Contains(c.WithoutData, source):
		return false, errs.New(errs.Invalid, "a label selector includes %s but none of its PVCs, so it would start without its data; "+
			"include %s too, or exclude it", nameOf(o), source)
	case excluded && slices.Contains(c.WithData, source):
		return false, errs.New(errs.Invalid, "a label selector excludes %s but not its data; exclude %s too", nameOf(o), source)
	}
	return included && !excluded, nil
}

// sourceOf names an object as the source of a backup.
func sourceOf(o object) string {
	return (&v1alpha1.ObjectReference{Kind: o.GetKind(), Group: o.GroupVersionKind().Group, Name: o.GetName()}).String()
}

// suggest names the objects of the pattern's kind, or else the kinds, that come nearest to it.
func (c *chooser) suggest(pattern Pattern) string {
	if pattern.ByLabel() {
		return ""
	}
	var kinds, ofItsKind []string
	for _, name := range c.seen {
		kind, own, _ := strings.Cut(name, "/")
		kinds = append(kinds, kind)
		if matchesKind(pattern.kind, schema.GroupKind{Kind: kind}) {
			ofItsKind = append(ofItsKind, pattern.kind+"/"+own)
		}
	}
	if len(ofItsKind) > 0 {
		return " (" + errs.Suggest(pattern.text, ofItsKind) + ")"
	}
	return " (" + errs.Suggest(pattern.kind, kinds) + ")"
}

// refuseUnused fails if a pattern or a storage class has had no effect, since it is most likely misspelt.
func (c *chooser) refuseUnused() error {
	const lookInside = "`belay ls ID` lists the objects of a backup"
	for _, pattern := range slices.Concat(c.include, c.exclude) {
		if !c.used[pattern.text] {
			return errs.New(errs.NoMatch, "no object in the backup matches %q%s; %s", pattern.text, c.suggest(pattern), lookInside)
		}
	}
	for _, each := range c.patches {
		if !each.applied {
			return errs.New(errs.NoMatch, "no object that is restored matches the patch for %q; %s", each.target.text, lookInside)
		}
	}
	for _, class := range slices.Sorted(maps.Keys(c.StorageClasses)) {
		if !c.mapped[class] {
			return errs.New(errs.NoMatch, "no object that is restored has the storage class %q; correct the name, or leave it out", class)
		}
	}
	return nil
}
