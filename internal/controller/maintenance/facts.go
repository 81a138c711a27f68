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

type facts struct {
	now      time.Time
	id       string
	ledger   *repostate.Stored
	settings repostate.Settings
	dormant  bool

	hosts []host
	// sets are those that were started for the id, newest first, and run is the ledger's, if it exists. They must not be changed.
	sets   []v1alpha1.ActionSet
	run    *v1alpha1.ActionSet
	claims []lock.Request
}

// host is a way to run something on a repository: a Repository, as a Schedule uses it or by itself.
type host struct {
	repository *v1alpha1.Repository
	schedule   *v1alpha1.Schedule
}

func (h host) place() string { return h.repository.Status.Place }

// key is equal for hosts that have the same credentials and rights.
func (h host) key() string {
	key := h.repository.Namespace + "/" + h.repository.Name
	if h.schedule != nil {
		key += "/" + h.schedule.Spec.ServiceAccountName.OrDefault()
	}
	return key
}

func opens(repository *v1alpha1.Repository) bool {
	return repository.Status.Access.Error == nil && repository.DeletionTimestamp.IsZero()
}

func (c controller) gather(ctx context.Context, id string) (f *facts, err error) {
	f = &facts{now: c.Now().UTC(), id: id, settings: c.settings, dormant: c.dormant}
	f.ledger, err = repostate.Read(ctx, c.Cache, c.Namespace, id)
	if err == nil && f.child().NeedsFreshParent() {
		f.ledger, err = repostate.Read(ctx, c.Client, c.Namespace, id)
	}
	if err != nil {
		return nil, err
	}
	users, err := c.UsersOf(ctx, id)
	if err != nil {
		return nil, err
	}
	f.hosts = hostsOf(users)
	if f.sets, err = c.History(ctx, client.MatchingFields{index.Name: id}); err != nil || f.ledger.Run == nil {
		return f, err
	}
	if f.run, err = f.child().Find(ctx, c.Env, f.sets); err != nil {
		return nil, err
	}
	read, err := lock.Read(ctx, c.Cache, c.Namespace, lock.ForRepository(id))
	f.claims = read.Requests
	return f, err
}

// hostsOf lists those with a Schedule first.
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

// scheduledSites are those that a Schedule uses.
func (f *facts) scheduledSites() map[string]bool {
	sites := map[string]bool{}
	for _, h := range f.hosts {
		if h.schedule != nil {
			sites[f.ledger.At(h.place()).Physical] = true
		}
	}
	return sites
}

func (f *facts) child() childrun.Run {
	run := f.ledger.Run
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

// runHost is that of the named run, if it still is one.
func (f *facts) runHost() (host, bool) {
	return f.findHost(func(h host) bool { return h.key() == f.ledger.Run.Host && h.place() == f.ledger.Run.Endpoint })
}

// outdated means that the named run should not begin after all.
func (f *facts) outdated() bool {
	if !f.needsCreate() {
		return false
	}
	run := f.ledger.Run
	if _, found := f.runHost(); !found || run.Task == repostate.Identify {
		return !found
	}
	return !slices.ContainsFunc(f.duties(), func(d duty) bool { return d.task == run.Task && f.ledger.Same(d.place, run.Endpoint) && f.due(d) })
}

func (f *facts) surplus() *v1alpha1.ActionSet {
	if f.busy() {
		return nil // it may be the one whose end is not noted yet
	}
	return loop.OverHistoryLimit(f.sets, func(set *v1alpha1.ActionSet) int32 {
		if set.Labels[v1alpha1.LabelMaintenance] == string(repostate.Identify) && set.Status.State == v1alpha1.StateComplete {
			return 0
		}
		return loop.DefaultHistory * int32(max(len(f.scheduledSites()), 1))
	})
}
