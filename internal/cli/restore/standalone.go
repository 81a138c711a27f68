package restore

import (
	"context"
	"fmt"
	"time"

	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/submit"
	plans "belay.dev/belay/internal/protect/restore"
	"belay.dev/belay/internal/storage/files"
)

// restoreStandalone creates the plan's ActionSet itself, since it has just listed the repository, which a Restore would do again.
func restoreStandalone(ctx context.Context, e *env.Env, o *restoreOptions, work *submit.Submission, id string) error {
	found, err := findBackup(ctx, e, o, work, id, false)
	if err != nil {
		return err
	}
	r := &plannedRestore{e: e, origin: e, found: found}
	if err := r.makePlan(ctx, o, work); err != nil {
		return err
	}
	summary := r.summary()
	if err := r.inspectDestination(ctx, o, &summary); err != nil {
		return err
	}
	if o.dryRun {
		if summary.At, err = r.previewMoment(ctx); err != nil {
			return err
		}
		return printPlan(e, o, summary)
	}
	if err := confirmRestore(ctx, e, o, summary); err != nil {
		return err
	}
	for _, call := range r.plan.Actions {
		call.Restore.Overwrite = o.restore.Overwrite
	}
	work.Set.Spec = r.plan.SetSpec(&r.object.Spec)
	err = submit.StartWithRepository(ctx, e, found.repository, &o.start, work)
	if err == nil && !o.start.Detach && r.plan.At == "" {
		e.Infof("The data is as of %s.", found.from.StartTime.Local().Format(time.DateTime))
	}
	return err
}

// inspectDestination finds what the restore would write over, so that a refusal or a question comes before any work.
func (r *plannedRestore) inspectDestination(ctx context.Context, o *restoreOptions, summary *restorePlan) (err error) {
	switch {
	case len(summary.Servers) > 0:
		// A script gets no refusal from the CLI, because only the worker can see whether the server holds any data.
		if o.dryRun || r.e.Interactive() {
			summary.Overwrites = "the server " + summary.Servers[0]
		}
	case summary.Blueprint == blueprint.Files && r.found.from.Members == nil:
		return r.inspectFiles(ctx, o, summary)
	case o.restore.To == "":
		summary.Overwrites = r.found.from.Source
	default:
		summary.Overwrites, err = files.Crowded(nil, files.Destination{To: o.restore.To})
	}
	return err
}

func (r *plannedRestore) inspectFiles(ctx context.Context, o *restoreOptions, summary *restorePlan) (err error) {
	mover := files.Mover{Client: r.found.repository.Restic, Own: []string{string(r.e.Home)}}
	to := files.Destination{To: o.restore.To, Includes: o.restore.Include, Delete: o.restore.Delete}
	if summary.Placements, err = mover.Plan(ctx, summary.Backup, to); err != nil {
		return err
	}
	if summary.Overwrites, err = files.Crowded(summary.Placements, to); err != nil || !o.dryRun {
		return err
	}
	survey, err := mover.Survey(ctx, summary.Placements, to)
	summary.Files, summary.Bytes = survey.Files, survey.Bytes
	return err
}

func confirmRestore(ctx context.Context, e *env.Env, o *restoreOptions, plan restorePlan) error {
	if plan.Overwrites == "" || o.restore.Overwrite {
		return nil
	}
	question := fmt.Sprintf("Write %s over %s?", plan.describeBackup(), plan.Overwrites)
	refusal := files.NotEmpty(plan.Overwrites)
	if o.restore.Delete {
		question += " Files that it does not have are deleted."
	}
	switch {
	case len(plan.Servers) > 0:
		question += " What was written there since is lost."
		refusal = errs.New(errs.NotEmpty, "the restore may replace the data of %s; allow that with --overwrite, or write the dumps into a directory with --to",
			plan.Overwrites)
	case plan.Placements == nil && o.restore.To == "":
		question = fmt.Sprintf("Run the restore action of the Blueprint %s with %s? It may overwrite live data.", plan.Blueprint, plans.Describe(plan.Backup))
		refusal = errs.New(errs.NotEmpty, "the restore action of the Blueprint %s may overwrite live data; "+
			"allow that with --overwrite, or write the data into a directory with --to", plan.Blueprint)
	}
	err := e.Confirm(ctx, question+plan.describeNotKept(), refusal)
	o.restore.Overwrite = err == nil
	return err
}
