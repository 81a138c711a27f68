package objects

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/values"
)

// The values of the option allow. Each lets a copy have something that it would not get by default.
const (
	allowRepositories = "repositories"
	allowJobs         = "jobs"
	allowHosts        = "hosts"
	allowStorage      = "storage"
)

var allowances = []string{allowRepositories, allowJobs, allowHosts, allowStorage}

// holdBackNotes say what was held back from the objects that they name, and how to turn it on afterwards.
var holdBackNotes = map[string]string{
	allowRepositories: "the copy did not get %s, which lead to the original's backups; give it its own with `belay repository create`",
	allowJobs:         "the copy's %s are suspended; set spec.suspend to false",
	allowHosts:        "the copy's %s do not have the original's host names and addresses; give them their own",
	allowStorage:      "the copy's %s have new or empty volumes in place of the original's storage; give them storage of their own",
}

// copier prepares objects for a namespace of another name, in which they must not act as the original.
type copier struct {
	mover
	allow []string
	// newClasses are the storage classes that the request has chosen.
	newClasses []string
	// held names the objects from which something was held back, by the allowance that would have prevented it.
	held map[string][]string
	// modules names the Modules that would undo such a change.
	modules  map[string]bool
	bindings []string
	notes    []string
}

func newCopier(from string, request Request) *copier {
	c := &copier{mover: newMover(from, request.Namespace), allow: request.Allow, held: map[string][]string{}, modules: map[string]bool{}}
	c.newClasses = slices.Collect(maps.Values(request.StorageClasses))
	if request.StorageClass != "" {
		c.newClasses = append(c.newClasses, request.StorageClass)
	}
	return c
}

func (c *copier) prepare(o object) error {
	delete(o.Object, "status") // With the id of an external resource, the copy's operator would take over the original's.
	notes, err := c.move(o)
	c.notes = append(c.notes, notes...)
	if kindOf(o) == kindService {
		dropNodePorts(o) // which the original could otherwise not get back
	}
	if kindOf(o) == kindPVC && detach(o) {
		// The class of a static volume provisions nothing, and may have other volumes of the original.
		if !slices.Contains(c.newClasses, text(o, "spec", "storageClassName")) {
			unstructured.RemoveNestedField(o.Object, "spec", "storageClassName")
		}
		c.notes = append(c.notes, "the copy's "+nameOf(o)+" has a new volume in place of the original's static one")
	}
	for allowance, hold := range map[string]func(object) bool{allowJobs: suspendJobs, allowHosts: c.changeHosts, allowStorage: replaceStorage} {
		if !slices.Contains(c.allow, allowance) && hold(o) {
			c.held[allowance] = append(c.held[allowance], nameOf(o))
			c.changed(o)
		}
	}
	return err
}

// changed records that an object differs from what its Module, if it has one, would apply.
func (c *copier) changed(o object) { c.modules[moduleOf(o)] = true }

// moduleOf returns the name that the Module of an object would have.
func moduleOf(o object) string {
	annotations := o.GetAnnotations()
	_, name, _ := strings.Cut(annotations[v1alpha1.AnnotationModule], "/")
	return cmp.Or(name, annotations["meta.helm.sh/release-name"])
}

// releaseOf returns the name by which a Module's objects know it.
func releaseOf(module object) string {
	return cmp.Or(text(module, "spec", "releaseName"), module.GetName())
}

// refuses reports whether a cluster-scoped object is the original's own. A copy shares the cluster's CRDs, classes and roles.
func (c *copier) refuses(o object) bool {
	if o.GroupVersionKind() == clusterBindingKind {
		c.bindings = append(c.bindings, nameOf(o))
		return true
	}
	return o.GroupVersionKind() == volumeKind
}

// holdBack drops the keys to the original's backups, and suspends the Modules that would undo a change. It returns all notes.
func (c *copier) holdBack(s *Set) []string {
	s.objects = slices.DeleteFunc(s.objects, func(o object) bool {
		isKey := kindOf(o) == kindRepository || kindOf(o) == kindProfile || kindOf(o) == kindSecret && s.keys[o.GetName()]
		if !isKey || slices.Contains(c.allow, allowRepositories) {
			return false
		}
		c.held[allowRepositories] = append(c.held[allowRepositories], nameOf(o))
		return true
	})
	notes := c.notes
	for _, allowance := range allowances {
		if names := c.held[allowance]; len(names) > 0 {
			notes = append(notes, fmt.Sprintf(holdBackNotes[allowance]+", or make the copy with the option allow=%s", Some(names, 5), allowance))
		}
	}
	if len(c.bindings) > 0 {
		notes = append(notes, "the copy's ServiceAccounts did not get the rights of "+Some(c.bindings, 5)+"; bind them if the copy needs them")
	}
	for _, module := range filter(s.objects, ofKind(kindModule)) {
		if c.modules[module.GetName()] || c.modules[releaseOf(module)] {
			manifests.Mark(module, "annotations", annotationSavedAs, savedChanged)
		}
	}
	return notes
}

// keySecretsOf names the Secrets that a Repository or a Profile reads.
func keySecretsOf(o object) (names []string) {
	if kindOf(o) != kindRepository && kindOf(o) != kindProfile {
		return nil
	}
	eachField(o.Object, func(parent values.Tree, field string) {
		reference, _ := parent[field].(values.Tree)
		if name, named := reference["name"].(string); named && strings.HasPrefix(field, "secret") {
			names = append(names, name)
		}
	})
	return names
}

func suspendJobs(o object) bool {
	suspended, _, _ := unstructured.NestedBool(o.Object, "spec", "suspend")
	if suspended || kindOf(o) != kindCronJob && kindOf(o) != kindJob {
		return false
	}
	set(o, true, "spec", "suspend")
	return true
}
