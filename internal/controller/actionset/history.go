package actionset

import (
	"context"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/plan"
)

const historyIndex = "completedAction"

func historyKey(call *v1alpha1.Action) string {
	return strings.Join([]string{call.Blueprint, call.Name, call.Source()}, "\x00")
}

func historyKeys(object client.Object) []string {
	set, _ := object.(*v1alpha1.ActionSet)
	if set.Status.State != v1alpha1.StateComplete {
		return nil
	}
	keys := make([]string, len(set.Status.Actions))
	for i := range keys {
		keys[i] = historyKey(set.Call(i))
	}
	return keys
}

// lastSize is how many bytes a phase moved in the last successful run of the same action on the same source.
func (c controller) lastSize(ctx context.Context, s step) (size int64) {
	key := historyKey(s.action.Spec)
	var sets v1alpha1.ActionSetList
	// If the list fails, the only loss is the estimate.
	_ = c.Cache.List(ctx, &sets, client.InNamespace(s.action.Set.Namespace), client.MatchingFields{historyIndex: key}, client.UnsafeDisableDeepCopy)
	var newest time.Time
	for i := range sets.Items {
		for _, action := range (&plan.Run{Set: &sets.Items[i]}).Actions() {
			for _, phase := range action.Steps() {
				if end := metatime.Time(phase.EndTime); phase.Name == s.Name && end.After(newest) && historyKey(action.Spec) == key {
					newest, size = end, phase.Progress.ExtraStats.ProcessedBytes
				}
			}
		}
	}
	return size
}

// Condense strips a finished set, before it is cached, of the fields that no reader of the cache uses.
// Finished sets take most of the operator's memory.
func Condense(set *v1alpha1.ActionSet) {
	if !settled(set) {
		return
	}
	if set.Annotations[v1alpha1.AnnotationOperation] == "" {
		set.Annotations = nil
	}
	status := &set.Status
	set.Finalizers = nil
	set.Spec.Local = nil
	status.CommonStatus = v1alpha1.CommonStatus{}
	status.Progress = v1alpha1.Progress{}
	status.QueuedTime = nil
	status.Deadline = nil
	for _, action := range (&plan.Run{Set: set}).Actions() {
		action.Condense()
	}
}
