package registry

import (
	"testing"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
)

func TestEveryFunctionIsAJobOrADriver(t *testing.T) {
	for _, f := range All() {
		switch kind := f.Kind.(type) {
		case function.Job:
			if kind.FromArgs == nil && kind.FromCall == nil {
				t.Errorf("%s builds no job", f.Name)
			}
		case function.Driver:
			if kind.Reconcile == nil {
				t.Errorf("%s has no Reconcile", f.Name)
			}
		default:
			t.Errorf("%s is of the kind %T", f.Name, kind)
		}
	}
}

func TestMaintenanceDeclaresItsLock(t *testing.T) {
	want := map[protocol.Operation]function.Lock{
		protocol.ForgetExpired: function.ExclusiveLock, protocol.Prune: function.ExclusiveLock, protocol.Check: function.PreemptibleLock,
		protocol.RemovePassword: function.ExclusiveLock,
	}
	for _, f := range All() {
		if f.Lock != want[f.Maintains] {
			t.Errorf("%s has the lock %d, want %d", f.Name, f.Lock, want[f.Maintains])
		}
	}
}
