package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/follow"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/cli/submit"
	plans "belay.dev/belay/internal/protect/restore"
)

// Corrections are what `belay retry` changes before it runs something again.
type Corrections struct {
	Overwrite      bool
	Options        cmdline.Pairs
	ServiceAccount string
	Objects        ObjectFlags
}

// Retry has a failed Restore make another attempt.
func Retry(ctx context.Context, e *env.Env, object *v1alpha1.Restore, flags *submit.StartFlags, corrections *Corrections) error {
	if !object.Status.State.Finished() && failedSet(ctx, e, object) {
		_ = follow.EndOf(ctx, e, object) // The operator is about to record the failure.
	}
	if state := object.Status.State; state != v1alpha1.StateFailed {
		return fmt.Errorf("%s is %s, and only a failed Restore can be retried", object.Name, cmp.Or(state, v1alpha1.StatePending))
	}
	if object.DeletionTimestamp != nil {
		return fmt.Errorf("the Restore %s is being deleted; let it go with `%s`, and restore again", object.Name, e.Suggestion("release restore/"+object.Name))
	}
	token := await.RetryToken()
	if flags.Name != "" {
		if err := cmdline.CheckName("an ActionSet", flags.Name); err != nil {
			return err
		}
		token += "/" + flags.Name
	}
	before := object.DeepCopy()
	corrections.apply(&object.Spec, flags)
	object.Annotations = cmdline.Merged(object.Annotations, map[string]string{v1alpha1.AnnotationRetry: token})
	r := &plannedRestore{e: e, origin: e, object: object, allowClusterAccess: corrections.Objects.allowClusterAccess}
	err := r.prepareAgain(ctx)
	if err == nil {
		err = e.API.Patch(ctx, object, client.MergeFrom(before))
	}
	if err != nil {
		return errors.Join(err, r.takeBack(ctx))
	}
	return r.follow(ctx, flags, before.Status.Attempt.Number)
}

func failedSet(ctx context.Context, e *env.Env, object *v1alpha1.Restore) bool {
	var set v1alpha1.ActionSet
	return e.Get(ctx, object.Status.ActionSet, &set) == nil && set.Status.State == v1alpha1.StateFailed
}

func (c *Corrections) apply(spec *v1alpha1.RestoreSpec, flags *submit.StartFlags) {
	spec.Overwrite = spec.Overwrite || c.Overwrite
	spec.Options = c.Correct(spec.Options)
	spec.ServiceAccountName = cmp.Or(v1alpha1.AccountName(c.ServiceAccount), spec.ServiceAccountName)
	c.Objects.apply(&spec.RestoreOptions)
	flags.SetBudgets(&spec.Timeout, &spec.CleanupTimeout, &spec.PickupTimeout)
}

// Correct returns options with the corrections. A correction with an empty value removes its option.
func (c *Corrections) Correct(options map[string]string) map[string]string {
	options = cmdline.Merged(options, c.Options)
	maps.DeleteFunc(options, func(name, value string) bool { _, corrected := c.Options[name]; return corrected && value == "" })
	return options
}

// prepareAgain checks the corrected spec, and does again what takes the caller's rights. Without a plan, the operator finds out by itself.
func (r *plannedRestore) prepareAgain(ctx context.Context) (err error) {
	chosen := r.object.Status.Plan
	if chosen == nil || !r.e.InCluster() {
		return nil
	}
	if r.found.repository, err = repo.Choose(ctx, r.e, r.object.Spec.Repository, false); err != nil {
		return err
	}
	r.found.repository.ServiceAccount = string(r.object.Spec.ServiceAccountName)
	if r.found.catalogue, err = repo.ListBackups(ctx, r.e, r.found.repository, false); err != nil {
		return err
	}
	query := plans.Request{Spec: &r.object.Spec, Namespace: r.e.Namespace}.Source()
	query.ID, query.AllowIncomplete = chosen.Backup, r.object.Spec.AllowIncomplete
	if r.found.from, err = r.found.catalogue.Select(query); err != nil {
		return err
	}
	var secret corev1.Secret
	if name := r.object.Spec.EnvSecret(); name != "" {
		if err := r.e.Get(ctx, name, &secret); err != nil {
			return err
		}
	}
	facts, err := r.gather(ctx, secret.Data)
	if err != nil {
		return err
	}
	if r.plan, err = plans.Make(facts); err != nil || r.plan.Namespace != r.e.Namespace {
		return err
	}
	return r.prepare(ctx)
}
