// Package stack keeps one Module for each entry of a Stack, and sums up their manifest states.
package stack

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

const refusalPoll = 30 * time.Second

type controller struct{ loop.Env }

var (
	enabled = loop.Index{Of: &v1alpha1.Stack{}, Name: "enabledModule", Keys: func(object client.Object) (names []string) {
		stack, _ := object.(*v1alpha1.Stack)
		for _, entry := range stack.Spec.Modules {
			names = append(names, string(entry.Name))
		}
		return names
	}}
	published = loop.Index{Of: &v1alpha1.ModuleTemplate{}, Name: "moduleName", Keys: func(object client.Object) []string {
		template, _ := object.(*v1alpha1.ModuleTemplate)
		return []string{string(template.Spec.ModuleName)}
	}}
)

// Register adds the controller to a manager.
func Register(ctx context.Context, mgr manager.Manager, env loop.Env) error {
	c := controller{env}
	return errors.Join(loop.AddIndexes(ctx, mgr.GetFieldIndexer(), enabled, published),
		builder.ControllerManagedBy(mgr).For(&v1alpha1.Stack{}).WithOptions(loop.Options()).
			Watches(&v1alpha1.Module{}, handler.EnqueueRequestsFromMapFunc(c.stacksOfModule)).
			Watches(&v1alpha1.ModuleTemplate{}, handler.EnqueueRequestsFromMapFunc(c.stacksOfTemplate)).
			Complete(env.Observed("stack", c)))
}

func (c controller) stacksThatEnable(ctx context.Context, namespace, module string) []reconcile.Request {
	var stacks v1alpha1.StackList
	_ = c.Cache.List(ctx, &stacks, client.InNamespace(namespace), client.MatchingFields{enabled.Name: module},
		client.UnsafeDisableDeepCopy) // fails only at shutdown
	return loop.Requests(loop.Sorted(stacks.Items))
}

func (c controller) stacksOfModule(ctx context.Context, module client.Object) []reconcile.Request {
	requests := c.stacksThatEnable(ctx, module.GetNamespace(), module.GetName())
	if stack := module.GetLabels()[v1alpha1.LabelStack]; stack != "" {
		requests = append(requests, loop.Request(module.GetNamespace(), stack))
	}
	return requests
}

func (c controller) stacksOfTemplate(ctx context.Context, template client.Object) []reconcile.Request {
	namespace := template.GetNamespace()
	if namespace == c.Namespace {
		namespace = metav1.NamespaceAll
	}
	return c.stacksThatEnable(ctx, namespace, published.Keys(template)[0])
}

// Reconcile runs one rule for each module. It reads the Stack and its Modules uncached, since it deletes Modules by what it reads.
func (c controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	stack := &v1alpha1.Stack{}
	if err := c.Client.Get(ctx, request.NamespacedName, stack); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if stack.DeletionTimestamp.IsZero() && !loop.HasFinalizer(stack) {
		return c.Result(c.AddFinalizer(ctx, stack))
	}
	members, err := c.gather(ctx, stack)
	if err != nil {
		return reconcile.Result{}, err
	}
	if !stack.DeletionTimestamp.IsZero() && len(members) == 0 {
		return c.Result(c.RemoveFinalizer(ctx, stack))
	}
	before := stack.Status.DeepCopy()
	var overall rules.Outcome
	for _, m := range inOrder(members) {
		if m.outcome, err = c.rules().Choose(m).Run(ctx, m); err != nil {
			return c.Result(m.outcome, err)
		}
		if errs.Is(m.problem, errs.Invalid) { // no watch reports when a quota or an admission policy changes
			overall.Until = c.Now().Add(refusalPoll)
		}
	}
	deriveStatus(stack, members, c.Now())
	if err = loop.WriteStatus(ctx, c.Client, stack, before, &stack.Status); err == nil {
		c.emitEvents(stack, before)
	}
	return c.Result(overall, err)
}
