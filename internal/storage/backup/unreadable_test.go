package backup

import (
	"strings"
	"testing"
)

func TestLatestIsRefusedOnlyIfAnUnreadableSnapshotMayHideANewerBackup(t *testing.T) {
	one, two := `Ignoring "`+strings.Repeat("1", 64)+`"`, `Ignoring "`+strings.Repeat("2", 64)+`"`
	for name, c := range map[string]struct {
		// failedAt is the hour of a run with no record. The good backup is from the hour 5.
		failedAt           int
		unreadable, before []string
		refused            bool
	}{
		"it may be the record of a newer run":     {failedAt: 6, unreadable: []string{one}, refused: true},
		"no newer run shows":                      {failedAt: 4, unreadable: []string{one}},
		"two may be a whole backup":               {failedAt: 4, unreadable: []string{one, two}, refused: true},
		"both were unreadable before this backup": {failedAt: 6, unreadable: []string{one, two}, before: []string{one, two}},
	} {
		var h history
		h.record("good", 5, 5)
		h.failed("failed", c.failedAt)
		record := &h.snapshots[2]
		for _, id := range (Catalogue{Unreadable: c.before}).UnreadableIDs() {
			record.Tags = append(record.Tags, tag(tagPostdates, id))
		}
		catalogue := h.catalogue()
		catalogue.Unreadable = c.unreadable
		if _, err := catalogue.Select(Query{ID: Latest, Source: "/a"}); (err != nil) != c.refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
