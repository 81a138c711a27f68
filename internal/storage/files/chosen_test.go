package files_test

import (
	"io"
	"maps"
	"os"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/testkit"
)

func TestChosenFilesGoIntoAVolumeInUse(t *testing.T) {
	m, mover := moverOn(t)
	names := []string{"conf/a", "conf/lost", "other", "pg/PG_VERSION", "pg/global/pg_control", "pg/log/today", "app.db", "dump.rdb"}
	for _, name := range names {
		m.Write("src/"+name, "old")
		m.Write("pvc/"+name, "SQLite format 3\x00"[:map[string]int{"app.db": 16}[name]]+"new")
	}
	from := backUp(t, mover, files.Source{Path: m.Path("src")})
	testkit.Must(t, os.Remove(m.Path("pvc/conf/lost")))
	testkit.Must(t, os.Chmod(m.Path("pvc/conf"), 0o750))
	restore := func(to files.Destination, includes ...string) error {
		to.To, to.Only, to.Includes = m.Path("pvc"), from.Parts[0].Name, includes
		return mover.RestoreVolume(t.Context(), from, to, files.Owners{})
	}
	live, replacing := files.Destination{Live: true}, files.Destination{Live: true, Overwrite: true}

	before := testkit.Tree(t, m.Path("pvc"))
	testkit.Because(t, restore(live, "/conf"), errs.NotEmpty, "/conf/a", "--overwrite")
	for _, name := range []string{"/pg/global/pg_control", "/app.db", "/dump.rdb"} {
		testkit.Because(t, restore(replacing, "/conf", name), errs.InUse, name, "live=false")
	}
	testkit.Equal(t, maps.Equal(testkit.Tree(t, m.Path("pvc")), before), true)

	testkit.Must(t, restore(live, "/conf/lost"))
	reader, err := os.Open(m.Path("pvc/conf/a"))
	testkit.Must(t, err)
	defer reader.Close()
	testkit.Must(t, restore(replacing, "/conf/a", "/pg/log"))
	held, _ := io.ReadAll(reader)
	testkit.Equal(t, string(held), "new") // the file was replaced, and not written to
	testkit.Equal(t, m.Read("pvc/conf/a")+m.Read("pvc/conf/lost")+m.Read("pvc/pg/log/today")+m.Read("pvc/other"), "oldoldoldnew")
	info, _ := os.Stat(m.Path("pvc/conf"))
	testkit.Equal(t, info.Mode().Perm(), 0o750)

	testkit.Must(t, restore(files.Destination{Overwrite: true}, "/app.db"))
	testkit.Equal(t, m.Read("pvc/app.db"), "old")
}
