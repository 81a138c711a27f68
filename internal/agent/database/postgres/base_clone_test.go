package postgres

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

func TestCloneHasToBeOfTheBackup(t *testing.T) {
	base := backup.Base{System: "77", Start: 1000, End: 2000, InVolume: "/pg"}
	volume := func(system, redo uint64) string {
		dir, control := t.TempDir(), make([]byte, 8192)
		binary.NativeEndian.PutUint64(control, system)
		binary.NativeEndian.PutUint64(control[40:], redo)
		for name, content := range map[string]string{
			controlFile: string(control), "base/5/1259": "rows", "base/5/pg_internal.init": "cache", "base/pgsql_tmp/sort": "x", "pg_xact/0000": "x",
		} {
			testkit.Write(t, filepath.Join(dir, "pg", name), content)
		}
		return dir
	}
	good := volume(77, 1000)
	c, err := openClone(good, base)
	testkit.Must(t, err)
	defer c.root.Close()
	var names []string
	for _, file := range c.files {
		names = append(names, file.path)
	}
	testkit.Equal(t, names, []string{"base/", "base/5/", "base/5/1259"})

	testkit.Must(t, os.Symlink("/fast/6", filepath.Join(good, "pg/base/6")))
	for cause, dir := range map[string]string{
		"another server's": volume(78, 1000), "0/3E7": volume(77, 999), "began at 0/7D0": volume(77, 2000), "no such file": t.TempDir(), "base/6 is a link": good,
	} {
		_, err := openClone(dir, base)
		testkit.Because(t, err, errs.NotReady, cause)
	}
}
