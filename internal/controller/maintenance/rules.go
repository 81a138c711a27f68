package maintenance

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/childrun"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/reconcile/runqueue"
)

const identifyTimeout = "10m"

func (c controller) rules() rules.List[*facts] {
	return rules.List[*facts]{
		// Bring the state up to date with the Repositories and Schedules.
		{Name: "ListPlaces", When: (*facts).endpointsChanged, Do: rules.Record(updateEndpoints)},
		{Name: "DropDuties", When: (*facts).hasUnusedTasks, Do: rules.Record(dropTasks)},
		childrun.TrimRule(c.Env, (*facts).overHistoryLimit),

		// Create and follow the current run. There is at most one.
		{Name: "NoteEnd", When: (*facts).runFinished, Do: rules.Record(recordEnd)},
		{Name: "NoteDeletedRun", When: (*facts).runDeleted, Do: rules.Record(recordDeletedRun)},
		{Name: "NoteCreation", When: (*facts).runUnrecorded, Do: rules.Record(recordCreation)},
		{Name: "WithdrawRun", When: (*facts).runObsolete, Do: rules.Record(withdraw)},
		{Name: "LaunchRun", When: (*facts).needsCreate, Do: c.launch},
		{Name: "AwaitRun", When: (*facts).busy, Do: awaitRun},

		// Find out which endpoints lead to the same physical repository.
		{Name: "AbandonRound", When: (*facts).roundTooOld, Do: rules.Record(abandonRound)},
		{Name: "ConcludeRound", When: (*facts).roundOver, Do: rules.Record(concludeRound)},
		{Name: "NameStep", When: (*facts).inRound, Do: rules.Record(nameStep)},
		{Name: "BeginRound", When: (*facts).needsRound, Do: rules.Record(beginRound)},

		// Prune and check.
		{Name: "AssignDuties", When: (*facts).lacksTasks, Do: rules.Record(assignTasks)},
		forTask("Retime", (*facts).scheduleChanged, applyScheduleChange),
		forTask("NoteNoHost", (*facts).lacksHost, recordNoHost),
		forTask("NameRun", (*facts).due, nameRun),
		{Name: "AwaitDueTime", When: rules.Always[*facts], Do: awaitDueTime},
	}
}

// forTask returns a rule that changes the state for the first task that meets the condition.
func forTask(name string, when func(*facts, scheduledTask) bool, do func(*facts, scheduledTask)) rules.Rule[*facts] {
	first := func(f *facts) *scheduledTask {
		for _, t := range f.scheduledTasks() {
			if when(f, t) {
				return &t
			}
		}
		return nil
	}
	return rules.About(name, first, func(_ context.Context, f *facts, t *scheduledTask) (rules.Outcome, error) {
		do(f, *t)
		return rules.Acted()
	})
}

// nameChild stores the name of the next run before it is created. The name is random, so that nobody can substitute an ActionSet of
// their own.
func (f *facts) nameChild(task repostate.Task, h host, due time.Time) {
	f.state.Run = &repostate.Run{
		Task: task, Endpoint: h.endpoint(), Host: h.key(), Due: due,
		Namespace: h.repository.Namespace, Name: childrun.Name(fmt.Sprintf("%s-%.8s", task, f.id), f.now, rand.String(5)),
	}
}

func (f *facts) endRun(failure *v1alpha1.Failure) {
	run := f.state.Run
	f.state.Run = nil
	switch {
	case run.Task != repostate.Identify:
		f.recordResult(run, failure)
	case failure != nil:
		f.dropOut(run.Endpoint)
	default:
		f.state.Round.Advance(strings.Split(f.run.Status.Actions[0].Phases[0].Output[protocol.OutputSeen], ","))
	}
}

func recordEnd(f *facts) {
	var failure *v1alpha1.Failure
	if cause := f.run.Status.Error; cause != nil {
		failure = &v1alpha1.Failure{Reason: cause.Reason, Message: fmt.Sprintf("%s/%s: %s", f.run.Namespace, f.run.Name, cause.Message)}
	}
	f.endRun(failure)
}

func recordDeletedRun(f *facts) {
	f.endRun(loop.Failure(errs.New(errs.Interrupted, "%s %s", f.child().Key, childrun.DeletedMessage)))
}

func recordCreation(f *facts) { f.state.Run.Created = true }

func awaitRun(_ context.Context, f *facts) (rules.Outcome, error) {
	return childrun.Await(f.state.Run.Name)
}

func withdraw(f *facts) { f.state.Run = nil }

func (c controller) launch(ctx context.Context, f *facts) (rules.Outcome, error) {
	request := runqueue.Request{Waiter: waiter(f.id), Due: f.state.Run.Due, Locks: f.locks}
	outcome, err := childrun.CreateQueued(ctx, c.Env, c.queue, request, f.actionSet())
	if errs.IsPermanent(err) {
		f.endRun(loop.Failure(err))
		return rules.Acted()
	}
	f.state.Run.Created = outcome.Acted
	return outcome, err
}

func (f *facts) actionSet() *v1alpha1.ActionSet {
	run := f.state.Run
	h, _ := f.runHost()
	set := run.Task.Set(h.repository.Name, nil)
	set.Spec.ServiceAccountName = h.repository.Spec.ServiceAccountName
	if h.schedule != nil {
		set = run.Task.SetLike(h.schedule, nil)
	}
	set.Namespace = run.Namespace
	set.Name = run.Name
	set.Labels[v1alpha1.LabelRepositoryID] = f.id
	if run.Task != repostate.Identify {
		set.Labels[v1alpha1.LabelScope] = v1alpha1.ScopeGlobal
		set.Spec.Timeout = f.settings.Timeout
		return set
	}
	round := f.state.Round
	set.Spec.Timeout = identifyTimeout
	set.Spec.Actions[0].Options = map[string]string{"round": round.Token}
	if round.Steps[0].Write {
		set.Spec.Actions[0].Options["mark"] = round.Mark(run.Endpoint)
	}
	return set
}
