package restore

import (
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/reconcile/rules"
)

// endAttempt takes back the rights that the CLI has lent. A copy of another namespace's Repository stays only if a retry may need it.
func (c controller) endAttempt(ctx context.Context, f *facts) (rules.Outcome, error) {
	c.forgetRecords(f.restore.UID)
	if err := c.takeBackRights(ctx, f); err != nil {
		return rules.Outcome{}, err
	}
	if f.succeeded() && !f.status.Attempt.DryRun {
		if remains, err := c.deleteLentRepository(ctx, f); remains || err != nil {
			return rules.Outcome{Reason: "Finishing", Message: "removing the keys that were lent", Until: f.now.Add(inputPoll)}, err
		}
	}
	f.status.Attempt.Ended = true
	return rules.Acted()
}

// takeBackRights has the ServiceAccount delete the Role, as that Role allows. A refusal means that there is none.
func (c controller) takeBackRights(ctx context.Context, f *facts) error {
	if !c.InCluster() {
		return nil
	}
	role := &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: f.restore.Namespace, Name: account.LentRole(f.restore.Name)}}
	if err := account.Delete(ctx, c.As(f.account()), role); !errs.IsPermanent(err) {
		return err
	}
	return nil
}

// deleteLentRepository deletes the Restore's Repository if that is a lent copy which nothing else needs. It reports whether that has yet to go.
func (c controller) deleteLentRepository(ctx context.Context, f *facts) (remains bool, _ error) {
	var repository v1alpha1.Repository
	name := f.restore.Spec.Repository
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: f.restore.Namespace, Name: name}, &repository); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	if repository.Labels[v1alpha1.LabelLent] != "true" {
		return false, nil
	}
	var others v1alpha1.RestoreList
	if err := c.Client.List(ctx, &others, client.InNamespace(f.restore.Namespace)); err != nil {
		return false, err
	}
	if slices.ContainsFunc(others.Items, func(other v1alpha1.Restore) bool {
		return other.UID != f.restore.UID && other.Spec.Repository == name && other.DeletionTimestamp == nil && mayRunAgain(&other)
	}) {
		return false, nil
	}
	return true, client.IgnoreNotFound(c.Client.Delete(ctx, &repository))
}

// mayRunAgain reports whether a Restore is under way, or has failed after it began its work.
func mayRunAgain(object *v1alpha1.Restore) bool {
	return object.Status.EndTime == nil || object.Status.Error != nil && object.Status.Attempt.Created
}

func (c controller) remove(ctx context.Context, f *facts) (rules.Outcome, error) {
	c.forgetRecords(f.restore.UID)
	if err := c.takeBackRights(ctx, f); err != nil {
		return rules.Outcome{}, err
	}
	if _, err := c.deleteLentRepository(ctx, f); err != nil {
		return rules.Outcome{}, err
	}
	return c.RemoveFinalizer(ctx, f.restore)
}
