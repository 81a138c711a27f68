package kando

import (
	"context"
	"encoding/json"
	"os"
	"regexp"
	"strconv"
	"time"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/agent/database/postgres"
	"belay.dev/belay/internal/agent/podexec"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/agent/quiesce"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/redact"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/streams"
	"belay.dev/belay/internal/storage/wal"
)

// This file has the actions of PostgreSQL's continuous protection.

var archiveKey = regexp.MustCompile(`^[0-9a-f]{12}$`)

func archiveOf(run *database.Run) (string, error) {
	key := run.Options.All[protocol.OptionArchive]
	if !archiveKey.MatchString(key) {
		return "", errs.New(errs.Invalid, "only a Schedule can set the option %s; give it the field continuous", protocol.OptionArchive)
	}
	return key, nil
}

const (
	// collectorMargin is how long before its deadline a collector ends, so that a prune of its archive can finish.
	collectorMargin = 30 * time.Minute
	// mostReportedChains keeps a report small. Status then leaves out the oldest ranges.
	mostReportedChains = 50
	longestProblem     = 1000
)

func collect(ctx context.Context, t *transfer, run *database.Run) error {
	key, err := archiveOf(run)
	if err != nil {
		return err
	}
	collection := postgres.Collection{
		Archive: wal.Archive{Main: t.job.Restic, Key: key}, Host: t.job.Run.Host, End: t.job.Deadline.Add(-collectorMargin),
	}
	if collection.Window, err = budget.Parse(run.Options.All[protocol.OptionWindow]); err != nil {
		return err
	}
	if collection.SlotLimit, err = strconv.ParseInt(run.Options.All[protocol.OptionSlotLimit], 10, 64); err != nil {
		return err
	}
	secrets := redact.New(t.job.Secrets)
	collection.Report = func(report wal.Report, read, stored int64) {
		for _, text := range []*string{&report.Problem, &report.Untidy} {
			*text = protocol.Printable(secrets.String(*text), longestProblem)
		}
		report.Chains = report.Chains[max(len(report.Chains)-mostReportedChains, 0):]
		encoded, _ := json.Marshal(report) // it has only numbers, times and text
		t.count(read, stored)
		t.change(func(state *protocol.Transfer) { state.Report, state.Blocked = string(encoded), report.Problem })
	}
	return postgres.Collect(ctx, run, collection)
}

// backUpBase makes a base backup or, if the job has a snapshot to cut, the part of it that needs the server.
func backUpBase(ctx context.Context, job *protocol.Job, run *database.Run, to *streams.Writer) ([]backup.Part, error) {
	key, err := archiveOf(run)
	if err != nil {
		return nil, err
	}
	if job.Cut == nil {
		return postgres.BackUpBase(ctx, run, to, key, nil)
	}
	api, err := podexec.InCluster()
	if err != nil {
		return nil, errs.New(errs.NotReady, "%v", err)
	}
	parts, err := postgres.BackUpBase(ctx, run, to, key, &postgres.Snapshot{
		MountPath: job.CutMount.Path, SubPath: job.CutMount.SubPath,
		Cut: func(ctx context.Context) error { return quiesce.Cut(ctx, api, job.Cut) },
	})
	if err == nil {
		base := backup.Backup{Parts: parts}.Base()
		// The output is kept in status, so it has only what the worker on the clone needs.
		described, _ := json.Marshal(backup.Base{System: base.System, Start: base.Start, End: base.End, InVolume: base.InVolume})
		writeOutput(protocol.OutputBase, string(described))
	}
	return parts, err
}

func backUpClone(ctx context.Context, run *database.Run, to *streams.Writer) ([]backup.Part, error) {
	var base backup.Base
	if err := json.Unmarshal([]byte(run.Env[protocol.BaseVariable]), &base); err != nil {
		return nil, errs.New(errs.NotReady, "the worker that has cut its snapshot did not describe the backup (%v); run the backup again", err)
	}
	return postgres.BackUpClone(ctx, run, to, protocol.PodClone, base)
}

// recoverBase does an action that reads a base backup.
func recoverBase(ctx context.Context, t *transfer, run *database.Run, from *streams.Reader) (err error) {
	recovery := &postgres.Recovery{Run: run, From: from, Expect: func(bytes int64) {
		t.change(func(state *protocol.Transfer) { state.Total = from.From.Bytes + bytes })
	}}
	directory := postgres.Directory{
		Path: run.Env[protocol.DirectoryVariable], RunID: t.job.Run.ID,
		Rehearsed: run.Env[protocol.RehearsedVariable] != "", Local: run.Options.All[protocol.OptionDirectory] == "",
	}
	switch run.Action {
	case database.Prepare:
		err = recovery.Prepare(ctx, directory)
	case database.Recover:
		err = recovery.Replace(ctx, directory)
	case database.Restore:
		err = recovery.Load(ctx, redact.New(t.job.Secrets))
	default:
		var answer string
		answer, err = recovery.Drill(ctx)
		writeOutput("answer", answer)
	}
	if err == nil {
		writeOutput(protocol.OutputMoment, wal.FormatMoment(recovery.Moment))
	}
	return err
}

func writeOutput(key, value string) {
	line, _ := protocol.OutputLine(key, value) // the keys are valid
	_, _ = os.Stdout.Write(line)
}
