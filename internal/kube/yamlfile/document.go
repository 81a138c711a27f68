// Package yamlfile reads objects from YAML and JSON files, and reports flaws with their file and line.
package yamlfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/fieldpath"
	"belay.dev/belay/internal/kube/scheme"
)

// K8upGroup is the API group of K8up's objects.
const K8upGroup = "k8up.io"

// Document is one object of a file.
type Document struct {
	File   string
	Kind   scheme.Kind
	Object client.Object
	// Kanister means that it was written with Kanister's apiVersion.
	Kanister bool
	// Unfinished is the state of an ActionSet that Kanister has taken up and not ended, which Belay must not run.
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

// Join makes one error of remarks, or none. Of very many, it lists the first.
func Join(remarks []Remark) error {
	var errs []error
	for _, remark := range remarks[:min(len(remarks), mostListed)] {
		errs = append(errs, remark)
	}
	if more := len(remarks) - mostListed; more > 0 {
		errs = append(errs, fmt.Errorf("%s: and %d more", remarks[mostListed].File, more))
	}
	return errors.Join(errs...)
}

// Read reads a file, the files of a directory, or with "-" standard input.
func Read(path string, stdin io.Reader) ([]Document, error) { return Decode(ReadNodes(path, stdin)) }

// Parse reads the objects of one file.
func Parse(file string, in io.Reader) ([]Document, error) { return Decode(ParseNodes(file, in)) }

// Decode takes the outcome of reading nodes, and gives the objects that have no fault.
func Decode(objects []Node, err error) ([]Document, error) {
	var documents []Document
	errs := []error{err}
	for _, object := range objects {
		document, faults := object.Document()
		errs = append(errs, Join(faults))
		if len(faults) == 0 {
			documents = append(documents, document)
		}
	}
	return documents, errors.Join(errs...)
}

// Document reads the node as an object of one of Belay's kinds, or of Kanister's.
func (n Node) Document() (Document, []Remark) {
	document := Document{File: n.File, node: n.node, index: n.index, Kanister: n.Field("apiVersion").Text() == KanisterVersion}
	flaws := kopiaFlaws(n)
	if len(flaws) == 0 {
		flaws = document.decode()
	}
	if len(flaws) == 0 && document.Kanister {
		flaws = document.fromKanister()
	}
	return document, document.Remarks(flaws)
}

func (d *Document) decode() []fieldpath.Flaw {
	var flaw *fieldpath.Flaw
	if d.Kind, flaw = kindOf(d.node); flaw != nil {
		return []fieldpath.Flaw{*flaw}
	}
	d.Object = d.Kind.New()

	converter := &converter{typed: strings.HasPrefix(d.Kind.Kind, "Module") || d.Kind.Kind == "Stack", kanister: d.Kanister}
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
	return nil
}

func kindOf(node *yaml.Node) (scheme.Kind, *fieldpath.Flaw) {
	name, version := textOf(node, "kind"), textOf(node, "apiVersion")
	kind, found := scheme.Lookup(name)
	var flaw fieldpath.Flaw
	switch {
	case name == "":
		flaw.Message = "this is not an object with a kind; begin with apiVersion: " + v1alpha1.GroupVersion.String() + " and kind: Blueprint"
	case strings.HasPrefix(version, K8upGroup+"/"):
		flaw = fieldpath.Path{}.Field("apiVersion").Flawf("this %s is K8up's; convert it with `belay import -f`", name)
	case !found:
		var names []string
		for _, kind := range scheme.Kinds {
			names = append(names, kind.Kind)
		}
		flaw = fieldpath.Path{}.Field("kind").Flawf("unknown kind %q; %s", name, errs.Suggest(name, names))
	case version == kind.GroupVersion().String() || version == KanisterVersion && slices.Contains(KanisterKinds, kind.Kind):
		return kind, nil
	case strings.HasPrefix(version, KanisterGroup) && slices.Contains(KanisterKinds, kind.Kind):
		flaw = fieldpath.Path{}.Field("apiVersion").Flawf("Kanister's %s has apiVersion %s, not %q", kind.Kind, KanisterVersion, version)
	default:
		flaw = fieldpath.Path{}.Field("apiVersion").Flawf("a %s has apiVersion %s, not %q", kind.Kind, kind.GroupVersion(), version)
	}
	return kind, &flaw
}
