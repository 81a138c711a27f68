package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"belay.dev/belay/internal/agent/kanister"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/proc"
	"belay.dev/belay/internal/base/programs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/storage/sqlite"
	"belay.dev/belay/internal/storage/wal"
)

// perform does the job's operation and then, if it is the last of a backup, writes the record.
func (a *agent) perform(ctx context.Context) protocol.Result {
	var result protocol.Result
	err := a.operate(ctx, &result)
	if err == nil {
		err = a.publishUploads(ctx, &result)
	}
	if record := a.job.Record; err == nil && record != nil {
		record.Parts = slices.Concat(record.Parts, result.Parts)
		if len(record.Parts) > 0 {
			err = a.writeRecord(ctx, record, &result)
		}
	}
	a.lockNewFiles(ctx, &result)
	result.Catalogue = cmp.Or(result.Catalogue, a.listed)
	if err != nil {
		return protocol.Result{
			Error: errs.From(err), Restored: result.Restored, Outputs: result.Outputs, Killed: result.Killed,
			Warnings: result.Warnings, Damage: result.Damage, Catalogue: result.Catalogue, Lock: result.Lock,
		}
	}
	return result
}

func (a *agent) operate(ctx context.Context, result *protocol.Result) (err error) {
	if a.job.Scratch != nil {
		if a.scratch, err = a.makeScratch(); err != nil {
			return err
		}
	}
	if a.job.Operation == protocol.RunCommand {
		return a.runCommand(ctx, result)
	}
	if kanister.Has(a.job.Operation) {
		job := kanister.Job{Data: a.job.Data, Log: a.log, ForStatus: a.forStatus}
		result.Outputs, err = job.Run(ctx, a.job.Operation, a.report)
		return err
	}
	switch a.job.Operation {
	case protocol.FlushVolume:
		return a.flush()
	case protocol.CutSnapshots:
		return a.cutSnapshots(ctx, result)
	case protocol.RunPostHooks:
		return a.runPostHooks(ctx)
	case protocol.CheckClone, protocol.CopyClone:
		return a.useClone(ctx)
	default:
		return a.useRepository(ctx, result)
	}
}

// useRepository does an operation that needs the job's repository.
func (a *agent) useRepository(ctx context.Context, result *protocol.Result) error {
	if a.job.Restic == nil {
		return errs.New(errs.Invalid, "the phase needs a repository; give one with --repository")
	}
	switch a.job.Operation {
	case protocol.BackupFiles:
		return a.backUpFiles(ctx, result)
	case protocol.RestoreFiles, protocol.RestoreVolume, protocol.DrillFiles:
		return a.restore(ctx, result)
	case protocol.VerifyBackup:
		return a.verify(ctx, result)
	case protocol.ReadBack:
		return backup.Verify(ctx, a.job.Restic, a.job.Stored, a.report)
	case protocol.WriteRecord:
		return nil
	case protocol.NoteDrill:
		return a.recordDrill(ctx, result)
	case protocol.OpenRepository:
		return a.tendRepository(ctx, result, a.openRepository(ctx, result))
	case protocol.InitRepository:
		return a.tendRepository(ctx, result, a.initRepository(ctx, result))
	case protocol.CopyBackups:
		return a.copyBackups(ctx, result)
	case protocol.AddPassword, protocol.RemovePassword:
		return a.changePassword(ctx)
	case protocol.ForgetOne:
		return a.forgetOne(ctx, result)
	case protocol.ForgetExpired:
		_, err := a.applyRetention(ctx, result)
		return err
	case protocol.Prune:
		return a.prune(ctx, result)
	case protocol.Check:
		return a.check(ctx, result)
	case protocol.Identify:
		return a.identify(ctx, result)
	case protocol.FindMoment:
		return a.findMoment(ctx, result)
	case protocol.Look:
		return a.answerLook(ctx)
	case protocol.Unlock:
		// restic takes a zombie for the live holder of a lock.
		proc.AwaitReaped(programs.Restic, 3*time.Second)
		return a.job.Restic.Unlock(ctx)
	default:
		return errs.New(errs.ToolUnusable, "belay-agent has no operation %q; install the one that came with belay", a.job.Operation)
	}
}

// restore writes the files of the job's backup to a directory, to a PVC or, for a drill, to scratch space.
func (a *agent) restore(ctx context.Context, result *protocol.Result) error {
	from, err := a.choose(ctx, result)
	switch {
	case err != nil:
		return err
	case a.job.Operation == protocol.RestoreFiles:
		return a.mover().Restore(ctx, from, a.job.Destination)
	case a.job.Operation == protocol.DrillFiles:
		return a.drill(ctx, from, result)
	case !a.job.Verified && !a.job.Destination.SkipVerify:
		if err := backup.Verify(ctx, a.job.Restic, slices.DeleteFunc(slices.Clone(from.Parts), a.job.Destination.Passes), a.report); err != nil {
			return err
		}
	}
	return a.restoreVolume(ctx, from, result)
}

// verify checks the destination and reads the backup back before a Blueprint's own restore, as RestoreFiles does for itself.
func (a *agent) verify(ctx context.Context, result *protocol.Result) error {
	crowded, err := files.Crowded(nil, a.job.Destination)
	if err != nil {
		return err
	}
	if crowded != "" && !a.job.Destination.Overwrite {
		return files.NotEmpty(crowded)
	}
	choose := a.choose
	if a.job.Drill {
		choose = a.chooseToDrill
	}
	from, err := choose(ctx, result)
	if err != nil {
		return err
	}
	loaded := backup.DumpIn(from.Parts) != nil
	parts := slices.DeleteFunc(slices.Clone(from.Parts), func(p backup.Part) bool {
		return a.job.Destination.Passes(p) && (!loaded || p.Kind != backup.Stream)
	})
	if a.job.Survey {
		if result.Survey, err = a.survey(ctx, from.Source, parts); err != nil {
			return err
		}
	}
	// Files that are chosen from one PVC are all read before the first is put in place, so the rest of the backup need not be.
	chosenFromOne := result.Survey != nil && len(result.Survey.Parts) == 1 && len(a.job.Destination.Includes) > 0
	if a.job.Destination.SkipVerify || chosenFromOne {
		return nil
	}
	return backup.Verify(ctx, a.job.Restic, slices.DeleteFunc(parts, a.isKept), a.report)
}

// findMoment is the dry run of a recovery.
func (a *agent) findMoment(ctx context.Context, result *protocol.Result) error {
	from, err := a.find(ctx)
	if err != nil {
		return err
	}
	moment, err := wal.Preview(ctx, a.job.Restic, from, a.job.At)
	if err == nil {
		result.Outputs = map[string]string{protocol.OutputMoment: wal.FormatMoment(moment)}
	}
	return err
}

func (a *agent) mover() files.Mover {
	return files.Mover{
		Client: a.job.Restic, Log: a.log, Report: a.report, Own: a.job.Own, SQLite: sqlite.Library{}, Scratch: a.makeSpareScratch,
		BeforeOverwrite: func() error { return a.dir.Set(protocol.Overwriting) },
	}
}

func (a *agent) choose(ctx context.Context, result *protocol.Result) (backup.Backup, error) {
	chosen, err := a.find(ctx)
	if err != nil {
		return chosen, err
	}
	fmt.Fprintf(a.log, "reading the %s backup %s of %s\n", chosen.State, chosen.ID, chosen.Source)
	result.Restored = &protocol.Restored{ID: chosen.ID, Bytes: chosen.Bytes, Files: chosen.Files, Live: chosen.Live}
	if point := chosen.Point(); point != nil {
		result.Restored.Bytes = point.Bytes
	}
	return chosen, nil
}
