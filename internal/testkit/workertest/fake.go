package workertest

import (
	"context"
	"io"
	"time"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/worker"
)

// FakeWorker runs until a test changes its Observation.
type FakeWorker struct {
	worker.Observation
	Job protocol.Job
	// Unseen is the error of each look at it.
	Unseen error
}

// Fake is a worker.Runner that runs nothing.
type Fake struct {
	Started []*FakeWorker

	byID map[worker.ID]*FakeWorker
	now  func() time.Time
}

// NewFake takes the time at which a worker is stopped from now.
func NewFake(now func() time.Time) *Fake {
	return &Fake{byID: map[worker.ID]*FakeWorker{}, now: now}
}

// Newest is the worker that was started last.
func (f *Fake) Newest() *FakeWorker { return f.Started[len(f.Started)-1] }

// Start implements worker.Runner.
func (f *Fake) Start(_ context.Context, id worker.ID, spec worker.Spec) error {
	if f.byID[id] == nil {
		f.byID[id] = &FakeWorker{Job: spec.Job, Observation: worker.Observation{State: worker.Running}}
		f.Started = append(f.Started, f.byID[id])
	}
	return nil
}

// Observe implements worker.Runner.
func (f *Fake) Observe(_ context.Context, id worker.ID) (worker.Observation, error) {
	switch w := f.byID[id]; {
	case w == nil:
		return worker.Observation{}, nil
	case w.Unseen != nil:
		return worker.Observation{}, w.Unseen
	default:
		return w.Observation, nil
	}
}

// Collect implements worker.Runner.
func (*Fake) Collect(context.Context, worker.ID) error { return nil }

// Stop implements worker.Runner.
func (f *Fake) Stop(_ context.Context, id worker.ID) error {
	f.byID[id].StoppedAt = f.now()
	return nil
}

// Kill implements worker.Runner. As with a pod, nothing was cut off in a worker that still waited to start.
func (f *Fake) Kill(_ context.Context, id worker.ID) error {
	w := f.byID[id]
	w.State, w.Result = worker.Lost, protocol.Result{Error: errs.New(errs.WorkerLost, "lost"), Killed: w.Waiting == nil}
	return nil
}

// Logs implements worker.Runner.
func (*Fake) Logs(context.Context, worker.ID, io.Writer, int64) (int64, error) { return 0, nil }

// Remove implements worker.Runner.
func (*Fake) Remove(context.Context, worker.Owner) error { return nil }

// OnExit implements worker.Runner.
func (*Fake) OnExit(string, func(worker.Owner)) {}
