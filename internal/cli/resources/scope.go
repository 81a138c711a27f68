package resources

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
)

// checkKinds refuses the kinds that the command's mode lacks.
func checkKinds(e *env.Env, targets []cmdline.ObjectName) error {
	for _, named := range targets {
		if err := manifest.CheckKind(e, named.Kind); err != nil {
			return err
		}
	}
	return nil
}

// getObject reads an object by its name. For a cluster-scoped one that is missing, the error names no namespace.
func getObject(ctx context.Context, e *env.Env, object client.Object) error {
	named := cmdline.NameOf(object)
	err := e.Get(ctx, named.Name, object)
	if !named.Kind.ClusterScoped() || !errs.Is(err, errs.NotFound) || e.API == nil {
		return err
	}
	names, _ := e.ListNames(ctx, named.Kind) // they only improve the message
	return errs.New(errs.NotFound, "there is no %s %q in the cluster; %s", named.Kind.Kind, named.Name, errs.Suggest(named.Name, names))
}
