package retention

import (
	"slices"
	"time"
)

// leap is a gap between two backups that a clock which jumped ahead explains as well as a pause does.
const leap = 300 * 24 * time.Hour

// within says which backups are less than span older than the newest. times are the backups' start times, from the newest backup to the
// oldest.
// Wrong clocks make those times disagree with that order. In doubt a backup counts as recent.
func within(times []time.Time, span time.Duration, now time.Time) []bool {
	recent := make([]bool, len(times))
	if span <= 0 {
		return recent
	}
	times = raiseBackdated(times, now)
	// One backup from a clock that ran ahead must not age all the others.
	newest := slices.IndexFunc(times, func(t time.Time) bool { return t.Before(now) })
	leapt := false
	for i, at := range times {
		// If this machine's own clock has jumped, the backups from before stay until span has passed since the jump.
		if newest >= 0 && i > newest && !leapt && recent[i-1] && times[i-1].Before(now) && times[i-1].Sub(at) >= max(leap, span) {
			newest, leapt = i, true
		}
		recent[i] = newest < 0 || times[newest].Sub(at) < span
	}
	return recent
}

// raiseBackdated gives a backup that is dated before an older one the latest time that it can have, which is that of the next.
// If there is no next one, it gets the latest time of those before it.
func raiseBackdated(times []time.Time, now time.Time) []time.Time {
	raised := slices.Clone(times)
	backdated := make([]bool, len(times))
	var latest time.Time
	for i, at := range slices.Backward(times) {
		backdated[i] = at.Before(latest)
		if backdated[i] {
			raised[i] = latest
		} else if at.Before(now) {
			latest = at
		}
	}
	for i := 1; i < len(raised); i++ {
		if backdated[i] && raised[i-1].Before(now) {
			raised[i] = raised[i-1]
		}
	}
	return raised
}
