package restore

import (
	"cmp"
	"context"
	"fmt"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/submit"
)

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
	r := &plannedRestore{e: e, origin: e.InNamespace(e.Namespace), found: found, allowClusterAccess: o.objects.allowClusterAccess, copyKeys: o.copyKeys}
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

// preview prints the plan, and what it would do to the objects.
func (r *plannedRestore) preview(ctx context.Context, o *restoreOptions) (err error) {
	summary := r.summary()
	if summary.At, err = r.previewMoment(ctx); err != nil {
		return err
	}
	if err := printPlan(r.e, o, summary); err != nil {
		return err
	}
	return r.withObjects(ctx, func(restore *objects.Restore) error { return r.previewObjects(ctx, restore) })
}

// confirm asks a person about all that may be replaced. A script is refused only what is certain to be, since only a worker sees the rest.
func (r *plannedRestore) confirm(ctx context.Context) error {
	spec, summary := &r.object.Spec, r.summary()
	addsFiles := summary.Blueprint == v1alpha1.BlueprintVolumes && len(spec.Include) > 0 && summary.Options["live"] != "false"
	if spec.Overwrite || summary.Overwrites == "" || !r.e.Interactive() || addsFiles && len(r.plan.Certain) == 0 {
		return r.plan.Consent(spec)
	}
	question := fmt.Sprintf("Write %s over %s?", summary.describeBackup(), summary.Overwrites)
	if summary.deletions != "" {
		question += " " + summary.deletions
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
