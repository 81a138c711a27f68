// Package templates has what Blueprints and conditions both do with Go's templates.
package templates

import (
	"errors"
	"reflect"
	"regexp"
	"text/template/parse"
)

// Parts returns the pipeline of a node that has one, and the branch of an if, a with or a range.
func Parts(node parse.Node) (*parse.PipeNode, *parse.BranchNode) {
	switch node := node.(type) {
	case *parse.ActionNode:
		return node.Pipe, nil
	case *parse.TemplateNode:
		return node.Pipe, nil
	case *parse.IfNode:
		return node.Pipe, &node.BranchNode
	case *parse.WithNode:
		return node.Pipe, &node.BranchNode
	case *parse.RangeNode:
		return node.Pipe, &node.BranchNode
	}
	return nil, nil
}

// Walk visits a node and all below it.
func Walk(node parse.Node, visit func(parse.Node)) {
	visit(node)
	var children []parse.Node
	pipe, branch := Parts(node)
	if pipe != nil {
		children = append(children, pipe)
	}
	if branch != nil {
		children = append(children, branch.List)
		if branch.ElseList != nil {
			children = append(children, branch.ElseList)
		}
	}
	switch node := node.(type) {
	case *parse.ListNode:
		children = node.Nodes
	case *parse.ChainNode:
		children = []parse.Node{node.Node}
	case *parse.CommandNode:
		children = node.Args
	case *parse.PipeNode:
		for _, command := range node.Cmds {
			children = append(children, command)
		}
	}
	for _, child := range children {
		Walk(child, visit)
	}
}

// Spread lays a variadic function's last arguments out one by one.
func Spread(args []reflect.Value, variadic bool) []reflect.Value {
	if !variadic {
		return args
	}
	last := len(args) - 1
	rest := args[last]
	args = args[:last:last]
	for i := range rest.Len() {
		args = append(args, rest.Index(i))
	}
	return args
}

var noise = regexp.MustCompile(`^template: :[\d:]+ (executing "" at )?`)

// Tidy drops the position that an error begins with, which is one in a template with no name.
func Tidy(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(noise.ReplaceAllString(err.Error(), ""))
}
