package testkit

import (
	"fmt"
	"strings"
)

// AliasBomb is a YAML mapping of 300 kB, on one line, that expands to 2 GB.
func AliasBomb() string {
	return "{a: &a " + strings.Repeat("x", 100_000) + ", " + Keys(20_000, "*a") + "}"
}

// Keys is the inside of a YAML mapping on one line: so many keys, all with one value.
func Keys(count int, value string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "k%d: %s, ", i, value)
	}
	return text.String()
}
