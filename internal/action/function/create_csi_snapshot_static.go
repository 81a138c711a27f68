package function

import (
	"cmp"
	"context"
	"fmt"

	"belay.dev/belay/internal/reconcile/rules"
)

// createCSISnapshotStatic has no Undo: deleting its objects could delete the storage system's snapshot, which it did not create.
var createCSISnapshotStatic = Function{
	Name: "CreateCSISnapshotStatic", Required: []string{"name", "namespace", "driver", "snapshotHandle", "snapshotClass"},
	Weight: lightWeight, Mode: Cluster, ReportsFirstWrite: true,
	Kind: Driver{Validate: checkOnly[staticSnapshotArgs], Reconcile: reconcileStaticSnapshot},
}

type staticSnapshotArgs struct{ Name, Namespace, Driver, SnapshotHandle, SnapshotClass string }

func (a staticSnapshotArgs) check() error {
	return cmp.Or(filledIn("name", a.Name), filledIn("driver", a.Driver), filledIn("snapshotHandle", a.SnapshotHandle),
		filledIn("snapshotClass", a.SnapshotClass))
}

func reconcileStaticSnapshot(ctx context.Context, call Call) (rules.Move, error) {
	args, err := decodeChecked[staticSnapshotArgs](call.Args)
	if err != nil {
		return rules.Move{}, err
	}
	const policy = "deletionPolicy"
	if call.Stored(policy) == "" {
		class, err := call.needObject(ctx, newObject(snapshotClassKind, "", args.SnapshotClass))
		if err != nil {
			return rules.Move{}, err
		}
		return call.Store(map[string]string{policy: cmp.Or(textAt(class, policy), "Retain")}), nil
	}
	content := newObject(snapshotContentKind, "", fmt.Sprintf("%.200s-content-%s", cmp.Or(call.Stored(csiSnapshotKey), args.Name), call.ID))
	snapshot := newSnapshot(cmp.Or(args.Namespace, call.Namespace()), args.Name, args.SnapshotClass, "volumeSnapshotContentName", content.GetName())
	// The snapshot comes first, so that no content ever points at somebody else's of that name.
	if move, err := call.createObject(ctx, csiSnapshotKey, snapshot); err != nil || !move.Done {
		return move, err
	}
	content.Object["spec"] = map[string]any{
		"driver": args.Driver, "volumeSnapshotClassName": args.SnapshotClass, policy: call.Stored(policy),
		"source":            map[string]any{"snapshotHandle": args.SnapshotHandle},
		"volumeSnapshotRef": map[string]any{"kind": snapshotKind.Kind, "namespace": snapshot.GetNamespace(), "name": snapshot.GetName()},
	}
	if move, err := call.createObject(ctx, "content", content); err != nil || !move.Done {
		return move, err
	}
	return call.awaitSnapshot(ctx, snapshot, map[string]string{"restoreSize": ""})
}
