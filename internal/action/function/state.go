package function

import (
	"maps"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/reconcile/rules"
)

func (c Call) stages() *v1alpha1.Stages {
	if c.Phase.Stages == nil {
		c.Phase.Stages = &v1alpha1.Stages{}
	}
	return c.Phase.Stages
}

// Noted is what the phase has noted under a key, or nothing. Notes outlast restarts and retries.
func (c Call) Noted(key string) string {
	if c.Phase.Stages == nil {
		return ""
	}
	return c.Phase.Stages.Notes[key]
}

// Note is the move that stores notes in status, where anyone may read them, before the next look.
func (c Call) Note(notes map[string]string) rules.Move {
	return rules.Move{Note: func() { c.stages().Notes = overlay(c.stages().Notes, notes) }}
}

// Warn is the move that adds a warning to the phase's status, if it is not there yet.
func (c Call) Warn(warning string) (rules.Move, bool) {
	return rules.Move{Note: func() { c.Phase.Warnings = append(c.Phase.Warnings, warning) }}, !slices.Contains(c.Phase.Warnings, warning)
}

// Work is the move that hands the phase to a worker, which Brief describes. If that fails, so does the attempt.
func (c Call) Work(turn v1alpha1.Turn) rules.Move {
	return rules.Move{Note: func() {
		c.stages().Turn = &turn
		c.stages().Turns++
	}}
}

const turnDone = "done"

// EndTurn notes that the phase's worker has succeeded, and what it put out.
func EndTurn(phase *v1alpha1.PhaseStatus, outputs map[string]string) {
	stages := phase.Stages
	stages.Notes = overlay(stages.Notes, map[string]string{stages.Turn.Name: turnDone})
	for key, value := range outputs {
		stages.Notes[stages.Turn.Name+"/"+key] = value
	}
	stages.Turn = nil
}

// Worked reports whether a turn has succeeded.
func (c Call) Worked(turn string) bool { return c.Noted(turn) == turnDone }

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
