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
	for _, c := range []struct{ classes, want string }{
		{"", "live"},
		{"foreign-default", "live"},
		{"plain foreign-default", "plain"},
		{"plain default velero", "default"},
		{"plain velero", "velero"},
		{"plain retain-default", "plain"},
		{"plain other", "warning"},
		{"default other-default", "warning"},
		{"retain-default", "warning"},
	} {
		var classes []unstructured.Unstructured
		for name := range strings.FieldsSeq(c.classes) {
			either := func(word, yes, no string) string {
				return map[bool]string{true: yes, false: no}[strings.Contains(name, word)]
			}
			class := unstructured.Unstructured{Object: map[string]any{"driver": either("foreign", "nfs", "disk"), "deletionPolicy": either("retain", "Retain", "Delete")}}
			class.SetName(name)
			class.SetAnnotations(map[string]string{"snapshot.storage.kubernetes.io/is-default-class": either("default", "true", "false")})
			class.SetLabels(map[string]string{veleroClassLabel: either("velero", "true", "false")})
			classes = append(classes, class)
		}
		got, err := chooseClass(snapshotKind, "disk", classes)
		if found, blocked := errors.AsType[obstacle](err); blocked {
			got = map[bool]string{true: "live", false: "warning"}[found.ordinary]
		}
		testkit.Equal(t, c.classes+": "+got, c.classes+": "+c.want)
	}
}
