package amazon

import (
	"slices"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cloud/rds"
	"belay.dev/belay/internal/reconcile/rules"
)

// building takes the planned database from its snapshot to being ready, over a stretch of the phase.
// Whatever had its name before has to be gone. No rule holds once it is ready.
func building(from, to float64) rdsRules {
	// A cluster is half of the way, and its members are the rest.
	half := func(f rdsFacts) float64 {
		if f.query.Aurora {
			return (from + to) / 2
		}
		return to
	}
	return rdsRules{
		{
			Name: "MissDatabase",
			When: func(f rdsFacts) bool { return f.noDatabase() && f.made() },
			Then: func(f rdsFacts) (rules.Move, error) { return vanished(f.plan.Name) },
		},
		{Name: "Restore", When: rdsFacts.noDatabase, Then: func(f rdsFacts) (rules.Move, error) {
			return f.send(from, rds.Restore(f.Snapshot, f.plan.Settings, f.mark()))
		}},
		{Name: "LeaveAlone", When: rdsFacts.foreign, Then: func(f rdsFacts) (rules.Move, error) { return notOurs(f.Database.Resource) }},
		{Name: "NoteMade", When: func(f rdsFacts) bool { return !f.made() }, Then: rdsFacts.storeMade},
		{Name: "AwaitDatabase", When: rdsFacts.unready, Then: func(f rdsFacts) (rules.Move, error) { return f.awaitReady(f.Database.Resource, from, half(f)) }},
		{Name: "AddMember", When: func(f rdsFacts) bool { return f.missingMember() != nil }, Then: func(f rdsFacts) (rules.Move, error) {
			return f.send(half(f), rds.AddMember(f.Database, *f.missingMember(), f.mark()))
		}},
		{Name: "AwaitMember", When: func(f rdsFacts) bool { return len(f.unreadyMembers()) > 0 }, Then: func(f rdsFacts) (rules.Move, error) {
			unready := f.unreadyMembers()
			reached := to - (to-half(f))*float64(len(unready))/float64(len(f.Database.Members))
			return f.awaitReady(unready[0].Resource, reached, reached)
		}},
	}
}

// checkingSnapshot waits for the snapshot to be ready. It comes before any other use of the snapshot, until the database has been created.
var checkingSnapshot = rdsRules{
	{Name: "MissSnapshot", When: func(f rdsFacts) bool { return f.needsSnapshot() && f.noSnapshot() }, Then: rdsFacts.missingSnapshot},
	{
		Name: "AwaitSnapshot",
		When: func(f rdsFacts) bool { return f.needsSnapshot() && !f.Snapshot.Ready() },
		Then: func(f rdsFacts) (rules.Move, error) { return f.awaitReady(f.Snapshot.Resource, 0, 0) },
	},
}

func (f rdsFacts) needsSnapshot() bool { return !f.made() && (f.noDatabase() || f.foreign()) }

// buildQuery is about the database that the Blueprint names until there is a plan, and then about the planned one.
func (f rdsFacts) buildQuery() rds.Query {
	if f.unplanned() {
		return rds.Query{Snapshot: f.args.SnapshotID, Database: f.args.InstanceID}
	}
	if f.made() {
		return rds.Query{Database: f.plan.Name}
	}
	return rds.Query{Snapshot: f.plan.Snapshot, Database: f.plan.Name}
}

// inherited are the settings of the database that the Blueprint names, as far as they fit the snapshot.
func (f rdsFacts) inherited() (settings rds.Settings, unfit []string) {
	switch {
	case f.noDatabase():
		return rds.Settings{Name: f.args.InstanceID}, nil
	case f.Database.SameFamily(f.Snapshot.Resource):
		return f.Database.Settings, nil
	}
	return f.Database.Settings.WithoutGroups()
}

// foreign means that the database is not one that this phase has created.
func (f rdsFacts) foreign() bool { return f.Database != nil && f.Database.Mark != f.mark() }

func (f rdsFacts) unready() bool { return !f.Database.Ready() || f.Database.Host == "" }

func (f rdsFacts) missingMember() *rds.Settings {
	if i := slices.IndexFunc(f.plan.Members, func(planned rds.Settings) bool { return f.Database.Member(planned.Name) == nil }); i >= 0 {
		return &f.plan.Members[i]
	}
	return nil
}

// unreadyMembers lists the cluster's members that are not ready, a failed one first.
func (f rdsFacts) unreadyMembers() []rds.Database {
	unready := slices.DeleteFunc(slices.Clone(f.Database.Members), rds.Database.Ready)
	if i := slices.IndexFunc(unready, rds.Database.Failed); i > 0 {
		unready[0], unready[i] = unready[i], unready[0]
	}
	return unready
}

func (f rdsFacts) awaitGone(resource rds.Resource, fraction float64) (rules.Move, error) {
	return f.wait(fraction, "waiting for AWS to delete %s", resource)
}

func notPostgres(what, engine string) error {
	return errs.New(errs.Invalid, "%s is %q, and dumps are for PostgreSQL and aurora-postgresql only; use snapshots alone for it", what, engine)
}
