package storage

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/objects"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/storage/backup"
)

func (a attempt) discard(ctx context.Context) (rules.Move, error) {
	return function.InOrder(
		func() (rules.Move, error) {
			return function.ForEach(a.snapshots, func(_ int, snapshot *unstructured.Unstructured) (rules.Move, error) {
				return objects.DeleteOwn(ctx, a.Call, snapshot)
			})
		},
		func() (rules.Move, error) { return a.label(ctx, nil) },
	)
}

func (a attempt) keepOrDiscard(ctx context.Context) (rules.Move, error) {
	keeping := volume.Keeping{ActionSet: a.Set.Name, Parts: map[string]string{}}
	if keeping.Pool, keeping.Count = a.args.keeping(a.Action.Purpose); keeping.Pool == "" {
		return a.discard(ctx)
	}
	keeping.Cuts, _ = a.cuts().Get(a.Call) // the workers have been built from them
	for _, stored := range a.Phase.Snapshots {
		keeping.Parts[backup.PVCName(stored.Name)] = stored.ID
		if stored.Name == a.keptAs {
			keeping.Parts[a.pvcs[0]] = stored.ID
		}
	}
	return function.InOrder(
		func() (rules.Move, error) { return a.label(ctx, nil) },
		func() (rules.Move, error) { return a.target.Keep(ctx, keeping) },
	)
}

// cleanUp makes the moves of a step whose failure gives only a warning, since it leaves the backup good.
func (a attempt) cleanUp(ctx context.Context, step func(context.Context) (rules.Move, error)) (rules.Move, error) {
	failed := function.Flag(a.key("cleanUpFailed"))
	if failed.IsSet(a.Call) {
		return rules.Move{Done: true}, nil
	}
	final := func(err error) bool {
		return errs.IsPermanent(err) || apierrors.IsNotFound(err) || err != nil && a.Now.After(a.Set.Status.Deadline.Time)
	}
	report := func(err error) rules.Move {
		warn, _ := a.Warn(fmt.Sprintf("a snapshot may be left (%v); `kubectl get volumesnapshots` lists them", err))
		return rules.Together(warn, failed.Set(a.Call))
	}
	move, err := step(ctx)
	if final(err) {
		return report(err), nil
	}
	if do := move.Do; do != nil {
		move.Do = func(ctx context.Context) error {
			err := do(ctx)
			if final(err) {
				report(err).Note()
				return nil
			}
			return err
		}
	}
	return move, err
}
