package policy

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/cron"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/kube/isolation"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/storage/restic"
)

// facts are the values that one reconcile reads. Objects from the cache must not be changed.
type facts struct {
	now time.Time
	layout
	// refusal says why the policy can do nothing.
	refusal error
	// homeEnabled means that the ServiceAccount of Belay's own namespace has its rights.
	homeEnabled bool

	// root is the Repository that tests the store and the password, or nil. secretVersion is that of the store's Secret.
	root          *v1alpha1.Repository
	secretVersion string
	// store is set once root has been opened with the Secret as it is now.
	store *restic.Repository

	// unlabelled is a Secret of the store or of a copy that Velero would back up, or nil.
	unlabelled *corev1.Secret

	// These are the gateway's objects. One that does not exist has no name.
	secret     corev1.Secret
	service    corev1.Service
	deployment appsv1.Deployment
	// wantedDeployment is set together with store.
	wantedDeployment *appsv1.Deployment

	// originals are the Repositories that the spec names as copies. copyProblem says why one of them is left out.
	originals   []*v1alpha1.Repository
	copyProblem error
	tenants     []*tenant
	// opening counts the Repositories that are being opened for namespaces.
	opening int
}

func (c *controller) home() account.Account {
	return account.Account{Namespace: c.Namespace, Name: v1alpha1.DefaultAccount}
}

func (c *controller) gather(ctx context.Context, policy *v1alpha1.BackupPolicy) (f *facts, err error) {
	f = &facts{now: c.Now(), layout: layout{policy: policy, home: c.Namespace}}
	steps := []func(context.Context, *facts) error{
		c.checkSpec, c.checkRights, c.gatherGateway, c.gatherStore, c.gatherCopies, c.gatherUnlabelled, c.gatherTenants,
	}
	for _, step := range steps {
		if err = step(ctx, f); err != nil {
			break
		}
	}
	if f.refusal = permanent(err); f.refusal != nil {
		err = nil
	}
	return f, err
}

// permanent returns an error for status if trying again would not help, and otherwise nil.
func permanent(err error) error {
	switch {
	case errs.IsPermanent(err):
		return errs.From(err)
	case loop.Refused(err):
		return errs.New(errs.Forbidden, "the API server refused: %v", err)
	}
	return nil
}

func (c *controller) checkSpec(ctx context.Context, f *facts) error {
	spec := &f.policy.Spec
	if _, err := metav1.LabelSelectorAsSelector(&spec.NamespaceSelector); err != nil {
		return errs.New(errs.Invalid, "namespaceSelector: %v", err)
	}
	// This rule has the policy's retention and its cron line.
	if _, err := repostate.RuleOf(f.maintainer(f.home), ""); err != nil {
		return errs.New(errs.Invalid, "%v", err)
	}
	if spec.Drill != nil {
		if _, err := cron.Parse(repostate.Timing(f.maintainer(f.home), "drill", spec.Drill.Schedule)); err != nil {
			return errs.New(errs.Invalid, "drill: %v", err)
		}
	}
	var policies v1alpha1.BackupPolicyList
	err := c.Cache.List(ctx, &policies, client.UnsafeDisableDeepCopy)
	for _, other := range policies.Items {
		sameAge := other.CreationTimestamp.Equal(&f.policy.CreationTimestamp)
		older := other.CreationTimestamp.Before(&f.policy.CreationTimestamp) || sameAge && other.Name < f.policy.Name
		if older && restic.SameLocation(other.Spec.Store.URL, spec.Store.URL) {
			return errs.New(errs.Invalid, "the BackupPolicy %s has the same store; delete this one, and create it with a prefix of its own", other.Name)
		}
	}
	return err
}

func (c *controller) checkRights(ctx context.Context, _ *facts) error {
	err := c.Client.Get(ctx, client.ObjectKey{Name: c.Namespace}, &corev1.Namespace{})
	if apierrors.IsForbidden(err) {
		return errs.New(errs.Forbidden, "the operator may not enable namespaces; run `belay install --set backupPolicies=true`, or `belay protect`")
	}
	if err != nil {
		return err
	}
	return c.watchNamespaces()
}

func (c *controller) gatherGateway(ctx context.Context, f *facts) error {
	for _, object := range []client.Object{&f.secret, &f.service, &f.deployment} {
		err := c.As(c.home()).Get(ctx, client.ObjectKey{Namespace: f.home, Name: f.gatewayName()}, object)
		if errs.Is(err, errs.Forbidden) {
			return nil
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	f.homeEnabled = true
	return nil
}

func (c *controller) gatherStore(ctx context.Context, f *facts) (err error) {
	if !f.homeEnabled {
		return nil
	}
	wanted := f.rootRepository()
	if f.root, err = cached(ctx, c.Cache, wanted); err != nil {
		return err
	}
	if f.secretVersion, err = access.Versions(ctx, c.As(c.home()), wanted); err != nil || f.root == nil || f.rootOutdated() {
		return err
	}
	if state := f.root.Status.Access; state.Inputs != access.Inputs(f.root, f.secretVersion) || !loop.RepositoryReady(f.root) {
		return nil
	}
	store, err := access.Load(ctx, c.As(c.home()), f.root, c.Ambient)
	if err != nil {
		return err
	}
	store.URL, store.Password, store.Rotation = f.policy.Spec.Store.URL, "", nil
	if _, err := store.Store(); err != nil {
		return err
	}
	f.store = &store
	f.wantedDeployment, err = c.gatewayDeployment(f)
	return err
}

func (c *controller) gatherCopies(ctx context.Context, f *facts) error {
	for _, each := range f.policy.Spec.Copies {
		original, err := cached(ctx, c.Cache, &v1alpha1.Repository{ObjectMeta: metav1.ObjectMeta{Namespace: f.home, Name: each.Repository}})
		if err != nil {
			return err
		}
		if problem := f.checkCopy(each.Repository, original); problem != nil {
			f.copyProblem = problem
		} else if original.Status.ID != "" {
			f.originals = append(f.originals, original)
		}
	}
	return nil
}

func (f *facts) checkCopy(name string, original *v1alpha1.Repository) error {
	if original == nil {
		return errs.New(errs.NotFound, "the copy %s has no Repository; run `belay repository create %[1]s -n %s --url URL`", name, f.home)
	}
	location, _ := restic.ParseLocation(original.Spec.URL, "/")
	if !slices.Contains([]string{"s3", "gs", "azure"}, location.Backend) || original.Spec.AsOf != nil || f.owns(original) ||
		restic.SameLocation(original.Spec.URL, f.policy.Spec.Store.URL) {
		return errs.New(errs.Invalid, "the copy %s needs a store of its own, whose URL begins with s3:, gs: or azure:", name)
	}
	if failure := failureOf(&original.Status.CommonStatus, original.Generation); failure != nil {
		return errs.New(failure.Reason, "the Repository of the copy %s is not usable: %s", name, failure.Message)
	}
	return nil
}

// matches reports whether the policy is for a namespace.
func (f *facts) matches(namespace *corev1.Namespace) bool {
	selector, _ := metav1.LabelSelectorAsSelector(&f.policy.Spec.NamespaceSelector) // checkSpec has seen it
	return selector.Matches(labels.Set(namespace.Labels)) && namespace.Name != f.home &&
		namespace.DeletionTimestamp.IsZero() && namespace.Labels[isolation.Label] == ""
}

// cached returns the object that has the name of another, or nil.
func cached[T any, P interface {
	*T
	client.Object
}](ctx context.Context, cache client.Reader, like P) (P, error) {
	found := P(new(T))
	if err := cache.Get(ctx, client.ObjectKeyFromObject(like), found, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return found, nil
}

// readiness returns the status of an object's condition Ready, which is unknown until that is about the object's present spec.
func readiness(status *v1alpha1.CommonStatus, generation int64) metav1.Condition {
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.ObservedGeneration != generation {
		return metav1.Condition{Status: metav1.ConditionUnknown}
	}
	return *ready
}

func failureOf(status *v1alpha1.CommonStatus, generation int64) *errs.Error {
	if ready := readiness(status, generation); ready.Status == metav1.ConditionFalse {
		return errs.New(errs.Reason(ready.Reason), "%s", ready.Message)
	}
	return nil
}
