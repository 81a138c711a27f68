package loop

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/api/v1alpha1"
)

const (
	awaitedRepository = "awaitedRepository"
	repositoryID      = "repositoryID"
	namedRepository   = "namedRepository"
)

// Index is a way to find objects in the cache.
type Index struct {
	Of   client.Object
	Name string
	Keys client.IndexerFunc
}

// IndexBy returns an Index of the kind T.
func IndexBy[T any, P pointerTo[T]](name string, keys func(P) []string) Index {
	return Index{Of: P(new(T)), Name: name, Keys: func(object client.Object) []string { return keys(object.(P)) }}
}

// Indexes are the cache indexes that the methods of Env need.
var Indexes = []Index{
	IndexBy(awaitedRepository, AwaitedRepositories),
	IndexBy(repositoryID, func(repository *v1alpha1.Repository) []string {
		return []string{v1alpha1.ShortID(repository.Status.ID)}
	}),
	IndexBy(namedRepository, (*v1alpha1.Schedule).Repositories),
}

// ByLabel returns an Index of ActionSets by the value of a label. The Index has the label's name.
func ByLabel(label string) Index {
	return Index{&v1alpha1.ActionSet{}, label, func(set client.Object) []string {
		if value := set.GetLabels()[label]; value != "" {
			return []string{value}
		}
		return nil
	}}
}

// AddIndexes adds indexes to a cache.
func AddIndexes(ctx context.Context, indexer client.FieldIndexer, indexes ...Index) (err error) {
	for _, index := range indexes {
		fresh, _ := index.Of.DeepCopyObject().(client.Object)
		err = errors.Join(err, indexer.IndexField(ctx, fresh, index.Name, index.Keys))
	}
	return err
}

// AwaitedRepositories returns the names of the Repositories that have to be opened before a planned ActionSet can start.
func AwaitedRepositories(set *v1alpha1.ActionSet) []string {
	if set.Status.State != v1alpha1.StatePending || len(set.Status.Actions) == 0 || len(set.Status.Gates) > 0 {
		return nil
	}
	var names []string
	for _, action := range set.Spec.Actions {
		names = append(names, action.Repositories()...)
	}
	return names
}

// Awaiting lists the ActionSets that wait for a Repository to be opened.
func (e Env) Awaiting(ctx context.Context, repository client.Object) ([]v1alpha1.ActionSet, error) {
	var sets v1alpha1.ActionSetList
	err := e.Cache.List(ctx, &sets, client.InNamespace(repository.GetNamespace()), client.MatchingFields{awaitedRepository: repository.GetName()})
	return sets.Items, err
}

// Enqueue returns a handler that reconciles the objects which are related to a watched object.
func Enqueue[T client.Object](related func(context.Context, T) []reconcile.Request) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		return related(ctx, object.(T))
	})
}

// Changed returns a predicate that filters out the updates which leave an aspect of an object as it was.
func Changed[T client.Object, A comparable](aspect func(T) A) predicate.Funcs {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return aspect(e.ObjectOld.(T)) != aspect(e.ObjectNew.(T)) }}
}
