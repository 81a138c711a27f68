package volume

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/health"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/reconcile/rules"
)

// Start declares the PVCs restored, unless something has used them, and starts the workloads again.
func (r Restore) Start(ctx context.Context, await bool) (rules.Move, error) {
	if r.State.Stage == v1alpha1.StageQuiet {
		return rules.Move{Note: func() { r.State.Stage = v1alpha1.StageWritten }}, r.CheckUndisturbed(ctx)
	}
	move := rules.Move{Done: true}
	for _, stopped := range r.State.Stopped {
		w, err := r.find(ctx, stopped)
		switch {
		case err != nil:
			return rules.Move{}, err
		case slices.ContainsFunc(r.Later, w.Uses):
		case r.stopper().Holds(w):
			return changeMove(r.API, w, r.stopper().Start(w)), nil
		case await && !r.State.LoadPending && w.Ready < w.Replicas:
			move = rules.Move{
				Waiting:  fmt.Sprintf("the data is restored; waiting for %s to be ready (%d of %d)", w, w.Ready, w.Replicas) + r.Obstacle(ctx, w.Reference()),
				Fraction: float64(w.Ready) / float64(w.Replicas),
			}
		}
	}
	return move, nil
}

// Obstacle names what keeps a workload's pods from starting, to end a message with. It is empty if nothing is known.
func (r Restore) Obstacle(ctx context.Context, ref *v1alpha1.ObjectReference) string {
	inventory, err := workload.Survey(ctx, r.API, r.Namespace)
	if err != nil || inventory.Find(ref) == nil {
		return "" // a failed read only leaves the message shorter
	}
	if problem := health.Problem(inventory.PodsOf(inventory.Find(ref))); problem != "" {
		return ": " + problem
	}
	return ""
}

// Resume starts the workloads that a failed restore has stopped. If the data may be half written, they stay stopped.
func (r Restore) Resume(ctx context.Context, halfWritten bool) (rules.Move, error) {
	for _, stopped := range r.State.Stopped {
		if halfWritten || stopped.Inherited && r.State.Stage != v1alpha1.StageWritten {
			continue
		}
		w, err := r.find(ctx, stopped)
		if err != nil && !errs.Is(err, errs.Disturbed) {
			return rules.Move{}, err
		}
		postponed := err == nil && r.State.Stage == v1alpha1.StageWritten && slices.ContainsFunc(r.Later, w.Uses)
		if err == nil && !postponed && r.stopper().Holds(w) {
			return changeMove(r.API, w, r.stopper().Start(w)), nil
		}
	}
	return rules.Move{Done: true}, nil
}

// Advice says how to go on after a restore has failed half way, or may have left a workload stopped.
func Advice(set *v1alpha1.ActionSet, namespace string, failed *v1alpha1.ActionStatus) string {
	advice := []string{adviceOnWorkloads(set, namespace, failed)}
	for _, replaced := range failed.Replaced[:min(len(failed.Replaced), 3)] {
		advice = append(advice, fmt.Sprintf("the %s %s has what %s had before, until you delete the ActionSet", replaced.Kind, replaced.Name, replaced.Claim))
	}
	return strings.TrimPrefix(strings.Join(advice, "; "), "; ")
}

func adviceOnWorkloads(set *v1alpha1.ActionSet, namespace string, failed *v1alpha1.ActionStatus) string {
	state := cmp.Or(failed.VolumeRestore, &v1alpha1.VolumeRestore{})
	if !failed.HalfWritten() {
		unresumed := len(state.Stopped) > 0 && failed.DeferPhase != nil && failed.DeferPhase.State == v1alpha1.StateFailed
		postponed := len(set.Status.Actions) > 1 && slices.ContainsFunc(set.Status.Actions, func(a v1alpha1.ActionStatus) bool {
			return a.VolumeRestore != nil && a.VolumeRestore.Stage == v1alpha1.StageWritten
		})
		if !unresumed && !postponed && !slices.ContainsFunc(state.Stopped, func(s v1alpha1.StoppedWorkload) bool { return s.Inherited }) {
			return ""
		}
		return fmt.Sprintf("a workload that still has the annotation %s stays stopped until `belay retry %s -n %s` succeeds, or you scale it up",
			v1alpha1.AnnotationStopped, set.Name, set.Namespace)
	}
	advice := "the data may be half written"
	if state.Stage == v1alpha1.StageWritten {
		advice, state = "the files are restored, but the database is not", &v1alpha1.VolumeRestore{}
	}
	var scale []string
	for _, stopped := range state.Stopped {
		name := strings.ToLower(stopped.Kind) + "/" + stopped.Name
		scale = append(scale, fmt.Sprintf(" and `kubectl scale %s -n %s --replicas=%d`", name, namespace, stopped.Replicas))
		advice += ", and Belay leaves " + name + " stopped"
		if len(scale) == 3 {
			break
		}
	}
	return fmt.Sprintf("%s: finish with `belay retry %s -n %s`, or accept what is there with `belay release %[2]s -n %[3]s`%s", advice, set.Name,
		set.Namespace, strings.Join(scale, ""))
}
