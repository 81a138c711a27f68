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
	// holdPoll finds an edited Blueprint or a finished restore, neither of which is watched.
	holdPoll = time.Minute
)

const claimsArtifacts = "claimsArtifacts"

var artifactIndex = loop.Index{Of: &v1alpha1.ActionSet{}, Name: claimsArtifacts, Keys: func(object client.Object) []string {
	if set, _ := object.(*v1alpha1.ActionSet); len(expiry.Claimed(set)) > 0 {
		return []string{claimsArtifacts}
	}
	return nil
}}

// sweep removes, one at a time, the expired runs that have no backup record: first the data, then the ActionSet.
// It needs no intent in status, since an attempt's name follows from its run, and it is kept for as long as that.
type sweep struct {
	*facts
	// runs are oldest first.
	runs, expired []*expiry.Run
	// digest is that of the rules, and empty with none.
	digest string
	// refusal is the API server's answer to this pass's attempt.
	refusal *errs.Error
}

func (c controller) gatherSweep(ctx context.Context, f *facts) (*sweep, error) {
	s, spec := &sweep{facts: f}, &f.schedule.Spec
	if spec.Retention.HasRule() {
		given, _ := json.Marshal(spec.Retention)
		s.digest = fmt.Sprintf("%.6x", sha256.Sum256(append(given, spec.TimeZone...)))
	}
	s.runs, _ = expiry.Judge(f.schedule, f.sets, f.now) // the lanes report what is not valid
	if s.expired = slices.DeleteFunc(slices.Clone(s.runs), func(run *expiry.Run) bool { return !run.Expired() }); len(s.expired) == 0 {
		return s, nil
	}
	others, err := c.History(ctx, client.InNamespace(f.schedule.Namespace), client.MatchingFields{claimsArtifacts: claimsArtifacts})
	if err != nil {
		return nil, err
	}
	return s, expiry.Protect(ctx, c.Cache, s.runs, others)
}

func first(runs []*expiry.Run, is func(*expiry.Run) bool) *expiry.Run {
	if i := slices.IndexFunc(runs, is); i >= 0 {
		return runs[i]
	}
	return nil
}

func (s *sweep) edited() bool { return s.status.Delete.Rules != s.digest }

func (s *sweep) deleted() *expiry.Run { return first(s.runs, (*expiry.Run).Deleted) }

func (s *sweep) replaced() *expiry.Run {
	return first(s.expired, func(run *expiry.Run) bool { return run.Replaced })
}

// halted has new rules wait for the next good run, which leaves time to look at them.
func (s *sweep) halted() bool {
	return s.invalid != nil || s.suspended() || s.dormant || !metatime.Time(s.status.LastSuccess).After(metatime.Time(s.status.Delete.RulesFollow)) ||
		slices.ContainsFunc(s.sets, func(set v1alpha1.ActionSet) bool {
			return set.Labels[v1alpha1.LabelDeletes] != "" && !set.Status.State.Finished()
		})
}

func (s *sweep) due() *expiry.Run {
	return first(s.expired, func(run *expiry.Run) bool { return run.Hold == nil && !s.now.Before(deleteTime(run)) })
}

// deleteTime is zero for the first attempt.
func deleteTime(run *expiry.Run) time.Time {
	if run.Deletion == nil {
		return time.Time{}
	}
	return expiry.EndOf(run.Deletion).Add(loop.Backoff(firstDeleteRetry, int(run.Attempts)-1, longestDeleteRetry))
}

// restsOn keeps an attempt out of the history limit: without it, the same would be made again.
func (s *sweep) restsOn(set *v1alpha1.ActionSet) bool {
	return set.Labels[v1alpha1.LabelDeletes] != "" && (s.invalid != nil || slices.ContainsFunc(s.runs, func(run *expiry.Run) bool { return run.Deletion == set }))
}

// trouble is why the oldest run that should be gone is not.
func (s *sweep) trouble() *errs.Error {
	for _, run := range s.expired {
		switch attempt := run.Deletion; {
		case run.Deleted() || run.Replaced:
		case run.Hold != nil && run.Hold.Reason != errs.InUse:
			return errs.New(run.Hold.Reason, "%s has expired, and stays: %s", run.Name, run.Hold.Message)
		case attempt != nil && attempt.Status.State == v1alpha1.StateFailed && attempt.Status.Error != nil:
			return errs.New(errs.Reason(attempt.Status.Error.Reason), "%s has expired, and stays: %s failed: %s", run.Name, attempt.Name, attempt.Status.Error.Message)
		}
	}
	return s.refusal
}
