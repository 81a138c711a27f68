package repository

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/loop"
)

func (c controller) coveredBy(ctx context.Context, ledger client.Object) []reconcile.Request {
	id := repostate.IDOf(ledger)
	if id == "" {
		return nil
	}
	repositories, _ := c.RepositoriesWith(ctx, id) // fails only at shutdown
	return loop.Requests(repositories)
}

// readLedger takes the id from an answer that this pass will store, lest a damaged repository be Ready for a moment.
func (c controller) readLedger(ctx context.Context, f *facts) (*repostate.Stored, error) {
	id := f.id.Data
	if id == "" {
		id = f.worker.Result.RepositoryID
	}
	return repostate.Read(ctx, c.Cache, c.Namespace, id)
}

// deriveUpkeep shows what is known of the repository as a whole, and returns its damage.
func deriveUpkeep(f *facts) (damage string) {
	status := &f.repository.Status
	place := f.ledger.At(status.Place)
	health, duties := place.Health, place.Tasks
	status.Drills = place.Drills
	status.LastPrune, status.LastCheck = metatime.Second(health.LastPrune), metatime.Second(health.LastCheck)
	status.NextPrune, status.NextCheck = metatime.Second(duties.Prune.Next), metatime.Second(duties.Check.Next)

	damaged, maintained := metav1.Condition{Type: v1alpha1.ConditionDamaged}, metav1.Condition{Type: v1alpha1.ConditionMaintained}
	if finding, found := f.ledger.DamageAt(status.Place); found {
		damage, status.NextPrune = finding.Describe(), nil
		damaged.Status, damaged.Reason, damaged.Message = metav1.ConditionTrue, "Found", damage
		if !health.Damaged() {
			damaged.Reason, damaged.Message = "FoundInTwin", "in a repository with the same id, which may be this one, "+damage
		}
	} else if !health.LastCheck.IsZero() {
		damaged.Status, damaged.Reason, damaged.Message = metav1.ConditionFalse, "CheckPassed", "the last check found no damage"
	}
	if duties.Seed != "" {
		maintained.Status, maintained.Reason, maintained.Message = metav1.ConditionTrue, "Scheduled", "it is pruned and checked"
	}
	for _, task := range []repostate.Task{repostate.Prune, repostate.Check} {
		if failure := duties.Of(task).Failure; failure != nil {
			maintained.Status, maintained.Reason, maintained.Message = metav1.ConditionFalse, failure.Reason, fmt.Sprintf("the global %s failed: %s", task, failure.Message)
		}
	}
	if duties.Seed != "" && damage != "" {
		maintained.Status, maintained.Reason, maintained.Message = metav1.ConditionFalse, v1alpha1.ConditionDamaged, "it is not pruned while it is damaged"
	}
	loop.SetCondition(&status.CommonStatus, f.repository.Generation, f.now, damaged)
	loop.SetCondition(&status.CommonStatus, f.repository.Generation, f.now, maintained)
	return damage
}
