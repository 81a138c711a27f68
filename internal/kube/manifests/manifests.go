// Package manifests reads Kubernetes objects as kubectl does, fills values into them, and puts them in order.
package manifests

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/safeyaml"
	"belay.dev/belay/internal/kube/values"
)

// Object is a Kubernetes object of any kind.
type Object = *unstructured.Unstructured

// Parse reads the YAML or JSON documents of a text, and unpacks lists. from names the text in errors.
func Parse(from string, text []byte) ([]Object, error) {
	return ParseWithin(new(safeyaml.Budget), from, text)
}

// ParseWithin is Parse for one of several texts that share the limits.
func ParseWithin(budget *safeyaml.Budget, from string, text []byte) ([]Object, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err == nil {
		err = budget.CheckStream(text)
	}
	if err != nil {
		return nil, errs.New(errs.Invalid, "%s, %v", from, err)
	}
	var objects []Object
	decoder := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096)
	for number := 1; ; number++ {
		var raw json.RawMessage
		var document any
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err == nil && len(raw) > 0 {
			err = utiljson.Unmarshal(raw, &document)
		}
		if err == nil {
			objects, err = collect(objects, document)
		}
		if err != nil {
			return nil, errs.New(errs.Invalid, "%s, document %d: %v", from, number, err)
		}
	}
}

func collect(objects []Object, document any) (_ []Object, err error) {
	fields, isMap := document.(values.Tree)
	object := &unstructured.Unstructured{Object: fields}
	items, isList := document.([]any)
	if _, has := fields["items"]; has && strings.HasSuffix(object.GetKind(), "List") {
		items, _ = fields["items"].([]any)
		isList = true
	}
	switch {
	case document == nil, isMap && len(fields) == 0:
	case isList:
		for _, item := range items {
			if objects, err = collect(objects, item); err != nil {
				return nil, err
			}
		}
	case object.GetKind() == "" || object.GetAPIVersion() == "":
		return nil, errors.New("this is not an object with apiVersion and kind")
	case object.GetName() == "" && object.GetGenerateName() == "":
		return nil, fmt.Errorf("a %s has no metadata.name, or one that is not a string", object.GetKind())
	default:
		return append(objects, object), normalize(object)
	}
	return objects, nil
}

// normalize drops the fields that a saved object has from the server, and checks the fields whose errors the accessors would hide.
func normalize(object Object) error {
	delete(object.Object, "status")
	metadata, _ := object.Object["metadata"].(values.Tree)
	for _, name := range []string{"resourceVersion", "uid", "creationTimestamp", "generation", "managedFields"} {
		delete(metadata, name)
	}
	for _, name := range []string{"labels", "annotations"} {
		entries, isMap := metadata[name].(values.Tree)
		if !isMap && metadata[name] != nil {
			return fmt.Errorf("the %s of %s/%s are not a map", name, object.GetKind(), object.GetName())
		}
		for key, value := range entries {
			if value == nil {
				entries[key] = ""
			} else if _, isText := value.(string); !isText {
				return fmt.Errorf("%s in the %s of %s/%s is not a string; put it in quotes", key, name, object.GetKind(), object.GetName())
			}
		}
	}
	switch policy := PolicyOf(object); policy {
	case v1alpha1.PolicyManage, v1alpha1.PolicyKeep, v1alpha1.PolicyImmutable, v1alpha1.PolicyIgnore:
		return nil
	default:
		return fmt.Errorf("%s/%s has the unknown policy %q; the policies are manage, keep, immutable and ignore", object.GetKind(),
			object.GetName(), policy)
	}
}

// PolicyOf reads an object's annotation.
func PolicyOf(object Object) v1alpha1.Policy {
	return cmp.Or(v1alpha1.Policy(object.GetAnnotations()[v1alpha1.AnnotationPolicy]), v1alpha1.PolicyManage)
}

// Mark sets a label or an annotation.
func Mark(object Object, where, key, value string) {
	metadata, _ := object.Object["metadata"].(values.Tree)
	entries, _ := metadata[where].(values.Tree)
	metadata[where] = values.Merge(entries, values.Tree{key: value})
}

var placeholder = regexp.MustCompile(`\$?\$\{values\.([^{}]+)\}`)

// Fill replaces each ${values.PATH} in an object. A string that is nothing else takes the value's type.
// The budget counts what is filled in, since a placeholder repeats a value as an alias does.
func Fill(budget *safeyaml.Budget, object Object, given values.Tree) (Object, error) {
	var missing []string
	var excess error
	var fill func(any) any
	find := func(text string) any {
		if strings.HasPrefix(text, "$$") {
			return text[1:]
		}
		value, found := values.Find(given, placeholder.FindStringSubmatch(text)[1])
		if !found {
			missing = append(missing, text)
		}
		if excess = budget.AddValue(value); excess != nil {
			return nil
		}
		return value
	}
	fill = func(node any) any {
		switch node := node.(type) {
		case values.Tree:
			for key, item := range node {
				node[key] = fill(item)
			}
		case []any:
			for i, item := range node {
				node[i] = fill(item)
			}
		case string:
			if node != "" && placeholder.FindString(node) == node {
				return find(node)
			}
			return placeholder.ReplaceAllStringFunc(node, func(text string) string { return asText(find(text)) })
		}
		return node
	}
	what := object.GetKind() + "/" + object.GetName()
	data, _ := json.Marshal(fill(object.DeepCopy().Object)) // it came from JSON
	if excess != nil {
		return nil, errs.New(errs.RenderFailed, "%s, with its values filled in: %v", what, excess)
	}
	if len(missing) > 0 {
		return nil, errs.New(errs.RenderFailed, "%s has %s, which no value fills; give one, or write $${ to keep the text", what, slices.Min(missing))
	}
	filled, err := Parse(what, data)
	if err != nil {
		return nil, err
	}
	return filled[0], nil
}

func asText(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	data, _ := json.Marshal(value) // it came from JSON
	return string(data)
}

// Format writes objects as Parse reads them.
func Format(objects []Object) string {
	var text strings.Builder
	for _, object := range objects {
		fmt.Fprintf(&text, "%s\n", asText(object.Object))
	}
	return text.String()
}

// Definition is the kind of a CRD.
const Definition = "CustomResourceDefinition"

// BuiltinKind is the object's kind if Kubernetes defines it, and empty for a custom resource of any name.
func BuiltinKind(object Object) string {
	return v1alpha1.ObjectKey{APIVersion: object.GetAPIVersion(), Kind: object.GetKind()}.BuiltinKind()
}

// Rank is a built-in kind's position in the order of applying: CRDs first, then Helm's order, then custom kinds.
func Rank(kind string) int {
	if kind == Definition {
		return -1
	}
	if i := slices.Index(releaseutil.InstallOrder, kind); i >= 0 {
		return i
	}
	return len(releaseutil.InstallOrder)
}

// Sort puts objects into the order of applying.
func Sort(objects []Object) {
	slices.SortStableFunc(objects, func(a, b Object) int { return Rank(BuiltinKind(a)) - Rank(BuiltinKind(b)) })
}
