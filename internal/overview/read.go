package overview

import (
	"context"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
)

// Objects are all that an Overview is made from, apart from runs and claims.
type Objects struct {
	Modules      v1alpha1.ModuleList
	Stacks       v1alpha1.StackList
	Schedules    v1alpha1.ScheduleList
	Repositories v1alpha1.RepositoryList
	Servers      v1alpha1.ServerList
	Blueprints   v1alpha1.BlueprintList
}

// ReadObjects lists them.
func ReadObjects(ctx context.Context, reader client.Reader, options ...client.ListOption) (*Objects, error) {
	o := &Objects{}
	group, ctx := errgroup.WithContext(ctx)
	for _, list := range []client.ObjectList{&o.Modules, &o.Stacks, &o.Schedules, &o.Repositories, &o.Servers, &o.Blueprints} {
		group.Go(func() error { return reader.List(ctx, list, options...) })
	}
	return o, group.Wait()
}

// Scope says what to read.
type Scope struct {
	// Namespace is empty for all.
	Namespace string
	// Cluster means that there can be claims.
	Cluster bool
}

// Inputs are what Build takes.
type Inputs struct {
	*Objects
	Histories map[string]*History
	Coverage
}

// Read gathers the Inputs with the rights of the reader.
func Read(ctx context.Context, reader client.Reader, scope Scope) (in Inputs, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		in.Histories, err = Histories(ctx, reader, scope.Namespace)
		return err
	})
	group.Go(func() (err error) {
		if in.Objects, err = ReadObjects(ctx, reader, client.InNamespace(scope.Namespace)); err == nil && scope.Cluster {
			in.Coverage = ReadCoverage(ctx, reader, scope.Namespace, in.Objects)
		}
		return err
	})
	err = group.Wait()
	return in, err
}
