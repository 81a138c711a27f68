// Package install puts Belay into a cluster with its own chart, and opens namespaces to it.
package install

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release"
	"helm.sh/helm/v4/pkg/storage/driver"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Release is the name of the Helm release.
const Release = "belay"

// Target is the cluster and the namespace of the Helm release.
type Target struct {
	Kubeconfig, Context, Namespace string
	Timeout                        time.Duration
}

func (t Target) helm() (*action.Configuration, error) {
	kube.ManagedFieldsManager = "helm" // so that helm itself can take the release over
	flags := genericclioptions.NewConfigFlags(false)
	flags.KubeConfig = &t.Kubeconfig
	flags.Context = &t.Context
	flags.Namespace = &t.Namespace
	config := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	return config, config.Init(flags, t.Namespace, "secret")
}

// Apply installs the chart, or upgrades the release and keeps the values that it was given before.
// It does not wait for the operator.
func (t Target) Apply(ctx context.Context, given Values) (upgraded bool, err error) {
	config, err := t.helm()
	if err != nil {
		return false, err
	}
	chart, err := Chart()
	if err != nil {
		return false, err
	}
	settings, err := mergeValues(given)
	if err != nil {
		return false, err
	}
	if last, err := config.Releases.Last(Release); err == nil && !uninstalled(last) {
		upgrade := action.NewUpgrade(config)
		upgrade.Namespace = t.Namespace
		upgrade.Timeout = t.Timeout
		upgrade.WaitStrategy = kube.HookOnlyStrategy
		upgrade.ResetThenReuseValues = true
		upgrade.MaxHistory = 10
		upgrade.ServerSideApply = "true"
		upgrade.ForceConflicts = true // over `kubectl scale`, say
		_, err = upgrade.RunWithContext(ctx, Release, chart, settings)
		return true, err
	} else if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return false, fmt.Errorf("looking for the release: %w", err)
	}
	install := action.NewInstall(config)
	install.ReleaseName = Release
	install.Namespace = t.Namespace
	install.Timeout = t.Timeout
	install.WaitStrategy = kube.HookOnlyStrategy
	install.CreateNamespace = true
	install.Replace = true
	_, err = install.RunWithContext(ctx, chart, settings)
	return false, err
}

func uninstalled(last release.Releaser) bool {
	described, err := release.NewAccessor(last)
	return err == nil && described.Status() == "uninstalled"
}

// StopOperator deletes the operator's Deployment and waits until it has gone. Call it before Remove, while the operator may still give up
// its Lease. Helm's own wait can end too early.
func (t Target) StopOperator(ctx context.Context, c client.Client) error {
	config, err := t.helm()
	if err != nil {
		return err
	}
	if _, err := config.Releases.Last(Release); errors.Is(err, driver.ErrReleaseNotFound) {
		return fmt.Errorf("there is no release %s in the namespace %s; name its namespace with -n", Release, t.Namespace)
	} else if err != nil {
		return err
	}
	operator := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: t.Namespace, Name: Release}}
	if err := c.Delete(ctx, operator, client.PropagationPolicy(metav1.DeletePropagationForeground)); client.IgnoreNotFound(err) != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, t.Timeout, true, func(ctx context.Context) (bool, error) {
		err := c.Get(ctx, client.ObjectKeyFromObject(operator), operator)
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	})
	if err != nil {
		return fmt.Errorf("waiting for the operator to stop: %w", err)
	}
	return nil
}

// Remove uninstalls the release. The CRDs stay, and so do their objects.
func (t Target) Remove() error {
	config, err := t.helm()
	if err != nil {
		return err
	}
	uninstall := action.NewUninstall(config)
	uninstall.Timeout = t.Timeout
	uninstall.WaitStrategy = kube.HookOnlyStrategy
	uninstall.DeletionPropagation = "background"
	_, err = uninstall.Run(Release)
	return err
}
