package release

import (
	"context"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/release/history"
)

// These annotations let an operator recognize the hook objects that an earlier one created.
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

func (h *hookRunner) ofUninstall(annotations map[string]string) bool {
	return annotations[annotationUninstalls] == string(h.Module.UID)
}

func (h *hookRunner) ofEarlierUninstall(annotations map[string]string) bool {
	return h.ofUninstall(annotations) && !startedBy(h.operation().ID)(annotations)
}

// keysOfHook lists the objects that may be a hook's: the one of its name or, if the server generates the name, those that match the
// filter.
func (h *hookRunner) keysOfHook(ctx context.Context, hook manifests.Object, wanted hookFilter) (keys []v1alpha1.ObjectKey, err error) {
	key := resources.KeyOf(hook)
	if key.Name != "" {
		return []v1alpha1.ObjectKey{key}, nil
	}
	kind, err := h.resolve(ctx, key, false)
	if resources.IsUnknownKind(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	all, err := h.api.ListMetadata(ctx, kind)
	for _, each := range all {
		key.Name = each.Name
		if each.GenerateName == hook.GetGenerateName() && wanted(each.Annotations) {
			keys = append(keys, key)
		}
	}
	return keys, err
}

// stopHooks deletes those Jobs and pods of a revision's hooks that have not ended. It asks the API server which exist, since the
// operator that started them may be gone.
func (h *hookRunner) stopHooks(ctx context.Context, revision history.Revision, wanted hookFilter) error {
	for _, hook := range revision.Hooks {
		object, err := hookObject(hook)
		if err != nil || !isJobOrPod(resources.KeyOf(object)) {
			continue // a hook that cannot be parsed has never run
		}
		keys, err := h.keysOfHook(ctx, object, wanted)
		for i := 0; err == nil && i < len(keys); i++ {
			err = h.stopHookAt(ctx, keys[i], wanted)
		}
		// A hook that the ServiceAccount may not delete ends by its own activeDeadlineSeconds.
		if err != nil && h.rejection(err) == nil {
			return err
		}
	}
	return nil
}

func (h *hookRunner) stopHookAt(ctx context.Context, key v1alpha1.ObjectKey, wanted hookFilter) error {
	found, err := h.get(ctx, key)
	if live := found.object; live != nil && wanted(live.GetAnnotations()) && live.GetDeletionTimestamp() == nil && !ended(live) {
		return h.api.Delete(ctx, found.Ref, live)
	}
	return err
}

// stopUninstallHooks stops the hooks of the revision that an uninstall takes its hooks from.
func (h *hookRunner) stopUninstallHooks(ctx context.Context, revisions history.History, wanted hookFilter) error {
	if standing := revisions.Standing(); len(standing) > 0 {
		return h.stopHooks(ctx, standing[0], wanted)
	}
	return nil
}
