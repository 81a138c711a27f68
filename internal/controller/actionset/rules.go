package actionset

import (
	"context"
	"slices"

	"belay.dev/belay/internal/reconcile/rules"
)

type rule = rules.Rule[*facts]

func (c controller) rules() rules.List[*facts] {
	return rules.List[*facts]{
		// After the end.
		{Name: "ReleaseGates", When: (*facts).gatesUnsettled, Do: c.releaseGates},
		{Name: "Remove", When: (*facts).removable, Do: c.remove},
		{Name: "Rest", When: (*facts).finished, Do: rules.Rest[*facts], Notes: true},

		{Name: "Recall", When: (*facts).historic, Do: recall, Notes: true},

		// Before pickup, where waiting costs nothing.
		{Name: "Guard", When: (*facts).unguarded, Do: c.guard},
		{Name: "Refuse", When: (*facts).refused, Do: refuse, Notes: true},
		{Name: "AwaitDependency", When: (*facts).lacksDependency, Do: awaitDependency, Notes: true},
		{Name: "Plan", When: (*facts).unplanned, Do: c.plan},
		{Name: "AwaitRepository", When: (*facts).repositoryUnopened, Do: awaitRepository, Notes: true},
		{Name: "NameGates", When: (*facts).gatesUnnamed, Do: nameGates, Notes: true},
		{Name: "EvictClaim", When: (*facts).blockedByGhost, Do: c.evict},
		{Name: "AwaitGates", When: (*facts).blocked, Do: c.awaitGates},
		{Name: "PickUp", When: (*facts).waiting, Do: c.pickUp},

		// At work.
		noting(forStep("NoteDisturbance", step.disturbed, noteDisturbance)),
		noting(forStep("AbandonWorker", step.beyondReach, abandon)),
		forStep("WidenHold", step.narrow, c.widen),
		forStep("CollectResult", step.ended, c.collect),
		forStep("KillOverdueWorker", step.overdue, c.kill),
		forStep("StopWorker", step.mustStop, c.stop),
		noting(forStep("Halt", step.mustNotStart, halt)),
		{Name: "ReleaseLease", When: (*facts).leaseSpent, Do: c.releaseLease},
		noting(forStep("RequeueTurn", step.leaseStale, requeue)),
		forStep("AdmitTurn", step.admitted, c.admit),
		{Name: "UpdateClaims", When: (*facts).claimsOutdated, Do: c.updateClaims},
		noting(forStep("FailMove", step.misfired, c.failMove)),
		noting(forStep("NoteMove", step.mustNote, noteMove)),
		forStep("MakeMove", step.mustAct, c.makeMove),
		noting(forStep("Arrive", step.arrived, arrive)),
		forStep("LaunchWorker", step.unlaunched, c.launch),
		noting(forStep("BeginStep", step.due, c.begin)),
		{Name: "ConcludeAction", When: (*facts).actionOutOfSteps, Do: c.conclude, Notes: true},
		{Name: "Finish", When: (*facts).outOfActions, Do: finish, Notes: true},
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

func noting(r rule) rule {
	r.Notes = true
	return r
}
