package files_test

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
)

// bindfs stands in for an EFS access point: it gives every file one owner, and refuses chown.
func TestRootIsToldOfStorageThatForcesItsOwner(t *testing.T) {
	t.Parallel()
	volume := mountForced(t)
	m, mover := moverOn(t)
	m.Write("src/dir/file", "text")
	from := backUp(t, mover, files.Source{Path: m.Path("src")})
	err := mover.RestoreVolume(t.Context(), from, files.Destination{To: volume, Only: m.Path("src")}, files.Owners{})
	testkit.Because(t, err, errs.OwnerForced)
	left, _ := os.ReadDir(volume)
	testkit.Equal(t, len(left), 0)
}

// forcedJob is the variable that has a forcedRestore for a process of this test that is not root.
const forcedJob = "BELAY_TEST_FORCED_RESTORE"

type forcedRestore struct {
	Restic, Repository string
	From               backup.Backup
	To                 files.Destination
}

// This is the cure that root is told of. The files are root's in the backup, which such a worker is refused on any other storage.
func TestOtherUserRestoresToStorageThatForcesItsOwner(t *testing.T) {
	if job := os.Getenv(forcedJob); job != "" {
		restoreAsChild(t, job)
		return
	}
	t.Parallel()
	volume := mountForced(t)
	m, mover := moverOn(t)
	m.Write("src/dir/file", "text")
	m.Write("src/private", "secret")
	testkit.Must(t, os.Chmod(m.Path("src/private"), 0o600))
	testkit.Must(t, os.Symlink("dir/file", m.Path("src/link")))
	job, err := json.Marshal(forcedRestore{
		Restic: mover.Client.Binary, Repository: m.Path("repo"),
		From: backUp(t, mover, files.Source{Path: m.Path("src")}),
		To:   files.Destination{To: volume, Only: m.Path("src"), Overwrite: true},
	})
	testkit.Must(t, err)
	wantRestored := func() {
		t.Helper()
		// An NFS server decides by itself what a client may do. For FUSE the kernel would decide, and these capabilities keep it from that.
		const waived = "+dac_override,+fowner"
		m.With(forcedJob+"="+string(job)).Start("setpriv", "--reuid=1000", "--regid=1000", "--clear-groups",
			"--securebits=+no_setuid_fixup", "--inh-caps="+waived, "--ambient-caps="+waived,
			os.Args[0], "-test.run=^"+t.Name()+"$").End().OK()
		got, want := testkit.Tree(t, volume), testkit.Tree(t, m.Path("src"))
		want["."] = got["."] // the mount point belongs to the storage
		testkit.Equal(t, got, want)
	}
	wantRestored()

	t.Log("a second restore replaces and deletes files that the worker does not own")
	testkit.Write(t, filepath.Join(volume, "dir/file"), "changed")
	testkit.Write(t, filepath.Join(volume, "later/file"), "added")
	wantRestored()
}

func restoreAsChild(t *testing.T, encoded string) {
	var job forcedRestore
	testkit.Must(t, json.Unmarshal([]byte(encoded), &job))
	mover := files.Mover{
		Client: &restic.Client{Binary: job.Restic, Repository: restic.Repository{URL: job.Repository, Password: testkit.Password}},
		Log:    io.Discard, Report: func(progress.Sample) {}, BeforeOverwrite: func() error { return nil },
	}
	root := files.Owners{Users: []int64{0}, Groups: []int64{0}}
	ordinary := job.To
	ordinary.To = t.TempDir()
	testkit.Because(t, mover.RestoreVolume(t.Context(), job.From, ordinary, root), errs.WrongOwner)
	testkit.Must(t, mover.RestoreVolume(t.Context(), job.From, job.To, root))
}

func mountForced(t *testing.T) string {
	if _, err := exec.LookPath("bindfs"); err != nil || os.Geteuid() != 0 {
		t.Skip("it takes root and bindfs")
	}
	dir, err := os.MkdirTemp("", "forced-")
	testkit.Must(t, err)
	disk, volume := filepath.Join(dir, "disk"), filepath.Join(dir, "volume")
	testkit.Must(t, errors.Join(os.Chmod(dir, 0o755), os.Mkdir(disk, 0o755), os.Mkdir(volume, 0o755)))
	t.Cleanup(func() { _ = errors.Join(syscall.Unmount(volume, syscall.MNT_DETACH), os.RemoveAll(dir)) })
	out, err := exec.Command("bindfs", "--force-user=50001", "--force-group=50001", "--chown-deny", "--chgrp-deny", "--create-as-mounter", disk, volume).CombinedOutput()
	if err != nil {
		t.Skipf("bindfs cannot mount: %v\n%s", err, out)
	}
	return volume
}
