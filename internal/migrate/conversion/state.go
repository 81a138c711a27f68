// Package conversion tracks a conversion: which fields were used, and what was made of them. Each field that no conversion has used gets
// a note, so a field that nobody thought of cannot vanish.
package conversion

import (
	"cmp"
	"maps"
	"slices"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/yamlfile"
)

// These mark the notes about a field and about an object that the result lacks.
const (
	NotCarried = "not carried over"
	PassedOver = "is passed over"
)

// State is the state of one conversion.
type State struct {
	namespace     string
	opened        map[identity]*trackedNode
	made          []product
	notes, faults []yamlfile.Remark
}

// New begins a conversion. namespace, if set, is for objects that name none.
func New(namespace string) *State {
	return &State{namespace: namespace, opened: map[identity]*trackedNode{}}
}

// Note records something that the user has to know.
func (s *State) Note(remark yamlfile.Remark) { s.notes = append(s.notes, remark) }

// Fail records why the conversion has no result.
func (s *State) Fail(remarks ...yamlfile.Remark) { s.faults = append(s.faults, remarks...) }

// Err returns an error with a line for each failure, or nil.
func (s *State) Err() error { return yamlfile.Join(inOrder(s.faults)) }

// Notes returns the notes that were recorded, and one for each field that was not used.
func (s *State) Notes() []yamlfile.Remark {
	notes := slices.Clone(s.notes)
	for _, object := range s.opened {
		notes = append(notes, object.leftOver()...)
	}
	return inOrder(notes)
}

// inOrder sorts remarks and drops repeats, which come from defaults that several parts of an object share.
func inOrder(remarks []yamlfile.Remark) []yamlfile.Remark {
	compare := func(a, b yamlfile.Remark) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Flaw.Error(), b.Flaw.Error()))
	}
	return slices.CompactFunc(slices.SortedFunc(slices.Values(remarks), compare), func(a, b yamlfile.Remark) bool { return compare(a, b) == 0 })
}

// trackedNode is a node, with what the conversion has read of it.
type trackedNode struct {
	yamlfile.Node
	used bool
	// asked holds the fields that were looked for, which are thus known even where they are not used.
	asked map[string]*trackedNode
	items []*trackedNode
}

func (p *trackedNode) field(name string) *trackedNode {
	if p.asked == nil {
		p.asked = map[string]*trackedNode{}
	}
	if p.asked[name] == nil {
		p.asked[name] = &trackedNode{Node: p.Field(name)}
	}
	return p.asked[name]
}

func (p *trackedNode) list() []*trackedNode {
	if p.items == nil {
		for _, item := range p.Items() {
			p.items = append(p.items, &trackedNode{Node: item})
		}
	}
	return p.items
}

const unknownField = NotCarried + ": the import does not know this field; "

func (p *trackedNode) leftOver() []yamlfile.Remark {
	if p.used || p.Empty() {
		return nil
	}
	if p.asked == nil && p.items == nil {
		return []yamlfile.Remark{p.Remarkf(NotCarried + ": nothing in the result uses it; if it mattered, add its like to the output")}
	}
	var notes []yamlfile.Remark
	for _, item := range p.items {
		notes = append(notes, item.leftOver()...)
	}
	for _, key := range p.Keys() {
		if below := p.asked[key]; below != nil {
			notes = append(notes, below.leftOver()...)
		} else {
			notes = append(notes, p.Field(key).Remarkf("%s%s", unknownField, errs.Suggest(key, slices.Collect(maps.Keys(p.asked)))))
		}
	}
	return notes
}
