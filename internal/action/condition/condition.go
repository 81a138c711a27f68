// Package condition evaluates what Wait and WaitV2 wait for. That happens in the operator, again and
// again, so each evaluation is bounded.
package condition

import (
	"encoding/base64"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"text/template"
	"text/template/parse"

	"belay.dev/belay/internal/action/templates"
)

const (
	// MaxLength limits the text of a condition.
	MaxLength = 16 << 10
	budget    = 4 << 20
	// widestVerb is the most padding that one verb of printf can add, given that wideVerb refuses more.
	widestVerb = 1000
)

var limits = templates.Limits{
	Budget: budget, CostPerByte: 1, MaxWrites: 20_000, Price: price,
	Exceeded: errors.New("it takes too many steps, or builds too much text; simplify it"),
}

// Object is a Kubernetes object, as JSON decodes it.
type Object = map[string]any

// IsTrue reports whether the output of a condition says that it holds.
func IsTrue(output string) bool { return strings.TrimSpace(output) == "true" }

// ParseTree checks the syntax, and not whether the functions exist.
func ParseTree(text string) (*parse.Tree, error) {
	if strings.TrimSpace(text) == "" || len(text) > MaxLength {
		return nil, fmt.Errorf("it is empty, or longer than %d KiB; give a template that yields true", MaxLength>>10)
	}
	tree, all := parse.New(""), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, "", "", all); err != nil {
		return nil, templates.Tidy(err)
	}
	nested := len(all) > 1
	templates.Walk(tree.Root, func(node parse.Node) { nested = nested || node.Type() == parse.NodeTemplate })
	if nested {
		return nil, errors.New("it defines or calls a template; write that out in place")
	}
	return tree, nil
}

// CheckTemplate finds what is wrong with a condition of WaitV2 whatever the object.
func CheckTemplate(text string) error {
	_, err := parseTemplate(text)
	return err
}

// Template reports whether a template, as kubectl's go-template has them, yields true for an object.
func Template(text string, object Object) (bool, error) {
	parsed, err := parseTemplate(text)
	if err != nil {
		return false, err
	}
	output, err := limits.Execute(parsed, functions(), object)
	return err == nil && IsTrue(output), err
}

func parseTemplate(text string) (*template.Template, error) {
	if _, err := ParseTree(text); err != nil {
		return nil, err
	}
	parsed, err := template.New("").Funcs(functions()).Parse(text)
	return parsed, templates.Tidy(err)
}

func functions() template.FuncMap {
	funcs := templates.Printers()
	funcs["exists"] = exists
	funcs["base64decode"] = func(text string) (string, error) {
		data, err := base64.StdEncoding.DecodeString(text)
		return string(data), err
	}
	return funcs
}

var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*(\*|\d{4})`)

// price charges a function for its arguments before it builds a result.
func price(name string, args []reflect.Value) (cost int, known bool) {
	times := 1
	switch name {
	case "exists":
		return 0, true
	case "printf":
		format := args[0].String()
		if wideVerb.MatchString(format) {
			return budget + 1, true
		}
		verbs := strings.Count(format, "%")
		cost, times, args = len(format)+verbs*widestVerb, max(verbs, 1), args[1:]
	}
	for i := 0; i < len(args) && cost <= budget; i++ {
		cost += times * len(fmt.Sprint(args[i].Interface()))
	}
	return cost, true
}

// exists reports whether index would find something.
func exists(item any, keys ...any) bool {
	for _, key := range keys {
		switch within := item.(type) {
		case Object:
			name, _ := key.(string)
			item = within[name]
		case []any:
			i, isNumber := key.(int)
			if !isNumber || i < 0 || i >= len(within) {
				return false
			}
			item = within[i]
		default:
			return false
		}
	}
	return item != nil
}
