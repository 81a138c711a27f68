package pod

import (
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/worker"
)

const parkFor = 2 * time.Second

// park has a worker wait whose start was refused for a cause that passes, and reports whether it was.
// Until it is tried again it counts as running, so that status shows the cause.
func (r *Runner) park(id worker.ID, refusal error) bool {
	var cause *errs.Error
	switch {
	case apierrors.IsForbidden(refusal) && strings.Contains(refusal.Error(), "exceeded quota"):
		cause = errs.New(errs.Unschedulable, "its pod waits for the namespace's quota (%v); free some, or raise it", refusal)
	case apierrors.IsInternalError(refusal):
		cause = errs.New(errs.PodNotStarted, "its pod cannot be created now (%v)", refusal)
	default:
		return false
	}
	r.parked.Store(id, cause)
	time.AfterFunc(parkFor, func() {
		r.parked.Delete(id)
		r.Announce(id.Owner)
	})
	return true
}

func (r *Runner) parkedFor(id worker.ID) *errs.Error {
	found, _ := r.parked.Load(id)
	cause, _ := found.(*errs.Error)
	return cause
}
