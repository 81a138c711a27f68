// Package safeyaml bounds what reading YAML or JSON can cost. A short text can expand without limit through
// aliases and merge keys, so every text from a user passes a Budget before a library decodes it.
package safeyaml

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// The limits, which docs/limits.md states. A key counts as a value.
const (
	mostBytes  = 16 << 20
	mostValues = 1_000_000
	deepest    = 100
	// mostMarks limits the entries of one document before it is parsed, since the parser takes 160 bytes for each value.
	mostMarks = 500_000
)

// ErrLimit is in every error about a limit. Such an error quotes nothing of the text.
var ErrLimit = errors.New("it is too large or too deep")

var (
	errBytes  = fmt.Errorf("%w: it holds over %d MiB once it is expanded; repeat less in it, or split it", ErrLimit, mostBytes>>20)
	errValues = fmt.Errorf("%w: it holds over %d keys and values once it is expanded; repeat less in it, or split it", ErrLimit, mostValues)
	errDepth  = fmt.Errorf("%w: it nests over %d levels; look for an anchor that contains itself", ErrLimit, deepest)
	errTags   = fmt.Errorf("%w: a %%TAG directive can expand without limit; remove it", ErrLimit)
	errMarks  = fmt.Errorf("%w: one document has over %d entries; split it", ErrLimit, mostMarks)
)

// Budget adds up texts that are in memory together, as they are with their aliases expanded. The zero value is unused.
// No method takes longer than the length of its text and the limits allow.
type Budget struct {
	bytes, values int
	// Documents counts the documents that CheckStream has seen.
	Documents int
}

func (b *Budget) add(bytes, values, depth int) error {
	b.bytes += bytes
	b.values += values
	switch {
	case depth > deepest:
		return errDepth
	case b.bytes > mostBytes:
		return errBytes
	case b.values > mostValues:
		return errValues
	}
	return nil
}

// addNode counts a node, and follows each alias as a decoder would. The limits end the walk, so it needs no memory of what it has seen.
func (b *Budget) addNode(node *yaml.Node, depth int) error {
	node = Resolve(node)
	if err := b.add(len(node.Value), 1, depth); err != nil {
		return err
	}
	for i, child := range node.Content {
		children := node.Content[i : i+1]
		if node.Kind == yaml.MappingNode && i%2 == 1 && isMerge(node.Content[i-1]) {
			children = mergeSources(child)
			if err := b.add(0, len(children), depth); err != nil {
				return err
			}
			// A mapping that merges itself gains nothing by that.
			children = slices.DeleteFunc(slices.Clone(children), func(source *yaml.Node) bool { return Resolve(source) == node })
		}
		for _, each := range children {
			if err := b.addNode(each, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// AddValue counts a decoded value that is about to be copied.
func (b *Budget) AddValue(value any) error {
	text, _ := value.(string)
	if err := b.add(len(text), 1, 0); err != nil {
		return err
	}
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			if err := cmp.Or(b.AddValue(key), b.AddValue(item)); err != nil {
				return err
			}
		}
	case []any:
		for _, item := range value {
			if err := b.AddValue(item); err != nil {
				return err
			}
		}
	}
	return nil
}

// CheckJSON counts the values of JSON, and its depth. JSON does not expand, so the caller's limit on its length is enough for its bytes.
func (b *Budget) CheckJSON(text []byte) error {
	depth, values, inString := 0, 1, false
	for i := 0; i < len(text) && depth <= deepest; i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case inString:
		case c == '{' || c == '[':
			depth++
			values++
		case c == '}' || c == ']':
			depth--
		case c == ',' || c == ':':
			values++
		}
	}
	return b.add(0, values, depth)
}
