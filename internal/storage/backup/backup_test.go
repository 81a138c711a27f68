package backup

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic"
)

// snapshotsOf returns what a run leaves: two parts, and then its record.
func snapshotsOf(id, host, source, purpose string, hour int) []restic.Snapshot {
	run := Run{ID: id, ActionSet: "set-" + id, Host: host, Source: source, Purpose: purpose, StartTime: time.Unix(int64(hour)*3600, 0).UTC()}
	record := Record{FormatVersion: FormatVersion, Run: run}
	var snapshots []restic.Snapshot
	for _, name := range []string{"a", "b"} {
		snapshot := restic.Snapshot{ID: name + id, Hostname: host, Paths: []string{"/" + name}, Tags: run.PartTags(Part{Kind: Stream, Name: name}), Summary: restic.Summary{Files: 1, Bytes: 5}}
		snapshots, record.Parts = append(snapshots, snapshot), append(record.Parts, partOf(snapshot))
	}
	return append(snapshots, restic.Snapshot{ID: "r" + id, Hostname: host, Tags: record.tags()})
}

func catalogueOf(snapshots ...[]restic.Snapshot) Catalogue {
	return NewCatalogue(restic.Listing{Snapshots: slices.Concat(snapshots...)})
}

func TestGoodOnlyWithTheRecordAndEverySnapshot(t *testing.T) {
	const source = `/a, "b" 100% ü=` + "\t"
	all := snapshotsOf("1111", "host", source, PurposeManual, 1)
	for present := 1; present < 8; present++ {
		var some []restic.Snapshot
		for i, snapshot := range all {
			if present&(1<<i) != 0 {
				some = append(some, snapshot)
			}
		}
		got := catalogueOf(some).Backups[0]
		if (got.State == Good) != (present == 7) || got.Source != source {
			t.Errorf("with the snapshots %03b: %+v", present, got)
		}
	}
	if tags := strings.Join(all[0].Tags, ""); strings.ContainsAny(tags, ", \"\t") {
		t.Errorf("restic would split or trim %q", tags)
	}
}

func TestAnotherAttemptsSnapshotIsNoSubstitute(t *testing.T) {
	snapshots := snapshotsOf("1111", "host", "/a", PurposeManual, 1)
	snapshots[0].ID = "from a failed attempt"
	if got := catalogueOf(snapshots).Backups[0]; got.State != Incomplete {
		t.Errorf("%+v", got)
	}
}

func TestNewerFormatIsNotCalledGood(t *testing.T) {
	snapshots := snapshotsOf("1111", "host", "/a", PurposeManual, 1)
	snapshots[2].Tags[slices.Index(snapshots[2].Tags, "belay.record=1")] = "belay.record=2"
	if got := catalogueOf(snapshots).Backups[0]; got.State != Incomplete || !got.Newer || !strings.Contains(got.Problem, "format 2") {
		t.Errorf("%+v", got)
	}
	if _, err := ParseRecord([]byte(`{"formatVersion":2,"id":"1111"}`)); !errs.Is(err, errs.Invalid) {
		t.Error(err)
	}
}

func TestSelect(t *testing.T) {
	catalogue := catalogueOf(
		snapshotsOf("1111aa", "one", "/a", PurposeManual, 1), snapshotsOf("1111bb", "one", "/a", PurposeManual, 2),
		snapshotsOf("3333", "one", "/a", PurposeFailedState, 3), snapshotsOf("4444", "one", "/a", PurposeManual, 4)[:2],
		snapshotsOf("5555", "one", "/b", PurposeManual, 5), snapshotsOf("6666", "two", "/b", PurposeManual, 6)[:1],
		[]restic.Snapshot{{ID: "7777", Hostname: "one", Paths: []string{"/a"}, Time: time.Unix(7*3600, 0)}, {ID: "8888", Hostname: "one", Paths: []string{"/c"}}},
	)
	for _, c := range []struct {
		query Query
		want  string // an id, or the reason for refusing
	}{
		{Query{ID: Latest, Source: "/a"}, "1111bb"},
		{Query{ID: Latest, Source: "/a", AllowIncomplete: true}, "1111bb"},
		{Query{ID: Latest, Source: "/a", Before: time.Unix(2*3600, 0)}, "1111aa"},
		{Query{ID: Latest, Source: "/a", Before: time.Unix(1, 0)}, "NoMatch"},
		{Query{ID: Latest}, "Ambiguous"},
		{Query{ID: Latest, Source: "/b"}, "Ambiguous"},
		{Query{ID: Latest, Source: "/b", Host: "one"}, "5555"},
		{Query{ID: Latest, Source: "/b", Host: "two"}, "NoMatch"},
		{Query{ID: Latest, Source: "/c"}, "8888"},
		{Query{ID: Latest, Source: "/d"}, "NoMatch"},
		{Query{ID: "1111"}, "Ambiguous"},
		{Query{ID: "1111a"}, "1111aa"},
		{Query{ID: "set-3333"}, "3333"},
		{Query{ID: "b5555"}, "5555"},
		{Query{ID: "5555", Source: "/a"}, "NoMatch"},
		{Query{ID: "4444"}, "NoMatch"},
		{Query{ID: "4444", AllowIncomplete: true}, "4444"},
		{Query{}, "NoMatch"},
	} {
		chosen, err := catalogue.Select(c.query)
		if err != nil {
			chosen.ID = string(errs.From(err).Reason)
		}
		if chosen.ID != c.want {
			t.Errorf("%+v gave %s (%v), want %s", c.query, chosen.ID, err, c.want)
		}
	}
	catalogue.Unreadable = []string{"one of them"}
	if _, err := catalogue.Select(Query{ID: Latest, Source: "/a"}); !errs.Is(err, errs.Damaged) {
		t.Error("with an unreadable snapshot, latest gave", err)
	}
}

// The record in the manual is the format's definition.
func TestDocumentedRecordParses(t *testing.T) {
	page, err := os.ReadFile("../../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(page), "```json\n")
	documented, _, _ := strings.Cut(rest, "```")
	record, err := ParseRecord([]byte(documented))
	if err != nil {
		t.Fatal(err)
	}
	written, _ := json.Marshal(record)
	var want, got any
	if err := errors.Join(json.Unmarshal([]byte(documented), &want), json.Unmarshal(written, &got)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-documented +written)\n%s", diff)
	}
}
