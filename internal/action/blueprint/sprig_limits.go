package blueprint

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"text/template"
)

// limitSizes has the functions that make much from a number refuse before they allocate it in the operator.
func limitSizes(funcs template.FuncMap) {
	number := func(arg reflect.Value) float64 { return float64(arg.Int()) }
	steps := func(from, to, step reflect.Value) float64 {
		return (number(to) - number(from)) / max(math.Abs(number(step)), 1)
	}
	for names, size := range map[string]func([]reflect.Value) float64{
		"until randAlpha randAlphaNum randAscii randNumeric randBytes": func(args []reflect.Value) float64 { return number(args[0]) },
		"repeat": func(args []reflect.Value) float64 { return number(args[0]) * float64(args[1].Len()) },
		"indent nindent": func(args []reflect.Value) float64 {
			return number(args[0]) * float64(1+strings.Count(args[1].String(), "\n"))
		},
		"untilStep": func(args []reflect.Value) float64 { return steps(args[0], args[1], args[2]) },
		"seq": func(args []reflect.Value) float64 {
			switch len(args) {
			case 1:
				return number(args[0])
			case 2:
				return number(args[1]) - number(args[0])
			case 3:
				return steps(args[0], args[2], args[1])
			}
			return 0
		},
	} {
		for name := range strings.FieldsSeq(names) {
			original := reflect.ValueOf(funcs[name])
			funcs[name] = reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
				args = spread(args, original.Type().IsVariadic())
				if math.Abs(size(args)) > longestRendering {
					panic(fmt.Sprintf("it would yield more than %d MiB; give it a smaller number", longestRendering>>20))
				}
				return original.Call(args)
			}).Interface()
		}
	}
}
