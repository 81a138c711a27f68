package files_test

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/testkit"
)

// listed returns a mover's only backup as a restore finds it.
func listed(t *testing.T, mover files.Mover) backup.Backup {
	t.Helper()
	catalogue, err := backup.List(t.Context(), mover.Client)
	testkit.Must(t, err)
	return catalogue.Backups[0]
}

// restoreRoutes has each way in which a directory is written. The destination "out" exists, and is empty unless it is to be overwritten.
var restoreRoutes = map[string]func(*testkit.Machine, files.Mover, backup.Backup) (dir string, err error){
	"into an empty directory": func(m *testkit.Machine, mover files.Mover, from backup.Backup) (string, error) {
		return "out", mover.Restore(m.T.Context(), from, files.Destination{To: m.Path("out")})
	},
	"in place": func(m *testkit.Machine, mover files.Mover, from backup.Backup) (string, error) {
		testkit.Must(m.T, os.Rename(m.Path("out"), m.Path("src")))
		m.Write("src/newer", "")
		return "src", mover.Restore(m.T.Context(), from, files.Destination{Overwrite: true})
	},
	"into a volume": func(m *testkit.Machine, mover files.Mover, from backup.Backup) (string, error) {
		return "out", mover.RestoreVolume(m.T.Context(), from, files.Destination{To: m.Path("out"), Only: m.Path("src")}, files.Owners{})
	},
}

func TestRestoreKeepsHolesAndTheTopDirectorysAttributes(t *testing.T) {
	t.Parallel()
	const size = 16 << 20
	// The owner has all rights, the user 77 and the mask too, and the group and others have none.
	acl := []byte("\x02\x00\x00\x00" + "\x01\x00\x07\x00\xff\xff\xff\xff" + "\x02\x00\x07\x00\x4d\x00\x00\x00" +
		"\x04\x00\x00\x00\xff\xff\xff\xff" + "\x10\x00\x07\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff")
	attributes := map[string][]byte{"system.posix_acl_access": acl, "system.posix_acl_default": acl, "user.note": []byte("kept")}
	for route, restore := range restoreRoutes {
		for _, holes := range []bool{true, false} {
			t.Run(route+map[bool]string{true: " with holes"}[holes], func(t *testing.T) {
				t.Parallel()
				m, mover := moverOn(t)
				m.Write("src/image", "boot"+string(make([]byte, map[bool]int{false: size - 4}[holes])))
				testkit.Must(t, os.Truncate(m.Path("src/image"), size))
				for name, value := range attributes {
					if err := unix.Setxattr(m.Path("src"), name, value, 0); err != nil {
						t.Skipf("the temporary directory takes no %s: %v", name, err)
					}
				}
				hadHoles := hasHoles(t, m.Path("src/image")) // a file system that compresses makes holes by itself
				backUp(t, mover, files.Source{Path: m.Path("src")})
				testkit.Must(t, os.RemoveAll(m.Path("src")))
				testkit.Must(t, os.Mkdir(m.Path("out"), 0o755))

				dir, err := restore(m, mover, listed(t, mover))
				testkit.Must(t, err)
				if got := hasHoles(t, m.Path(dir+"/image")); got != hadHoles {
					t.Errorf("the file has holes: %v, and had them: %v", got, hadHoles)
				}
				for name, want := range attributes {
					got := make([]byte, len(want))
					if _, err := unix.Getxattr(m.Path(dir), name, got); err != nil || !bytes.Equal(got, want) {
						t.Errorf("%s is %q (%v), want %q", name, got, err, want)
					}
				}
			})
		}
	}
}

func hasHoles(t *testing.T, file string) bool {
	t.Helper()
	var stat unix.Stat_t
	testkit.Must(t, unix.Stat(file, &stat))
	return stat.Blocks*512 < stat.Size/2
}

func TestVolumeGetsNoSELinuxLabelFromTheBackup(t *testing.T) {
	t.Parallel()
	m, mover := moverOn(t)
	m.Write("src/file", "x")
	const label = "system_u:object_r:container_file_t:s0:c1,c2"
	if err := unix.Setxattr(m.Path("src/file"), "security.selinux", []byte(label), 0); err != nil {
		t.Skipf("this user cannot set a label: %v", err)
	}
	from := backUp(t, mover, files.Source{Path: m.Path("src")})
	testkit.Must(t, os.Mkdir(m.Path("out"), 0o755))
	_, err := restoreRoutes["into a volume"](m, mover, from)
	testkit.Must(t, err)
	got := make([]byte, 2*len(label))
	size, _ := unix.Getxattr(m.Path("out/file"), "security.selinux", got)
	testkit.Equal(t, string(got[:max(size, 0)]) == label, false)
}

func TestCloneIsCopiedExactly(t *testing.T) {
	t.Parallel()
	m, mover := moverOn(t)
	m.Write("clone/sealed/note", "one")
	m.Write("clone/lost+found/theirs", "")
	m.Write("live/lost+found/ours", "")
	m.Write("live/sealed/later", "")
	m.Write("clone/image", "boot")
	testkit.Must(t, errors.Join(
		os.Truncate(m.Path("clone/image"), 8<<20), os.Link(m.Path("clone/image"), m.Path("clone/hard")), os.Symlink("nowhere", m.Path("clone/link")),
		unix.Mkfifo(m.Path("clone/pipe"), 0o640), os.Chmod(m.Path("clone/sealed"), 0o500), os.Chmod(m.Path("live/sealed"), 0o500)))
	t.Cleanup(func() { _, _ = os.Chmod(m.Path("clone/sealed"), 0o700), os.Chmod(m.Path("live/sealed"), 0o700) })
	hasAttribute := unix.Setxattr(m.Path("clone/image"), "user.origin", []byte("here"), 0) == nil
	part, to := backup.Part{Kind: backup.Directory, Files: 3}, files.Destination{To: m.Path("live")}
	testkit.Because(t, mover.CopyClone(t.Context(), m.Path("clone"), part, to), errs.NotEmpty, "--overwrite")
	to.Overwrite = true
	testkit.Because(t, mover.CopyClone(t.Context(), t.TempDir(), part, to), errs.SourceMissing)
	testkit.Must(t, mover.CopyClone(t.Context(), m.Path("clone"), part, to))

	testkit.Equal(t, testkit.Exists(m.Path("live/lost+found/ours")), true)
	testkit.Must(t, errors.Join(os.RemoveAll(m.Path("clone/lost+found")), os.RemoveAll(m.Path("live/lost+found"))))
	want, got := testkit.Tree(t, m.Path("clone")), testkit.Tree(t, m.Path("live"))
	delete(want, ".")
	delete(got, ".")
	testkit.Equal(t, got, want)
	image, _ := os.Stat(m.Path("live/image"))
	hard, _ := os.Stat(m.Path("live/hard"))
	size, _ := unix.Getxattr(m.Path("live/image"), "user.origin", nil)
	testkit.Equal(t, []bool{os.SameFile(image, hard), hasHoles(t, m.Path("live/image")), size == 4}, []bool{true, hasHoles(t, m.Path("clone/image")), hasAttribute})
}
