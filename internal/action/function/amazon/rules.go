package amazon

import (
	"cmp"
	"context"
	"fmt"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cloud/rds"
	"belay.dev/belay/internal/reconcile/rules"
)

// The stored state of the RDS functions.
const (
	storedPlan function.Value[rdsPlan] = "plan"
	// seenCreated is set once what the phase creates has been seen, so that its loss is not taken for a lost request.
	seenCreated function.Flag = "made"
)

// rdsPlan is decided once, from the database as it was, and stored before any write.
type rdsPlan struct {
	rds.Settings
	Snapshot string `json:"snapshot,omitempty"`
	// Engine and Version are those of the snapshot, and Phase is the ID of the phase that has planned a restore.
	Engine  string `json:"engine,omitempty"`
	Version string `json:"version,omitempty"`
	Phase   string `json:"phase,omitempty"`
	// Replaces is the serial of the only database that a restore may delete.
	Replaces      string   `json:"replaces,omitempty"`
	FinalSnapshot string   `json:"finalSnapshot,omitempty"`
	UnfitGroups   []string `json:"unfitGroups,omitempty"`
	// Password is how the replaced database had its master password managed.
	Password *rds.ManagedPassword `json:"password,omitempty"`
}

type rdsFacts struct {
	function.Call
	// View is current whenever a policy is called.
	rds.View
	args  rdsArgs
	plan  rdsPlan
	query rds.Query
	aws   *rds.Session
	// earlier has the plans of the failed restores that this one retries, newest first, until it has its own.
	earlier []rdsPlan
}

// rdsPolicy chooses the next move from a current View. In each policy the first case that holds counts.
type rdsPolicy func(rdsFacts) (rules.Move, error)

// rdsReconciler makes a Reconciler of a function that chooses what to ask AWS, and which policy to apply to the answer.
func rdsReconciler(choose func(rdsFacts) (rds.Query, rdsPolicy, error)) function.Reconciler {
	return func(ctx context.Context, call function.Call) (move rules.Move, err error) {
		f := rdsFacts{Call: call}
		if f.args, err = parseRDSArgs(call.Args); err != nil {
			return move, err
		}
		if f.plan, err = storedPlan.Get(call); err != nil {
			return move, err
		}
		if f.earlier, err = f.earlierPlans(ctx); err != nil {
			return move, err
		}
		query, policy, err := choose(f)
		if err != nil {
			return move, err
		}
		account, err := f.args.account(call)
		if err != nil {
			return move, err
		}
		query.Aurora = f.args.aurora()
		caller := rds.Caller{ID: call.ID, Attempt: call.Phase.Attempts, Begun: !f.unplanned()}
		if call.Phase.State.Finished() {
			caller.Attempt++ // the undoing
		}
		f.query = query
		f.aws = call.RDS.Open(caller, account, call.Now)
		f.View = f.aws.View()
		// These cases come first, so that no policy acts on a failed or an outdated observation.
		switch {
		case f.aws.Loading():
			return f.stillWait()
		case f.aws.Refused():
			return f.giveUp()
		case f.aws.BackingOff():
			return f.stillWait()
		case f.aws.Outdated(f.query):
			return f.observe()
		}
		return policy(f)
	}
}

func (f rdsFacts) giveUp() (rules.Move, error) {
	if f.lacksManagedPassword() {
		return rules.Move{}, f.unmanagedPassword(f.aws.Err())
	}
	return rules.Move{}, f.aws.Err()
}

func (f rdsFacts) observe() (rules.Move, error) {
	return rules.Move{Do: func(context.Context) error {
		f.aws.Look(f.query)
		return nil
	}}, nil
}

func (f rdsFacts) stillWait() (rules.Move, error) {
	move := f.aws.Shown
	move.Waiting = cmp.Or(move.Waiting, "waiting for AWS to answer")
	move.Wake = f.aws.Wake()
	if err := f.aws.Err(); err != nil {
		move.Waiting += "; last error: " + err.Error()
	}
	return move, nil
}

func (f rdsFacts) wait(fraction float64, format string, args ...any) (rules.Move, error) {
	f.aws.Settle()
	f.aws.Shown = rules.Move{Waiting: fmt.Sprintf(format, args...), Fraction: fraction}
	return f.stillWait()
}

// send returns the request as a Move.Do, so that nothing is sent before the plan is stored, or after the phase has had to stop.
func (f rdsFacts) send(fraction float64, write rds.Write) (rules.Move, error) {
	f.aws.Shown = rules.Move{Waiting: "asking AWS to " + write.What, Fraction: fraction}
	if f.aws.TooSoon(write) {
		return f.stillWait()
	}
	return rules.Move{Do: func(context.Context) error {
		f.aws.Send(write)
		return nil
	}}, nil
}

// awaitReady covers a stretch of the phase with AWS's own figure, if it gives one.
func (f rdsFacts) awaitReady(resource rds.Resource, from, to float64) (rules.Move, error) {
	if resource.Stuck() {
		return rules.Move{}, errs.New(errs.NotReady, "%s; see to that in the RDS console, then run `belay retry`", resource.State())
	}
	return f.wait(from+(to-from)*resource.Fraction, "waiting for %s, which is %s", resource, resource.Status)
}

func (f rdsFacts) mark() rds.Mark { return rds.Mark{Installation: f.Installation, Phase: f.ID} }

func (f rdsFacts) unplanned() bool { return !storedPlan.IsSet(f.Call) }

func (f rdsFacts) storePlan(plan rdsPlan) (rules.Move, error) { return storedPlan.Set(f.Call, plan) }

func (f rdsFacts) made() bool { return seenCreated.IsSet(f.Call) }

func (f rdsFacts) storeMade() (rules.Move, error) { return seenCreated.Set(f.Call), nil }

func (f rdsFacts) noSnapshot() bool { return f.Snapshot == nil }

func (f rdsFacts) noDatabase() bool { return f.Database == nil }

func (f rdsFacts) missingSnapshot() (rules.Move, error) {
	return rules.Move{}, f.missing("snapshot", "cluster snapshot", f.query.Snapshot, "snapshotID")
}

func (f rdsFacts) missingDatabase() (rules.Move, error) {
	return rules.Move{}, f.missing("instance", "cluster", f.query.Database, "instanceID")
}

func (f rdsFacts) missing(noun, auroraNoun, name, arg string) error {
	if f.query.Aurora {
		noun = auroraNoun
	}
	return errs.New(errs.NotFound, "AWS has no %s %s; check %s, the region, and that dbEngine names Aurora exactly if it is", noun, name, arg)
}

func notOurs(resource rds.Resource) (rules.Move, error) {
	return rules.Move{}, errs.New(errs.NotOurs,
		"%s lacks this phase's tags, so it is left alone; find out who has created it, then run `belay retry`", resource)
}

func vanished(name string) (rules.Move, error) {
	return rules.Move{}, errs.New(errs.NotFound, "%s was deleted while it was being created; find out by whom, then run `belay retry`", name)
}
