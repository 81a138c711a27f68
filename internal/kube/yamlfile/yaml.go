package yamlfile

import (
	"go.yaml.in/yaml/v3"

	"belay.dev/belay/internal/base/fieldpath"
	"belay.dev/belay/internal/kube/safeyaml"
)

const nullTag = "!!null"

// index remembers the entries of a file's mappings, so that looking up every key of a large one takes linear time.
type index map[*yaml.Node]map[string]safeyaml.Pair

// entry returns the last entry for a key, which is the one to point at if there are two.
func (x index) entry(node *yaml.Node, name string) safeyaml.Pair {
	if node == nil {
		return safeyaml.Pair{}
	}
	if x[node] == nil {
		x[node] = map[string]safeyaml.Pair{}
		for _, pair := range safeyaml.Pairs(node) {
			x[node][pair.Key.Value] = pair
		}
	}
	return x[node][name]
}

// lineOf is the line of a path, or of as much of it as was written.
func (x index) lineOf(node *yaml.Node, path fieldpath.Path) int {
	line := node.Line
	for _, step := range path {
		node = safeyaml.Resolve(node)
		if found := x.entry(node, step.Field); found.Key != nil {
			line = found.Key.Line
			node = found.Value
		} else if step.Field == "" && node.Kind == yaml.SequenceNode && step.Index < len(node.Content) {
			node = node.Content[step.Index]
			line = node.Line
		} else {
			break
		}
	}
	return line
}

// textOf is the single value of a mapping's key, or nothing.
func textOf(node *yaml.Node, key string) string { return safeyaml.Text(safeyaml.Field(node, key)) }
