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

// Stored returns the value that the phase has stored under a key, or nothing. Stored values outlast restarts and retries.
func (c Call) Stored(key string) string {
	if c.Phase.Stages == nil {
		return ""
	}
	return c.Phase.Stages.Notes[key]
}

// Store returns the move that stores values in status, where anyone may read them, before the next Reconcile.
func (c Call) Store(values map[string]string) rules.Move {
	return rules.Move{Note: func() { c.state().Notes = overlay(c.state().Notes, values) }}
}

// Warn is the move that adds a warning to the phase's status, if it is not there yet.
func (c Call) Warn(warning string) (rules.Move, bool) {
	return rules.Move{Note: func() { c.Phase.Warnings = append(c.Phase.Warnings, warning) }}, !slices.Contains(c.Phase.Warnings, warning)
}

// StartSubJob returns the move that starts a worker, whose job the Driver's SubJob builds. If the worker fails, so does the attempt.
func (c Call) StartSubJob(subJob v1alpha1.Turn) rules.Move {
	return rules.Move{Note: func() {
		c.state().Turn = &subJob
		c.state().Turns++
	}}
}

const subJobDone = "done"

// EndSubJob records that the phase's sub-job has succeeded, and stores its outputs.
func EndSubJob(phase *v1alpha1.PhaseStatus, outputs map[string]string) {
	stages := phase.Stages
	stages.Notes = overlay(stages.Notes, map[string]string{stages.Turn.Name: subJobDone})
	for key, value := range outputs {
		stages.Notes[stages.Turn.Name+"/"+key] = value
	}
	stages.Turn = nil
}

// SubJobDone reports whether a sub-job has succeeded.
func (c Call) SubJobDone(subJob string) bool { return c.Stored(subJob) == subJobDone }

// OutputsOf returns the outputs of a sub-job that has succeeded.
func (c Call) OutputsOf(subJob string) map[string]string {
	outputs := map[string]string{}
	if c.Phase.Stages == nil {
		return outputs
	}
	for key, value := range c.Phase.Stages.Notes {
		if name, found := strings.CutPrefix(key, subJob+"/"); found {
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
