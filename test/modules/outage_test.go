package modules_test

import (
	"net/http"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

// upgradingWorld has a protected upgrade with a long budget, which waits until the test opens or breaks the gate.
func upgradingWorld(t *testing.T) *world {
	w := newProtectedWorld(t)
	w.gate("open")
	spec := ", timeout: 2h, " + gated + ", " + w.protect("Restore")
	w.module("app", inline(configMap("a", "1"))+spec)
	w.await("app", ready)
	w.gate("shut")
	w.module("app", inline(configMap("a", "2"))+spec)
	w.until("app", func(s v1alpha1.ModuleStatus) bool {
		return s.Operation.Step() == "readiness" && s.Operation.Revision == 2
	})
	return w
}

// dieAfterStatus kills the operator once it has written a status for which the condition holds.
func (w *world) dieAfterStatus(holds func(v1alpha1.ModuleStatus) bool) {
	w.lastWrite.Store(new(func(r *http.Request) bool {
		var sent v1alpha1.Module
		return yaml.Unmarshal(bodyOf(r), &sent) == nil && holds(sent.Status)
	}))
}

func TestAnOperatorThatReturnsLateRestoresNothing(t *testing.T) {
	for _, failsDuringTheOutage := range []bool{true, false} {
		t.Run(map[bool]string{true: "the upgrade failed meanwhile", false: "it fails after the return"}[failsDuringTheOutage], func(t *testing.T) {
			w := upgradingWorld(t)
			w.stop()
			if failsDuringTheOutage {
				w.gate("broken")
			}
			w.write("an hour of writes")
			w.clock.skip(time.Hour)
			w.start()
			w.until("app", func(s v1alpha1.ModuleStatus) bool { return s.Operation.Held || s.Recovery != nil })
			w.gate("broken")
			status := w.await("app", failed)
			testkit.Equal(t, []any{w.data(), w.values("a"), status.Recovery == nil}, []any{"an hour of writes", "2", true})

			t.Log("a person can still go back")
			w.gate("open")
			w.askRollback(`{"revision": 1, "withData": true}`)
			w.awaitRecovery("Restored")
			testkit.Equal(t, w.data(), "rows of 1")
		})
	}
}

func TestAShortOutageLateInALongUpgradeKeepsThePolicy(t *testing.T) {
	w := upgradingWorld(t)
	for range 3 {
		w.clock.skip(3 * time.Minute)
		skipped := w.clock.Now().Truncate(time.Microsecond)
		w.patch("Module/app", "metadata: {labels: {wake: '"+skipped.Format("150405")+"'}}") // the controller's queue keeps real time
		w.until("app", func(s v1alpha1.ModuleStatus) bool {
			return s.Operation.HeartbeatTime != nil && skipped.Sub(s.Operation.HeartbeatTime.Time) < time.Minute
		})
	}
	w.stop()
	w.write("migrated by 2")
	w.gate("broken")
	w.clock.skip(2 * time.Minute)
	w.start()
	w.until("app", func(s v1alpha1.ModuleStatus) bool { return s.Recovery != nil || s.ManifestState == failed })
	w.gate("open")
	w.awaitRecovery("Restored")
	testkit.Equal(t, []string{w.data(), w.values("a")}, []string{"rows of 1", "1"})
}

func TestAnOutageBeforeTheWritersStopEndsAnAutomaticRestore(t *testing.T) {
	w := upgradingWorld(t)
	w.dieAfterStatus(func(s v1alpha1.ModuleStatus) bool { return s.Recovery != nil })
	w.gate("broken")
	testkit.Eventually(t, "the operator has died", w.dead.Load)
	w.stop()
	w.lastWrite.Store(nil)
	w.write("half an hour of writes")
	w.clock.skip(30 * time.Minute)
	w.start()
	status := w.await("app", failed)
	testkit.Equal(t, []any{w.data(), meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionRecovered)}, []any{"half an hour of writes", true})

	w.gate("open")
	w.retry()
	status = w.awaitRecovery("Restored")
	testkit.Equal(t, []string{w.data(), w.stored(status.Recovery.FailedState)}, []string{"rows of 1", "half an hour of writes"})
}
