package cli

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
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/protect/drill"
	"belay.dev/belay/internal/protect/repostate"
)

// findings is what earlier runs have recorded about a repository: damage, and the results of drills.
type findings struct {
	damaged bool
	drills  []v1alpha1.DrillResult
}

// findingsOf returns a repository's findings, and prints a warning if it is damaged.
func (a *app) findingsOf(ctx context.Context, chosen *chosenRepository) (findings, error) {
	if chosen.name != "" {
		var repository v1alpha1.Repository
		err := a.get(ctx, chosen.name, &repository)
		return findings{a.warnOfDamage(&repository), repository.Status.Drills}, err
	}
	if chosen.direct != nil {
		return findings{}, nil
	}
	// Standalone, a listing by URL has no Repository, so the findings come from the stored state of all repositories.
	var states corev1.ConfigMapList
	stateLabel := client.MatchingLabels{installation.StateLabel: repostate.LabelValue}
	if err := a.api.List(ctx, &states, client.InNamespace(installation.Namespace), stateLabel); err != nil {
		return findings{}, err
	}
	location := chosen.restic.Repository.Place("")
	for i := range states.Items {
		state, err := repostate.Parse(&states.Items[i])
		if err != nil {
			return findings{}, err
		}
		if finding, damaged := state.DamageAt(location); damaged || len(state.At(location).Drills) > 0 {
			// This state may belong to a repository that was at the location before, or to another one.
			id, err := chosen.restic.Open(ctx)
			if err != nil {
				return findings{}, err
			}
			if v1alpha1.ShortID(id) == repostate.IDOf(&states.Items[i]) {
				if damaged {
					a.infof("Warning: %s", finding.Describe())
				}
				return findings{damaged, state.At(location).Drills}, nil
			}
		}
	}
	return findings{}, nil
}

// warnOfDamage reports whether a Repository is damaged, and prints a warning if it is.
func (a *app) warnOfDamage(repository *v1alpha1.Repository) bool {
	damaged := meta.FindStatusCondition(repository.Status.Conditions, v1alpha1.ConditionDamaged)
	if damaged == nil || damaged.Status != metav1.ConditionTrue {
		return false
	}
	a.infof("Warning: %s", damaged.Message)
	return true
}

// awaitFindings waits briefly until the status of each Repository shows what a run has found, so that the next command sees it.
func (a *app) awaitFindings(ctx context.Context, set *v1alpha1.ActionSet) {
	a.awaitListingsOf(ctx, set)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for i, action := range set.Status.Actions {
		damaged := action.Error != nil && action.Error.Reason == string(errs.Damaged) ||
			slices.ContainsFunc(action.Steps(), func(step v1alpha1.Step) bool { return step.Damage != "" })
		checked := action.Blueprint == v1alpha1.BlueprintMaintenance && action.Name == string(repostate.Check) && action.State == v1alpha1.StateComplete
		var repository v1alpha1.Repository
		result, drilled := drill.ResultOf(set, i)
		if !damaged && !checked && !drilled || a.get(ctx, set.Call(i).Repository, &repository) != nil {
			continue
		}
		// The run has its result even if the status is not updated in time.
		_ = a.watch(ctx, &repository, func() bool {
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
