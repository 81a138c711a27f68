package release

import (
	"context"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/release/history"
)

// The annotations by which a later operator knows a hook's object.
const (
	// annotationHookOf starts with the operation's id and a dot.
	annotationHookOf = "belay.dev/hook-of"
	// annotationUninstalls has the Module's UID, since no revision keeps the id of an earlier try at an uninstall.
	annotationUninstalls = "belay.dev/uninstalls"
)

// hookFilter chooses hooks' objects by their annotations.
type hookFilter func(annotations map[string]string) bool

func startedBy(operation string) hookFilter {
	return func(annotations map[string]string) bool {
		return strings.HasPrefix(annotations[annotationHookOf], operation+".")
	}
}

func (t *task) ofUninstall(annotations map[string]string) bool {
	return annotations[annotationUninstalls] == string(t.Module.UID)
}

func (t *task) ofEarlierUninstall(annotations map[string]string) bool {
	return t.ofUninstall(annotations) && !startedBy(t.operation().ID)(annotations)
}

// keysOfHook says where a hook's object may be: under its name or, if the server chooses that, wherever the filter holds.
func (t *task) keysOfHook(ctx context.Context, hook manifests.Object, wanted hookFilter) (keys []v1alpha1.ObjectKey, err error) {
	key := resources.KeyOf(hook)
	if key.Name != "" {
		return []v1alpha1.ObjectKey{key}, nil
	}
	t.asking(t.api.Describe(key))
	kind, err := t.api.Resolve(ctx, key, false)
	if resources.IsUnknownKind(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	all, err := t.api.Names(ctx, kind)
	for _, each := range all {
		if key.Name = each.Name; each.GenerateName == hook.GetGenerateName() && wanted(each.Annotations) {
			keys = append(keys, key)
		}
	}
	return keys, err
}

// stopHooks deletes those Jobs and pods of a revision's hooks that have not ended.
// It goes by what the server has, since the operator that started them may be gone.
func (t *task) stopHooks(ctx context.Context, revision history.Revision, wanted hookFilter) error {
	for _, hook := range revision.Hooks {
		if !runs(hookKind(hook)) {
			continue
		}
		object, err := hookObject(hook)
		if err != nil {
			continue // so it has never run
		}
		keys, err := t.keysOfHook(ctx, object, wanted)
		for i := 0; err == nil && i < len(keys); i++ {
			err = t.stopHookAt(ctx, keys[i], wanted)
		}
		// One that the account may not delete ends by its own activeDeadlineSeconds.
		if err != nil && t.refusal(err) == nil {
			return err
		}
	}
	return nil
}

func (t *task) stopHookAt(ctx context.Context, key v1alpha1.ObjectKey, wanted hookFilter) error {
	found, err := t.find(ctx, key)
	if live := found.object; live != nil && wanted(live.GetAnnotations()) && live.GetDeletionTimestamp() == nil && !ended(live) {
		return t.api.Delete(ctx, found.Ref, live)
	}
	return err
}

// stopUninstallHooks goes by the revision whose hooks an uninstall runs.
func (t *task) stopUninstallHooks(ctx context.Context, revisions history.History, wanted hookFilter) error {
	if standing := revisions.Standing(); len(standing) > 0 {
		return t.stopHooks(ctx, standing[0], wanted)
	}
	return nil
}
