package wal

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

func hour(n int) time.Time { return time.Date(2027, 3, 1, n, 0, 0, 0, time.UTC) }

// In these tests the WAL grows by 10 bytes an hour, unless a chain says otherwise.
func batchesOf(chain Chain, since, until int) (batches []Batch) {
	chain.System, chain.Since = "s", hour(since)
	for at := since; at < until; at++ {
		chain.To, chain.Until = chain.From+10, hour(at+1)
		batches = append(batches, Batch{Chain: chain, snapshot: fmt.Sprint(chain.ID, at)})
		chain.From = chain.To
	}
	return batches
}

func onTimeline(id string, timeline uint32, from Position) Chain {
	return Chain{ID: id, Layout: Layout{Timeline: timeline, SegmentSize: 10}, From: from}
}

func baseAt(at int, end uint64) backup.Base {
	return backup.Base{System: "s", Timeline: 1, Time: hour(at), End: end}
}

func hoursOf(ranges []Range) (spans [][2]int) {
	for _, each := range ranges {
		spans = append(spans, [2]int{int(each.From.Sub(hour(0)).Hours()), int(each.To.Sub(hour(0)).Hours())})
	}
	return spans
}

func TestRanges(t *testing.T) {
	first := batchesOf(onTimeline("a", 1, 0), 0, 10)
	branch := onTimeline("b", 2, 40)
	branch.Parent, branch.Branch = 1, 45
	restored := slices.Concat(first, batchesOf(branch, 11, 15))
	for name, c := range map[string]struct {
		batches []Batch
		bases   []backup.Base
		want    [][2]int
	}{
		"WAL alone recovers nothing":         {first, nil, nil},
		"a range begins with its first base": {first, []backup.Base{baseAt(6, 60), baseAt(2, 20)}, [][2]int{{2, 10}}},
		"a missing batch ends it":            {slices.Delete(slices.Clone(first), 4, 5), []backup.Base{baseAt(2, 20), baseAt(7, 70)}, [][2]int{{2, 4}, {7, 10}}},
		"a timeline follows from its parent": {restored, []backup.Base{baseAt(2, 20)}, [][2]int{{2, 10}, {11, 15}}},
		"but not from the abandoned branch":  {restored, []backup.Base{baseAt(6, 60)}, [][2]int{{6, 10}}},
		"a volume that went back has the same positions, and other WAL": {
			slices.Concat(first, batchesOf(onTimeline("c", 1, 10), 11, 15)), []backup.Base{baseAt(2, 20)}, [][2]int{{2, 10}},
		},
	} {
		t.Run(name, func(t *testing.T) { testkit.Equal(t, hoursOf(Ranges(c.bases, Chains(c.batches))), c.want) })
	}
}

func TestRouteTakesOnlyTheBatchesOnItsWay(t *testing.T) {
	branch := onTimeline("b", 2, 40)
	branch.Parent, branch.Branch = 1, 45
	listing := Listing{Batches: slices.Concat(batchesOf(onTimeline("a", 1, 0), 0, 10), batchesOf(branch, 11, 15))}
	base := baseAt(2, 25)
	snapshots := func(moment time.Time) (names []string) {
		route, _ := listing.RouteTo(base, moment)
		for _, batch := range route.Batches {
			names = append(names, batch.snapshot)
		}
		return names
	}
	testkit.Equal(t, snapshots(hour(4).Add(-time.Minute)), []string{"a2", "a3"})
	testkit.Equal(t, snapshots(hour(12)), []string{"a2", "a3", "a4", "b11"})
	testkit.Equal(t, len(snapshots(time.Time{})), 7)
	for _, moment := range []time.Time{hour(1), hour(10).Add(time.Minute), hour(16)} {
		_, found := listing.RouteTo(base, moment)
		testkit.Equal(t, found, false)
	}
	testkit.Because(t, listing.Refusal([]backup.Base{base}, hour(16)), errs.NoMatch, "from 2027-03-01T11:00:00Z to 2027-03-01T15:00:00Z")

	listing.Flaws = []string{"a snapshot cannot be read"}
	_, found := listing.RouteTo(base, time.Time{})
	testkit.Equal(t, found, false)
}

func TestLaterUploadReplacesTheOneBefore(t *testing.T) {
	upload := func(name string, from, to Position, until int) Batch {
		return Batch{Chain: Chain{ID: "a", From: from, To: to, Until: hour(until)}, snapshot: name}
	}
	needed, repeats := withoutRepeats([]Batch{
		upload("idle", 20, 20, 4), upload("first", 0, 10, 1), upload("full", 0, 20, 2), upload("still idle", 20, 20, 5), upload("next", 20, 30, 6),
	})
	testkit.Equal(t, []string{needed[0].snapshot, needed[1].snapshot}, []string{"full", "next"})
	testkit.Equal(t, len(repeats), 3)
}

func TestExpiryKeepsTheWindowAndNoMore(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var batches []Batch
		var bases []backup.Base
		end := 0
		for chain := range 1 + random.IntN(4) {
			since := end + 1
			end = since + 2 + random.IntN(30)
			batches = append(batches, batchesOf(onTimeline(fmt.Sprint("chain", chain), 1, Position(since*10)), since, end)...)
			for range random.IntN(4) {
				at := since + 1 + random.IntN(end-since)
				bases = append(bases, baseAt(at, uint64(at*10-5)))
			}
		}
		window, before := time.Duration(1+random.IntN(40))*time.Hour, Ranges(bases, Chains(batches))
		gone := expired(batches, bases, window, hour(end))
		kept := slices.DeleteFunc(slices.Clone(batches), func(b Batch) bool { return slices.Contains(gone, b) })
		used := map[string]bool{}
		for _, each := range before {
			opens := before[len(before)-1].To.Add(-window)
			for moment := each.To; !moment.Before(each.From) && !moment.Before(opens); moment = moment.Add(-time.Hour) {
				if !slices.ContainsFunc(bases, func(base backup.Base) bool { _, found := Listing{Batches: kept}.RouteTo(base, moment); return found }) {
					t.Fatalf("seed %d: %s can no longer be recovered", seed, moment)
				}
				usable := slices.DeleteFunc(slices.Clone(bases), func(base backup.Base) bool { return base.Time.After(moment) })
				newest := slices.MaxFunc(usable, func(a, b backup.Base) int { return a.Time.Compare(b.Time) })
				route, _ := Listing{Batches: kept}.RouteTo(newest, moment.Add(time.Nanosecond))
				exact, _ := Listing{Batches: kept}.RouteTo(newest, moment)
				for _, batch := range slices.Concat(route.Batches, exact.Batches) {
					used[batch.snapshot] = true
				}
			}
		}
		for _, batch := range kept {
			endsWithBase := slices.ContainsFunc(bases, func(base backup.Base) bool { return base.Time.Equal(batch.Until) })
			if !used[batch.snapshot] && !endsWithBase && hour(end).Sub(batch.Until) > recordGrace {
				t.Fatalf("seed %d: no moment of the window needs %s", seed, batch.snapshot)
			}
		}
	}
}

func TestMomentNeedsItsOffset(t *testing.T) {
	forms := []string{"2027-03-01T13:00:00Z", "2027-03-01 14:00 +01:00", "2027-03-01 14:00:00.000000+01", "2027-03-01 13:00:00 UTC", "2027-03-01T08:00-0500"}
	for _, text := range forms {
		moment, err := ParseMoment(text)
		testkit.Must(t, err)
		testkit.Equal(t, moment.Equal(hour(13)), true)
	}
	_, err := ParseMoment("2027-03-01 14:00")
	testkit.Because(t, err, errs.Invalid, "offset")
}

func TestSegmentNamesWrapWithTheirSize(t *testing.T) {
	const position = Position(0x2_FF00_1000)
	for size, want := range map[Position]string{16 << 20: "0000000300000002000000FF.00001000", 1 << 20: "000000030000000200000FF0.00001000"} {
		layout := Layout{Timeline: 3, SegmentSize: size}
		testkit.Equal(t, layout.piece(position), want)
		parsed, _ := layout.parsePiece(want)
		testkit.Equal(t, parsed, position)
	}
}
