package conversion

import (
	"slices"
)

// Field is a field of an object, layered over the fields that hold its defaults. Reading a value marks it as used.
type Field struct {
	state  *State
	layers []*trackedNode
}

// Or lays the field over its default. Maps merge key by key; a list or a value comes from the first that has one.
func (f Field) Or(fallback Field) Field {
	return Field{f.state, slices.Concat(f.layers, fallback.layers)}
}

// top is the layer that counts.
func (f Field) top() *trackedNode {
	filled := slices.IndexFunc(f.layers, func(p *trackedNode) bool { return !p.Empty() })
	if filled < 0 {
		filled = slices.IndexFunc(f.layers, (*trackedNode).Given)
	}
	return f.layers[max(filled, 0)]
}

// Given reports whether the field was written, if only as {}.
func (f Field) Given() bool { return f.top().Given() }

// Empty reports whether it holds nothing.
func (f Field) Empty() bool { return f.top().Empty() }

// Get returns a field below f, whether or not it was written.
func (f Field) Get(name string) Field {
	below := Field{state: f.state}
	for _, layer := range f.layers {
		if layer.Given() && !layer.IsMap() {
			f.state.Fail(layer.Remarkf("must be a map of key: value pairs"))
		}
		below.layers = append(below.layers, layer.field(name))
	}
	return below
}

// Items returns the items of a list.
func (f Field) Items() []Field {
	top := f.top()
	if top.Given() && !top.IsList() {
		f.Failf("must be a list, with a - before each item")
	}
	var items []Field
	for _, item := range top.list() {
		items = append(items, Field{f.state, []*trackedNode{item}})
	}
	return items
}

// Peek returns a single value, without marking it as used.
func (f Field) Peek() string { return f.top().Text() }

// Text returns a single value, and marks it as used.
func (f Field) Text() string { return take[string](f) }

// Texts returns a list of values, and marks it as used.
func (f Field) Texts() []string { return take[[]string](f) }

// Bool returns true or false, and marks the field as used.
func (f Field) Bool() bool { return take[bool](f) }

// Int returns a whole number, and marks the field as used.
func (f Field) Int() int32 { return take[int32](f) }

func take[T any](f Field) (value T) {
	f.state.decode(f.top(), &value)
	return value
}

// Merged returns a structure, with what it leaves out filled in from its defaults, and marks it as used.
func Merged[T any](f Field) (value T) {
	for _, layer := range slices.Backward(f.layers) {
		f.state.decode(layer, &value)
	}
	return value
}

func (s *State) decode(from *trackedNode, into any) {
	unknown, flaws := from.Decode(into)
	for _, remark := range unknown {
		remark.Message = unknownField + remark.Message
		s.Note(remark)
	}
	s.Fail(flaws...)
	from.used = true
}

// Notef says how the field has changed in meaning, or what its absence leads to.
func (f Field) Notef(format string, args ...any) { f.state.Note(f.top().Remarkf(format, args...)) }

// Failf says why the field cannot be converted, and what to do.
func (f Field) Failf(format string, args ...any) { f.state.Fail(f.top().Remarkf(format, args...)) }

// Dropf leaves the field out and, unless it is empty, says why and what to do.
func (f Field) Dropf(format string, args ...any) {
	for _, layer := range f.layers {
		layer.used = true
		if !layer.Empty() {
			f.state.Note(layer.Remarkf(NotCarried+": "+format, args...))
		}
	}
}

// Dismiss leaves the field out, with no note of its own.
func (f Field) Dismiss() {
	for _, layer := range f.layers {
		layer.used = true
	}
}
