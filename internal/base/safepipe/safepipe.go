// Package safepipe gives a stream to a command so that a broken stream never looks like
// a whole one: the command sees the end of its input only after the source has succeeded.
package safepipe

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"belay.dev/belay/internal/base/proc"
)

// KeeperCommand is the argument with which the running program must call Keep.
const KeeperCommand = "keep-pipe"

// ErrNotRead means that the command succeeded without reading all of its input.
var ErrNotRead = errors.New("stopped reading before the end of the stream")

// SurvivorsError means that the stream has not reached its end, and that some of the command's processes belong to another user.
type SurvivorsError struct {
	PIDs []int
	// Cause is the error of the source, or else that of the command.
	Cause error
}

func (e *SurvivorsError) Error() string {
	return fmt.Sprintf("%v; the processes %v run as another user and cannot be killed, so they are kept waiting for input; kill them as that user",
		e.Cause, e.PIDs)
}

func (e *SurvivorsError) Unwrap() error { return e.Cause }

// Run starts cmd and has source write its standard input. If source fails, cmd and
// all that it started are killed first, and the source's error is returned. If cmd
// ends first, Run calls stop, which must make source return.
// A process that cannot be killed is left waiting for more input, and the error is a SurvivorsError.
func Run(cmd *exec.Cmd, source func(io.Writer) error, stop func()) error {
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	defer writer.Close()
	proc.WidenPipe(writer)
	keeper, err := startKeeper(writer)
	if err != nil {
		return err
	}
	defer keeper.dismiss()
	cmd.Stdin = reader
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	keeper.send(strconv.Itoa(cmd.Process.Pid) + "\n")

	ended, written := make(chan error, 1), make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	go func() { written <- source(writer) }()
	select {
	case err := <-written:
		if err != nil {
			if survivors := keeper.kill(cmd, err); survivors != nil {
				return survivors
			}
			await(ended)
			return err
		}
		keeper.dismiss()
		_ = writer.Close()
		if err := <-ended; err != nil || !hasMore(reader) {
			return err
		}
		return ErrNotRead
	case err := <-ended:
		// Processes that the command left behind must not take the closing of the pipe for the end of the stream.
		if survivors := keeper.kill(cmd, cmp.Or(err, ErrNotRead)); survivors != nil {
			stop()
			return survivors // The source is not awaited, since a survivor that reads nothing blocks it.
		}
		keeper.dismiss()
		if err == nil {
			// The command may have read all of the stream before the source could report its success.
			return checkFullyRead(reader, writer, written, stop)
		}
		stop()
		_ = reader.Close()
		await(written)
		return err
	}
}

// checkFullyRead returns the source's result if the command that has ended read the whole stream, and ErrNotRead if not.
func checkFullyRead(reader, writer *os.File, written <-chan error, stop func()) error {
	sourceResult := make(chan error, 1)
	go func() {
		sourceResult <- <-written
		_ = writer.Close()
	}()
	if !hasMore(reader) {
		return <-sourceResult
	}
	stop()
	_ = reader.Close()
	await(sourceResult)
	return ErrNotRead
}

// await waits for a goroutine and drops its error, which only follows from an error that is already known.
func await(end <-chan error) { <-end } //nolint:errcheck // See above.

// hasMore waits for a byte, or for the end of the pipe.
func hasMore(pipe *os.File) bool {
	n, _ := pipe.Read(make([]byte, 1))
	return n > 0
}

func group(leader int) proc.Selector {
	return proc.Family(func(p proc.Process) bool { return p.Group == leader })
}

// keeper is a second process that holds the pipe open, in case this one is killed outright or the command cannot be killed.
type keeper struct {
	cmd     *exec.Cmd
	control io.WriteCloser
	// stays means that it has to outlive Run.
	stays bool
}

const (
	dismissed  = "done\n"
	readerPoll = 100 * time.Millisecond
)

func startKeeper(pipe *os.File) (*keeper, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, KeeperCommand) //nolint:noctx // It has to outlive any context.
	cmd.Env = append(os.Environ(), proc.Spared)
	cmd.ExtraFiles = []*os.File{pipe}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	control, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	ready, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	_, err = ready.Read(make([]byte, 1))
	return &keeper{cmd: cmd, control: control}, err
}

func (k *keeper) send(text string) { _, _ = io.WriteString(k.control, text) }

// kill kills the command with all that it has started. If any of that survives, it leaves the pipe to the keeper and returns an error.
func (k *keeper) kill(cmd *exec.Cmd, cause error) error {
	processes := group(cmd.Process.Pid)
	processes.Kill()
	survivors := processes.Unkillable()
	if len(survivors) == 0 {
		return nil
	}
	k.stays = true
	_ = k.control.Close()
	go k.cmd.Wait() //nolint:errcheck // This only collects it.
	return &SurvivorsError{PIDs: survivors, Cause: cause}
}

func (k *keeper) dismiss() {
	if !k.stays && k.cmd.ProcessState == nil {
		k.send(dismissed)
		_ = k.control.Close()
		_ = k.cmd.Wait()
	}
}

// Keep is the main function of the keeper process. Unless its parent dismisses it, it kills the command,
// and holds the pipe open for as long as any process could read from it.
func Keep() {
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	_, _ = os.Stdout.WriteString("\n")
	said, _ := io.ReadAll(os.Stdin)
	first, rest, _ := strings.Cut(string(said), "\n")
	if leader, err := strconv.Atoi(first); err == nil && rest != dismissed {
		group(leader).Kill()
		awaitNoReader()
	}
}

// awaitNoReader waits for the error that poll reports on the writing end of a pipe that has no reader.
func awaitNoReader() {
	const firstExtraFile = 3
	// macOS reports nothing unless an event is asked for.
	pipe := []unix.PollFd{{Fd: firstExtraFile, Events: unix.POLLOUT}}
	for {
		_, _ = unix.Poll(pipe, -1) // After an interruption it is asked again.
		if pipe[0].Revents&(unix.POLLERR|unix.POLLHUP|unix.POLLNVAL) != 0 {
			return
		}
		time.Sleep(readerPoll)
	}
}
