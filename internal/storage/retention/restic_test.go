package retention_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/storage/retention"
	"belay.dev/belay/internal/testkit"
)

const zone, subsets = "Europe/Zurich", 8

func takeSnapshots(m *testkit.Machine, random *rand.Rand) []restic.Snapshot {
	m.PlantRepository("repo")
	m.Write("file", "content")
	m.Restic("repo", "snapshots").OK() // several restics cannot create one cache at once

	// The times cluster around the ends of years, of ISO weeks and of summer time. Each tag picks a subset of them.
	edges := []string{"2020-12-31 23:00:00", "2021-01-04 00:00:00", "2023-10-29 02:30:00", "2024-02-29 12:00:00", "2024-03-31 02:30:00", "2024-12-30 00:00:00"}
	for range 8 {
		var running []*testkit.Command
		for range 8 {
			edge, _ := time.Parse(time.DateTime, edges[random.IntN(len(edges))])
			spread := []int64{2 * 3600, 3 * 86400, 50 * 86400}[random.IntN(3)]
			args := []string{"--repo", "repo", "backup", "file", "--time", edge.Add(time.Duration(random.Int64N(2*spread)-spread) * time.Second).Format(time.DateTime)}
			for subset := range subsets {
				if random.IntN(subsets) <= subset {
					args = append(args, "--tag", fmt.Sprint(subset))
				}
			}
			running = append(running, m.Start(m.Bin+"/restic", args...))
		}
		for _, command := range running {
			command.End().OK()
		}
	}
	return testkit.Decode[[]restic.Snapshot](m.Restic("repo", "snapshots", "--json").OK())
}

func TestKeepsWhatResticKeeps(t *testing.T) {
	testkit.Slow(t)
	random, m := rand.New(rand.NewPCG(4, 4)), testkit.NewMachine(t).With("TZ="+zone)
	snapshots := takeSnapshots(m, random)

	forgotten := 0
	for range 120 {
		count := func() int { return []int{0, 0, 0, 0, 1, 2, 3, 7, 30, -1}[random.IntN(10)] }
		policy := retention.Policy{
			Last: max(count(), 0), Hourly: count(), Daily: count(), Weekly: count(), Monthly: count(), Yearly: count(),
			Within: time.Duration(max(count(), 0)*max(count(), 0)*11) * time.Hour,
		}
		if policy == (retention.Policy{}) {
			continue
		}
		subset := fmt.Sprint(random.IntN(subsets))
		args := []string{"forget", "--dry-run", "--no-lock", "--json", "--tag", subset}
		for name, n := range map[string]int{"last": policy.Last, "hourly": policy.Hourly, "daily": policy.Daily, "weekly": policy.Weekly, "monthly": policy.Monthly, "yearly": policy.Yearly} {
			args = append(args, strings.Replace(fmt.Sprintf("--keep-%s=%d", name, n), "-1", "unlimited", 1))
		}
		args = append(args, fmt.Sprintf("--keep-within=%.0fh", policy.Within.Hours()))
		var want []string
		for _, kept := range testkit.Decode[[]struct{ Keep []restic.Snapshot }](m.Restic("repo", args...).OK())[0].Keep {
			want = append(want, kept.ID)
		}

		var catalogue backup.Catalogue
		for _, snapshot := range snapshots {
			if slices.Contains(snapshot.Tags, subset) {
				catalogue.Backups = append(catalogue.Backups, own(snapshot.ID, snapshot.Time.UTC()))
			}
		}
		rule := ruleOf(policy)
		rule.Zone = zone
		verdicts, err := rule.Judge(catalogue, time.Now())
		testkit.Must(t, err)
		var got []string
		for _, verdict := range slices.Backward(verdicts) {
			if verdict.Keep {
				got = append(got, verdict.ID)
			}
		}
		if forgotten += len(verdicts) - len(got); !slices.Equal(got, want) {
			t.Fatalf("%+v keeps %d of subset %s, and restic %d:\n%.8s\n%.8s", policy, len(got), subset, len(want), got, want)
		}
	}
	if forgotten < 1000 {
		t.Fatalf("the policies forgot only %d, which shows little", forgotten)
	}
}
