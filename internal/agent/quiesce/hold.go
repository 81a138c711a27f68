// Package quiesce holds an application's writes with its hooks, and has snapshots cut meanwhile.
// It runs in a worker, so that the application is released whether or not the operator is there.
package quiesce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"belay.dev/belay/internal/agent/podexec"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
)

// Holder runs the hooks of a job.
type Holder struct {
	protocol.Quiesce
	Server podexec.Server
	Log    io.Writer

	mu sync.Mutex
	// Warnings has the failures of optional hooks.
	Warnings []string
	// Held is the time from the start of the pre hooks to the end of the post hooks.
	Held time.Duration
}

// ErrLapsed means that the application was released before the work had ended.
var ErrLapsed = errs.New(errs.NotReady, "the application was released too early, as its hold ran out or its container ended; raise belay.dev/hold-timeout")

// Hold runs the pre hooks, then the work, and then the post hooks, also after any failure. The work's context ends at the limit.
func (h *Holder) Hold(ctx context.Context, work func(context.Context) error) error {
	armed := make([]*podexec.Armed, len(h.Pods))
	err := h.eachPod(func(i int, pod protocol.PodHooks) (err error) {
		armed[i], err = h.arm(ctx, pod)
		return err
	})
	began, started := time.Now(), err == nil
	if started {
		err = h.eachPod(func(_ int, pod protocol.PodHooks) error { return h.runPre(ctx, pod) })
	}
	if err == nil {
		limited, cancel := context.WithTimeoutCause(ctx, h.Limit, ErrLapsed)
		err = work(limited)
		cancel()
	}
	var lapsed atomic.Bool
	released := h.eachPod(func(i int, pod protocol.PodHooks) error {
		if pod.Post == nil || armed[i] == nil && !started {
			return nil
		}
		onTime, err := h.runPost(context.WithoutCancel(ctx), *pod.Post, armed[i])
		if !onTime {
			lapsed.Store(true)
		}
		return err
	})
	h.Held = time.Since(began)
	fmt.Fprintf(h.Log, "the application was held for %s\n", h.Held.Round(time.Millisecond))
	if err == nil && lapsed.Load() {
		err = ErrLapsed
	}
	return cmp.Or(released, err)
}

// Release runs only the post hooks, for a worker that has died during Hold.
func (h *Holder) Release(ctx context.Context) error {
	return h.eachPod(func(_ int, pod protocol.PodHooks) error {
		if pod.Post == nil {
			return nil
		}
		pod.Post.Optional = true // its container may have run it already
		_, err := h.runPost(ctx, *pod.Post, nil)
		return err
	})
}

// eachPod works on all pods at once, and returns the first pod's failure.
func (h *Holder) eachPod(do func(int, protocol.PodHooks) error) error {
	failures := make([]error, len(h.Pods))
	var group sync.WaitGroup
	for i, pod := range h.Pods {
		group.Go(func() { failures[i] = do(i, pod) })
	}
	group.Wait()
	return cmp.Or(failures...)
}

func (h *Holder) command(hook protocol.Hook) podexec.Command {
	return podexec.Command{Target: hook.Target, Words: hook.Command, Stdout: h.Log, Stderr: h.Log}
}

// arm puts the post hook into its container before any pre hook runs. It returns nil if there is no post hook, or no sh to hold it.
func (h *Holder) arm(ctx context.Context, pod protocol.PodHooks) (*podexec.Armed, error) {
	if pod.Post == nil {
		return nil, nil
	}
	var slowest time.Duration
	for _, other := range h.Pods {
		var sum time.Duration
		for _, hook := range other.Pre {
			sum += hook.Timeout
		}
		slowest = max(slowest, sum)
	}
	armed, err := h.Server.Arm(ctx, h.command(*pod.Post), slowest+h.Limit)
	if errors.Is(err, podexec.ErrNoShell) {
		return nil, nil
	}
	if err != nil {
		return nil, errs.New(errs.HookFailed, "no hook was run, since the post hook could not be prepared: %v; %s", err, cure)
	}
	return armed, nil
}

const cure = "correct the pod's annotations, or skip its hooks with --option hooks=false"

func (h *Holder) runPre(ctx context.Context, pod protocol.PodHooks) error {
	for _, hook := range pod.Pre {
		limited, cancel := withTimeout(ctx, hook)
		err := h.Server.Run(limited, h.command(hook))
		if err != nil {
			err = cmp.Or(context.Cause(limited), err)
		}
		cancel()
		switch {
		case err == nil:
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !hook.Optional:
			return errs.New(errs.HookFailed, "the pre hook failed: %v; %s", err, cure)
		case h.Required:
			return errs.New(errs.NotReady, "the pre hook failed (%v), so separate snapshots would be of different moments; correct it", err)
		default:
			h.warn("a pre hook failed, as its annotation allows: %v", err)
		}
	}
	return nil
}

// runPost fires an armed hook. It runs the hook anew if there is none, or if that one was lost.
func (h *Holder) runPost(ctx context.Context, hook protocol.Hook, armed *podexec.Armed) (onTime bool, _ error) {
	ctx, cancel := withTimeout(ctx, hook)
	defer cancel()
	outcome := podexec.Outcome{OnTime: true}
	if armed != nil {
		outcome = armed.Fire(ctx)
	}
	if !outcome.Ran {
		outcome.Err = h.Server.Run(ctx, h.command(hook))
	}
	switch {
	case outcome.Err == nil:
	case hook.Optional:
		h.warn("a post hook failed: %v", outcome.Err)
	default:
		return outcome.OnTime, errs.New(errs.HookFailed, "the post hook failed, so the application may still be held: %v; release it, and %s",
			cmp.Or(context.Cause(ctx), outcome.Err), cure)
	}
	return outcome.OnTime, nil
}

func withTimeout(ctx context.Context, hook protocol.Hook) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, hook.Timeout, fmt.Errorf("it had not ended in the pod %s after its timeout of %s", hook.Target.Pod, hook.Timeout))
}

func (h *Holder) warn(format string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Warnings = append(h.Warnings, fmt.Sprintf(format, args...))
}
