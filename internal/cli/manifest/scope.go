package manifest

import (
	"cmp"
	"context"
	"fmt"

	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/kube/yamlfile"
)

// SetNamespaces gives the command's namespace to each namespaced object that has none, and connects to the API.
func SetNamespaces(ctx context.Context, e *env.Env, documents []yamlfile.Document) error {
	if err := e.ResolveMode(); err != nil {
		return err
	}
	for _, document := range documents {
		if err := CheckKind(e, document.Kind); err != nil {
			return fmt.Errorf("%s: %w", document.File, err)
		}
		if document.Kind.ClusterScoped() {
			continue
		}
		own := document.Object.GetNamespace()
		if own != "" && own != e.Namespace && e.NamespaceFlag.Changed {
			return fmt.Errorf("%s: %s is in the namespace %s, but -n says %s; drop one of the two", document.File, document.Object.GetName(), own, e.Namespace)
		}
		document.Object.SetNamespace(cmp.Or(own, e.Namespace))
	}
	return e.Connect(ctx)
}

// CheckKind refuses a kind that standalone mode lacks, if the command works in that mode. It starts no daemon.
func CheckKind(e *env.Env, kind scheme.Kind) error {
	if err := e.ResolveMode(); err != nil || e.InCluster() || !kind.ClusterScoped() {
		return err
	}
	return cmdline.Usagef("a %s exists only in a cluster, and this is standalone mode; set KUBECONFIG and leave out --local, or use a Schedule", kind.Kind)
}
