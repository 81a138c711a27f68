package release

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

// healthChecker reads whether objects are ready, by kstatus and by the Module's readiness checks.
type healthChecker struct {
	*session
	checks health.Checks
}

func (c *healthChecker) compileChecks() {
	c.checks = nil
	for _, spec := range c.spec.ReadinessChecks {
		if check, err := health.Compile(spec); err == nil { // an operation refuses a check that does not compile
			c.checks = append(c.checks, check)
		}
	}
}

// checkSelectors refuses a check that could never fail.
func (c *healthChecker) checkSelectors(objects []manifests.Object) error {
	for _, check := range c.checks {
		picked := slices.ContainsFunc(objects, func(object manifests.Object) bool {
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

func (c *healthChecker) cacheHealth(found liveObject, before resources.Observation) cachedHealth {
	seen := cachedHealth{Result: health.Result{Message: "it does not exist"}, missing: true}
	if found.object != nil {
		// The state of the default resource is its operator's concern, even if the chart contains it.
		seen = cachedHealth{
			Result: c.checks.Judge(found.object, c.isResource(found.ObjectKey)),
			fields: c.fieldsDigest(found.object), version: found.object.GetResourceVersion(), restoring: stoppedByOtherRestore(c.Module, found.object),
		}
	}
	seen.count = before.Count
	c.release.mu.Lock()
	defer c.release.mu.Unlock()
	c.release.seen[found.ID()] = seen
	return seen
}

// healthOf returns an object's health. It reads the object only if the watcher has reported a change.
func (c *healthChecker) healthOf(ctx context.Context, key v1alpha1.ObjectKey) (cachedHealth, error) {
	ref, err := c.resolve(ctx, key, false)
	if resources.IsUnknownKind(err) {
		return cachedHealth{Result: health.Result{Message: err.Error()}, missing: true}, nil
	} else if err != nil {
		return cachedHealth{}, err
	}
	change := c.watch(ref)
	c.release.mu.Lock()
	seen, known := c.release.seen[ref.ID()]
	c.release.mu.Unlock()
	if known && (change.Count == seen.count || change.Version != "" && change.Version == seen.version) {
		return seen, nil
	}
	object, err := c.api.Get(ctx, ref)
	if err != nil {
		return cachedHealth{}, err
	}
	return c.cacheHealth(liveObject{ref, object}, change), nil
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

func (c *healthChecker) check(ctx context.Context, items []v1alpha1.InventoryItem) (result readiness) {
	var worst cachedHealth
	var worstKey v1alpha1.ObjectKey
	var worstRank severity
	for _, item := range items {
		if item.Policy == v1alpha1.PolicyIgnore {
			continue
		}
		seen, err := c.healthOf(ctx, item.ObjectKey)
		if err != nil {
			return readiness{blocker: objectError{c.api.Describe(item.ObjectKey), err}, readFailed: true}
		}
		result.total++
		if seen.Ready || seen.missing && (item.Transient || c.isResource(item.ObjectKey)) {
			result.ready++
		} else if rank := severityOf(item, seen); rank > worstRank {
			worst, worstKey, worstRank = seen, item.ObjectKey, rank
			result.missing = rank == objectGone
		}
	}
	if worstKey.Name != "" {
		result.blocker = c.notReadyError(ctx, worstKey, worst.Result, errs.ObjectFailed)
	}
	return result
}

// quickWait is how long a step waits before it looks for the cause, which most steps never need to do.
const quickWait = 3 * time.Second

// notReadyError describes an object that is not ready, with what its pods and Events say.
func (c *healthChecker) notReadyError(ctx context.Context, key v1alpha1.ObjectKey, state health.Result, reason errs.Reason) error {
	message := state.Message
	steps := c.Report().Steps
	if state.Failed || len(steps) == 0 || c.release.clock.Since(steps[len(steps)-1].StartTime.Time) > quickWait || c.timeLeft() < quickWait {
		if found, err := c.get(ctx, key); err == nil && found.object != nil {
			if cause := health.Cause(ctx, c.api.Core, found.object); cause != "" {
				message += "; " + cause
			}
		}
	}
	if state.Failed {
		return objectError{c.api.Describe(key), errs.New(reason, "%s", message)}
	}
	return objectError{c.api.Describe(key), errors.New(message)}
}

// withCheckedObjects returns the inventory, and the other objects that readiness checks name.
func (c *healthChecker) withCheckedObjects(inventory []v1alpha1.InventoryItem) []v1alpha1.InventoryItem {
	items := slices.Clone(inventory)
	for _, check := range c.checks {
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

// await waits for the inventory. afterBadRevision means that the last revision failed, or may have.
func (c *healthChecker) await(ctx context.Context, afterBadRevision bool) error {
	items := c.withCheckedObjects(c.Report().Inventory)
	c.release.cluster.Waits.Add(1)
	defer func() {
		c.watching = false
		c.release.cluster.Waits.Add(-1)
	}()
	return c.step(ctx, stepReadiness, func() error {
		result := c.check(ctx, items)
		c.watching = !result.readFailed
		if c.watching {
			c.setProgress(stepReadiness, result.ready, result.total)
		}
		if afterBadRevision && result.blocker != nil {
			return cmp.Or(c.replaceStuckPods(ctx, items), result.blocker)
		}
		return result.blocker
	})
}

// replaceStuckPods deletes the unready pods of a StatefulSet's earlier revision. A StatefulSet never does that itself: it waits for
// such a pod to be ready before it replaces the pod.
func (c *healthChecker) replaceStuckPods(ctx context.Context, items []v1alpha1.InventoryItem) error {
	for _, item := range items {
		if item.Kind != v1alpha1.KindStatefulSet || item.APIVersion != "apps/v1" || item.Policy == v1alpha1.PolicyIgnore {
			continue
		}
		found, err := c.get(ctx, item.ObjectKey)
		if err != nil {
			return err
		}
		if found.object == nil {
			continue
		}
		for _, pod := range health.Stuck(ctx, c.api.Core, found.object) {
			options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}
			if err := c.api.Core.Pods(pod.Namespace).Delete(ctx, pod.Name, options); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

func (c *healthChecker) steady(ctx context.Context, databases []v1alpha1.InventoryItem) bool {
	return !slices.ContainsFunc(databases, func(item v1alpha1.InventoryItem) bool {
		found, err := c.get(ctx, item.ObjectKey)
		return err != nil || found.object == nil ||
			!health.Judge(found.object).Ready && !health.Steady(ctx, c.api.Core, found.object, time.Now().Add(-steadyAfter))
	})
}
