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

// What one evaluation may spend.
const (
	mostWrites = 20_000
	mostBytes  = 4 << 20
	widestVerb = 1000
)

var errSpent = errors.New("it takes too many steps, or builds too much text; simplify it")

// CheckTemplate finds what is wrong with a condition of WaitV2 whatever the object.
func CheckTemplate(text string) error {
	_, err := new(meter).parse(text)
	return err
}

// Template reports whether a template, as kubectl's go-template has them, yields true for an object.
func Template(text string, object Object) (bool, error) {
	var m meter
	parsed, err := m.parse(text)
	if err != nil {
		return false, err
	}
	if err := parsed.Execute(&m, object); err != nil {
		return false, templates.Tidy(err)
	}
	return isTrue(m.output.String()), nil
}

// meter takes a template's output, and ends one that does too much.
type meter struct {
	output        strings.Builder
	writes, bytes int
}

func (m *meter) parse(text string) (*template.Template, error) {
	if _, err := parseTree(text); err != nil {
		return nil, err
	}
	parsed, err := template.New("").Funcs(template.FuncMap{
		"exists": exists, "base64decode": m.base64decode,
		// These are the built-in functions whose result can be larger than their arguments.
		"printf": m.printf, "print": m.metered(fmt.Sprint), "println": m.metered(fmt.Sprintln),
		"html": m.metered(template.HTMLEscaper), "js": m.metered(template.JSEscaper), "urlquery": m.metered(template.URLQueryEscaper),
	}).Parse(text)
	if err != nil {
		return nil, templates.Tidy(err)
	}
	templates.MakeStoppable(parsed)
	return parsed, nil
}

func (m *meter) spend(bytes int) error {
	if m.bytes += bytes; m.bytes > mostBytes || m.writes > mostWrites {
		return errSpent
	}
	return nil
}

func (m *meter) Write(data []byte) (int, error) {
	m.writes++
	if err := m.spend(len(data)); err != nil {
		return 0, err
	}
	return m.output.Write(data)
}

func (m *meter) spendOn(args []any, times int) error {
	for _, arg := range args {
		if err := m.spend(times * len(fmt.Sprint(arg))); err != nil {
			return err
		}
	}
	return nil
}

func (m *meter) metered(format func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		if err := m.spendOn(args, 1); err != nil {
			return "", err
		}
		return format(args...), nil
	}
}

var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*(\*|\d{4})`)

func (m *meter) printf(format string, args ...any) (string, error) {
	verbs := strings.Count(format, "%")
	if m.spend(len(format)+verbs*widestVerb) != nil || wideVerb.MatchString(format) || m.spendOn(args, max(verbs, 1)) != nil {
		return "", errSpent
	}
	return fmt.Sprintf(format, args...), nil
}

func (m *meter) base64decode(text string) (string, error) {
	if err := m.spend(len(text)); err != nil {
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
