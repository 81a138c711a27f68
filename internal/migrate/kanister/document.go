package kanister

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/fieldpath"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/kube/yamlfile"
)

// Kanister's API group, and the apiVersion that is read.
const (
	Group   = "cr.kanister.io"
	Version = Group + "/v1alpha1"
)

// These are the types of a Profile's Secret that holds more than a key pair.
const (
	AWSSecret   corev1.SecretType = "secrets.kanister.io/aws"
	AzureSecret corev1.SecretType = "secrets.kanister.io/azure"
)

// Kinds are the kinds of Kanister that Belay has too.
var Kinds = []string{"Blueprint", "Profile", "ActionSet"}

// ReadDocument reads a node as an object of one of Belay's kinds, or of Kanister's.
func ReadDocument(node yamlfile.Node) (yamlfile.Document, []yamlfile.Remark) {
	var dialect yamlfile.Dialect
	version, kind := node.Field("apiVersion").Text(), node.Field("kind").Text()
	known, _ := scheme.Lookup(kind)
	shared := slices.Contains(Kinds, known.Kind)
	if shared {
		dialect = yamlfile.Dialect{APIVersion: Version, Ignores: inert, IsTyped: isTyped}
	}
	document, faults := node.Document(dialect)
	flaws := kopiaFlaws(node)
	switch {
	case len(flaws) > 0:
	case shared && strings.HasPrefix(version, Group) && version != Version:
		flaws = append(flaws, fieldpath.Path{}.Field("apiVersion").Flawf("Kanister's %s has apiVersion %s, not %q", known.Kind, Version, version))
	case len(faults) > 0 || !document.Foreign:
		return document, faults
	default:
		flaws = adapt(node, &document)
	}
	return document, document.Remarks(flaws)
}

const noKopia = "Belay has no Kopia; use a Profile of the type s3Compliant, gcs or azure, or a Repository with `kando backup-stream`, " +
	"and keep Kanister for what Kopia holds"

// kopiaFlaws finds where an object needs a Kopia server.
func kopiaFlaws(object yamlfile.Node) []fieldpath.Flaw {
	var needs []yamlfile.Node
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

// isTyped reports whether Kanister got the scalar as a boolean or a number. That leaves out the words of a command, which are
// better taken as they were written.
func isTyped(scalar string, path fieldpath.Path) bool {
	isArg := len(path) > 1 && path[len(path)-2].Field == "args"
	return isArg && slices.Contains([]string{"yes", "no", "on", "off"}, strings.ToLower(scalar)) ||
		slices.ContainsFunc(path, func(step fieldpath.Step) bool { return step.Field == "podOverride" })
}

// adapt makes an object that was read in Kanister's shape one of Belay's.
func adapt(node yamlfile.Node, d *yamlfile.Document) []fieldpath.Flaw {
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
		return readStatus(node.Field("status"), d, object)
	}
	return nil
}

// dropBlank sets an empty reference to nil. Kanister's clients write a reference that is not set with every field empty.
func dropBlank(ref **v1alpha1.ObjectReference) {
	if *ref != nil && **ref == (v1alpha1.ObjectReference{}) {
		*ref = nil
	}
}
