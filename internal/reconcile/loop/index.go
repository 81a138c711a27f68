package loop

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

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

// Indexes are the cache indexes that the methods of Env need.
var Indexes = []Index{
	{&v1alpha1.ActionSet{}, awaitedRepository, AwaitedRepositories},
	{&v1alpha1.Repository{}, repositoryID, func(object client.Object) []string {
		repository, _ := object.(*v1alpha1.Repository)
		return []string{v1alpha1.ShortID(repository.Status.ID)}
	}},
	{&v1alpha1.Schedule{}, namedRepository, func(object client.Object) []string {
		schedule, _ := object.(*v1alpha1.Schedule)
		return []string{schedule.Spec.Action.Repository}
	}},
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
func AwaitedRepositories(object client.Object) []string {
	set, _ := object.(*v1alpha1.ActionSet)
	if set.Status.State != v1alpha1.StatePending || len(set.Status.Actions) == 0 || len(set.Status.Gates) > 0 {
		return nil
	}
	var names []string
	for _, action := range set.Spec.Actions {
		if action.Repository != "" {
			names = append(names, action.Repository)
		}
	}
	return names
}

// Awaiting lists the ActionSets that wait for a Repository to be opened.
func (e Env) Awaiting(ctx context.Context, repository client.Object) ([]v1alpha1.ActionSet, error) {
	var sets v1alpha1.ActionSetList
	err := e.Cache.List(ctx, &sets, client.InNamespace(repository.GetNamespace()), client.MatchingFields{awaitedRepository: repository.GetName()})
	return sets.Items, err
}
