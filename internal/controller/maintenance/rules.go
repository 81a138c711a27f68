package maintenance

import (
	"context"
	"fmt"
	"slices"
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

type rule = rules.Rule[*facts]

func (c controller) rules() rules.List[*facts] {
	return rules.List[*facts]{
		// What has changed.
		{Name: "ListPlaces", When: (*facts).misplaced, Do: listPlaces},
		{Name: "DropDuties", When: (*facts).hasSpare, Do: dropDuties},
		childrun.TrimRule(c.Env, (*facts).surplus),

		// The one run.
		{Name: "NoteEnd", When: (*facts).runFinished, Do: noteEnd},
		{Name: "NoteDeletedRun", When: (*facts).runDeleted, Do: noteDeleted},
		{Name: "NoteCreation", When: (*facts).runUnrecorded, Do: noteCreation},
		{Name: "WithdrawRun", When: (*facts).outdated, Do: withdraw},
		{Name: "LaunchRun", When: (*facts).needsCreate, Do: c.launch},
		{Name: "AwaitRun", When: (*facts).busy, Do: awaitRun},

		// Which places are one repository.
		{Name: "AbandonRound", When: (*facts).roundTooOld, Do: abandonRound},
		{Name: "ConcludeRound", When: (*facts).roundOver, Do: concludeRound},
		{Name: "NameStep", When: (*facts).inRound, Do: nameStep},
		{Name: "BeginRound", When: (*facts).unsettled, Do: beginRound},

		// Prune and check.
		{Name: "AssignDuties", When: (*facts).hasUnserved, Do: assignDuties},
		forDuty("Retime", (*facts).mistimed, retime),
		forDuty("NoteNoHost", (*facts).hostless, noteHostless),
		forDuty("NameRun", (*facts).due, nameDuty),
		{Name: "AwaitDueTime", When: func(*facts) bool { return true }, Do: awaitDueTime},
	}
}

// forDuty makes a rule that notes something about the first duty that meets the condition.
func forDuty(name string, when func(*facts, duty) bool, do func(*facts, duty)) rule {
	first := func(f *facts) (duty, bool) {
		duties := f.duties()
		if i := slices.IndexFunc(duties, func(d duty) bool { return when(f, d) }); i >= 0 {
			return duties[i], true
		}
		return duty{}, false
	}
	return rule{
		Name: name,
		When: func(f *facts) bool { _, found := first(f); return found },
		Do: func(_ context.Context, f *facts) (rules.Outcome, error) {
			d, _ := first(f)
			do(f, d)
			return rules.Acted()
		},
	}
}

// name records the intent. Nobody can guess the name, and so put a run of their own in its place.
func (f *facts) name(task repostate.Task, h host, due time.Time) {
	f.ledger.Run = &repostate.Run{
		Task: task, Endpoint: h.place(), Host: h.key(), Due: due,
		Namespace: h.repository.Namespace, Name: childrun.Name(fmt.Sprintf("%s-%.8s", task, f.id), f.now, rand.String(5)),
	}
}

func (f *facts) end(failure *v1alpha1.Failure) {
	run := f.ledger.Run
	switch f.ledger.Run = nil; {
	case run.Task != repostate.Identify:
		f.settle(run, failure)
	case failure != nil:
		f.dropOut(run.Endpoint)
	default:
		f.ledger.Round.Advance(strings.Split(f.run.Status.Actions[0].Phases[0].Output[protocol.OutputSeen], ","))
	}
}

func noteEnd(_ context.Context, f *facts) (rules.Outcome, error) {
	var failure *v1alpha1.Failure
	if cause := f.run.Status.Error; cause != nil {
		failure = &v1alpha1.Failure{Reason: cause.Reason, Message: fmt.Sprintf("%s/%s: %s", f.run.Namespace, f.run.Name, cause.Message)}
	}
	f.end(failure)
	return rules.Acted()
}

func noteDeleted(_ context.Context, f *facts) (rules.Outcome, error) {
	f.end(loop.Failure(errs.New(errs.Interrupted, "%s %s", f.child().Key, childrun.DeletedMessage)))
	return rules.Acted()
}

func noteCreation(_ context.Context, f *facts) (rules.Outcome, error) {
	f.ledger.Run.Created = true
	return rules.Acted()
}

func awaitRun(_ context.Context, f *facts) (rules.Outcome, error) {
	return childrun.Await(f.ledger.Run.Name)
}

func withdraw(_ context.Context, f *facts) (rules.Outcome, error) {
	f.ledger.Run = nil
	return rules.Acted()
}

func (c controller) launch(ctx context.Context, f *facts) (rules.Outcome, error) {
	request := runqueue.Request{Waiter: waiter(f.id), Due: f.ledger.Run.Due, Locks: f.claims}
	outcome, err := childrun.CreateQueued(ctx, c.Env, c.slots, request, f.actionSet())
	if errs.IsPermanent(err) {
		f.end(loop.Failure(err))
		return rules.Acted()
	}
	f.ledger.Run.Created = outcome.Acted
	return outcome, err
}

func (f *facts) actionSet() *v1alpha1.ActionSet {
	run := f.ledger.Run
	h, _ := f.runHost()
	set := run.Task.Set(h.repository.Name, nil)
	if set.Spec.ServiceAccountName = h.repository.Spec.ServiceAccountName; h.schedule != nil {
		set = run.Task.SetLike(h.schedule, nil)
	}
	set.Namespace, set.Name, set.Labels[v1alpha1.LabelRepositoryID] = run.Namespace, run.Name, f.id
	if run.Task != repostate.Identify {
		set.Labels[v1alpha1.LabelScope], set.Spec.Timeout = v1alpha1.ScopeGlobal, f.settings.Timeout
		return set
	}
	round := f.ledger.Round
	if set.Spec.Timeout, set.Spec.Actions[0].Options = identifyTimeout, map[string]string{"round": round.Token}; round.Steps[0].Write {
		set.Spec.Actions[0].Options["mark"] = round.Mark(run.Endpoint)
	}
	return set
}
