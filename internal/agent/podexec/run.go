package podexec

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"path"
	"strconv"
	"strings"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
)

// wrapper takes the command from its first line of input, since the arguments of an exec go into
// audit logs. A second line, or the end of input, ends the command: a runtime leaves it running
// when its stream closes. $1 is printed before the command's output, and $2 after it on success.
// It waits for the guard that it kills, since a database that is a container's first process takes an orphan's death for a crash.
const wrapper = `first=$1 last=$2 nl='
'
IFS= read -r words || exit 125
eval "set -- $words"
printf %s "$first"
exec 3<&0 </dev/null
"$@" 3<&- &
child=$!
(
  trap '' TERM
  read -r words <&3
  kill -TERM -$$ || kill -TERM $child
  sleep 1
  kill -KILL -$$ || kill -KILL $child
) >/dev/null 2>&1 &
guard=$!
wait $child
status=$?
{ kill -KILL $guard; wait $guard; } 2>/dev/null
[ $status != 0 ] || printf %s "$last"
exit $status`

// Command is one command for one container.
type Command struct {
	Target         protocol.ExecTarget
	Words          []string
	Stdout, Stderr io.Writer
	// Env and, in front of PATH, the directory Path travel with the words. A container with no sh gets neither.
	Env  map[string]string
	Path string
	// Data means that Stdout is a backup, so its end has to be proven.
	Data bool
	// Secret means that Words must not appear in the request.
	Secret bool
}

// Run runs the command to its end, and stops it if ctx ends first.
func (s Server) Run(ctx context.Context, c Command) error {
	out := &delimitedWriter{out: c.Stdout, first: []byte(rand.Text())}
	if c.Data {
		out.last = []byte(rand.Text())
	}
	end, err := s.stream(ctx, c.Target, []string{"sh", "-c", wrapper, "belay", string(out.first), string(out.last)}, c.line(), out, c.Stderr)
	if err == nil && !out.begun && ctx.Err() == nil && end.lacksShell() {
		if c.Secret {
			return errs.New(errs.CommandFailed,
				"%s has no sh, without which a command that holds a secret would show in the API server's logs; use a KubeTask",
				describe(c.Target))
		}
		out = &delimitedWriter{begun: true}
		end, err = s.stream(ctx, c.Target, c.Words, nil, c.Stdout, c.Stderr)
	}
	switch {
	case ctx.Err() != nil:
		return errs.New(errs.Interrupted, "the command in %s was stopped", describe(c.Target))
	case err != nil:
		return err
	case end.failure(c) != nil:
		return end.failure(c)
	case !out.whole():
		return cut(c.Target, errors.New("the end of its output is missing"))
	}
	return nil
}

// RunPlain runs a program with no shell around it, and drops its output. If ctx ends first, the program goes on.
func (s Server) RunPlain(ctx context.Context, target protocol.ExecTarget, words []string) error {
	end, err := s.stream(ctx, target, words, nil, io.Discard, io.Discard)
	if err != nil {
		return err
	}
	return end.failure(Command{Target: target, Words: words})
}

// failure returns the error for a command that has ended with this status, or nil.
func (s status) failure(c Command) error {
	switch {
	case s.exitCode() != "":
		code, _ := strconv.Atoi(s.exitCode())
		return exitError{errs.New(errs.CommandFailed, "%s exited with status %d in %s", path.Base(c.Words[0]), code, describe(c.Target)), code}
	case s.Status != "Success":
		return errs.New(errs.CommandFailed, "cannot run %s in %s: %s", path.Base(c.Words[0]), describe(c.Target), s.Message)
	}
	return nil
}

// exitError has the ExitCode method of exec.ExitError, for callers that go by the exit status.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

func (e exitError) ExitCode() int { return e.code }

// NotFound reports whether a shell could not find the program.
func NotFound(err error) bool {
	exit, ok := errors.AsType[exitError](err)
	return ok && exit.code == 127
}

func (s status) lacksShell() bool {
	code := s.exitCode()
	return code == "126" || code == "127" || code == "255" ||
		code == "" && (strings.Contains(s.Message, "not found") || strings.Contains(s.Message, "no such file"))
}

// line is the command as one line for the wrapper.
func (c Command) line() io.Reader {
	escaper := strings.NewReplacer("'", `'\''`, "\n", `'"$nl"'`)
	quoted := func(word string) string { return "'" + escaper.Replace(word) + "'" }
	var line bytes.Buffer
	for _, word := range c.Words {
		line.WriteString(" " + quoted(word))
	}
	for name, value := range c.Env {
		line.WriteString("; export " + quoted(name+"="+value))
	}
	if c.Path != "" {
		line.WriteString("; export PATH=" + quoted(c.Path) + `:"$PATH"`)
	}
	line.WriteByte('\n')
	return &line
}

// delimitedWriter passes on only what comes between two markers.
type delimitedWriter struct {
	out         io.Writer
	first, last []byte
	begun       bool
	held        []byte
}

func (m *delimitedWriter) Write(data []byte) (int, error) {
	m.held = append(m.held, data...)
	if !m.begun {
		_, after, found := bytes.Cut(m.held, m.first)
		if !found {
			m.held = m.held[max(len(m.held)-len(m.first), 0):]
			return len(data), nil
		}
		m.held = after
		m.begun = true
	}
	ready := max(len(m.held)-len(m.last), 0)
	_, err := m.out.Write(m.held[:ready])
	m.held = append(m.held[:0], m.held[ready:]...)
	return len(data), err
}

func (m *delimitedWriter) whole() bool { return m.begun && bytes.Equal(m.held, m.last) }
