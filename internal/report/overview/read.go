package overview

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/malformed"
)

// Objects are everything that an Overview is made from, apart from runs and PVCs.
type Objects struct {
	Modules      v1alpha1.ModuleList
	Stacks       v1alpha1.StackList
	Schedules    v1alpha1.ScheduleList
	Repositories v1alpha1.RepositoryList
	Servers      v1alpha1.ServerList
	Blueprints   v1alpha1.BlueprintList
	Restores     v1alpha1.RestoreList
	// Policies are read only for all namespaces of a cluster, and only if the reader may.
	Policies v1alpha1.BackupPolicyList
}

// ReadObjects lists all the kinds in Objects.
func ReadObjects(ctx context.Context, reader client.Reader, options ...client.ListOption) (*Objects, error) {
	o := &Objects{}
	group, ctx := errgroup.WithContext(ctx)
	for _, list := range []client.ObjectList{&o.Modules, &o.Stacks, &o.Schedules, &o.Repositories, &o.Servers, &o.Blueprints, &o.Restores} {
		group.Go(func() error { return reader.List(ctx, list, options...) })
	}
	if new(client.ListOptions).ApplyOptions(options).Namespace == "" {
		group.Go(func() error {
			if err := reader.List(ctx, &o.Policies, options...); !meta.IsNoMatchError(err) && !apierrors.IsForbidden(err) {
				return err
			}
			return nil
		})
	}
	return o, group.Wait()
}

// Scope says what to read.
type Scope struct {
	// Namespace is empty for all.
	Namespace string
	// Cluster means that Belay runs in a cluster, where there can be PVCs.
	Cluster bool
}

// Inputs are what Build takes.
type Inputs struct {
	*Objects
	Histories map[string]*History
	Coverage
	Malformed []Problem
}

// Read gathers the Inputs with the client's permissions. It skips each malformed object, and makes a Problem of it.
func Read(ctx context.Context, api client.Client, scope Scope) (in Inputs, err error) {
	var mu sync.Mutex
	problems := map[string]Problem{}
	reader := malformed.Skipper{Client: api, Skipped: func(object *unstructured.Unstructured, why error) {
		mu.Lock()
		defer mu.Unlock()
		p := Problem{
			Severity: Error, Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName(), Reason: string(malformed.Reason),
			Message: why.Error(),
		}
		problems[p.Namespace+"/"+p.Object()] = p
	}}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		in.Histories, err = Histories(ctx, reader, scope.Namespace)
		return err
	})
	group.Go(func() (err error) {
		in.Objects, err = ReadObjects(ctx, reader, client.InNamespace(scope.Namespace))
		if err == nil && scope.Cluster {
			in.Coverage = ReadCoverage(ctx, reader, scope.Namespace, in.Objects)
		}
		return err
	})
	err = group.Wait()
	for _, key := range slices.Sorted(maps.Keys(problems)) {
		in.Malformed = append(in.Malformed, problems[key])
	}
	return in, err
}
