package amazon

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cloud/rds"
	"belay.dev/belay/internal/reconcile/rules"
)

const restoreName = "RestoreRDSSnapshot"

var restoreRDSSnapshot = function.Function{
	Name: restoreName, Required: []string{"instanceID"},
	Optional: withDumpArgs("snapshotID", "backupID", "dbEngine", "namespace", "skipFinalSnapshot"),
	Weight:   function.HeavyWeight,
	Kind:     function.Driver{SubJob: dumpJob, Reconcile: reconcileRDSRestore},
}

// reconcileRDSRestore asks AWS nothing once a dump is loaded, since no answer could undo that.
func reconcileRDSRestore(ctx context.Context, call function.Call) (rules.Move, error) {
	if call.SubJobDone(loadSubJob) {
		return call.Finish(map[string]string{"endpoint": loginHost.Get(call)}), nil
	}
	return rdsReconciler(chooseRestore)(ctx, call)
}

// nameWasFree is set once the name has been free. Nothing is deleted after that, whatever its tags say.
const nameWasFree function.Flag = "cleared"

// The milestones of a restore from a snapshot.
const (
	snapshotChecked = 0.1
	nameCleared     = 0.4
)

func chooseRestore(f rdsFacts) (rds.Query, rdsPolicy, error) {
	switch {
	case f.args.SnapshotID != "":
		query := f.buildQuery()
		// AWS makes the default group when it is first needed.
		if f.unplanned() && f.args.DBSubnetGroup != "default" {
			query.SubnetGroup = f.args.DBSubnetGroup
		}
		return query, replacing, nil
	case f.args.BackupID == "":
		return rds.Query{}, nil, errs.New(errs.Invalid, "there is nothing to restore; give a snapshotID, or the backupID of a dump")
	case f.Profile == nil:
		return rds.Query{}, nil, errs.New(errs.Invalid, "a dump is read from a Profile's bucket; give one with --profile")
	}
	return rds.Query{Database: f.args.InstanceID}, loading, nil
}

func replacing(f rdsFacts) (rules.Move, error) {
	switch {
	case f.lacksSnapshot():
		return f.awaitSnapshot()
	case f.unplanned():
		return f.planReplacement()
	}
	for _, warning := range f.warnings() {
		if move, due := f.Warn(warning); due {
			return move, nil
		}
	}
	switch cleared := nameWasFree.IsSet(f.Call); {
	case f.noDatabase() && !cleared:
		return nameWasFree.Set(f.Call), nil
	case f.foreign() && f.Database.Deleting():
		return f.awaitGone(f.Database.Resource, snapshotChecked)
	case f.foreign() && !cleared && f.Database.Serial == f.plan.Replaces:
		return f.deleteFormer()
	case !f.built():
		return f.build(nameCleared, 1)
	case f.lacksManagedPassword():
		return f.send(1, rds.ManagePassword(f.Database, f.plan.Password.KMSKey))
	}
	return f.finishReplacement()
}

func (f rdsFacts) finishReplacement() (rules.Move, error) {
	outputs := map[string]string{"endpoint": f.Database.Host}
	if f.Database.Password != nil {
		outputs["masterUserSecretARN"] = f.Database.Password.SecretARN
	}
	return f.Finish(outputs), nil
}

// lacksManagedPassword holds once the new database is ready, until RDS manages its password as it did the former one's.
func (f rdsFacts) lacksManagedPassword() bool {
	return f.plan.Password != nil && f.complete() && f.Database.Password == nil
}

// unmanagedPassword does not advise a retry, which would replace the database again.
func (f rdsFacts) unmanagedPassword(refusal error) error {
	said, _, _ := strings.Cut(refusal.Error(), "; ")
	return errs.New(errs.From(refusal).Reason,
		"%s is restored, but has the master password of the snapshot's time (%s); do not retry, "+
			"but run `aws rds modify-db-%s --db-%[3]s-identifier %s --manage-master-user-password --apply-immediately`",
		f.Database, said, f.Database.Noun, f.plan.Name)
}

func (f rdsFacts) planReplacement() (rules.Move, error) {
	skipFinal, err := function.ParseSwitch("skipFinalSnapshot", f.args.SkipFinalSnapshot, false)
	if err != nil {
		return rules.Move{}, err
	}
	if f.NoSubnetGroup {
		return rules.Move{}, errs.New(errs.NotFound, "AWS has no subnet group %s, so nothing was changed; check dbSubnetGroup", f.args.DBSubnetGroup)
	}
	settings, unfit := f.inherited()
	plan := rdsPlan{Snapshot: f.args.SnapshotID, Engine: f.Snapshot.Engine, Version: f.Snapshot.Version, Phase: f.ID}
	if resumed := f.resumedPlan(); resumed != nil {
		settings, unfit = resumed.fitting(f)
		plan.Replaces, plan.Password = resumed.Replaces, resumed.Password
	}
	plan.Settings, plan.UnfitGroups = f.args.withNetworkArgs(settings), unfit
	if live := f.Database; live != nil {
		plan.Replaces, plan.Password = live.Serial, cmp.Or(live.Password, plan.Password)
		if !skipFinal && !live.Void() {
			plan.FinalSnapshot = shortened(live.Name, "-before-"+f.ID)
		}
		if err := f.objection(plan); err != nil {
			return rules.Move{}, err
		}
	}
	return f.storePlan(plan)
}

// objection returns a reason not to replace the database, which AWS would give only after something has been deleted, or not at all.
func (f rdsFacts) objection(plan rdsPlan) error {
	switch live := f.Database; {
	case live.Protected:
		return errs.New(errs.Protected, "%s has deletion protection; turn that off, or restore under another instanceID", live)
	case live.Global != "":
		return errs.New(errs.Protected, "%s is part of the global database %s; detach it, or restore under another instanceID", live, live.Global)
	case !live.SameEngine(f.Snapshot.Resource):
		return errs.New(errs.Invalid, "%s runs %s, and %s is of %s; check instanceID and snapshotID", live, live.Engine, f.Snapshot, f.Snapshot.Engine)
	case live.Failed() && plan.FinalSnapshot != "":
		return errs.New(errs.NotReady, "%s, so its data cannot be saved first; mend it or, to give that data up, set skipFinalSnapshot: true", live.State())
	}
	return nil
}

func (f rdsFacts) deleteFormer() (rules.Move, error) {
	if err := f.objection(f.plan); err != nil {
		return rules.Move{}, err
	}
	return f.send(snapshotChecked, rds.Delete(f.Database, rds.Keep{FinalSnapshot: f.plan.FinalSnapshot, Backups: true}))
}

func (f rdsFacts) warnings() (warnings []string) {
	if len(f.plan.UnfitGroups) > 0 {
		warnings = append(warnings, fmt.Sprintf("the snapshot is of another major version, so %s gets AWS's default groups in place of %s",
			f.plan.Name, strings.Join(f.plan.UnfitGroups, ", ")))
	}
	if f.plan.FinalSnapshot != "" {
		warnings = append(warnings, fmt.Sprintf("what %s held before goes into the snapshot %s; delete that once you no longer need it",
			f.plan.Name, f.plan.FinalSnapshot))
	}
	if f.plan.Password != nil {
		warnings = append(warnings,
			fmt.Sprintf("AWS deletes the secret %s along with the former %s; point its readers to the new secret, "+
				"which the output masterUserSecretARN names", f.plan.Password.SecretARN, f.plan.Name))
	}
	if f.plan.IAMLogin {
		warnings = append(warnings,
			fmt.Sprintf("%s gets a new resource id; update the IAM policies that allow rds-db:connect for the former one, %s", f.plan.Name, f.plan.Replaces))
	}
	return warnings
}

func loading(f rdsFacts) (rules.Move, error) {
	switch {
	case f.noDatabase():
		return f.missingDatabase()
	case !isPostgres(f.Database.Engine):
		return rules.Move{}, notPostgres("the engine of "+f.Database.String(), f.Database.Engine)
	case f.unready():
		return f.awaitReady(f.Database.Resource, 0, 0)
	}
	return f.startSubJob(loadSubJob, 0, 100)
}
