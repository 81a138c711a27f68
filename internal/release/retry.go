package release

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 30 * time.Second
	// A watch event ends a wait for readiness, which polls only to update its message. The more such waits there are,
	// the less often each polls.
	pausePerWait = 600 * time.Millisecond
	longestWatch = 2 * time.Minute
	// rejectionGrace lets a new RoleBinding or CRD reach the API server's caches before a rejection counts as permanent.
	rejectionGrace = 3 * time.Second
	// finalTry is how long before the deadline a wait tries once more, so that its message is current.
	finalTry = 700 * time.Millisecond
)

// objectError is an error about one object. It is temporary unless the error that it wraps is permanent.
type objectError struct {
	what string
	error
}

func (o objectError) Unwrap() error { return o.error }

func (o objectError) describe() string { return o.what + ": " + o.Error() }

func waitingFor(what, format string, args ...any) error {
	return objectError{what, fmt.Errorf(format, args...)}
}

// rejection returns the permanent error in an answer of the API server, or nil if a retry may succeed.
func (s *session) rejection(err error) error {
	if status, answered := errors.AsType[*apierrors.StatusError](err); answered && !errs.IsPermanent(err) {
		switch message := status.ErrStatus.Message; {
		case strings.Contains(message, "failed to create typed patch object"): // the server reports this mistake as an internal error
			return errs.New(errs.Invalid, "the API server refused: %s", message)
		case strings.Contains(message, "exceeded quota"):
		case errs.IsPermanent(s.api.Account.Explain(err)):
			return s.api.Account.Explain(err)
		}
	}
	return nil
}

// retryUntilDeadline calls try until it succeeds, fails permanently, or ctx ends. There is no limit on the number of tries.
func (s *session) retryUntilDeadline(ctx context.Context, try func() error) error {
	var rejectedSince time.Time
	for pause := firstPause; ctx.Err() == nil; pause = s.nextPause(pause) {
		err := try()
		if err == nil {
			s.requesting("")
			return nil
		}
		if ctx.Err() != nil {
			break
		}
		about, _ := errors.AsType[objectError](err)
		if rejection := s.rejection(err); rejection == nil {
			rejectedSince = time.Time{}
		} else if rejectedSince.IsZero() {
			rejectedSince = time.Now()
			pause = firstPause
		} else if time.Since(rejectedSince) >= rejectionGrace {
			err = rejection
		}
		_, deleting := errors.AsType[deletionPending](err)
		s.setBlocked(v1alpha1.Blockage{BlockedBy: about.what, LastError: err.Error(), AwaitsDeletion: deleting})
		if errs.IsPermanent(err) {
			return err
		}
		s.pause(ctx, pause)
	}
	return context.Cause(ctx)
}

func (s *session) nextPause(pause time.Duration) time.Duration {
	if crowded := time.Duration(s.release.cluster.Waits.Load()) * pausePerWait; s.watching && crowded > longestPause && pause > longestPause/3 {
		return min(crowded, longestWatch)
	}
	return min(2*pause, longestPause)
}

// pause waits between two tries. A watch event ends it early, but not so early that an object which keeps changing loads the API
// server.
func (s *session) pause(ctx context.Context, longest time.Duration) {
	s.idle()
	longest = wait.Jitter(longest, 0.2)
	if left := s.timeLeft(); left > finalTry+firstPause {
		longest = min(longest, left-finalTry)
	}
	full, least := time.After(longest), time.After(min(longest/8, 500*time.Millisecond))
	select {
	case <-ctx.Done():
	case <-full:
	case <-s.release.changed:
		select {
		case <-ctx.Done():
		case <-least:
		}
	}
}

// step begins a step in status, and retries it until the deadline.
func (s *session) step(ctx context.Context, name string, try func() error) error {
	s.beginStep(name)
	return s.retryUntilDeadline(ctx, try)
}
