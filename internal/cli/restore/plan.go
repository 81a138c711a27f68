package restore

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/cli/submit"
	plans "belay.dev/belay/internal/protect/restore"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/dbserver"
	"belay.dev/belay/internal/storage/files"
)

// serverToOverwrite describes a server for the prompt and the dry run. A script gets no refusal
// from the CLI, because only the worker can see whether the server holds any data.
func serverToOverwrite(e *env.Env, o *restoreOptions, server string) string {
	if !o.dryRun && !e.Interactive() {
		return ""
	}
	return "the server " + server
}

// restorePlan is what a restore is about to do, and the answer of --dry-run.
type restorePlan struct {
	Backup    backup.Backup `json:"backup"`
	Blueprint string        `json:"blueprint"`
	// Options are those that the restore runs with in a cluster, the backup's included.
	Options map[string]string `json:"options,omitempty"`
	// Placements are empty when a Blueprint decides where the data goes.
	Placements []files.Placement `json:"placements,omitempty"`
	Files      int64             `json:"files"`
	Bytes      int64             `json:"bytes"`
	// Servers are the database servers that receive the data.
	Servers []string `json:"servers,omitempty"`
	// Steps say where each action of a restore in a cluster writes.
	Steps []v1alpha1.RestoreStep `json:"steps,omitempty"`
	// Overwrites names the live data that the restore would replace, if any.
	Overwrites string `json:"overwrites,omitempty"`
}

func (p restorePlan) describeOptions() string {
	if len(p.Options) == 0 {
		return ""
	}
	return " The options are " + strings.Join(repo.DescribeOptions(p.Options), ",") + "."
}

func (p restorePlan) describeNotKept() string {
	if text := dbserver.Engines[p.Blueprint].NotKept; text != "" && len(p.Servers) > 0 {
		return " " + text
	}
	return ""
}

// localBlueprint returns the Blueprint whose restore action is to run on this machine, or nil for plain files.
func localBlueprint(
	ctx context.Context, e *env.Env, o *restoreOptions, repository *repo.Repository, from backup.Backup, call *v1alpha1.Action,
) (*manifest.Blueprint, error) {
	// An incomplete backup has no record, but the databases in it are whole, and a built-in Blueprint can load them.
	_, isDatabase := dbserver.Engines[from.Blueprint]
	plain := o.restore.To != "" || from.Record == "" && !isDatabase || from.Blueprint == blueprint.Files
	if o.call.Blueprint == blueprint.Files || o.call.Blueprint == "" && plain {
		return nil, nil
	}
	if o.call.Blueprint == "" && from.Blueprint == v1alpha1.BlueprintVolumes {
		return nil, errs.New(errs.Invalid, "the backup %s is of %s in a cluster; give a directory for its files with --to", from.ID, from.Source)
	}
	record, err := repo.RecordOf(ctx, e, repository, from)
	if err != nil {
		return nil, err
	}
	return blueprintFor(ctx, e, o.call.Blueprint, from, record, call)
}

// blueprintFor returns the given Blueprint, or else the backup's own if that has the call's action.
func blueprintFor(ctx context.Context, e *env.Env, given string, from backup.Backup, record backup.Record, call *v1alpha1.Action) (*manifest.Blueprint, error) {
	var chosen *manifest.Blueprint
	var err error
	if given != "" {
		chosen, err = manifest.ChooseBlueprint(ctx, e, given)
	} else {
		chosen, err = ownBlueprint(ctx, e, from, record, call.Name)
	}
	if err == nil && chosen != nil {
		chosen.Inherit(call, from, record)
	}
	return chosen, err
}

// ownBlueprint returns the Blueprint that made a backup, or nil if that lacks the action.
func ownBlueprint(ctx context.Context, e *env.Env, from backup.Backup, record backup.Record, action string) (*manifest.Blueprint, error) {
	stored, err := manifest.NamedBlueprint(ctx, e, from.Blueprint) // A name from a repository is never a file of this machine.
	if errs.Is(err, errs.NotFound) && record.Actions != nil {
		stored, err = &manifest.Blueprint{Blueprint: plans.Blueprint{Name: from.Blueprint}}, nil
	}
	if err != nil {
		return nil, err
	}
	own, note, err := plans.OwnBlueprint(stored.Blueprint, record)
	if _, has := own.Actions[action]; err != nil || !has {
		return nil, err
	}
	printNotes(e, note)
	return &manifest.Blueprint{Blueprint: own}, nil
}

// planFiles plans a restore of plain files. It inspects the destination now, so that a refusal or a question comes before any work.
func planFiles(
	ctx context.Context, e *env.Env, o *restoreOptions, repository *repo.Repository, plan *restorePlan, call *v1alpha1.Action,
) (*manifest.Blueprint, error) {
	mover := files.Mover{Client: repository.Restic, Own: []string{string(e.Home)}}
	to := files.Destination{To: o.restore.To, Includes: o.restore.Include, Delete: o.restore.Delete}
	var err error
	if plan.Placements, err = mover.Plan(ctx, plan.Backup, to); err != nil {
		return nil, err
	}
	if to.To == "" {
		if len(backup.Folded(plan.Backup.Parts)) > 1 {
			return nil, fmt.Errorf("the backup %s has several parts, and its Blueprint has no restore action; write them into a directory with --to",
				plan.Backup.ID)
		}
		call.Object = submit.PathObject(plan.Placements[0].Part.Name)
	}
	if plan.Overwrites, err = files.Crowded(plan.Placements, to); err != nil {
		return nil, err
	}
	if o.dryRun {
		survey, err := mover.Survey(ctx, plan.Placements, to)
		if err != nil {
			return nil, err
		}
		plan.Files, plan.Bytes = survey.Files, survey.Bytes
	}
	return manifest.ChooseBlueprint(ctx, e, blueprint.Files)
}

func confirmRestore(ctx context.Context, e *env.Env, o *restoreOptions, plan restorePlan) error {
	if plan.Overwrites == "" || o.restore.Overwrite {
		return nil
	}
	question := fmt.Sprintf("Write %s over %s?", plans.Describe(plan.Backup), plan.Overwrites)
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

func printPlan(e *env.Env, o *restoreOptions, plan restorePlan) error {
	if o.start.Format.Structured() {
		return env.PrintAs(e, o.start.Format, plan)
	}
	e.Printf("Would restore %s (%s) with the Blueprint %s.%s", plans.Describe(plan.Backup), repo.DescribeSize(plan.Files, plan.Bytes),
		plan.Blueprint, plan.describeOptions())
	for _, placement := range plan.Placements {
		e.Printf("  %s -> %s", placement.Part.Name, placement.Path)
	}
	for _, step := range plan.Steps {
		e.Printf("  into %s", step.Destination)
	}
	if !e.InCluster() && len(plan.Servers) > 0 {
		e.Printf("  into the server %s", plan.Servers[0])
	}
	switch {
	case plan.Overwrites == "":
	case len(plan.Servers) > 0:
		e.Printf("It would write over %s. Replacing data there takes a confirmation or --overwrite.%s", plan.Overwrites, plan.describeNotKept())
	default:
		e.Printf("It would write over %s, which takes a confirmation or --overwrite.", plan.Overwrites)
	}
	if o.restore.Delete {
		e.Printf("Files that the backup does not have would be deleted.")
	}
	return nil
}

// refuseUnused fails if there is an option that no call has accepted.
func refuseUnused(options map[string]string) error {
	if len(options) == 0 {
		return nil
	}
	return cmdline.Usagef("no Blueprint of this backup has the option %q; check its spelling", slices.Sorted(maps.Keys(options))[0])
}
