// Package share lets values that are never changed again use the same memory for their equal parts.
package share

import (
	"hash/maphash"
	"reflect"
	"sync"
	"time"
)

// Pool remembers a bounded number of parts. A part that it has forgotten is only stored once more.
type Pool struct {
	mu    sync.Mutex
	seed  maphash.Seed
	slots []any
}

// NewPool returns a Pool that remembers up to size parts.
func NewPool(size int) *Pool { return &Pool{seed: maphash.MakeSeed(), slots: make([]any, size)} }

// Share replaces the strings, maps, slices and pointers below each pointer by equal ones that the pool has seen before.
// Nothing in those values may be changed afterwards.
func (p *Pool) Share(pointers ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, pointer := range pointers {
		p.visit(reflect.ValueOf(pointer).Elem())
	}
}

// visit returns a hash of a value, or 0 for one that is not worth remembering, as it holds a time.
func (p *Pool) visit(value reflect.Value) uint64 {
	switch kind := value.Kind(); {
	case value.Type() == reflect.TypeFor[time.Time]():
		return boolHash(value.IsZero())
	case value.IsZero():
		return 1
	case kind == reflect.Struct:
		return p.visitAll(value.NumField(), value.Field)
	case !value.CanSet():
		return 0
	case kind == reflect.String:
		return p.replace(value, maphash.String(p.seed, value.String())|1)
	case kind == reflect.Pointer:
		return p.replace(value, p.visit(value.Elem()))
	case kind == reflect.Slice:
		if value.Cap() > value.Len() { // Decoding leaves spare capacity, into which an append would write.
			value.Set(reflect.AppendSlice(reflect.MakeSlice(value.Type(), 0, value.Len()), value))
		}
		return p.replace(value, p.visitAll(value.Len(), value.Index))
	case value.Type() == reflect.TypeFor[map[string]string]():
		var sum uint64
		for entries := value.MapRange(); entries.Next(); {
			sum += maphash.Comparable(p.seed, [2]string{entries.Key().String(), entries.Value().String()})
		}
		return p.replace(value, sum|1)
	case value.CanInt():
		return maphash.Comparable(p.seed, value.Int()) | 1
	default:
		return 3 // replace compares the values themselves, so a poor hash is never wrong.
	}
}

func boolHash(worthRemembering bool) uint64 {
	if worthRemembering {
		return 1
	}
	return 0
}

func (p *Pool) visitAll(count int, part func(int) reflect.Value) uint64 {
	hash, worthRemembering := uint64(1), true
	for i := range count {
		next := p.visit(part(i))
		hash, worthRemembering = maphash.Comparable(p.seed, [2]uint64{hash, next})|1, worthRemembering && next != 0
	}
	return hash * boolHash(worthRemembering)
}

func (p *Pool) replace(value reflect.Value, hash uint64) uint64 {
	if hash == 0 {
		return 0
	}
	// A pointer has the hash of its target, and so needs the type to get a slot of its own.
	slot := &p.slots[maphash.Comparable(p.seed, [2]any{hash, value.Type()})%uint64(len(p.slots))]
	if own := value.Interface(); reflect.DeepEqual(*slot, own) {
		value.Set(reflect.ValueOf(*slot))
	} else {
		*slot = own
	}
	return hash
}
