package repo

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/protect/drill"
	"belay.dev/belay/internal/protect/repostate"
)

// Findings is what earlier runs have recorded about a repository: damage, and the results of drills.
type Findings struct {
	Damaged bool
	Drills  []v1alpha1.DrillResult
}

// FindingsOf returns a repository's findings, and prints a warning if it is damaged.
func FindingsOf(ctx context.Context, e *env.Env, chosen *Repository) (Findings, error) {
	if chosen.Name != "" {
		var repository v1alpha1.Repository
		err := e.Get(ctx, chosen.Name, &repository)
		return Findings{WarnOfDamage(e, &repository), repository.Status.Drills}, err
	}
	if chosen.Direct != nil {
		return Findings{}, nil
	}
	// Standalone, a listing by URL has no Repository, so the findings come from the stored state of all repositories.
	var states corev1.ConfigMapList
	stateLabel := client.MatchingLabels{installation.StateLabel: repostate.LabelValue}
	if err := e.API.List(ctx, &states, client.InNamespace(installation.Namespace), stateLabel); err != nil {
		return Findings{}, err
	}
	location := chosen.Restic.Repository.Endpoint("")
	for i := range states.Items {
		state, err := repostate.Parse(&states.Items[i])
		if err != nil {
			return Findings{}, err
		}
		if finding, damaged := state.DamageAt(location); damaged || len(state.At(location).Drills) > 0 {
			// This state may belong to a repository that was at the location before, or to another one.
			id, err := chosen.Restic.Open(ctx)
			if err != nil {
				return Findings{}, err
			}
			if v1alpha1.ShortID(id) == repostate.IDOf(&states.Items[i]) {
				if damaged {
					e.Infof("Warning: %s", finding.Describe())
				}
				return Findings{damaged, state.At(location).Drills}, nil
			}
		}
	}
	return Findings{}, nil
}

// WarnOfDamage reports whether a Repository is damaged, and prints a warning if it is.
func WarnOfDamage(e *env.Env, repository *v1alpha1.Repository) bool {
	damaged := meta.FindStatusCondition(repository.Status.Conditions, v1alpha1.ConditionDamaged)
	if damaged == nil || damaged.Status != metav1.ConditionTrue {
		return false
	}
	e.Infof("Warning: %s", damaged.Message)
	return true
}

// AwaitFindings waits briefly until the status of each Repository shows what a run has found, so that the next command sees it.
func AwaitFindings(ctx context.Context, e *env.Env, set *v1alpha1.ActionSet) {
	awaitListingsOf(ctx, e, set)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for i, action := range set.Status.Actions {
		damaged := action.Error != nil && action.Error.Reason == string(errs.Damaged) ||
			slices.ContainsFunc(action.Steps(), func(step v1alpha1.Step) bool { return step.Damage != "" })
		checked := action.Blueprint == v1alpha1.BlueprintMaintenance && action.Name == string(repostate.Check) && action.State == v1alpha1.StateComplete
		var repository v1alpha1.Repository
		result, drilled := drill.ResultOf(set, i)
		if !damaged && !checked && !drilled || e.Get(ctx, set.Call(i).Repository, &repository) != nil {
			continue
		}
		// The run has its result even if the status is not updated in time.
		_ = e.Watch(ctx, &repository, func() bool {
			if damaged {
				return meta.IsStatusConditionTrue(repository.Status.Conditions, v1alpha1.ConditionDamaged)
			}
			if drilled {
				return slices.ContainsFunc(repository.Status.Drills, func(known v1alpha1.DrillResult) bool { return known.ActionSet == result.ActionSet })
			}
			last := repository.Status.LastCheck
			return last != nil && !last.Time.Before(action.Phases[0].EndTime.Truncate(time.Second))
		})
	}
}
