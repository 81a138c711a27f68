package blueprint

import (
	"regexp"
	"strings"
	"text/template/parse"

	"belay.dev/belay/internal/action/templates"
	"belay.dev/belay/internal/base/redact"
)

// knowledge is how much can be shown of a value before a run. The highest of an expression's parts counts.
type knowledge int

const (
	known knowledge = iota
	unknown
	secret
)

// sketcher renders as much of a template as is known, and leaves the rest <as it was written>.
type sketcher struct {
	params *Params
	// knows judges a chain of names from the root.
	knows func(names []string) knowledge
}

func (s sketcher) text(text string) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	parsed, err := parseTemplate(text)
	if err != nil || parsed.Tree == nil {
		return "", err
	}
	(&sketch{s, map[string]knowledge{}}).list(parsed.Root, true)
	return s.params.render(parsed)
}

// sketch is the work on one template.
type sketch struct {
	sketcher
	variables map[string]knowledge
}

// list replaces each node that cannot be evaluated yet by text.
func (s *sketch) list(list *parse.ListNode, atRoot bool) {
	if list == nil {
		return
	}
	for i, node := range list.Nodes {
		pipe, branch := templates.Parts(node)
		level := s.knowledgeOf(pipe, atRoot)
		switch {
		case level == known && branch != nil:
			s.list(branch.List, atRoot && node.Type() == parse.NodeIf)
			s.list(branch.ElseList, atRoot)
		case level == known:
		case branch != nil:
			list.Nodes[i] = textNode(s.undecided(branch, atRoot))
		case len(pipe.Decl) > 0:
			list.Nodes[i] = textNode("")
		case level == secret:
			list.Nodes[i] = textNode(redact.Hidden)
		default:
			list.Nodes[i] = textNode(asWritten(node.String()))
		}
	}
}

// knowledgeOf says how much is known of a node's value, and records the same for the variables that a pipeline sets.
// Below the root the dot is known, or list would not have descended there.
func (s *sketch) knowledgeOf(node parse.Node, atRoot bool) (level knowledge) {
	switch node := node.(type) {
	case *parse.PipeNode:
		if node == nil {
			break
		}
		for _, command := range node.Cmds {
			for _, arg := range command.Args {
				level = max(level, s.knowledgeOf(arg, atRoot))
			}
		}
		for _, variable := range node.Decl {
			level = max(level, s.variables[variable.Ident[0]])
			s.variables[variable.Ident[0]] = level
		}
	case *parse.ChainNode:
		return s.knowledgeOf(node.Node, atRoot)
	case *parse.DotNode:
		if atRoot {
			return unknown
		}
	case *parse.FieldNode:
		if atRoot {
			return s.knows(node.Ident)
		}
	case *parse.VariableNode:
		if node.Ident[0] == "$" {
			return s.knows(node.Ident[1:])
		}
		return s.variables[node.Ident[0]]
	}
	return level
}

var assignment = regexp.MustCompile(`\{\{(\$\w+) = `)

// undecided shows both ways of a branch. What fails in one may be just what its condition guards against.
func (s *sketch) undecided(branch *parse.BranchNode, atRoot bool) string {
	whole := branch.String()
	for _, match := range assignment.FindAllStringSubmatch(whole, -1) {
		s.variables[match[1]] = max(s.variables[match[1]], unknown)
	}
	body := func(list *parse.ListNode, atRoot bool) string {
		var out strings.Builder
		for _, node := range list.Nodes {
			text := asWritten(node.String())
			if pipe, _ := templates.Parts(node); atRoot && pipe != nil && len(pipe.Decl) == 0 {
				if rendered, err := s.text(node.String()); err == nil {
					text = rendered
				}
			}
			out.WriteString(text)
		}
		return out.String()
	}
	text := asWritten(templateAction.FindString(whole)) + body(branch.List, atRoot && branch.NodeType == parse.NodeIf)
	if branch.ElseList != nil {
		text += "<else>" + body(branch.ElseList, atRoot)
	}
	return text + "<end>"
}

var templateAction = regexp.MustCompile(`(?s)\{\{(.*?)\}\}`)

func asWritten(text string) string { return templateAction.ReplaceAllString(text, "<$1>") }

func textNode(text string) parse.Node {
	return &parse.TextNode{NodeType: parse.NodeText, Text: []byte(text)}
}
