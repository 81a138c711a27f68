package kando

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/agent/database/postgres"
	"belay.dev/belay/internal/base/errs"
)

// rdsCommand is the worker of ExportRDSSnapshotToLocation, and of RestoreRDSSnapshot from a dump.
func rdsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rds (dump | load)", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runTransfer(cmd.Context(), "rds", "", func(ctx context.Context, t *transfer) error {
				move, action := loadExport, database.Restore
				if args[0] == "dump" {
					move, action = storeExport, database.Backup
				}
				run, err := newRun(t, "postgres", action)
				if err != nil {
					return err
				}
				l := &location{reporter: reporter{dir: t.dir}, path: run.Env["DUMP_PATH"], file: filepath.Join(run.Scratch, "export.tar.gz")}
				if err = move(ctx, run, l); err != nil && !errs.IsPermanent(err) {
					return errs.New(errs.CommandFailed, "%v", err)
				}
				return err
			})
		},
	}
}

func storeExport(ctx context.Context, run *database.Run, l *location) error {
	var names []string
	if list := run.Env["DUMP_DATABASES"]; list != "" {
		names = strings.Split(list, "\n")
	}
	file, err := os.Create(l.file)
	if err != nil {
		return err
	}
	if err := cmp.Or(postgres.Export(ctx, run, names, file), file.Close()); err != nil {
		return err
	}
	return l.run(ctx, []string{"push", l.file}, nil)
}

func loadExport(ctx context.Context, run *database.Run, l *location) error {
	run.Logf("Reading %s.", l.path)
	if err := l.run(ctx, []string{"pull", l.file}, nil); err != nil {
		return err
	}
	file, err := os.Open(l.file)
	if err != nil {
		return err
	}
	defer file.Close()
	return postgres.Import(ctx, run, l.path, file)
}
