package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// ReleaseCommit is the last release, whose data this checkout has to open.
const ReleaseCommit = "7149581"

// Release returns the folder with that release's programs and its image.
func Release(t testing.TB) string {
	t.Helper()
	build := exec.CommandContext(t.Context(), filepath.Join(Root(), "hack", "build-release"), ReleaseCommit)
	build.Stderr = os.Stderr
	folder, err := build.Output()
	Must(t, err)
	return strings.TrimSpace(string(folder))
}
