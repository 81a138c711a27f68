package objects

import (
	"cmp"
	"context"
	"fmt"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/reconcile/rules"
)

// createCSISnapshotStatic has no Undo: deleting its objects could delete the storage system's snapshot, which it did not create.
var createCSISnapshotStatic = function.Function{
	Name: "CreateCSISnapshotStatic", Required: []string{"name", "namespace", "driver", "snapshotHandle", "snapshotClass"},
	Weight: function.LightWeight, Mode: function.Cluster, ReportsFirstWrite: true,
	Kind: function.Driver{Validate: function.CheckOnly[staticSnapshotArgs], Reconcile: function.Reconciles(reconcileStaticSnapshot)},
}

type staticSnapshotArgs struct{ Name, Namespace, Driver, SnapshotHandle, SnapshotClass string }

func (a staticSnapshotArgs) Check() error {
	return cmp.Or(function.FilledIn("name", a.Name), function.FilledIn("driver", a.Driver), function.FilledIn("snapshotHandle", a.SnapshotHandle),
		function.FilledIn("snapshotClass", a.SnapshotClass))
}

func reconcileStaticSnapshot(ctx context.Context, call function.Call, args staticSnapshotArgs) (rules.Move, error) {
	const policy function.Text = "deletionPolicy"
	if policy.Get(call) == "" {
		class, err := needObject(ctx, call, NewObject(snapshotClassKind, "", args.SnapshotClass))
		if err != nil {
			return rules.Move{}, err
		}
		return policy.Set(call, cmp.Or(textAt(class, "deletionPolicy"), "Retain")), nil
	}
	content := NewObject(snapshotContentKind, "", fmt.Sprintf("%.200s-content-%s", cmp.Or(snapshotName.Get(call), args.Name), call.ID))
	snapshot := newSnapshot(cmp.Or(args.Namespace, call.Namespace()), args.Name, args.SnapshotClass, "volumeSnapshotContentName", content.GetName())
	content.Object["spec"] = map[string]any{
		"driver": args.Driver, "volumeSnapshotClassName": args.SnapshotClass, "deletionPolicy": policy.Get(call),
		"source":            map[string]any{"snapshotHandle": args.SnapshotHandle},
		"volumeSnapshotRef": map[string]any{"kind": snapshotKind.Kind, "namespace": snapshot.GetNamespace(), "name": snapshotName.Get(call)},
	}
	// The snapshot comes first, so that no content ever points at somebody else's of that name.
	return function.InOrder(
		func() (rules.Move, error) { return CreateObject(ctx, call, snapshotName, snapshot) },
		func() (rules.Move, error) { return CreateObject(ctx, call, "content", content) },
		func() (rules.Move, error) {
			return awaitSnapshot(ctx, call, snapshot, map[string]string{"restoreSize": ""})
		},
	)
}
