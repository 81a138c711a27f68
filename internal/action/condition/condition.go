// Package condition evaluates what Wait and WaitV2 wait for. That happens in the operator, again and
// again, so each evaluation is bounded.
package condition

import (
	"errors"
	"fmt"
	"strings"
	"text/template/parse"

	"belay.dev/belay/internal/action/templates"
)

const longestCondition = 16 << 10

// Object is a Kubernetes object, as JSON decodes it.
type Object = map[string]any

func isTrue(output string) bool { return strings.TrimSpace(output) == "true" }

// parseTree checks the syntax, and not whether the functions exist.
func parseTree(text string) (*parse.Tree, error) {
	if strings.TrimSpace(text) == "" || len(text) > longestCondition {
		return nil, fmt.Errorf("it is empty, or longer than %d KiB; give a template that yields true", longestCondition>>10)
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
