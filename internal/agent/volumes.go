package agent

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"belay.dev/belay/internal/agent/podexec"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/agent/quiesce"
	"belay.dev/belay/internal/storage/files"
)

// backUpFiles copies the job's sources, and holds the application meanwhile if the job has hooks.
func (a *agent) backUpFiles(ctx context.Context, result *protocol.Result) error {
	request := a.job.Files
	if a.job.Quiesce != nil {
		request.Hold = func(during func() error) error {
			// The copy shows by itself whether it is of one moment, so it goes on if the application is released early.
			err := a.hold(ctx, result, func(context.Context) error { return during() })
			if errors.Is(err, quiesce.ErrLapsed) {
				result.Warnings = append(result.Warnings, err.Error())
				return nil
			}
			return err
		}
	}
	stored, err := a.mover().Backup(ctx, a.job.Run, request)
	result.Parts = stored.Parts
	result.Warnings = append(result.Warnings, stored.Warnings...)
	if stored.ToDump != "" {
		result.Outputs = map[string]string{protocol.OutputToDump: stored.ToDump}
		a.job.Record = nil // the backup goes on in other jobs
	}
	return err
}

func (a *agent) holder() (*quiesce.Holder, error) {
	server, err := podexec.InCluster()
	return &quiesce.Holder{Quiesce: *a.job.Quiesce, Server: server, Log: a.log}, err
}

func (a *agent) hold(ctx context.Context, result *protocol.Result, work func(context.Context) error) error {
	holder, err := a.holder()
	if err != nil {
		return err
	}
	err = holder.Hold(ctx, work)
	result.Warnings = append(result.Warnings, holder.Warnings...)
	result.Outputs = map[string]string{protocol.OutputHeld: holder.Held.Round(time.Millisecond).String()}
	return err
}

func (a *agent) runPostHooks(ctx context.Context) error {
	holder, err := a.holder()
	if err != nil {
		return err
	}
	return holder.Release(ctx)
}

func (a *agent) flush() error {
	for _, source := range a.job.Files.Sources {
		if err := files.Flush(source.Path); err != nil {
			return err
		}
	}
	return nil
}

// cutSnapshots has snapshots cut while the application is held. Its first flush leaves little for the second.
func (a *agent) cutSnapshots(ctx context.Context, result *protocol.Result) error {
	server, err := podexec.InCluster()
	if err := cmp.Or(err, a.flush()); err != nil {
		return err
	}
	var watch *files.Watch
	if a.job.Quiesce.Required {
		watch = files.WatchSplit(ctx, a.job.Files.Sources)
	}
	var took time.Duration
	err = a.hold(ctx, result, func(ctx context.Context) error {
		return watch.During(ctx, func() error {
			if err := a.flush(); err != nil {
				return err
			}
			defer func(began time.Time) { took = time.Since(began) }(time.Now())
			return quiesce.Cut(ctx, server, a.job.Cut)
		})
	})
	if err == nil {
		result.Outputs[protocol.OutputCut] = took.Round(time.Millisecond).String()
		result.Outputs[protocol.OutputSteady] = strconv.FormatBool(watch != nil)
	}
	return err
}

// useClone checks the clone of a kept snapshot, or copies it into a PVC. The job's one stored part describes the clone.
func (a *agent) useClone(ctx context.Context) error {
	if a.job.Operation == protocol.CheckClone {
		return files.CheckClone(protocol.PodClone, a.job.Stored[0])
	}
	return a.mover().CopyClone(ctx, protocol.PodClone, a.job.Stored[0], a.job.Destination)
}
