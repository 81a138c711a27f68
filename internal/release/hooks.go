package release

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/health"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/release/history"
)

// hookLabel is the label in which a revision records the progress of an event's hooks: an id, a dot, and then the number of finished
// hooks or allDone.
func hookLabel(event helmrelease.HookEvent) string { return "belay.dev/" + string(event) }

const allDone = "all"

// hookRunner runs and stops the hooks of a chart.
type hookRunner struct {
	*session
	revisions *revisionStore
	health    *healthChecker
	applier   *applier
	deleter   *deleter
}

// run runs an event's hooks in Helm's order and with Helm's deletion policies. Unlike Helm, it records its progress in the
// revision, so that a restart runs no finished hook again.
func (h *hookRunner) run(ctx context.Context, revision history.Revision, event helmrelease.HookEvent, earlier history.History) error {
	hooks := slices.DeleteFunc(slices.Clone(revision.Hooks), func(hook *helmrelease.Hook) bool {
		return !slices.Contains(hook.Events, event) || event == helmrelease.HookPreInstall && alreadyRan(hook, earlier)
	})
	if len(hooks) == 0 || h.spec.Helm.Hooks == v1alpha1.HooksSkip {
		return nil
	}
	sortHooks(hooks)
	step := string(event)
	label := hookLabel(event)
	prefix := h.operation().ID + "."
	if h.operation().Uninstall { // progress has to outlast a retry, which could not run the hooks again once their ServiceAccount has gone
		prefix = string(h.Module.UID) + "."
	}
	done, _ := strconv.Atoi(strings.TrimPrefix(revision.Labels[label], prefix))
	if !strings.HasPrefix(revision.Labels[label], prefix) {
		done = 0
	} else if revision.Labels[label] == prefix+allDone {
		return nil
	}
	saveProgress := func(progress string) error {
		h.setProgress(step, done, len(hooks))
		revision.Labels[label] = prefix + progress
		return h.retryUntilDeadline(ctx, func() error { return h.revisions.update(ctx, revision) })
	}
	h.beginStep(step)
	h.setProgress(step, done, len(hooks))
	var failure error
	for done < len(hooks) && failure == nil {
		failure = h.runHook(ctx, hooks[done], step, done)
		if failure == nil {
			done++
			failure = saveProgress(strconv.Itoa(done))
		}
	}
	if ctx.Err() != nil {
		return cmp.Or(failure, context.Cause(ctx))
	}
	blocked := h.Report()
	err := h.deleteHooksByPolicy(ctx, hooks[:done], helmrelease.HookSucceeded)
	if failure != nil {
		_ = h.deleteHooksByPolicy(ctx, hooks[done:min(done+1, len(hooks))], helmrelease.HookFailed) // the hook's own failure matters more
		h.setBlocked(blocked.Blockage)
		return failure
	}
	if err != nil {
		return err
	}
	return saveProgress(allDone)
}

// hookID is a hook as its manifest names it. Helm records no API version and, once the hook has run, the name that the server has chosen.
type hookID struct {
	v1alpha1.ObjectKey
	generateName string
}

func idOfHook(hook *helmrelease.Hook) hookID {
	object, err := hookObject(hook)
	if err != nil {
		return hookID{ObjectKey: v1alpha1.ObjectKey{Kind: hook.Kind, Name: hook.Name}}
	}
	return hookID{resources.KeyOf(object), object.GetGenerateName()}
}

func (a hookID) same(b hookID) bool {
	return a.SameKindAndName(b.ObjectKey) && a.generateName == b.generateName
}

func sortHooks(hooks []*helmrelease.Hook) {
	names := map[*helmrelease.Hook]string{}
	for _, hook := range hooks {
		names[hook] = idOfHook(hook).Name
	}
	slices.SortStableFunc(hooks, func(a, b *helmrelease.Hook) int {
		return cmp.Or(a.Weight-b.Weight, strings.Compare(names[a], names[b]))
	})
}

// alreadyRan reports whether a hook that is meant to run once, such as one that makes a password, has run in an install that failed
// later.
func alreadyRan(hook *helmrelease.Hook, earlier history.History) bool {
	if slices.Contains(hook.Events, helmrelease.HookPreUpgrade) ||
		!isJobOrPod(idOfHook(hook).ObjectKey) && slices.Contains(hook.DeletePolicies, helmrelease.HookSucceeded) {
		return false
	}
	return slices.ContainsFunc(earlier.Standing(), func(revision history.Revision) bool {
		return strings.HasSuffix(revision.Labels[hookLabel(helmrelease.HookPreInstall)], allDone) &&
			slices.ContainsFunc(revision.Hooks, func(old *helmrelease.Hook) bool {
				return slices.Contains(old.Events, helmrelease.HookPreInstall) && idOfHook(old).same(idOfHook(hook))
			})
	})
}

func hookObject(hook *helmrelease.Hook) (manifests.Object, error) {
	objects, err := manifests.Parse("the hook "+hook.Path, []byte(hook.Manifest))
	if err == nil && len(objects) != 1 {
		err = errs.New(errs.Invalid, "the hook %s has to be one object", hook.Path)
	}
	if err != nil {
		return nil, err
	}
	return objects[0], nil
}

func isJobOrPod(key v1alpha1.ObjectKey) bool {
	return key.BuiltinKind() == kindJob || key.BuiltinKind() == v1alpha1.KindPod
}

func (h *hookRunner) runHook(ctx context.Context, hook *helmrelease.Hook, step string, position int) error {
	object, err := hookObject(hook)
	if err != nil {
		return err
	}
	h.hideSecretsOf([]manifests.Object{object})
	mark := h.operation().ID + "." + step
	if object.GetName() == "" { // only the annotation distinguishes hooks with generated names
		mark += "." + strconv.Itoa(position)
	}
	manifests.Mark(object, "annotations", annotationHookOf, mark)
	if h.operation().Uninstall {
		manifests.Mark(object, "annotations", annotationUninstalls, string(h.Module.UID))
	}
	hook.LastRun = helmrelease.HookExecution{StartedAt: time.Now(), Phase: helmrelease.HookPhaseRunning}
	var started liveObject
	if err := h.retryUntilDeadline(ctx, func() (err error) {
		started, err = h.startHook(ctx, hook, object)
		return err
	}); err != nil {
		return err
	}
	hook.Name = started.Name
	err = h.retryUntilDeadline(ctx, func() error {
		found, err := h.getAndWatch(ctx, started.ObjectKey)
		if err != nil {
			return err
		}
		seen := health.Result{Failed: true, Message: "it was deleted before it was seen to succeed"}
		if found.object != nil {
			seen = health.Finished(found.object)
		}
		if seen.Ready {
			return nil
		}
		return h.health.notReadyError(ctx, started.ObjectKey, seen, errs.HookFailed)
	})
	hook.LastRun.CompletedAt = time.Now()
	hook.LastRun.Phase = helmrelease.HookPhaseSucceeded
	if err != nil {
		hook.LastRun.Phase = helmrelease.HookPhaseFailed
	}
	return err
}

func (h *hookRunner) startHook(ctx context.Context, hook *helmrelease.Hook, object manifests.Object) (found liveObject, err error) {
	mark := object.GetAnnotations()[annotationHookOf]
	own := func(annotations map[string]string) bool { return annotations[annotationHookOf] == mark }
	keys, err := h.keysOfHook(ctx, object, own)
	if len(keys) > 0 {
		found, err = h.get(ctx, keys[0])
	} else if h.rejection(err) != nil {
		err = nil // a ServiceAccount may be allowed to create what it may not list
	}
	if err != nil {
		return found, err
	}
	if live := found.object; live != nil {
		if own(live.GetAnnotations()) {
			return found, nil
		}
		// An earlier Job is replaced whatever its policy, or its result would count as this one's.
		if isJobOrPod(found.ObjectKey) || len(hook.DeletePolicies) == 0 || slices.Contains(hook.DeletePolicies, helmrelease.HookBeforeHookCreation) {
			if err := h.deleteHook(ctx, found); err != nil {
				return found, err
			}
		}
	}
	if isJobOrPod(resources.KeyOf(object)) {
		// The deadline ends the hook even while no operator runs, and the TTL keeps its result for the next operator.
		left := int64(h.timeLeft().Seconds()) + 2
		if own, limited, _ := unstructured.NestedInt64(object.Object, "spec", "activeDeadlineSeconds"); !limited || own > left {
			_ = unstructured.SetNestedField(object.Object, left, "spec", "activeDeadlineSeconds") // the server refuses a spec that is no map
		}
		extendJobTTL(object, left)
	}
	return h.applier.serverSideApply(ctx, object, nil, false)
}

// deleteHook deletes a hook's object, and returns a temporary error until it has gone. CRDs and objects that hold data stay.
func (h *hookRunner) deleteHook(ctx context.Context, found liveObject) error {
	if found.object == nil || found.BuiltinKind() == manifests.Definition {
		return nil
	}
	if why, err := h.deleter.reasonToKeep(ctx, found); why != "" || err != nil {
		return err
	}
	return h.deleter.deleteObject(ctx, found)
}

func (h *hookRunner) deleteHooksByPolicy(ctx context.Context, hooks []*helmrelease.Hook, policy helmrelease.HookDeletePolicy) error {
	for _, hook := range slices.Backward(hooks) {
		object, err := hookObject(hook)
		if err != nil || hook.Name == "" || !slices.Contains(hook.DeletePolicies, policy) {
			continue
		}
		object.SetName(hook.Name)
		if err := h.retryUntilDeadline(ctx, func() error {
			found, err := h.get(ctx, resources.KeyOf(object))
			if err != nil {
				return err
			}
			return h.deleteHook(ctx, found)
		}); err != nil {
			return err
		}
	}
	return nil
}
