package policy

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/reconcile/rules"
)

// Velero often runs beside a policy during a migration. Its backups must not hold what opens or destroys the policy's.

// secretMeta is for a Secret that the policy writes.
func (l layout) secretMeta(namespace, name string) metav1.ObjectMeta {
	meta := l.meta(namespace, name)
	meta.Labels[v1alpha1.LabelSkipVelero] = "true"
	return meta
}

func (c *controller) gatherUnlabelled(ctx context.Context, f *facts) error {
	return f.findUnlabelled(ctx, c.As(c.home()))
}

// findUnlabelled looks for a Secret of the store or of a copy that lacks Velero's label. Any value of that label is left as it is.
func (f *facts) findUnlabelled(ctx context.Context, api client.Reader) error {
	if !f.homeEnabled {
		return nil
	}
	for _, repository := range append([]*v1alpha1.Repository{f.rootRepository()}, f.originals...) {
		if repository.Spec.SecretRef.Name == "" {
			continue
		}
		secret := &corev1.Secret{}
		err := api.Get(ctx, client.ObjectKey{Namespace: f.home, Name: repository.Spec.SecretRef.Name}, secret)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if err == nil && !metav1.HasLabel(secret.ObjectMeta, v1alpha1.LabelSkipVelero) {
			f.unlabelled = secret
			return nil
		}
	}
	return nil
}

func (c *controller) labelSecret(ctx context.Context, f *facts) (rules.Outcome, error) {
	metav1.SetMetaDataLabel(&f.unlabelled.ObjectMeta, v1alpha1.LabelSkipVelero, "true")
	return f.written(c.As(c.home()).Update(ctx, f.unlabelled))
}
