package schedule

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/expiry"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/childrun"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/reconcile/runqueue"
)

func (c controller) expiryRules() rules.List[*expiryFacts] {
	return rules.List[*expiryFacts]{
		{Name: "NoteRetention", When: (*expiryFacts).retentionChanged, Do: rules.Record(recordRetention)},
		rules.About("DropDeletedRun", (*expiryFacts).deleted, c.drop),
		{Name: "Rest", When: (*expiryFacts).halted, Do: rules.Rest[*expiryFacts]},
		rules.About("DropReplacedRun", (*expiryFacts).replaced, c.drop),
		rules.About("LaunchDelete", (*expiryFacts).due, c.launchDelete),
		{Name: "AwaitDelete", When: rules.Always[*expiryFacts], Do: awaitDelete},
	}
}

func recordRetention(e *expiryFacts) {
	e.status.Delete = v1alpha1.Deletion{Rules: e.digest}
	if e.digest != "" {
		e.status.Delete.RulesFollow = metatime.Second(e.main().newestSuccess())
	}
}

func (c controller) drop(ctx context.Context, _ *expiryFacts, run *expiry.Run) (rules.Outcome, error) {
	return c.Trim(ctx, run.ActionSet)
}

func awaitDelete(_ context.Context, e *expiryFacts) (outcome rules.Outcome, _ error) {
	for _, run := range e.expired {
		next := deleteTime(run)
		if run.Hold != nil {
			next = e.now.Add(blockedPoll)
		}
		outcome.Until = rules.Sooner(outcome.Until, next)
	}
	return outcome, nil
}

func (c controller) launchDelete(ctx context.Context, e *expiryFacts, run *expiry.Run) (rules.Outcome, error) {
	// The cache may be stale, and it keeps only some fields of a finished ActionSet.
	schedule, whole := &v1alpha1.Schedule{}, &v1alpha1.ActionSet{}
	if err := c.Client.Get(ctx, e.key(), schedule); err != nil {
		return rules.Outcome{}, err
	}
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(run), whole); err != nil {
		return rules.Outcome{}, err
	}
	if schedule.UID != e.schedule.UID || schedule.Generation != e.schedule.Generation || whole.UID != run.UID || !whole.DeletionTimestamp.IsZero() {
		return rules.Outcome{}, nil // the watch event causes another reconcile
	}
	set := e.deleteSet(whole, run.Attempts+1)
	request := runqueue.Request{Waiter: waiter(e.key(), repostate.Delete), Due: metatime.Time(e.status.LastSuccess)}
	outcome, err := childrun.CreateQueued(ctx, c.Env, c.queue, request, set)
	if apierrors.IsAlreadyExists(err) {
		err = c.explainNameConflict(ctx, set, err)
	}
	if errs.IsPermanent(err) {
		e.refusal = errs.New(errs.From(err).Reason, "%s has expired, and stays, since it cannot be deleted: %v", run.Name, err)
		return rules.Outcome{Until: e.now.Add(firstDeleteRetry)}, nil
	}
	return outcome, err
}

// explainNameConflict distinguishes an attempt that the cache has yet to see from an unrelated ActionSet with the same name.
func (c controller) explainNameConflict(ctx context.Context, wanted *v1alpha1.ActionSet, exists error) error {
	found := &v1alpha1.ActionSet{}
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(wanted), found); err != nil {
		return err
	}
	if labels.SelectorFromValidatedSet(wanted.Labels).Matches(labels.Set(found.Labels)) {
		return exists
	}
	return errs.New(errs.InUse, "the ActionSet %s has the name of the next attempt, but not the Schedule's labels; delete that ActionSet", found.Name)
}

// deleteSet builds an ActionSet that calls the delete action as `belay run delete --from` would, with the Schedule's ServiceAccount and
// timeouts.
func (e *expiryFacts) deleteSet(run *v1alpha1.ActionSet, attempt int32) *v1alpha1.ActionSet {
	set := e.mainSet()
	call := *run.Call(0)
	call.Name = string(repostate.Delete)
	call.Artifacts = run.Status.Actions[0].Artifacts
	call.Repository, call.Backup, call.Purpose, call.Restore = "", "", "", nil
	set.Spec.Actions[0] = call
	if set.Spec.Local != nil && run.Spec.Local != nil {
		set.Spec.Local.WorkingDir = run.Spec.Local.WorkingDir // an artifact may be a relative path
	}
	set.Namespace, set.Name = run.Namespace, e.setName(repostate.Delete, run.Status.StartTime.Time, run.UID, attempt)
	set.Labels = map[string]string{
		v1alpha1.LabelSchedule: e.schedule.Name, v1alpha1.LabelMaintenance: string(repostate.Delete),
		v1alpha1.LabelDeletes: string(run.UID), v1alpha1.LabelAttempt: fmt.Sprint(attempt),
	}
	return set
}
