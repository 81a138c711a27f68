package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"belay.dev/belay/internal/agent/database/datadir"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
)

// drill restores a backup's files into scratch space, and opens the databases among them.
func (a *agent) drill(ctx context.Context, from backup.Backup, result *protocol.Result) error {
	drilled, err := a.mover().Drill(ctx, from, a.scratch)
	if err != nil {
		return err
	}
	result.Outputs = map[string]string{protocol.OutputRestoreTime: budget.Format(drilled.Took)}
	open := a.job.Open
	for _, part := range from.Parts {
		if part.Dump != nil && open.Later {
			result.Outputs[protocol.OutputDump+part.Dump.Engine] = part.Image
		}
	}
	for _, db := range drilled.Databases {
		switch {
		case db.Related || open.Engine != "" && db.Blueprint != open.Engine:
		case db.Blueprint == "":
			result.Warnings = append(result.Warnings, fmt.Sprintf("the %s database in %s was not opened, since Belay has no check for it", db.Engine, db.Name))
		case open.Later:
			result.Outputs[protocol.OutputFiles+db.Blueprint] = cmp.Or(result.Outputs[protocol.OutputFiles+db.Blueprint], db.Image)
		default:
			err := a.openDatabase(ctx, db, drilled.Databases)
			if errors.Is(err, datadir.ErrCannotOpen) {
				var warning string
				warning, err = open.Unopened(errs.Failed, fmt.Sprintf("the %s database in %s was not opened: %v", db.Engine, db.Name, err))
				if err == nil {
					result.Warnings = append(result.Warnings, warning)
				}
			}
			if err != nil {
				return errs.New(errs.From(err).Reason, "%s", strings.ReplaceAll(err.Error(), db.Path, db.Name))
			}
		}
	}
	return nil
}

func (a *agent) openDatabase(ctx context.Context, db files.RestoredDatabase, all []files.RestoredDatabase) error {
	restored := datadir.Copy{Engine: db.Blueprint, Path: db.Path}
	for _, other := range all {
		if other.Related && other.Blueprint == db.Blueprint {
			restored.Related = append(restored.Related, other.Path)
		}
	}
	scratch, err := os.MkdirTemp(a.scratch, "s")
	if err != nil {
		return err
	}
	fmt.Fprintf(a.log, "opening the %s database in %s\n", db.Engine, db.Name)
	return datadir.Check(ctx, restored, datadir.Settings{Scratch: scratch, ServerArgs: a.job.Open.ServerArgs, Env: a.commandEnv(), Log: a.log})
}
