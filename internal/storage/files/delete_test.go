package files_test

import (
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
)

func moverOn(t *testing.T) (*testkit.Machine, files.Mover) {
	t.Helper()
	m := testkit.NewMachine(t)
	m.PlantRepository("repo")
	client := &restic.Client{Binary: filepath.Join(m.Bin, "restic"), Repository: restic.Repository{URL: m.Path("repo"), Password: testkit.Password}}
	return m, files.Mover{Client: client, Log: io.Discard, Report: func(progress.Sample) {}, BeforeOverwrite: func() error { return nil }}
}

func backUp(t *testing.T, mover files.Mover, source files.Source, excludes ...string) backup.Backup {
	t.Helper()
	stored, err := mover.Backup(t.Context(), backup.Run{ID: "1", Host: "host"}, files.Request{Sources: []files.Source{source}, Excludes: excludes})
	testkit.Must(t, err)
	return backup.Backup{Parts: stored.Parts}
}

func TestDeleteRemovesAllThatTheBackupLacks(t *testing.T) {
	for name, c := range map[string]struct {
		// source lists files, folders with a slash at the end, and sockets.
		source, excludes []string
		want             string
	}{
		"an empty folder":         {},
		"only an empty subfolder": {source: []string{"d/"}, want: " ./d"},
		"everything excluded":     {source: []string{"f", "d/g"}, excludes: []string{"*"}},
		"only a socket":           {source: []string{"s.sock"}},
		"only lost+found":         {source: []string{"lost+found/"}},
		"one file":                {source: []string{"f"}, want: " ./f"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, mover := moverOn(t)
			testkit.Must(t, os.Mkdir(m.Path("data"), 0o755))
			for _, entry := range c.source {
				switch path := m.Path("data/" + entry); {
				case strings.HasSuffix(entry, "/"):
					testkit.Must(t, os.Mkdir(path, 0o755))
				case strings.HasSuffix(entry, ".sock"):
					listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", path)
					testkit.Must(t, err)
					t.Cleanup(func() { _ = listener.Close() })
				default:
					testkit.Write(t, path, "backed up")
				}
			}
			from := backUp(t, mover, files.Source{Path: m.Path("data")}, c.excludes...)
			for _, target := range []string{"folder", "volume"} {
				for _, junk := range []string{"f", "d/g", ".hidden", "lost+found/kept"} {
					m.Write(target+"/"+junk, "live")
				}
			}
			testkit.Must(t, mover.Restore(t.Context(), from, files.Destination{To: m.Path("folder"), Overwrite: true, Delete: true}))
			volume := files.Destination{To: m.Path("volume"), Only: m.Path("data"), Overwrite: true, Delete: len(c.excludes) > 0}
			testkit.Must(t, mover.RestoreVolume(t.Context(), from, volume, files.Owners{}))
			for _, target := range []string{"folder", "volume"} {
				left := slices.Sorted(maps.Keys(testkit.Tree(t, m.Path(target))))
				testkit.Equal(t, strings.Join(left, " "), "."+c.want+" ./lost+found ./lost+found/kept")
			}
		})
	}
}

func TestDeleteIsRefusedWhereItWouldDoNothing(t *testing.T) {
	m, mover := moverOn(t)
	m.Write("file", "backed up")
	from, to := backUp(t, mover, files.Source{Path: m.Path("file")}), files.Destination{To: m.Path("out"), Overwrite: true, Delete: true}
	for range 2 { // into no folder, and over its own file
		testkit.Must(t, mover.Restore(t.Context(), from, to))
	}
	m.Write("out/file", "live")
	m.Write("out/other", "live")
	testkit.Equal(t, errs.Is(mover.Restore(t.Context(), from, to), errs.Invalid), true)
	testkit.Equal(t, m.Read("out/file")+m.Read("out/other"), "livelive")
}
