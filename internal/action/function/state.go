package function

import (
	"maps"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/reconcile/rules"
)

func (c Call) state() *v1alpha1.Stages {
	if c.Phase.Stages == nil {
		c.Phase.Stages = &v1alpha1.Stages{}
	}
	return c.Phase.Stages
}

// Stored is what the phase has noted under a key, or nothing. Notes outlast restarts and retries.
func (c Call) Stored(key string) string {
	if c.Phase.Stages == nil {
		return ""
	}
	return c.Phase.Stages.Notes[key]
}

// Store is the move that stores notes in status, where anyone may read them, before the next look.
func (c Call) Store(notes map[string]string) rules.Move {
	return rules.Move{Note: func() { c.state().Notes = overlay(c.state().Notes, notes) }}
}

// Warn is the move that adds a warning to the phase's status, if it is not there yet.
func (c Call) Warn(warning string) (rules.Move, bool) {
	return rules.Move{Note: func() { c.Phase.Warnings = append(c.Phase.Warnings, warning) }}, !slices.Contains(c.Phase.Warnings, warning)
}

// StartSubJob is the move that hands the phase to a worker, which Brief describes. If that fails, so does the attempt.
func (c Call) StartSubJob(turn v1alpha1.Turn) rules.Move {
	return rules.Move{Note: func() {
		c.state().Turn = &turn
		c.state().Turns++
	}}
}

const subJobDone = "done"

// EndSubJob notes that the phase's worker has succeeded, and what it put out.
func EndSubJob(phase *v1alpha1.PhaseStatus, outputs map[string]string) {
	stages := phase.Stages
	stages.Notes = overlay(stages.Notes, map[string]string{stages.Turn.Name: subJobDone})
	for key, value := range outputs {
		stages.Notes[stages.Turn.Name+"/"+key] = value
	}
	stages.Turn = nil
}

// SubJobDone reports whether a turn has succeeded.
func (c Call) SubJobDone(turn string) bool { return c.Stored(turn) == subJobDone }

// OutputsOf are those of a turn that has succeeded.
func (c Call) OutputsOf(turn string) map[string]string {
	outputs := map[string]string{}
	if c.Phase.Stages == nil {
		return outputs
	}
	for key, value := range c.Phase.Stages.Notes {
		if name, found := strings.CutPrefix(key, turn+"/"); found {
			outputs[name] = value
		}
	}
	return outputs
}

// Finish is the move that ends the phase with outputs.
func (c Call) Finish(outputs map[string]string) rules.Move {
	if maps.Equal(outputs, c.Phase.Output) {
		return rules.Move{Done: true}
	}
	return rules.Move{Note: func() { c.Phase.Output = outputs }, Done: true}
}
