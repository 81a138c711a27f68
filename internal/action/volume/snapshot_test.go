package volume

import (
	"errors"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/internal/testkit"
)

func TestChooseClass(t *testing.T) {
	// A class's name says what it is like. "live" is a live copy with no warning, and "warning" one with a warning.
	for _, c := range []struct{ classes, reclaimPolicy, want string }{
		{"", "Delete", "live"},
		{"foreign-default", "Delete", "live"},
		{"plain foreign-default", "Delete", "plain"},
		{"plain default velero", "Delete", "default"},
		{"plain velero", "Delete", "velero"},
		{"plain retain-default", "Delete", "plain"},
		{"plain other", "Delete", "warning"},
		{"default other-default", "Delete", "warning"},
		{"retain-default", "Delete", "warning"},
		{"default", "Retain", "warning"},
		{"", "Retain", "live"},
	} {
		var classes []unstructured.Unstructured
		for name := range strings.FieldsSeq(c.classes) {
			either := func(word, yes, no string) string {
				return map[bool]string{true: yes, false: no}[strings.Contains(name, word)]
			}
			class := unstructured.Unstructured{Object: map[string]any{"driver": either("foreign", "nfs", "disk"), "deletionPolicy": either("retain", "Retain", "Delete")}}
			class.SetName(name)
			class.SetAnnotations(map[string]string{defaultClassAnnotation: either("default", "true", "false")})
			class.SetLabels(map[string]string{veleroClassLabel: either("velero", "true", "false")})
			classes = append(classes, class)
		}
		got, err := chooseClass(&unstructured.Unstructured{Object: map[string]any{"provisioner": "disk", "reclaimPolicy": c.reclaimPolicy}}, classes)
		if found, blocked := errors.AsType[obstacle](err); blocked {
			got = map[bool]string{true: "live", false: "warning"}[found.ordinary]
		}
		testkit.Equal(t, c.classes+": "+got, c.classes+": "+c.want)
	}
}
