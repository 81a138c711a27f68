package kanister

import (
	"strings"
	"testing"
	"time"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic"
)

func TestLandings(t *testing.T) {
	for name, c := range map[string]struct{ path, target, volumes, want string }{
		"each volume gets its own folder":    {"/", "/", "/data /logs", "/data>/data /logs>/logs"},
		"a nested volume goes with its host": {"/", "/", "/data/wal /data /database", "/data>/data /database>/database"},
		"a target on a volume gets all":      {"/srv", "/data/old", "/logs /data", "/srv>/data/old"},
		"the target is a volume":             {"/srv", "/data", "/data/wal /data", "/srv>/data"},
		"volumes below the target":           {"/srv", "/mnt", "/mnt/a /mnt2 /other", "/srv/a>/mnt/a"},
		"no volume":                          {"/", "/mnt", "/data", "/>/mnt"},
	} {
		var got []string
		for _, l := range restoreDirs(protocol.Data{Path: c.path, Target: c.target, Volumes: strings.Fields(c.volumes)}) {
			got = append(got, l.from+">"+l.to)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestPickingASnapshot(t *testing.T) {
	snapshots := func() []restic.Snapshot {
		return []restic.Snapshot{{ID: "aa01", Time: time.Unix(2, 0), Tags: []string{"daily"}}, {ID: "aa02", Time: time.Unix(1, 0), Tags: []string{"daily", "own"}}}
	}
	for _, c := range []struct {
		id, tag    string
		only       bool
		unreadable []string
		want       string
	}{
		{id: "aa02", want: "aa02"},
		{id: restic.Latest, want: "aa01"},
		{tag: "daily", want: "aa01"},
		{tag: "own", only: true, want: "aa02"},
		{tag: "daily", only: true, want: string(errs.Ambiguous)},
		{id: "aa", want: string(errs.Ambiguous)},
		{id: "bb", want: string(errs.NoMatch)},
		{id: "bb", unreadable: []string{"bb01"}, want: string(errs.Damaged)},
	} {
		work := repositoryTask{DataRepository: protocol.DataRepository{Client: &restic.Client{}, Snapshot: c.id, Tag: c.tag}, requireUnique: c.only}
		found, err := work.pick(restic.Listing{Snapshots: snapshots(), Unreadable: c.unreadable})
		if err != nil {
			found.ID = string(errs.From(err).Reason)
		}
		if found.ID != c.want {
			t.Errorf("%+v: got %s (%v)", c, found.ID, err)
		}
	}
}
