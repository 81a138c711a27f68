package kando

import (
	"errors"
	"io"
	"sync"
	"time"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
)

const reportInterval = 200 * time.Millisecond

// reporter tells the agent that a command has begun, how far it has come, and how it has ended.
type reporter struct {
	// dir is empty outside a phase, where there is no agent to tell.
	dir protocol.Dir

	mu     sync.Mutex
	state  protocol.Transfer
	update func(protocol.Transfer) error
	// timer is set while a change waits to be saved.
	timer *time.Timer
}

// report runs work as one transfer. The label begins the message of a failure.
func (r *reporter) report(label string, work func() error) (err error) {
	if r.dir == "" {
		return work()
	}
	r.state.Command = label
	if r.update, err = r.dir.BeginTransfer(r.state); err != nil {
		return err
	}
	err = work()
	r.change(func(state *protocol.Transfer) { state.Done, state.Error = true, errs.From(err) })
	return errors.Join(err, r.save())
}

// change edits the state, and has a timer save it, so that a stream which pauses shows all that it has moved.
func (r *reporter) change(edit func(*protocol.Transfer)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit(&r.state)
	if r.timer == nil {
		r.timer = time.AfterFunc(reportInterval, func() { _ = r.save() }) // Progress is best effort.
	}
}

// save writes the state at once.
func (r *reporter) save() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer != nil {
		r.timer.Stop()
		r.timer = nil
	}
	if r.update == nil {
		return nil
	}
	return r.update(r.state)
}

// counter returns a writer that reports what it is given as the bytes that were moved.
func (r *reporter) counter() io.Writer {
	return &progress.Counter{Report: func(total int64) {
		r.change(func(state *protocol.Transfer) { state.Bytes = total })
	}}
}

// count adds to the bytes that were moved, and to those that the repository has grown by.
func (r *reporter) count(moved, stored int64) {
	r.change(func(state *protocol.Transfer) {
		state.Bytes += moved
		state.Stored += stored
	})
}

// Warn adds a warning for the phase's status.
func (r *reporter) Warn(warning string) {
	r.change(func(state *protocol.Transfer) { state.Warnings = append(state.Warnings, warning) })
}
