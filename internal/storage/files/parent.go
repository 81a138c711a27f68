package files

import (
	"context"
	"fmt"
	"slices"
	"time"

	"belay.dev/belay/internal/storage/backup"
)

// restic takes a file over from the previous backup if the file's times are still the same. That is wrong for a file that was written
// during that backup, and again after restic had read it, if the second write left the times alone. A page of a memory map stays dirty
// in that way, and a clone may have a file's new times with its old data. The ctime of each such file lies within the previous run.

// period is the time of a run, in nanoseconds since 1970. Both ends belong to it.
type period struct{ from, to int64 }

// clockTick is the most that the clock which Linux uses for files lags behind the real one.
const clockTick = 10 * time.Millisecond

// mayHold reports whether a file with that ctime may have changed within the period.
func (p period) mayHold(changed int64) bool {
	lag := clockTick
	if changed%int64(time.Second) == 0 {
		lag = 2 * time.Second // the file system rounds its times down
	}
	return changed+int64(lag) >= p.from && changed <= p.to
}

// findParent returns the previous backup's snapshot, if there is one, and the files that restic must not take over from it.
func (b *liveBackup) findParent(ctx context.Context, made *liveCopy) (id string, written []entry, err error) {
	if b.earlier == nil {
		listing, failure := b.Client.Snapshots(ctx)
		if failure != nil { // if the store is at fault, the copy reports that
			fmt.Fprintf(b.Log, "reading every file, since the previous backup could not be looked up: %v\n", failure)
		}
		b.earlier = &listing
	}
	parent, found := b.earlier.Parent(b.run.Host, made.part.Path, time.Now())
	if !found || parent.Summary.End.IsZero() {
		return "", nil, nil
	}
	run := period{from: backup.RunStart(parent).UnixNano(), to: parent.Summary.End.UnixNano()}
	if !slices.ContainsFunc(made.before.stamps, func(s stamp) bool { return run.mayHold(s.changed) }) {
		return parent.ID, nil, nil
	}
	// An inventory has no paths.
	err = scan(ctx, made.part.Path, made.leftOut(), inventory{}, func(e entry) {
		if e.regular && run.mayHold(e.changed) {
			written = append(written, e)
		}
	})
	return parent.ID, written, err
}
