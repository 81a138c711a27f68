package yamlfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/fieldpath"
	"belay.dev/belay/internal/kube/safeyaml"
)

// Node is an object of any kind as it was written, or a field or item of one.
type Node struct {
	File string
	// Line is the line of the node or, if the node was not written, of its nearest parent that was.
	Line  int
	Path  fieldpath.Path
	node  *yaml.Node
	index index
}

// Remark is a statement about a line of a file.
type Remark struct {
	File string
	Line int
	fieldpath.Flaw
}

func (r Remark) Error() string { return fmt.Sprintf("%s:%d: %s", r.File, r.Line, r.Flaw.Error()) }

// Remarkf makes a remark about the node.
func (n Node) Remarkf(format string, args ...any) Remark {
	return Remark{n.File, n.Line, n.Path.Flawf(format, args...)}
}

// Given reports whether the node was written, and not as null.
func (n Node) Given() bool { return !safeyaml.IsNull(n.node) }

// Empty reports whether the node is not given, or is "", [] or {}.
func (n Node) Empty() bool { return !n.Given() || n.node.Value == "" && len(n.node.Content) == 0 }

// IsMap reports whether the node has fields.
func (n Node) IsMap() bool { return n.Given() && n.node.Kind == yaml.MappingNode }

// IsList reports whether the node has items.
func (n Node) IsList() bool { return n.Given() && n.node.Kind == yaml.SequenceNode }

// Text is a single value as it was written, or nothing.
func (n Node) Text() string { return safeyaml.Text(n.node) }

// Field returns a field of the node, whether or not it was written.
func (n Node) Field(name string) Node {
	below := Node{File: n.File, Line: n.Line, Path: n.Path.Field(name), index: n.index}
	if found := n.index.entry(n.node, name); found.Key != nil {
		below.Line, below.node = found.Key.Line, found.Value
	}
	return below
}

// Keys names the fields of a map, in their order.
func (n Node) Keys() []string {
	var keys []string
	for _, entry := range safeyaml.Pairs(n.node) {
		keys = append(keys, entry.Key.Value)
	}
	return keys
}

// Items returns the items of a list.
func (n Node) Items() []Node {
	if !n.IsList() {
		return nil
	}
	items := make([]Node, len(n.node.Content))
	for i, item := range n.node.Content {
		items[i] = Node{File: n.File, Line: item.Line, Path: n.Path.Item(i, textOf(item, "name")), node: safeyaml.Resolve(item), index: n.index}
	}
	return items
}

// Decode reads the node over what a pointer holds, as kubectl would. It returns the fields that
// the type lacks, each with the nearest name that it has, and what is wrong with the others.
func (n Node) Decode(into any) (unknown, flaws []Remark) {
	if !n.Given() {
		return nil, nil
	}
	converter := &converter{foreign: true}
	data, err := json.Marshal(converter.convert(n.node, reflect.TypeOf(into), n.Path))
	if err == nil && len(converter.flaws) == 0 {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		converter.flaw(n.Path, "%v", err)
	}
	return n.locate(converter.unknown), n.locate(converter.flaws)
}

// JSON is the node as kubectl would read it.
func (n Node) JSON() ([]byte, error) {
	converter := &converter{typed: true, foreign: true}
	data, err := json.Marshal(converter.convert(n.node, freeForm, n.Path))
	return data, cmp.Or(Join(n.locate(converter.flaws)), err)
}

// Unstructured reads an object of any kind as kubectl would.
func (n Node) Unstructured() (*unstructured.Unstructured, error) {
	data, err := n.JSON()
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(data); err != nil {
		return nil, n.Remarkf("this is not an object; give it an apiVersion and a kind")
	}
	return object, nil
}

// Names reports whether a reference is to objects of a kind, as far as that shows without a server.
func Names(ref *v1alpha1.ObjectReference, apiVersion, kind string) bool {
	own := &v1alpha1.ObjectReference{APIVersion: apiVersion, Kind: kind}
	if own.KnownKind() != "" || ref.KnownKind() != "" {
		return own.KnownKind() == ref.KnownKind()
	}
	plural, singular := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, kind))
	group, _ := ref.GroupAndVersion()
	given := strings.ToLower(cmp.Or(ref.Resource, ref.Kind))
	return (group == "" || group == plural.Group) && (given == plural.Resource || given == singular.Resource)
}

func (n Node) locate(flaws []fieldpath.Flaw) []Remark {
	var remarks []Remark
	for _, flaw := range flaws {
		line := n.Line
		if len(flaw.Path) > len(n.Path) {
			line = n.index.lineOf(n.node, flaw.Path[len(n.Path):])
		}
		remarks = append(remarks, Remark{n.File, line, flaw})
	}
	return remarks
}
