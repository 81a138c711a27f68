package release

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/health"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
)

// cachedHealth is the state of an object when it was last read.
type cachedHealth struct {
	health.Result
	missing, restoring bool
	fields             string
	// version is the object's resourceVersion. count is the watcher's count for the object just before it was read.
	version string
	count   int
}

func (t *task) compileChecks() {
	for _, spec := range t.spec.ReadinessChecks {
		if check, err := health.Compile(spec); err == nil { // an operation refuses a check that does not compile
			t.checks = append(t.checks, check)
		}
	}
}

// checkSelectors refuses a check that could never fail.
func (t *task) checkSelectors(r *rollout) error {
	for _, check := range t.checks {
		picked := slices.ContainsFunc(r.objects, func(object manifests.Object) bool {
			return check.Picks(object.GetKind(), object.GetName()) && manifests.PolicyOf(object) != v1alpha1.PolicyIgnore
		})
		if !picked && (check.APIVersion == "" || check.Name == "") {
			return errs.New(errs.Invalid,
				"a readiness check is for %s, which the Module does not apply; correct it, or give both apiVersion and name",
				describeSelector(check.ObjectSelector))
		}
	}
	return nil
}

func (t *task) cacheHealth(found liveObject, before resources.Observation) cachedHealth {
	seen := cachedHealth{Result: health.Result{Message: "it does not exist"}, missing: true}
	if found.object != nil {
		// The state of the default resource is its operator's concern, even if the chart contains it.
		seen = cachedHealth{
			Result: t.checks.Judge(found.object, t.isResource(found.ObjectKey)),
			fields: t.fieldsDigest(found.object), version: found.object.GetResourceVersion(), restoring: stoppedByOtherRestore(t.Module, found.object),
		}
	}
	seen.count = before.Count
	t.release.mu.Lock()
	defer t.release.mu.Unlock()
	t.release.seen[found.ID()] = seen
	return seen
}

// healthOf returns an object's health. It reads the object only if the watcher has reported a change.
func (t *task) healthOf(ctx context.Context, key v1alpha1.ObjectKey) (cachedHealth, error) {
	t.requesting(t.api.Describe(key))
	ref, err := t.api.Resolve(ctx, key, false)
	if resources.IsUnknownKind(err) {
		return cachedHealth{Result: health.Result{Message: err.Error()}, missing: true}, nil
	} else if err != nil {
		return cachedHealth{}, err
	}
	change := t.watch(ref)
	t.release.mu.Lock()
	seen, known := t.release.seen[ref.ID()]
	t.release.mu.Unlock()
	if known && (change.Count == seen.count || change.Version != "" && change.Version == seen.version) {
		return seen, nil
	}
	object, err := t.api.Get(ctx, ref)
	if err != nil {
		return cachedHealth{}, err
	}
	return t.cacheHealth(liveObject{ref, object}, change), nil
}

// readiness sums up the health of a list of objects.
type readiness struct {
	ready, total int
	// blocker describes the worst object that is not ready or, if readFailed is set, the read that failed.
	blocker    error
	readFailed bool
	// missing means that the worst object is one that the Module applied, and that has gone.
	missing bool
}

type severity int

const (
	// pvcUnbound is the least severe, since a PVC often only waits for its pod.
	pvcUnbound severity = iota + 1
	notReady
	objectGone
	objectFailed
)

func severityOf(item v1alpha1.InventoryItem, seen cachedHealth) severity {
	switch {
	case seen.Failed:
		return objectFailed
	case seen.missing && (item.Fields != "" || item.Policy != ""):
		return objectGone
	case item.BuiltinKind() == kindPVC:
		return pvcUnbound
	}
	return notReady
}

func (t *task) checkReadiness(ctx context.Context, items []v1alpha1.InventoryItem) (result readiness) {
	var worst cachedHealth
	var worstKey v1alpha1.ObjectKey
	var worstRank severity
	for _, item := range items {
		if item.Policy == v1alpha1.PolicyIgnore {
			continue
		}
		seen, err := t.healthOf(ctx, item.ObjectKey)
		if err != nil {
			return readiness{blocker: objectError{t.api.Describe(item.ObjectKey), err}, readFailed: true}
		}
		result.total++
		if seen.Ready || seen.missing && (item.Transient || t.isResource(item.ObjectKey)) {
			result.ready++
		} else if rank := severityOf(item, seen); rank > worstRank {
			worst, worstKey, worstRank = seen, item.ObjectKey, rank
			result.missing = rank == objectGone
		}
	}
	if worstKey.Name != "" {
		result.blocker = t.notReadyError(ctx, worstKey, worst.Result, errs.ObjectFailed)
	}
	return result
}

// quickWait is how long a step waits before it looks for the cause, which most steps never need to do.
const quickWait = 3 * time.Second

// notReadyError describes an object that is not ready, with what its pods and Events say.
func (t *task) notReadyError(ctx context.Context, key v1alpha1.ObjectKey, state health.Result, reason errs.Reason) error {
	message := state.Message
	steps := t.Report().Steps
	if state.Failed || len(steps) == 0 || t.release.clock.Since(steps[len(steps)-1].StartTime.Time) > quickWait || t.timeLeft() < quickWait {
		if found, err := t.get(ctx, key); err == nil && found.object != nil {
			if cause := health.Cause(ctx, t.api.Core, found.object); cause != "" {
				message += "; " + cause
			}
		}
	}
	if state.Failed {
		return objectError{t.api.Describe(key), errs.New(reason, "%s", message)}
	}
	return objectError{t.api.Describe(key), errors.New(message)}
}

// withCheckedObjects returns the inventory, and the other objects that readiness checks name.
func (t *task) withCheckedObjects(inventory []v1alpha1.InventoryItem) []v1alpha1.InventoryItem {
	items := slices.Clone(inventory)
	for _, check := range t.checks {
		applied := slices.ContainsFunc(inventory, func(item v1alpha1.InventoryItem) bool {
			return check.Picks(item.Kind, item.Name) && item.Policy != v1alpha1.PolicyIgnore
		})
		if !applied && check.APIVersion != "" && check.Name != "" {
			items = append(items,
				v1alpha1.InventoryItem{ObjectKey: v1alpha1.ObjectKey{APIVersion: check.APIVersion, Kind: check.Kind, Name: check.Name}})
		}
	}
	return items
}

func (t *task) awaitReadiness(ctx context.Context) error {
	items := t.withCheckedObjects(t.Report().Inventory)
	t.release.cluster.Waits.Add(1)
	defer func() {
		t.watching = false
		t.release.cluster.Waits.Add(-1)
	}()
	return t.step(ctx, stepReadiness, func() error {
		result := t.checkReadiness(ctx, items)
		t.watching = !result.readFailed
		if t.watching {
			t.setProgress(stepReadiness, result.ready, result.total)
		}
		if t.afterBadRevision && result.blocker != nil {
			return cmp.Or(t.replaceStuckPods(ctx, items), result.blocker)
		}
		return result.blocker
	})
}
