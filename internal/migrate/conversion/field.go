package conversion

import (
	"slices"
)

// Field is a place in an object, over the places that hold its defaults. Reading a value takes it.
type Field struct {
	book   *Ledger
	layers []*place
}

// Or lays the field over its default. Maps merge key by key; a list or a value comes from the first that has one.
func (f Field) Or(fallback Field) Field {
	return Field{f.book, slices.Concat(f.layers, fallback.layers)}
}

// top is the layer that counts.
func (f Field) top() *place {
	filled := slices.IndexFunc(f.layers, func(p *place) bool { return !p.Empty() })
	if filled < 0 {
		filled = slices.IndexFunc(f.layers, (*place).Given)
	}
	return f.layers[max(filled, 0)]
}

// Given reports whether the field was written, if only as {}.
func (f Field) Given() bool { return f.top().Given() }

// Empty reports whether it holds nothing.
func (f Field) Empty() bool { return f.top().Empty() }

// Get goes down to a field, whether that was written or not.
func (f Field) Get(name string) Field {
	below := Field{book: f.book}
	for _, layer := range f.layers {
		if layer.Given() && !layer.IsMap() {
			f.book.Fail(layer.Remarkf("must be a map of key: value pairs"))
		}
		below.layers = append(below.layers, layer.field(name))
	}
	return below
}

// Items are those of a list.
func (f Field) Items() []Field {
	top := f.top()
	if top.Given() && !top.IsList() {
		f.Failf("must be a list, with a - before each item")
	}
	var items []Field
	for _, item := range top.list() {
		items = append(items, Field{f.book, []*place{item}})
	}
	return items
}

// Peek looks at a single value, and leaves it to be taken.
func (f Field) Peek() string { return f.top().Text() }

// Text takes a single value.
func (f Field) Text() string { return take[string](f) }

// Texts takes a list of them.
func (f Field) Texts() []string { return take[[]string](f) }

// Bool takes true or false.
func (f Field) Bool() bool { return take[bool](f) }

// Int takes a whole number.
func (f Field) Int() int32 { return take[int32](f) }

func take[T any](f Field) (value T) {
	f.book.decode(f.top(), &value)
	return value
}

// Merged takes a structure, with what it leaves out filled in from its defaults.
func Merged[T any](f Field) (value T) {
	for _, layer := range slices.Backward(f.layers) {
		f.book.decode(layer, &value)
	}
	return value
}

func (l *Ledger) decode(from *place, into any) {
	unknown, flaws := from.Decode(into)
	for _, remark := range unknown {
		remark.Message = unknownField + remark.Message
		l.Note(remark)
	}
	l.Fail(flaws...)
	from.taken = true
}

// Notef says how the field has changed in meaning, or what its absence leads to.
func (f Field) Notef(format string, args ...any) { f.book.Note(f.top().Remarkf(format, args...)) }

// Failf says why the field cannot be converted, and what to do.
func (f Field) Failf(format string, args ...any) { f.book.Fail(f.top().Remarkf(format, args...)) }

// Dropf leaves the field out and, unless it is empty, says why and what to do.
func (f Field) Dropf(format string, args ...any) {
	for _, layer := range f.layers {
		if layer.taken = true; !layer.Empty() {
			f.book.Note(layer.Remarkf("not carried over: "+format, args...))
		}
	}
}

// Dismiss leaves it out with no note of its own.
func (f Field) Dismiss() {
	for _, layer := range f.layers {
		layer.taken = true
	}
}
