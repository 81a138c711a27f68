package files_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/testkit"
)

func TestVolumeKeepsWhatTheBackupExcluded(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		excludes, live, want string
		remove               bool
		refused              errs.Reason
	}{
		"a directory":                {excludes: "/cache", live: "cache/x d/cache/y stray", want: "./cache ./cache/x ./d ./d/g ./f"},
		"in a directory that is new": {excludes: "*.log", live: "d/a.log new/b.log new/stray new/e/stray", want: "./d ./d/a.log ./d/g ./f ./new ./new/b.log"},
		"a negated pattern":          {excludes: "*.log !b.log", live: "a.log b.log", want: "./a.log ./d ./d/g ./f"},
		"everything":                 {excludes: "*", live: "f", want: "./f"},
		"beside changes of type":     {excludes: "*.log", live: "a.log d f/stray", want: "./a.log ./d ./d/g ./f"},
		"not a restored file's log":  {excludes: "*-wal", live: "f f-wal other-wal", want: "./d ./d/g ./f ./other-wal"},
		"not with delete":            {excludes: "/cache", live: "cache/x", remove: true, want: "./d ./d/g ./f"},
		"below a file of the backup": {excludes: "*.log", live: "f/a.log stray", refused: errs.NotEmpty, want: "./f ./f/a.log ./stray"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, mover := moverOn(t)
			m.Write("data/f", "backed up")
			m.Write("data/d/g", "backed up")
			backUp(t, mover, files.Source{Path: m.Path("data")}, strings.Fields(c.excludes)...)
			listing, err := mover.Client.Snapshots(t.Context())
			testkit.Must(t, err)
			from := backup.NewCatalogue(listing).Backups[0]
			for file := range strings.FieldsSeq(c.live) {
				m.Write("volume/"+file, "\x37\x7f\x06 begins an SQLite log")
			}

			to := files.Destination{To: m.Path("volume"), Only: m.Path("data"), Overwrite: true, Delete: c.remove}
			err = mover.RestoreVolume(t.Context(), from, to, files.Owners{})
			if c.refused != "" {
				testkit.Because(t, err, c.refused, "--delete")
			} else {
				testkit.Must(t, err)
			}
			testkit.Equal(t, strings.Join(slices.Sorted(maps.Keys(testkit.Tree(t, m.Path("volume")))), " "), ". "+c.want)
		})
	}
}
