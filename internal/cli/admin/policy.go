package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/app/install"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/storage/restic"
)

// What a policy gets that a command creates.
const (
	defaultSchedule = "@daily-random"
	defaultDrill    = "@weekly-random"
	defaultDaily    = 14
	defaultWeekly   = 8
)

// StoreFlags name a BackupPolicy and its store.
type StoreFlags struct {
	name, url, caFile string
	options           cmdline.Pairs
}

// Bind adds the flags to a command.
func (s *StoreFlags) Bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.name, "name", "cluster", "the `NAME` of the BackupPolicy, and of each namespace's Repository and Schedule")
	cmd.Flags().StringVar(&s.url, "url", "", "the store, in restic's syntax, beginning with s3:, gs: or azure:")
	cmd.Flags().StringVar(&s.caFile, "cacert", "", "a `FILE` with the store's CA (default: $RESTIC_CACERT)")
	cmd.Flags().Var(&s.options, "restic-option", "an extended option of restic's, such as s3.region=eu-west-1 (repeatable)")
}

// Policy is a BackupPolicy that a command creates or changes.
type Policy struct {
	*v1alpha1.BackupPolicy
	// Store has the password and the keys for a new policy.
	Store restic.Repository
	// home is for Belay's own namespace. stored is the policy as it was read, or nil.
	home   *env.Env
	flags  *StoreFlags
	stored *v1alpha1.BackupPolicy
}

// OpenPolicy reads the BackupPolicy that the flags name, or else prepares one with the defaults.
func OpenPolicy(ctx context.Context, e *env.Env, flags *StoreFlags) (*Policy, error) {
	if err := cmp.Or(cmdline.CheckName("a BackupPolicy", flags.name), e.RequireCluster()); err != nil {
		return nil, err
	}
	if err := e.Connect(ctx); err != nil {
		return nil, err
	}
	p := &Policy{BackupPolicy: &v1alpha1.BackupPolicy{}, home: e.InNamespace(install.OperatorNamespace(ctx, e.API)), flags: flags}
	err := e.API.Get(ctx, client.ObjectKey{Name: flags.name}, p.BackupPolicy)
	switch {
	case meta.IsNoMatchError(err):
		return nil, fmt.Errorf("%w; upgrade the operator with `belay install`", err)
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%w; this takes an administrator of the cluster", err)
	case err == nil && flags.url != "" && !restic.SameLocation(flags.url, p.Spec.Store.URL):
		return nil, cmdline.Usagef("the BackupPolicy %s has the store %s; for another store, add another --name", p.Name, p.Spec.Store.URL)
	case err == nil:
		p.stored = p.DeepCopy()
		return p, nil
	case !apierrors.IsNotFound(err):
		return nil, err
	case flags.url == "":
		return nil, cmdline.Usagef("there is no BackupPolicy %s yet; give its store with --url", flags.name)
	}
	if backend, _, _ := strings.Cut(flags.url, ":"); !slices.Contains([]string{"s3", "gs", "azure"}, backend) {
		return nil, cmdline.Usagef("a BackupPolicy needs an object store; give a URL that begins with s3:, gs: or azure:")
	}
	p.Name = flags.name
	p.Spec = v1alpha1.BackupPolicySpec{
		Store: v1alpha1.PolicyStore{URL: flags.url, Options: flags.options}, Schedule: defaultSchedule,
		Retention: &v1alpha1.Retention{KeepDaily: defaultDaily, KeepWeekly: defaultWeekly},
		Drill:     &v1alpha1.Drill{Maintenance: v1alpha1.Maintenance{Schedule: defaultDrill}},
	}
	return p, nil
}

// IsNew reports whether the policy has yet to be created.
func (p *Policy) IsNew() bool { return p.stored == nil }

// LoadCredentials sets Store: for a new policy from the user's environment, and otherwise from the policy's Secret.
func (p *Policy) LoadCredentials(ctx context.Context) (err error) {
	if store := p.Spec.Store; !p.IsNew() {
		like := &v1alpha1.Repository{Spec: v1alpha1.RepositorySpec{URL: store.URL, SecretRef: store.SecretRef, Options: store.Options}}
		like.Namespace, like.Name = p.home.Namespace, p.Name
		p.Store, err = access.Load(ctx, p.home.API, like, true)
		return err
	}
	reader := &restic.Client{Repository: restic.Repository{Options: p.flags.options}}
	err = repo.LoadCredentials(ctx, p.home, reader, p.flags.url, p.flags.caFile, false)
	p.Store = reader.Repository
	return err
}

// ByName returns the selector for some namespaces.
func ByName(names []string) metav1.LabelSelector {
	return metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: slices.Compact(slices.Sorted(slices.Values(names)))},
	}}
}

// namesIn returns the names of a selector that ByName has made, and nil for any other.
func namesIn(selector metav1.LabelSelector) []string {
	if all := selector.MatchExpressions; len(selector.MatchLabels) == 0 && len(all) == 1 &&
		all[0].Key == corev1.LabelMetadataName && all[0].Operator == metav1.LabelSelectorOpIn {
		return all[0].Values
	}
	return nil
}

// ListsNames reports whether Select can add namespaces by name.
func (p *Policy) ListsNames() bool { return p.IsNew() || namesIn(p.Spec.NamespaceSelector) != nil }

// Select adds namespaces. It refuses a selector that would replace the policy's, since that could leave some without backups.
func (p *Policy) Select(selector metav1.LabelSelector) error {
	own := &p.Spec.NamespaceSelector
	switch {
	case p.IsNew() || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0:
		*own = selector
	case namesIn(*own) != nil && namesIn(selector) != nil:
		*own = ByName(slices.Concat(namesIn(*own), namesIn(selector)))
	case !equality.Semantic.DeepEqual(*own, selector):
		return cmdline.Usagef("the BackupPolicy %s chooses its namespaces with another selector (%s); change that with `kubectl edit backuppolicy %[1]s`",
			p.Name, strings.Replace(metav1.FormatLabelSelector(own), "<none>", "all", 1))
	}
	return nil
}

// Adopt gives a namespace the backups of an earlier one of its name.
func (p *Policy) Adopt(ctx context.Context, name string) error {
	var namespace corev1.Namespace
	if err := p.home.API.Get(ctx, client.ObjectKey{Name: name}, &namespace); apierrors.IsNotFound(err) {
		return errs.New(errs.NotFound, "there is no namespace %s to adopt backups; to bring it back, run `belay recover %[1]s`", name)
	} else if err != nil {
		return err
	}
	selector, err := metav1.LabelSelectorAsSelector(&p.Spec.NamespaceSelector)
	if err == nil && !selector.Matches(labels.Set(namespace.Labels)) {
		return errs.New(errs.Invalid, "the BackupPolicy %s is for the namespaces with %s; give %s those labels first", p.Name, selector, name)
	}
	p.Spec.Adopt = slices.DeleteFunc(p.Spec.Adopt, func(earlier v1alpha1.NamespaceConsent) bool { return earlier.Namespace == name })
	p.Spec.Adopt = append(p.Spec.Adopt, v1alpha1.NamespaceConsent{Namespace: name, UID: string(namespace.UID)})
	return err
}

// Save stores the policy, and waits until its store works and its gateway is up. If a new policy fails that test, nothing is kept.
func (p *Policy) Save(ctx context.Context) error {
	api := p.home.API
	if err := install.AllowPolicies(ctx, api, p.home.Namespace); err != nil {
		return err
	}
	if !p.IsNew() {
		if err := api.Patch(ctx, p.BackupPolicy, client.MergeFrom(p.stored)); err != nil {
			return err
		}
		p.stored = p.DeepCopy()
		return p.awaitCondition(ctx, v1alpha1.ConditionServing)
	}
	// The Secret outlives the policy, as it may hold the only copy of the password.
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.home.Namespace, Name: "policy-" + p.Name}, Data: access.SecretData(p.Store)}
	secret.Labels = map[string]string{v1alpha1.LabelSkipVelero: "true"}
	if err := p.home.CreateSecret(ctx, secret); err != nil {
		return err
	}
	p.Spec.Store.URL, p.Spec.Store.SecretRef.Name = p.Store.URL, secret.Name
	if err := api.Create(ctx, p.BackupPolicy); err != nil {
		return errors.Join(err, api.Delete(ctx, secret))
	}
	p.stored = p.DeepCopy()
	err := p.awaitCondition(ctx, v1alpha1.ConditionServing)
	if err == nil || ctx.Err() != nil {
		return err
	}
	// This waits for the policy's Repository to go too, so that the command can be run again at once.
	removal := api.Delete(ctx, p.BackupPolicy)
	root := &v1alpha1.Repository{}
	if p.home.Get(ctx, p.Name, root) == nil && root.Labels[v1alpha1.LabelBackupPolicy] == p.Name {
		removal = errors.Join(removal, await.Delete(ctx, p.home, root, true))
	}
	return errors.Join(err, removal, account.Delete(ctx, api, secret))
}

// AwaitNamespaces waits until each namespace is protected or has a problem.
func (p *Policy) AwaitNamespaces(ctx context.Context) error {
	err := p.awaitCondition(ctx, v1alpha1.ConditionReady)
	for _, each := range p.Status.Unprotected[min(1, len(p.Status.Unprotected)):] {
		err = errors.Join(err, errs.New(errs.Reason(each.Reason), "%s: %s", each.Namespace, each.Message))
	}
	return err
}

func (p *Policy) awaitCondition(ctx context.Context, name string) error {
	var condition metav1.Condition
	var shown string
	err := await.Operator(ctx, p.home, p.BackupPolicy, func() bool { return len(p.Status.Conditions) > 0 }, func() bool {
		condition = overview.Condition(&p.Status.CommonStatus, name)
		if condition.Status == metav1.ConditionUnknown && condition.Message != shown {
			shown = condition.Message
			p.home.Infof("backuppolicy/%s: %s", p.Name, shown)
		}
		return condition.ObservedGeneration == p.Generation && condition.Status != metav1.ConditionUnknown
	})
	if ctx.Err() != nil {
		return fmt.Errorf("%w, but the BackupPolicy %s goes on; follow it with `kubectl get backuppolicy %[2]s -w`", await.StoppedWaiting(ctx), p.Name)
	}
	if err == nil && condition.Status == metav1.ConditionFalse {
		return await.ConditionError(&condition)
	}
	return err
}

// AwaitRepository waits until the policy has given a namespace a Repository that works.
func (p *Policy) AwaitRepository(ctx context.Context, there *env.Env) error {
	return wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var repository v1alpha1.Repository
		if there.API.Get(ctx, client.ObjectKey{Namespace: there.Namespace, Name: p.Name}, &repository) == nil && loop.RepositoryReady(&repository) {
			return true, nil
		}
		var now v1alpha1.BackupPolicy
		if err := there.API.Get(ctx, client.ObjectKey{Name: p.Name}, &now); err != nil {
			return false, err
		}
		if serving := overview.Condition(&now.Status.CommonStatus, v1alpha1.ConditionServing); serving.Status == metav1.ConditionFalse {
			return false, await.ConditionError(&serving)
		}
		for _, each := range now.Status.Unprotected {
			if each.Namespace == there.Namespace {
				return false, errs.New(errs.Reason(each.Reason), "%s", each.Message)
			}
		}
		return false, nil
	})
}
