package amazon

import (
	"slices"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/cloud/rds"
	"belay.dev/belay/internal/reconcile/rules"
)

var exportRDSSnapshot = function.Function{
	Name: "ExportRDSSnapshotToLocation", Required: []string{"instanceID", "snapshotID", "dbEngine"}, Optional: withDumpArgs("namespace", "databases"),
	Weight: function.HeavyWeight, NeedsProfile: true,
	Kind: function.Driver{SubJob: dumpJob, Reconcile: rdsReconciler(chooseExport), Undo: rdsReconciler(chooseUndo)},
}

// The export's milestones, in percent.
const (
	temporaryPlanned = 5
	temporaryReady   = 40
	temporaryDumped  = 90
)

func chooseExport(f rdsFacts) (rds.Query, rdsPolicy, error) {
	switch {
	case f.args.SnapshotID == "":
		return rds.Query{}, nil, errNoSnapshotID
	case !isPostgres(f.args.DBEngine):
		return rds.Query{}, nil, notPostgres("dbEngine", f.args.DBEngine)
	case f.SubJobDone(dumpSubJob):
		return f.buildQuery(), removing, nil
	}
	return f.buildQuery(), exporting, nil
}

func exporting(f rdsFacts) (rules.Move, error) {
	switch {
	case f.lacksSnapshot():
		return f.awaitSnapshot()
	case f.unplanned():
		return f.planTemporary()
	case !f.built():
		return f.build(temporaryPlanned/100.0, temporaryReady/100.0)
	}
	return f.startSubJob(dumpSubJob, temporaryReady, temporaryDumped)
}

func removing(f rdsFacts) (rules.Move, error) {
	switch {
	case f.noDatabase() || f.foreign():
		return f.finishExport()
	case f.Database.Deleting():
		return f.awaitGone(f.Database.Resource, temporaryDumped/100.0)
	}
	return f.removeTemporary()
}

func chooseUndo(f rdsFacts) (rds.Query, rdsPolicy, error) {
	return rds.Query{Database: f.plan.Name}, undoing, nil
}

// undoing removes the temporary database. It ends once AWS has begun to delete, since the rest may outlast the cleanupTimeout.
func undoing(f rdsFacts) (rules.Move, error) {
	switch {
	case f.noDatabase() && !f.made() && !f.aws.Conclusive():
		return f.wait(0, "making sure that AWS does not still create the temporary %s", f.plan.Name)
	case f.noDatabase() || f.foreign() || f.Database.Deleting():
		return rules.Move{Done: true}, nil
	case !f.made():
		return f.storeMade()
	}
	return f.removeTemporary()
}

// planTemporary takes from the source only what it needs to start and to be reached.
func (f rdsFacts) planTemporary() (rules.Move, error) {
	if !isPostgres(f.Snapshot.Engine) {
		return rules.Move{}, notPostgres("the engine of "+f.Snapshot.String(), f.Snapshot.Engine)
	}
	source, _ := f.inherited()
	source, suffix := f.args.withNetworkArgs(source), "-belay-"+f.ID
	temporary := rds.Settings{
		Name: shortened(source.Name, suffix), Class: source.Class, ParameterGroup: source.ParameterGroup, Capacity: source.Capacity,
		SubnetGroup: source.SubnetGroup, SecurityGroups: source.SecurityGroups, Port: source.Port, Public: source.Public,
	}
	if f.query.Aurora {
		writer := source.Members[0]
		temporary.Members = []rds.Settings{
			{Name: shortened(source.Name, suffix+"-1"), Class: writer.Class, ParameterGroup: writer.ParameterGroup, Public: writer.Public},
		}
	}
	return f.storePlan(rdsPlan{Settings: temporary, Snapshot: f.args.SnapshotID})
}

func (f rdsFacts) removeTemporary() (rules.Move, error) {
	if i := slices.IndexFunc(f.Database.Members, func(member rds.Database) bool { return member.Mark != f.mark() }); i >= 0 {
		return notOurs(f.Database.Members[i].Resource)
	}
	return f.send(temporaryDumped/100.0, rds.Delete(f.Database, rds.Keep{}))
}

func (f rdsFacts) finishExport() (rules.Move, error) {
	return f.Finish(map[string]string{
		"backupID": dumpName(f.Call), "snapshotID": f.plan.Snapshot, "instanceID": f.args.InstanceID, "securityGroupID": yamlOf(f.plan.SecurityGroups),
	}), nil
}
