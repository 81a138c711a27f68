// Package condition evaluates what Wait and WaitV2 wait for. That happens in the operator, again and
// again, so each evaluation is bounded.
package condition

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"text/template/parse"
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
		return nil, tidy(err)
	}
	nested := len(all) > 1
	walk(tree.Root, func(node parse.Node) { nested = nested || node.Type() == parse.NodeTemplate })
	if nested {
		return nil, errors.New("it defines or calls a template; write that out in place")
	}
	return tree, nil
}

func walk(node parse.Node, visit func(parse.Node)) {
	visit(node)
	var children []parse.Node
	branch := func(node *parse.BranchNode) {
		if children = []parse.Node{node.Pipe, node.List}; node.ElseList != nil {
			children = append(children, node.ElseList)
		}
	}
	switch node := node.(type) {
	case *parse.ListNode:
		children = node.Nodes
	case *parse.ActionNode:
		children = []parse.Node{node.Pipe}
	case *parse.ChainNode:
		children = []parse.Node{node.Node}
	case *parse.CommandNode:
		children = node.Args
	case *parse.PipeNode:
		for _, command := range node.Cmds {
			children = append(children, command)
		}
	case *parse.IfNode:
		branch(&node.BranchNode)
	case *parse.WithNode:
		branch(&node.BranchNode)
	case *parse.RangeNode:
		branch(&node.BranchNode)
	}
	for _, child := range children {
		walk(child, visit)
	}
}

var templateNoise = regexp.MustCompile(`^template: :[\d:]+ (executing "" at )?`)

func tidy(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(templateNoise.ReplaceAllString(err.Error(), ""))
}
