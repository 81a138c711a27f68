package kando

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/agent/podexec"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/redact"
)

// execCommand is the command of a KubeExec's worker.
func execCommand() *cobra.Command {
	return &cobra.Command{
		Use: "exec", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilStopped(cmd.Context())
			defer stop()
			dir, err := workerDir("exec")
			if err != nil {
				return err
			}
			spec, err := dir.ReadJob()
			if err != nil {
				return err
			}
			r := &reporter{dir: dir, state: protocol.Transfer{Cause: true}}
			return r.report("exec", func() error {
				err := execAll(ctx, r, spec)
				// If kando was told to stop, the cause of the failure lies elsewhere.
				r.change(func(state *protocol.Transfer) { state.Cause = ctx.Err() == nil })
				return err
			})
		},
	}
}

func execAll(ctx context.Context, r *reporter, spec protocol.Job) error {
	if spec.Exec == nil {
		return errs.New(errs.Invalid, "kando exec is Belay's own; use the function KubeExec")
	}
	server, err := podexec.InCluster()
	if err != nil {
		return err
	}
	redactor := redact.New(spec.Secrets)
	secret := slices.ContainsFunc(spec.Exec.Command, func(word string) bool { return redactor.String(word) != word })
	var outputMu sync.Mutex
	var group sync.WaitGroup
	failures := make([]error, len(spec.Exec.Targets))
	for i, target := range spec.Exec.Targets {
		group.Go(func() {
			stdout := protocol.NewLines(lockedWriter{os.Stdout, &outputMu})
			stderr := protocol.NewLines(lockedWriter{os.Stderr, &outputMu})
			command := podexec.Command{Target: target, Words: spec.Exec.Command, Stdout: stdout, Stderr: stderr, Secret: secret}
			if outputs := spec.Env[protocol.SnapshotsVariable]; outputs != "" {
				command.Env = map[string]string{protocol.SnapshotsVariable: outputs}
			}
			command.Data = os.Getenv(inStreamVariable) != ""
			if command.Data {
				command.Stdout = os.Stdout
			}
			if spec.Exec.Lend {
				failures[i] = runWithKando(ctx, server, r, command)
			} else {
				failures[i] = server.Run(ctx, command)
			}
			stdout.Finish()
			stderr.Finish()
		})
	}
	group.Wait()
	return errors.Join(failures...)
}

// runWithKando runs a command with Belay's kando copied into its container. If that cannot be done, the command uses any kando that the
// container has.
func runWithKando(ctx context.Context, server podexec.Server, r *reporter, command podexec.Command) error {
	mirror := protocol.Mirror{Dir: r.dir}
	loan, err := server.Lend(ctx, command.Target, nil, mirror.Update)
	if errs.Is(err, errs.ToolUnusable) {
		warning := fmt.Sprintf("%v, so the command uses the container's own kando, which does not stage its uploads and may store a failed dump; "+
			"give the container an emptyDir", err)
		fmt.Fprintln(command.Stderr, warning)
		r.Warn(warning)
		return server.Run(ctx, command)
	}
	if err != nil {
		return err
	}
	defer loan.End()
	loan.Apply(&command)
	err = server.Run(ctx, command)
	return cmp.Or(err, loan.ReportFinal(ctx))
}

// lockedWriter lets one stream at a time write to the pipe that standard output and error share.
type lockedWriter struct {
	out io.Writer
	mu  *sync.Mutex
}

func (w lockedWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.out.Write(data)
}
