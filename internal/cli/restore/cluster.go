package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/cli/submit"
	plans "belay.dev/belay/internal/protect/restore"
	"belay.dev/belay/internal/storage/backup"
)

// clusterRestore is a Restore that the CLI is about to create or to retry. The CLI makes the same plan as the operator will,
// in order to ask for consent, and to do first what takes its caller's rights.
type clusterRestore struct {
	// e is in the namespace of the Restore, and origin in that of the repository which the user has named.
	e, origin *env.Env
	found     selection
	object    *v1alpha1.Restore
	plan      *plans.Plan
	// allowClusterAccess is consent to create the cluster-scoped objects that give access.
	allowClusterAccess bool
	// scratch means that the namespace is about to be removed, with all that was lent to it.
	scratch bool
}

func restoreInCluster(ctx context.Context, e *env.Env, o *restoreOptions, work *submit.Submission, id string) error {
	namespace, err := takeNamespace(e, o)
	if err != nil {
		return err
	}
	found, err := findBackup(ctx, e, o, work, id, true)
	if err != nil {
		return err
	}
	if found.repository.Direct != nil && found.from.Members != nil {
		e.SetDefaultNamespace(found.from.Host)
	}
	r := &clusterRestore{e: e, origin: e.InNamespace(e.Namespace), found: found, allowClusterAccess: o.objects.allowClusterAccess}
	e.Namespace = cmp.Or(namespace, e.Namespace)
	if err := r.makePlan(ctx, o, work); err != nil {
		return err
	}
	if o.dryRun {
		return r.preview(ctx, o)
	}
	if err := r.confirm(ctx); err != nil {
		return err
	}
	return r.start(ctx, &o.start, work.Env)
}

// takeNamespace returns the namespace that the flags name as the destination, if any. It leaves any other destination in its usual spelling.
func takeNamespace(e *env.Env, o *restoreOptions) (string, error) {
	if o.restore.To == "" {
		return o.toNamespace, nil
	}
	object, err := submit.ParseObject(e, o.restore.To)
	switch {
	case err != nil:
		return "", err
	case object.Kind != v1alpha1.KindNamespace:
		o.restore.To = object.String()
		return o.toNamespace, nil
	case o.toNamespace != "" && o.toNamespace != object.Name:
		return "", cmdline.Usagef("--to and --to-namespace name two namespaces; give one")
	}
	o.restore.To = ""
	return object.Name, nil
}

func (r *clusterRestore) makePlan(ctx context.Context, o *restoreOptions, work *submit.Submission) error {
	given, err := r.buildObject(ctx, o)
	if err != nil {
		return err
	}
	facts, err := r.gather(ctx, work.Env)
	if err != nil {
		return err
	}
	r.plan, err = plans.Make(facts)
	if flawed, isFlawed := errors.AsType[*plans.FlawsError](err); isFlawed {
		return cmp.Or(given, &manifest.Blueprint{Blueprint: plans.Blueprint{Name: flawed.Blueprint}}).Explain(flawed.Flaws)
	}
	if errs.Is(err, errs.Invalid) {
		return cmdline.AsUsageError(err)
	}
	if err == nil {
		printNotes(r.e, r.plan.Notes...)
	}
	return err
}

// buildObject turns the flags into a Restore of the chosen backup. It returns the Blueprint that the flags give, or nil.
func (r *clusterRestore) buildObject(ctx context.Context, o *restoreOptions) (given *manifest.Blueprint, err error) {
	var inputs v1alpha1.Action
	o.call.ApplyInputs(&inputs, &manifest.Blueprint{Blueprint: plans.Blueprint{Name: r.found.from.Blueprint, Builtin: true}})
	o.call.Pod.Apply(&inputs)
	if err := submit.CheckInputs(ctx, r.e, &o.call, &inputs); err != nil {
		return nil, err
	}
	r.object = &v1alpha1.Restore{Spec: v1alpha1.RestoreSpec{
		Repository: submit.PendingRepository, Backup: r.found.from.ID, RestoreOptions: o.restore.RestoreOptions, SkipObjects: o.skipObjects,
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

func (r *clusterRestore) gather(ctx context.Context, variables map[string][]byte) (*plans.Facts, error) {
	if err := r.e.Connect(ctx); err != nil {
		return nil, err
	}
	request := plans.Request{Spec: &r.object.Spec, Namespace: r.e.Namespace, Env: map[string]string{}}
	for name, value := range variables {
		request.Env[name] = string(value)
	}
	sources := plans.Sources{Blueprints: r.e.API, Target: r.e.API, Record: func(b backup.Backup) (backup.Record, error) {
		return repo.RecordOf(ctx, r.origin, r.found.repository, b)
	}}
	return plans.Gather(ctx, sources, request, r.found.catalogue, r.found.from)
}

// summary is the plan as the CLI prints it.
func (r *clusterRestore) summary() restorePlan {
	from := r.found.from
	summary := restorePlan{Backup: from, Files: from.Files, Bytes: from.Bytes, Servers: r.plan.Servers, Steps: r.plan.Steps}
	var blueprints []string
	for _, call := range r.plan.Actions {
		blueprints = append(blueprints, call.Blueprint)
	}
	slices.Sort(blueprints)
	summary.Blueprint = strings.Join(slices.Compact(blueprints), ", ")
	if len(r.plan.Actions) == 1 {
		summary.Options = r.plan.Actions[0].Options
	}
	if len(r.plan.Overwrites) > 0 {
		summary.Overwrites = strings.Join(r.plan.Overwrites, ", ") + " in the namespace " + r.plan.Namespace
	}
	return summary
}

// preview prints the plan, and what it would do to the objects.
func (r *clusterRestore) preview(ctx context.Context, o *restoreOptions) error {
	if err := printPlan(r.e, o, r.summary()); err != nil {
		return err
	}
	return r.withObjects(ctx, func(restore *objects.Restore) error { return r.previewObjects(ctx, restore) })
}

// confirm asks a person about all that may be replaced. A script is refused only what is certain to be, since only a worker sees the rest.
func (r *clusterRestore) confirm(ctx context.Context) error {
	spec, summary := &r.object.Spec, r.summary()
	addsFiles := summary.Blueprint == v1alpha1.BlueprintVolumes && len(spec.Include) > 0 && summary.Options["live"] != "false"
	if spec.Overwrite || summary.Overwrites == "" || !r.e.Interactive() || addsFiles && len(r.plan.Certain) == 0 {
		return r.plan.Consent(spec)
	}
	question := fmt.Sprintf("Write %s over %s?", plans.Describe(summary.Backup), summary.Overwrites)
	if spec.Delete {
		question += " Files that it does not have are deleted."
	}
	if r.plan.Objects() != nil {
		question += " Objects that have changed are put back."
	}
	question += summary.describeOptions() + " What was written there since is lost." + summary.describeNotKept()
	err := r.e.Confirm(ctx, question, errs.New(errs.NotEmpty, "nothing was restored, since it would replace the data of %s; "+
		"allow that with --overwrite, or restore elsewhere with --to", summary.Overwrites))
	spec.Overwrite = err == nil
	return err
}
