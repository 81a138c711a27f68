package restore

import (
	"cmp"
	"context"
	"errors"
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
)

// plannedRestore is a Restore that the CLI is about to create or to retry. The CLI makes the same plan as the operator will,
// in order to ask for consent, and to do first what takes its caller's rights.
type plannedRestore struct {
	// e is in the namespace of the Restore, and origin in that of the repository which the user has named.
	e, origin *env.Env
	found     selection
	object    *v1alpha1.Restore
	plan      *plans.Plan
	// allowClusterAccess is consent to create the cluster-scoped objects that give access.
	allowClusterAccess bool
	// copyKeys is consent to copy the repository's password and keys into another namespace.
	copyKeys bool
	// scratch means that the namespace is about to be removed, with all that was lent to it.
	scratch bool
	// drill means that the plan is for a drill, so that no Restore is created.
	drill bool
}

func (r *plannedRestore) makePlan(ctx context.Context, o *restoreOptions, work *submit.Submission) error {
	facts, given, err := r.factsOf(ctx, o, work)
	if err != nil {
		return err
	}
	if r.plan, err = plans.Make(facts); err != nil {
		return explainPlanning(err, given, r.e.InCluster())
	}
	printNotes(r.e, r.plan.Notes...)
	return nil
}

// factsOf builds the Restore, and gathers the facts for its plan. given is the Blueprint that the flags give, or nil.
func (r *plannedRestore) factsOf(ctx context.Context, o *restoreOptions, work *submit.Submission) (_ *plans.Facts, given *manifest.Blueprint, err error) {
	if given, err = r.buildObject(ctx, o); err != nil {
		return nil, nil, err
	}
	if !r.e.InCluster() {
		r.object.Spec.Local = work.Set.Spec.Local
	}
	facts, err := r.gather(ctx, work.Env)
	return facts, given, err
}

// explainPlanning points a Blueprint's flaws at the lines of its file. With asUsage, any other invalid choice becomes a usage error.
func explainPlanning(err error, given *manifest.Blueprint, asUsage bool) error {
	if flawed, isFlawed := errors.AsType[*plans.FlawsError](err); isFlawed {
		return cmp.Or(given, &manifest.Blueprint{Blueprint: plans.Blueprint{Name: flawed.Blueprint}}).Explain(flawed.Flaws)
	}
	if errs.Is(err, errs.Invalid) && asUsage {
		return cmdline.AsUsageError(err)
	}
	return err
}

// buildObject turns the flags into a Restore of the chosen backup. It returns the Blueprint that the flags give, or nil.
func (r *plannedRestore) buildObject(ctx context.Context, o *restoreOptions) (given *manifest.Blueprint, err error) {
	var inputs v1alpha1.Action
	o.call.ApplyInputs(&inputs, &manifest.Blueprint{Blueprint: plans.Blueprint{Name: r.found.from.Blueprint, Builtin: true}})
	o.call.Pod.Apply(&inputs)
	if err := submit.CheckInputs(ctx, r.e, &o.call, &inputs); err != nil {
		return nil, err
	}
	r.object = &v1alpha1.Restore{Spec: v1alpha1.RestoreSpec{
		Repository: submit.PendingRepository, Backup: r.found.from.ID, At: r.found.at,
		RestoreOptions: o.restore.RestoreOptions, SkipObjects: o.skipObjects,
		Options: inputs.Options, Profile: inputs.Profile, ConfigMaps: inputs.ConfigMaps, Secrets: inputs.Secrets,
		PodOverride: inputs.PodOverride, PodLabels: inputs.PodLabels, PodAnnotations: inputs.PodAnnotations,
		ServiceAccountName: v1alpha1.AccountName(o.call.Pod.ServiceAccount), When: v1alpha1.RestoreNow,
	}}
	spec := &r.object.Spec
	o.objects.apply(&spec.RestoreOptions)
	o.start.SetBudgets(&spec.Timeout, &spec.CleanupTimeout, &spec.PickupTimeout)
	if query := r.found.query; query.Source != "" {
		spec.Source = query.Host + ":" + query.Source
	}
	if o.call.Blueprint == "" {
		return nil, nil
	}
	if given, err = manifest.ChooseBlueprint(ctx, r.e, o.call.Blueprint); err != nil {
		return nil, err
	}
	spec.Blueprint = given.Name
	if given.Inline {
		spec.InlineBlueprint, err = blueprint.Inline(given.Actions)
	}
	return given, err
}

func (r *plannedRestore) gather(ctx context.Context, variables map[string][]byte) (*plans.Facts, error) {
	if err := r.e.Connect(ctx); err != nil {
		return nil, err
	}
	request := plans.Request{Spec: &r.object.Spec, Namespace: r.e.Namespace, Env: map[string]string{}, Standalone: !r.e.InCluster(), Drill: r.drill}
	for name, value := range variables {
		request.Env[name] = string(value)
	}
	sources := plans.Sources{Blueprints: r.e.API, Target: r.e.API, Record: func(b backup.Backup) (backup.Record, error) {
		return repo.RecordOf(ctx, r.origin, r.found.repository, b)
	}}
	return plans.Gather(ctx, sources, request, r.found.catalogue, r.found.from)
}

// summary is the plan as the CLI prints it.
func (r *plannedRestore) summary() restorePlan {
	from := r.found.from
	summary := restorePlan{Backup: from, At: r.plan.At, Files: from.Files, Bytes: from.Bytes, Servers: r.plan.Servers}
	if r.e.InCluster() {
		summary.Steps = r.plan.Steps
	}
	var blueprints []string
	for _, call := range r.plan.Actions {
		blueprints = append(blueprints, call.Blueprint)
	}
	slices.Sort(blueprints)
	summary.Blueprint = strings.Join(slices.Compact(blueprints), ", ")
	if len(r.plan.Actions) == 1 && r.e.InCluster() {
		summary.Options = r.plan.Actions[0].Options
	}
	if len(r.plan.Overwrites) > 0 {
		summary.Overwrites = strings.Join(r.plan.Overwrites, ", ") + " in the namespace " + r.plan.Namespace
		summary.deletions = r.plan.Deletions
	}
	return summary
}
