// Package repostate is what an installation knows of a repository as a whole, whichever objects name it:
// which places are that one repository, its health, and when it is next pruned and checked.
package repostate

import (
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/storage/retention"
)

// State covers all repositories with one id, which is one and its replicas.
type State struct {
	Endpoints []Endpoint `json:"places,omitempty"`
	Round     *Round     `json:"round,omitempty"`
	// Run is the one that is under way. Replicas share a gate, so a second would only wait.
	Run *Run `json:"run,omitempty"`
}

// Endpoint is one way into a repository.
type Endpoint struct {
	Key string `json:"key"`
	// Physical is equal for places that have been shown to be one repository. Those have equal Health and Duties.
	Physical string `json:"site"`
	// Round is the last in which it was compared with others, and Wrote whether it left a mark then.
	Round string `json:"round,omitempty"`
	Wrote bool   `json:"wrote,omitempty"`
	// Dropouts counts the rounds in a row that it has failed in. It sits out until RestUntil.
	Dropouts  int       `json:"dropouts,omitempty"`
	RestUntil time.Time `json:"restUntil,omitzero"`

	Health Health                 `json:"health,omitzero"`
	Tasks  ScheduledTasks         `json:"duties,omitzero"`
	Drills []v1alpha1.DrillResult `json:"drills,omitempty"`
	// Losses are the sources that had lost data when backups were last forgotten.
	Losses []retention.Report `json:"losses,omitempty"`
}

// Health is what runs have found.
type Health struct {
	Damage Finding `json:"damage,omitzero"`
	// SoundAt is when all data was last read with no error.
	SoundAt   time.Time `json:"soundAt,omitzero"`
	LastPrune time.Time `json:"lastPrune,omitzero"`
	LastCheck time.Time `json:"lastCheck,omitzero"`
	// Turn picks the share of the data that the next check reads.
	Turn int `json:"turn,omitempty"`
}

// Finding is a run's report of damage.
type Finding struct {
	Time      time.Time `json:"time"`
	ActionSet string    `json:"actionSet"`
	Message   string    `json:"message"`
}

// ScheduledTasks are those of a repository that a Schedule uses.
type ScheduledTasks struct {
	// Seed fixes their random times.
	Seed string `json:"seed"`
	// Host is where the last one succeeded.
	Host  string        `json:"host,omitempty"`
	Prune ScheduledTask `json:"prune"`
	Check ScheduledTask `json:"check"`
}

// Of returns the duty for Prune or Check.
func (d *ScheduledTasks) Of(task Task) *ScheduledTask {
	if task == Prune {
		return &d.Prune
	}
	return &d.Check
}

// ScheduledTask is the global prune, or the global check.
type ScheduledTask struct {
	Line string    `json:"line"`
	Zone string    `json:"zone"`
	Next time.Time `json:"next"`
	// Failure is that of the last attempt. Failures counts those since a success, and Tried are their hosts.
	Failure  *v1alpha1.Failure `json:"failure,omitempty"`
	Failures int               `json:"failures,omitempty"`
	Tried    []string          `json:"tried,omitempty"`
}

// Run is an ActionSet that is named here before it is created.
type Run struct {
	Task      Task      `json:"task"`
	Endpoint  string    `json:"place"`
	Host      string    `json:"host"`
	Due       time.Time `json:"due"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Created   bool      `json:"created,omitempty"`
}

// At returns a place. One that is not listed is a repository of its own, of which nothing is known.
func (l *State) At(key string) Endpoint {
	if i := slices.IndexFunc(l.Endpoints, func(p Endpoint) bool { return p.Key == key }); i >= 0 {
		return l.Endpoints[i]
	}
	return Endpoint{Key: key, Physical: key}
}

// List adds a place, unless it is listed.
func (l *State) List(key string) {
	if slices.ContainsFunc(l.Endpoints, func(p Endpoint) bool { return p.Key == key }) {
		return
	}
	// Others may still bear the name that it gave to their site before it was dropped.
	site := key
	for slices.ContainsFunc(l.Endpoints, func(p Endpoint) bool { return p.Physical == site }) {
		site += "+"
	}
	l.Endpoints = append(l.Endpoints, Endpoint{Key: key, Physical: site})
}

// Amend changes all places that are the same repository as one.
func (l *State) Amend(key string, change func(*Endpoint)) {
	l.List(key)
	site := l.At(key).Physical
	for i := range l.Endpoints {
		if l.Endpoints[i].Physical == site {
			change(&l.Endpoints[i])
		}
	}
}

// Same reports whether two places are known to be one repository.
func (l *State) Same(a, b string) bool { return l.At(a).Physical == l.At(b).Physical }

// apart reports whether two sites are known to be two repositories.
func (l *State) apart(a, b string) bool {
	return a != b && slices.ContainsFunc(l.Endpoints, func(p Endpoint) bool {
		return p.Physical == a && p.Round != "" && slices.ContainsFunc(l.Endpoints, func(q Endpoint) bool {
			return q.Physical == b && q.Round == p.Round && (p.Wrote || q.Wrote)
		})
	})
}

// Damaged reports whether the finding still stands.
func (h Health) Damaged() bool { return h.Damage.Time.After(h.SoundAt) }

// DamageAt returns a finding that concerns a place. Until that is shown to be a replica, any with its id does.
func (l *State) DamageAt(key string) (Finding, bool) {
	here := l.At(key)
	if here.Health.Damaged() {
		return here.Health.Damage, true
	}
	for _, other := range l.Endpoints {
		if found := other.Health.Damage; other.Health.Damaged() && found.Time.After(here.Health.SoundAt) && !l.apart(here.Physical, other.Physical) {
			return found, true
		}
	}
	return Finding{}, false
}

// Merge adds what another knows. Doing so twice changes nothing.
func (h *Health) Merge(other Health) {
	later := func(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }
	if other.Damage.Time.After(h.Damage.Time) {
		h.Damage = other.Damage
	}
	h.SoundAt, h.LastPrune, h.LastCheck = later(h.SoundAt, other.SoundAt), later(h.LastPrune, other.LastPrune), later(h.LastCheck, other.LastCheck)
	h.Turn = max(h.Turn, other.Turn)
}

// Describe says what was found, and what follows from it.
func (f Finding) Describe() string {
	return f.ActionSet + " found damage, so every backup is suspect, and none is forgotten or pruned until `belay check` passes: " + f.Message
}
