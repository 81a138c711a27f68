package kando

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/agent/database/mongodb"
	"belay.dev/belay/internal/agent/database/mysql"
	"belay.dev/belay/internal/agent/database/postgres"
	"belay.dev/belay/internal/agent/database/redis"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/programs"
	"belay.dev/belay/internal/base/redact"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/dbserver"
	"belay.dev/belay/internal/storage/streams"
)

// engines has the engine of each built-in database Blueprint, by the Blueprint's name.
var engines = map[string]database.Engine{
	"redis":    redis.Engine{},
	"mongodb":  mongodb.Engine{},
	"postgres": postgres.Engine{},
	"mysql":    mysql.Engine{},
}

// databaseCommand is the one phase of the built-in database Blueprints.
func databaseCommand() *cobra.Command {
	return &cobra.Command{
		Use: "database ENGINE ACTION", Hidden: true, Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runTransfer(cmd.Context(), "database", "", func(ctx context.Context, t *transfer) error {
				return runDatabase(ctx, t, args[0], database.Action(args[1]))
			})
		},
	}
}

func runDatabase(ctx context.Context, t *transfer, name string, action database.Action) error {
	engine, known := engines[name]
	if !known {
		return errs.New(errs.ToolUnusable, "belay-agent has no engine %q; install the one that came with belay", name)
	}
	run, err := newRun(t, name, action)
	if err != nil {
		return err
	}
	if action == database.Release {
		key, err := archiveOf(run)
		if err != nil {
			return err
		}
		return postgres.Release(ctx, run, key)
	}
	if err := prepareRestic(t.dir, t.job); err != nil {
		return err
	}
	switch action {
	case database.Collect:
		return collect(ctx, t, run)
	case database.Backup, database.Clone:
		parts, err := backUpDatabase(ctx, t, engine, run)
		t.change(func(state *protocol.Transfer) { state.Parts = parts })
		return err
	default:
		return readDatabase(ctx, t, engine, run)
	}
}

func backUpDatabase(ctx context.Context, t *transfer, engine database.Engine, run *database.Run) ([]backup.Part, error) {
	to := &streams.Writer{Client: t.job.Restic, Run: t.job.Run, Options: run.Options.All, Scratch: run.Scratch, Report: t.count}
	if run.Action == database.Clone {
		return backUpClone(ctx, run, to)
	}
	if key := run.Options.All[protocol.OptionRestorePoint]; archiveKey.MatchString(key) {
		parts, err := postgres.MarkPoint(ctx, run, to, key)
		if !errors.Is(err, postgres.ErrNoPoint) {
			return parts, err
		}
		run.Logf("Making a dump: %v", err)
	}
	if run.Options.All[protocol.OptionArchive] == "" {
		return database.RunBackup(ctx, engine, run, to, redact.New(t.job.Secrets))
	}
	return backUpBase(ctx, &t.job, run, to)
}

func readDatabase(ctx context.Context, t *transfer, engine database.Engine, run *database.Run) error {
	chosen, err := t.job.FindBackup(ctx)
	if err != nil {
		return err
	}
	t.change(func(state *protocol.Transfer) { state.Total = chosen.Bytes })
	from := &streams.Reader{Client: t.job.Restic, From: chosen, Scratch: run.Scratch, Report: func(read int64) { t.count(read, 0) }}
	switch {
	case chosen.Base() != nil, chosen.Point() != nil, run.Options.All[protocol.OptionAt] != "", run.Action != database.Restore && run.Action != database.Drill:
		return recoverBase(ctx, t, run, from)
	case run.Action == database.Restore:
		return database.RunRestore(ctx, engine, run, from)
	}
	answer, err := database.RunDrill(ctx, engine, run, from)
	writeOutput("answer", answer)
	return err
}

func newRun(t *transfer, name string, action database.Action) (*database.Run, error) {
	syscall.Umask(0o077) // dumps and the clients' option files are private
	env := programs.ParseEnv(os.Environ())
	var given map[string]string
	if err := json.Unmarshal([]byte(env["OPTIONS"]), &given); err != nil {
		return nil, errs.New(errs.Invalid, "the variable OPTIONS does not hold the action's options: %v", err)
	}
	options, err := database.ParseOptions(given, env["OPT_PASSWORD"])
	if err != nil {
		return nil, err
	}
	run := &database.Run{Action: action, Options: options, Env: env, Scratch: env[protocol.ScratchVariable], Log: os.Stderr, Supervisor: supervisor{t}}
	// The operator has put the server that it planned into OPT_HOST and OPT_PORT, as far as it knew that.
	run.Port = cmp.Or(env["OPT_PORT"], dbserver.Engines[name].WorkloadPort(given, env))
	run.Hosts = (dbserver.Address{Host: env["OPT_HOST"]}).Hosts()
	if len(run.Hosts) == 0 {
		run.Hosts = dbserver.Engines[name].Hosts(env)
	}
	if run.Scratch == "" {
		if run.Scratch, err = t.dir.MakeScratch(protocol.ScratchParent(env)); err != nil {
			return nil, errs.New(errs.Invalid, "cannot make a scratch directory (%v); set TMPDIR to a directory that the worker may write to", err)
		}
	}
	return run, nil
}

// supervisor lets an engine talk to the operator through the worker's directory.
type supervisor struct{ *transfer }

func (s supervisor) CheckConsent(occupied, lost []string) error {
	return s.job.CheckConsent(occupied, lost)
}

func (s supervisor) Overwriting() error { return s.dir.Set(protocol.Overwriting) }
