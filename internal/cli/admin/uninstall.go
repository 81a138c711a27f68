package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/kube/malformed"
)

// NewUninstallCommand returns `belay uninstall`.
func NewUninstallCommand(e *env.Env) *cobra.Command {
	var timeout cmdline.Duration
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the operator from a cluster",
		Long: `Wait for the work under way, and remove the operator and its roles. Belay's kinds, their objects,
what Modules have installed, servers and all backups stay, and a later install goes on from them.`,
		Example: "  belay uninstall",
		Args:    cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			target, api, err := helmRelease(ctx, e, timeout)
			if err != nil {
				return err
			}
			if err := e.Connect(ctx); err != nil {
				return err
			}
			if err := awaitNoWork(ctx, e, malformed.SkipQuietly(api), target.Timeout); err != nil {
				return err
			}
			if err := target.StopOperator(ctx, api); err != nil {
				return err
			}
			if err := removeFinalizers(ctx, api); err != nil {
				return err
			}
			// The release goes last, so that the command can be run again if it is cut short.
			if err := target.Remove(); err != nil {
				return err
			}
			e.Printf("Belay is uninstalled. Its objects and the backups are kept.")
			return nil
		},
	}
	cmd.Flags().Var(&timeout, "timeout", "how long to wait for work to end, and then for the operator to go (default 5m)")
	return cmd
}

// listAll lists a kind in all namespaces. A kind that an earlier release did not have is empty.
func listAll(ctx context.Context, api client.Client, list client.ObjectList) error {
	if err := api.List(ctx, list); !meta.IsNoMatchError(err) {
		return client.IgnoreNotFound(err)
	}
	return nil
}

func awaitNoWork(ctx context.Context, e *env.Env, api client.Client, timeout time.Duration) error {
	var last error
	_ = wait.PollUntilContextTimeout(ctx, time.Second, timeout, true, func(context.Context) (bool, error) {
		work := workUnderWay(ctx, api)
		if work != nil && (last == nil || work.Error() != last.Error()) {
			e.Infof("Waiting: %v", work)
		}
		last = work
		return work == nil, nil
	})
	if err := cmp.Or(last, ctx.Err()); err != nil {
		return fmt.Errorf("nothing was removed, as %w", err)
	}
	return nil
}

func workUnderWay(ctx context.Context, api client.Client) error {
	var sets v1alpha1.ActionSetList
	var modules v1alpha1.ModuleList
	var servers v1alpha1.ServerList
	var schedules v1alpha1.ScheduleList
	if err := cmp.Or(api.List(ctx, &sets), listAll(ctx, api, &modules), listAll(ctx, api, &servers), listAll(ctx, api, &schedules)); err != nil {
		return err
	}
	for _, schedule := range schedules.Items {
		if schedule.Status.Continuous != nil {
			return fmt.Errorf("the Schedule %s/%s has a replication slot on its server; set its spec.suspend to true, so that Belay drops that",
				schedule.Namespace, schedule.Name)
		}
	}
	for _, set := range sets.Items {
		if set.Status.State == v1alpha1.StateRunning {
			return fmt.Errorf("the ActionSet %s/%s is running; wait for it, or stop it with `belay interrupt %[2]s -n %[1]s`", set.Namespace, set.Name)
		}
	}
	const atWork = "the %s %s/%s is at work; wait for it, or stop it with `belay interrupt %s/%[3]s -n %[2]s`"
	for _, module := range modules.Items {
		if op := module.Status.Operation; op != nil && op.State == v1alpha1.StateRunning {
			return fmt.Errorf(atWork, cmdline.KindModule, module.Namespace, module.Name, "module")
		}
	}
	for _, server := range servers.Items {
		if op := server.Status.Operation; op != nil && op.State == v1alpha1.StateRunning {
			return fmt.Errorf(atWork, v1alpha1.KindServer, server.Namespace, server.Name, "server")
		}
	}
	return nil
}

// removeFinalizers removes the finalizers that, with no operator, would keep a namespace from being deleted.
func removeFinalizers(ctx context.Context, api client.Client) error {
	var errs []error
	for _, kind := range []string{v1alpha1.KindRestore, "ActionSet", "Repository", "Schedule", cmdline.KindModule, "Stack", v1alpha1.KindServer} {
		var list metav1.PartialObjectMetadataList // Even a malformed object has metadata.
		list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
		errs = append(errs, listAll(ctx, api, &list))
		for _, object := range list.Items {
			object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
			before := object.DeepCopy()
			if controllerutil.RemoveFinalizer(&object, v1alpha1.Finalizer) {
				errs = append(errs, client.IgnoreNotFound(api.Patch(ctx, &object, client.MergeFrom(before))))
			}
		}
	}
	return errors.Join(errs...)
}
