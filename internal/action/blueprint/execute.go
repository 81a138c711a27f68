package blueprint

import (
	"fmt"
	"reflect"
	"strings"
	"text/template"
	"text/template/parse"

	"belay.dev/belay/internal/action/templates"
)

// What one rendering may yield and spend.
const (
	longestRendering = 1 << 20
	mostSpent        = 64 << 20
	// costOfKey is charged for each call of a function that generates a key or a certificate.
	costOfKey = 4 << 20
)

var limits = templates.Limits{
	Budget: mostSpent, CostPerWrite: 64, MaxOutput: longestRendering,
	Exceeded: fmt.Errorf("it loops more than a million times, or builds more than %d MiB of values; simplify it", mostSpent>>20),
}

// execute renders a template within the limits.
func execute(parsed *template.Template, data any) (string, error) {
	meter := &templates.Meter{Limits: limits}
	called := template.FuncMap{}
	for _, root := range templates.Roots(parsed) {
		templates.Walk(root, func(node parse.Node) {
			if name, is := node.(*parse.IdentifierNode); is && functions()[name.Ident] != nil {
				called[name.Ident] = metered(meter, name.Ident)
			}
		})
	}
	err := parsed.Funcs(called).Execute(meter, data)
	return meter.Output(), err
}

// metered wraps a template function so that the meter is charged for each result.
func metered(meter *templates.Meter, name string) any {
	original := reflect.ValueOf(functions()[name])
	call := original.Call
	if original.Type().IsVariadic() {
		call = original.CallSlice
	}
	return reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
		if strings.HasPrefix(name, "gen") {
			_ = meter.Spend(costOfKey) // an exceeded budget is reported below
		}
		results := call(args)
		if err := meter.SpendOnValue(results[0]); err != nil {
			panic(err) // text/template turns this into the error of the call
		}
		return results
	}).Interface()
}
