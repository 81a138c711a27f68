package condition

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"text/template"

	"belay.dev/belay/internal/action/templates"
)

// widestVerb is the most padding that one verb of printf can add, given that wideVerb refuses more.
const widestVerb = 1000

var limits = templates.Limits{
	Budget: 4 << 20, CostPerByte: 1, MaxWrites: 20_000,
	Exceeded: errors.New("it takes too many steps, or builds too much text; simplify it"),
}

// CheckTemplate finds what is wrong with a condition of WaitV2 whatever the object.
func CheckTemplate(text string) error {
	_, err := newEvaluation().parse(text)
	return err
}

// Template reports whether a template, as kubectl's go-template has them, yields true for an object.
func Template(text string, object Object) (bool, error) {
	e := newEvaluation()
	parsed, err := e.parse(text)
	if err != nil {
		return false, err
	}
	if err := parsed.Execute(e, object); err != nil {
		return false, templates.Tidy(err)
	}
	return isTrue(e.Output()), nil
}

// evaluation holds the functions of one execution. They charge the meter for their arguments before they build a result.
type evaluation struct{ templates.Meter }

func newEvaluation() *evaluation { return &evaluation{templates.Meter{Limits: limits}} }

func (e *evaluation) parse(text string) (*template.Template, error) {
	if _, err := parseTree(text); err != nil {
		return nil, err
	}
	parsed, err := template.New("").Funcs(template.FuncMap{
		"exists": exists, "base64decode": e.base64decode,
		// These are the built-in functions whose result can be larger than their arguments.
		"printf": e.printf, "print": e.metered(fmt.Sprint), "println": e.metered(fmt.Sprintln),
		"html": e.metered(template.HTMLEscaper), "js": e.metered(template.JSEscaper), "urlquery": e.metered(template.URLQueryEscaper),
	}).Parse(text)
	if err != nil {
		return nil, templates.Tidy(err)
	}
	templates.MakeStoppable(parsed)
	return parsed, nil
}

func (e *evaluation) spendOn(args []any, times int) error {
	for _, arg := range args {
		if err := e.Spend(times * len(fmt.Sprint(arg))); err != nil {
			return err
		}
	}
	return nil
}

func (e *evaluation) metered(format func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		if err := e.spendOn(args, 1); err != nil {
			return "", err
		}
		return format(args...), nil
	}
}

var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*(\*|\d{4})`)

func (e *evaluation) printf(format string, args ...any) (string, error) {
	verbs := strings.Count(format, "%")
	if e.Spend(len(format)+verbs*widestVerb) != nil || wideVerb.MatchString(format) || e.spendOn(args, max(verbs, 1)) != nil {
		return "", e.Exceeded
	}
	return fmt.Sprintf(format, args...), nil
}

func (e *evaluation) base64decode(text string) (string, error) {
	if err := e.Spend(len(text)); err != nil {
		return "", err
	}
	data, err := base64.StdEncoding.DecodeString(text)
	return string(data), err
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
