package deploy

import (
	"context"
	"errors"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/deploy/health"
	"belay.dev/belay/internal/deploy/history"
	"belay.dev/belay/internal/deploy/manifests"
	"belay.dev/belay/internal/deploy/target"
)

// annotationHookOf marks a hook's object, so that a later operator knows it. It starts with the operation's id and a dot.
const annotationHookOf = "belay.dev/hook-of"

// keysOfHook says where a hook's object may be: under its name or, if the server chooses that, wherever a mark matches.
func (t *task) keysOfHook(ctx context.Context, hook manifests.Object, matches func(mark string) bool) (keys []v1alpha1.ObjectKey, err error) {
	key := target.KeyOf(hook)
	if key.Name != "" {
		return []v1alpha1.ObjectKey{key}, nil
	}
	t.asking(t.api.Describe(key))
	kind, err := t.api.Resolve(ctx, key, false)
	if target.IsUnknownKind(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	all, err := t.api.Names(ctx, kind)
	for _, each := range all {
		if key.Name = each.Name; each.GenerateName == hook.GetGenerateName() && matches(each.Annotations[annotationHookOf]) {
			keys = append(keys, key)
		}
	}
	return keys, t.unlessRefused(err)
}

// stopHooks deletes the Jobs and pods that an operation has started for a revision, and that have not ended.
// It goes by what the server has, since the operator that started them may be gone.
func (t *task) stopHooks(ctx context.Context, revision history.Revision, operation string) error {
	started := func(mark string) bool { return strings.HasPrefix(mark, operation+".") }
	var errs []error
	for _, hook := range revision.Hooks {
		if !runs(hook.Kind) {
			continue
		}
		object, err := hookObject(hook)
		if err != nil {
			continue // so it has never run
		}
		keys, err := t.keysOfHook(ctx, object, started)
		errs = append(errs, err)
		for _, key := range keys {
			found, err := t.find(ctx, key)
			if live := found.object; live != nil && started(live.GetAnnotations()[annotationHookOf]) && live.GetDeletionTimestamp() == nil {
				if seen := health.Finished(live); !seen.Ready && !seen.Hopeless {
					err = t.api.Delete(ctx, found.Ref, live)
				}
			}
			errs = append(errs, t.unlessRefused(err)) // then it ends by its own activeDeadlineSeconds
		}
	}
	return errors.Join(errs...)
}

// unlessRefused is for a request that the work can do without if the account may not make it.
func (t *task) unlessRefused(err error) error {
	if t.refusal(err) != nil {
		return nil
	}
	return err
}
