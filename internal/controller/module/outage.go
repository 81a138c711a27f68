package module

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/rules"
)

// An automatic recovery discards what was written since the backup. That is acceptable only while an operator follows the
// upgrade. During an outage the upgrade may fail at any moment, and the application may go on taking writes. Most failures
// carry no time, so the operator records that it is there, and a long gap in that record leaves the choice to a person.
const (
	// longestOutage is the longest gap after which onFailure still applies.
	longestOutage = 5 * time.Minute
	// heartbeatInterval is how often the operator records that it follows the operation.
	heartbeatInterval = time.Minute
)

// lastFollowed is the last time at which an operator is known to have followed the operation.
func (f *protectionFacts) lastFollowed() time.Time {
	return metatime.Time(cmp.Or(f.op.HeartbeatTime, f.op.StartTime))
}

// needsHeartbeats reports whether an outage would make it unsafe to go back without asking.
func (f *protectionFacts) needsHeartbeats() bool {
	if !f.running() || f.op.Held || f.op.Uninstall {
		return false
	}
	if f.status.Recovery != nil {
		return f.automaticRestoreWithWritersUp()
	}
	return f.op.Backup != "" || f.protection() != nil && f.dirty()
}

// automaticRestoreWithWritersUp reports whether onFailure has begun a restore that has yet to stop the application.
func (f *protectionFacts) automaticRestoreWithWritersUp() bool {
	return f.recovering() && f.status.Recovery.Request == "" && stages[f.op.Stage].writersMayRun
}

// nextHeartbeat is when the next heartbeat is due, or zero if none is needed.
func (f *protectionFacts) nextHeartbeat() time.Time {
	if !f.needsHeartbeats() {
		return time.Time{}
	}
	return f.lastFollowed().Add(heartbeatInterval)
}

func (f *protectionFacts) heartbeatDue() bool {
	return f.needsHeartbeats() && !f.now.Before(f.nextHeartbeat())
}

func (c *controller) heartbeat(_ context.Context, f *facts) (rules.Outcome, error) {
	if gap := f.now.Sub(f.lastFollowed()); gap > longestOutage {
		f.op.Held = true
		c.Events.Eventf(f.module, corev1.EventTypeWarning, "OperatorOutage",
			"no operator followed the upgrade for %s, and the application may have been in use; onFailure now acts as Hold",
			budget.Format(gap.Round(time.Second)))
	}
	f.op.HeartbeatTime = metatime.Micro(f.now)
	f.routine = true
	return rules.Acted()
}

// lateRestore is the reason to give up an automatic restore, or nil.
func (f *protectionFacts) lateRestore() error {
	if f.op.Held && f.automaticRestoreWithWritersUp() {
		return errs.New(errs.Interrupted,
			"no operator ran for more than %s, so the restore would discard what the application has written meanwhile", budget.Format(longestOutage))
	}
	return nil
}
