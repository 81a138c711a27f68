package wal

import (
	"cmp"
	"slices"
	"time"

	"belay.dev/belay/internal/storage/backup"
)

// Chain is WAL that one server has written on one timeline, with nothing missing.
// After a failover, a restore or a lost slot, the collector begins a chain with another ID.
type Chain struct {
	ID     string `json:"id"`
	System string `json:"system"`
	Layout
	From Position `json:"from"`
	To   Position `json:"to"`
	// Branch is where the timeline has left that of Parent, if the chain reaches back to there.
	Parent uint32   `json:"parent,omitempty"`
	Branch Position `json:"branch,omitempty"`
	// Since is when the chain began. All that was committed up to Until is before To. Both are by the server's clock.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

// Batch is one snapshot of an archive. It holds a part of a chain.
type Batch struct {
	Chain
	// Sum is the SHA-256 of the last segment, from its start up to To. It shows whether a server still has the same WAL.
	Sum string `json:"sum"`

	snapshot string
	side     int
}

func compareBatches(a, b Batch) int {
	return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID), cmp.Compare(a.From, b.From), cmp.Compare(b.To, a.To), b.Until.Compare(a.Until))
}

// withoutRepeats sorts the batches, and separates those that add nothing. Each upload repeats the one before, until its batch is full.
func withoutRepeats(all []Batch) (needed, repeats []Batch) {
	for _, batch := range slices.SortedFunc(slices.Values(all), compareBatches) {
		last := len(needed) - 1
		switch {
		case last < 0 || needed[last].ID != batch.ID:
			needed = append(needed, batch)
		case batch.To <= needed[last].To && !batch.Until.After(needed[last].Until):
			repeats = append(repeats, batch)
		case last > 0 && needed[last-1].ID == batch.ID && needed[last].To <= needed[last-1].To:
			// It only said that the server was idle, which the later batch shows too.
			repeats = append(repeats, needed[last])
			needed[last] = batch
		default:
			needed = append(needed, batch)
		}
	}
	return needed, repeats
}

// Chains joins sorted batches. A batch that is missing breaks its chain in two.
func Chains(batches []Batch) (chains []Chain) {
	for _, batch := range batches {
		last := len(chains) - 1
		if last < 0 || chains[last].ID != batch.ID || chains[last].To < batch.From {
			chains = append(chains, batch.Chain)
			continue
		}
		chains[last].To = max(chains[last].To, batch.To)
		if batch.Until.After(chains[last].Until) {
			chains[last].Until = batch.Until
		}
	}
	return chains
}

// Follows reports whether the chain has the WAL after a base backup, or will have it if the chain goes on.
// The time tells the chain from another of the same server, which a restore of its volume may have given the same positions.
func (c Chain) Follows(base backup.Base) bool {
	return c.System == base.System && c.Timeline == base.Timeline && c.From <= Position(base.End) && !base.Time.Before(c.Since)
}

// extends reports whether the chain recovers a base backup to later moments.
func (c Chain) extends(base backup.Base) bool {
	return c.Follows(base) && Position(base.End) <= c.To && !base.Time.After(c.Until)
}

// lineage returns the chains that lead from a base backup to the last of some chains, or nil if none do.
func lineage(chains []Chain, base backup.Base) []Chain {
	last := chains[len(chains)-1]
	if last.extends(base) {
		return []Chain{last}
	}
	if last.From > last.Branch || Position(base.End) > last.Branch || last.Until.Before(last.Since) {
		return nil
	}
	for i, parent := range slices.Backward(chains[:len(chains)-1]) {
		if parent.System != last.System || parent.Timeline != last.Parent || parent.From > last.Branch || parent.To < last.Branch {
			continue
		}
		if earlier := lineage(chains[:i+1], base); earlier != nil {
			return append(earlier, last)
		}
		break
	}
	return nil
}

// Range is a span of time to each moment of which a server can be recovered.
type Range struct {
	From, To time.Time
	// Chain is the ID of the chain that has those moments.
	Chain string
}

// Ranges returns what the base backups and the chains can recover, oldest first.
func Ranges(bases []backup.Base, chains []Chain) (ranges []Range) {
	for i, chain := range chains {
		var starts []time.Time
		for _, base := range bases {
			if lineage(chains[:i+1], base) != nil {
				starts = append(starts, slices.MaxFunc([]time.Time{base.Time, chain.Since}, time.Time.Compare))
			}
		}
		if len(starts) > 0 {
			ranges = append(ranges, Range{From: slices.MinFunc(starts, time.Time.Compare), To: chain.Until, Chain: chain.ID})
		}
	}
	return ranges
}

// extended returns the base backups that the chain extends, oldest first.
func (c Chain) extended(bases []backup.Base) []backup.Base {
	bases = slices.DeleteFunc(slices.Clone(bases), func(base backup.Base) bool { return !c.extends(base) })
	slices.SortFunc(bases, func(a, b backup.Base) int { return a.Time.Compare(b.Time) })
	return bases
}

// recordGrace is how long WAL waits for the record of a base backup that may have ended in it.
const recordGrace = time.Hour

// expired returns the sorted batches that no moment of the window needs.
// The window ends with the last moment that can be recovered, so a server that has gone does not lose its last days.
func expired(batches []Batch, bases []backup.Base, window time.Duration, now time.Time) (gone []Batch) {
	chains := Chains(batches)
	var opens time.Time
	if ranges := Ranges(bases, chains); len(ranges) > 0 {
		newest := ranges[len(ranges)-1]
		if !slices.ContainsFunc(chains, func(c Chain) bool { return c.ID == newest.Chain && len(c.extended(bases)) > 0 }) {
			return nil // The newest timeline still needs those that it has branched off.
		}
		opens = newest.To.Add(-window)
	}
	needed := func(batch Batch) bool {
		return slices.ContainsFunc(chains, func(chain Chain) bool {
			extended := chain.extended(bases)
			if chain.ID != batch.ID || batch.From > chain.To || len(extended) == 0 || chain.Until.Before(opens) {
				return false
			}
			for len(extended) > 1 && !extended[1].Time.After(opens) {
				extended = extended[1:]
			}
			return batch.To >= Position(extended[0].End)
		})
	}
	for i, batch := range batches {
		// The collector goes on from the last batch.
		if i < len(batches)-1 && now.Sub(batch.Until) > recordGrace && !needed(batch) {
			gone = append(gone, batch)
		}
	}
	return gone
}
