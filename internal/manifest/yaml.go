package manifest

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"belay.dev/belay/internal/fieldpath"
)

const (
	nullTag  = "!!null"
	mergeTag = "!!merge"
)

type pair struct{ key, value *yaml.Node }

func resolve(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// pairs lists a mapping's own entries, and then those merged in with << that it does not override.
func pairs(node *yaml.Node) []pair { return mergePairs(node, map[*yaml.Node]bool{}) }

// mergePairs visits each mapping once, since anchors can merge themselves, or each other many times over.
func mergePairs(node *yaml.Node, visited map[*yaml.Node]bool) []pair {
	if node = resolve(node); node == nil || node.Kind != yaml.MappingNode || visited[node] {
		return nil
	}
	visited[node] = true
	var own, merged []pair
	for entry := range slices.Chunk(node.Content, 2) {
		key, value := entry[0], resolve(entry[1])
		switch {
		case key.Tag != mergeTag:
			own = append(own, pair{resolve(key), value})
		case value.Kind == yaml.SequenceNode:
			for _, source := range value.Content {
				merged = append(merged, mergePairs(source, visited)...)
			}
		default:
			merged = append(merged, mergePairs(value, visited)...)
		}
	}
	for _, entry := range merged {
		if !slices.ContainsFunc(own, func(p pair) bool { return p.key.Value == entry.key.Value }) {
			own = append(own, entry)
		}
	}
	return own
}

// repeatedKey is the first that a mapping has twice, or nil.
func repeatedKey(node *yaml.Node) *yaml.Node {
	seen := map[string]bool{}
	for _, entry := range pairs(node) {
		if seen[entry.key.Value] {
			return entry.key
		}
		seen[entry.key.Value] = entry.key.Kind == yaml.ScalarNode
	}
	return nil
}

// entry returns the last entry for a key, which is the one to point at if there are two.
func entry(node *yaml.Node, name string) pair {
	for _, entry := range slices.Backward(pairs(node)) {
		if entry.key.Value == name {
			return entry
		}
	}
	return pair{}
}

func child(node *yaml.Node, name string) *yaml.Node { return entry(node, name).value }

func text(node *yaml.Node) string {
	if node == nil {
		return ""
	}
	return node.Value
}

// lineOf is the line of a path, or of as much of it as was written.
func lineOf(node *yaml.Node, path fieldpath.Path) int {
	line := node.Line
	for _, step := range path {
		node = resolve(node)
		if found := entry(node, step.Field); found.key != nil {
			line, node = found.key.Line, found.value
		} else if step.Field == "" && node.Kind == yaml.SequenceNode && step.Index < len(node.Content) {
			node = node.Content[step.Index]
			line = node.Line
		} else {
			break
		}
	}
	return line
}
