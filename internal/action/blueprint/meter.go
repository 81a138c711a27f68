package blueprint

import (
	"fmt"
	"reflect"
	"strings"
	"text/template"
	"text/template/parse"

	"belay.dev/belay/internal/action/templates"
)

// What one rendering may yield and spend. It runs in the operator, where nothing else could stop it.
const (
	longestRendering = 1 << 20
	mostSpent        = 64 << 20
	deepestValue     = 1000

	costOfWrite = 64
	costOfValue = 16
	costOfKey   = 4 << 20
)

var errSpent = fmt.Errorf("it loops more than a million times, or builds more than %d MiB of values; simplify it", mostSpent>>20)

// meter takes a template's output, and weighs what its functions return.
type meter struct {
	output strings.Builder
	spent  int
}

func execute(parsed *template.Template, data any) (string, error) {
	var m meter
	called := template.FuncMap{}
	for _, root := range templates.Roots(parsed) {
		templates.Walk(root, func(node parse.Node) {
			if name, is := node.(*parse.IdentifierNode); is && functions()[name.Ident] != nil {
				called[name.Ident] = m.metered(name.Ident).Interface()
			}
		})
	}
	err := parsed.Funcs(called).Execute(&m, data)
	return m.output.String(), err
}

func (m *meter) Write(data []byte) (int, error) {
	if m.output.Len()+len(data) > longestRendering {
		return 0, fmt.Errorf("yields more than %d MiB", longestRendering>>20)
	}
	if m.spent += costOfWrite; m.spent > mostSpent {
		return 0, errSpent
	}
	return m.output.Write(data)
}

func (m *meter) metered(name string) reflect.Value {
	original := reflect.ValueOf(functions()[name])
	call := original.Call
	if original.Type().IsVariadic() {
		call = original.CallSlice
	}
	return reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
		if strings.HasPrefix(name, "gen") {
			m.spent += costOfKey
		}
		results := call(args)
		m.weigh(results[0], 0)
		return results
	})
}

// weigh counts a part as often as printing would. It panics, which text/template makes the call's error.
func (m *meter) weigh(value reflect.Value, depth int) {
	if value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	if m.spent += costOfValue; value.Kind() == reflect.String {
		m.spent += value.Len()
	}
	if m.spent > mostSpent || depth > deepestValue {
		panic(errSpent)
	}
	if kind := value.Kind(); kind == reflect.Slice || kind == reflect.Map {
		for _, item := range value.Seq2() {
			m.weigh(item, depth+1)
		}
	}
}
