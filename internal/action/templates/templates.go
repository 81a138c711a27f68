// Package templates has what Blueprints and conditions both do with Go's templates.
package templates

import (
	"errors"
	"regexp"
	"slices"
	"text/template"
	"text/template/parse"
)

// MakeStoppable adds an empty write to each iteration of a loop and each call of a template, since a template can be stopped only when it writes.
func MakeStoppable(parsed *template.Template) {
	write := func(list *parse.ListNode) {
		list.Nodes = slices.Insert(list.Nodes, 0, parse.Node(&parse.TextNode{NodeType: parse.NodeText}))
	}
	for _, root := range Roots(parsed) {
		write(root)
		Walk(root, func(node parse.Node) {
			if loop, is := node.(*parse.RangeNode); is {
				write(loop.List)
			}
		})
	}
}

// Roots are the bodies of a template and of those that it defines.
func Roots(parsed *template.Template) (roots []*parse.ListNode) {
	for _, each := range parsed.Templates() {
		if each.Tree != nil {
			roots = append(roots, each.Root)
		}
	}
	return roots
}

// Walk visits a node and all below it.
func Walk(node parse.Node, visit func(parse.Node)) {
	visit(node)
	var children []parse.Node
	branch := func(node *parse.BranchNode) {
		children = []parse.Node{node.Pipe, node.List}
		if node.ElseList != nil {
			children = append(children, node.ElseList)
		}
	}
	switch node := node.(type) {
	case *parse.ListNode:
		children = node.Nodes
	case *parse.ActionNode:
		children = []parse.Node{node.Pipe}
	case *parse.TemplateNode:
		if node.Pipe != nil {
			children = []parse.Node{node.Pipe}
		}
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
		Walk(child, visit)
	}
}

var noise = regexp.MustCompile(`^template: :[\d:]+ (executing "" at )?`)

// Tidy drops the position that an error begins with, which is one in a template with no name.
func Tidy(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(noise.ReplaceAllString(err.Error(), ""))
}
