package schedule

import (
	"testing"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/wal"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/looptest"
)

// settledCollection has begun, and has named no run yet.
func settledCollection() *collection {
	f := settledFacts()
	f.schedule.Spec.Continuous = &v1alpha1.Continuous{Window: "7d"}
	f.schedule.Spec.Action.Object = &v1alpha1.ObjectReference{Kind: "StatefulSet", Name: "pg"}
	f.repository = &v1alpha1.Repository{}
	f.collection = &collection{lane: &lane{facts: f, task: v1alpha1.ActionCollect, Runs: &v1alpha1.Runs{}}}
	beginProtection(f.collection)
	return f.collection
}

func TestPolicyOfACollection(t *testing.T) {
	type given = []func(*collection)
	var (
		absent  = func(k *collection) { k.status.Continuous = nil }
		named   = func(k *collection) { nameCollector(k); k.LastRun = k.state().LastRun }
		created = func(k *collection) { named(k); k.LastRun.UID = "uid" }
		running = func(k *collection) { created(k); k.last = setIn(v1alpha1.StatePending) }
		deleted = func(k *collection) { k.schedule.DeletionTimestamp = metatime.Second(k.now) }
		removed = func(k *collection) { k.schedule.Spec.Continuous = nil }
		moved   = func(k *collection) { k.schedule.Spec.Action.Options = map[string]string{"port": "6432"} }
		dormant = func(k *collection) { k.dormant = true }
		later   = func(k *collection) { k.now = k.now.Add(time.Hour) }
		done    = func(k *collection) { created(k); k.LastRun.State = v1alpha1.StateComplete }
		often   = func(k *collection) { k.LastRun.Attempt = releaseAttempts }
	)
	failed := func(reason errs.Reason) func(*collection) {
		return func(k *collection) { created(k); k.fail(&v1alpha1.Failure{Reason: string(reason)}) }
	}
	looptest.Policy(t, controller{}.collectionRules(), settledCollection, func(k *collection) any { return k.schedule.DeepCopy() }, []looptest.Row[*collection]{
		{Rule: "BeginProtection", When: "the Schedule is new", Given: given{absent}},
		{Rule: "NoProtection", When: "it is deleted before it began", Given: given{absent, deleted}},
		{Rule: "NoProtection", When: "the daemon runs on demand", Given: given{absent, dormant}},
		{Rule: "FollowCollector", When: "it was created before a crash", Given: given{running, func(k *collection) { k.LastRun.UID = "" }}},
		{Rule: "NoteDeletedCollector", When: "it is gone", Given: given{created}},
		{Rule: "StopCollector", When: "the Schedule is deleted", Given: given{running, deleted}},
		{Rule: "StopCollector", When: "the spec is edited", Given: given{running, func(k *collection) { k.schedule.Generation++ }}},
		{Rule: "StopCollector", When: "its pod has gone", Given: given{running, func(k *collection) { k.live, k.report.Unreachable = true, true }}},
		{Rule: "AwaitCollector", When: "it runs", Given: given{running}},
		{Rule: "AwaitCollector", When: "it releases", Given: given{deleted, running}},
		{Rule: "LaunchCollector", When: "it is named", Given: given{named}},
		{Rule: "EndProtection", When: "no collector has ever run", Given: given{removed}},
		{Rule: "EndProtection", When: "the old server is released", Given: given{moved, done}},
		{Rule: "AbandonServer", When: "its workload has gone", Given: given{removed, failed(errs.NotFound)}},
		{Rule: "AbandonServer", When: "a deletion has waited long enough", Given: given{deleted, failed(errs.CommandFailed), often}},
		{Rule: "RestCollector", When: "the daemon runs on demand", Given: given{done, dormant, later}},
		{Rule: "NameCollector", When: "the last one has ended its day", Given: given{done, later}},
		{Rule: "NameCollector", When: "a daemon on demand has to release", Given: given{done, deleted, dormant, later}},
		{Rule: "NameCollector", When: "nothing waits for a release", Given: given{removed, failed(errs.CommandFailed), often, later}},
		{Rule: "AwaitRestart", When: "it has just failed", Given: given{failed(errs.CommandFailed)}},
	})
}

func TestStatusClaimsNoMomentThatLacksABase(t *testing.T) {
	k := settledCollection()
	ago := func(span time.Duration) time.Time { return k.now.Add(-span) }
	old := wal.Chain{ID: "old", To: 9, Since: ago(time.Hour), Until: ago(30*time.Second + time.Millisecond)}
	k.bases = []backup.Base{{End: 1, Time: ago(time.Minute + time.Millisecond)}}
	want := func(reason string, atRisk int64) {
		t.Helper()
		testkit.Equal(t, []any{k.deriveStatus().Reason, *k.state().DataAtRiskSeconds}, []any{reason, atRisk})
		testkit.Equal(t, k.status.Recoverable, []v1alpha1.TimeRange{{From: *metatime.Second(ago(time.Minute)), To: *metatime.Second(ago(31 * time.Second))}})
	}
	k.live, k.report = true, wal.Report{Chains: []wal.Chain{old}, Safe: ago(2 * time.Second)}
	want("Collecting", 2)
	k.report.Chains = append(k.report.Chains, wal.Chain{ID: "new", From: 20, To: 30, Since: ago(9 * time.Second), Until: k.now})
	want("Gap", 30)
	k.report = wal.Report{Chains: []wal.Chain{old}, Safe: ago(2 * time.Minute), Problem: "the store is down"}
	want("CollectorFailing", 120)
}
