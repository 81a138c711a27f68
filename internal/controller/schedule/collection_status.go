package schedule

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/storage/wal"
)

// riskLimit is how much may be at risk before the condition Recoverable is false.
const riskLimit = time.Minute

// deriveStatus writes what can be recovered, and returns the condition Recoverable. That has no status if the Schedule is not continuous.
func (k *collection) deriveStatus() metav1.Condition {
	state := k.state()
	k.status.Recoverable = nil
	if state == nil {
		return metav1.Condition{Type: v1alpha1.ConditionRecoverable}
	}
	encoded, _ := json.Marshal(k.report) // it has only numbers, times and text
	state.Report = string(encoded)
	var safe time.Time
	current := false
	for _, each := range wal.Ranges(k.bases, k.report.Chains) {
		safe, current = each.To, each.Chain == k.currentChain().ID
		// Status has whole seconds, and each of those that it shows has to be within the range.
		if from, to := each.From.Add(time.Second-1).Truncate(time.Second), each.To.Truncate(time.Second); !from.After(to) {
			k.status.Recoverable = append(k.status.Recoverable, v1alpha1.TimeRange{From: metav1.NewTime(from), To: metav1.NewTime(to)})
		}
	}
	if current && !k.report.Safe.IsZero() {
		safe = k.report.Safe
	}
	state.SafeTime, state.DataAtRiskSeconds = metatime.Second(safe), nil
	if !safe.IsZero() {
		state.DataAtRiskSeconds = new(int64(max(k.now.Sub(safe), 0) / time.Second))
	}
	return k.recoverableCondition(safe, current)
}

// recoverableCondition is given the last moment that can be recovered. current means that the chain which the collector adds to can be recovered.
func (k *collection) recoverableCondition(safe time.Time, current bool) metav1.Condition {
	condition := metav1.Condition{Type: v1alpha1.ConditionRecoverable, Status: metav1.ConditionFalse}
	main := k.main()
	switch {
	case k.nextAction() == v1alpha1.ActionRelease && k.state().Action == v1alpha1.ActionRelease && k.LastFailed():
		condition.Reason, condition.Message = "ReleaseFailed", "the server still has the replication slot, since "+k.describeFailure()
	case k.nextAction() == v1alpha1.ActionRelease:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionUnknown, "Releasing", "the replication slot is being dropped"
	case k.damage != "":
		condition.Reason, condition.Message = string(errs.Damaged), k.damage
	case current && len(k.status.Recoverable) > 0 && k.now.Sub(safe) <= riskLimit:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, "Collecting", "the archive has the server's latest commits"
	case k.report.Problem != "":
		condition.Reason, condition.Message = "CollectorFailing", k.report.Problem
	case k.resting():
		condition.Reason, condition.Message = "NotServed", "no collector runs; one starts only while `belay --local serve` runs"
	case main.lacksBase() && main.LastFailed():
		condition.Reason, condition.Message = "NoBaseBackup", "the WAL needs a new base backup, and "+main.describeFailure()
	case main.lacksBase() && (!safe.IsZero() && !current || k.lostWALSince(time.Time{})):
		condition.Reason, condition.Message = "Gap", "the WAL has a gap, so no later moment can be recovered until a new base backup has ended"
	case safe.IsZero() || k.now.Sub(safe) <= riskLimit:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionUnknown, "Starting", "waiting for the collector and a base backup"
	default:
		condition.Reason, condition.Message = "CollectorBehind", "the archive lacks more than a minute of the server's commits"
	}
	return condition
}
