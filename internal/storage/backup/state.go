package backup

import "slices"

// These states take more than the repository's listing to tell.
const (
	// Suspect is a good or copied backup in a repository that is damaged or missing.
	// Backups share data, so even a new one may rest on the damaged part.
	Suspect State = "suspect"
	// Gone is a backup that a run made, and that the repository no longer holds.
	Gone State = "gone"
)

// Evidence is all that is known about one backup.
type Evidence struct {
	// Listed is its state in the last listing of its repository. It is empty if that listing lacks it, or there is none.
	Listed State
	// Unseen means that a run reported it as good, and that no listing can contradict the run:
	// there is none, it began before the run ended, or it is partial.
	Unseen bool
	// Damaged means that its repository is known to be damaged or missing.
	Damaged bool
}

// Judge decides the state of a backup. Everything that shows or counts backups calls it.
func Judge(evidence Evidence) State {
	state := evidence.Listed
	switch {
	case evidence.Unseen && !state.Restorable():
		state = Good
	case state == "":
		state = Gone
	}
	if evidence.Damaged && state.Restorable() {
		return Suspect
	}
	return state
}

// Restorable reports whether a backup in this state counts as a good one.
func (s State) Restorable() bool { return s == Good || s == Copied }

// Judged returns the catalogue with the state that Judge gives each backup.
func (c Catalogue) Judged(damaged bool) Catalogue {
	c.Backups = slices.Clone(c.Backups)
	for i := range c.Backups {
		c.Backups[i].State = Judge(Evidence{Listed: c.Backups[i].State, Damaged: damaged})
	}
	return c
}
