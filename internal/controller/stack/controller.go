// Package stack keeps one Module for each entry of a Stack, and sums up their manifest states.
package stack

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
	enabled = loop.IndexBy("enabledModule", func(stack *v1alpha1.Stack) (names []string) {
		for _, entry := range stack.Spec.Modules {
			names = append(names, string(entry.Name))
		}
		return names
	})
	published = loop.IndexBy("moduleName", func(template *v1alpha1.ModuleTemplate) []string { return []string{string(template.Spec.ModuleName)} })
)

// Register adds the controller to a manager.
func Register(ctx context.Context, mgr manager.Manager, env loop.Env) error {
	c := controller{env}
	return errors.Join(loop.AddIndexes(ctx, mgr.GetFieldIndexer(), enabled, published),
		builder.ControllerManagedBy(mgr).For(&v1alpha1.Stack{}).WithOptions(loop.Options()).
			Watches(&v1alpha1.Module{}, loop.Enqueue(c.stacksOfModule)).
			Watches(&v1alpha1.ModuleTemplate{}, loop.Enqueue(c.stacksOfTemplate)).
			Complete(env.Observed("stack", loop.Of(env, env.Client, c.advance, nil))))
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

func (c controller) stacksOfTemplate(ctx context.Context, template *v1alpha1.ModuleTemplate) []reconcile.Request {
	namespace := template.Namespace
	if namespace == c.Namespace {
		namespace = metav1.NamespaceAll
	}
	return c.stacksThatEnable(ctx, namespace, string(template.Spec.ModuleName))
}

// advance runs one rule for each module. The Stack and its Modules are read uncached, since it deletes Modules by what it reads.
func (c controller) advance(ctx context.Context, stack *v1alpha1.Stack) (rules.Outcome, error) {
	if stack.DeletionTimestamp.IsZero() && !loop.HasFinalizer(stack) {
		return c.AddFinalizer(ctx, stack)
	}
	members, err := c.gather(ctx, stack)
	if err != nil {
		return rules.Outcome{}, err
	}
	if !stack.DeletionTimestamp.IsZero() && len(members) == 0 {
		return c.RemoveFinalizer(ctx, stack)
	}
	before := stack.Status.DeepCopy()
	var overall rules.Outcome
	for _, m := range inOrder(members) {
		if m.outcome, err = c.rules().Choose(m).Run(ctx, m); err != nil {
			return m.outcome, err
		}
		if errs.Is(m.problem, errs.Invalid) { // no watch reports when a quota or an admission policy changes
			overall.Until = c.Now().Add(refusalPoll)
		}
	}
	deriveStatus(stack, members, c.Now())
	if err = loop.WriteStatus(ctx, c.Client, stack, before, &stack.Status); err == nil {
		c.emitEvents(stack, before)
	}
	return overall, err
}
