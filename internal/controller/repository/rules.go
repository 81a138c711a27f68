package repository

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	// listTimeout is for a pod to start, and to list a large repository.
	listTimeout = 10 * time.Minute
	leasePoll   = 200 * time.Millisecond
)

func (c controller) rules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "Remove", When: (*facts).removable, Do: c.remove},
		{Name: "Guard", When: (*facts).unguarded, Do: func(ctx context.Context, f *facts) (rules.Outcome, error) { return c.AddFinalizer(ctx, f.repository) }},
		{Name: "KillOverdueWorker", When: (*facts).overdue, Do: c.kill},
		{Name: "AwaitAnswer", When: (*facts).running, Do: awaitAnswer},
		{Name: "AwaitRemoval", When: (*facts).deleting, Do: rules.Rest[*facts]},
		{Name: "StoreAnswer", When: (*facts).answered, Do: c.storeAnswer},
		{Name: "LaunchWorker", When: (*facts).unlaunched, Do: c.launch},
		{Name: "ReleaseLease", When: (*facts).leaseSpent, Do: c.release},
		{Name: "AskToCreate", When: (*facts).creating, Do: c.askToCreate},
		{Name: "AskToOpen", When: (*facts).due, Do: c.askToOpen},
		{Name: "AwaitRetry", When: (*facts).failing, Do: awaitRetry},
	}
}

func (c controller) remove(ctx context.Context, f *facts) (rules.Outcome, error) {
	if err := c.Workers.Remove(ctx, f.owner()); err != nil {
		return rules.Outcome{}, err
	}
	if err := errors.Join(c.ReleaseLease(ctx, f.lease, string(f.repository.UID)), c.DeleteOwnedSecret(ctx, f.owner().ServiceAccount(), f.repository.Spec.SecretRef.Name)); err != nil {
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

func awaitAnswer(_ context.Context, f *facts) (rules.Outcome, error) {
	return rules.Wait("Opening", "waiting for restic", f.id.Deadline.Add(killGrace))
}

func awaitRetry(_ context.Context, f *facts) (rules.Outcome, error) {
	next := f.id.SettledAsk.Add(retryAfter)
	if f.cluster {
		next = rules.Sooner(next, f.now.Add(secretPoll))
	}
	return rules.Wait("Failing", "waiting to try again", next)
}

func (c controller) askToOpen(ctx context.Context, f *facts) (rules.Outcome, error) {
	timeout := openTimeout
	if f.cluster {
		timeout = listTimeout
	}
	f.id.Ask(f.now, timeout)
	f.repository.Status.Access.Inputs, f.repository.Status.Access.Refresh = f.inputs, f.refresh()
	return rules.Outcome{Acted: true}, c.Workers.Remove(ctx, f.owner())
}

func (c controller) askToCreate(ctx context.Context, f *facts) (rules.Outcome, error) {
	if f.lease.TakenFrom(string(f.repository.UID), f.now) {
		return rules.Wait("WaitingForLease", "another repository is being created", f.now.Add(leasePoll))
	}
	if err := c.TakeLease(ctx, f.lease, string(f.repository.UID), f.now); err != nil {
		return rules.Outcome{}, err
	}
	f.id.Ask(f.now, loop.InitTimeout)
	return rules.Acted()
}

func (c controller) release(ctx context.Context, f *facts) (rules.Outcome, error) {
	return rules.Outcome{Acted: true}, c.ReleaseLease(ctx, f.lease, string(f.repository.UID))
}

func (c controller) launch(ctx context.Context, f *facts) (rules.Outcome, error) {
	if !f.now.Before(f.id.Deadline) {
		// The operator was down, and the question was never put. The lease, if any, has lapsed.
		f.id.Deadline, f.repository.Status.Access.Inputs = time.Time{}, ""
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
	spec := worker.Spec{Job: protocol.Job{Operation: protocol.OpenRepository, Deadline: f.id.Deadline, Restic: &restic.Client{Repository: repository}, Secrets: repository.Secrets()}}
	if spec.List = f.cluster; f.cluster {
		_, spec.RecordOf, _ = strings.Cut(f.repository.Status.Access.Refresh, "/")
		spec.RepositoryID, spec.Run.Namespace = f.id.Data, f.repository.Namespace
		spec.Pod.Repository = &metav1.ObjectMeta{Namespace: f.repository.Namespace, Name: f.repository.Name, UID: f.repository.UID}
		spec.Intact = catalogue.Intact(ctx, c.As(f.owner().ServiceAccount()), f.repository)
		// A new claim belongs to root.
		spec.Pod.Identity = &worker.Identity{User: protocol.Nobody, Group: protocol.Nobody, FSGroup: new(int64(protocol.Nobody))}
	} else if f.caller != nil {
		spec.Env = f.caller.Env
	}
	if !f.creating() {
		return spec, nil
	}
	// If another object knows this location, it has either just been created or gone missing.
	twin, err := c.knownTwin(ctx, f.repository)
	if twin == nil {
		spec.Operation = protocol.InitRepository
	}
	return spec, err
}

// storeAnswer only stores; the other rules decide what to ask next.
func (c controller) storeAnswer(ctx context.Context, f *facts) (rules.Outcome, error) {
	result, url := f.worker.Result, f.repository.Spec.URL
	if f.worker.State == worker.Lost {
		if err := c.Workers.Kill(ctx, f.workerID()); err != nil && !errs.IsPermanent(err) {
			return rules.Outcome{}, err
		}
	}
	switch {
	case result.Error == nil && f.id.Data != "" && result.RepositoryID != f.id.Data:
		f.fail(errs.New(errs.RepositoryChanged, "%s now holds the repository %.10s, not %.10s; mount the right disk or, to use this one, run `belay delete repository %s`",
			url, result.RepositoryID, f.id.Data, f.repository.Name))
	case result.Error == nil:
		f.id.Receive(f.now, result.RepositoryID)
		f.repository.Status.Place, f.repository.Status.Access.Creating = result.Place, false
		if result.Created {
			f.repository.Status.Access.CreatedAt = metatime.Micro(f.now)
		}
	case result.Error.Reason == errs.RepositoryMissing && f.mayCreate() && !f.creating():
		f.id.Deadline, f.repository.Status.Access.Creating = time.Time{}, true
	case result.Error.Reason == errs.RepositoryMissing:
		known, err := c.knownTwin(ctx, f.repository)
		if err != nil {
			return rules.Outcome{}, err
		}
		f.fail(gone(f.repository, known, result.Error))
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
	f.repository.Status.Access.Creating = false
}

func gone(repository, known *v1alpha1.Repository, missing error) error {
	if repository.Status.ID != "" {
		known = repository
	}
	if known == nil {
		return missing
	}
	return errs.New(errs.RepositoryMissing, "the repository %.10s is no longer at %s; mount its disk or, to start a new one there, run `belay delete repository %s -n %s`",
		known.Status.ID, repository.Spec.URL, known.Name, known.Namespace)
}

// knownTwin returns another Repository with the same location whose id is known.
func (c controller) knownTwin(ctx context.Context, repository *v1alpha1.Repository) (*v1alpha1.Repository, error) {
	var all v1alpha1.RepositoryList
	if err := c.Client.List(ctx, &all); err != nil {
		return nil, err
	}
	for i, other := range all.Items {
		elsewhere := c.InCluster() && other.Namespace != repository.Namespace && restic.Relative(repository.Spec.URL)
		if other.UID != repository.UID && !elsewhere && other.Status.ID != "" && restic.SameLocation(other.Spec.URL, repository.Spec.URL) {
			return &all.Items[i], nil
		}
	}
	return nil, nil
}
