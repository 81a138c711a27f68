package standalone_test

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/retention"
	"belay.dev/belay/internal/testkit"
)

// The disk holds too little for the source's size to show its loss.
func TestLastBackupOfLostMountStaysUntilAccepted(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository()
	for _, name := range []string{"data/a", "data/b", "data/c"} {
		m.Write(name, testkit.Noise(1, 1000))
	}
	m.Write("disk/file", "small")
	testkit.Must(t, os.Mkdir(m.Path("data/my disk"), 0o755))
	const mount = `mount --bind disk "data/my disk"`
	probe := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", mount)
	probe.Dir = m.Dir
	if out, err := probe.CombinedOutput(); err != nil && os.Getenv("CI") == "" {
		t.Skipf("this machine does not let a user mount a folder: %v: %s", err, out)
	}
	unmount := `(until [ -e unmount ] || ! kill -0 $$; do sleep 0.05; done; umount -l "data/my disk") >/dev/null 2>&1 &`
	m.Start("unshare", "--map-root-user", "--mount", "sh", "-c", mount+"; "+unmount+` exec "$0/belay" --local serve`, m.Bin).AwaitServing()
	m.Belay("repository", "create", "main", "--url", repo).OK()

	withDisk := func() []backup.Backup {
		return slices.DeleteFunc(m.backups("main"), func(b backup.Backup) bool { return b.State != backup.Good || len(b.Parts[0].Mounts) == 0 })
	}
	reported := func() bool {
		status := testkit.Decode[v1alpha1.Schedule](m.Belay("get", "schedule", "s", "-o", "json").OK()).Status
		return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionSourceShrank)
	}
	const often = "schedule: '@every 2s', "
	m.schedule("default", often+"retention: {keepLast: 100}")
	testkit.Eventually(t, "two backups have the disk", func() bool { return len(withDisk()) >= 2 })
	m.Write("unmount", "")
	testkit.Eventually(t, "the loss is reported", reported)

	m.schedule("default", never+", retention: {keepLast: 1}")
	m.awaitIdle()
	before := withDisk()
	last := before[len(before)-1]
	equal(t, last.Parts[0].Mounts, []string{"my disk"})
	m.Belay("status", "--check").Exits(1, last.ID)
	for _, verdict := range testkit.Decode[[]retention.Decision](m.Belay("retention", "s", "-o", "json").OK()) {
		if slices.ContainsFunc(before, func(b backup.Backup) bool { return b.ID == verdict.ID }) {
			equal(t, verdict.Keep, verdict.ID == last.ID)
		}
	}
	m.Belay("forget", last.ID, "-r", "main").Exits(1, "--force")

	// The earlier backup with the disk does not take its place.
	m.Belay("forget", last.ID, "-r", "main", "--force").OK()
	testkit.Eventually(t, "the report ends", func() bool { return !reported() })
	m.Belay("prune", "-r", "main").OK()
	equal(t, len(withDisk()), 0)
	equal(t, reported(), false)
}
