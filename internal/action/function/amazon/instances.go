package amazon

import (
	"slices"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cloud/rds"
	"belay.dev/belay/internal/reconcile/rules"
)

// built reports whether the phase's own database is ready, with all its members.
func (f rdsFacts) built() bool { return f.complete() && len(f.unreadyMembers()) == 0 }

// complete reports whether the phase's own database is ready and has all its members, which may not be ready yet.
func (f rdsFacts) complete() bool {
	return f.made() && !f.noDatabase() && !f.foreign() && !f.unready() && f.missingMember() == nil
}

// build takes a database that is not built from its snapshot to being ready, over a stretch of the phase.
// Whatever had its name before has to be gone.
func (f rdsFacts) build(from, to float64) (rules.Move, error) {
	// A cluster is half of the way, and its members are the rest.
	half := to
	if f.query.Aurora {
		half = (from + to) / 2
	}
	switch {
	case f.noDatabase() && f.made():
		return vanished(f.plan.Name)
	case f.noDatabase():
		return f.send(from, rds.Restore(f.Snapshot, f.plan.Settings, f.mark()))
	case f.foreign():
		return notOurs(f.Database.Resource)
	case !f.made():
		return f.storeMade()
	case f.unready():
		return f.awaitReady(f.Database.Resource, from, half)
	case f.missingMember() != nil:
		return f.send(half, rds.AddMember(f.Database, *f.missingMember(), f.mark()))
	}
	unready := f.unreadyMembers()
	reached := to - (to-half)*float64(len(unready))/float64(len(f.Database.Members))
	return f.awaitReady(unready[0].Resource, reached, reached)
}

// lacksSnapshot reports whether the database has yet to be created, and its snapshot is missing or not ready.
func (f rdsFacts) lacksSnapshot() bool {
	return !f.made() && (f.noDatabase() || f.foreign()) && (f.noSnapshot() || !f.Snapshot.Ready())
}

func (f rdsFacts) awaitSnapshot() (rules.Move, error) {
	if f.noSnapshot() {
		return f.missingSnapshot()
	}
	return f.awaitReady(f.Snapshot.Resource, 0, 0)
}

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
