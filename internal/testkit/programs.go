// Package testkit gives tests the real programs, and ways to wait for them.
package testkit

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"belay.dev/belay/internal/base/proc"
)

// startDir is the folder of the package under test, noted before a test can change it.
var startDir, _ = os.Getwd()

// Root is the top of the source tree.
func Root() string {
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	panic("the tests were started outside the source tree, in " + startDir)
}

var build = sync.OnceValue(func() error {
	if os.Getenv("TEST_PROGRAMS_BUILT") != "" { // the Makefile has just done it
		return nil
	}
	bin := filepath.Join(Root(), "bin")
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(bin, ".build.lock"))
	defer lock.Close()
	if err := lock.Lock(); err != nil {
		return err
	}
	if out, err := exec.Command("make", "-C", Root(), "build").CombinedOutput(); err != nil {
		return fmt.Errorf("make build: %w\n%s", err, out)
	}
	return nil
})

// Bin returns the folder with belay, belay-agent and restic, all up to date.
func Bin(t testing.TB) string {
	t.Helper()
	Must(t, build())
	bin := filepath.Join(Root(), "bin")
	// Go's test cache notes the files that a test looks at, so a new program has the test run again.
	for _, program := range []string{"belay", "belay-agent", "restic"} {
		_, err := os.Stat(filepath.Join(bin, program))
		Must(t, err)
	}
	return bin
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patience can be lowered with TEST_PATIENCE, to see a failure sooner.
var patience = func() time.Duration {
	given, _ := time.ParseDuration(os.Getenv("TEST_PATIENCE"))
	return cmp.Or(given, 2*time.Minute)
}()

// Eventually waits for a condition. Its limit only ends a test that would hang.
// It looks less often as it waits, since each look takes the processor from what it waits for.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(min(20*time.Millisecond+time.Since(start)/10, 400*time.Millisecond)) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Alive reports whether a process exists and is no zombie.
func Alive(pid int) bool {
	return len(proc.Family(func(p proc.Process) bool { return p.PID == pid }).List()) > 0
}
