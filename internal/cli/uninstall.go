package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"belay.dev/belay/api/v1alpha1"
)

func (a *app) uninstallCommand() *cobra.Command {
	var timeout durationFlag
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the operator from a cluster",
		Long: `Remove the operator and its roles, unless a run is under way. Belay's kinds, their objects,
what Modules have installed, servers and all backups stay, and a later install goes on from them.`,
		Example: "  belay uninstall",
		Args:    cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			target, api, err := a.helmRelease(ctx, timeout)
			if err != nil {
				return err
			}
			if err := a.connect(ctx); err != nil {
				return err
			}
			var sets v1alpha1.ActionSetList
			if err := api.List(ctx, &sets); err != nil {
				return err
			}
			for _, set := range sets.Items {
				if set.Status.State == v1alpha1.StateRunning {
					return fmt.Errorf("the ActionSet %s/%s is running; wait for it, or stop it with `belay interrupt %[2]s -n %[1]s`", set.Namespace, set.Name)
				}
			}
			var modules v1alpha1.ModuleList
			if err := api.List(ctx, &modules); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
				return err
			}
			for _, module := range modules.Items {
				if op := module.Status.Operation; op != nil && op.State == v1alpha1.StateRunning {
					return fmt.Errorf("the Module %s/%s is at work; wait for it, or stop it with `belay interrupt module/%[2]s -n %[1]s`", module.Namespace, module.Name)
				}
			}
			var servers v1alpha1.ServerList
			if err := api.List(ctx, &servers); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
				return err
			}
			for _, server := range servers.Items {
				if op := server.Status.Operation; op != nil && op.State == v1alpha1.StateRunning {
					return fmt.Errorf("the Server %s/%s is at work; wait for it, or stop it with `belay interrupt server/%[2]s -n %[1]s`", server.Namespace, server.Name)
				}
			}
			if err := target.Remove(ctx, api); err != nil {
				return err
			}
			if err := unguardAll(ctx, api); err != nil {
				return err
			}
			a.sayf("Belay is uninstalled. Its objects and the backups are kept.")
			return nil
		},
	}
	cmd.Flags().Var(&timeout, "timeout", "how long to wait for the operator to go (default 5m)")
	return cmd
}

// unguardAll drops the finalizers that, with no operator, would keep a namespace from being deleted.
func unguardAll(ctx context.Context, api client.Client) error {
	var errs []error
	for _, list := range []client.ObjectList{&v1alpha1.ActionSetList{}, &v1alpha1.RepositoryList{}, &v1alpha1.ModuleList{}, &v1alpha1.StackList{}, &v1alpha1.ServerList{}} {
		listed := api.List(ctx, list)
		if meta.IsNoMatchError(listed) || apierrors.IsNotFound(listed) {
			continue // an earlier release had no such kind
		}
		errs = append(errs, listed, meta.EachListItem(list, func(item runtime.Object) error {
			object, _ := item.(client.Object)
			before, _ := item.DeepCopyObject().(client.Object)
			if !controllerutil.RemoveFinalizer(object, v1alpha1.Finalizer) {
				return nil
			}
			return client.IgnoreNotFound(api.Patch(ctx, object, client.MergeFrom(before)))
		}))
	}
	return errors.Join(errs...)
}
