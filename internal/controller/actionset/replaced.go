package actionset

import (
	"context"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/rules"
)

// A restore from a kept snapshot holds on to the data that it has replaced. The workload may be ready only after the restore has ended.

// longestReplacedPoll bounds the pause between two looks at a workload that stays unready.
const longestReplacedPoll = 10 * time.Minute

func hasReplacedData(set *v1alpha1.ActionSet) bool {
	return set.Status.State == v1alpha1.StateComplete && set.DeletionTimestamp.IsZero() &&
		slices.ContainsFunc(set.Status.Actions, func(a v1alpha1.ActionStatus) bool { return len(a.Replaced) > 0 })
}

func (f *facts) hasReplacedData() bool { return hasReplacedData(f.Set) }

func dropReplaced(ctx context.Context, f *facts) (rules.Outcome, error) {
	for _, a := range f.actions() {
		switch move, err := a.DropReplaced(ctx); {
		case err != nil && !errs.IsPermanent(err):
			return rules.Outcome{}, err
		case move.Do != nil:
			return rules.Outcome{Acted: true}, move.Do(ctx)
		case move.Note != nil:
			move.Note()
			return rules.Acted()
		}
	}
	pause := f.Now.Sub(metatime.Time(f.status.EndTime)) / 4
	return rules.Outcome{Until: f.Now.Add(min(max(pause, time.Second), longestReplacedPoll))}, nil
}
