// Package yamlfile reads objects from YAML and JSON files, and reports flaws with their file and line.
package yamlfile

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/fieldpath"
	"belay.dev/belay/internal/kube/scheme"
)

// Dialect is how another operator's objects are read as Belay's kinds of the same names. The zero value reads only Belay's own.
type Dialect struct {
	APIVersion string
	// Ignores reports whether a field that Belay lacks has no effect, and may be dropped.
	Ignores func(parent fieldpath.Path, key string) bool
	// IsTyped reports whether a free-form scalar is read as kubectl would read it, and not as text.
	IsTyped func(text string, path fieldpath.Path) bool
}

// Document is one object of a file.
type Document struct {
	File   string
	Kind   scheme.Kind
	Object client.Object
	// Foreign means that it was written in a Dialect.
	Foreign bool
	// Unfinished is the state of an ActionSet that the other operator has taken up and not ended, which Belay must not run.
	Unfinished v1alpha1.State
	node       *yaml.Node
	index      index
}

func (d Document) root() Node {
	return Node{File: d.File, Line: d.node.Line, node: d.node, index: d.index}
}

// Remarks gives flaws of the object their lines.
func (d Document) Remarks(flaws []fieldpath.Flaw) []Remark { return d.root().locate(flaws) }

// Explain turns flaws of the object into one error, a line for each.
func (d Document) Explain(flaws []fieldpath.Flaw) error { return Join(d.Remarks(flaws)) }

// mostListed limits the flaws that are printed for one object.
const mostListed = 100

// Join makes one error of remarks, with the reason Invalid, or none. Of very many, it lists the first.
func Join(remarks []Remark) error {
	if len(remarks) == 0 {
		return nil
	}
	var lines []string
	for _, remark := range remarks[:min(len(remarks), mostListed)] {
		lines = append(lines, remark.Error())
	}
	if more := len(remarks) - mostListed; more > 0 {
		lines = append(lines, fmt.Sprintf("%s: and %d more", remarks[mostListed].File, more))
	}
	return errs.New(errs.Invalid, "%s", strings.Join(lines, "\n"))
}

// Document reads the node as an object of one of Belay's kinds.
func (n Node) Document(dialect Dialect) (Document, []Remark) {
	document := Document{File: n.File, node: n.node, index: n.index}
	document.Foreign = dialect.APIVersion != "" && n.Field("apiVersion").Text() == dialect.APIVersion
	flaws := document.decode(dialect)
	return document, document.Remarks(flaws)
}

func (d *Document) decode(dialect Dialect) []fieldpath.Flaw {
	var flaw *fieldpath.Flaw
	if d.Kind, flaw = kindOf(d.node, d.Foreign); flaw != nil {
		return []fieldpath.Flaw{*flaw}
	}
	d.Object = d.Kind.New()

	converter := &converter{typed: strings.HasPrefix(d.Kind.Kind, "Module") || d.Kind.Kind == "Stack"}
	if d.Foreign {
		converter.dialect = &dialect
	}
	value := converter.convert(d.node, reflect.TypeOf(d.Object), nil)
	if len(converter.flaws) > 0 {
		return converter.flaws
	}
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, d.Object)
	}
	if err != nil {
		return []fieldpath.Flaw{{Message: err.Error()}}
	}
	d.Object.GetObjectKind().SetGroupVersionKind(d.Kind.GroupVersionKind)
	if d.Kind.ClusterScoped() {
		d.Object.SetNamespace("") // kubectl ignores it too, and tools such as Kustomize add one to every object
	}
	return nil
}

func kindOf(node *yaml.Node, foreign bool) (scheme.Kind, *fieldpath.Flaw) {
	name, version := textOf(node, "kind"), textOf(node, "apiVersion")
	kind, found := scheme.Lookup(name)
	var flaw fieldpath.Flaw
	switch {
	case name == "":
		flaw.Message = "this is not an object with a kind; begin with apiVersion: " + v1alpha1.GroupVersion.String() + " and kind: Blueprint"
	case !found:
		var names []string
		for _, kind := range scheme.Kinds {
			names = append(names, kind.Kind)
		}
		flaw = fieldpath.Path{}.Field("kind").Flawf("unknown kind %q; %s", name, errs.Suggest(name, names))
	case version == kind.GroupVersion().String() || foreign:
		return kind, nil
	default:
		flaw = fieldpath.Path{}.Field("apiVersion").Flawf("a %s has apiVersion %s, not %q", kind.Kind, kind.GroupVersion(), version)
	}
	return kind, &flaw
}
