package files_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/testkit"
)

// bindfs stands in for an EFS access point: it gives every file one owner, and refuses chown.
// The kernel checks its permissions, unlike those of NFS, so it cannot show the second try, which is not root's.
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
