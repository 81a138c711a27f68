package retention_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/storage/retention"
	"belay.dev/belay/internal/testkit"
)

// store has the snapshots of a repository, and when each has arrived.
type store struct {
	restic.Listing
	arrivals map[string]time.Time
}

// add stores a backup that claims one time and arrives at another.
func (s *store) add(id string, claimed, arrived time.Time, files int64) {
	run := own(id, claimed).Run
	data := restic.Snapshot{ID: fmt.Sprintf("%016x%048d", len(s.Snapshots), 0), Time: claimed, Hostname: run.Host, Paths: []string{"/data/web"}}
	data.Tags, data.Summary.Files = run.PartTags(backup.Part{Kind: backup.Directory, Name: "/data/web"}), files
	record := restic.Snapshot{ID: fmt.Sprintf("%016x%048d", len(s.Snapshots)+1, 0), Time: claimed, Hostname: run.Host}
	record.Tags = append(slices.Clone(data.Tags[:len(data.Tags)-2]), "belay.record=1", fmt.Sprintf("belay.lists=%.16s:%d:0", data.ID, files))
	s.Snapshots = append(s.Snapshots, data, record)
	s.arrivals[data.ID], s.arrivals[record.ID] = arrived, arrived
}

func (s *store) expired(t *testing.T, rule retention.Rule, now time.Time) (ids []string) {
	rule.Arrivals = s.arrivals
	expired, err := retention.Expired(backup.NewCatalogue(s.Listing), []retention.Rule{rule}, now)
	testkit.Must(t, err)
	for _, b := range expired {
		if b.ID[0] == 'r' {
			ids = append(ids, b.ID)
		}
	}
	return ids
}

func TestForgedBackupsPushOutNoRealOne(t *testing.T) {
	first := time.Date(2027, 1, 1, 3, 1, 0, 0, time.UTC)
	now := first.AddDate(0, 0, 29).Add(12 * time.Hour)
	for _, policy := range []retention.Policy{{Last: 3}, {Daily: 7, Weekly: 3}, {Within: 5 * 24 * time.Hour}} {
		plain, guarded := ruleOf(policy), ruleOf(policy)
		guarded.Turns = "0 3 * * *"
		s := &store{arrivals: map[string]time.Time{}}
		for day := range 30 {
			s.add(fmt.Sprintf("r%02d", day), first.AddDate(0, 0, day), first.AddDate(0, 0, day), 1)
		}
		honest := s.expired(t, guarded, now)
		testkit.Equal(t, []any{honest, len(honest) > 15}, []any{s.expired(t, plain, now), true})

		random := rand.New(rand.NewPCG(1, 2))
		for i := range 300 {
			claimed := first.Add(time.Duration(random.Int64N(int64(now.Sub(first)))))
			s.add(fmt.Sprint("f", i), []time.Time{claimed, now, now.AddDate(1, 0, 0)}[min(i%9, 2)*(i%2)], now.Add(-time.Minute), random.Int64N(2))
		}
		for _, id := range s.expired(t, guarded, now) {
			testkit.Equal(t, []any{id, slices.Contains(honest, id)}, []any{id, true})
		}
		if policy.Within == 0 {
			testkit.Equal(t, len(s.expired(t, plain, now)) > len(honest), true)
		}
	}
}

func TestRetentionWaitsForACopyWithinItsLimit(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2027, 1, n, 3, 0, 0, 0, time.UTC) }
	s := &store{arrivals: map[string]time.Time{}}
	for n := 1; n <= 5; n++ {
		s.add(fmt.Sprint("r", n), day(n), day(n), 1)
	}
	rule := ruleOf(retention.Policy{Last: 1})
	rule.Waits = []retention.Wait{{Repository: "offsite", Since: day(1).Add(time.Hour), Limit: 7 * 24 * time.Hour}}
	testkit.Equal(t, s.expired(t, rule, day(6)), []string{"r1"})
	testkit.Equal(t, s.expired(t, rule, day(10)), []string{"r1", "r2", "r3"})
}
