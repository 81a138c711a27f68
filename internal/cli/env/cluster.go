package env

import (
	"context"
	"fmt"
	"os"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/kube/safeyaml"
)

// ResolveMode decides, once, whether the command works on a cluster or standalone, and in which namespace.
func (e *Env) ResolveMode() error {
	if e.resolved {
		return nil
	}
	err := e.LoadKubeconfig()
	if err == nil && !e.Local && !e.InCluster() {
		e.Infof("There is no kubeconfig, so this works on this machine, as with --local.")
	}
	return err
}

// LoadKubeconfig sets the cluster and the default namespace from the kubeconfig, unless there is none or --local is given.
func (e *Env) LoadKubeconfig() error {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = e.Kubeconfig
	exists := func(path string) bool { _, err := os.Stat(path); return err == nil }
	_, podErr := rest.InClusterConfig()
	inPod := podErr == nil
	if !e.Local && (e.Kubeconfig != "" || e.KubeContext != "" || inPod || slices.ContainsFunc(rules.GetLoadingPrecedence(), exists)) {
		if err := checkKubeconfigs(rules.GetLoadingPrecedence()); err != nil {
			return err
		}
		loaded := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: e.KubeContext})
		config, err := loaded.ClientConfig()
		if err != nil {
			return fmt.Errorf("cannot use the kubeconfig (%w); correct it, or add --local to work on this machine", err)
		}
		if namespace, _, err := loaded.Namespace(); err == nil && !e.NamespaceFlag.Changed {
			e.Namespace = namespace
		}
		config.QPS = -1
		config.WarningHandler = rest.NoWarnings{}
		e.Cluster = config
	}
	e.resolved = true
	return cmdline.CheckName("a namespace", e.Namespace)
}

// checkKubeconfigs checks the files against the YAML size limits before client-go reads them. It skips a pipe, which can be read only once.
func checkKubeconfigs(paths []string) error {
	var budget safeyaml.Budget
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		text, _ := os.ReadFile(path) // client-go reports a file that cannot be read
		if err := budget.Check(text); err != nil {
			return fmt.Errorf("cannot use the kubeconfig %s (%w); correct it, or add --local to work on this machine", path, err)
		}
	}
	return nil
}

// RequireCluster loads the kubeconfig, and fails if there is no cluster to work on.
func (e *Env) RequireCluster() error {
	if e.Local {
		return cmdline.Usagef("this command works on a cluster; leave out --local")
	}
	if err := e.LoadKubeconfig(); err != nil || e.InCluster() {
		return err
	}
	return errs.New(errs.NotFound, "there is no kubeconfig, and this command works on a cluster; set KUBECONFIG, or give --kubeconfig")
}

// InCluster reports whether the command works on a cluster. It is false until the kubeconfig has been loaded.
func (e *Env) InCluster() bool { return e.Cluster != nil }

// checkInstalled tells a cluster that lacks Belay from one that cannot be reached.
func (e *Env) checkInstalled(ctx context.Context, raw rest.Interface) error {
	switch err := raw.Get().AbsPath("/apis", v1alpha1.GroupVersion.String()).Do(ctx).Error(); {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the cluster at %s does not have Belay; run `belay install`, or add --local to work on this machine", e.Cluster.Host)
	case err != nil:
		return fmt.Errorf("cannot use the cluster at %s (%w); check the kubeconfig, or add --local to work on this machine", e.Cluster.Host, err)
	}
	return nil
}

// SetDefaultNamespace sets the command's namespace, unless -n names one.
func (e *Env) SetDefaultNamespace(namespace string) {
	if !e.NamespaceFlag.Changed {
		e.Namespace = namespace
	}
}
