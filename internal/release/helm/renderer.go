package helm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/async"
)

// A template cannot be interrupted, and one that recurses crashes its process. So templates run in a renderer: a second process of
// this program, which is killed at the deadline. This variable makes a process a renderer.
const rendererVariable = "BELAY_RENDERER"

const (
	largestHeap  = 256 << 20
	largestStack = 64 << 20
	// exitExhausted is also the runtime's own status after a stack overflow.
	exitExhausted = 2
	idleLife      = 20 * time.Second
	// maxSlotHold is how long a rendering keeps the next one from starting another renderer.
	maxSlotHold = time.Second
)

func init() {
	if os.Getenv(rendererVariable) != "" {
		serve()
	}
}

func serve() {
	debug.SetMaxStack(largestStack)
	debug.SetGCPercent(200)
	debug.SetMemoryLimit(largestHeap / 2)
	go func() {
		heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for range time.Tick(20 * time.Millisecond) {
			metrics.Read(heap)
			if heap[0].Value.Uint64() > largestHeap {
				os.Exit(exitExhausted)
			}
		}
	}()
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var req request
		if in.Decode(&req) != nil {
			os.Exit(0) // the operator has gone, or no longer needs this renderer
		}
		go func() { _ = out.Encode(req.answer()) }()
	}
}

type renderer struct {
	process *exec.Cmd
	in      io.WriteCloser
	out     *json.Decoder
	expiry  *time.Timer
}

var pool = struct {
	slots async.Slots
	mu    sync.Mutex
	idle  []*renderer
}{slots: make(async.Slots, min(runtime.GOMAXPROCS(0), 4))}

func takeRenderer() (*renderer, error) {
	pool.mu.Lock()
	if last := len(pool.idle) - 1; last >= 0 {
		defer pool.mu.Unlock()
		r := pool.idle[last]
		pool.idle = pool.idle[:last]
		r.expiry.Stop()
		return r, nil
	}
	pool.mu.Unlock()
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	r := &renderer{process: exec.CommandContext(context.Background(), self)}
	r.process.Env = append(os.Environ(), rendererVariable+"=1")
	in, inErr := r.process.StdinPipe()
	out, outErr := r.process.StdoutPipe()
	if err := errors.Join(inErr, outErr, r.process.Start()); err != nil {
		return nil, fmt.Errorf("starting a process to render in: %w", err)
	}
	r.in, r.out = in, json.NewDecoder(out)
	return r, nil
}

func (r *renderer) returnToPool() {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.idle = append(pool.idle, r)
	r.expiry = time.AfterFunc(idleLife, func() {
		pool.mu.Lock()
		defer pool.mu.Unlock()
		if i := slices.Index(pool.idle, r); i >= 0 {
			pool.idle = slices.Delete(pool.idle, i, i+1)
			go r.end()
		}
	})
}

func (r *renderer) end() (status int) {
	_ = r.process.Process.Kill()
	_ = r.process.Wait()
	return r.process.ProcessState.ExitCode()
}

func (req request) send(ctx context.Context) (got answer, err error) {
	freeSlot, err := pool.slots.Take(ctx, maxSlotHold)
	if err != nil {
		return got, err
	}
	defer freeSlot()
	r, err := takeRenderer()
	if err != nil {
		return got, err
	}
	cancelKill := context.AfterFunc(ctx, func() { _ = r.process.Process.Kill() })
	if err = json.NewEncoder(r.in).Encode(req); err == nil {
		err = r.out.Decode(&got)
	}
	if cancelKill() && err == nil {
		r.returnToPool()
		return got, nil
	}
	switch status := r.end(); {
	case ctx.Err() != nil:
		return got, context.Cause(ctx)
	case status == exitExhausted:
		return got, errs.New(errs.RenderFailed,
			"its templates took more than %d MiB; look for a loop, or a tpl or an include that calls itself", largestHeap>>20)
	}
	return got, fmt.Errorf("the process that rendered it has ended: %w", err)
}
