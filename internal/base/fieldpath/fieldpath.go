// Package fieldpath names a field of an object the way its author wrote it.
package fieldpath

import (
	"fmt"
	"slices"
	"strings"
)

// Step is a field or, with an empty Field, an item of a list.
type Step struct {
	Field string
	Index int
	// Name is the name of what the step leads to, if it has one.
	Name string
}

// Path leads from the top of an object, as in actions.backup.phases[dump].func.
type Path []Step

// Field returns the path to a field below p.
func (p Path) Field(field string) Path { return append(slices.Clip(p), Step{Field: field}) }

// Item returns the path to an item of the list at p.
func (p Path) Item(index int, name string) Path {
	return append(slices.Clip(p), Step{Index: index, Name: name})
}

// Named gives the last step a name.
func (p Path) Named(name string) Path {
	named := slices.Clone(p)
	named[len(named)-1].Name = name
	return named
}

func (p Path) String() string {
	var out strings.Builder
	for _, step := range p {
		if step.Field != "" {
			out.WriteString("." + step.Field)
		}
		if step.Name != "" {
			fmt.Fprintf(&out, "[%s]", step.Name)
		} else if step.Field == "" {
			fmt.Fprintf(&out, "[%d]", step.Index)
		}
	}
	return strings.TrimPrefix(out.String(), ".")
}

// Flaw is something wrong at a path.
type Flaw struct {
	Path    Path
	Message string
}

// Flawf describes a flaw at the path.
func (p Path) Flawf(format string, args ...any) Flaw {
	return Flaw{Path: p, Message: fmt.Sprintf(format, args...)}
}

func (f Flaw) Error() string {
	if len(f.Path) == 0 {
		return f.Message
	}
	return f.Path.String() + ": " + f.Message
}

// Summary puts flaws on one line: the first, and how many follow.
func Summary(flaws []Flaw) string {
	if len(flaws) == 1 {
		return flaws[0].Error()
	}
	return fmt.Sprintf("%s (and %d more; `belay validate -f` lists all)", flaws[0].Error(), len(flaws)-1)
}
