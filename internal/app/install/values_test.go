package install

import (
	"errors"
	"path/filepath"
	"testing"

	"belay.dev/belay/internal/kube/safeyaml"
	"belay.dev/belay/internal/testkit"
)

func TestValuesFilesAreMeasured(t *testing.T) {
	file := filepath.Join(t.TempDir(), "values.yaml")
	testkit.Write(t, file, "{a: &a text, b: *a}")
	merged, err := mergeValues(Values{ValueFiles: []string{file}, Values: []string{"a=flag"}})
	testkit.Must(t, err)
	testkit.Equal(t, merged, map[string]any{"a": "flag", "b": "text"})

	testkit.Write(t, file, testkit.AliasBomb())
	_, err = mergeValues(Values{ValueFiles: []string{file}})
	testkit.Equal(t, errors.Is(err, safeyaml.ErrLimit), true)
}
