package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"belay.dev/belay/internal/job"
	"belay.dev/belay/internal/problem"
	"belay.dev/belay/internal/proc"
	"belay.dev/belay/internal/progress"
	"belay.dev/belay/internal/tools"
)

const (
	fallbackPath = "/usr/local/bin:/usr/bin:/bin"
	// mostWarnings go into status. The log has all.
	mostWarnings = 3
)

func (a *agent) runCommand(ctx context.Context, result *job.Result) error {
	tracking, err := newTracking(a.dir, a.job)
	if err != nil {
		return problem.New(problem.Invalid, "progress: %v", err)
	}
	a.log.share(tracking.observe)
	a.track(func() progress.Sample { return tracking.sample(a.log.unfinished()) })

	cmd, err := a.command()
	if err != nil {
		return err
	}
	var scanner job.OutputScanner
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
	if err := a.settleTransfers(result); err != nil {
		return err
	}
	if !exitedWell(status) && (!a.job.IgnoreExit || !status.Exited()) {
		return problem.New(problem.CommandFailed, "%s %s", filepath.Base(a.job.Command[0]), proc.Describe(status))
	}
	return outputErr
}

func exitedWell(status syscall.WaitStatus) bool { return status.Exited() && status.ExitStatus() == 0 }

func (a *agent) command() (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.Mkdir(a.dir.Bin(), 0o700), os.Symlink(self, filepath.Join(a.dir.Bin(), "kando"))); err != nil {
		return nil, fmt.Errorf("providing kando: %w", err)
	}
	env := a.env()
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if _, given := env[name]; a.job.InheritEnv && !given {
			env[name] = value
		}
	}
	env["PATH"] = a.dir.Bin() + ":" + cmp.Or(env["PATH"], fallbackPath)
	// The agent takes on the folder and the PATH, so that it finds the program as a shell would.
	if a.job.Dir != "" {
		env["PWD"] = a.job.Dir
		if err := os.Chdir(a.job.Dir); err != nil {
			return nil, problem.New(problem.CommandFailed, "cannot enter the working folder (%v); run belay from one that stays", err)
		}
	}
	if err := os.Setenv("PATH", env["PATH"]); err != nil {
		return nil, err
	}
	cmd := exec.Command(a.job.Command[0], a.job.Command[1:]...) //nolint:noctx // The supervisor ends the whole family.
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // the caller put that folder on PATH
	}
	cmd.Env = tools.Environ(env)
	// In a group of its own, a script's `kill 0` does not reach the agent.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd, nil
}

// capture runs cmd with both its streams in one pipe, which keeps their order.
func capture(ctx context.Context, cmd *exec.Cmd, out io.Writer) (syscall.WaitStatus, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	cmd.Stdout, cmd.Stderr = writer, writer
	err = cmd.Start()
	_ = writer.Close()
	if err != nil {
		return 0, startError(cmd, err)
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		drain(reader, out)
	}()
	status, err := reapUntil(cmd.Process.Pid)
	if ctx.Err() == nil {
		// As in a container, background jobs end with the command. A service that detached itself stays.
		proc.Family(func(p proc.Process) bool { return p.Session == os.Getpid() && p.PID != os.Getpid() }).Terminate(expiryGrace)
	} else {
		// The supervisor is ending the rest, whose last words are wanted.
		select {
		case <-drained:
		case <-time.After(interruptGrace):
		}
	}
	_ = reader.SetReadDeadline(time.Now())
	<-drained
	return status, err
}

// drain copies until the pipe ends or its deadline passes, and then takes what is left in it.
// A service that holds the pipe open can thus neither hold up the phase nor cost it an output.
func drain(pipe *os.File, out io.Writer) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := pipe.Read(buffer)
		_, _ = out.Write(buffer[:n])
		if err != nil {
			break
		}
	}
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		const largestPipe = 1 << 20
		for left := largestPipe; left > 0; {
			n, _ := syscall.Read(int(fd), buffer)
			if n <= 0 {
				return
			}
			_, _ = out.Write(buffer[:n])
			left -= n
		}
	})
}

// reapUntil waits for pid, and meanwhile for the orphans that the agent has adopted.
func reapUntil(pid int) (syscall.WaitStatus, error) {
	for {
		var status syscall.WaitStatus
		ended, err := syscall.Wait4(-1, &status, 0, nil)
		if ended == pid || err != nil && !errors.Is(err, syscall.EINTR) {
			return status, err
		}
	}
}

func startError(cmd *exec.Cmd, err error) error {
	cure := "check that it is installed, executable and on PATH"
	if strings.ContainsAny(cmd.Args[0], " |;&") {
		cure = "command is a list of words, so write a shell line as [sh, -c, '…']"
	}
	return problem.New(problem.CommandFailed, "cannot start the command (%v); %s", err, cure)
}

// settleTransfers fails the phase for a kando command that failed, even if the script hid that.
func (a *agent) settleTransfers(result *job.Result) error {
	transfers, err := a.dir.Transfers()
	if err != nil {
		return err
	}
	result.Killed = slices.ContainsFunc(transfers, func(t job.Transfer) bool { return !t.Done })
	for _, transfer := range transfers {
		if transfer.Warning != "" && len(result.Warnings) < mostWarnings {
			result.Warnings = append(result.Warnings, transfer.Warning)
		}
	}
	if i := slices.IndexFunc(transfers, func(t job.Transfer) bool { return t.Cause && t.Error != nil }); i >= 0 {
		return transfers[i].Error
	}
	for _, transfer := range transfers {
		switch {
		case transfer.Error != nil && transfer.Command == "": // from kando fail
			return transfer.Error
		case transfer.Error != nil:
			return fmt.Errorf("%s: %w", transfer.Command, transfer.Error)
		case !transfer.Done:
			return problem.New(problem.CommandFailed, "%s was cut off before it finished; a script must wait for it", transfer.Command)
		case transfer.Part != nil:
			result.Parts = append(result.Parts, *transfer.Part)
		}
	}
	return nil
}
