package podexec

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
)

// GuestCommand has a lent kando print its transfers: once, with LastFlag, or else until it is stopped, when it removes its directory.
const (
	GuestCommand = "guest"
	LastFlag     = "last"
)

// makeToolsDir is a script that prints a new directory in which programs can be written and run. $1 is its name, and the other arguments
// are parent directories to try.
const makeToolsDir = `name=$1; shift; umask 077
for base in "$TMPDIR" /tmp /var/tmp "$@" /dev/shm; do
  dir=${base%/}/$name
  [ -n "$base" ] && mkdir "$dir" 2>/dev/null || continue
  if echo : >"$dir/try" && chmod 700 "$dir/try" && "$dir/try" 2>/dev/null; then printf '\n%s\n' "$dir"; exit 0; fi
  rm -rf "$dir"
done
echo "it has no directory in which a program can be written and run" >&2; exit 1`

// receive writes $3 bytes to the file $2 of the directory $1. It counts them, since this protocol cannot end an input.
const receive = `head -c "$3" >"$1/$2" && [ $(wc -c <"$1/$2") -eq "$3" ] && chmod 700 "$1/$2" || { rm -rf "$1"; exit 1; }`

// Loan is a set of Belay's programs, copied for a while into a container that lacks them.
type Loan struct {
	// Dir is the directory of the programs, and of the lent kando's transfers.
	Dir string

	server Server
	target protocol.ExecTarget
	report func([]protocol.Transfer) error
	stop   context.CancelFunc
	ended  chan struct{}
	// reporting is a lock around each report. ReportFinal takes it for good, so that a late report cannot undo the last.
	reporting chan struct{}
}

// Lend copies this program into a container as kando, and the other files under their names. They
// are removed when the loan or this process ends. Until then, report gets that kando's transfers.
func (s Server) Lend(ctx context.Context, target protocol.ExecTarget, files map[string]string, report func([]protocol.Transfer) error) (*Loan, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	printed, err := s.script(ctx, target, nil, makeToolsDir, append([]string{".belay-" + rand.Text()[:10]}, target.Scratch...)...)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(strings.TrimSpace(printed), "\n")
	l := &Loan{Dir: lines[len(lines)-1], server: s, target: target, report: report, ended: make(chan struct{}), reporting: make(chan struct{}, 1)}
	if err := l.copy(ctx, "kando", self); err != nil {
		return nil, err
	}
	// The container may be on a node of another architecture.
	if _, err := s.script(ctx, target, nil, `"$1/kando" --help >/dev/null || { rm -rf "$1"; exit 1; }`, l.Dir); err != nil {
		return nil, err
	}
	l.watch(ctx)
	for name, source := range files {
		if err := l.copy(ctx, name, source); err != nil {
			l.End()
			return nil, err
		}
	}
	return l, nil
}

func (s Server) script(ctx context.Context, target protocol.ExecTarget, input io.Reader, script string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	end, err := s.stream(ctx, target, slices.Concat([]string{"sh", "-c", script, "belay"}, args), input, &stdout, &stderr)
	if err == nil && end.Status != "Success" {
		err = errs.New(errs.ToolUnusable, "cannot lend Belay's programs to %s (%s)", describe(target), cmp.Or(strings.TrimSpace(stderr.String()), end.Message))
	}
	return stdout.String(), err
}

func (l *Loan) copy(ctx context.Context, name, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		_, err = l.server.script(ctx, l.target, file, receive, l.Dir, name, strconv.FormatInt(info.Size(), 10))
	}
	return err
}

// Apply makes a command find the lent programs first.
func (l *Loan) Apply(c *Command) {
	c.Path = l.Dir
	if c.Env == nil {
		c.Env = map[string]string{}
	}
	c.Env[protocol.Variable] = l.Dir
}

func (l *Loan) guest(ctx context.Context, out io.Writer, flags ...string) error {
	c := Command{Target: l.target, Words: append([]string{path.Join(l.Dir, "kando"), GuestCommand}, flags...), Stdout: out, Stderr: io.Discard}
	l.Apply(&c)
	return l.server.Run(ctx, c)
}

func (l *Loan) watch(ctx context.Context) {
	ctx, l.stop = context.WithCancel(ctx)
	reader, writer := io.Pipe()
	go func() {
		defer close(l.ended)
		_ = l.guest(ctx, writer) // progress is best effort
		_ = writer.Close()
	}()
	go func() {
		defer func() { _, _ = io.Copy(io.Discard, reader) }()
		for decoder := json.NewDecoder(reader); ; {
			var transfers []protocol.Transfer
			if decoder.Decode(&transfers) != nil {
				return
			}
			select {
			case l.reporting <- struct{}{}:
				_ = l.report(transfers)
				<-l.reporting
			default:
			}
		}
	}()
}

// ReportFinal reports the transfers for the last time, once the commands have ended.
func (l *Loan) ReportFinal(ctx context.Context) error {
	l.reporting <- struct{}{}
	var out bytes.Buffer
	var transfers []protocol.Transfer
	if err := l.guest(ctx, &out, "--"+LastFlag); err != nil {
		return err
	}
	if err := json.Unmarshal(out.Bytes(), &transfers); err != nil {
		return cut(l.target, err)
	}
	return l.report(transfers)
}

// End removes the programs from the container.
func (l *Loan) End() {
	l.stop()
	<-l.ended
}
