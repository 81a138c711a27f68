package release

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/util/jsonpath"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/values"
)

const largestExport = 16 << 10

func parsePath(text string) (*jsonpath.JSONPath, error) {
	path := jsonpath.New("").AllowMissingKeys(true)
	bare := strings.TrimSuffix(strings.TrimPrefix(text, "{"), "}")
	if !strings.HasPrefix(bare, ".") && !strings.HasPrefix(bare, "$") {
		bare = "." + bare
	}
	if err := path.Parse("{" + bare + "}"); err != nil {
		return nil, fmt.Errorf("%q is not a JSONPath (%w); write it like .spec.clusterIP", text, err)
	}
	return path, nil
}

// readExport returns an export's value and, if the value is from a Secret, that Secret. The error is an objectError if the value does
// not exist yet.
func (t *task) readExport(ctx context.Context, export v1alpha1.Export) (value any, secret manifests.Object, err error) {
	path, err := parsePath(export.JSONPath)
	if err != nil {
		return nil, nil, errs.New(errs.Invalid, "%v", err)
	}
	found, err := t.getAndWatch(ctx, export.Object)
	if err != nil {
		return nil, nil, err
	}
	what := t.api.Describe(export.Object)
	if found.object == nil {
		return nil, nil, waitingFor(what, "it does not exist, and the export %s reads it", export.Name)
	}
	if found.BuiltinKind() == kindSecret {
		decoded := values.Tree{}
		for key, content := range contentOf(found.object) {
			decoded[key] = string(content)
		}
		secret = found.object
		found.object.Object["data"] = decoded
	}
	results, err := path.FindResults(found.object.Object)
	if err != nil || len(results) == 0 || len(results[0]) == 0 || results[0][0].Interface() == nil {
		return nil, secret, waitingFor(what, "it has no %s, which the export %s reads", export.JSONPath, export.Name)
	}
	var all []any
	for _, result := range results[0] {
		all = append(all, result.Interface())
	}
	if len(all) == 1 && !strings.Contains(export.JSONPath, "*") {
		return all[0], secret, nil
	}
	return all, secret, nil
}

func (t *task) readExports(ctx context.Context) ([]v1alpha1.ExportedValue, error) {
	var exported []v1alpha1.ExportedValue
	for _, export := range t.spec.Exports {
		value, secret, err := t.readExport(ctx, export)
		if err != nil {
			return nil, err
		}
		entry := v1alpha1.ExportedValue{Name: export.Name}
		if secret == nil {
			data, _ := json.Marshal(value) // it came from JSON
			entry.Value = &apiextensionsv1.JSON{Raw: data}
			if len(data) > largestExport {
				return nil, errs.New(errs.Invalid, "the export %s is larger than %d KiB; narrow its jsonPath", export.Name, largestExport>>10)
			}
		}
		exported = append(exported, entry)
	}
	return exported, nil
}
