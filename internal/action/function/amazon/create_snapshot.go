package amazon

import (
	"cmp"
	"fmt"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/cloud/rds"
	"belay.dev/belay/internal/reconcile/rules"
)

var createRDSSnapshot = function.Function{
	Name: "CreateRDSSnapshot", Required: []string{"instanceID"}, Optional: withRDSArgs("dbEngine"),
	Weight: function.HeavyWeight,
	Kind:   function.Driver{Reconcile: rdsReconciler(chooseSnapshotting)},
}

func chooseSnapshotting(f rdsFacts) (rds.Query, rdsPolicy, error) {
	query := rds.Query{Snapshot: f.plan.Snapshot}
	if !f.made() {
		query.Database = cmp.Or(f.plan.Name, f.args.InstanceID)
	}
	return query, snapshotting, nil
}

func snapshotting(f rdsFacts) (rules.Move, error) {
	switch {
	case f.noSnapshot() && f.made():
		return vanished("the snapshot " + f.plan.Snapshot)
	case f.noSnapshot() && f.noDatabase():
		return f.missingDatabase()
	case f.unplanned():
		return f.planSnapshot()
	case f.noSnapshot():
		return f.createSnapshot()
	case f.Snapshot.Mark != f.mark():
		return notOurs(f.Snapshot.Resource)
	case f.Snapshot.Ready():
		return f.finishSnapshot()
	case !f.made():
		return f.storeMade()
	}
	return f.awaitReady(f.Snapshot.Resource, 0, 1)
}

func (f rdsFacts) planSnapshot() (rules.Move, error) {
	source := f.Database.Settings
	return f.storePlan(rdsPlan{
		Snapshot: shortened(source.Name, "-"+f.ID),
		Settings: rds.Settings{Name: source.Name, SubnetGroup: source.SubnetGroup, SecurityGroups: source.SecurityGroups},
	})
}

func (f rdsFacts) createSnapshot() (rules.Move, error) {
	// AWS's refusal would be the same as for a source that is only busy.
	if f.Database.Stuck() && f.aws.Err() != nil {
		return f.awaitReady(f.Database.Resource, 0, 0)
	}
	return f.send(0, rds.CreateSnapshot(f.Database, f.plan.Snapshot, f.mark()))
}

func (f rdsFacts) finishSnapshot() (rules.Move, error) {
	return f.Finish(map[string]string{
		"snapshotID": f.plan.Snapshot, "instanceID": f.plan.Name, "allocatedStorage": fmt.Sprintf("%dGiB", f.Snapshot.GiB),
		"securityGroupID": yamlOf(f.plan.SecurityGroups), "dbSubnetGroup": f.plan.SubnetGroup,
	}), nil
}
