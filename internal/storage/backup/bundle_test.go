package backup

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"belay.dev/belay/internal/storage/restic"
)

func streamIn(snapshot, name string, bytes int64) Part {
	return Part{Snapshot: snapshot, Kind: Stream, Name: name, Path: "/" + name, Bytes: bytes, Files: 1}
}

func bundleOf(run Run, second int64, parts []Part, missing ...string) restic.Snapshot {
	bytes, files := Total(parts)
	return restic.Snapshot{ID: parts[0].Snapshot, Time: time.Unix(second, 0), Paths: []string{"/scratch"}, Tags: run.BundleTags(parts, missing, nil), Summary: restic.Summary{Files: files, Bytes: bytes}}
}

func TestBundleIsJudgedAsOneSnapshot(t *testing.T) {
	run := Run{ID: "1111", Source: "blueprint/postgres"}
	parts := []Part{streamIn("first", `databases/a:1, "b" 100%2F é.dump`, 7), streamIn("first", "empty", 0), streamIn("second", "manifest.json", 5)}
	first, second := bundleOf(run, 1, parts[:2]), bundleOf(run, 2, parts[2:])
	record := restic.Snapshot{ID: "record", Time: time.Unix(3, 0), Tags: Record{FormatVersion: FormatVersion, Run: run, Parts: parts}.tags()}
	if tags := strings.Join(first.Tags, ""); strings.ContainsAny(tags, `, "`) {
		t.Errorf("restic would split or trim %q", tags)
	}
	got := catalogueOf([]restic.Snapshot{first, second, record}).Backups[0]
	if diff := cmp.Diff(parts, got.Parts); diff != "" || got.State != Good || got.Bytes != 12 || got.Files != 3 {
		t.Errorf("%+v\n%s", got, diff)
	}

	copied := first
	copied.ID, copied.Original = "copy", first.ID
	// restic rewrite keeps the tags, which still list the stream that it has taken out.
	rewritten := copied
	rewritten.Summary.Files--
	for name, c := range map[string]struct {
		snapshots []restic.Snapshot
		want      State
	}{
		"copied":    {[]restic.Snapshot{copied, second, record}, Copied},
		"rewritten": {[]restic.Snapshot{rewritten, second, record}, Incomplete},
		"forgotten": {[]restic.Snapshot{second, record}, Incomplete},
		"no record": {[]restic.Snapshot{first, second}, Incomplete},
	} {
		if got := catalogueOf(c.snapshots).Backups[0]; got.State != c.want {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestUnrecordedBundlesShowTheLastAttempt(t *testing.T) {
	run := Run{ID: "1111"}
	var missing []string
	for i := range mostMissing + 1 {
		missing = append(missing, fmt.Sprintf("the table %d is missing, so grant it", i))
	}
	got := catalogueOf([]restic.Snapshot{
		bundleOf(run, 1, []Part{streamIn("old", "a", 1), streamIn("old", "b", 1)}, "an earlier cause"),
		bundleOf(run, 2, []Part{streamIn("new", "a", 2)}, missing...),
	}).Backups[0]
	if diff := cmp.Diff([]Part{streamIn("new", "a", 2), streamIn("old", "b", 1)}, got.Parts); diff != "" || got.Problem != strings.Join(missing[:mostMissing], ". ") {
		t.Errorf("%q\n%s", got.Problem, diff)
	}
}

func TestSnapshotsJoinsTheStreamsOfABundle(t *testing.T) {
	parts := []Part{streamIn("bundle", "a", 1), streamIn("alone", "b", 20), streamIn("bundle", "c", 300)}
	before := slices.Clone(parts)
	whole := Part{Snapshot: "bundle", Kind: Directory, Name: "/", Path: "/", Bytes: 301, Files: 2}
	got := [][]Part{Snapshots(parts), {SnapshotOf(parts, parts[2]), SnapshotOf(parts, parts[1])}, parts}
	if diff := cmp.Diff([][]Part{{whole, before[1]}, {whole, before[1]}, before}, got); diff != "" {
		t.Error(diff)
	}
}
