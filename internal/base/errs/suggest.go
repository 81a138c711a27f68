package errs

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

const mostListed = 12

// Suggest returns the end of an error message about name, which offers the nearest of the valid names.
func Suggest(name string, valid []string) string {
	if len(valid) == 0 {
		return "there are none"
	}
	valid = slices.Compact(slices.Sorted(slices.Values(valid)))
	distance := func(candidate string) int {
		return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
	}
	nearest := slices.MinFunc(valid, func(a, b string) int { return distance(a) - distance(b) })
	switch {
	case distance(nearest) <= max(2, utf8.RuneCountInString(name)/3):
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(valid) == 1:
		return fmt.Sprintf("the only one is %q", nearest)
	case len(valid) > mostListed:
		return fmt.Sprintf("the nearest is %q", nearest)
	default:
		return fmt.Sprintf("the nearest is %q, of: %s", nearest, strings.Join(valid, ", "))
	}
}
