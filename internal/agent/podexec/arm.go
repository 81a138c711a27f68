package podexec

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"
)

// armScript runs a command when it is told to, when its connection ends, or after $2 seconds. So it needs neither the worker nor the operator.
// It takes the command from its first line of input. It prints $1 and a word at each stage. It leaves no orphan, since a database
// that is a container's first process takes an unknown child's death for a crash. It traps no signal that it sends,
// since a child that has just been forked can lose such a signal.
const armScript = `mark=$1 limit=$2 nl='
'
IFS= read -r words || exit 125
eval "set -- $words"
trap : HUP PIPE
exec 3<&0 </dev/null
sleep "$limit" >/dev/null 2>&1 &
timer=$!
(
  read -r words <&3
  told=$?
  kill $timer
  exit $told
) >/dev/null 2>&1 &
reader=$!
echo "$mark armed"
{
  wait $timer && kill $reader
  wait $reader
  told=$?
} 2>/dev/null
[ $told = 0 ] || sleep 2
output=$("$@" 2>&1)
status=$?
kill $timer 2>/dev/null
wait 2>/dev/null
[ $told != 0 ] || echo "$mark told"
printf '%s\n' "$output" >&2
exit $status`

// ErrNoShell means that a container has no sh.
var ErrNoShell = errors.New("the container has no sh")

// Armed is a command that waits in its container.
type Armed struct {
	input  *io.PipeWriter
	cancel context.CancelFunc
	ended  chan struct{}
	// told and result are set once ended is closed.
	told   bool
	result error
	ran    bool
}

// Arm has a command wait in its container until Fire is called. The container runs the command by itself if this process dies, or after limit.
// It then pauses first, so that any command of Run has ended by then.
func (s Server) Arm(ctx context.Context, c Command, limit time.Duration) (*Armed, error) {
	mark, ready := rand.Text(), make(chan struct{})
	reader, writer := io.Pipe()
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	armed := &Armed{input: writer, cancel: cancel, ended: make(chan struct{})}
	var printed bytes.Buffer
	signal := sync.OnceFunc(func() { close(ready) })
	stdout := writerFunc(func(data []byte) {
		printed.Write(data)
		if strings.Contains(printed.String(), mark+" armed") {
			signal()
		}
	})
	go func() {
		defer close(armed.ended)
		defer reader.Close()
		script := []string{"sh", "-c", armScript, "belay", mark, strconv.Itoa(int(limit.Seconds()) + 1)}
		end, err := s.stream(lasting, c.Target, script, io.MultiReader(c.line(), reader), stdout, c.Stderr)
		armed.told, armed.ran = strings.Contains(printed.String(), mark+" told"), err == nil && end.exitCode() != "137"
		armed.result = cmp.Or(err, end.failure(c))
		if err == nil && printed.Len() == 0 && end.lacksShell() {
			armed.result = ErrNoShell
		}
	}()
	select {
	case <-ready:
		return armed, nil
	case <-armed.ended:
		cancel()
		return nil, cmp.Or(armed.result, cut(c.Target, errors.New("it printed nothing")))
	case <-ctx.Done():
		cancel()
		return nil, context.Cause(ctx)
	}
}

// Outcome is how an Armed command has ended.
type Outcome struct {
	// OnTime means that it waited until Fire. Ran means that its end was seen, and Err is then its own failure.
	OnTime, Ran bool
	Err         error
}

// Fire runs the command now, unless it has run, and waits for its end.
func (a *Armed) Fire(ctx context.Context) Outcome {
	defer a.cancel()
	go func() {
		_, _ = a.input.Write([]byte("\n"))
		_ = a.input.Close()
	}()
	select {
	case <-a.ended:
		return Outcome{OnTime: a.told, Ran: a.ran, Err: a.result}
	case <-ctx.Done():
		return Outcome{Ran: true, Err: context.Cause(ctx)}
	}
}

type writerFunc func([]byte)

func (w writerFunc) Write(data []byte) (int, error) {
	w(data)
	return len(data), nil
}
