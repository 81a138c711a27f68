package look

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/storage/inside"
)

const (
	// defaultBudget limits how long an open pager can keep a prune waiting.
	defaultBudget = "1h"
	// endPatience is how long the worker has to end by itself, before its ActionSet is deleted.
	endPatience = 10 * time.Second
	podInterval = 50 * time.Millisecond
)

var errTimeout = errs.New(errs.DeadlineExceeded, "the time budget ran out; allow more with --timeout")

// Workers lets the dashboard read backups as `belay ls` does in a cluster.
type Workers struct{ Env *env.Env }

// CheckRights fails as Forbidden if the user may not use a worker in a namespace.
func (w Workers) CheckRights(ctx context.Context, namespace string) error {
	return checkRights(ctx, w.Env.InNamespace(namespace))
}

// Ask has a worker in the Repository's namespace answer a request.
func (w Workers) Ask(ctx context.Context, repository *v1alpha1.Repository, request inside.Request, receive inside.Receiver) error {
	return askWorker(ctx, w.Env.InNamespace(repository.Namespace), &repo.Repository{Name: repository.Name}, 0, request, receive)
}

// askWorker has a worker answer a request. Its ActionSet keeps a prune out of the repository meanwhile, and is deleted afterwards.
func askWorker(
	ctx context.Context, e *env.Env, repository *repo.Repository, timeout cmdline.Duration, request inside.Request, receive inside.Receiver,
) error {
	if err := checkRights(ctx, e); err != nil {
		return err
	}
	name, err := repo.Register(ctx, e, repository)
	if err != nil {
		return err
	}
	set := repostate.Look.Set(name, nil)
	set.Namespace, set.GenerateName = e.Namespace, string(request.Verb)+"-"
	set.Spec.ServiceAccountName = v1alpha1.AccountName(repository.ServiceAccount)
	set.Spec.Timeout = cmp.Or(timeout.APIValue(), defaultBudget)
	if err := e.API.Create(ctx, set); err != nil {
		return err
	}
	// A reader that goes away, as head does, ends the command only once the ActionSet is deleted.
	broken := make(chan os.Signal, 1)
	signal.Notify(broken, syscall.SIGPIPE)
	defer func() {
		if signal.Stop(broken); errors.Is(err, syscall.EPIPE) {
			fmt.Fprintln(e.Out)
		}
	}()
	pod, err := awaitPod(ctx, e, set)
	if err == nil {
		err = converse(ctx, e, pod, request, receive)
	}
	remove(context.WithoutCancel(ctx), e, set, pod != nil)
	if errs.Is(err, errs.WorkerLost) && set.Status.Error != nil {
		err = failureOf(set)
	}
	if errs.Is(err, errs.WrongPassword) || errs.Is(err, errs.RepositoryMissing) {
		repo.DeleteAfterWrongPassword(ctx, e, set)
	}
	return cmp.Or(context.Cause(ctx), err)
}

// remove deletes the ActionSet. A worker that has started may end first, so that the run does not count as interrupted.
func remove(ctx context.Context, e *env.Env, set *v1alpha1.ActionSet, started bool) {
	if started {
		ending, cancel := context.WithTimeout(ctx, endPatience)
		defer cancel()
		_ = e.Watch(ending, set, func() bool { return set.Status.State.Finished() }) // otherwise the deletion interrupts it
	}
	if err := await.Delete(ctx, e, set, false); err != nil {
		e.Infof("Warning: the ActionSet %s is left (%v); remove it with `%s`.", set.Name, err, e.Suggestion("delete actionset "+set.Name))
	}
}

func failureOf(set *v1alpha1.ActionSet) error {
	if errs.Reason(set.Status.Error.Reason) == errs.DeadlineExceeded {
		return errTimeout
	}
	return errs.New(errs.Reason(set.Status.Error.Reason), "%s", set.Status.Error.Message)
}

// awaitPod returns an ActionSet's worker once that runs, and prints meanwhile what it waits for.
func awaitPod(ctx context.Context, e *env.Env, set *v1alpha1.ActionSet) (*corev1.Pod, error) {
	report := await.WorkerWaitReporter(e)
	for began := time.Now(); ; time.Sleep(podInterval + time.Since(began)/50) {
		var pods corev1.PodList
		listErr := e.API.List(ctx, &pods, client.InNamespace(set.Namespace), client.MatchingLabels{v1alpha1.LabelWorker: string(set.UID)})
		if err := cmp.Or(listErr, e.API.Get(ctx, client.ObjectKeyFromObject(set), set)); err != nil {
			return nil, err
		}
		for _, pod := range pods.Items {
			if pod.Status.Phase == corev1.PodRunning {
				return &pod, nil
			}
		}
		succeeded := meta.FindStatusCondition(set.Status.Conditions, v1alpha1.ConditionSucceeded)
		switch {
		case set.Status.Error != nil:
			return nil, failureOf(set)
		case succeeded == nil && time.Since(began) > await.OperatorTimeout:
			return nil, await.ErrNoOperator
		case succeeded != nil && time.Since(began) > endPatience/2:
			report(&v1alpha1.Wait{Message: succeeded.Message})
		}
	}
}
