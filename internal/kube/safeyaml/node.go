package safeyaml

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// Pair is an entry of a mapping, with aliases resolved.
type Pair struct{ Key, Value *yaml.Node }

// Resolve follows an alias. Any other node, and nil, stays as it is.
func Resolve(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isMerge(key *yaml.Node) bool { return key.Tag == "!!merge" }

func mergeSources(value *yaml.Node) []*yaml.Node {
	if list := Resolve(value); list.Kind == yaml.SequenceNode {
		return list.Content
	}
	return []*yaml.Node{value}
}

// Pairs lists a mapping's own entries, and then those merged in with << that it does not override. Any other node has none.
func Pairs(node *yaml.Node) []Pair {
	pairs, sources := split(node)
	if len(sources) == 0 {
		return pairs
	}
	taken := map[string]bool{}
	visited := map[*yaml.Node]bool{Resolve(node): true}
	for _, pair := range pairs {
		taken[pair.Key.Value] = true
	}
	var merge func(sources []*yaml.Node)
	merge = func(sources []*yaml.Node) {
		for _, source := range sources {
			source = Resolve(source)
			if visited[source] {
				continue
			}
			visited[source] = true
			own, more := split(source)
			for _, pair := range own {
				if !taken[pair.Key.Value] {
					pairs = append(pairs, pair)
					taken[pair.Key.Value] = true
				}
			}
			merge(more)
		}
	}
	merge(sources)
	return pairs
}

// split separates a mapping's own entries from the nodes that it merges in.
func split(node *yaml.Node) (own []Pair, sources []*yaml.Node) {
	node = Resolve(node)
	if node == nil || node.Kind != yaml.MappingNode {
		return nil, nil
	}
	for entry := range slices.Chunk(node.Content, 2) {
		if isMerge(entry[0]) {
			sources = append(sources, mergeSources(entry[1])...)
		} else {
			own = append(own, Pair{Resolve(entry[0]), Resolve(entry[1])})
		}
	}
	return own, sources
}

// Field is the value of a mapping's key, or nil. Of two equal keys, the last counts.
func Field(node *yaml.Node, key string) *yaml.Node {
	for _, pair := range slices.Backward(Pairs(node)) {
		if pair.Key.Value == key {
			return pair.Value
		}
	}
	return nil
}

// Items returns the items of a list, with aliases resolved. Any other node has none.
func Items(node *yaml.Node) []*yaml.Node {
	node = Resolve(node)
	if node == nil || node.Kind != yaml.SequenceNode {
		return nil
	}
	items := make([]*yaml.Node, len(node.Content))
	for i, item := range node.Content {
		items[i] = Resolve(item)
	}
	return items
}

// IsNull reports whether a node is missing, or was written as null.
func IsNull(node *yaml.Node) bool { return node == nil || Resolve(node).Tag == "!!null" }

// Text is a single value as it was written. It is empty for null and for any other node.
func Text(node *yaml.Node) string {
	if IsNull(node) {
		return ""
	}
	return Resolve(node).Value
}

// RepeatedKey is the first key that a mapping has twice, or nil.
func RepeatedKey(node *yaml.Node) *yaml.Node {
	seen := map[string]bool{}
	for _, pair := range Pairs(node) {
		if seen[pair.Key.Value] {
			return pair.Key
		}
		seen[pair.Key.Value] = pair.Key.Kind == yaml.ScalarNode
	}
	return nil
}
