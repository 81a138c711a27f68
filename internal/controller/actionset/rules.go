package actionset

import (
	"context"
	"slices"

	"belay.dev/belay/internal/reconcile/rules"
)

type rule = rules.Rule[*facts]

// rules is the controller's policy. The first rule whose condition holds is run, so the order of the groups matters too.
// A rule with Notes only records something in status. Before any other rule runs, status is stored.
func (c controller) rules() rules.List[*facts] {
	return slices.Concat(c.finishedRules(), c.pickupRules(), c.stopRules(), c.subJobRules(), c.driverRules(), c.advanceRules())
}

// finishedRules handle a set that has nothing to run: it has finished, or is the imported record of another operator's run.
func (c controller) finishedRules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "ReleaseGates", When: (*facts).locksNeedRelease, Do: c.releaseLocks},
		{Name: "KeepHold", When: (*facts).deletionHeld, Do: keepHold, Notes: true},
		{Name: "Remove", When: (*facts).removable, Do: c.remove},
		{Name: "DropReplaced", When: (*facts).hasReplacedData, Do: dropReplaced},
		{Name: "Rest", When: (*facts).finished, Do: rules.Rest[*facts], Notes: true},
		{Name: "Recall", When: (*facts).imported, Do: importStatus, Notes: true},
	}
}

// pickupRules take a new set to the point where it holds its locks. Waiting here costs none of its timeout.
func (c controller) pickupRules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "Guard", When: (*facts).lacksFinalizer, Do: c.addFinalizer},
		{Name: "Refuse", When: (*facts).refused, Do: refuse, Notes: true},
		{Name: "AwaitDependency", When: (*facts).lacksDependency, Do: awaitDependency, Notes: true},
		{Name: "Plan", When: (*facts).unplanned, Do: c.plan},
		{Name: "AwaitRepository", When: (*facts).repositoryUnopened, Do: awaitRepository, Notes: true},
		{Name: "NameGates", When: (*facts).locksUnlisted, Do: listLocks, Notes: true},
		{Name: "EvictClaim", When: (*facts).blockedByDeletedSet, Do: c.evict},
		{Name: "AwaitGates", When: (*facts).blocked, Do: c.awaitLocks},
		{Name: "PickUp", When: (*facts).waiting, Do: c.pickUp},
	}
}

// stopRules deal with steps that have ended, have to end, or may not go on as they are. They come before anything is started.
func (c controller) stopRules() rules.List[*facts] {
	return rules.List[*facts]{
		statusOnly(forStep("NoteDisturbance", step.disturbed, recordDisturbance)),
		statusOnly(forStep("AbandonWorker", step.workerUnreachable, abandon)),
		forStep("WidenHold", step.needsMoreLocks, c.lockMore),
		forStep("CollectResult", step.ended, c.collect),
		forStep("KillOverdueWorker", step.overdue, c.kill),
		forStep("StopWorker", step.mustStop, c.stop),
		statusOnly(forStep("Halt", step.mustNotStart, halt)),
	}
}

// subJobRules take and release the locks and the Lease that a Driver's sub-jobs need.
func (c controller) subJobRules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "ReleaseLease", When: (*facts).leaseUnneeded, Do: c.releaseLease},
		statusOnly(forStep("RequeueTurn", step.leaseStale, requeueSubJob)),
		forStep("AdmitTurn", step.subJobMayStart, c.admitSubJob),
		{Name: "UpdateClaims", When: (*facts).lockRequestsOutdated, Do: c.updateLockRequests},
	}
}

// driverRules make the move that a Driver has asked for.
func (c controller) driverRules() rules.List[*facts] {
	return rules.List[*facts]{
		statusOnly(forStep("FailMove", step.driverFailed, c.failMove)),
		statusOnly(forStep("NoteMove", step.mustRecord, recordMove)),
		forStep("MakeMove", step.mustAct, c.makeMove),
		statusOnly(forStep("Arrive", step.driverDone, completeDriver)),
	}
}

// advanceRules start what comes next, and end the actions and the set. With nothing else to do, they report progress.
func (c controller) advanceRules() rules.List[*facts] {
	return rules.List[*facts]{
		forStep("LaunchWorker", step.unlaunched, c.launch),
		statusOnly(forStep("BeginStep", step.due, c.begin)),
		{Name: "ConcludeAction", When: (*facts).actionOutOfSteps, Do: c.conclude, Notes: true},
		{Name: "Finish", When: (*facts).noStepsLeft, Do: finish, Notes: true},
		{Name: "Follow", When: func(*facts) bool { return true }, Do: follow, Notes: true},
	}
}

// forStep makes a rule that acts on the first action whose current step meets the condition.
func forStep(name string, when func(step) bool, do func(context.Context, step) error) rule {
	return rule{
		Name: name,
		When: func(f *facts) bool { return slices.ContainsFunc(f.steps, when) },
		Do: func(ctx context.Context, f *facts) (rules.Outcome, error) {
			return rules.Outcome{Acted: true}, do(ctx, f.steps[slices.IndexFunc(f.steps, when)])
		},
	}
}

func statusOnly(r rule) rule {
	r.Notes = true
	return r
}
