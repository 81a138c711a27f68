// Package digest keeps a summary of each namespace's ActionSets, once the installation has too many to list quickly. It has no action to
// choose, so it needs no rules.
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
	// maxDataSize stays below etcd's limit for one object, even after base64 has added a third.
	maxDataSize = 1000 << 10
)

type controller struct {
	loop.Env
	// sets is the informer's own store, since listing the cache would copy every ActionSet.
	sets toolscache.Store
	// nextReconcile is the earliest time for the next reconcile. The pauses limit this controller to a twentieth of the time.
	nextReconcile time.Time
}

// Register adds the controller to a manager. Each reconcile covers the whole installation.
func Register(ctx context.Context, mgr manager.Manager, env loop.Env) error {
	informer, err := mgr.GetCache().GetInformer(ctx, &v1alpha1.ActionSet{})
	shared, ok := informer.(toolscache.SharedInformer)
	if !ok {
		return errors.Join(errors.New("the cache of ActionSets has no store"), err)
	}
	enqueue := loop.Enqueue(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{loop.Request("", overview.DigestName)}
	})
	return builder.ControllerManagedBy(mgr).Named("digest").WithOptions(loop.Options()).
		Watches(&v1alpha1.ActionSet{}, enqueue, builder.WithPredicates(loop.BeyondProgress)).
		Watches(&v1alpha1.Digest{}, enqueue).
		Complete(loop.RetryStale(&controller{Env: env, sets: shared.GetStore()}))
}

// Reconcile writes only the Digests whose content has changed.
func (c *controller) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	began := c.Now()
	if began.Before(c.nextReconcile) {
		return c.Result(rules.Outcome{Until: c.nextReconcile}, nil)
	}
	defer func() { c.nextReconcile = c.Now().Add(min(max(20*c.Now().Sub(began), shortestPause), longestPause)) }()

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
	// Existing Digests are kept down to half the threshold, so that they are not created and deleted with each run.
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
		createErr := c.Client.Create(ctx, c.fill(fresh, data))
		if !apierrors.IsForbidden(createErr) { // a namespace that is being deleted forbids it
			err = errors.Join(err, createErr)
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
		// Progress is left out, because it triggers no reconcile, and each write of it would trigger another.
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
		if data := protocol.Pack(history); len(data) <= maxDataSize {
			packed[namespace] = data
		}
	}
	return packed
}
