package agent

import (
	"bytes"
	"io"
	"time"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/progress"
)

// A flood of output must swamp neither the node's log nor the operator, which reads all of it.
const (
	relayBurst   = 1 << 20
	relayPerTick = 8 << 10
)

// relay copies a worker's log and state into the container's log.
type relay struct {
	dir   protocol.Dir
	out   io.Writer
	start time.Time

	read, written int64
	held          []byte
	dropped       int
	allowance     int

	lastState   protocol.State
	lastStateAt time.Time

	quit, done chan struct{}
}

func startRelay(dir protocol.Dir, out io.Writer) *relay {
	r := &relay{dir: dir, out: out, start: time.Now(), allowance: relayBurst, quit: make(chan struct{}), done: make(chan struct{})}
	_, _ = out.Write(r.lastState.Frame())
	go func() {
		defer close(r.done)
		for ticks := time.Tick(tick); ; {
			select {
			case <-r.quit:
				r.allowance = relayBurst
				r.copyLog()
				return
			case now := <-ticks:
				r.allowance = min(r.allowance+relayPerTick, relayBurst)
				r.copyLog()
				r.writeState(now)
			}
		}
	}()
	return r
}

func (r *relay) stop() {
	close(r.quit)
	<-r.done
}

// Write holds text back, and drops the oldest lines when that is too much.
func (r *relay) Write(text []byte) (int, error) {
	r.held = append(r.held, text...)
	if len(r.held) > relayBurst {
		cut := len(r.held) - relayBurst
		cut += bytes.IndexAny(r.held[cut:], "\r\n") + 1
		r.held = r.held[cut:]
		r.dropped += cut
	}
	return len(text), nil
}

func (r *relay) copyLog() {
	r.read, _ = r.dir.CopyLog(r, r.read)
	end := bytes.LastIndexAny(r.held[:min(len(r.held), r.allowance)], "\r\n") + 1
	if end == 0 {
		return
	}
	text := protocol.Text(r.held[:end])
	if r.dropped > 0 {
		text = append(protocol.DroppedNotice(int64(r.dropped)), text...)
	}
	_, _ = r.out.Write(text)
	r.held = r.held[end:]
	r.dropped = 0
	r.allowance -= end
	r.written += int64(len(text))
}

func (r *relay) writeState(now time.Time) {
	state := protocol.State{Offset: r.written, Progress: r.dir.ReadProgress()}
	state.Overwriting, _ = r.dir.Has(protocol.Overwriting)
	due := now.Sub(r.lastStateAt) >= progress.Interval(now.Sub(r.start))/3
	if state.Overwriting != r.lastState.Overwriting || due && (state.Progress != r.lastState.Progress || state.Offset-r.lastState.Offset > relayPerTick) {
		_, _ = r.out.Write(state.Frame())
		r.lastState, r.lastStateAt = state, now
	}
}
