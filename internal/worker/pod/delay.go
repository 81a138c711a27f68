package pod

import (
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/worker"
)

const startDelay = 2 * time.Second

// delayStart reports whether a worker's start was refused for a temporary cause, and if so has it tried again later. Until then the
// worker counts as running, so that status shows the cause.
func (r *Runner) delayStart(id worker.ID, refusal error) bool {
	var cause *errs.Error
	switch {
	case apierrors.IsForbidden(refusal) && strings.Contains(refusal.Error(), "exceeded quota"):
		cause = errs.New(errs.Unschedulable, "its pod waits for the namespace's quota (%v); free some, or raise it", refusal)
	case apierrors.IsInternalError(refusal):
		cause = errs.New(errs.PodNotStarted, "its pod cannot be created now (%v)", refusal)
	default:
		return false
	}
	r.delayed.Store(id, cause)
	time.AfterFunc(startDelay, func() {
		r.delayed.Delete(id)
		r.Announce(id.Owner)
	})
	return true
}

func (r *Runner) delayCause(id worker.ID) *errs.Error {
	found, _ := r.delayed.Load(id)
	cause, _ := found.(*errs.Error)
	return cause
}
