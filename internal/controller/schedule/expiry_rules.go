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
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/reconcile/runqueue"
)

func (c controller) sweepRules() rules.List[*sweep] {
	forRun := func(name string, among func(*sweep) *expiry.Run, do func(context.Context, *sweep, *expiry.Run) (rules.Outcome, error)) rules.Rule[*sweep] {
		return rules.Rule[*sweep]{
			Name: name, When: func(s *sweep) bool { return among(s) != nil },
			Do: func(ctx context.Context, s *sweep) (rules.Outcome, error) { return do(ctx, s, among(s)) },
		}
	}
	return rules.List[*sweep]{
		{Name: "NoteRetention", When: (*sweep).edited, Do: noteRetention},
		forRun("DropDeletedRun", (*sweep).deleted, c.drop),
		{Name: "Rest", When: (*sweep).halted, Do: rules.Rest[*sweep]},
		forRun("DropReplacedRun", (*sweep).replaced, c.drop),
		forRun("LaunchDelete", (*sweep).due, c.launchDelete),
		{Name: "AwaitDelete", When: func(*sweep) bool { return true }, Do: awaitDelete},
	}
}

func noteRetention(_ context.Context, s *sweep) (rules.Outcome, error) {
	if s.status.Delete = (v1alpha1.Deletion{Rules: s.digest}); s.digest != "" {
		s.status.Delete.RulesFollow = metatime.Second(s.main().newestSuccess())
	}
	return rules.Acted()
}

func (c controller) drop(ctx context.Context, _ *sweep, run *expiry.Run) (rules.Outcome, error) {
	return c.Trim(ctx, run.ActionSet)
}

func awaitDelete(_ context.Context, s *sweep) (outcome rules.Outcome, _ error) {
	for _, run := range s.expired {
		next := deleteTime(run)
		if run.Hold != nil {
			next = s.now.Add(holdPoll)
		}
		outcome.Until = rules.Sooner(outcome.Until, next)
	}
	return outcome, nil
}

func (c controller) launchDelete(ctx context.Context, s *sweep, run *expiry.Run) (rules.Outcome, error) {
	// The cache may be behind, and it has only a part of a finished run.
	schedule, whole := &v1alpha1.Schedule{}, &v1alpha1.ActionSet{}
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(s.schedule), schedule); err != nil {
		return rules.Outcome{}, err
	}
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(run), whole); err != nil {
		return rules.Outcome{}, err
	}
	if schedule.UID != s.schedule.UID || schedule.Generation != s.schedule.Generation || whole.UID != run.UID || !whole.DeletionTimestamp.IsZero() {
		return rules.Outcome{}, nil // the news starts another pass
	}
	set := s.deleteSet(whole, run.Attempts+1)
	request := runqueue.Request{Waiter: waiter(loop.Request(set.Namespace, schedule.Name), repostate.Delete), Due: metatime.Time(s.status.LastSuccess)}
	outcome, err := childrun.CreateQueued(ctx, c.Env, c.slots, request, set)
	if apierrors.IsAlreadyExists(err) {
		err = c.explainNamesake(ctx, set, err)
	}
	if errs.IsPermanent(err) {
		s.refusal = errs.New(errs.From(err).Reason, "%s has expired, and stays, since it cannot be deleted: %v", run.Name, err)
		return rules.Outcome{Until: s.now.Add(firstDeleteRetry)}, nil
	}
	return outcome, err
}

// explainNamesake tells an attempt that the cache has yet to see from an ActionSet that will always be in its way.
func (c controller) explainNamesake(ctx context.Context, wanted *v1alpha1.ActionSet, exists error) error {
	found := &v1alpha1.ActionSet{}
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(wanted), found); err != nil {
		return err
	}
	if labels.SelectorFromValidatedSet(wanted.Labels).Matches(labels.Set(found.Labels)) {
		return exists
	}
	return errs.New(errs.InUse, "the ActionSet %s has the name of the next attempt, but not the Schedule's labels; delete that ActionSet", found.Name)
}

// deleteSet calls the delete action as `belay run delete --from` would, with the Schedule's account and budgets.
func (s *sweep) deleteSet(run *v1alpha1.ActionSet, attempt int32) *v1alpha1.ActionSet {
	set, call := s.mainSet(), *run.Call(0)
	call.Name, call.Artifacts = string(repostate.Delete), run.Status.Actions[0].Artifacts
	call.Repository, call.Backup, call.Purpose, call.Restore = "", "", "", nil
	if set.Spec.Actions[0] = call; set.Spec.Local != nil && run.Spec.Local != nil {
		set.Spec.Local.WorkingDir = run.Spec.Local.WorkingDir // an artifact may be a relative path
	}
	set.Namespace, set.Name = run.Namespace, s.setName(repostate.Delete, run.Status.StartTime.Time, run.UID, attempt)
	set.Labels = map[string]string{
		v1alpha1.LabelSchedule: s.schedule.Name, v1alpha1.LabelMaintenance: string(repostate.Delete),
		v1alpha1.LabelDeletes: string(run.UID), v1alpha1.LabelAttempt: fmt.Sprint(attempt),
	}
	return set
}
