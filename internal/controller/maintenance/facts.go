package maintenance

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/childrun"
	"belay.dev/belay/internal/reconcile/loop"
)

// facts are the values that one reconcile reads. Gathering them writes nothing.
type facts struct {
	now      time.Time
	id       string
	state    *repostate.Stored
	settings repostate.Settings
	dormant  bool

	hosts []host
	// sets are the ActionSets of the repository id, newest first. run is the ActionSet that the state names, if it exists. Neither may be
	// changed.
	sets  []v1alpha1.ActionSet
	run   *v1alpha1.ActionSet
	locks []lock.Request
}

// host supplies the namespace and credentials for a run: it is a Repository, with or without a Schedule that uses it.
type host struct {
	repository *v1alpha1.Repository
	schedule   *v1alpha1.Schedule
}

func (h host) endpoint() string { return h.repository.Status.Place }

// key is equal for hosts that have the same credentials and permissions.
func (h host) key() string {
	key := h.repository.Namespace + "/" + h.repository.Name
	if h.schedule != nil {
		key += "/" + h.schedule.Spec.ServiceAccountName.OrDefault()
	}
	return key
}

func usable(repository *v1alpha1.Repository) bool {
	return repository.Status.Access.Error == nil && repository.DeletionTimestamp.IsZero()
}

func (c controller) gather(ctx context.Context, id string) (f *facts, err error) {
	f = &facts{now: c.Now().UTC(), id: id, settings: c.settings, dormant: c.dormant}
	f.state, err = repostate.Read(ctx, c.Cache, c.Namespace, id)
	if err == nil && f.child().NeedsFreshParent() {
		f.state, err = repostate.Read(ctx, c.Client, c.Namespace, id)
	}
	if err != nil {
		return nil, err
	}
	users, err := c.UsersOf(ctx, id)
	if err != nil {
		return nil, err
	}
	f.hosts = hostsOf(c.Trusted(users))
	f.sets, err = c.History(ctx, client.MatchingFields{index.Name: id})
	if err != nil || f.state.Run == nil {
		return f, err
	}
	if f.run, err = f.child().Find(ctx, c.Env, f.sets); err != nil {
		return nil, err
	}
	read, err := lock.Read(ctx, c.Cache, c.Namespace, lock.ForRepository(id))
	f.locks = read.Requests
	return f, err
}

// hostsOf lists the hosts of some Repositories. Hosts with a Schedule come first.
func hostsOf(users []loop.User) []host {
	var scheduled, bare []host
	for _, user := range users {
		for _, schedule := range user.Schedules {
			if schedule.DeletionTimestamp.IsZero() {
				scheduled = append(scheduled, host{user.Repository, schedule})
			}
		}
		bare = append(bare, host{repository: user.Repository})
	}
	return append(scheduled, bare...)
}

func (f *facts) findHost(fits func(host) bool) (host, bool) {
	if i := slices.IndexFunc(f.hosts, fits); i >= 0 {
		return f.hosts[i], true
	}
	return host{}, false
}

// scheduledRepositories returns the physical repositories that a Schedule uses.
func (f *facts) scheduledRepositories() map[string]bool {
	physical := map[string]bool{}
	for _, h := range f.hosts {
		if h.schedule != nil {
			physical[f.state.At(h.endpoint()).Physical] = true
		}
	}
	return physical
}

func (f *facts) child() childrun.Run {
	run := f.state.Run
	if run == nil {
		return childrun.Run{}
	}
	return childrun.Run{Key: client.ObjectKey{Namespace: run.Namespace, Name: run.Name}, Created: run.Created, Set: f.run}
}

func (f *facts) runFinished() bool   { return f.child().Finished() }
func (f *facts) runDeleted() bool    { return f.child().Deleted() }
func (f *facts) runUnrecorded() bool { return f.child().Unrecorded() }
func (f *facts) needsCreate() bool   { return f.child().NeedsCreate() }
func (f *facts) busy() bool          { return f.child().Active() }

// runHost returns the host of the named run, if that host still exists.
func (f *facts) runHost() (host, bool) {
	return f.findHost(func(h host) bool { return h.key() == f.state.Run.Host && h.endpoint() == f.state.Run.Endpoint })
}

// runObsolete reports whether the named run should no longer be created.
func (f *facts) runObsolete() bool {
	if !f.needsCreate() {
		return false
	}
	run := f.state.Run
	if _, found := f.runHost(); !found {
		return true
	}
	if run.Task == repostate.Identify {
		return false
	}
	return !slices.ContainsFunc(f.scheduledTasks(), func(t scheduledTask) bool {
		return t.task == run.Task && f.state.Same(t.endpoint, run.Endpoint) && f.due(t)
	})
}

func (f *facts) overHistoryLimit() *v1alpha1.ActionSet {
	if f.busy() {
		return nil // the history includes the current run, whose result is not stored yet
	}
	return loop.OverHistoryLimit(f.sets, func(set *v1alpha1.ActionSet) int32 {
		if set.Labels[v1alpha1.LabelMaintenance] == string(repostate.Identify) && set.Status.State == v1alpha1.StateComplete {
			return 0
		}
		return loop.DefaultHistory * int32(max(len(f.scheduledRepositories()), 1))
	})
}
