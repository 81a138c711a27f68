package yamlfile

import (
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// briefValidator checks an object against a schema, and stops looking once it has found more errors than are listed.
// The library compares each error with all earlier ones, so finding every one would take quadratic time.
type briefValidator struct{ schema *spec.Schema }

func (b briefValidator) Validate(object any, _ ...validation.ValidationOption) *validate.Result {
	found := 0
	var limited validate.Option
	below := func(schema *spec.Schema, root any, path string, formats strfmt.Registry) validate.ValueValidator {
		return countingValidator{validate.NewSchemaValidator(schema, root, path, formats, limited), &found}
	}
	limited = func(options *validate.SchemaValidatorOptions) {
		options.NewValidatorForField = func(
			_ string, schema *spec.Schema, root any, path string, formats strfmt.Registry, _ ...validate.Option,
		) validate.ValueValidator {
			return below(schema, root, path, formats)
		}
		options.NewValidatorForIndex = func(
			_ int, schema *spec.Schema, root any, path string, formats strfmt.Registry, _ ...validate.Option,
		) validate.ValueValidator {
			return below(schema, root, path, formats)
		}
	}
	return below(b.schema, nil, "", strfmt.Default).Validate(object)
}

// countingValidator adds its errors to a count that all validators of one object share.
type countingValidator struct {
	validate.ValueValidator
	found *int
}

func (c countingValidator) Validate(value any) *validate.Result {
	before := *c.found
	if before >= mostListed {
		return &validate.Result{}
	}
	result := c.ValueValidator.Validate(value)
	*c.found = before + len(result.Errors)
	return result
}
