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

func chooseSnapshotDeletion(f rdsFacts) (rds.Query, rdsPolicy, error) {
	if f.args.SnapshotID == "" {
		return rds.Query{}, nil, errNoSnapshotID
	}
	return rds.Query{Snapshot: f.args.SnapshotID}, snapshotDeletion, nil
}

// snapshotDeletion asks for no mark on the snapshot, since the Blueprint names it, and another program may have made it.
func snapshotDeletion(f rdsFacts) (rules.Move, error) {
	switch {
	case f.noSnapshot():
		return f.finishDeletion()
	case f.Snapshot.Automated:
		return rules.Move{}, errs.New(errs.Invalid,
			"%s is an automated one, which only AWS deletes; shorten the database's backup retention period", f.Snapshot)
	case f.unplanned():
		return f.storePlan(rdsPlan{Snapshot: f.Snapshot.Name})
	case f.Snapshot.Deleting():
		return f.awaitGone(f.Snapshot.Resource, 0)
	}
	return f.send(0, rds.DeleteSnapshot(f.Snapshot))
}

// finishDeletion warns if there never was anything to delete, since a wrong region or dbEngine looks the same.
func (f rdsFacts) finishDeletion() (rules.Move, error) {
	_, missing := f.missingSnapshot()
	if move, due := f.Warn("nothing was deleted: " + missing.Error()); due && f.unplanned() {
		return move, nil
	}
	return f.Finish(nil), nil
}
