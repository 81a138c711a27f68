package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/proc"
	"belay.dev/belay/internal/base/programs"
)

// perform does the job's operation and then, if it is the last of a backup, writes the record.
func (a *agent) perform(ctx context.Context) job.Result {
	var result job.Result
	err := a.operate(ctx, &result)
	if err == nil {
		err = a.publishUploads(ctx, &result)
	}
	if record := a.job.Record; err == nil && record != nil {
		if record.Parts = slices.Concat(record.Parts, result.Parts); len(record.Parts) > 0 {
			err = a.writeRecord(ctx, record, &result)
		}
	}
	result.Catalogue = cmp.Or(result.Catalogue, a.listed)
	if err != nil {
		return job.Result{Error: problem.From(err), Restored: result.Restored, Outputs: result.Outputs, Killed: result.Killed, Warnings: result.Warnings, Damage: result.Damage, Catalogue: result.Catalogue}
	}
	return result
}

func (a *agent) operate(ctx context.Context, result *job.Result) (err error) {
	if a.job.Scratch != nil {
		if a.scratch, err = a.makeScratch(); err != nil {
			return err
		}
	}
	if a.job.Operation == job.RunCommand {
		return a.runCommand(ctx, result)
	}
	if do := a.dataOperation(); do != nil {
		return a.eachPlace(ctx, result, do)
	}
	if a.job.Restic == nil {
		return problem.New(problem.Invalid, "the phase needs a repository; give one with --repository")
	}
	switch a.job.Operation {
	case job.BackupFiles:
		part, err := a.mover().Backup(ctx, a.job.Run, a.job.Source)
		result.Parts = []backup.Part{part}
		return err
	case job.RestoreFiles:
		from, err := a.choose(ctx, result)
		if err != nil {
			return err
		}
		return a.mover().Restore(ctx, from, a.job.Destination)
	case job.RestoreVolume:
		from, err := a.choose(ctx, result)
		if err != nil {
			return err
		}
		return a.mover().RestoreVolume(ctx, from, a.job.Destination, a.job.Owners)
	case job.VerifyBackup:
		return a.verify(ctx, result)
	case job.ReadBack:
		return backup.Verify(ctx, a.job.Restic, a.job.Stored, a.report)
	case job.DrillFiles:
		return a.drillFiles(ctx, result)
	case job.WriteRecord:
		return nil
	case job.NoteDrill:
		return a.noteDrill(ctx, result)
	case job.OpenRepository:
		return a.openRepository(ctx, result)
	case job.InitRepository:
		return a.initRepository(ctx, result)
	case job.ForgetOne:
		return a.forgetOne(ctx, result)
	case job.ForgetExpired:
		return a.forgetExpired(ctx, result)
	case job.Prune:
		return a.prune(ctx, result)
	case job.Check:
		a.listBeforeCheck(ctx)
		return a.check(ctx, result)
	case job.Identify:
		return a.identify(ctx, result)
	case job.Unlock:
		// restic takes a zombie for the live holder of a lock.
		proc.AwaitReaped(tools.Restic, 3*time.Second)
		return a.job.Restic.Unlock(ctx)
	default:
		return problem.New(problem.ToolUnusable, "belay-agent has no operation %q; install the one that came with belay", a.job.Operation)
	}
}

// verify does for a Blueprint's own restore what RestoreFiles does for itself.
func (a *agent) verify(ctx context.Context, result *job.Result) error {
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
	parts := slices.DeleteFunc(from.Parts, a.job.Destination.Passes)
	if a.job.Survey {
		result.Survey = &job.Survey{Source: from.Source}
		for _, part := range parts {
			part, owners, err := a.mover().OwnersOf(ctx, part)
			if err != nil {
				return err
			}
			result.Survey.Parts = append(result.Survey.Parts, job.SurveyedPart{Part: part, Owners: owners})
		}
	}
	if a.job.Destination.SkipVerify {
		return nil
	}
	return backup.Verify(ctx, a.job.Restic, parts, a.report)
}

func (a *agent) mover() files.Mover {
	return files.Mover{
		Client: a.job.Restic, Log: a.log, Report: a.report, Own: a.job.Own,
		BeforeOverwrite: func() error { return a.dir.Set(job.Overwriting) },
	}
}

func (a *agent) choose(ctx context.Context, result *job.Result) (backup.Backup, error) {
	chosen, err := a.find(ctx)
	if err != nil {
		return chosen, err
	}
	fmt.Fprintf(a.log, "reading the %s backup %s of %s\n", chosen.State, chosen.ID, chosen.Source)
	result.Restored = &job.Restored{ID: chosen.ID, Bytes: chosen.Bytes, Files: chosen.Files, Live: chosen.Live}
	return chosen, nil
}
