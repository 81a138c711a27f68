// Package pod runs each job as a pod, as the ServiceAccount of the job's owner.
//
// A worker is three objects of one name, made in this order: the pod, a record, and the Secret with
// the job, without which the pod cannot start. So a job with no record has not begun, and one whose
// record has outlived its pod never begins again. The record takes the result and the log before
// the other two are deleted.
package pod

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/worker"
)

// Runner is a worker.Runner.
type Runner struct {
	Sessions account.Source
	// Image holds belay-agent and restic.
	Image      string
	PullPolicy corev1.PullPolicy
	// Defaults is a podOverride for every worker, below its own.
	Defaults json.RawMessage
	// Labels and Annotations are likewise for every worker's pod.
	Labels, Annotations map[string]string
	// Lifetime ends the following of workers, which themselves go on.
	Lifetime context.Context

	worker.Notifier
	followers sync.Map // worker.ID → *follower
	delayed   sync.Map // worker.ID → *errs.Error
}

var _ worker.Runner = (*Runner)(nil)

// as calls do with a session as the owner's ServiceAccount, and explains a refusal.
func (r *Runner) as(owner worker.Owner, do func(account.Session) error) error {
	who := owner.ServiceAccount()
	session, err := r.Sessions(who)
	if err != nil {
		return err
	}
	return who.Explain(do(session))
}

// refused reports whether the API's answer is one that will not change by itself.
func refused(err error) bool {
	return errs.IsPermanent(account.Account{}.Explain(err))
}

// Observe implements worker.Runner.
func (r *Runner) Observe(ctx context.Context, id worker.ID) (seen worker.Observation, err error) {
	if f := r.following(id); f != nil {
		return f.observation()
	}
	if cause := r.delayCause(id); cause != nil {
		return worker.Observation{State: worker.Running, Waiting: cause}, nil //nolint:nilerr // The cause is what is observed.
	}
	err = r.as(id.Owner, func(s account.Session) error {
		known, err := readRecord(ctx, s, id)
		if err != nil || known == nil {
			return err
		}
		if known.Ending != nil {
			seen = known.observation()
			return nil
		}
		if waiting, err := awaitsJob(ctx, s, known); err != nil || waiting {
			return err
		}
		seen, err = r.follow(id, s, known).observation()
		return err
	})
	return seen, err
}

// Collect implements worker.Runner. A follower deletes the pod and the Secret itself, unless the operator dies after it has stored the result.
func (r *Runner) Collect(ctx context.Context, id worker.ID) error {
	if r.following(id) != nil {
		return nil
	}
	return r.as(id.Owner, func(s account.Session) error {
		known, err := readRecord(ctx, s, id)
		if err != nil || known == nil || known.Ending == nil {
			return err
		}
		return account.Delete(ctx, s, known.secret(), known.pod())
	})
}

// Stop implements worker.Runner.
func (r *Runner) Stop(ctx context.Context, id worker.ID) error {
	if _, parked := r.delayed.LoadAndDelete(id); parked {
		return nil
	}
	return r.as(id.Owner, func(s account.Session) error {
		known, err := updateRecord(ctx, s, id, func(known *record) {
			if known.StoppedAt.IsZero() {
				known.StoppedAt = time.Now()
			}
		})
		if err != nil || known == nil && r.following(id) == nil || known != nil && known.Ending != nil {
			return err
		}
		f := r.follow(id, s, known)
		f.update(func() {
			if f.stoppedAt.IsZero() {
				f.stoppedAt = time.Now()
			}
		})
		// The kubelet then sends SIGTERM and, unlike after a deletion, keeps the log.
		expire := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"activeDeadlineSeconds":1}}`))
		return client.IgnoreNotFound(s.Patch(ctx, f.known.pod(), expire))
	})
}

// Kill implements worker.Runner. If the node does not answer, Kill waits only for a limited time.
func (r *Runner) Kill(ctx context.Context, id worker.ID) error {
	if seen, err := r.Observe(ctx, id); err != nil || seen.State != worker.Running {
		return err
	}
	f := r.following(id)
	if f == nil {
		return nil
	}
	f.update(func() { f.killed = true })
	select {
	case <-f.concluded:
		return nil
	case <-time.After(2 * deathPatience):
		return errors.New("the worker pod " + nameOf(id) + " could not be settled yet")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Logs implements worker.Runner.
func (r *Runner) Logs(ctx context.Context, id worker.ID, out io.Writer, offset int64) (int64, error) {
	s, err := r.Sessions(id.Owner.ServiceAccount())
	if err != nil {
		return offset, err
	}
	known, err := readRecord(ctx, s, id)
	if err == nil && known != nil && known.Ending == nil {
		var transcript protocol.Transcript
		if err = readLog(ctx, s, known, false, &transcript); err == nil {
			return transcript.Log.Copy(out, offset)
		}
		// A pod that has not started has no log, and one that has just gone has left it in the record.
		if apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) {
			known, err = readRecord(ctx, s, id)
		}
	}
	if err != nil || known == nil {
		return offset, err
	}
	return known.Log.Copy(out, offset)
}

// Remove implements worker.Runner. What the ServiceAccount may no longer delete is left to the garbage collector.
func (r *Runner) Remove(ctx context.Context, owner worker.Owner) error {
	for key, value := range r.followers.Range {
		if id, _ := key.(worker.ID); id.Owner.UID == owner.UID {
			f, _ := value.(*follower)
			f.cancel()
			<-f.done
			r.followers.Delete(id)
		}
	}
	err := r.as(owner, func(s account.Session) error {
		owned := []client.ListOption{client.InNamespace(owner.Namespace), client.MatchingLabels{v1alpha1.LabelWorker: owner.UID}}
		var records corev1.ConfigMapList
		var pods corev1.PodList
		if err := errors.Join(s.List(ctx, &records, owned...), s.List(ctx, &pods, owned...)); err != nil {
			return err
		}
		var toDelete []client.Object
		for i := range pods.Items {
			toDelete = append(toDelete, &pods.Items[i])
		}
		for i := range records.Items {
			if known, err := parseRecord(&records.Items[i]); err == nil && known.Ending == nil {
				toDelete = append(toDelete, known.pod(), known.secret())
			}
			toDelete = append(toDelete, &records.Items[i])
		}
		return account.Delete(ctx, s, toDelete...)
	})
	if errs.Is(err, errs.Forbidden) {
		return nil
	}
	return err
}
