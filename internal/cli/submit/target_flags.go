package submit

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
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/kube/workload"
)

// TargetFlags say what a run works on.
type TargetFlags struct {
	Names                     []string
	Namespace, selector, kind string
}

// Bind adds --target and --target-namespace to a command.
func (t *TargetFlags) Bind(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&t.Names, "target", nil, "the `TARGET` to work on: KIND/NAME in a cluster, else a path (repeatable)")
	cmd.Flags().StringVar(&t.Namespace, "target-namespace", "", "the `NAMESPACE` of the targets, if that is not the run's")
}

// BindSelector adds --selector and --kind to a command.
func (t *TargetFlags) BindSelector(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&t.selector, "selector", "l", "", "work on each object whose labels match the `SELECTOR`")
	cmd.Flags().StringVar(&t.kind, "kind", "", "the `KIND` that --selector looks at (default: StatefulSets, Deployments, DeploymentConfigs and PVCs)")
	cmd.MarkFlagsMutuallyExclusive("target", "selector")
}

// ChooseTargets returns the targets that the flags name or select. The mode has to be resolved.
func ChooseTargets(ctx context.Context, e *env.Env, t *TargetFlags) ([]*v1alpha1.ObjectReference, error) {
	switch {
	case t.kind != "" && t.selector == "":
		return nil, cmdline.Usagef("--kind narrows --selector; give that too, or name the target as KIND/NAME")
	case t.Namespace != "" && t.selector == "" && len(t.Names) == 0:
		return nil, cmdline.Usagef("--target-namespace needs --target or --selector")
	case t.Namespace != "" && !blueprint.ValidName(t.Namespace):
		return nil, cmdline.Usagef("%q cannot name a namespace; use lower-case letters, digits and -", t.Namespace)
	case t.Namespace+t.selector != "" && !e.InCluster():
		return nil, cmdline.Usagef("--selector and --target-namespace are about a cluster's objects; here a target is a path")
	}
	var objects []*v1alpha1.ObjectReference
	var err error
	if t.selector != "" {
		objects, err = selectTargets(ctx, e, t)
	} else {
		objects, err = ParseTargets(ctx, e, t.Names)
	}
	for _, object := range objects {
		if object != nil && t.Namespace != "" && object.Kind != v1alpha1.KindNamespace {
			object.Namespace = t.Namespace
		}
	}
	return objects, err
}

func selectTargets(ctx context.Context, e *env.Env, t *TargetFlags) ([]*v1alpha1.ObjectReference, error) {
	selector, err := labels.Parse(t.selector)
	if err != nil || selector.Empty() {
		return nil, cmdline.Usagef("%q is not a selector; write it like app=db,tier!=test", t.selector)
	}
	if err := e.Connect(ctx); err != nil {
		return nil, err
	}
	kinds := []string{t.kind}
	namespace := cmp.Or(t.Namespace, e.Namespace)
	if t.kind == "" {
		kinds = []string{"statefulset", "deployment", "deploymentconfig", "pvc"}
	}
	var objects []*v1alpha1.ObjectReference
	for _, name := range kinds {
		pattern, err := ParseObject(e, name+"/NAME")
		if err != nil {
			return nil, err
		}
		list := &unstructured.UnstructuredList{}
		kind, err := workload.KindOf(e.API.RESTMapper(), pattern)
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err == nil {
			err = e.API.List(ctx, list, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: selector})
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
		return nil, fmt.Errorf("no %s in the namespace %s matches %s; check the labels, or add --target-namespace", strings.Join(kinds, ", "),
			namespace, t.selector)
	}
	return objects, nil
}
