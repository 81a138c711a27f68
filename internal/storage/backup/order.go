package backup

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Backups are ordered by a sequence number in their records. A writer takes its start time in microseconds, and raises
// that above the number of every backup that it finds in the repository. So a clock that is wrong, in either direction,
// cannot put a backup before an earlier one. While clocks are right, the numbers are the start times, and so a backup
// that has no number fits in by its start time.

// highestSequence is far beyond any date, and keeps a forged tag from making the next number overflow.
const highestSequence = 1 << 62

// Compare orders backups from the oldest to the newest. Use it instead of their times.
func Compare(a, b Backup) int {
	return cmp.Or(cmp.Compare(a.position(), b.position()), a.StartTime.Compare(b.StartTime), strings.Compare(a.ID, b.ID))
}

func (b Backup) position() int64 { return cmp.Or(b.Sequence, b.StartTime.UnixMicro()) }

func sequenceOf(tags url.Values) int64 {
	sequence, err := strconv.ParseInt(tags.Get(tagSequence), 10, 64)
	if err != nil || sequence > highestSequence {
		return 0
	}
	return sequence
}

// NextSequence is the number for a run that is about to write its record.
func (c Catalogue) NextSequence(run Run, now time.Time) int64 {
	next := run.StartTime.UnixMicro()
	for _, other := range c.Backups {
		// A run that began and ended during this one, by the same clock, has the newer data.
		overtook := other.Installation == run.Installation && other.StartTime.After(run.StartTime) && other.StartTime.Before(now) && other.EndTime.Before(now)
		if other.Record != "" && other.ID != run.ID && !overtook {
			next = max(next, other.position()+1)
		}
	}
	return next
}

// sequenceUnrecorded puts each run that has no record, and so no number, after the backup that started last before it.
// Its time alone would put it before every backup whose number a clock in the future has raised.
func sequenceUnrecorded(backups []Backup) {
	recorded := Filter(backups, func(b Backup) bool { return b.Record != "" })
	slices.SortFunc(recorded, func(a, b Backup) int { return cmp.Or(a.StartTime.Compare(b.StartTime), Compare(a, b)) })
	for i, run := range backups {
		if run.Record != "" || run.State == External {
			continue
		}
		earlier, _ := slices.BinarySearchFunc(recorded, run.StartTime, func(b Backup, start time.Time) int { return b.StartTime.Compare(start) })
		if earlier > 0 {
			backups[i].Sequence = max(run.position(), recorded[earlier-1].position())
		}
	}
}
