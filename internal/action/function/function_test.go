package function

import (
	"testing"

	"belay.dev/belay/internal/agent/protocol"
)

func TestEveryFunctionIsAJobOrADriver(t *testing.T) {
	for _, f := range All() {
		switch kind := f.Kind.(type) {
		case Job:
			if kind.FromArgs == nil {
				t.Errorf("%s builds no job", f.Name)
			}
		case Driver:
			if kind.Reconcile == nil || kind.SubJob.Divide != nil {
				t.Errorf("%s has no Reconcile, or divides a sub-job", f.Name)
			}
		default:
			t.Errorf("%s is of the kind %T", f.Name, kind)
		}
	}
}

func TestMaintenanceDeclaresItsLock(t *testing.T) {
	want := map[protocol.Operation]Lock{protocol.ForgetExpired: ExclusiveLock, protocol.Prune: ExclusiveLock, protocol.Check: PreemptibleLock}
	for _, f := range All() {
		if f.Lock != want[f.Maintains] {
			t.Errorf("%s has the lock %d, want %d", f.Name, f.Lock, want[f.Maintains])
		}
	}
}
