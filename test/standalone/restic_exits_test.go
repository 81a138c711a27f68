package standalone_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

func (m machine) wantReason(name string, want errs.Reason) {
	m.T.Helper()
	equal(m.T, m.set(name).Status.Error.Reason, string(want))
}

func TestAnInterruptedResticLeavesNoGoodBackup(t *testing.T) {
	m := newMachine(t)
	store := m.newStore().plant(t)
	m.stalledBackup(store, "cut")
	// restic's lock names its process.
	lock := strings.TrimSpace(m.Restic(store.url, "list", "locks", "--no-lock").OK().Out)
	holder := testkit.Decode[struct{ PID int }](m.Restic(store.url, "cat", "lock", lock, "--no-lock", "--json").OK())
	equal(t, holder.PID > 0, true)
	testkit.Must(t, syscall.Kill(holder.PID, syscall.SIGINT))
	m.Belay("wait", "cut").Exits(1)
	m.wantReason("cut", errs.Failed)
	equal(t, slices.ContainsFunc(m.backups(store.url), func(b backup.Backup) bool { return b.State == backup.Good }), false)
}

// The source is the one path that restic is given by name, and excludes must still hold for all that is in it.
func TestExcludesHoldBelowTheNamedSource(t *testing.T) {
	m := newMachine(t).withRepository()
	m.Write("cache/cache/left-out", "x")
	m.Write("cache/kept", "x")
	m.Belay("backup", "cache", "-r", repo, "--exclude", "cache").OK()
	m.Belay("backup", "cache", "-r", repo, "--exclude", m.Path("cache")).OK()
	backups := m.backups(repo)
	equal(t, []int64{backups[0].Files, backups[1].Files}, []int64{1, 0})
}
