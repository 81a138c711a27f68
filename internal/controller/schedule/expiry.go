package schedule

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/expiry"
	"belay.dev/belay/internal/reconcile/loop"
)

const (
	firstDeleteRetry   = 10 * time.Minute
	longestDeleteRetry = 24 * time.Hour
	// blockedPoll is how often a blocked deletion is reconsidered. Neither an edited Blueprint nor a finished restore is watched.
	blockedPoll = time.Minute
)

const hasArtifacts = "hasArtifacts"

var artifactIndex = loop.IndexBy(hasArtifacts, func(set *v1alpha1.ActionSet) []string {
	if len(expiry.ArtifactsInUse(set)) > 0 {
		return []string{hasArtifacts}
	}
	return nil
})

// expiryFacts are the input of the rules that remove expired runs which have no backup record. The runs are removed one at a time: first
// the data, and then the ActionSet. No name is stored in status beforehand, because the name of a delete attempt follows from its run,
// and the attempt is kept as long as the run.
type expiryFacts struct {
	*facts
	// runs are oldest first.
	runs, expired []*expiry.Run
	// digest is a hash of the retention rules. It is empty if there are no rules.
	digest string
	// refusal is set if the API server has refused the delete attempt of this reconcile.
	refusal *errs.Error
}

func (c controller) gatherExpiry(ctx context.Context, f *facts) (*expiryFacts, error) {
	e := &expiryFacts{facts: f}
	spec := &f.schedule.Spec
	if spec.Retention.HasRule() {
		given, _ := json.Marshal(spec.Retention)
		e.digest = fmt.Sprintf("%.6x", sha256.Sum256(append(given, spec.TimeZone...)))
	}
	e.runs, _ = expiry.Judge(f.schedule, f.sets, f.now) // the lanes report an invalid spec
	e.expired = slices.DeleteFunc(slices.Clone(e.runs), func(run *expiry.Run) bool { return !run.Expired() })
	if len(e.expired) == 0 {
		return e, nil
	}
	others, err := c.History(ctx, client.InNamespace(f.schedule.Namespace), client.MatchingFields{hasArtifacts: hasArtifacts})
	if err != nil {
		return nil, err
	}
	return e, expiry.Protect(ctx, c.Cache, e.runs, others)
}

func first(runs []*expiry.Run, is func(*expiry.Run) bool) *expiry.Run {
	if i := slices.IndexFunc(runs, is); i >= 0 {
		return runs[i]
	}
	return nil
}

func (e *expiryFacts) retentionChanged() bool { return e.status.Delete.Rules != e.digest }

func (e *expiryFacts) deleted() *expiry.Run { return first(e.runs, (*expiry.Run).Deleted) }

func (e *expiryFacts) replaced() *expiry.Run {
	return first(e.expired, func(run *expiry.Run) bool { return run.Replaced })
}

// halted reports whether no deletion may start. Changed retention rules wait for the next successful run, which leaves time to review
// them.
func (e *expiryFacts) halted() bool {
	succeededSinceChange := metatime.Time(e.status.LastSuccess).After(metatime.Time(e.status.Delete.RulesFollow))
	deleting := slices.ContainsFunc(e.sets, func(set v1alpha1.ActionSet) bool {
		return set.Labels[v1alpha1.LabelDeletes] != "" && !set.Status.State.Finished()
	})
	return e.invalid != nil || e.suspended() || e.dormant || !succeededSinceChange || deleting
}

func (e *expiryFacts) due() *expiry.Run {
	return first(e.expired, func(run *expiry.Run) bool { return run.Hold == nil && !e.now.Before(deleteTime(run)) })
}

// deleteTime returns when the next delete attempt may start. It is zero for the first attempt.
func deleteTime(run *expiry.Run) time.Time {
	if run.Deletion == nil {
		return time.Time{}
	}
	return expiry.EndOf(run.Deletion).Add(loop.Backoff(firstDeleteRetry, int(run.Attempts)-1, longestDeleteRetry))
}

// mustKeep exempts a delete attempt from the history limit. If it were deleted, the same attempt would be made again.
func (e *expiryFacts) mustKeep(set *v1alpha1.ActionSet) bool {
	return set.Labels[v1alpha1.LabelDeletes] != "" &&
		(e.invalid != nil || slices.ContainsFunc(e.runs, func(run *expiry.Run) bool { return run.Deletion == set }))
}

// problem returns why the oldest run that should have been removed still exists, or nil.
func (e *expiryFacts) problem() *errs.Error {
	for _, run := range e.expired {
		switch attempt := run.Deletion; {
		case run.Deleted() || run.Replaced:
		case run.Hold != nil && run.Hold.Reason != errs.InUse:
			return errs.New(run.Hold.Reason, "%s has expired, and stays: %s", run.Name, run.Hold.Message)
		case attempt != nil && attempt.Status.State == v1alpha1.StateFailed && attempt.Status.Error != nil:
			return errs.New(errs.Reason(attempt.Status.Error.Reason), "%s has expired, and stays: %s failed: %s",
				run.Name, attempt.Name, attempt.Status.Error.Message)
		}
	}
	return e.refusal
}
