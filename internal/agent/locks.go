package agent

import (
	"cmp"
	"context"
	"slices"
	"time"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
)

// keepLocks proves and extends the repository's Object Lock. It needs only the store's keys, so it also works on a repository that is spoilt.
func (a *agent) keepLocks(ctx context.Context) *protocol.LockState {
	repository, known := a.job.Restic.Repository, a.job.Lock
	if repository.Lock == nil {
		return nil
	}
	state, began := known, time.Now()
	since := known.CheckedAt
	if repository.Lock.RunsOut(known.Until, began) || repository.Lock.Mode != known.Mode {
		since = time.Time{}
	}
	// The proof is repeated each time, since the keys and their rights may have changed.
	store, unproven := repository.Store()
	if unproven == nil {
		*repository.Lock, unproven = store.ProveLock(ctx, *repository.Lock)
	}
	// Locks that these keys could lift still hold against mistakes and against other keys.
	if unproven != nil && !errs.Is(unproven, errs.Bypassable) {
		state.Error = errs.From(unproven)
		return &state
	}
	until, err := repository.ExtendLocks(ctx, since)
	state.Error = errs.From(cmp.Or(err, unproven))
	if err != nil && !errs.Is(err, errs.Disturbed) {
		return &state
	}
	state.CheckedAt, state.Mode = began, repository.Lock.Mode
	if since.IsZero() || until.Before(state.Until) {
		state.Until = until
	}
	return &state
}

// lockNewFiles locks what a job has added to its repository, so that a backup is protected by the time that it is reported.
func (a *agent) lockNewFiles(ctx context.Context, result *protocol.Result) {
	adding := []protocol.Operation{protocol.CopyBackups, protocol.Prune, protocol.AddPassword, protocol.RemovePassword}
	if a.job.Restic == nil || a.job.Restic.Repository.Lock == nil || !result.Recorded && !slices.Contains(adding, a.job.Operation) {
		return
	}
	if _, err := a.job.Restic.Repository.ExtendLocks(ctx, a.job.Run.StartTime); err != nil {
		result.Warnings = append(result.Warnings, "Object Lock may not protect all of the repository yet: "+err.Error())
	}
}
