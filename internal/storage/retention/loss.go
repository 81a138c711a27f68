package retention

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"belay.dev/belay/internal/storage/backup"
)

const (
	// noticeable is the share by which a source has to shrink before its largest backup is kept for comparison.
	noticeable = 0.02
	// watchPeriod is how long that backup is kept, unless the source falls below half of it meanwhile.
	watchPeriod = 90 * 24 * time.Hour
	// These limit what one history keeps beyond its policy, since databases and PVCs may come and go all the time.
	// Any further loss is kept and reported for watchPeriod.
	mostLosses  = 10
	mostWatched = 2
)

// loss is a backup that is the last to have something which its source has lost since.
type loss struct {
	backup.Backup
	// what names the things that are lost, the gravest first.
	what []string
}

// Losses is what a repository's backups show of sources that have shrunk. It does not depend on any policy.
type Losses struct {
	catalogue backup.Catalogue
	histories []history
	// lost has, by id, the backups that stay until a person accepts the loss.
	lost map[string]loss
	// watched are the largest backups of sources that are shrinking. Without them, a gradual loss would go unnoticed.
	watched map[string]bool
}

// FindLosses compares the backups of each source with its newest one.
func FindLosses(catalogue backup.Catalogue) Losses {
	l := Losses{catalogue: catalogue, histories: historiesOf(catalogue), lost: map[string]loss{}, watched: map[string]bool{}}
	for _, h := range l.histories {
		lost, watched := h.compare()
		for rank, found := range gravest(lost, len(lost)) {
			if rank < mostLosses || h.lostLately(found.ID) {
				l.lost[found.ID] = loss{Backup: found.Backup, what: found.describe(h.newest())}
			}
		}
		for _, found := range gravest(watched, mostWatched) {
			l.watched[found.ID] = true
		}
	}
	return l
}

// lostLately reports whether the backup that follows the one with an id, and so has shown the loss, is within watchPeriod.
func (h history) lostLately(id string) bool {
	next := h[slices.IndexFunc(h, func(e entry) bool { return e.ID == id })+1]
	return h.newest().StartTime.Sub(next.StartTime) < watchPeriod
}

// protect keeps a backup that is needed whatever the policy says.
func (l Losses) protect(decision *Decision) {
	held, lost := l.lost[decision.ID]
	if !decision.Keep && (lost || l.watched[decision.ID]) {
		decision.Keep = true
		decision.Reasons = nil
	}
	if lost {
		decision.Reasons = append(decision.Reasons, "last before the source lost "+held.summary())
	} else if len(decision.Reasons) == 0 {
		decision.Reasons = []string{"largest before the source began to shrink"}
	}
}

// AcceptedWith lists the backups that would be kept in place of one that is forgotten by force, for the same loss.
// Those that are kept for another loss are not among them.
func (l Losses) AcceptedWith(id string) []string {
	if _, lost := l.lost[id]; !lost {
		return nil
	}
	accepted := map[string]bool{}
	for _, h := range l.histories {
		if !slices.ContainsFunc(h, func(e entry) bool { return e.ID == id }) {
			continue
		}
		for _, e := range h {
			if _, lost := l.lost[e.ID]; !lost && e.exceeds(h.newest()) {
				accepted[e.ID] = true
			}
		}
	}
	for _, h := range l.histories {
		delete(accepted, h.newest().ID) // its Schedule has not seen the loss yet
	}
	return slices.Sorted(maps.Keys(accepted))
}

// finding is a backup, and the measures by which the newest one falls short of it.
type finding struct {
	entry
	measures []measure
	// bytes is the largest of the shortfalls in bytes.
	bytes int64
}

type findings map[string]*finding

func (f findings) add(e entry, m measure, now int64) {
	if e.compareOnly {
		return
	}
	if f[e.ID] == nil {
		f[e.ID] = &finding{entry: e}
	}
	found := f[e.ID]
	found.measures = append(found.measures, m)
	if m.unit == unitBytes {
		found.bytes = max(found.bytes, e.sizes[m]-now)
	}
}

// gravest picks the findings that have lost the most bytes, and of equal ones the oldest.
func gravest(all findings, limit int) []*finding {
	sorted := slices.SortedFunc(maps.Values(all), func(a, b *finding) int {
		return cmp.Or(cmp.Compare(b.bytes, a.bytes), backup.Compare(a.Backup, b.Backup))
	})
	return sorted[:min(len(sorted), limit)]
}

// compare goes back from the newest backup, and follows each measure by itself.
func (h history) compare() (lost, watched findings) {
	lost, watched = findings{}, findings{}
	newest := h.newest()
	// peaks has the largest backup so far. drops has the size of the oldest one after which the measure fell by over half for good.
	peaks, drops := map[measure]entry{}, map[measure]int64{}
	for _, e := range slices.Backward(h[:len(h)-1]) {
		for m, size := range e.sizes {
			largestSince := max(newest.sizes[m], peaks[m].sizes[m])
			if size <= largestSince || e.incomparable(m, newest) {
				continue
			}
			peaks[m] = e
			if size > 2*largestSince {
				drops[m] = size
				lost.add(e, m, newest.sizes[m])
			}
		}
	}
	for m, peak := range peaks {
		size, now := peak.sizes[m], newest.sizes[m]
		switch {
		case !noticeablyAbove(size, max(now, drops[m])):
		case size > 2*max(now, drops[m]):
			lost.add(peak, m, now) // gradually, with no single step of over half
		case newest.StartTime.Sub(peak.StartTime) < watchPeriod:
			watched.add(peak, m, now)
		}
	}
	return lost, watched
}

func noticeablyAbove(size, other int64) bool { return float64(other) < float64(size)*(1-noticeable) }
