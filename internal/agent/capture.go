package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/proc"
)

// capture runs cmd with both its streams in one pipe, which keeps their order.
func capture(ctx context.Context, cmd *exec.Cmd, out io.Writer) (syscall.WaitStatus, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	cmd.Stdout = writer
	cmd.Stderr = writer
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
		// The supervisor is ending the other processes. Wait for their last output.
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
	return errs.New(errs.CommandFailed, "cannot start the command (%v); %s", err, cure)
}
