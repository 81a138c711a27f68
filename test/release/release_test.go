//go:build e2e

// Package release_test uses what a fresh clone installs and packs, once the clone is gone.
package release_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"belay.dev/belay/internal/testkit"
)

const platform = runtime.GOOS + "-" + runtime.GOARCH

// run has the caller's environment, and so Go's caches.
func run(t *testing.T, dir string, args ...string) {
	t.Helper()
	command := exec.Command(args[0], args[1:]...)
	command.Dir = dir
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%q: %v\n%s", args, err, out)
	}
}

func TestRelease(t *testing.T) {
	top := t.TempDir()
	run(t, top, "git", "clone", testkit.Root(), "clone")
	run(t, top, "make", "-C", "clone", "install", "dist", "PREFIX="+filepath.Join(top, "prefix"), "PLATFORMS="+platform, "VERSION=v1.2.3", "IMAGE=registry.example.com/belay:1.2.3")
	run(t, top, "mv", "clone/dist", "dist")
	testkit.Must(t, os.RemoveAll(filepath.Join(top, "clone")))

	run(t, filepath.Join(top, "dist"), "sha256sum", "--check", "SHA256SUMS")
	run(t, top, "tar", "-xf", "dist/belay-v1.2.3-"+platform+".tar.gz")
	run(t, top, "tar", "-xf", "dist/belay-1.2.3.tgz")
	testkit.Contains(t, testkit.Read(filepath.Join(top, "belay/values.yaml")), `image: "registry.example.com/belay:1.2.3"`)
	testkit.Contains(t, testkit.Read(filepath.Join(top, "dist/install.yaml")), "kind: Namespace", "name: actionsets.belay.dev", "registry.example.com/belay:1.2.3")

	for _, bin := range []string{"prefix/bin", "belay-v1.2.3-" + platform} {
		m := testkit.NewMachine(t)
		m.Bin = filepath.Join(top, bin)
		m.Start(filepath.Join(m.Bin, "kubectl-belay"), "version").End().OK("v1.2.3")
		m.Belay("install", "--help").OK("registry.example.com/belay:1.2.3")
		m.Follow("getting-started.md", "Back up").OK("good", "rope, harness, helmet\n")
	}
}
