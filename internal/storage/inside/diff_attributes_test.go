package inside_test

import (
	"os"
	"testing"
	"time"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

func TestDiffShowsModesOwnersAndLinksButNotTimes(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	for id, target := range map[string]string{"aaaa": "v1", "bbbb": "v2"} {
		for _, name := range []string{"d/mode", "owner", "time", "z\xff"} {
			s.Write(id+"-0/"+name, "same")
		}
		testkit.Must(t, os.Symlink(target, s.Path(id+"-0/current")))
		testkit.Must(t, os.Symlink("v0", s.Path(id+"-0/first")))
		testkit.Must(t, os.Chmod(s.Path(id+"-0/d"), 0o755))
		testkit.Must(t, os.Chmod(s.Path(id+"-0/d/mode"), 0o644))
	}
	testkit.Must(t, os.Chmod(s.Path("bbbb-0/d"), 0o700))
	testkit.Must(t, os.Chmod(s.Path("bbbb-0/d/mode"), 0o755|os.ModeSetuid))
	testkit.Must(t, os.Chtimes(s.Path("bbbb-0/time"), time.Time{}, time.Unix(1e9, 0)))
	want := []string{
		"changed /current", ` changed target "v1" "v2"`, "changed /d/", ` changed mode "0755" "0700"`, "changed /d/mode", ` changed mode "0644" "4755"`,
	}
	if os.Geteuid() == 0 {
		testkit.Must(t, os.Chown(s.Path("bbbb-0/owner"), 70, -1))
		want = append(want, "changed /owner", " changed uid 0 70")
	}
	for _, id := range []string{"aaaa", "bbbb"} {
		s.put(backup.Run{ID: id, Source: "pvc/www"}, volume("www", nil))
	}
	s.want(diff("aaaa", "bbbb"), want...)
}
