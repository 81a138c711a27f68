package backup

import (
	"slices"
	"strings"
	"testing"
	"time"

	"belay.dev/belay/internal/storage/restic"
)

// history is a repository that runs write to, each with a clock of its own.
type history struct{ snapshots []restic.Snapshot }

func (h *history) catalogue() Catalogue { return catalogueOf(h.snapshots) }

func hourOf(hour int) time.Time { return time.Unix(int64(hour)*3600, 0).UTC() }

// record adds a good backup of /a that ran from one hour to another, by its own clock.
func (h *history) record(id string, from, until int) {
	snapshots := snapshotsOf(id, "host", "/a", PurposeManual, from)
	record := Record{FormatVersion: FormatVersion, Run: catalogueOf(snapshots).Backups[0].Run, Parts: []Part{partOf(snapshots[0]), partOf(snapshots[1])}, Verified: VerifiedStructure}
	record.Sequence = h.catalogue().NextSequence(record.Run, hourOf(until))
	snapshots[2].Tags, snapshots[2].Time = record.tags(), hourOf(until)
	h.snapshots = append(h.snapshots, snapshots...)
}

// old adds a backup whose record has no sequence number, and failed a run with no record.
func (h *history) old(id string, hour int) {
	h.snapshots = append(h.snapshots, snapshotsOf(id, "host", "/a", PurposeManual, hour)...)
}

func (h *history) failed(id string, hour int) {
	h.snapshots = append(h.snapshots, snapshotsOf(id, "host", "/a", PurposeManual, hour)[:1]...)
}

func TestNoClockDecidesTheOrder(t *testing.T) {
	for name, write := range map[string]func(*history){
		"right clocks":                     func(h *history) { h.record("a", 10, 10); h.record("b", 11, 11); h.record("c", 12, 12) },
		"one clock in the future":          func(h *history) { h.record("a", 10, 10); h.record("b", 9000, 9000); h.record("c", 12, 12) },
		"the last clock in the past":       func(h *history) { h.record("a", 10, 10); h.record("b", 11, 11); h.record("c", 1, 1) },
		"a clock that runs backwards":      func(h *history) { h.record("a", 12, 12); h.record("b", 11, 11); h.record("c", 10, 10) },
		"an old record from the future":    func(h *history) { h.old("a", 10); h.old("b", 9000); h.record("c", 12, 12) },
		"an old writer after a new one":    func(h *history) { h.old("a", 10); h.record("b", 11, 11); h.old("c", 12) },
		"a slow run that a later overtook": func(h *history) { h.record("a", 9000, 9000); h.record("c", 12, 12); h.record("b", 11, 13) },
		"a failed run after a wrong clock": func(h *history) { h.record("a", 9000, 9000); h.record("b", 11, 11); h.failed("c", 12) },
		"a failed run between good ones":   func(h *history) { h.record("a", 10, 10); h.failed("b", 11); h.record("c", 12, 12) },
	} {
		var h history
		write(&h)
		var ids []string
		for _, b := range h.catalogue().Backups {
			ids = append(ids, b.ID)
		}
		if got := strings.Join(ids, ""); got != "abc" {
			t.Errorf("%s: the order is %s", name, got)
		}
	}
}

func TestEvidence(t *testing.T) {
	var h history
	h.old("old", 1)
	h.record("new", 2, 3)
	want := func(i int, level Verification, at time.Time) {
		t.Helper()
		if got := h.catalogue().Backups[i]; got.Verified != level || !got.VerifiedTime.Equal(at) {
			t.Errorf("%s is verified by %q at %v, want %q at %v", got.ID, got.Verified, got.VerifiedTime, level, at)
		}
	}
	want(0, "", time.Time{})
	want(1, VerifiedStructure, hourOf(3))

	before := h.catalogue().Backups[0]
	for i, id := range []string{"first", "second"} {
		h.snapshots = append(h.snapshots, restic.Snapshot{ID: id, Hostname: "host", Time: hourOf(5 + i), Tags: before.drillTags()})
	}
	want(0, VerifiedRestore, hourOf(6))
	after := h.catalogue()
	if drilled := after.Backups[0]; len(after.Backups) != 2 || drilled.State != Good || drilled.Run != before.Run || len(drilled.Parts) != 2 || !slices.Contains(drilled.data, "second") {
		t.Errorf("the notes changed the backup, or would outlive it: %+v", after.Backups)
	}
	if !slices.Equal(after.Superseded, []string{"first"}) {
		t.Errorf("superseded are %v", after.Superseded)
	}

	// A repair gives a snapshot a new id, and what was seen before says nothing about it.
	h.snapshots[0].ID, h.snapshots[0].Original = "repaired", h.snapshots[0].ID
	want(0, "", time.Time{})
}
