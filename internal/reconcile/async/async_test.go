package async

import (
	"context"
	"errors"
	"testing"
	"time"

	"belay.dev/belay/internal/base/errs"
)

func untilCanceled(ctx context.Context) (int, error) {
	<-ctx.Done()
	return 0, context.Cause(ctx)
}

func TestCallIsDoneBeforeOnDoneRuns(t *testing.T) {
	failure := errors.New("partial answer")
	release := make(chan struct{})
	reported := make(chan bool)
	var call *Call[int]
	call = Start(t.Context(), Spec[int]{
		Subject: "first",
		Do: func(context.Context) (int, error) {
			<-release
			return 7, failure
		},
		OnDone: func(value int, err error) { reported <- call.Done() && value == 7 && errors.Is(err, failure) },
	})
	if call.Done() {
		t.Error("the call is done while Do still runs")
	}
	if !call.IsFor("first") || call.IsFor("second") {
		t.Error("the call does not know its subject")
	}
	close(release)
	if !<-reported {
		t.Error("OnDone ran before the call was done, or without its result")
	}
	if value, err := call.Result(); value != 7 || !errors.Is(err, failure) {
		t.Errorf("the result is %d, %v", value, err)
	}
}

func TestCancelPassesItsCause(t *testing.T) {
	cause := errors.New("the object is gone")
	call := Start(t.Context(), Spec[int]{Do: untilCanceled})
	call.Cancel(cause)
	if _, err := call.Result(); !errors.Is(err, cause) {
		t.Errorf("the error is %v", err)
	}
}

func TestCallEndsWithItsParentContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	call := Start(ctx, Spec[int]{Do: untilCanceled})
	cancel()
	if _, err := call.Result(); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}

func TestTimeoutEndsTheCall(t *testing.T) {
	call := Start(t.Context(), Spec[int]{Timeout: time.Millisecond, Do: untilCanceled})
	if _, err := call.Result(); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the error is %v", err)
	}
}

func TestContextIsReleasedWhenDoReturns(t *testing.T) {
	call := Start(t.Context(), Spec[context.Context]{Do: func(ctx context.Context) (context.Context, error) { return ctx, ctx.Err() }})
	if ctx, err := call.Result(); err != nil || ctx.Err() == nil {
		t.Errorf("the context's error is %v during the call, and %v after it", err, ctx.Err())
	}
}

func TestPanicBecomesAPermanentError(t *testing.T) {
	reported := make(chan error)
	Start(t.Context(), Spec[int]{
		Do:     func(context.Context) (int, error) { panic("index out of range") },
		OnDone: func(_ int, err error) { reported <- err },
	})
	if err := <-reported; !errs.Is(err, errs.Failed) || !errs.IsPermanent(err) {
		t.Errorf("the error is %v", err)
	}
}

func TestGoReplacesTheGoroutine(t *testing.T) {
	var run func()
	call := Start(t.Context(), Spec[int]{Do: func(context.Context) (int, error) { return 1, nil }, Go: func(f func()) { run = f }})
	if call.Done() {
		t.Error("the call ran by itself")
	}
	run()
	if !call.Done() {
		t.Error("the call is not done after it ran")
	}
}

func TestNilCallWasNeverStarted(t *testing.T) {
	var call *Call[int]
	call.Cancel(nil)
	if value, err := call.Result(); call.Done() || call.IsFor("") || value != 0 || err != nil {
		t.Errorf("a nil call is done, has a subject, or has the result %d, %v", value, err)
	}
}

func TestASlotIsHeldUntilItIsFreedOrItsTimeIsUp(t *testing.T) {
	slots := make(Slots, 1)
	if _, err := slots.Take(t.Context(), time.Millisecond); err != nil {
		t.Fatal(err)
	}
	free, err := slots.Take(t.Context(), time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := slots.Take(ended, time.Hour); !errors.Is(err, context.Canceled) {
		t.Errorf("a slot that is held was taken again: %v", err)
	}
	free()
	free()
	if len(slots) != 0 {
		t.Error("the slot was not freed")
	}
}
