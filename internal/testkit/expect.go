package testkit

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Equal ends the test unless the two are.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

// HasNames reports whether a message matches each pattern. A pattern is names in their order, with * for the prose between them.
func HasNames(message string, patterns ...string) bool {
	for _, pattern := range patterns {
		rest := message
		for name := range strings.SplitSeq(pattern, "*") {
			_, after, found := strings.Cut(rest, name)
			if !found {
				return false
			}
			rest = after
		}
	}
	return true
}

// Names ends the test unless a message matches each pattern of HasNames.
func Names(t testing.TB, message string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !HasNames(message, pattern) {
			t.Fatalf("%q does not name %q", message, pattern)
		}
	}
}

// Contains ends the test unless the text has each part.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q lacks %q", text, part)
		}
	}
}
