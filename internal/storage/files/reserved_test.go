package files_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/testkit"
)

func TestSnapshotsOfTheStorageAreNotBackedUp(t *testing.T) {
	m, mover := moverOn(t)
	for _, name := range []string{"f", ".snapshot/hourly.0/f", "share/.zfs/snapshot/daily/f", "~snapshot/a-users-file"} {
		m.Write("data/"+name, "x")
	}
	for fileSystem, want := range map[string]int64{"nfs": 2, "ext4": 4} {
		files.PretendMounted(t, fileSystem, m.Path(""), m.Path("data/share"))
		testkit.Equal(t, backUp(t, mover, files.Source{Path: m.Path("data"), PVC: &backup.PVCShape{}}).Parts[0].Files, want)
	}

	files.PretendMounted(t, "nfs", m.Path(""), m.Path("data/share"))
	request := files.Request{Sources: []files.Source{{Path: m.Path("data")}}, Excludes: []string{"/share/.zfs"}}
	stored, err := mover.Backup(t.Context(), backup.Run{ID: "run", Host: "here"}, request)
	testkit.Must(t, err)
	testkit.Equal(t, len(stored.Warnings), 1)
	testkit.Contains(t, stored.Warnings[0], "--exclude /.snapshot")
}

func TestSnapshotsOfTheStorageOutlastARestore(t *testing.T) {
	m, mover := moverOn(t)
	m.Write("data/f", "x")
	from := backUp(t, mover, files.Source{Path: m.Path("data")})
	m.Write("data/.snapshot/of-the-clone/f", "x")
	files.PretendMounted(t, "nfs", m.Path(""))
	// With nothing else in it, each destination counts as empty.
	for target, restore := range map[string]func(files.Destination) error{
		"directory": func(to files.Destination) error { return mover.Restore(t.Context(), from, to) },
		"volume": func(to files.Destination) error {
			to.Only = m.Path("data")
			return mover.RestoreVolume(t.Context(), from, to, files.Owners{})
		},
		"clone": func(to files.Destination) error {
			return mover.CopyClone(t.Context(), m.Path("data"), from.Parts[0], to)
		},
	} {
		m.Write(target+"/.snapshot/hourly.0/old", "x")
		testkit.Must(t, restore(files.Destination{To: m.Path(target), Delete: true}))
		left := slices.Sorted(maps.Keys(testkit.Tree(t, m.Path(target))))
		testkit.Equal(t, target+": "+strings.Join(left, " "), target+": . ./.snapshot ./.snapshot/hourly.0 ./.snapshot/hourly.0/old ./f")
	}
}
