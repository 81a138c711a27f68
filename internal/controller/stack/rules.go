package stack

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

func (c controller) rules() rules.List[*member] {
	return rules.List[*member]{
		{Name: "OrphanModule", When: (*member).mustOrphan, Do: c.orphan},
		{Name: "DeleteModule", When: (*member).disabled, Do: c.delete},
		{Name: "CreateModule", When: (*member).missing, Do: c.create},
		{Name: "UpdateModule", When: (*member).outdated, Do: c.update},
	}
}

func (c controller) orphan(ctx context.Context, m *member) (rules.Outcome, error) {
	m.module.Spec.DeletionPolicy = v1alpha1.DeletionOrphan
	return rules.Outcome{Acted: true}, c.Client.Update(ctx, m.module)
}

func (c controller) delete(ctx context.Context, m *member) (rules.Outcome, error) {
	return rules.Outcome{Acted: true}, client.IgnoreNotFound(c.Client.Delete(ctx, m.module, client.Preconditions{UID: &m.module.UID}))
}

// create creates a Module. It sets no owner reference, since the garbage collector would delete the Modules in any order.
func (c controller) create(ctx context.Context, m *member) (rules.Outcome, error) {
	module := &v1alpha1.Module{Spec: m.desiredSpec(), ObjectMeta: metav1.ObjectMeta{
		Namespace: m.stack.Namespace, Name: m.name, Finalizers: []string{v1alpha1.Finalizer},
		Labels:      map[string]string{v1alpha1.LabelStack: m.stack.Name},
		Annotations: map[string]string{v1alpha1.AnnotationVersion: string(m.template.Spec.Version)},
	}}
	err := c.Client.Create(ctx, module)
	if apierrors.IsAlreadyExists(err) {
		m.problem = errs.New(errs.NotOurs, "there is a Module %s already; to hand it over, label it %s=%s", m.name, v1alpha1.LabelStack, m.stack.Name)
		return rules.Outcome{}, nil
	}
	return m.stored(module, err)
}

func (c controller) update(ctx context.Context, m *member) (rules.Outcome, error) {
	module := m.module.DeepCopy()
	module.Spec = m.desiredSpec()
	if m.template != nil {
		metav1.SetMetaDataAnnotation(&module.ObjectMeta, v1alpha1.AnnotationVersion, string(m.template.Spec.Version))
	}
	return m.stored(module, c.Client.Update(ctx, module))
}

func (m *member) stored(module *v1alpha1.Module, err error) (rules.Outcome, error) {
	if loop.Refused(err) {
		m.problem = errs.New(errs.Invalid, "the Module %s was refused: %v", m.name, err)
		return rules.Outcome{}, nil
	}
	m.module = module
	return rules.Outcome{Acted: true}, err
}
