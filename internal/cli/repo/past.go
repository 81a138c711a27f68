package repo

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/protect/access"
)

// BindAsOf adds the flag --as-of to a command.
func BindAsOf(cmd *cobra.Command, into *cmdline.Time) {
	cmd.Flags().Var(into, "as-of", "read a bucket with Object Lock as it was at a time, or a duration ago")
}

// GoBack turns the repository into its state at a time, unless that is zero. The result has no Repository until it is registered.
func (r *Repository) GoBack(ctx context.Context, e *env.Env, at time.Time) error {
	if at.IsZero() {
		return nil
	}
	if at.After(time.Now()) {
		return cmdline.Usagef("--as-of is in the future; give a time before the damage")
	}
	if r.Name != "" && e.InCluster() {
		var stored v1alpha1.Repository
		err := e.Get(ctx, r.Name, &stored)
		if err == nil {
			r.Restic.Repository, err = access.Load(ctx, e.API, &stored, true)
		}
		if err != nil {
			return err
		}
	}
	repository := &r.Restic.Repository
	if !strings.HasPrefix(repository.URL, "s3:") && !strings.HasPrefix(repository.URL, "rest:https://"+v1alpha1.GatewayPrefix) {
		return cmdline.Usagef("%s keeps no earlier states; --as-of needs an S3 bucket with Object Lock", repository.URL)
	}
	repository.AsOf, repository.Lock, repository.Rotation = at.Truncate(time.Microsecond), nil, nil
	r.Name, r.Copied = "", e.InCluster()
	return nil
}

// DropPast deletes the Repository that was registered for an earlier state, unless a run may be using it.
func (r *Repository) DropPast(ctx context.Context, e *env.Env) {
	var stored v1alpha1.Repository
	var sets v1alpha1.ActionSetList
	var restores v1alpha1.RestoreList
	here := client.InNamespace(e.Namespace)
	if r.Name == "" || r.Restic.Repository.AsOf.IsZero() || e.Get(ctx, r.Name, &stored) != nil || stored.Labels[v1alpha1.LabelImplicit] == "" ||
		e.API.List(ctx, &sets, here) != nil || e.API.List(ctx, &restores, here) != nil {
		return
	}
	running := slices.ContainsFunc(sets.Items, func(set v1alpha1.ActionSet) bool {
		return !set.Status.State.Finished() && slices.Contains(set.Spec.Actions[0].Repositories(), r.Name)
	})
	if !running && !slices.ContainsFunc(restores.Items, func(restore v1alpha1.Restore) bool { return restore.Spec.Repository == r.Name }) {
		_ = await.Delete(ctx, e, &stored, true) // A Repository that is left behind does no harm.
	}
}
