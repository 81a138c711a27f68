package amazon

import (
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cloud/rds"
	"belay.dev/belay/internal/reconcile/rules"
)

var deleteRDSSnapshot = function.Function{
	Name: "DeleteRDSSnapshot", Required: []string{"snapshotID"}, Optional: withRDSArgs("dbEngine"),
	Weight: function.LightWeight,
	Kind:   function.Driver{Reconcile: rdsReconciler(chooseSnapshotDeletion)},
}

var errNoSnapshotID = errs.New(errs.Invalid, "snapshotID is empty; give the one that CreateRDSSnapshot has put out")

func chooseSnapshotDeletion(f rdsFacts) (rds.Query, rdsRules, error) {
	if f.args.SnapshotID == "" {
		return rds.Query{}, nil, errNoSnapshotID
	}
	return rds.Query{Snapshot: f.args.SnapshotID}, snapshotDeletion, nil
}

// The snapshot needs no mark, since the Blueprint names it, and Kanister may have made it.
var snapshotDeletion = rdsRules{
	{Name: "Finish", When: rdsFacts.noSnapshot, Then: rdsFacts.finishDeletion},
	{Name: "RefuseAutomated", When: func(f rdsFacts) bool { return f.Snapshot.Automated }, Then: func(f rdsFacts) (rules.Move, error) {
		return rules.Move{}, errs.New(errs.Invalid,
			"%s is an automated one, which only AWS deletes; shorten the database's backup retention period", f.Snapshot)
	}},
	{Name: "Plan", When: rdsFacts.unplanned, Then: func(f rdsFacts) (rules.Move, error) { return f.storePlan(rdsPlan{Snapshot: f.Snapshot.Name}) }},
	{
		Name: "Await",
		When: func(f rdsFacts) bool { return f.Snapshot.Deleting() },
		Then: func(f rdsFacts) (rules.Move, error) { return f.awaitGone(f.Snapshot.Resource, 0) },
	},
	{Name: "Delete", When: always, Then: func(f rdsFacts) (rules.Move, error) { return f.send(0, rds.DeleteSnapshot(f.Snapshot)) }},
}

// finishDeletion warns if there never was anything to delete, since a wrong region or dbEngine looks the same.
func (f rdsFacts) finishDeletion() (rules.Move, error) {
	_, missing := f.missingSnapshot()
	if move, due := f.Warn("nothing was deleted: " + missing.Error()); due && f.unplanned() {
		return move, nil
	}
	return f.Finish(nil), nil
}
