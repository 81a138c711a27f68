package loop

import (
	"cmp"
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
)

// User is a Repository and the Schedules that name it, as they apply to it. The objects belong to the cache, and must not be changed.
type User struct {
	Repository *v1alpha1.Repository
	Schedules  []*v1alpha1.Schedule
}

func byName[T client.Object](a, b T) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// Sorted returns pointers to the items of a list, sorted by namespace and name.
func Sorted[T any, P pointerTo[T]](items []T) []P {
	pointers := make([]P, len(items))
	for i := range items {
		pointers[i] = &items[i]
	}
	slices.SortFunc(pointers, byName)
	return pointers
}

// RepositoriesWith lists, by namespace and name, the Repositories that point at the restic repository with the given id.
func (e Env) RepositoriesWith(ctx context.Context, id string) ([]*v1alpha1.Repository, error) {
	var repositories v1alpha1.RepositoryList
	err := e.Cache.List(ctx, &repositories, client.MatchingFields{repositoryID: v1alpha1.ShortID(id)}, client.UnsafeDisableDeepCopy)
	return Sorted(repositories.Items), err
}

// SchedulesOf lists, by name, the Schedules that name a Repository.
func (e Env) SchedulesOf(ctx context.Context, repository client.Object) ([]*v1alpha1.Schedule, error) {
	var schedules v1alpha1.ScheduleList
	err := e.Cache.List(ctx, &schedules, client.InNamespace(repository.GetNamespace()),
		client.MatchingFields{namedRepository: repository.GetName()}, client.UnsafeDisableDeepCopy)
	return Sorted(schedules.Items), err
}

// UsersOf lists the Repositories that have the given id, each with its Schedules.
func (e Env) UsersOf(ctx context.Context, id string) ([]User, error) {
	repositories, err := e.RepositoriesWith(ctx, id)
	users := make([]User, len(repositories))
	for i, repository := range repositories {
		users[i].Repository = repository
		if err == nil {
			users[i].Schedules, err = e.SchedulesOf(ctx, repository)
		}
		for s, schedule := range users[i].Schedules {
			users[i].Schedules[s] = schedule.In(repository.Name)
		}
	}
	return users, err
}

// HoldsTenant reports whether a Repository is a BackupPolicy's own way to the backups of a namespace.
func (e Env) HoldsTenant(repository *v1alpha1.Repository) bool {
	return repository.Namespace == e.Namespace && repository.Labels[v1alpha1.LabelTenant] != ""
}

// Trusted returns the users that have a say in a repository's maintenance. For a BackupPolicy's, those are in Belay's own namespace.
func (e Env) Trusted(users []User) []User {
	if !slices.ContainsFunc(users, func(user User) bool { return e.HoldsTenant(user.Repository) }) {
		return users
	}
	return slices.DeleteFunc(slices.Clone(users), func(user User) bool { return user.Repository.Namespace != e.Namespace })
}
