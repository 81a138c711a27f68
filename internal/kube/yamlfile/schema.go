package yamlfile

import (
	"context"
	"encoding/json"
	"regexp"
	"strconv"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/charts"
	"belay.dev/belay/internal/base/fieldpath"
)

// Unstructured returns the object as it is sent to the API.
func (d Document) Unstructured() (*unstructured.Unstructured, error) {
	data, err := json.Marshal(d.Object)
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	return object, object.UnmarshalJSON(data)
}

// CheckSchema applies the CRD's own validation, CEL included, with no server.
func CheckSchema(document Document) []fieldpath.Flaw {
	var errs field.ErrorList
	name := field.NewPath("metadata", "name")
	if given := document.Object.GetName(); given == "" && document.Object.GetGenerateName() == "" {
		errs = append(errs, field.Required(name, "give the object a name"))
	} else if given != "" && len(apivalidation.NameIsDNSSubdomain(given, false)) > 0 {
		errs = append(errs, field.Invalid(name, given, "use lower-case letters, digits and -"))
	}
	if document.Kind.Group == v1alpha1.GroupVersion.Group {
		more, err := againstCRD(document)
		if err != nil {
			return []fieldpath.Flaw{{Message: err.Error()}}
		}
		errs = append(errs, more...)
	}
	flaws := make([]fieldpath.Flaw, len(errs))
	for i, err := range errs {
		flaws[i] = fieldpath.Flaw{Path: parsePath(err.Field), Message: err.ErrorBody()}
	}
	return flaws
}

func againstCRD(document Document) (field.ErrorList, error) {
	object, err := document.Unstructured()
	if err != nil {
		return nil, err
	}
	checks, err := checksOf(document.Kind.Plural)
	if err != nil {
		return nil, err
	}
	if errs := validation.ValidateCustomResource(nil, object.Object, checks.schema); len(errs) > 0 {
		return errs, nil
	}
	errs, _ := checks.rules.Validate(context.Background(), nil, checks.shape, object.Object, nil, celconfig.RuntimeCELCostBudget)
	return errs, nil
}

type crdChecks struct {
	schema briefValidator
	shape  *structural.Structural
	rules  *cel.Validator
}

// compiled holds the *crdChecks of each plural, since compiling takes far longer than checking.
var compiled sync.Map

func checksOf(plural string) (*crdChecks, error) {
	cached, _ := compiled.Load(plural)
	if checks, found := cached.(*crdChecks); found {
		return checks, nil
	}
	crd, err := charts.Definition(plural)
	if err != nil {
		return nil, err
	}
	var schema apiextensions.JSONSchemaProps
	versioned := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(versioned, &schema, nil); err != nil {
		return nil, err
	}
	checks := &crdChecks{}
	if _, checks.schema.schema, err = validation.NewSchemaValidator(&schema); err != nil {
		return nil, err
	}
	if checks.shape, err = structural.NewStructural(&schema); err != nil {
		return nil, err
	}
	checks.rules = cel.NewValidator(checks.shape, true, celconfig.PerCallLimit)
	compiled.Store(plural, checks)
	return checks, nil
}

var pathElement = regexp.MustCompile(`\[(\d+)\]|[^.\[\]]+`)

func parsePath(text string) fieldpath.Path {
	var path fieldpath.Path
	for _, element := range pathElement.FindAllStringSubmatch(text, -1) {
		if index, err := strconv.Atoi(element[1]); err == nil {
			path = path.Item(index, "")
		} else {
			path = path.Field(element[0])
		}
	}
	return path
}
