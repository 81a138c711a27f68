package repostate

import (
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
)

// Round finds out which places are one repository. Those that Belay writes to anyway each leave a
// fresh mark, and all look for the marks. A replica lacks those that were written after it was made.
type Round struct {
	Token string    `json:"token"`
	Began time.Time `json:"began"`
	// Steps are the runs that are left.
	Steps []Step `json:"steps,omitempty"`
	// Writers have left their mark, and Seen holds the marks that each place saw last.
	Writers []string            `json:"writers,omitempty"`
	Seen    map[string][]string `json:"seen,omitempty"`
}

// Step looks for marks through one place, and may first write that place's own.
type Step struct {
	Place string `json:"place"`
	Write bool   `json:"write,omitempty"`
}

// NewRound has each place look once after the last mark is written.
func NewRound(token string, now time.Time, writers, others []string) *Round {
	round := &Round{Token: token, Began: now}
	for _, place := range writers {
		round.Steps = append(round.Steps, Step{Place: place, Write: true})
	}
	for _, place := range slices.Concat(writers[:len(writers)-1], others) {
		round.Steps = append(round.Steps, Step{Place: place})
	}
	return round
}

// Mark is the token of a place's mark.
func (r *Round) Mark(place string) string { return r.Token + "-" + place }

// Advance notes what the first step saw.
func (r *Round) Advance(seen []string) {
	step := r.Steps[0]
	if r.Steps = r.Steps[1:]; step.Write {
		r.Writers = append(r.Writers, step.Place)
	}
	if r.Seen == nil {
		r.Seen = map[string][]string{}
	}
	r.Seen[step.Place] = seen
}

// Drop takes a place out.
func (r *Round) Drop(place string) {
	r.Steps = slices.DeleteFunc(r.Steps, func(step Step) bool { return step.Place == place })
	r.Writers = slices.DeleteFunc(r.Writers, func(writer string) bool { return writer == place })
	delete(r.Seen, place)
}

// same asks for both directions where it can, since a mirror may get a mark within seconds.
func (r *Round) same(a, b string) bool {
	aWrote, bWrote := slices.Contains(r.Writers, a), slices.Contains(r.Writers, b)
	return (aWrote || bWrote) && (!aWrote || slices.Contains(r.Seen[b], r.Mark(a))) && (!bWrote || slices.Contains(r.Seen[a], r.Mark(b)))
}

// Unsettled reports whether a round with these places would tell anything new.
func (l *State) Unsettled(writers, others []string) bool {
	if len(writers) == 0 || len(writers)+len(others) < 2 {
		return false
	}
	round := l.At(writers[0]).Round
	return slices.ContainsFunc(writers, func(key string) bool { return !l.At(key).Wrote }) ||
		slices.ContainsFunc(slices.Concat(writers, others), func(key string) bool { return l.At(key).Round != round })
}

// Conclude ends the round, and groups its places into sites.
func (l *State) Conclude() {
	round := l.Round
	if l.Round = nil; len(round.Writers) == 0 || len(round.Seen) < 2 {
		return
	}
	var groups [][]*Endpoint
	for _, wrote := range []bool{true, false} {
		for i := range l.Endpoints {
			place := &l.Endpoints[i]
			if _, took := round.Seen[place.Key]; !took || slices.Contains(round.Writers, place.Key) != wrote {
				continue
			}
			place.Round, place.Wrote, place.Dropouts, place.RestUntil = round.Token, wrote, 0, time.Time{}
			if g := slices.IndexFunc(groups, func(group []*Endpoint) bool { return round.same(group[0].Key, place.Key) }); g >= 0 {
				groups[g] = append(groups[g], place)
			} else {
				groups = append(groups, []*Endpoint{place})
			}
		}
	}
	taken := map[string]bool{}
	for _, group := range groups {
		site := group[0].Physical
		if taken[site] {
			site = round.Mark(group[0].Key)
		}
		taken[site] = true
		l.unite(group, site)
	}
}

// unite makes one site, which keeps the duties of its oldest place that has any.
func (l *State) unite(group []*Endpoint, site string) {
	var health Health
	var duties ScheduledTasks
	var drills []v1alpha1.DrillResult
	for _, place := range group {
		if health.Merge(place.Health); duties.Seed == "" {
			duties = place.Tasks
		}
		place.Physical, drills = site, MergeDrills(drills, place.Drills...)
	}
	l.Amend(group[0].Key, func(place *Endpoint) { place.Health, place.Tasks, place.Drills = health, duties, drills })
}
