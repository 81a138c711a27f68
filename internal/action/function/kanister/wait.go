package kanister

import (
	"errors"
	"fmt"
	"go/token"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"

	"k8s.io/client-go/util/jsonpath"

	"belay.dev/belay/internal/action/condition"
	"belay.dev/belay/internal/action/function/objects"
	"belay.dev/belay/internal/action/templates"
)

var waitV1 = objects.WaitLanguage{Check: checkPaths, Holds: pathsHold, SeesTarget: true}.Function("Wait")

var (
	placeholder = regexp.MustCompile(`^\{\s*\$([.\[][^}]*)\}`)
	bareValue   = regexp.MustCompile(`^(true|false|-?\d+(\.\d+)?)$`)
	// costly are the functions of a Blueprint's templates that make much from little.
	costly = regexp.MustCompile(`^(until|untilStep|seq|repeat|n?indent|rand[A-Z].*|gen[A-Z].*)$`)
)

// checkPaths finds what is wrong with a condition of Wait whatever the object.
func checkPaths(text string) error {
	filled, err := fill(text, func(*jsonpath.JSONPath) (string, error) { return "0", nil })
	if err != nil {
		return err
	}
	tree, err := condition.ParseTree(filled)
	if err != nil {
		return err
	}
	templates.Walk(tree.Root, func(node parse.Node) {
		if node.Type() == parse.NodeRange {
			err = errors.New("it has a loop; use WaitV2")
		} else if called, is := node.(*parse.IdentifierNode); is && costly.MatchString(called.Ident) {
			err = fmt.Errorf("it calls %s, which a condition may not; work the value out in an earlier phase", called.Ident)
		}
	})
	return err
}

// pathsHold reports whether a Blueprint's template yields true once each { $.path } in it has the object's value.
func pathsHold(text string, object condition.Object, render func(string) (string, error)) (bool, error) {
	if err := checkPaths(text); err != nil {
		return false, err
	}
	if readsObject(text) {
		return condition.Template(text, object)
	}
	// Kanister renders a condition once before it fills it in, so one that works there has its braces escaped.
	if unescaped, err := render(text); err == nil && strings.Contains(unescaped, "{{") {
		if err := checkPaths(unescaped); err != nil {
			return false, err
		}
		text = unescaped
	}
	filled, err := fill(text, func(path *jsonpath.JSONPath) (string, error) {
		var value strings.Builder
		if err := path.Execute(&value, object); err != nil || value.Len() <= condition.MaxLength {
			return value.String(), err
		}
		return "", fmt.Errorf("a path gives more than %d KiB; narrow it", condition.MaxLength>>10)
	})
	if err != nil {
		return false, err
	}
	output, err := render(filled)
	return err == nil && condition.IsTrue(output), err
}

// readsObject holds for a condition in the form of WaitV2's, such as {{ if .status.ready }}, which a public Blueprint gives to Wait.
// It has no path, and no field with a capital, as all of a Blueprint's templates have.
func readsObject(text string) bool {
	_, err := fill(text, func(*jsonpath.JSONPath) (string, error) { return "", errors.ErrUnsupported })
	tree, invalid := condition.ParseTree(text)
	if err != nil || invalid != nil {
		return false
	}
	var roots []string
	templates.Walk(tree.Root, func(node parse.Node) {
		if field, is := node.(*parse.FieldNode); is {
			roots = append(roots, field.Ident[0])
		} else if variable, is := node.(*parse.VariableNode); is && variable.Ident[0] == "$" && len(variable.Ident) > 1 {
			roots = append(roots, variable.Ident[1])
		}
	})
	return len(roots) > 0 && !slices.ContainsFunc(roots, token.IsExported)
}

// lexState says whether a position in a template is in text, an action or a string. In a string, its value is the quotation mark.
type lexState byte

const (
	inText   lexState = 0
	inAction lexState = '{'
	inString lexState = '"'
	inRaw    lexState = '`'
)

// fill puts values in as literals, so that an object cannot add to the template that judges it.
func fill(text string, valueOf func(*jsonpath.JSONPath) (string, error)) (string, error) {
	var filled strings.Builder
	for at := inText; text != ""; {
		length := 1
		if match := placeholder.FindStringSubmatch(text); match != nil {
			literal, err := at.literal(strings.TrimSpace(match[1]), valueOf)
			if err != nil {
				return "", err
			}
			filled.WriteString(literal)
			text = text[len(match[0]):]
			continue
		}
		switch next := lexState(text[0]); {
		case at == inText && strings.HasPrefix(text, "{{"):
			at, length = inAction, 2
		case at == inAction && strings.HasPrefix(text, "}}"):
			at, length = inText, 2
		case at == inAction && (next == inString || next == inRaw):
			at = next
		case at == inString && next == '\\':
			length = min(2, len(text))
		case (at == inString || at == inRaw) && next == at:
			at = inAction
		}
		filled.WriteString(text[:length])
		text = text[length:]
	}
	return filled.String(), nil
}

func (p lexState) literal(expression string, valueOf func(*jsonpath.JSONPath) (string, error)) (string, error) {
	if strings.Count(expression, "..") > 1 {
		return "", fmt.Errorf("$%s searches the object more than once; spell the path out", expression)
	}
	path := jsonpath.New("")
	if err := path.Parse("{" + expression + "}"); err != nil {
		return "", fmt.Errorf("$%s is not a JSONPath: %w", expression, err)
	}
	value, err := valueOf(path)
	quoted := strconv.Quote(value)
	switch {
	case err != nil:
		return "", fmt.Errorf("$%s: %w", expression, err)
	case p == inText:
		return "{{" + quoted + "}}", nil
	case p == inString:
		return quoted[1 : len(quoted)-1], nil
	case p == inRaw && strings.Contains(value, "`"):
		return "", fmt.Errorf("the value of $%s has a backquote; put the path in double quotes", expression)
	case p == inRaw, bareValue.MatchString(value):
		return value, nil
	}
	return quoted, nil
}
