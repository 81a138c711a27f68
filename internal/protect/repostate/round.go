package repostate

import (
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
)

// Round finds out which endpoints lead to the same repository. Each endpoint that Belay writes to anyway writes a new marker snapshot,
// and then all endpoints list the markers. A replica lacks the markers that were written after it was copied.
type Round struct {
	Token string    `json:"token"`
	Began time.Time `json:"began"`
	// Steps are the runs that are left.
	Steps []Step `json:"steps,omitempty"`
	// Writers are the endpoints that have written their marker. Seen holds the markers that each endpoint saw last.
	Writers []string            `json:"writers,omitempty"`
	Seen    map[string][]string `json:"seen,omitempty"`
}

// Step is one run that lists the markers through an endpoint. If Write is set, it first writes that endpoint's marker.
type Step struct {
	Endpoint string `json:"place"`
	Write    bool   `json:"write,omitempty"`
}

// NewRound plans a round in which every endpoint lists the markers once after the last marker is written.
func NewRound(token string, now time.Time, writers, others []string) *Round {
	round := &Round{Token: token, Began: now}
	for _, endpoint := range writers {
		round.Steps = append(round.Steps, Step{Endpoint: endpoint, Write: true})
	}
	for _, endpoint := range slices.Concat(writers[:len(writers)-1], others) {
		round.Steps = append(round.Steps, Step{Endpoint: endpoint})
	}
	return round
}

// Mark returns the token of an endpoint's marker.
func (r *Round) Mark(endpoint string) string { return r.Token + "-" + endpoint }

// Advance completes the first step, and records the markers that it saw.
func (r *Round) Advance(seen []string) {
	step := r.Steps[0]
	r.Steps = r.Steps[1:]
	if step.Write {
		r.Writers = append(r.Writers, step.Endpoint)
	}
	if r.Seen == nil {
		r.Seen = map[string][]string{}
	}
	r.Seen[step.Endpoint] = seen
}

// Drop removes an endpoint from the round.
func (r *Round) Drop(endpoint string) {
	r.Steps = slices.DeleteFunc(r.Steps, func(step Step) bool { return step.Endpoint == endpoint })
	r.Writers = slices.DeleteFunc(r.Writers, func(writer string) bool { return writer == endpoint })
	delete(r.Seen, endpoint)
}

// same reports whether two endpoints lead to the same repository. If both have written, each must have seen the other's marker, since a
// mirror may receive a marker within seconds.
func (r *Round) same(a, b string) bool {
	aWrote, bWrote := slices.Contains(r.Writers, a), slices.Contains(r.Writers, b)
	return (aWrote || bWrote) && (!aWrote || slices.Contains(r.Seen[b], r.Mark(a))) && (!bWrote || slices.Contains(r.Seen[a], r.Mark(b)))
}

// Unsettled reports whether a round with these endpoints would find out anything new.
func (s *State) Unsettled(writers, others []string) bool {
	if len(writers) == 0 || len(writers)+len(others) < 2 {
		return false
	}
	round := s.At(writers[0]).Round
	return slices.ContainsFunc(writers, func(key string) bool { return !s.At(key).Wrote }) ||
		slices.ContainsFunc(slices.Concat(writers, others), func(key string) bool { return s.At(key).Round != round })
}

// Conclude ends the round, and groups its endpoints by physical repository.
func (s *State) Conclude() {
	round := s.Round
	s.Round = nil
	if len(round.Writers) == 0 || len(round.Seen) < 2 {
		return
	}
	var groups [][]*Endpoint
	for _, wrote := range []bool{true, false} {
		for i := range s.Endpoints {
			endpoint := &s.Endpoints[i]
			if _, tookPart := round.Seen[endpoint.Key]; !tookPart || slices.Contains(round.Writers, endpoint.Key) != wrote {
				continue
			}
			endpoint.Round = round.Token
			endpoint.Wrote = wrote
			endpoint.Dropouts = 0
			endpoint.RestUntil = time.Time{}
			if g := slices.IndexFunc(groups, func(group []*Endpoint) bool { return round.same(group[0].Key, endpoint.Key) }); g >= 0 {
				groups[g] = append(groups[g], endpoint)
			} else {
				groups = append(groups, []*Endpoint{endpoint})
			}
		}
	}
	taken := map[string]bool{}
	for _, group := range groups {
		physical := group[0].Physical
		if taken[physical] {
			physical = round.Mark(group[0].Key)
		}
		taken[physical] = true
		s.unite(group, physical)
	}
}

// unite makes a group of endpoints one physical repository, which keeps the tasks of the oldest endpoint that has any.
func (s *State) unite(group []*Endpoint, physical string) {
	var health Health
	var tasks ScheduledTasks
	var drills []v1alpha1.DrillResult
	for _, endpoint := range group {
		health.Merge(endpoint.Health)
		if tasks.Seed == "" {
			tasks = endpoint.Tasks
		}
		endpoint.Physical = physical
		drills = MergeDrills(drills, endpoint.Drills...)
	}
	s.Amend(group[0].Key, func(endpoint *Endpoint) { endpoint.Health, endpoint.Tasks, endpoint.Drills = health, tasks, drills })
}
