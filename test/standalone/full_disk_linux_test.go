package standalone_test

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

// serveWithSmallDisk runs the daemon in a mount namespace of its own, where small is a file system of 1 MiB.
func (m machine) serveWithSmallDisk(t *testing.T) (seenFromOutside string) {
	t.Helper()
	testkit.Must(t, os.Mkdir(m.Path("small"), 0o755))
	const mount = "mount -t tmpfs -o size=1m tmpfs small"
	probe := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", mount)
	probe.Dir = m.Dir
	if out, err := probe.CombinedOutput(); err != nil && os.Getenv("CI") == "" {
		t.Skipf("this machine does not let a user mount a small file system: %v: %s", err, out)
	}
	daemon := m.Start("unshare", "--map-root-user", "--mount", "sh", "-c", mount+` && exec "$0/belay" --local serve`, m.Bin)
	daemon.AwaitServing()
	return fmt.Sprintf("/proc/%d/root%s", daemon.Process.Pid, m.Path("small"))
}

func TestFullDisk(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository()
	small := m.serveWithSmallDisk(t)
	m.Write("data/large", testkit.Noise(1, 4<<20))
	m.Belay("backup", "data", "-r", repo).OK()

	m.JSON("restore", "latest", "-r", repo, "--to", "small").Because(errs.DiskFull)
	left, err := os.ReadDir(small)
	testkit.Must(t, err)
	equal(t, len(left), 0)

	m.Write("new/large", testkit.Noise(2, 4<<20))
	m.With("TMPDIR="+m.Path("small")).JSON("backup", "new", "-r", repo).Because(errs.DiskFull, "TMPDIR", m.Path("small"))

	result := m.JSON("backup", "data", "-r", "./small/repo").Because(errs.DiskFull)
	equal(t, result.Action().Backup, nil)
}
