package yamlfile

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/fieldpath"
)

// Kanister's API group, and the apiVersion that is read.
const (
	KanisterGroup   = "cr.kanister.io"
	KanisterVersion = KanisterGroup + "/v1alpha1"
)

// KanisterKinds are the kinds of Kanister that Belay has too.
var KanisterKinds = []string{"Blueprint", "Profile", "ActionSet"}

const noKopia = "Belay has no Kopia; use a Profile of the type s3Compliant, gcs or azure, or a Repository with `kando backup-stream`, " +
	"and keep Kanister for what Kopia holds"

// kopiaFlaws finds where an object needs a Kopia server.
func kopiaFlaws(object Node) []fieldpath.Flaw {
	var needs []Node
	switch object.Field("kind").Text() {
	case "RepositoryServer":
		needs = append(needs, object.Field("kind"))
	case "Profile":
		for _, part := range []string{"location", "credential"} {
			if kind := object.Field(part).Field("type"); kind.Text() == v1alpha1.Kopia {
				needs = append(needs, kind)
			}
		}
	case "ActionSet":
		for _, action := range object.Field("spec").Field("actions").Items() {
			if server := action.Field("repositoryServer"); !server.Empty() && (!server.IsMap() || !server.Field("name").Empty()) {
				needs = append(needs, server)
			}
		}
	}
	if len(needs) == 0 {
		return nil
	}
	return []fieldpath.Flaw{needs[0].Path.Flawf("%s", noKopia)}
}

// inert reports whether a field that Belay lacks has no effect in Kanister either, once kopiaFlaws has found none.
func inert(parent fieldpath.Path, key string) bool {
	if len(parent) == 0 {
		return false
	}
	return slices.Contains(map[string][]string{
		"actions":    {"type", "description", "comment"},
		"spec":       {"preferredVersion", "repositoryServer"},
		"credential": {"kopiaServerSecret"},
		"metadata":   {"clusterName"},
	}[parent[0].Field], key)
}

// typedInKanister reports whether Kanister got the scalar as a boolean or a number. That leaves out the words of a command, which are
// better taken as they were written.
func typedInKanister(scalar *yaml.Node, path fieldpath.Path) bool {
	isArg := len(path) > 1 && path[len(path)-2].Field == "args"
	return isArg && slices.Contains([]string{"yes", "no", "on", "off"}, strings.ToLower(scalar.Value)) ||
		slices.ContainsFunc(path, func(step fieldpath.Step) bool { return step.Field == "podOverride" })
}

// fromKanister makes an object that was read in Kanister's shape one of Belay's.
func (d *Document) fromKanister() []fieldpath.Flaw {
	// These tie the old object to controllers that know nothing of the new one.
	d.Object.SetOwnerReferences(nil)
	d.Object.SetFinalizers(nil)
	delete(d.Object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	switch object := d.Object.(type) {
	case *v1alpha1.Blueprint:
		for _, action := range object.Actions {
			for i := range action.Phases {
				if action.Phases[i].Name == "" {
					action.Phases[i].Name = fmt.Sprintf("phase-%d", i+1)
				}
			}
		}
	case *v1alpha1.Profile:
		dropBlank(&object.Credential.Secret)
		if pair := object.Credential.KeyPair; pair != nil && *pair == (v1alpha1.KeyPair{}) {
			object.Credential.KeyPair = nil
		}
	case *v1alpha1.ActionSet:
		for i := range object.Spec.Actions {
			dropBlank(&object.Spec.Actions[i].Object)
			dropBlank(&object.Spec.Actions[i].Profile)
		}
		return d.readStatus(object)
	}
	return nil
}

// dropBlank sets an empty reference to nil. Kanister's clients write a reference that is not set with every field empty.
func dropBlank(ref **v1alpha1.ObjectReference) {
	if *ref != nil && **ref == (v1alpha1.ObjectReference{}) {
		*ref = nil
	}
}
