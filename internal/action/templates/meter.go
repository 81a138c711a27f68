package templates

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"
)

// Limits bound one execution of a template. Templates run in the operator, where nothing else could stop them.
type Limits struct {
	// Budget is what the execution may spend in all, roughly in bytes.
	Budget int
	// A write costs CostPerWrite, and CostPerByte for each of its bytes.
	CostPerWrite, CostPerByte int
	// MaxWrites and MaxOutput bound the number of writes and their total length. Zero is no limit.
	MaxWrites, MaxOutput int
	// Exceeded is the error once Budget or MaxWrites is exceeded.
	Exceeded error
	// Price is asked before each call of a function. If it does not know the cost, the call is charged for its result afterwards.
	Price func(name string, args []reflect.Value) (cost int, known bool)
}

const (
	costPerValue = 16
	deepestValue = 1000
)

// Printers returns the built-in functions whose result can be larger than their arguments. They are metered only if they are named in funcs.
func Printers() template.FuncMap {
	return template.FuncMap{
		"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
	}
}

// Execute renders a template that was parsed with funcs, within the limits. It adds empty writes to the template.
func (l Limits) Execute(parsed *template.Template, funcs template.FuncMap, data any) (string, error) {
	m := &meter{Limits: l}
	called := template.FuncMap{}
	for _, each := range parsed.Templates() {
		if each.Tree == nil {
			continue
		}
		makeStoppable(each.Root)
		Walk(each.Root, func(node parse.Node) {
			if loop, is := node.(*parse.RangeNode); is {
				makeStoppable(loop.List)
			} else if name, is := node.(*parse.IdentifierNode); is && funcs[name.Ident] != nil {
				called[name.Ident] = m.metered(name.Ident, funcs[name.Ident])
			}
		})
	}
	err := parsed.Funcs(called).Execute(m, data)
	return m.output.String(), Tidy(err)
}

// makeStoppable adds an empty write to the body of a loop or a template, since a template can be stopped only when it writes.
func makeStoppable(body *parse.ListNode) {
	body.Nodes = slices.Insert(body.Nodes, 0, parse.Node(&parse.TextNode{NodeType: parse.NodeText}))
}

// metered wraps a template function so that each call is charged. text/template turns a panic into the error of the call.
func (m *meter) metered(name string, function any) any {
	original := reflect.ValueOf(function)
	return reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
		args = Spread(args, original.Type().IsVariadic())
		cost, known := m.Price(name, args)
		if err := m.spend(cost); err != nil {
			panic(err)
		}
		results := original.Call(args)
		if known {
			return results
		}
		if err := m.spendOnValue(results[0], 0); err != nil {
			panic(err)
		}
		return results
	}).Interface()
}

// meter receives a template's output, and ends an execution that exceeds its limits.
type meter struct {
	Limits
	output        strings.Builder
	writes, spent int
}

// spend charges a cost, and fails if the limits are exceeded.
func (m *meter) spend(cost int) error {
	m.spent += cost
	if m.spent > m.Budget || m.MaxWrites > 0 && m.writes > m.MaxWrites {
		return m.Exceeded
	}
	return nil
}

func (m *meter) Write(data []byte) (int, error) {
	if m.MaxOutput > 0 && m.output.Len()+len(data) > m.MaxOutput {
		return 0, fmt.Errorf("yields more than %d MiB", m.MaxOutput>>20)
	}
	m.writes++
	if err := m.spend(m.CostPerWrite + m.CostPerByte*len(data)); err != nil {
		return 0, err
	}
	return m.output.Write(data)
}

// spendOnValue charges for a value and all that it holds. A part that occurs twice counts twice, as it would when printed.
func (m *meter) spendOnValue(value reflect.Value, depth int) error {
	if depth > deepestValue {
		return m.Exceeded
	}
	if value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	cost := costPerValue
	if value.Kind() == reflect.String {
		cost += value.Len()
	}
	if err := m.spend(cost); err != nil {
		return err
	}
	if kind := value.Kind(); kind == reflect.Slice || kind == reflect.Map {
		for _, item := range value.Seq2() {
			if err := m.spendOnValue(item, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}
