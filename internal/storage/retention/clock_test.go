package retention_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/retention"
	"belay.dev/belay/internal/testkit"
)

func TestAWrongClockRemovesNoRecentBackup(t *testing.T) {
	const day, past, future = 24 * time.Hour, -9000, 9000
	week := retention.Policy{Within: 7 * day}
	for name, c := range map[string]struct {
		policy retention.Policy
		// days are what the clock said for each backup, in the order they were made, and now is what it says.
		days    []int
		now     int
		removed string
	}{
		"the newest is from the past":            {retention.Policy{Last: 1}, []int{1, 2, past}, 4, "0 1"},
		"an older one is from the future":        {retention.Policy{Last: 2}, []int{future, 2, 3}, 4, "0"},
		"days from the past are the newest":      {retention.Policy{Daily: 2}, []int{1, 2, past, past + 1}, 5, "0 1"},
		"a recent one is from the past":          {week, []int{1, 18, past, 20}, 21, "0"},
		"an old one from the past ages out":      {week, []int{1, past, 3, 20}, 21, "0 1 2"},
		"this machine's clock has jumped":        {week, []int{1, 19, 20, future}, future + 1, "0"},
		"the span has passed since the jump":     {week, []int{19, 20, future, future + 8}, future + 9, "0 1 2"},
		"this machine's clock has been set back": {week, []int{18, 19, 20, past}, past + 1, ""},
	} {
		t.Run(name, func(t *testing.T) {
			at := func(days int) time.Time { return time.Date(2030, 1, days, 0, 0, 0, 0, time.UTC) }
			var catalogue backup.Catalogue
			for i, days := range c.days {
				b := own(fmt.Sprint(i), at(days))
				b.Sequence = int64(i + 1)
				catalogue.Backups = append(catalogue.Backups, b)
			}
			expired, err := retention.Expired(catalogue, []retention.Rule{ruleOf(c.policy)}, at(c.now))
			testkit.Must(t, err)
			var removed []string
			for _, b := range expired {
				removed = append(removed, b.ID)
			}
			testkit.Equal(t, strings.Join(removed, " "), c.removed)
		})
	}
}

func TestABackupFromTheFutureReplacesNoLaterRun(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	ahead, failed := own("ahead", now.AddDate(50, 0, 0)), own("failed", now.Add(-time.Hour))
	ahead.Sequence, failed.Sequence, failed.State = 1, 2, backup.Incomplete
	expired, err := retention.Expired(backup.Catalogue{Backups: []backup.Backup{ahead, failed}}, []retention.Rule{ruleOf(retention.Policy{Last: 1})}, now)
	testkit.Must(t, err)
	testkit.Equal(t, len(expired), 0)
}
