package volume

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/reconcile/rules"
)

// Pause stops the workloads that use some PVCs for the time of a backup. Its only state is the mark on each workload.
type Pause struct {
	API       client.Client
	Namespace string
	PVCs      []string
	// Holder is the UID of the ActionSet.
	Holder string
}

// Begin returns the next move towards no pod having the PVCs. It stops nothing unless it can stop all of their workloads.
func (p Pause) Begin(ctx context.Context) (rules.Move, error) {
	inventory, err := workload.Survey(ctx, p.API, p.Namespace)
	if err != nil {
		return rules.Move{}, err
	}
	stopper, move := stopperFor(p.Holder), rules.Move{Done: true}
	for _, pvc := range p.PVCs {
		if pods := inventory.PodsUsing(pvc); len(pods) > 0 && move.Done {
			move = rules.Move{Waiting: "waiting for the pod " + pods[0].Name + " to stop"}
		}
		for _, w := range inventory.Users(pvc) {
			switch pods := inventory.PodsOf(w); {
			case !w.Scalable() && len(pods) > 0 && pods[0].DeletionTimestamp != nil:
			case !w.Scalable():
				return rules.Move{}, errs.New(errs.InUse, "%s uses the PVC %s, and only StatefulSets and Deployments can be stopped; "+
					"remove it for the time of the backup, or drop the option stop", w, pvc)
			case w.Replicas == 0:
			case stopper.Holds(w):
				return rules.Move{}, errs.New(errs.Disturbed,
					"something has started %s again; suspend its autoscaler, or its sync in Argo CD or Flux, for the time of the backup", w)
			default:
				if err := w.CheckScale(0); err != nil {
					return rules.Move{}, err
				}
				move = changeMove(p.API, w, stopper.Stop(w.Replicas))
			}
		}
	}
	return move, nil
}

// End returns the next move towards starting each workload that Begin has stopped.
func (p Pause) End(ctx context.Context) (rules.Move, error) {
	inventory, err := workload.Survey(ctx, p.API, p.Namespace)
	if err != nil {
		return rules.Move{}, err
	}
	stopper := stopperFor(p.Holder)
	for _, pvc := range p.PVCs {
		for _, w := range inventory.Users(pvc) {
			if stopper.Holds(w) {
				return changeMove(p.API, w, stopper.Start(w)), nil
			}
		}
	}
	return rules.Move{Done: true}, nil
}
