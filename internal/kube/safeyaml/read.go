package safeyaml

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// Nodes parses the documents of a text, and ends after an error. An error about a limit comes with the document's node, if it has one.
// Read the nodes with Pairs and Field: Node.Decode compares each key of a mapping with every other.
func (b *Budget) Nodes(text []byte) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		// The parsers read UTF-16 after a byte order mark, so the limits have to see it decoded.
		plain, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
		if err == nil {
			err = checkMarks(plain)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		for decoder := yaml.NewDecoder(bytes.NewReader(plain)); ; {
			var document yaml.Node
			if err := decoder.Decode(&document); err != nil {
				if !errors.Is(err, io.EOF) {
					yield(nil, err)
				}
				return
			}
			root := document.Content[0]
			if err := b.addNode(root, 0); !yield(root, err) || err != nil {
				return
			}
		}
	}
}

// Parse returns the first document of a text, or nil if it has none.
func (b *Budget) Parse(text []byte) (*yaml.Node, error) {
	for root, err := range b.Nodes(text) {
		return root, err
	}
	return nil, nil
}

// Check measures the first document of a text. Call it before a library decodes that document, as sigs.k8s.io/yaml does.
func (b *Budget) Check(text []byte) error {
	if json.Valid(text) {
		return b.CheckJSON(text)
	}
	_, err := b.Parse(text)
	// The library has another parser, and describes a mistake itself. But what could not be measured must have no aliases.
	if mayHaveAliases := bytes.ContainsRune(text, '&') && bytes.ContainsRune(text, '*'); errors.Is(err, ErrLimit) || mayHaveAliases {
		return err
	}
	return nil
}

// CheckStream measures all documents of a text. Call it before a library decodes them as kubectl and Helm do: YAML between lines of ---,
// or JSON objects one after another.
func (b *Budget) CheckStream(text []byte) error {
	reader := utilyaml.NewYAMLReader(bufio.NewReader(io.MultiReader(bytes.NewReader(text), strings.NewReader("\n"))))
	for number := 1; ; number++ {
		document, err := reader.Read()
		if err != nil {
			return nil //nolint:nilerr // this is the end, or a bad separator at which the library stops too
		}
		b.Documents++
		objects := leadingObjects(document)
		if err = b.CheckJSON(document[:objects]); err == nil && len(bytes.TrimSpace(document[objects:])) > 0 {
			err = b.Check(document[objects:])
		}
		if err != nil {
			return fmt.Errorf("document %d: %w", number, err)
		}
	}
}

// leadingObjects is the length of the JSON objects that a text begins with.
func leadingObjects(text []byte) (length int) {
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; length = int(decoder.InputOffset()) {
		var value json.RawMessage
		if decoder.Decode(&value) != nil || value[0] != '{' {
			return length
		}
	}
}

// checkMarks counts, in each document, the characters that can begin an entry. Each stands for two values at most.
func checkMarks(text []byte) error {
	marks := 0
	for i, c := range text {
		switch c {
		case ',', '[', '{', '?':
			marks++
		case ':', '-':
			if endsToken(text, i+1) {
				marks++
			}
		case '%':
			// The parser itself repeats the directive's prefix for each tag.
			if bytes.HasPrefix(text[i:], []byte("%TAG")) && (i == 0 || text[i-1] == '\n' || text[i-1] == '\r' || text[i-1] >= 0x80) {
				return errTags
			}
		case '\n':
			if bytes.HasPrefix(text[i+1:], []byte("---")) && i+4 < len(text) && strings.IndexByte(" \r\n", text[i+4]) >= 0 {
				marks = 0
			}
		}
		if marks > mostMarks {
			return errMarks
		}
	}
	return nil
}

// endsToken reports whether there may be a blank or a line break at an offset. Some of YAML's line breaks are not ASCII.
func endsToken(text []byte, offset int) bool {
	return offset == len(text) || text[offset] <= ' ' || text[offset] >= 0x80
}
