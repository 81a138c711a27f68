package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
)

// targetFlags say what a run works on.
type targetFlags struct {
	names                     []string
	namespace, selector, kind string
}

// bind adds --target and --target-namespace to a command.
func (t *targetFlags) bind(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&t.names, "target", nil, "the `TARGET` to work on: KIND/NAME in a cluster, else a path (repeatable)")
	cmd.Flags().StringVar(&t.namespace, "target-namespace", "", "the `NAMESPACE` of the targets, if that is not the run's")
}

// bindSelector adds --selector and --kind to a command.
func (t *targetFlags) bindSelector(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&t.selector, "selector", "l", "", "work on each object whose labels match the `SELECTOR`")
	cmd.Flags().StringVar(&t.kind, "kind", "", "the `KIND` that --selector looks at (default: StatefulSets, Deployments, DeploymentConfigs and claims)")
	cmd.MarkFlagsMutuallyExclusive("target", "selector")
}

// chooseTargets returns the targets that the flags name or select.
func (a *app) chooseTargets(ctx context.Context, t *targetFlags) ([]*v1alpha1.ObjectReference, error) {
	switch err := a.resolveMode(); {
	case err != nil:
		return nil, err
	case t.kind != "" && t.selector == "":
		return nil, usagef("--kind narrows --selector; give that too, or name the target as KIND/NAME")
	case t.namespace != "" && t.selector == "" && len(t.names) == 0:
		return nil, usagef("--target-namespace needs --target or --selector")
	case t.namespace != "" && !blueprint.ValidName(t.namespace):
		return nil, usagef("%q cannot name a namespace; use lower-case letters, digits and -", t.namespace)
	case t.namespace+t.selector != "" && !a.inCluster():
		return nil, usagef("--selector and --target-namespace are about a cluster's objects; here a target is a path")
	}
	var objects []*v1alpha1.ObjectReference
	var err error
	if t.selector != "" {
		objects, err = a.selectTargets(ctx, t)
	} else {
		objects, err = a.parseTargets(ctx, t.names)
	}
	for _, object := range objects {
		if object != nil && t.namespace != "" && object.Kind != v1alpha1.KindNamespace {
			object.Namespace = t.namespace
		}
	}
	return objects, err
}

func (a *app) selectTargets(ctx context.Context, t *targetFlags) ([]*v1alpha1.ObjectReference, error) {
	selector, err := labels.Parse(t.selector)
	if err != nil || selector.Empty() {
		return nil, usagef("%q is not a selector; write it like app=db,tier!=test", t.selector)
	}
	if err := a.connect(ctx); err != nil {
		return nil, err
	}
	kinds := []string{t.kind}
	namespace := cmp.Or(t.namespace, a.namespace)
	if t.kind == "" {
		kinds = []string{"statefulset", "deployment", "deploymentconfig", "pvc"}
	}
	var objects []*v1alpha1.ObjectReference
	for _, name := range kinds {
		pattern, err := a.parseObject(name + "/NAME")
		if err != nil {
			return nil, err
		}
		list := &unstructured.UnstructuredList{}
		kind, err := workload.KindOf(a.api.RESTMapper(), pattern)
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err == nil {
			err = a.api.List(ctx, list, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: selector})
		}
		unserved := errs.Is(err, errs.NotFound) || meta.IsNoMatchError(err) || apierrors.IsNotFound(err)
		if err != nil && (t.kind != "" || !unserved) {
			return nil, err
		}
		for _, item := range list.Items {
			object := *pattern
			object.Name = item.GetName()
			objects = append(objects, &object)
		}
	}
	if len(objects) == 0 {
		return nil, fmt.Errorf("no %s in the namespace %s matches %s; check the labels, or add --target-namespace", strings.Join(kinds, ", "), namespace, t.selector)
	}
	return objects, nil
}
