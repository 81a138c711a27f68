package files

import (
	"strings"
	"testing"
)

func TestFewerPathsCoverTheSameFiles(t *testing.T) {
	for most, want := range map[int]string{
		4: "/s/a/b/1 /s/a/b/2 /s/a/c/3 /s/d",
		3: "/s/a/b /s/a/c /s/d",
		2: "/s/a /s/d",
		1: "/s",
	} {
		paths := strings.Fields("/s/a/b/1 /s/a/b/2 /s/a/c/3 /s/d")
		if got := strings.Join(fewer(paths, most), " "); got != want {
			t.Errorf("at most %d: got %s, want %s", most, got, want)
		}
	}
}
