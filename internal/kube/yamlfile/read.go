package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"belay.dev/belay/internal/kube/safeyaml"
)

const largestFile = 16 << 20

// Extensions are the extensions of the files that are read from a directory.
var Extensions = []string{".yaml", ".yml", ".json"}

// ReadNodes reads the objects, of any kind, of a file, the files of a directory, or with "-" standard input.
func ReadNodes(path string, stdin io.Reader) ([]Node, error) {
	if path == "-" {
		return ParseNodes("standard input", stdin)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return readFile(new(safeyaml.Budget), path)
	}
	var objects []Node
	var errs []error
	var budget safeyaml.Budget
	for _, entry := range entries {
		if !entry.IsDir() && slices.Contains(Extensions, strings.ToLower(filepath.Ext(entry.Name()))) {
			found, err := readFile(&budget, filepath.Join(path, entry.Name()))
			objects = append(objects, found...)
			errs = append(errs, err)
			if errors.Is(err, safeyaml.ErrLimit) {
				break
			}
		}
	}
	return objects, errors.Join(errs...)
}

func readFile(budget *safeyaml.Budget, path string) ([]Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w; check the path", err)
	}
	defer file.Close()
	return parseNodes(budget, path, file)
}

// ParseNodes reads the objects of one file, in UTF-8 or, after a byte order mark, UTF-16.
func ParseNodes(file string, in io.Reader) ([]Node, error) {
	return parseNodes(new(safeyaml.Budget), file, in)
}

func parseNodes(budget *safeyaml.Budget, file string, in io.Reader) ([]Node, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), largestFile+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if len(data) > largestFile {
		return nil, fmt.Errorf("%s is larger than %d MiB; split it", file, largestFile>>20)
	}
	var objects []Node
	entries := index{}
	for root, err := range budget.Nodes(asYAML(data)) {
		switch {
		case errors.Is(err, safeyaml.ErrLimit) && root != nil:
			return nil, fmt.Errorf("%s:%d: %w", file, root.Line, err)
		case errors.Is(err, safeyaml.ErrLimit):
			return nil, fmt.Errorf("%s: %w", file, err)
		case err != nil:
			return nil, syntaxError(file, data, err)
		}
		// Of two files that were joined, only the second would be read.
		if key := safeyaml.RepeatedKey(root); key != nil {
			return nil, fmt.Errorf("%s:%d: %s: the key is given twice; keep one, or put a line of --- between two objects", file, key.Line, key.Value)
		}
		for _, node := range objectsIn(root) {
			objects = append(objects, Node{File: file, Line: node.Line, node: safeyaml.Resolve(node), index: entries})
		}
	}
	return objects, nil
}

func objectsIn(node *yaml.Node) []*yaml.Node {
	if node.Tag == nullTag {
		return nil
	}
	if items := safeyaml.Field(node, "items"); items != nil && strings.HasSuffix(textOf(node, "kind"), "List") {
		return items.Content
	}
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

var (
	yamlLine      = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	leadingTab    = regexp.MustCompile(`(?m)^ *\t`)
	jsonOnlyForms = regexp.MustCompile(`\\\\|\\/|\\u[dD][89abAB]..\\u....`)
)

// asYAML rewrites the little of JSON that is not YAML too, and keeps the lines as they are.
func asYAML(data []byte) []byte {
	documents, isJSON := separate(data)
	if !isJSON {
		return data
	}
	return jsonOnlyForms.ReplaceAllFunc(bytes.ReplaceAll(documents, []byte("\t"), []byte(" ")), func(escape []byte) []byte {
		var literal string
		if escape[1] == '\\' || json.Unmarshal([]byte(`"`+string(escape)+`"`), &literal) != nil {
			return escape
		}
		return []byte(literal)
	})
}

// separate puts YAML's mark between JSON values that follow one another, as jq prints them.
func separate(data []byte) (documents []byte, isJSON bool) {
	for decoder, done := json.NewDecoder(bytes.NewReader(data)), 0; ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil || value[0] != '{' && value[0] != '[' {
			return documents, errors.Is(err, io.EOF)
		}
		end := int(decoder.InputOffset())
		breaks := bytes.Count(data[done:end-len(value)], []byte("\n"))
		if done > 0 {
			documents = append(documents, strings.Repeat("\n", max(breaks, 1))+"--- "...)
		} else {
			documents = bytes.Repeat([]byte("\n"), breaks)
		}
		documents = append(documents, value...)
		done = end
	}
}

// pasteMarks are what copying from a web page leaves in a file, and a parser describes poorly.
var pasteMarks = []struct {
	mark  *regexp.Regexp
	cause string
}{
	{regexp.MustCompile("(?m)^```"), "a Markdown fence is not YAML; remove the lines with ```"},
	{regexp.MustCompile(`(?m)(^ *|[:-])\x{a0}`), "a no-break space stands where YAML needs a plain one; type the line again"},
	{regexp.MustCompile(`(?m)^ *schedule: +(@|\*[ /])`), "YAML gives a leading @ or * a meaning of its own; put the schedule in quotes"},
}

func syntaxError(file string, data []byte, err error) error {
	at := func(offset int, cause string) error {
		return fmt.Errorf("%s:%d: %s", file, 1+bytes.Count(data[:offset], []byte("\n")), cause)
	}
	for _, paste := range pasteMarks {
		if found := paste.mark.FindIndex(data); found != nil {
			return at(found[0], paste.cause)
		}
	}
	if tab := leadingTab.FindIndex(data); tab != nil && (strings.Contains(err.Error(), "tab") || strings.Contains(err.Error(), "cannot start any token")) {
		return at(tab[0], "a tab indents this line; YAML needs spaces")
	}
	if match := yamlLine.FindStringSubmatch(err.Error()); match != nil && match[1] != "" {
		file += ":" + match[1]
	}
	return fmt.Errorf("%s: not valid YAML: %s", file, yamlLine.ReplaceAllString(err.Error(), ""))
}
