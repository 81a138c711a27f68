package release

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/health"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/release/history"
)

// hookLabel holds, on a revision, an id and after that how many hooks have finished, or allDone.
func hookLabel(event release.HookEvent) string { return "belay.dev/" + string(event) }

const allDone = "all"

// runHooks follows Helm's order and deletion policies. Unlike Helm, it notes in the revision
// how far it has come, so that a restart runs no finished hook again.
func (t *task) runHooks(ctx context.Context, revision history.Revision, event release.HookEvent, earlier history.History) error {
	hooks := slices.DeleteFunc(slices.Clone(revision.Hooks), func(hook *release.Hook) bool {
		return !slices.Contains(hook.Events, event) || event == release.HookPreInstall && spent(hook, earlier)
	})
	if len(hooks) == 0 || t.spec.Helm.Hooks == v1alpha1.HooksSkip {
		return nil
	}
	sortHooks(hooks)
	step, label, prefix := string(event), hookLabel(event), t.operation().ID+"."
	if t.operation().Uninstall { // a retry could not run them again once their account has gone
		prefix = string(t.Module.UID) + "."
	}
	done, _ := strconv.Atoi(strings.TrimPrefix(revision.Labels[label], prefix))
	if !strings.HasPrefix(revision.Labels[label], prefix) {
		done = 0
	} else if revision.Labels[label] == prefix+allDone {
		return nil
	}
	note := func(progress string) error {
		t.count(step, done, len(hooks))
		revision.Labels[label] = prefix + progress
		return t.persist(ctx, func() error {
			t.asking(t.releaseName())
			return t.store.Update(ctx, revision)
		})
	}
	t.begin(step)
	t.count(step, done, len(hooks))
	var failure error
	for done < len(hooks) && failure == nil {
		if failure = t.runHook(ctx, hooks[done], step, done); failure == nil {
			done++
			failure = note(strconv.Itoa(done))
		}
	}
	if ctx.Err() != nil {
		return cmp.Or(failure, context.Cause(ctx))
	}
	blocked := t.Report()
	err := t.tidyHooks(ctx, hooks[:done], release.HookSucceeded)
	if failure != nil {
		_ = t.tidyHooks(ctx, hooks[done:min(done+1, len(hooks))], release.HookFailed) // the hook's own failure matters more
		t.blocked(blocked.BlockedBy, blocked.LastError)
		return failure
	}
	if err != nil {
		return err
	}
	return note(allDone)
}

// writtenName is as in the manifest. Once a hook has run, its Name is the one that the server has chosen.
func writtenName(hook *release.Hook) (name, generateName string) {
	object, err := hookObject(hook)
	if err != nil {
		return hook.Name, ""
	}
	return object.GetName(), object.GetGenerateName()
}

// hookKind has the API version too, which Helm does not note beside a hook's kind.
func hookKind(hook *release.Hook) v1alpha1.ObjectKey {
	object, err := hookObject(hook)
	if err != nil {
		return v1alpha1.ObjectKey{Kind: hook.Kind}
	}
	return resources.KeyOf(object)
}

func sameHook(a, b *release.Hook) bool {
	aName, aPrefix := writtenName(a)
	bName, bPrefix := writtenName(b)
	return hookKind(a).GroupKind() == hookKind(b).GroupKind() && aName == bName && aPrefix == bPrefix
}

func sortHooks(hooks []*release.Hook) {
	names := map[*release.Hook]string{}
	for _, hook := range hooks {
		names[hook], _ = writtenName(hook)
	}
	slices.SortStableFunc(hooks, func(a, b *release.Hook) int { return cmp.Or(a.Weight-b.Weight, strings.Compare(names[a], names[b])) })
}

// spent means that a hook which is meant to run once, such as one that makes a password, has done so in an install that failed later on.
func spent(hook *release.Hook, earlier history.History) bool {
	if slices.Contains(hook.Events, release.HookPreUpgrade) || !runs(hookKind(hook)) && slices.Contains(hook.DeletePolicies, release.HookSucceeded) {
		return false
	}
	return slices.ContainsFunc(earlier.Standing(), func(revision history.Revision) bool {
		return strings.HasSuffix(revision.Labels[hookLabel(release.HookPreInstall)], allDone) &&
			slices.ContainsFunc(revision.Hooks, func(old *release.Hook) bool {
				return slices.Contains(old.Events, release.HookPreInstall) && sameHook(old, hook)
			})
	})
}

func hookObject(hook *release.Hook) (manifests.Object, error) {
	objects, err := manifests.Parse("the hook "+hook.Path, []byte(hook.Manifest))
	if err == nil && len(objects) != 1 {
		err = errs.New(errs.Invalid, "the hook %s has to be one object", hook.Path)
	}
	if err != nil {
		return nil, err
	}
	return objects[0], nil
}

func runs(key v1alpha1.ObjectKey) bool {
	return key.BuiltinKind() == kindJob || key.BuiltinKind() == v1alpha1.KindPod
}

func (t *task) runHook(ctx context.Context, hook *release.Hook, step string, position int) error {
	object, err := hookObject(hook)
	if err != nil {
		return err
	}
	t.hideSecretsOf([]manifests.Object{object})
	mark := t.operation().ID + "." + step
	if object.GetName() == "" { // the mark is all that tells it from the next
		mark += "." + strconv.Itoa(position)
	}
	manifests.Mark(object, "annotations", annotationHookOf, mark)
	if t.operation().Uninstall {
		manifests.Mark(object, "annotations", annotationUninstalls, string(t.Module.UID))
	}
	hook.LastRun = release.HookExecution{StartedAt: time.Now(), Phase: release.HookPhaseRunning}
	var started placed
	if err := t.persist(ctx, func() (err error) {
		started, err = t.startHook(ctx, hook, object)
		return err
	}); err != nil {
		return err
	}
	hook.Name = started.Name
	err = t.persist(ctx, func() error {
		found, err := t.read(ctx, started.ObjectKey)
		if err != nil {
			return err
		}
		seen := health.Verdict{Hopeless: true, Message: "it was deleted before it was seen to succeed"}
		if found.object != nil {
			seen = health.Finished(found.object)
		}
		if seen.Ready {
			return nil
		}
		return t.blocker(ctx, started.ObjectKey, seen, errs.HookFailed)
	})
	if hook.LastRun.CompletedAt, hook.LastRun.Phase = time.Now(), release.HookPhaseSucceeded; err != nil {
		hook.LastRun.Phase = release.HookPhaseFailed
	}
	return err
}

func (t *task) startHook(ctx context.Context, hook *release.Hook, object manifests.Object) (found placed, err error) {
	mark := object.GetAnnotations()[annotationHookOf]
	own := func(annotations map[string]string) bool { return annotations[annotationHookOf] == mark }
	keys, err := t.keysOfHook(ctx, object, own)
	if len(keys) > 0 {
		found, err = t.find(ctx, keys[0])
	} else if t.refusal(err) != nil {
		err = nil // an account may create what it may not list
	}
	if err != nil {
		return found, err
	}
	if live := found.object; live != nil {
		if own(live.GetAnnotations()) {
			return found, nil
		}
		// An earlier Job is replaced whatever its policy, or its result would count as this one's.
		if runs(found.ObjectKey) || len(hook.DeletePolicies) == 0 || slices.Contains(hook.DeletePolicies, release.HookBeforeHookCreation) {
			if err := t.removeHook(ctx, found); err != nil {
				return found, err
			}
		}
	}
	if runs(resources.KeyOf(object)) {
		// With these it ends by the deadline even while no operator runs, and its result waits for the next.
		left := int64(t.left().Seconds()) + 2
		if own, limited, _ := unstructured.NestedInt64(object.Object, "spec", "activeDeadlineSeconds"); !limited || own > left {
			_ = unstructured.SetNestedField(object.Object, left, "spec", "activeDeadlineSeconds") // the server refuses a spec that is no map
		}
		outlast(object, left)
	}
	return t.put(ctx, object, nil, false)
}

// removeHook is an obstacle until the object has gone. Claims and CRDs stay.
func (t *task) removeHook(ctx context.Context, found placed) error {
	if found.object == nil || found.BuiltinKind() == manifests.Definition {
		return nil
	}
	if why, err := t.holdsData(ctx, found); why != "" || err != nil {
		return err
	}
	return t.remove(ctx, found)
}

func (t *task) tidyHooks(ctx context.Context, hooks []*release.Hook, policy release.HookDeletePolicy) error {
	for _, hook := range slices.Backward(hooks) {
		object, err := hookObject(hook)
		if err != nil || hook.Name == "" || !slices.Contains(hook.DeletePolicies, policy) {
			continue
		}
		object.SetName(hook.Name)
		if err := t.persist(ctx, func() error {
			found, err := t.find(ctx, resources.KeyOf(object))
			if err != nil {
				return err
			}
			return t.removeHook(ctx, found)
		}); err != nil {
			return err
		}
	}
	return nil
}
