package objects

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/deploy/manifests"
	"belay.dev/belay/internal/deploy/values"
)

// mover points at a new namespace all that pointed at the old, so that a copy neither reads, writes nor deletes the original's things.
type mover struct {
	from, to string
	// inText finds a namespace field in YAML or JSON.
	inText *regexp.Regexp
}

func newMover(from, to string) mover {
	return mover{from, to, regexp.MustCompile(`(?m)(namespace"?: *["']?)` + regexp.QuoteMeta(from) + `(["',}\s]|$)`)}
}

func (m mover) move(o object) error {
	if kindOf(o) == kindClaim {
		unstructured.RemoveNestedField(o.Object, "spec", "volumeName") // which is the original's
	}
	if name, own := strings.CutPrefix(o.GetAnnotations()[v1alpha1.AnnotationModule], m.from+"/"); own {
		manifests.Mark(o, "annotations", v1alpha1.AnnotationModule, m.to+"/"+name)
	}
	m.tree(o.Object)
	data, _ := o.Object["data"].(values.Tree)
	for key, value := range data {
		encoded, _ := value.(string)
		content, err := base64.StdEncoding.DecodeString(encoded)
		switch {
		case kindOf(o) != kindSecret || err != nil:
			continue
		case isRevision(o) && key == "release":
			if content, err = m.revision(content); err != nil {
				return fmt.Errorf("%s is not a release that Helm could read: %w", nameOf(o), err)
			}
		case utf8.Valid(content):
			content = []byte(m.text(string(content)))
		}
		data[key] = base64.StdEncoding.EncodeToString(content)
	}
	return nil
}

func (m mover) text(text string) string {
	text = strings.NewReplacer("."+m.from+".svc", "."+m.to+".svc", "system:serviceaccount:"+m.from+":", "system:serviceaccount:"+m.to+":").Replace(text)
	return m.inText.ReplaceAllString(text, "${1}"+m.to+"${2}")
}

func (m mover) tree(node any) any {
	switch node := node.(type) {
	case values.Tree:
		kind, _ := node["kind"].(string)
		for key, value := range node {
			names := strings.HasSuffix(strings.ToLower(key), "namespace") || key == corev1.LabelMetadataName ||
				key == "name" && (&v1alpha1.ObjectReference{Kind: kind}).KnownKind() == v1alpha1.KindNamespace
			if text, _ := value.(string); names && text == m.from {
				node[key] = m.to
			} else {
				node[key] = m.tree(value)
			}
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
	if decoder.UseNumber(); decoder.Decode(&release) != nil {
		return nil, errors.New("it is not JSON")
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	err = errors.Join(json.NewEncoder(packer).Encode(m.tree(release)), packer.Close())
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes()), err
}
