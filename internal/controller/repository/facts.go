package repository

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

const (
	retryAfter = 5 * time.Minute
	secretPoll = 5 * time.Second
	// killGrace is how long an agent has to stop itself at its deadline.
	killGrace = 3 * time.Second
)

// facts are the values that one reconcile reads.
type facts struct {
	now        time.Time
	repository *v1alpha1.Repository
	// id is the repository's id, and the state of the latest request to read it with restic.
	id     rules.Remote[string]
	worker worker.Observation
	// inputs identifies the current versions of the spec and the Secrets. changed means that no worker has tried these versions.
	inputs  string
	changed bool
	lease   loop.Lease
	cluster bool
	// ofPolicy means that a BackupPolicy keeps the repository for a namespace.
	ofPolicy bool
	// changedAt is when a run last changed the repository.
	changedAt time.Time
	// doubtedAt is when a run last failed to open it.
	doubtedAt time.Time
	state     *repostate.Stored
	listing   *v1alpha1.Listing

	// wantedSince is when the newest ActionSet that waits for the repository to be opened was queued.
	wantedSince time.Time
	caller      *v1alpha1.Caller
	// wantedForWriting means that a waiting ActionSet makes a backup or a copy in the repository.
	wantedForWriting bool
	// wantedByRestore means that a Restore expects backups in a repository that has never been opened. Its URL may be mistyped.
	wantedByRestore bool
	// awaitsOriginal means that the repository is to be created like another one, which is still being opened.
	awaitsOriginal bool
}

func (c controller) gather(ctx context.Context, repository *v1alpha1.Repository) (*facts, error) {
	f := &facts{now: c.Now(), repository: repository, id: loop.Access(repository), cluster: c.InCluster()}
	versions, err := access.Versions(ctx, c.As(f.owner().ServiceAccount()), repository)
	if err != nil && !errs.IsPermanent(err) { // the attempt to open the repository reports a permanent error
		return nil, err
	}
	f.ofPolicy = repository.Spec.Tenant != nil && c.HoldsTenant(repository)
	f.inputs = access.Inputs(repository, versions)
	f.changed = f.inputs != repository.Status.Access.Inputs
	if f.lease, err = c.leaseFor(ctx, f); err != nil {
		return nil, err
	}
	if f.id.Loading() {
		if f.worker, err = c.Workers.Observe(ctx, f.workerID()); errs.IsPermanent(err) {
			f.worker = worker.Observation{State: worker.Finished, Result: protocol.Result{Error: errs.From(err)}}
		} else if err != nil {
			return nil, err
		}
	}
	if f.changedAt, err = c.lastChange(ctx, repository); err != nil {
		return nil, err
	}
	if f.doubtedAt, err = c.lastDoubt(ctx, repository); err != nil {
		return nil, err
	}
	if f.state, err = repostate.Read(ctx, c.Cache, c.Namespace, f.knownID()); err != nil {
		return nil, err
	}
	// A run stores its listing before its findings. They are read in the opposite order, so status never has the findings alone.
	if f.listing, err = c.readListing(ctx, f); err != nil {
		return nil, err
	}
	if f.wantedByRestore, err = c.awaitedByRestore(ctx, f); err != nil {
		return nil, err
	}
	if name := repository.Spec.CopyOf; name != "" && f.creating() {
		var original v1alpha1.Repository
		err := c.Cache.Get(ctx, client.ObjectKey{Namespace: repository.Namespace, Name: name}, &original)
		f.awaitsOriginal = err == nil && original.Status.ID == "" && original.Status.Access.Error == nil && original.Spec.CopyOf == ""
	}
	sets, err := c.Awaiting(ctx, repository)
	for _, set := range sets {
		queued := metatime.Time(set.Status.QueuedTime)
		if f.id.SettledSince(queued) || !f.cluster && loop.OpenedByCaller(&set, queued, repository) {
			continue
		}
		if queued.After(f.wantedSince) {
			f.wantedSince, f.caller = queued, set.Spec.Local
		}
		f.wantedForWriting = f.wantedForWriting || slices.ContainsFunc(set.Spec.Actions, func(action v1alpha1.Action) bool {
			return action.Repository == repository.Name && !action.Reads() && (action.Blueprint != v1alpha1.BlueprintMaintenance || action.CopyFrom != "")
		})
	}
	return f, err
}

func (c controller) awaitedByRestore(ctx context.Context, f *facts) (bool, error) {
	if f.id.Data != "" || !f.workerEnded() {
		return false, nil
	}
	var restores v1alpha1.RestoreList
	err := c.Client.List(ctx, &restores, client.InNamespace(f.repository.Namespace))
	return slices.ContainsFunc(restores.Items, func(restore v1alpha1.Restore) bool {
		fills := restore.Status.OnCreation || restore.Spec.When == v1alpha1.RestoreOnCreation // It also serves an application's first start.
		return restore.Spec.Repository == f.repository.Name && !fills && restore.Status.State != v1alpha1.StateComplete
	}), err
}

func (f *facts) owner() worker.Owner {
	return worker.OwnerOf(kind, f.repository, f.repository.Spec.ServiceAccountName)
}

// knownID returns the repository's id. If the id is not in status yet, it is the one that this reconcile is about to store, so that a
// damaged repository is never Ready for a moment.
func (f *facts) knownID() string { return cmp.Or(f.id.Data, f.worker.Result.RepositoryID) }

func (f *facts) refresh() string { return f.repository.Annotations[v1alpha1.AnnotationRefresh] }

func (f *facts) workerID() worker.ID {
	return worker.ID{Owner: f.owner(), Step: strconv.FormatInt(f.id.AskedAt.UnixMicro(), 10)}
}

func (f *facts) deleting() bool { return !f.repository.DeletionTimestamp.IsZero() }

// removable reports whether the finalizer can be removed. A running `restic init` has to finish first, since an interrupted one leaves a
// location that restic refuses.
func (f *facts) removable() bool {
	return f.deleting() && loop.HasFinalizer(f.repository) && (!f.creating() || !f.running() || f.overdue())
}

// implicit reports whether the Repository exists only for runs that name its URL. It is opened only for those runs.
func (f *facts) implicit() bool { return f.repository.Labels[v1alpha1.LabelImplicit] == "true" }

func (f *facts) creating() bool { return f.repository.Status.Access.Creating }

// createsAtOnce spares a new repository the worker that would only find its location empty. The worker that creates it looks first.
// A Repository from a manifest takes both workers, since a Restore that expects backups in it may be applied a moment later.
func (f *facts) createsAtOnce() bool {
	newTenant := f.ofPolicy && !f.repository.Spec.Tenant.Adopts
	requested := f.repository.Annotations[v1alpha1.AnnotationCreate] == "true" && !f.lease.TakenFrom(string(f.repository.UID), f.now)
	return (newTenant || requested) && f.id.AskedAt.IsZero() && f.mayCreate() && !f.creating()
}

// unseenTimedOut reports whether the first worker has used up the short time that the Lease allows. Its pod may wait for a new node,
// or the location may hold a repository that takes long to list.
func (f *facts) unseenTimedOut() bool {
	return f.repository.Status.Access.Unseen && f.worker.Result.Error != nil && !f.now.Before(f.id.Deadline)
}

func beginCreating(f *facts) {
	f.repository.Status.Access.Creating, f.repository.Status.Access.Unseen = true, true
	f.noteInputs()
}

func (f *facts) endCreating() {
	f.repository.Status.Access.Creating, f.repository.Status.Access.Unseen = false, false
}

// noteInputs records what the next worker is started with.
func (f *facts) noteInputs() {
	f.repository.Status.Access.Inputs = f.inputs
	f.repository.Status.Access.Refresh = f.refresh()
}

func (f *facts) mayCreate() bool {
	return f.id.Data == "" && f.repository.Spec.AsOf == nil && (f.wantedForWriting || !f.implicit() && !f.wantedByRestore)
}

func (f *facts) workerEnded() bool { return f.id.Loading() && f.worker.Ended() }

func (f *facts) running() bool { return f.id.Loading() && f.worker.State == worker.Running }

func (f *facts) overdue() bool {
	return f.running() && budget.Budget{Deadline: f.id.Deadline}.Overdue(f.now, killGrace)
}

func (f *facts) workerAbsent() bool { return f.id.Loading() && f.worker.State == worker.Absent }

func (f *facts) holdsUnusedLease() bool {
	return f.lease.Holder() == string(f.repository.UID) && !f.creating()
}

func (f *facts) failing() bool { return !f.implicit() && f.id.Err != nil }

func (f *facts) needsOpen() bool {
	return !f.wantedSince.IsZero() && f.id.Due(f.wantedSince) ||
		!f.implicit() && f.changed || f.refresh() != f.repository.Status.Access.Refresh ||
		f.failing() && f.id.Due(f.now.Add(-retryAfter)) ||
		!f.implicit() && !f.doubtedAt.IsZero() && f.id.Due(f.doubtedAt) ||
		f.locked() && !f.id.Loading() && !f.now.Before(f.nextExtension())
}
