package objects

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/values"
)

// mover points at a new namespace all that pointed at the old, so that a copy neither reaches
// the original's things nor is open to the original's accounts.
type mover struct {
	from, to string
	inText   []*regexp.Regexp
	// services has the names of the namespace's Services.
	services map[string]bool
}

func newMover(from, to string) mover {
	return mover{from: from, to: to, inText: textPatterns(from), services: map[string]bool{}}
}

// MoveLabels returns the labels of the namespace from, as its copy to should have them. A label that
// repeats the name would otherwise have the policies that select the original select the copy too.
func MoveLabels(labels map[string]string, from, to string) map[string]string {
	moved := maps.Clone(labels)
	for key, value := range labels {
		if value == from && !strings.HasPrefix(key, "pod-security.kubernetes.io/") {
			moved[key] = to
		}
	}
	return moved
}

// move changes an object in place. It returns notes for whoever runs the restore.
func (m mover) move(o object) (notes []string, err error) {
	if name, own := strings.CutPrefix(o.GetAnnotations()[v1alpha1.AnnotationModule], m.from+"/"); own {
		manifests.Mark(o, "annotations", v1alpha1.AnnotationModule, m.to+"/"+name)
	}
	m.tree(o.Object)
	if kindOf(o) != kindSecret {
		return nil, nil
	}
	data, _ := o.Object["data"].(values.Tree)
	for _, key := range slices.Sorted(maps.Keys(data)) {
		encoded, _ := data[key].(string)
		content, err := base64.StdEncoding.DecodeString(encoded)
		switch {
		case err != nil:
			continue
		case isRevision(o) && key == "release":
			if content, err = m.revision(content); err != nil {
				return nil, fmt.Errorf("%s is not a release that Helm could read: %w", nameOf(o), err)
			}
		case utf8.Valid(content):
			kept := m.withoutTokens(string(content))
			if len(kept) != len(content) {
				notes = append(notes,
					fmt.Sprintf("%s in %s had a token of a service account of %s, which the copy does not get; "+
						"put in one from `kubectl create token -n %s`", key, nameOf(o), m.from, m.to))
			}
			content = []byte(m.text(kept))
		}
		data[key] = base64.StdEncoding.EncodeToString(content)
	}
	return notes, nil
}

// tree moves every reference at or below a node of an object.
func (m mover) tree(node any) any {
	switch node := node.(type) {
	case values.Tree:
		for key, value := range node {
			if holdsNamespaces(node, key) {
				value = m.names(value)
			}
			node[key] = m.tree(value)
		}
	case []any:
		for i, item := range node {
			node[i] = m.tree(item)
		}
	case string:
		return m.text(node)
	}
	return node
}

// holdsNamespaces reports whether a field names or selects namespaces.
func holdsNamespaces(parent values.Tree, field string) bool {
	switch field {
	case "name":
		kind, _ := parent["kind"].(string)
		reference := &v1alpha1.ObjectReference{Kind: kind}
		return reference.KnownKind() == v1alpha1.KindNamespace || reference.KnownKind() == v1alpha1.KindObjects
	case "values": // of a label selector's expression
		label, _ := parent["key"].(string)
		return isNamespaceKey(label)
	case "resourceNames": // of a Role's rule
		resources, _ := parent["resources"].([]any)
		return slices.Equal(resources, []any{"namespaces"})
	}
	if _, isMap := parent[field].(values.Tree); isMap {
		return strings.HasSuffix(strings.ToLower(field), "namespaceselector")
	}
	return isNamespaceKey(field)
}

func isNamespaceKey(key string) bool {
	key = strings.ToLower(key)
	return strings.HasSuffix(key, "namespace") || strings.HasSuffix(key, "namespaces") || strings.HasSuffix(key, corev1.LabelMetadataName)
}

// names replaces the old name wherever it is a whole value: alone, in a list, or in a label selector.
func (m mover) names(node any) any {
	switch node := node.(type) {
	case values.Tree:
		for key, value := range node {
			if key != "key" { // a label's key stays as it is
				node[key] = m.names(value)
			}
		}
	case []any:
		for i, item := range node {
			node[i] = m.names(item)
		}
	case string:
		if node == m.from {
			return m.to
		}
	}
	return node
}

func isRevision(o object) bool {
	kind, _ := o.Object["type"].(string)
	return kindOf(o) == kindSecret && (kind == "helm.sh/release.v1" || kind == "belay.dev/revision.v1")
}

// revision rewrites Helm's form of a release: JSON, compressed, in base64.
func (m mover) revision(stored []byte) ([]byte, error) {
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(stored)))
	if err != nil {
		return nil, err
	}
	var release any
	decoder := json.NewDecoder(unpacked)
	decoder.UseNumber()
	if decoder.Decode(&release) != nil {
		return nil, errors.New("it is not JSON")
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	err = errors.Join(json.NewEncoder(packer).Encode(m.tree(release)), packer.Close())
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes()), err
}
