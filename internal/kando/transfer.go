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
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/job"
	"belay.dev/belay/internal/problem"
	"belay.dev/belay/internal/proc"
	"belay.dev/belay/internal/progress"
	"belay.dev/belay/internal/tools"
)

const reportInterval = 200 * time.Millisecond

// transfer is one stream on its way to or from the repository.
type transfer struct {
	dir     job.Dir
	job     job.Job
	name    string
	command []string

	state  job.Transfer
	update func(job.Transfer) error

	mu sync.Mutex
	// unreported is the state that a timer is about to report.
	unreported *job.Transfer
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
			ctx, stop := untilStopped(cmd.Context())
			defer stop()
			// The log's pipe breaks when the agent dies, and that must not cut kando short.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			return runTransfer(ctx, verb, args, move)
		},
	}
}

func untilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
}

func runTransfer(ctx context.Context, verb string, args []string, move func(context.Context, *transfer) error) error {
	dir, err := workerDir(verb)
	if err != nil {
		return err
	}
	t := &transfer{dir: dir}
	if t.job, err = t.dir.ReadJob(); err != nil {
		return err
	}
	t.state.Command = strings.Join(append([]string{"kando", verb}, args[:min(len(args), 1)]...), " ")
	if t.update, err = t.dir.BeginTransfer(t.state); err != nil {
		return err
	}
	if err = t.prepare(args); err == nil {
		err = move(ctx, t)
	}
	t.state.Done, t.state.Error = true, problem.From(err)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unreported = nil
	return errors.Join(err, t.update(t.state))
}

func (t *transfer) prepare(args []string) error {
	if len(args) < 3 || args[1] != "--" {
		return problem.New(problem.Invalid, "wrong usage; write NAME -- CMD [ARG...]")
	}
	t.name, t.command = strings.TrimPrefix(args[0], "/"), args[2:]
	if !fs.ValidPath(t.name) || t.name == "." {
		return problem.New(problem.Invalid, "%q cannot name a stream; use a file name such as shop.sql or db/shop.sql", args[0])
	}
	return prepareRestic(t.dir, t.job)
}

// prepareRestic gives restic the job's environment, not the script's, which may hold keys for another store.
func prepareRestic(dir job.Dir, spec job.Job) error {
	if spec.Restic == nil {
		return problem.New(problem.Invalid, "the action has no repository; give one with --repository")
	}
	spec.Restic.BaseEnv = append(tools.Environ(spec.Env), job.Variable+"="+string(dir))
	spec.Restic.Log = os.Stderr
	return nil
}

// counter reports by a timer, so that a stream which pauses shows all that it has moved.
func (t *transfer) counter() *progress.Counter {
	return &progress.Counter{Report: func(total int64) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.state.Bytes = total; t.unreported == nil {
			t.unreported = &job.Transfer{}
			time.AfterFunc(reportInterval, t.report)
		}
		*t.unreported = t.state
	}}
}

func (t *transfer) report() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.unreported != nil {
		_ = t.update(*t.unreported) // progress is best effort
		t.unreported = nil
	}
}

// commandError says how CMD failed.
func (t *transfer) commandError(err error, consequence string) error {
	name := filepath.Base(t.command[0])
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, _ := exit.Sys().(syscall.WaitStatus)
		return problem.New(problem.CommandFailed, "%s %s%s", name, proc.Describe(status), consequence)
	}
	return problem.New(problem.CommandFailed, "%s: %v%s", name, err, consequence)
}
