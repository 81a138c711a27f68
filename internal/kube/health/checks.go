package health

import (
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/api/v1alpha1"
)

// costLimit is the API server's own for one rule.
const costLimit = 1_000_000

var parts = []string{"metadata", "spec", "status", "data"}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{cel.Variable("self", cel.DynType), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), ext.Strings()}
	for _, part := range parts {
		options = append(options, cel.Variable(part, cel.DynType))
	}
	return cel.NewEnv(options...)
})

// Check is a ReadinessCheck, compiled.
type Check struct {
	v1alpha1.ReadinessCheck
	ready, failed cel.Program
}

// Compile compiles a check's CEL expressions.
func Compile(spec v1alpha1.ReadinessCheck) (check Check, err error) {
	check.ReadinessCheck = spec
	if check.ready, err = compile(spec.Ready); err == nil && spec.Failed != "" {
		check.failed, err = compile(spec.Failed)
	}
	return check, err
}

func compile(expression string) (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Compile(expression)
	if issues.Err() != nil {
		return nil, fmt.Errorf("%q is not valid CEL: %s", expression, issues.Errors()[0].Message)
	}
	if gives := tree.OutputType(); gives != cel.BoolType && gives != cel.DynType {
		return nil, fmt.Errorf("%q gives %s; it has to give true or false", expression, gives)
	}
	return env.Program(tree, cel.CostLimit(costLimit))
}

func evaluate(program cel.Program, object *unstructured.Unstructured) (bool, error) {
	variables := map[string]any{"self": object.Object}
	for _, part := range parts {
		variables[part] = object.Object[part]
		if variables[part] == nil {
			variables[part] = map[string]any{}
		}
	}
	result, _, err := program.Eval(variables)
	if err != nil {
		return false, err
	}
	answer, ok := result.Value().(bool)
	if !ok {
		return false, fmt.Errorf("it gives %s, not true or false", result.Type().TypeName())
	}
	return answer, nil
}

// Checks are those of one Module.
type Checks []Check

// Judge applies the checks that select the object, and then kstatus, unless a check or the caller skips that.
func (checks Checks) Judge(object *unstructured.Unstructured, skipDefault bool) Result {
	result := Result{Ready: true}
	for _, check := range checks {
		if !check.Picks(object.GetKind(), object.GetName()) {
			continue
		}
		skipDefault = skipDefault || check.SkipDefault
		seen, reports, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
		if reports && seen != object.GetGeneration() && !check.SkipDefault {
			return Result{Message: "its status is that of an earlier spec"}
		}
		if check.failed != nil {
			if failed, _ := evaluate(check.failed, object); failed { // a field that is missing so far is no failure
				return Result{Failed: true, Message: "it has failed by the check " + oneLine(check.Failed)}
			}
		}
		if ready, err := evaluate(check.ready, object); !ready && result.Ready {
			result = Result{Message: "it does not meet the check " + oneLine(check.Ready)}
			if err != nil {
				result.Message += " (" + err.Error() + ")"
			}
		}
	}
	if !skipDefault {
		if standard := Judge(object); !standard.Ready {
			return standard
		}
	}
	return result
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
