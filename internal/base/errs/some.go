package errs

import (
	"fmt"
	"strings"
)

// mostNamed is how many items a message names.
const mostNamed = 5

// Some joins the first few items of a list for a message, and counts the rest.
func Some(items []string, separator string) string {
	if more := len(items) - mostNamed; more > 0 {
		return fmt.Sprintf("%s%sand %d more", strings.Join(items[:mostNamed], separator), separator, more)
	}
	return strings.Join(items, separator)
}
