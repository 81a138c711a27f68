// Package restic runs restic with argument lists, and reads its JSON and its exit codes.
package restic

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"belay.dev/belay/internal/base/proc"
	"belay.dev/belay/internal/base/programs"
)

// Client runs restic against one repository.
type Client struct {
	Binary     string     `json:"binary"`
	CacheDir   string     `json:"cacheDir,omitempty"`
	Repository Repository `json:"repository"`
	// Mounted is where restic finds a repository on a PVC, or one that this process serves.
	Mounted string `json:"mounted,omitempty"`

	// BaseEnv is restic's environment, apart from the repository's own variables.
	BaseEnv []string `json:"-"`
	// Log receives restic's warnings and errors as lines of text.
	Log io.Writer `json:"-"`

	// source, if set, is a second repository that restic reads from.
	source *Client
}

// Runner runs a command to its end.
type Runner func(*exec.Cmd) error

type call struct {
	args []string
	// dir, if set, is where restic runs.
	dir    string
	stdin  io.Reader
	stdout io.Writer
	// stderr, if set, also gets each line of standard error.
	stderr func([]byte)
	runner Runner
	// seeksParent gives up on a snapshot whose file keeps failing.
	seeksParent bool
	// impatient gives up on a failing store after a few tries, not after restic's 15 minutes.
	impatient bool
	// text asks for no JSON, with which some commands report no progress.
	text bool
}

func (c call) locks() bool {
	return c.args[0] == "backup" || c.args[0] == "copy" || c.text && !slices.Contains(c.args, "--no-lock")
}

func (c *Client) run(ctx context.Context, call call) (*diagnosis, error) {
	seen, err := c.runOnce(ctx, call)
	// Input cannot be given twice.
	if err != nil && c.repairCache(seen) && call.stdin == nil && call.runner == nil {
		return c.runOnce(ctx, call)
	}
	return seen, err
}

// runOnce opens the client's repository and its source for one run of restic.
func (c *Client) runOnce(ctx context.Context, call call) (seen *diagnosis, err error) {
	var own, from entrance
	defer func() { err = cmp.Or(own.leave(), from.leave(), err) }()
	own, err = c.enter(ctx, call.args[0])
	if err == nil && c.source != nil {
		from, err = c.source.enter(ctx, call.args[0])
	}
	if err != nil {
		return &diagnosis{}, err
	}
	return c.execute(ctx, call, own, from)
}

func (c *Client) execute(ctx context.Context, call call, own, from entrance) (*diagnosis, error) {
	runCtx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	seen := &diagnosis{log: c.Log, impatient: call.impatient, seeksParent: call.seeksParent, giveUp: giveUp}
	stderr := &lineWriter{line: func(line []byte) {
		line = from.reword(own.reword(line))
		seen.read(line)
		if call.stderr != nil {
			call.stderr(line)
		}
	}}

	cmd := c.command(runCtx, call, own, from)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = call.stdin, call.stdout, stderr
	if c.Repository.CA != "" {
		certificate, err := pipeOf(c.Repository.CA)
		if err != nil {
			return seen, err
		}
		defer certificate.Close()
		cmd.ExtraFiles = []*os.File{certificate}
		cmd.Env = append(cmd.Env, "RESTIC_CACERT=/dev/fd/3")
	}
	if call.runner == nil {
		call.runner = runDraining
	}
	err := call.runner(cmd)
	stderr.flush()
	switch {
	case err == nil:
		return seen, nil
	case ctx.Err() != nil:
		return seen, context.Cause(ctx)
	default:
		if state := cmd.ProcessState; state != nil && call.locks() && (!state.Exited() || state.ExitCode() == exitLocked) {
			_ = c.Unlock(ctx) // its own lock, or the one in its way, may be a dead process's; if that stays, the next run says so
		}
		return seen, c.Repository.adviseOnThePast(seen.explain(c.Repository.Describe(), call.args[0], err))
	}
}

const drainBuffer = 256 << 10

// runDraining copies standard output itself. os/exec would give a slow reader,
// such as a database that is building an index, only WaitDelay to take the last bytes.
func runDraining(cmd *exec.Cmd) error {
	out := cmd.Stdout
	if out == nil {
		return cmd.Run()
	}
	cmd.Stdout = nil
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	proc.WidenPipe(pipe)
	if err := cmd.Start(); err != nil {
		return err
	}
	// The wrappers keep io from choosing a smaller buffer of its own.
	_, err = io.CopyBuffer(struct{ io.Writer }{out}, struct{ io.Reader }{pipe}, make([]byte, drainBuffer))
	_ = pipe.Close()
	return cmp.Or(err, cmd.Wait())
}

func (c *Client) command(ctx context.Context, call call, own, from entrance) *exec.Cmd {
	global := []string{"--json=" + strconv.FormatBool(!call.text)}
	options := c.optionsFor(call, own.address)
	for _, name := range slices.Sorted(maps.Keys(options)) {
		global = append(global, "--option="+name+"="+options[name])
	}
	if c.Repository.InsecureTLS {
		global = append(global, "--insecure-tls")
	}
	past := !c.Repository.AsOf.IsZero()
	if past {
		global = append(global, "--no-lock")
	}
	if c.CacheDir == "" || past {
		global = append(global, "--no-cache")
	} else {
		global = append(global, "--cache-dir="+c.CacheDir, "--cleanup-cache")
	}
	cmd := exec.CommandContext(ctx, c.Binary, append(global, call.args...)...)
	cmd.Dir = call.dir
	cmd.Env = slices.Concat(c.BaseEnv, programs.Environ(c.Repository.Env), []string{
		"RESTIC_REPOSITORY=" + own.address,
		"RESTIC_PASSWORD=" + own.password,
		"RESTIC_REPOSITORY_FILE=", "RESTIC_PASSWORD_FILE=", "RESTIC_PASSWORD_COMMAND=",
		"RESTIC_PROGRESS_FPS=4",
		"AWS_EC2_METADATA_DISABLED=" + strconv.FormatBool(!c.Repository.Ambient),
	})
	if own.linkedTo != "" {
		cmd.Env = append(cmd.Env, "RESTIC_KEY_HINT=")
	}
	if from.address != "" {
		cmd.Env = append(cmd.Env, "RESTIC_FROM_REPOSITORY="+from.address, "RESTIC_FROM_PASSWORD="+from.password,
			"RESTIC_FROM_REPOSITORY_FILE=", "RESTIC_FROM_PASSWORD_FILE=", "RESTIC_FROM_PASSWORD_COMMAND=")
	}
	// On SIGTERM restic removes its lock.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 3 * time.Second
	return cmd
}

// pipeOf hands text to a child without a file to clean up.
func pipeOf(text string) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		_, _ = io.WriteString(writer, text)
		_ = writer.Close()
	}()
	return reader, nil
}

// runJSON runs a command that reads the repository and answers with one JSON value.
// Reads take no lock, so that they work on read-only media and past a dead lock.
func runJSON[T any](ctx context.Context, c *Client, args ...string) (T, *diagnosis, error) {
	var answer T
	var out bytes.Buffer
	seen, err := c.run(ctx, call{args: append(args, "--no-lock"), stdout: &out, impatient: true})
	if err != nil {
		return answer, seen, err
	}
	// Plain text, such as a note on the cache, may come first.
	text := out.Bytes()
	if start := jsonStart.FindIndex(text); start != nil {
		text = text[start[0]:]
	}
	if err := json.NewDecoder(bytes.NewReader(text)).Decode(&answer); err != nil {
		return answer, seen, fmt.Errorf("reading the answer of restic %s: %w", args[0], err)
	}
	return answer, seen, nil
}

var jsonStart = regexp.MustCompile(`(?m)^[\[{]`)

// longestLine is far above any message of restic's.
const longestLine = 1 << 20

type lineWriter struct {
	line    func([]byte)
	pending []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		if len(w.pending) < longestLine {
			w.pending = append(w.pending, part...)
		}
		if part[len(part)-1] == '\n' {
			w.flush()
		}
	}
	return len(data), nil
}

func (w *lineWriter) flush() {
	if line := bytes.TrimSpace(w.pending); len(line) > 0 {
		w.line(line)
	}
	w.pending = w.pending[:0]
}
