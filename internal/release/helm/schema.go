package helm

import (
	"bytes"
	"errors"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/values"
)

// closedLoader replaces Helm's schema loader, which reads any file and fetches any URL that a $ref names.
type closedLoader struct{}

func (closedLoader) Load(address string) (any, error) {
	if strings.HasPrefix(address, "urn:") {
		return true, nil // as in Helm, which lets anything pass there
	}
	return nil, errors.ErrUnsupported
}

func checkValues(c *chart.Chart, given values.Tree) error {
	if len(c.Schema) > 0 {
		schema, err := compile(c.Schema)
		if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
			return errs.New(errs.Invalid,
				"values.schema.json of %s has a $ref to %s, which is not followed; copy that into the schema, or set helm.skipSchemaValidation",
				c.Name(), outside.URL)
		} else if err != nil {
			return errs.New(errs.Invalid, "values.schema.json of %s is not valid: %s", c.Name(), oneLine(err.Error()))
		}
		if err := schema.Validate(given); err != nil {
			_, details, _ := strings.Cut(err.Error(), "\n")
			return errs.New(errs.Invalid, "the values do not fit the schema of %s: %s", c.Name(), oneLine(details))
		}
	}
	for _, subchart := range c.Dependencies() {
		if own, ok := given[subchart.Name()].(values.Tree); ok {
			if err := checkValues(subchart, own); err != nil {
				return err
			}
		}
	}
	return nil
}

func compile(text []byte) (*jsonschema.Schema, error) {
	const address = "file:///values.schema.json"
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(closedLoader{})
	if err := compiler.AddResource(address, document); err != nil {
		return nil, err
	}
	return compiler.Compile(address)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
