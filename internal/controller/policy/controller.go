// Package policy gives each namespace of a BackupPolicy a repository, a way to it through the gateway, and a Schedule.
//
// A namespace has a Repository and a Schedule, both named as the policy is. They hold no key of the store, and nothing in them is trusted.
// Belay's own namespace has another pair for it, named POLICY.NAMESPACE, for retention, prunes, checks, locks and copies.
package policy

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker/pod"
)

// Enabler creates a namespace's ServiceAccount, and gives it its rights. It writes nothing that is there already.
type Enabler func(context.Context, account.Account) error

type controller struct {
	loop.Env
	pods   *pod.Runner
	enable Enabler
	// watchNamespaces is called once the operator is known to have the right, which it lacks until there is a first policy.
	watchNamespaces func() error
	// repairs maps a policy's name to its repairLog.
	repairs *sync.Map
}

// Register adds the controller to a manager.
func Register(mgr manager.Manager, env loop.Env, pods *pod.Runner, enable Enabler) error {
	c := &controller{Env: env, pods: pods, enable: enable, repairs: &sync.Map{}}
	forget := func(key client.ObjectKey) { c.repairs.Delete(key.Name) }
	running, err := builder.ControllerManagedBy(mgr).Named("policy").WithOptions(loop.Options()).
		Watches(&v1alpha1.BackupPolicy{}, loop.Enqueue(c.allPolicies), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.Repository{}, loop.Enqueue(c.policiesOf)).
		Watches(&v1alpha1.Schedule{}, loop.Enqueue(c.policiesOf)).
		Build(env.Observed("policy", loop.Of(env, env.Client, c.advance, forget)))
	c.watchNamespaces = sync.OnceValue(func() error {
		return running.Watch(source.Kind[client.Object](mgr.GetCache(), &corev1.Namespace{}, loop.Enqueue(c.allPolicies)))
	})
	return err
}

func (c *controller) allPolicies(ctx context.Context, _ client.Object) []reconcile.Request {
	var policies v1alpha1.BackupPolicyList
	_ = c.Cache.List(ctx, &policies, client.UnsafeDisableDeepCopy) // fails only at shutdown
	return loop.Requests(loop.Sorted(policies.Items))
}

// policiesOf also allows for a Repository of Belay's own namespace that a policy names as a copy.
func (c *controller) policiesOf(ctx context.Context, object client.Object) []reconcile.Request {
	if name := object.GetLabels()[v1alpha1.LabelBackupPolicy]; name != "" {
		return []reconcile.Request{loop.Request("", name)}
	}
	if object.GetNamespace() == c.Namespace {
		return c.allPolicies(ctx, object)
	}
	return nil
}

// advance runs one rule for the store and the gateway, and then one for each namespace.
func (c *controller) advance(ctx context.Context, policy *v1alpha1.BackupPolicy) (rules.Outcome, error) {
	if !policy.DeletionTimestamp.IsZero() {
		return rules.Outcome{}, nil
	}
	before := policy.Status.DeepCopy()
	f, err := c.gather(ctx, policy)
	if err != nil {
		return rules.Outcome{}, err
	}
	outcome, err := c.rules().Choose(f).Run(ctx, f)
	if failure := permanent(err); failure != nil {
		f.refusal, outcome, err = failure, rules.Outcome{Until: f.now.Add(refusalPoll)}, nil
	}
	if err != nil {
		return outcome, err
	}
	var tenantErr error
	if f.hasGateway() {
		tenantErr = c.advanceTenants(ctx, f)
	}
	deriveStatus(f, outcome)
	if err := loop.WriteStatus(ctx, c.Client, policy, before, &policy.Status); err != nil {
		return outcome, err
	}
	return outcome, tenantErr
}
