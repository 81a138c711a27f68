package retention_test

import (
	"testing"
	"time"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/retention"
	"belay.dev/belay/internal/testkit"
)

func TestWindowKeepsItsBasesAndTheOneBefore(t *testing.T) {
	// The first backup is a dump, and the base backups have very different amounts of WAL. Neither is a loss of data.
	catalogue := catalogueOf("1 2 3 4 5 6")
	for i := range catalogue.Backups[1:] {
		b := &catalogue.Backups[i+1]
		b.Parts = []backup.Part{{Name: backup.BaseWAL, Bytes: 1000 >> i}, {Name: "label.tar", Bytes: 50, Base: &backup.Base{Time: b.StartTime}}}
		b.Bytes, b.Files = backup.Total(b.Parts)
	}
	rule := ruleOf(retention.Policy{Last: 1})
	rule.Window = 36 * time.Hour
	expired, err := retention.Expired(catalogue, []retention.Rule{rule}, time.Date(2024, 9, 1, 0, 0, 0, 0, time.UTC))
	testkit.Must(t, err)
	var ids string
	for _, b := range expired {
		ids += b.ID
	}
	testkit.Equal(t, ids, "123")
}

func TestRestorePointKeepsItsBase(t *testing.T) {
	catalogue := catalogueOf("1 2:upgrade 3")
	for _, i := range []int{0, 2} {
		catalogue.Backups[i].Parts[0].Base = &backup.Base{Time: catalogue.Backups[i].StartTime}
	}
	catalogue.Backups[1].Parts[0].Point = &backup.Point{Base: "1"}
	expired, err := retention.Expired(catalogue, []retention.Rule{ruleOf(retention.Policy{Last: 1})}, time.Date(2024, 9, 1, 0, 0, 0, 0, time.UTC))
	testkit.Must(t, err)
	testkit.Equal(t, len(expired), 0)
}
