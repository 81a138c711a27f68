package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"belay.dev/belay/internal/agent/podexec"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/agent/quiesce"
	"belay.dev/belay/internal/storage/backup"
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

func (a *agent) isKept(part backup.Part) bool { return slices.Contains(a.job.Kept, part.Snapshot) }

// survey describes the parts for a restore of volumes. It fails for an include pattern that matches in none of them.
func (a *agent) survey(ctx context.Context, source string, parts []backup.Part) (*protocol.Survey, error) {
	survey, includes := &protocol.Survey{Source: source}, a.job.Destination.Includes
	var matched []string
	for _, part := range backup.Folded(parts) {
		part, contents, err := a.mover().ContentsOf(ctx, part, backup.CopiesFor(parts, part).Copies, includes)
		if err != nil {
			return nil, err
		}
		matched = append(matched, contents.Matched...)
		unmatched := len(includes) > 0 && !slices.ContainsFunc(contents.Matched, func(pattern string) bool { return !strings.HasPrefix(pattern, "!") })
		if !unmatched || part.Kind != backup.Directory {
			survey.Parts = append(survey.Parts, protocol.SurveyedPart{Part: part, Contents: contents, Kept: a.isKept(part)})
		}
	}
	if len(parts) == 0 {
		return survey, nil
	}
	return survey, files.CheckMatched(includes, matched)
}

func (a *agent) restoreVolume(ctx context.Context, from backup.Backup, result *protocol.Result) error {
	to := a.job.Destination
	err := a.mover().RestoreVolume(ctx, from, to, a.job.Owners)
	if i := slices.IndexFunc(from.Parts, func(p backup.Part) bool { return p.Name == to.Only }); i >= 0 && files.LacksServer(from.Parts[i], to.To) {
		result.Outputs = map[string]string{protocol.OutputNewServer: "true"}
	}
	return err
}
