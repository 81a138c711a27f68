package function

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"belay.dev/belay/internal/reconcile/rules"
)

var (
	deleteCSISnapshot        = csiDeletion("DeleteCSISnapshot", snapshotKind, "name", "namespace")
	deleteCSISnapshotContent = csiDeletion("DeleteCSISnapshotContent", snapshotContentKind, "name")
)

type csiDeleteArgs struct{ Name, Namespace string }

func (a csiDeleteArgs) check() error { return filledIn("name", a.Name) }

func csiDeletion(name string, kind schema.GroupVersionKind, required ...string) Function {
	return Function{
		Name: name, Required: required, Weight: lightWeight, Mode: Cluster, ReportsFirstWrite: true,
		Kind: Driver{
			Validate: checkOnly[csiDeleteArgs],
			Reconcile: func(ctx context.Context, call Call) (rules.Move, error) {
				args, err := decodeChecked[csiDeleteArgs](call.Args)
				if err != nil {
					return rules.Move{}, err
				}
				return call.deleteObject(ctx, newObject(kind, cmp.Or(args.Namespace, call.Namespace()), args.Name))
			},
		},
	}
}
