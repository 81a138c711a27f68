// Package digest keeps a summary of each namespace's ActionSets, once the installation has more than are quick to list.
// It has no action to choose, so it needs no rules.
package digest

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/report/overview"
)

const (
	shortestPause = 250 * time.Millisecond
	longestPause  = 4 * time.Second
	// room is below what etcd stores of one object, with a third added for base64.
	room = 1000 << 10
)

type controller struct {
	loop.Env
	// sets is the cache itself, since a list of it would copy each.
	sets toolscache.Store
	// rested is when the next pass may be. The pauses keep it to a twentieth of the time.
	rested time.Time
}

// Register adds the controller to a manager. One pass is over the whole installation.
func Register(ctx context.Context, mgr manager.Manager, env loop.Env) error {
	informer, err := mgr.GetCache().GetInformer(ctx, &v1alpha1.ActionSet{})
	shared, ok := informer.(toolscache.SharedInformer)
	if !ok {
		return errors.Join(errors.New("the cache of ActionSets has no store"), err)
	}
	whole := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{loop.Request("", overview.DigestName)}
	})
	return builder.ControllerManagedBy(mgr).Named("digest").WithOptions(loop.Options()).
		Watches(&v1alpha1.ActionSet{}, whole, builder.WithPredicates(loop.BeyondProgress)).
		Watches(&v1alpha1.Digest{}, whole).
		Complete(loop.RetryStale(&controller{Env: env, sets: shared.GetStore()}))
}

// Reconcile writes only the Digests whose content has changed.
func (c *controller) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	began := c.Now()
	if began.Before(c.rested) {
		return c.Result(rules.Outcome{Until: c.rested}, nil)
	}
	defer func() { c.rested = c.Now().Add(min(max(20*c.Now().Sub(began), shortestPause), longestPause)) }()

	var stored v1alpha1.DigestList
	if err := c.Cache.List(ctx, &stored); err != nil {
		return reconcile.Result{}, err
	}
	var sets []*v1alpha1.ActionSet
	for _, cached := range c.sets.List() {
		if set, ok := cached.(*v1alpha1.ActionSet); ok {
			sets = append(sets, set)
		}
	}
	wanted := map[string][]byte{}
	// Those that exist are kept for longer, lest they come and go with each run.
	if len(sets) > overview.Few || len(stored.Items) > 0 && len(sets) > overview.Few/2 {
		wanted = pack(overview.SummarizeSets(sets))
	}
	var err error
	for i := range stored.Items {
		digest := &stored.Items[i]
		switch data := wanted[digest.Namespace]; {
		case digest.Name != overview.DigestName:
			continue
		case data == nil:
			err = errors.Join(err, client.IgnoreNotFound(c.Client.Delete(ctx, digest)))
		case !bytes.Equal(data, digest.Data) || digest.Format != overview.DigestFormat:
			err = errors.Join(err, c.Client.Update(ctx, c.fill(digest, data)))
		}
		delete(wanted, digest.Namespace)
	}
	for namespace, data := range wanted {
		fresh := &v1alpha1.Digest{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: overview.DigestName}}
		if refusal := c.Client.Create(ctx, c.fill(fresh, data)); !apierrors.IsForbidden(refusal) { // as in a namespace that is being deleted
			err = errors.Join(err, refusal)
		}
	}
	return c.Result(rules.Outcome{}, err)
}

func (c *controller) fill(digest *v1alpha1.Digest, data []byte) *v1alpha1.Digest {
	digest.Format, digest.Time, digest.Data = overview.DigestFormat, metav1.NewTime(c.Now()), data
	return digest
}

func pack(histories iter.Seq2[string, *overview.History]) map[string][]byte {
	packed := map[string][]byte{}
	for namespace, history := range histories {
		// No pass follows progress, and each write of it would bring another.
		for i := range history.Open {
			run := &history.Open[i]
			run.Percent = 0
			if !run.Holds {
				run.Message = ""
			}
			for j := range run.Actions {
				run.Actions[j].Detail, run.Actions[j].Members = "", nil
			}
		}
		if data := protocol.Pack(history); len(data) <= room {
			packed[namespace] = data
		}
	}
	return packed
}
