package restore

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"belay.dev/belay/api/v1alpha1"
)

// Remaining returns the calls that no earlier attempt has completed. One whose target an attempt has written may overwrite that.
func Remaining(calls []v1alpha1.Action, earlier []v1alpha1.ActionSet) (remaining []v1alpha1.Action) {
	for _, call := range calls {
		done := false
		for _, set := range earlier {
			for i, was := range set.Status.Actions {
				if !sameWork(&call, set.Call(i)) {
					continue
				}
				done = done || was.State == v1alpha1.StateComplete
				if WroteOwnData(&call, &was) {
					call.Restore = call.Restore.DeepCopy()
					call.Restore.Overwrite = true
				}
			}
		}
		if !done {
			remaining = append(remaining, call)
		}
	}
	return remaining
}

// sameWork reports whether two calls write the same data to the same place.
func sameWork(a, b *v1alpha1.Action) bool {
	choices := func(call *v1alpha1.Action) *v1alpha1.RestoreOptions {
		return cmp.Or(call.Restore, &v1alpha1.RestoreOptions{})
	}
	for _, option := range []string{optionLoad, "database", "host", "port", "pod"} {
		if a.Options[option] != b.Options[option] {
			return false
		}
	}
	return a.Backup == b.Backup && a.Blueprint == b.Blueprint && equality.Semantic.DeepEqual(a.Object, b.Object) &&
		choices(a).To == choices(b).To && slices.Equal(choices(a).Include, choices(b).Include)
}

// WroteOwnData reports whether the data at a call's target may be that of its failed attempt.
// A database server is left out, since its worker finds out by itself.
func WroteOwnData(call *v1alpha1.Action, was *v1alpha1.ActionStatus) bool {
	return was.TargetWritten && call.Restore != nil && (was.Verify == nil || was.VolumeRestore != nil || call.Restore.To != "")
}
