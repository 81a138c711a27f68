package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/proc"
	"belay.dev/belay/internal/base/programs"
	"belay.dev/belay/internal/base/progress"
)

const (
	fallbackPath = "/usr/local/bin:/usr/bin:/bin"
	// mostWarnings is how many warnings go into status. The log has all.
	mostWarnings = 10
)

func (a *agent) runCommand(ctx context.Context, result *protocol.Result) error {
	tracking, err := newTracking(a.dir, a.job)
	if err != nil {
		return errs.New(errs.Invalid, "progress: %v", err)
	}
	a.log.setObserver(tracking.observe)
	a.track(func() progress.Sample { return tracking.sample(a.log.unfinished()) })

	cmd, err := a.command()
	if err != nil {
		return err
	}
	var scanner protocol.OutputScanner
	var status syscall.WaitStatus
	err = a.withSides(ctx, func(log io.Writer) (succeeded bool, err error) {
		status, err = capture(ctx, cmd, io.MultiWriter(&scanner, log))
		return err == nil && exitedWell(status), err
	})
	if err != nil {
		return err
	}
	var outputErr error
	result.Outputs, outputErr = scanner.Outputs()
	if err := a.collectTransfers(result); err != nil {
		return err
	}
	if !exitedWell(status) && (!a.job.IgnoreExit || !status.Exited()) {
		return a.exitError(status)
	}
	return outputErr
}

func exitedWell(status syscall.WaitStatus) bool { return status.Exited() && status.ExitStatus() == 0 }

func (a *agent) exitError(status syscall.WaitStatus) error {
	return errs.New(errs.CommandFailed, "%s %s", filepath.Base(a.job.Command[0]), proc.Describe(status))
}

// commandEnv returns the variables for a program that the job runs.
func (a *agent) commandEnv() map[string]string {
	env := map[string]string{}
	if a.job.InheritEnv {
		env = programs.ParseEnv(os.Environ())
	}
	maps.Copy(env, a.env())
	return env
}

func (a *agent) command() (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.Mkdir(a.dir.Bin(), 0o700), os.Symlink(self, filepath.Join(a.dir.Bin(), "kando"))); err != nil {
		return nil, fmt.Errorf("providing kando: %w", err)
	}
	env := a.commandEnv()
	env["PATH"] = a.dir.Bin() + ":" + cmp.Or(env["PATH"], fallbackPath)
	// The agent takes on the job's directory and PATH, so that it finds the program as a shell would.
	if a.job.Dir != "" {
		env["PWD"] = a.job.Dir
		if err := os.Chdir(a.job.Dir); err != nil {
			return nil, errs.New(errs.CommandFailed, "cannot enter the working directory (%v); run belay from one that stays", err)
		}
	}
	if err := os.Setenv("PATH", env["PATH"]); err != nil {
		return nil, err
	}
	cmd := exec.Command(a.job.Command[0], a.job.Command[1:]...) //nolint:noctx // The supervisor ends the whole family.
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // the caller put that directory on PATH
	}
	cmd.Env = programs.Environ(env)
	// In a group of its own, a script's `kill 0` does not reach the agent.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd, nil
}

// collectTransfers adds the results of the kando commands to the job's. It fails the phase for one that failed, even if the script hid
// that.
func (a *agent) collectTransfers(result *protocol.Result) error {
	transfers, err := a.dir.Transfers()
	if err != nil {
		return err
	}
	result.Killed = slices.ContainsFunc(transfers, func(t protocol.Transfer) bool { return !t.Done })
	for _, transfer := range transfers {
		result.Warnings = append(result.Warnings, transfer.Warnings...)
	}
	if more := len(result.Warnings) - mostWarnings; more > 0 {
		result.Warnings = append(result.Warnings[:mostWarnings], fmt.Sprintf("the log has %d more warnings", more))
	}
	if i := slices.IndexFunc(transfers, func(t protocol.Transfer) bool { return t.Cause && t.Error != nil }); i >= 0 {
		return transfers[i].Error
	}
	for _, transfer := range transfers {
		switch {
		case transfer.Error != nil && transfer.Command == "": // its message stands alone
			return transfer.Error
		case transfer.Error != nil:
			return fmt.Errorf("%s: %w", transfer.Command, transfer.Error)
		case !transfer.Done:
			return errs.New(errs.CommandFailed, "%s was cut off before it finished; a script must wait for it", cmp.Or(transfer.Command, "kando"))
		}
		result.Parts = append(result.Parts, transfer.Parts...)
	}
	return nil
}
