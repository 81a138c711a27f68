// Package values works on the free-form trees that charts and manifests take.
package values

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"belay.dev/belay/internal/kube/safeyaml"
)

// Tree is a YAML mapping.
type Tree = map[string]any

// mostDocuments bounds a values file, since Helm copies all that it has read for each document.
const mostDocuments = 100

// Check tests a values file against the limits, before Helm reads it.
func Check(budget *safeyaml.Budget, text []byte) error {
	before := budget.Documents
	if err := budget.CheckStream(text); err != nil {
		return err
	}
	if budget.Documents-before > mostDocuments {
		return fmt.Errorf("%w: it has over %d documents; merge them", safeyaml.ErrLimit, mostDocuments)
	}
	return nil
}

// Parse reads YAML or JSON as Helm reads a values file.
func Parse(budget *safeyaml.Budget, text []byte) (Tree, error) {
	if err := Check(budget, text); err != nil {
		return nil, err
	}
	return loader.LoadValues(bytes.NewReader(text))
}

// Of reads a field of a spec, which the API has made sure is a mapping. It is JSON of a bounded length, so it cannot expand.
func Of(field *apiextensionsv1.JSON) Tree {
	if field != nil {
		if tree, err := loader.LoadValues(bytes.NewReader(field.Raw)); err == nil {
			return tree
		}
	}
	return Tree{}
}

// Merge lays one tree over another.
func Merge(under, over Tree) Tree { return loader.MergeMaps(under, over) }

func keys(path string) []string {
	parts := strings.Split(strings.ReplaceAll(path, `\.`, "\x00"), ".")
	for i := range parts {
		parts[i] = strings.ReplaceAll(parts[i], "\x00", ".")
	}
	return parts
}

// At returns a tree with one value, at a path such as database.host.
func At(path string, value any) (Tree, error) {
	var tree Tree
	for _, key := range slices.Backward(keys(path)) {
		if key == "" || strings.ContainsAny(key, "[]") {
			return nil, fmt.Errorf("the targetPath %q is not valid; write keys with dots between them, and no list index", path)
		}
		tree = Tree{key: value}
		value = tree
	}
	return tree, nil
}

// Find returns the value at a path.
func Find(tree Tree, path string) (value any, found bool) {
	for _, key := range keys(path) {
		if value, found = tree[key]; !found {
			return nil, false
		}
		tree, _ = value.(Tree)
	}
	return value, true
}

// Strings lists the strings in a value.
func Strings(value any) (found []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case []any:
		for _, item := range value {
			found = append(found, Strings(item)...)
		}
	case Tree:
		for _, item := range value {
			found = append(found, Strings(item)...)
		}
	}
	return found
}
