package database

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/proc"
)

// FindTool returns the path of the first of the programs that is on PATH.
func FindTool(names ...string) (string, error) {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", notInstalled(filepath.Base(names[0]))
}

func notInstalled(name string) error {
	return errs.New(errs.ToolUnusable, "%s is not on PATH; install it, or in a cluster name an image that has it with --option image=IMAGE", name)
}

// Finder returns the path of the first of the programs that is installed. FindTool is one.
type Finder func(names ...string) (string, error)

// OnPath returns a Finder that searches the given value of PATH in place of this process's own.
func OnPath(path string) Finder {
	return func(names ...string) (string, error) {
		var paths []string
		for _, name := range names {
			if filepath.IsAbs(name) {
				paths = append(paths, name)
				continue
			}
			for _, directory := range filepath.SplitList(path) {
				if filepath.IsAbs(directory) {
					paths = append(paths, filepath.Join(directory, name))
				}
			}
		}
		if len(paths) == 0 {
			return "", notInstalled(names[0])
		}
		return FindTool(paths...)
	}
}

// Tool is a vendor's program. The end of its standard error is kept for the message of a failure.
type Tool struct {
	*exec.Cmd
	stderr tail
}

// NewTool prepares a program that is killed when the context ends. It inherits the worker's variables unless Env is set.
func NewTool(ctx context.Context, path string, args ...string) *Tool {
	tool := &Tool{Cmd: exec.CommandContext(ctx, path, args...)}
	tool.Stderr = &tool.stderr
	return tool
}

// Run runs the program, and explains a failure.
func (t *Tool) Run() error { return t.Explain(t.Cmd.Run()) }

// Explain turns the error of the program's exit into a *ToolError. It returns any other error unchanged.
func (t *Tool) Explain(err error) error {
	exit, exited := errors.AsType[*exec.ExitError](err)
	if !exited {
		return err
	}
	status, _ := exit.Sys().(syscall.WaitStatus)
	return &ToolError{Outcome: filepath.Base(t.Path) + " " + proc.Describe(status), Output: t.Messages()}
}

// Messages returns the end of what the program has written to standard error.
func (t *Tool) Messages() string { return t.stderr.String() }

// ToolError is the failure of a program.
type ToolError struct {
	// Outcome says how the program ended, as in "pg_dump exited with status 1".
	Outcome string
	// Output is the end of its standard error. It may quote rows or a password's hash, which an engine takes out.
	Output string
}

// shownLines is how many of a program's last lines an error quotes.
const shownLines = 4

func (e *ToolError) Error() string {
	lines := strings.FieldsFunc(e.Output, func(r rune) bool { return r == '\n' })
	if len(lines) == 0 {
		return e.Outcome
	}
	return fmt.Sprintf("%s: %s", e.Outcome, strings.Join(lines[max(len(lines)-shownLines, 0):], " "))
}

const tailSize = 64 << 10

// tail keeps the last bytes that were written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, data...)
	t.data = t.data[max(len(t.data)-tailSize, 0):]
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(string(t.data))
}
