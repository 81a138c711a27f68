package files

import (
	"path"
	"slices"
	"strings"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
)

const mostDoubleStars = 4

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// anchor turns a user's pattern into those for restic, which match only below root.
// restic matches a bare pattern against the whole path, so that excluding "tmp"
// from /tmp/data would exclude everything.
func anchor(pattern string, part backup.Part, root string) []string {
	pattern, negated := strings.CutPrefix(pattern, "!")
	forms := []string{globEscaper.Replace(root)}
	for element := range strings.SplitSeq(relative(pattern, part), "/") {
		for i, form := range forms {
			// Of several ** in a pattern, restic lets only one match nothing, so each is also left out.
			forms[i] = path.Join(form, element)
			if element == "**" {
				forms = append(forms, form)
			}
		}
	}
	if negated {
		for i := range forms {
			forms[i] = "!" + forms[i]
		}
	}
	return forms
}

// relative expresses a pattern from the top of the source.
func relative(pattern string, part backup.Part) string {
	for _, top := range []string{part.Name, part.Path} {
		if rest, found := strings.CutPrefix(pattern, top+"/"); found && path.IsAbs(top) {
			return path.Clean("/" + rest)
		}
		if pattern == top && path.IsAbs(top) {
			return "/"
		}
	}
	if path.IsAbs(pattern) || strings.HasPrefix(pattern, "./") {
		return path.Clean("/" + pattern)
	}
	return path.Join("/**", pattern)
}

// CheckPatterns refuses a pattern that is malformed.
func CheckPatterns(patterns []string) error {
	for _, pattern := range patterns {
		_, err := path.Match(pattern, "")
		if err != nil || strings.TrimLeft(pattern, "!") == "" || strings.Contains(pattern, "\n") || strings.Count(pattern, "**") > mostDoubleStars {
			return errs.New(errs.Invalid, `%q is not a valid pattern; use * ? [] and up to %d **, and write \ before one that is meant literally`,
				pattern, mostDoubleStars)
		}
	}
	return nil
}

// matches reports whether an anchored pattern covers a name or one of its directories, as in restic.
func matches(pattern, name string) bool { return matchElements(elementsOf(pattern), elementsOf(name)) }

func elementsOf(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
}

// excludeList holds anchored patterns, split once for the many paths of a scan.
type excludeList []exclude

type exclude struct {
	elements []string
	negated  bool
}

func compileExcludes(patterns []string) (list excludeList) {
	for _, pattern := range patterns {
		plain, negated := strings.CutPrefix(pattern, "!")
		list = append(list, exclude{elementsOf(plain), negated})
	}
	return list
}

// covers applies the patterns as restic does: the last one that matches decides.
func (list excludeList) covers(name string) bool {
	elements := elementsOf(name)
	for _, pattern := range slices.Backward(list) {
		if matchElements(pattern.elements, elements) {
			return !pattern.negated
		}
	}
	return false
}

func matchElements(pattern, name []string) bool {
	switch {
	case len(pattern) == 0:
		return true
	case pattern[0] == "**":
		return matchElements(pattern[1:], name) || len(name) > 0 && matchElements(pattern, name[1:])
	case len(name) == 0:
		return false
	}
	matched, _ := path.Match(pattern[0], name[0])
	return matched && matchElements(pattern[1:], name[1:])
}

// selection tracks which include patterns have matched something.
type selection struct {
	patterns  []string
	unmatched []string
}

func newSelection(patterns []string) *selection {
	negated := func(pattern string) bool { return strings.HasPrefix(pattern, "!") }
	return &selection{patterns: patterns, unmatched: slices.DeleteFunc(slices.Clone(patterns), negated)}
}

// takes reports whether the name, counted from the top of part, is to be restored.
func (s *selection) takes(part backup.Part, name string) bool {
	taken := len(s.patterns) == 0
	for _, pattern := range s.patterns {
		plain, negated := strings.CutPrefix(pattern, "!")
		if matches(relative(plain, part), name) {
			taken = !negated
			s.unmatched = slices.DeleteFunc(s.unmatched, func(p string) bool { return p == pattern })
		}
	}
	return taken
}

// copiesOf returns those online backups of a placement that are to be restored.
func (s *selection) copiesOf(placement Placement) []backup.Copy {
	return slices.DeleteFunc(slices.Clone(placement.Copies.Copies), func(c backup.Copy) bool { return !s.takes(placement.Part, c.Path) })
}

func (s *selection) check(taken int64) error {
	if len(s.patterns) == 0 || len(s.unmatched) == 0 && taken > 0 {
		return nil
	}
	return errs.New(errs.NoMatch, "nothing in the backup matches %q, so nothing was restored; patterns count from the top of the source",
		slices.Concat(s.unmatched, s.patterns)[0])
}
