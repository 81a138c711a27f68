package function

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
)

func (c Call) state() *v1alpha1.Stages {
	if c.Phase.Stages == nil {
		c.Phase.Stages = &v1alpha1.Stages{}
	}
	return c.Phase.Stages
}

// A Driver declares each thing that it stores as a constant of one of the next three types, whose text is its key in the phase's status.
// What is stored outlasts restarts and retries, and anyone who may read the ActionSet can read it.
// Each Set returns a move, so the value is stored before the next Reconcile.

// Text is a stored string.
type Text string

// Get returns the string, which is empty until it is set.
func (key Text) Get(c Call) string {
	if c.Phase.Stages == nil {
		return ""
	}
	return c.Phase.Stages.Notes[string(key)]
}

// Set returns the move that stores the string.
func (key Text) Set(c Call, value string) rules.Move {
	return rules.Move{Note: func() { c.state().Notes = Overlay(c.state().Notes, map[string]string{string(key): value}) }}
}

// Flag is a stored fact, which stays true once it is set.
type Flag string

// IsSet reports whether the fact is stored.
func (key Flag) IsSet(c Call) bool { return Text(key).Get(c) != "" }

// Set returns the move that stores the fact.
func (key Flag) Set(c Call) rules.Move { return Text(key).Set(c, "true") }

// Value is a stored T, as JSON.
type Value[T any] string

// IsSet reports whether a value is stored.
func (key Value[T]) IsSet(c Call) bool { return Flag(key).IsSet(c) }

// Get returns the value, which is the zero value until it is set.
func (key Value[T]) Get(c Call) (value T, _ error) {
	if err := json.Unmarshal([]byte(cmp.Or(Text(key).Get(c), "null")), &value); err != nil {
		return value, errs.New(errs.Invalid, "%q in the phase's status is unreadable (%v); run `belay retry`", key, err)
	}
	return value, nil
}

// Set returns the move that stores the value.
func (key Value[T]) Set(c Call, value T) (rules.Move, error) {
	data, err := json.Marshal(value)
	return Text(key).Set(c, string(data)), err
}

// Warn is the move that adds a warning to the phase's status, if it is not there yet.
func (c Call) Warn(warning string) (rules.Move, bool) {
	return rules.Move{Note: func() { c.Phase.Warnings = append(c.Phase.Warnings, warning) }}, !slices.Contains(c.Phase.Warnings, warning)
}

// StartSubJob returns the move that starts a worker, whose job the Driver's SubJob builds. If the worker fails, so does the attempt.
func (c Call) StartSubJob(subJob v1alpha1.SubJob) rules.Move {
	return rules.Move{Note: func() {
		c.state().Turn = &subJob
		c.state().Turns++
	}}
}

// RunSubJob is StartSubJob as a step for InOrder. Its move is Done once the worker has succeeded, or has failed in a way that it tolerates.
func (c Call) RunSubJob(subJob v1alpha1.SubJob) rules.Move {
	if c.SubJobDone(subJob.Name) || c.FailureOf(subJob.Name) != nil {
		return rules.Move{Done: true}
	}
	return c.StartSubJob(subJob)
}

const subJobDone = "done"

// EndSubJob records that the phase's sub-job has succeeded, and stores its outputs.
func EndSubJob(phase *v1alpha1.PhaseStatus, outputs map[string]string) {
	stages := phase.Stages
	stages.Notes = Overlay(stages.Notes, map[string]string{stages.Turn.Name: subJobDone})
	for key, value := range outputs {
		stages.Notes[stages.Turn.Name+"/"+key] = value
	}
	stages.Turn = nil
}

// AnyReason in SubJob.Tolerates stands for every failure.
const AnyReason = "*"

const failureKey = ".failure"

// TolerateFailure ends the phase's sub-job with a failure, if it has one that tolerates it. It reports whether it has.
func TolerateFailure(phase *v1alpha1.PhaseStatus, failure *errs.Error) bool {
	subJob := phase.CurrentSubJob()
	if subJob == nil || !slices.Contains(subJob.Tolerates, AnyReason) && !slices.Contains(subJob.Tolerates, string(failure.Reason)) {
		return false
	}
	phase.Stages.Notes = Overlay(phase.Stages.Notes, map[string]string{subJob.Name + failureKey: string(failure.Reason) + " " + failure.Message})
	phase.Stages.Turn = nil
	return true
}

// FailureOf returns the failure that a sub-job has tolerated, or nil.
func (c Call) FailureOf(subJob string) *errs.Error {
	if reason, message, failed := strings.Cut(Text(subJob+failureKey).Get(c), " "); failed {
		return errs.New(errs.Reason(reason), "%s", message)
	}
	return nil
}

// SubJobDone reports whether a sub-job has succeeded.
func (c Call) SubJobDone(subJob string) bool { return Text(subJob).Get(c) == subJobDone }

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
