package database

import (
	"encoding/json"
	"io/fs"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/streams"
	"belay.dev/belay/internal/testkit"
)

func TestEveryNameSurvivesAsAStreamAndInTheManifest(t *testing.T) {
	testkit.Equal(t, StreamName("a/b 100%é", ".sql"), "databases/a%2Fb 100%25é.sql") // as the first format has it
	from := &streams.Reader{From: backup.Backup{Parts: []backup.Part{{Kind: backup.Stream, Name: "accounts.sql"}, {Kind: backup.Stream, Name: "databases/other.dump"}}}}
	want, manifest := map[string]string{}, Manifest{}
	for _, name := range []string{"shop", "..", "/", "%2F", "a+b", "x.sql", "two\nlines", "\x7f", "\xe9", "\xe8", "\uFFFD", "\u0085"} {
		want[name] = StreamName(name, ".sql")
		if !fs.ValidPath(want[name]) || strings.Count(want[name], "/") != 1 || strings.Contains(want[name], "\n") {
			t.Errorf("%q becomes %q", name, want[name])
		}
		from.From.Parts = append(from.From.Parts, backup.Part{Kind: backup.Stream, Name: want[name]})
		manifest.SetRows(name, map[string]int64{want[name]: 1})
	}
	got, err := (&Run{}).Stored(from, ".sql")
	testkit.Must(t, err)
	testkit.Equal(t, got, want)

	encoded, err := json.Marshal(manifest)
	testkit.Must(t, err)
	var decoded Manifest
	testkit.Must(t, json.Unmarshal(encoded, &decoded))
	for name, stream := range want {
		testkit.Equal(t, decoded.RowsOf(name), map[string]int64{stream: 1})
	}

	got, err = (&Run{Options: Options{Database: "/"}}).Stored(from, ".sql")
	testkit.Must(t, err)
	testkit.Equal(t, got, map[string]string{"/": "databases/%2F.sql"})
	_, err = (&Run{Options: Options{Database: "other"}}).Stored(from, ".sql")
	testkit.Equal(t, errs.From(err).Reason, errs.NoMatch)
}

func TestQueryDatabase(t *testing.T) {
	for _, c := range []struct {
		options        Options
		restored, want string
	}{
		{Options{Query: "q"}, "postgres shop", "shop"},
		{Options{Query: "q"}, "postgres", "postgres"},
		{Options{Query: "q"}, "blog shop", "Ambiguous"},
		{Options{Query: "q", QueryDatabase: "shop"}, "blog shop", "shop"},
		{Options{}, "blog shop", "blog"},
		{Options{}, "", ""},
	} {
		got, err := (&Run{Options: c.options}).QueryDatabase(strings.Fields(c.restored), "postgres")
		if err != nil {
			got = string(errs.From(err).Reason)
		}
		if got != c.want {
			t.Errorf("%+v: %q", c, got)
		}
	}
}
