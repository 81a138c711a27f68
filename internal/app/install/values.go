package install

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"

	"helm.sh/helm/v4/pkg/getter"

	"belay.dev/belay/internal/kube/safeyaml"
	"belay.dev/belay/internal/kube/values"
)

const largestValuesFile = 16 << 20

// mergeValues has Helm merge the flags and the files. Helm gets a file only after it has been checked against the YAML limits.
func mergeValues(given Values) (map[string]any, error) {
	given.ValueFiles = slices.Clone(given.ValueFiles)
	if i := slices.Index(given.ValueFiles, "-"); i >= 0 {
		given.ValueFiles[i] = "/dev/stdin"
	}
	files := &valuesFiles{}
	return given.MergeValues(getter.Providers{{Schemes: []string{""}, New: func(...getter.Option) (getter.Getter, error) { return files, nil }}})
}

type valuesFiles struct{ budget safeyaml.Budget }

func (v *valuesFiles) Get(path string, _ ...getter.Option) (*bytes.Buffer, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, largestValuesFile+1))
	if err != nil {
		return nil, err
	}
	if len(text) > largestValuesFile {
		return nil, fmt.Errorf("%s is larger than %d MiB; check the path", path, largestValuesFile>>20)
	}
	if err := values.Check(&v.budget, text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return bytes.NewBuffer(text), nil
}
