package function

import (
	"context"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

// Kind is how a function does its work: it is either a Job or a Driver.
type Kind interface {
	validate(Args) error
}

// Job is the kind of function that builds the job for a worker. The phase ends when the worker does.
type Job struct {
	// FromArgs, if set, fills in a job that already has the action's directory, environment and repository.
	// It is pure, and also validates a Blueprint, for which it gets the arguments unrendered.
	FromArgs func(Args, *worker.Spec) error
	// FromCall, if set, then adds what depends on the call or on objects in the cluster.
	FromCall func(context.Context, Call, *worker.Spec) error
}

// Driver is the kind of function that the operator drives. It keeps its state in the phase's status; see state.go.
type Driver struct {
	// Validate, if set, checks a Blueprint's unrendered arguments.
	Validate func(Args) error
	// Reconcile reads the cluster and returns the next move, which the controller makes. It writes nothing itself.
	Reconcile Reconciler
	// Undo, if set, removes what a phase with stored state leaves when it fails, expires or is interrupted.
	// It has a cleanupTimeout of its own, and cannot start workers.
	Undo Reconciler
	// SubJob builds the job of each worker that Reconcile starts with Call.StartSubJob, which also names that worker's locks.
	// What that worker stores in the repository becomes part of the backup.
	SubJob Job
}

// Reconciler returns the next move of a Driver.
type Reconciler func(context.Context, Call) (rules.Move, error)

// InOrder returns the next move of the first step that is not Done. It runs the earlier steps again in each reconcile,
// so a step that was Done has to stay so, whatever the later steps do.
func InOrder(steps ...func() (rules.Move, error)) (rules.Move, error) {
	for _, step := range steps {
		if move, err := step(); err != nil || !move.Done || move.Note != nil {
			return move, err
		}
	}
	return rules.Move{Done: true}, nil
}

// ForEach is InOrder with one step for each item.
func ForEach[T any](items []T, step func(int, T) (rules.Move, error)) (rules.Move, error) {
	steps := make([]func() (rules.Move, error), len(items))
	for i, item := range items {
		steps[i] = func() (rules.Move, error) { return step(i, item) }
	}
	return InOrder(steps...)
}

// Prepare calls FromArgs, and applies the arguments that shape the worker's pod.
func (j Job) Prepare(args Args, spec *worker.Spec) error {
	if j.FromArgs != nil {
		if err := j.FromArgs(args, spec); err != nil {
			return err
		}
	}
	return preparePod(args, &spec.Pod)
}

func (j Job) validate(args Args) error {
	return j.Prepare(args, &worker.Spec{Job: protocol.Job{Dir: "/", Env: map[string]string{}}})
}

func (d Driver) validate(args Args) error {
	if d.Validate != nil {
		if err := d.Validate(args); err != nil {
			return err
		}
	}
	return d.SubJob.validate(args)
}

// Validate checks a phase's unrendered arguments. Rendering changes no argument's shape, so they already show a wrong type.
func (f Function) Validate(args Args) error { return f.Kind.validate(args) }

// Driven reports whether the function is a Driver.
func (f Function) Driven() bool {
	_, driven := f.Kind.(Driver)
	return driven
}

// Driver returns the function's Driver, which is empty if the function is a Job.
func (f Function) Driver() Driver {
	driver, _ := f.Kind.(Driver)
	return driver
}

// Job returns what builds the jobs of the function's workers, whichever kind the function is.
func (f Function) Job() Job {
	if job, isJob := f.Kind.(Job); isJob {
		return job
	}
	return f.Driver().SubJob
}

// Undoes reports whether the function cleans up after a phase of it has failed.
func (f Function) Undoes() bool { return f.Driver().Undo != nil }
