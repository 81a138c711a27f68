package kando

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/proc"
	"belay.dev/belay/internal/base/programs"
)

// transfer is one stream on its way to or from the repository.
type transfer struct {
	reporter
	job     protocol.Job
	name    string
	command []string
}

func streamCommand(verb, short, example string, move func(context.Context, *transfer) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME -- CMD [ARG...]", Short: short, Example: "  " + example,
		// Even wrong usage has to reach the agent, which fails the phase.
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if wantsHelp(args) {
				return cmd.Help()
			}
			label := strings.Join(append([]string{"kando", verb}, args[:min(len(args), 1)]...), " ")
			return runTransfer(cmd.Context(), verb, label, func(ctx context.Context, t *transfer) error {
				if err := t.prepare(args); err != nil {
					return err
				}
				return move(ctx, t)
			})
		},
	}
}

func untilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
}

// runTransfer tells the agent that move has begun, and how it has ended. The label begins the message of a failure.
func runTransfer(ctx context.Context, verb, label string, move func(context.Context, *transfer) error) error {
	ctx, stop := untilStopped(ctx)
	defer stop()
	// The log's pipe breaks when the agent dies, and that must not cut kando short.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	dir, err := workerDir(verb)
	if err != nil {
		return err
	}
	t := &transfer{reporter: reporter{dir: dir}}
	if t.job, err = dir.ReadJob(); err != nil {
		return err
	}
	return t.report(label, func() error { return move(ctx, t) })
}

func (t *transfer) prepare(args []string) error {
	if len(args) < 3 || args[1] != "--" {
		return errs.New(errs.Invalid, "wrong usage; write NAME -- CMD [ARG...]")
	}
	t.name = strings.TrimPrefix(args[0], "/")
	t.command = args[2:]
	if !fs.ValidPath(t.name) || t.name == "." {
		return errs.New(errs.Invalid, "%q cannot name a stream; use a file name such as shop.sql or db/shop.sql", args[0])
	}
	return prepareRestic(t.dir, t.job)
}

// prepareRestic gives restic the job's environment, not the script's, which may hold keys for another store.
func prepareRestic(dir protocol.Dir, spec protocol.Job) error {
	if spec.Restic == nil {
		return errs.New(errs.Invalid, "the action has no repository; give one with --repository")
	}
	spec.Restic.BaseEnv = append(programs.Environ(spec.Env), protocol.Variable+"="+string(dir))
	spec.Restic.Log = os.Stderr
	return nil
}

// commandError says how CMD failed.
func (t *transfer) commandError(err error, consequence string) error {
	name := filepath.Base(t.command[0])
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, _ := exit.Sys().(syscall.WaitStatus)
		return errs.New(errs.CommandFailed, "%s %s%s", name, proc.Describe(status), consequence)
	}
	return errs.New(errs.CommandFailed, "%s: %v%s", name, err, consequence)
}
