package repository

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/catalogue"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/worker"
)

const (
	openTimeout = restic.OpenTimeout + 10*time.Second
	// listTimeout allows for a pod to start and to list a large repository.
	listTimeout = 10 * time.Minute
	leasePoll   = 200 * time.Millisecond
)

func (c controller) rules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "Remove", When: (*facts).removable, Do: c.remove},
		loop.FinalizerRule(c.Env.Env, func(f *facts) client.Object { return f.repository }),
		{Name: "KillOverdueWorker", When: (*facts).overdue, Do: c.kill},
		{Name: "AwaitAnswer", When: (*facts).running, Do: awaitWorker},
		{Name: "AwaitRemoval", When: (*facts).deleting, Do: rules.Rest[*facts]},
		{Name: "StoreAnswer", When: (*facts).workerEnded, Do: c.storeResult},
		{Name: "LaunchWorker", When: (*facts).workerAbsent, Do: c.launch},
		{Name: "ReleaseLease", When: (*facts).holdsUnusedLease, Do: c.releaseLease},
		{Name: "SkipFirstOpen", When: (*facts).createsAtOnce, Do: rules.Record(beginCreating)},
		{Name: "AskToCreate", When: (*facts).creating, Do: c.requestCreate},
		{Name: "AskToOpen", When: (*facts).needsOpen, Do: c.requestOpen},
		{Name: "AwaitRetry", When: (*facts).failing, Do: awaitRetry},
		{Name: "AwaitExtension", When: (*facts).locked, Do: c.awaitExtension},
	}
}

func (c controller) remove(ctx context.Context, f *facts) (rules.Outcome, error) {
	if err := c.Workers.Remove(ctx, f.owner()); err != nil {
		return rules.Outcome{}, err
	}
	leaseErr := c.ReleaseLease(ctx, f.lease, string(f.repository.UID))
	secretErr := c.DeleteOwnedSecret(ctx, f.owner().ServiceAccount(), f.repository.Spec.SecretRef.Name)
	if err := errors.Join(leaseErr, secretErr); err != nil {
		return rules.Outcome{}, err
	}
	if !f.cluster {
		if err := catalogue.Delete(ctx, c.Client, f.repository); err != nil {
			return rules.Outcome{}, err
		}
	}
	return c.RemoveFinalizer(ctx, f.repository)
}

func (c controller) kill(ctx context.Context, f *facts) (rules.Outcome, error) {
	return rules.Outcome{Acted: true}, c.Workers.Kill(ctx, f.workerID())
}

func awaitWorker(_ context.Context, f *facts) (rules.Outcome, error) {
	return rules.Wait("Opening", "waiting for restic", f.id.Deadline.Add(killGrace))
}

func awaitRetry(_ context.Context, f *facts) (rules.Outcome, error) {
	next := f.id.SettledAsk.Add(retryAfter)
	if f.cluster {
		next = rules.Sooner(next, f.now.Add(secretPoll))
	}
	if f.locked() {
		next = rules.Sooner(next, f.nextExtension())
	}
	return rules.Wait("Failing", "waiting to try again", next)
}

func (c controller) requestOpen(ctx context.Context, f *facts) (rules.Outcome, error) {
	timeout := openTimeout
	if f.cluster {
		timeout = listTimeout
	}
	if f.locked() {
		timeout = extendTimeout
	}
	f.id.Ask(f.now, timeout)
	f.noteInputs()
	return rules.Outcome{Acted: true}, c.Workers.Remove(ctx, f.owner())
}

func (c controller) requestCreate(ctx context.Context, f *facts) (rules.Outcome, error) {
	if f.awaitsOriginal {
		return rules.Wait("WaitingForOriginal", "the Repository "+f.repository.Spec.CopyOf+" is being opened", f.now.Add(leasePoll))
	}
	if f.lease.TakenFrom(string(f.repository.UID), f.now) {
		return rules.Wait("WaitingForLease", "another repository is being created", f.now.Add(leasePoll))
	}
	if err := c.TakeLease(ctx, f.lease, string(f.repository.UID), f.now); err != nil {
		return rules.Outcome{}, err
	}
	f.id.Ask(f.now, loop.InitTimeout)
	return rules.Acted()
}

func (c controller) releaseLease(ctx context.Context, f *facts) (rules.Outcome, error) {
	return rules.Outcome{Acted: true}, c.ReleaseLease(ctx, f.lease, string(f.repository.UID))
}

func (c controller) launch(ctx context.Context, f *facts) (rules.Outcome, error) {
	if !f.now.Before(f.id.Deadline) {
		// The operator was down, so the worker was never started. The Lease, if one was taken, has expired.
		f.id.Deadline = time.Time{}
		f.repository.Status.Access.Inputs = ""
		return rules.Acted()
	}
	spec, err := c.job(ctx, f)
	if err == nil {
		err = c.Workers.Start(ctx, f.workerID(), spec)
	}
	if errs.IsPermanent(err) {
		f.fail(err)
		return rules.Acted()
	}
	return rules.Outcome{Acted: true}, err
}

func (c controller) job(ctx context.Context, f *facts) (worker.Spec, error) {
	repository, err := access.Load(ctx, c.As(f.owner().ServiceAccount()), f.repository, c.Ambient)
	if err := cmp.Or(access.CheckHome(f.repository.Spec.URL, f.cluster), err); err != nil {
		return worker.Spec{}, err
	}
	spec := worker.Spec{Job: protocol.Job{
		Operation: protocol.OpenRepository, Deadline: f.id.Deadline, Restic: &restic.Client{Repository: repository}, Secrets: repository.Secrets(),
	}}
	// Standalone, the CLI lists a repository by itself, so only a Restore asks for a listing.
	spec.List = f.cluster || f.repository.Status.Access.Refresh != ""
	if spec.List {
		_, spec.RecordOf, _ = strings.Cut(f.repository.Status.Access.Refresh, "/")
		spec.RepositoryID = f.id.Data
		spec.Pod.Repository = &metav1.ObjectMeta{Namespace: f.repository.Namespace, Name: f.repository.Name, UID: f.repository.UID}
		spec.Intact = catalogue.Intact(ctx, c.As(f.owner().ServiceAccount()), f.repository)
	}
	if f.cluster {
		spec.Run.Namespace = f.repository.Namespace
		// A new PVC belongs to root.
		spec.Pod.Identity = &worker.Identity{User: protocol.Nobody, Group: protocol.Nobody, FSGroup: new(int64(protocol.Nobody))}
	} else if f.caller != nil {
		spec.Env = f.caller.Env
	}
	spec.Lock = f.lockState()
	if spec.Tenant, err = c.tenantToAdmit(ctx, f); err != nil || !f.creating() {
		return spec, err
	}
	if original := f.repository.Spec.CopyOf; original != "" {
		key := client.ObjectKey{Namespace: f.repository.Namespace, Name: original}
		if err := access.AddSource(ctx, c.Client, c.As(f.owner().ServiceAccount()), key, &spec.Job); err != nil {
			return spec, err
		}
	}
	// If another Repository has opened this location, the repository was either just created or has gone missing. Neither calls for init.
	others, err := c.othersWithSameLocation(ctx, f.repository)
	if len(others) == 0 {
		spec.Operation = protocol.InitRepository
	}
	return spec, err
}

// storeResult stores the worker's result. The other rules decide what to request next.
func (c controller) storeResult(ctx context.Context, f *facts) (rules.Outcome, error) {
	result := f.worker.Result
	url := f.repository.Spec.URL
	if err := c.CollectWorker(ctx, f.workerID(), f.worker); err != nil {
		return rules.Outcome{}, err
	}
	f.storeLock(result.Lock)
	// A URL that is used for the first time must not get round what a named Repository knows of the same location.
	known := f.repository
	if f.implicit() && !f.cluster && f.id.Data == "" && result.Error == nil {
		others, err := c.othersWithSameLocation(ctx, f.repository)
		if err != nil {
			return rules.Outcome{}, err
		}
		if len(others) > 0 && !slices.ContainsFunc(others, func(other *v1alpha1.Repository) bool { return other.Status.ID == result.RepositoryID }) {
			known = others[0]
		}
	}
	switch {
	case result.Error == nil && known.Status.ID != "" && result.RepositoryID != known.Status.ID:
		others, err := c.othersWithSameLocation(ctx, f.repository)
		if err != nil {
			return rules.Outcome{}, err
		}
		f.fail(f.explainChanged(known, others, result.RepositoryID))
	case result.Error == nil:
		f.id.Receive(f.now, result.RepositoryID)
		f.repository.Status.Place = cmp.Or(c.placeBehindGateway(ctx, f.repository, result.RepositoryID), result.Endpoint)
		f.storeTenant(result)
		f.endCreating()
		if result.Created {
			f.repository.Status.Access.CreatedAt = metatime.Micro(f.now)
		}
	case f.unseenTimedOut():
		f.endCreating()
		f.id.Deadline, f.repository.Status.Access.Inputs = time.Time{}, ""
	case result.Error.Reason == errs.RepositoryMissing && f.mayCreate() && !f.creating():
		f.id.Deadline = time.Time{}
		f.repository.Status.Access.Creating = true
	case result.Error.Reason == errs.RepositoryMissing:
		others, err := c.othersWithSameLocation(ctx, f.repository)
		if err != nil {
			return rules.Outcome{}, err
		}
		f.fail(f.explainMissing(others, result.Error))
	case f.repository.Status.Access.Waiting != nil && result.Error.Reason == errs.WorkerLost:
		waiting := f.repository.Status.Access.Waiting
		f.fail(errs.New(errs.Reason(waiting.Reason), "%s", waiting.Message))
	case result.Error.Reason == errs.DeadlineExceeded:
		f.fail(restic.Silent(url))
	default:
		f.fail(result.Error)
	}
	return rules.Acted()
}

func (f *facts) fail(err error) {
	f.id.Fail(f.now, err)
	f.endCreating()
}

// othersWithSameLocation returns the other Repositories that have the same location and a known id.
func (c controller) othersWithSameLocation(ctx context.Context, repository *v1alpha1.Repository) (others []*v1alpha1.Repository, _ error) {
	var all v1alpha1.RepositoryList
	if err := c.Client.List(ctx, &all); err != nil {
		return nil, err
	}
	for i, other := range all.Items {
		elsewhere := c.InCluster() && other.Namespace != repository.Namespace && restic.Relative(repository.Spec.URL)
		elsewhere = elsewhere || !other.Spec.AsOf.Equal(repository.Spec.AsOf)
		if other.UID != repository.UID && !elsewhere && other.Status.ID != "" && restic.SameLocation(other.Spec.URL, repository.Spec.URL) {
			others = append(others, &all.Items[i])
		}
	}
	return others, nil
}
