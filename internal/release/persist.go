package release

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"belay.dev/belay/internal/base/errs"
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 30 * time.Second
	// A wait for readiness is ended by news of its objects, and looks again only to explain itself.
	// With many such waits, each does that less often.
	pausePerWait, longestWatch = 600 * time.Millisecond, 2 * time.Minute
	// refusalPatience lets a new RoleBinding or CRD reach the API server's caches.
	refusalPatience = 3 * time.Second
	// lastLook is how long before the deadline the cause of a wait is asked once more.
	lastLook = 700 * time.Millisecond
)

// obstacle is an error about one object.
type obstacle struct {
	what string
	error
}

func (o obstacle) Unwrap() error { return o.error }

func (o obstacle) describe() string { return o.what + ": " + o.Error() }

func waitingFor(what, format string, args ...any) error {
	return obstacle{what, fmt.Errorf(format, args...)}
}

// refusal is the verdict in an answer of the API server, or nil if that may pass.
func (t *task) refusal(err error) error {
	if status, answered := errors.AsType[*apierrors.StatusError](err); answered && !errs.IsPermanent(err) {
		switch message := status.ErrStatus.Message; {
		case strings.Contains(message, "failed to create typed patch object"): // which it reports as its own fault
			return errs.New(errs.Invalid, "the API server refused: %s", message)
		case strings.Contains(message, "exceeded quota"):
		case errs.IsPermanent(t.api.Account.Explain(err)):
			return t.api.Account.Explain(err)
		}
	}
	return nil
}

// persist tries until something succeeds, fails for good, or ctx ends. Only the budget limits it.
func (t *task) persist(ctx context.Context, try func() error) error {
	var refusedSince time.Time
	for pause := firstPause; ctx.Err() == nil; pause = t.longer(pause) {
		err := try()
		if err == nil {
			t.asking("")
			return nil
		}
		if ctx.Err() != nil {
			break
		}
		about, _ := errors.AsType[obstacle](err)
		if refusal := t.refusal(err); refusal == nil {
			refusedSince = time.Time{}
		} else if refusedSince.IsZero() {
			refusedSince, pause = time.Now(), firstPause
		} else if time.Since(refusedSince) >= refusalPatience {
			err = refusal
		}
		if t.blocked(about.what, err.Error()); errs.IsPermanent(err) {
			return err
		}
		t.pause(ctx, pause)
	}
	return context.Cause(ctx)
}

func (t *task) longer(pause time.Duration) time.Duration {
	if crowded := time.Duration(t.site.cluster.Waits.Load()) * pausePerWait; t.watching && crowded > longestPause && pause > longestPause/3 {
		return min(crowded, longestWatch)
	}
	return min(2*pause, longestPause)
}

// pause ends early on news, but never so early that a restless object keeps the API server busy.
func (t *task) pause(ctx context.Context, longest time.Duration) {
	t.idle()
	longest = wait.Jitter(longest, 0.2)
	if left := t.left(); left > lastLook+firstPause {
		longest = min(longest, left-lastLook)
	}
	full, least := time.After(longest), time.After(min(longest/8, 500*time.Millisecond))
	select {
	case <-ctx.Done():
	case <-full:
	case <-t.site.news:
		select {
		case <-ctx.Done():
		case <-least:
		}
	}
}

// step is persist under a name in status.
func (t *task) step(ctx context.Context, name string, try func() error) error {
	t.begin(name)
	return t.persist(ctx, try)
}
