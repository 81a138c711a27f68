package objects

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/reconcile/rules"
)

var (
	deleteCSISnapshot        = csiDeletion("DeleteCSISnapshot", snapshotKind, "name", "namespace")
	deleteCSISnapshotContent = csiDeletion("DeleteCSISnapshotContent", snapshotContentKind, "name")
)

type csiDeleteArgs struct{ Name, Namespace string }

func (a csiDeleteArgs) Check() error { return function.FilledIn("name", a.Name) }

func csiDeletion(name string, kind schema.GroupVersionKind, required ...string) function.Function {
	return function.Function{
		Name: name, Required: required, Weight: function.LightWeight, Mode: function.Cluster, ReportsFirstWrite: true,
		Kind: function.Driver{
			Validate: function.CheckOnly[csiDeleteArgs],
			Reconcile: function.Reconciles(func(ctx context.Context, call function.Call, args csiDeleteArgs) (rules.Move, error) {
				return deleteObject(ctx, call, NewObject(kind, cmp.Or(args.Namespace, call.Namespace()), args.Name))
			}),
		},
	}
}
