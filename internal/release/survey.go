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

// sight is what was last seen of an object.
type sight struct {
	health.Verdict
	missing, restoring bool
	fields             string
	// version is the object's, and count that of the news of it just before it was read.
	version string
	count   int
}

func (t *task) compileChecks() {
	for _, spec := range t.spec.ReadinessChecks {
		if check, err := health.Compile(spec); err == nil { // an operation has refused any other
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
			return errs.New(errs.Invalid, "a readiness check is for %s, which the Module does not apply; correct it, or give both apiVersion and name", describeSelector(check.ObjectSelector))
		}
	}
	return nil
}

func (t *task) remember(found placed, before resources.Observation) sight {
	seen := sight{Verdict: health.Verdict{Message: "it does not exist"}, missing: true}
	if found.object != nil {
		// The state of the module's resource is its operator's matter, even if the chart has it.
		seen = sight{
			Verdict: t.checks.Judge(found.object, t.isResource(found.ObjectKey)),
			fields:  t.fieldsOf(found.object), version: found.object.GetResourceVersion(), restoring: t.heldByOthers(found.object),
		}
	}
	seen.count = before.Count
	t.site.mu.Lock()
	defer t.site.mu.Unlock()
	t.site.seen[found.ID()] = seen
	return seen
}

// see reads an object only if there has been news of it.
func (t *task) see(ctx context.Context, key v1alpha1.ObjectKey) (sight, error) {
	t.asking(t.api.Describe(key))
	ref, err := t.api.Resolve(ctx, key, false)
	if resources.IsUnknownKind(err) {
		return sight{Verdict: health.Verdict{Message: err.Error()}, missing: true}, nil
	} else if err != nil {
		return sight{}, err
	}
	news := t.follow(ref)
	t.site.mu.Lock()
	seen, known := t.site.seen[ref.ID()]
	t.site.mu.Unlock()
	if known && (news.Count == seen.count || news.Version != "" && news.Version == seen.version) {
		return seen, nil
	}
	object, err := t.api.Get(ctx, ref)
	if err != nil {
		return sight{}, err
	}
	return t.remember(placed{ref, object}, news), nil
}

// tally is how a list of objects is.
type tally struct {
	ready, total int
	// blocker is about the worst object that is not ready, or a failure to look, which blind says.
	blocker error
	blind   bool
	// missing means that the worst is one that the Module applied, and that has gone.
	missing bool
}

type gravity int

const (
	// claimUnbound is last, since a claim often only waits for its pod.
	claimUnbound gravity = iota + 1
	notReady
	objectGone
	objectFailed
)

func gravityOf(item v1alpha1.InventoryItem, seen sight) gravity {
	switch {
	case seen.Hopeless:
		return objectFailed
	case seen.missing && (item.Fields != "" || item.Policy != ""):
		return objectGone
	case item.BuiltinKind() == kindClaim:
		return claimUnbound
	}
	return notReady
}

func (t *task) survey(ctx context.Context, items []v1alpha1.InventoryItem) (result tally) {
	var worst sight
	var worstKey v1alpha1.ObjectKey
	var gravest gravity
	for _, item := range items {
		if item.Policy == v1alpha1.PolicyIgnore {
			continue
		}
		seen, err := t.see(ctx, item.ObjectKey)
		if err != nil {
			return tally{blocker: obstacle{t.api.Describe(item.ObjectKey), err}, blind: true}
		}
		if result.total++; seen.Ready || seen.missing && (item.Transient || t.isResource(item.ObjectKey)) {
			result.ready++
		} else if rank := gravityOf(item, seen); rank > gravest {
			worst, worstKey, gravest, result.missing = seen, item.ObjectKey, rank, rank == objectGone
		}
	}
	if worstKey.Name != "" {
		result.blocker = t.blocker(ctx, worstKey, worst.Verdict, errs.ObjectFailed)
	}
	return result
}

// quickWait is how long an operation waits before it asks why, which most never need to.
const quickWait = 3 * time.Second

// blocker adds what the object's pods and Events say.
func (t *task) blocker(ctx context.Context, key v1alpha1.ObjectKey, verdict health.Verdict, reason errs.Reason) error {
	message := verdict.Message
	if steps := t.Report().Steps; verdict.Hopeless || len(steps) == 0 || t.site.clock.Since(steps[len(steps)-1].StartTime.Time) > quickWait || t.left() < quickWait {
		if found, err := t.find(ctx, key); err == nil && found.object != nil {
			if cause := health.Cause(ctx, t.api.Core, found.object); cause != "" {
				message += "; " + cause
			}
		}
	}
	if verdict.Hopeless {
		return obstacle{t.api.Describe(key), errs.New(reason, "%s", message)}
	}
	return obstacle{t.api.Describe(key), errors.New(message)}
}

// watched is the inventory, and the other objects that checks name.
func (t *task) watched(inventory []v1alpha1.InventoryItem) []v1alpha1.InventoryItem {
	items := slices.Clone(inventory)
	for _, check := range t.checks {
		applied := slices.ContainsFunc(inventory, func(item v1alpha1.InventoryItem) bool {
			return check.Picks(item.Kind, item.Name) && item.Policy != v1alpha1.PolicyIgnore
		})
		if !applied && check.APIVersion != "" && check.Name != "" {
			items = append(items, v1alpha1.InventoryItem{ObjectKey: v1alpha1.ObjectKey{APIVersion: check.APIVersion, Kind: check.Kind, Name: check.Name}})
		}
	}
	return items
}

func (t *task) awaitReadiness(ctx context.Context) error {
	items := t.watched(t.Report().Inventory)
	t.site.cluster.Waits.Add(1)
	defer func() {
		t.watching = false
		t.site.cluster.Waits.Add(-1)
	}()
	return t.step(ctx, stepReadiness, func() error {
		result := t.survey(ctx, items)
		if t.watching = !result.blind; t.watching {
			t.count(stepReadiness, result.ready, result.total)
		}
		if t.mending && result.blocker != nil {
			return cmp.Or(t.replaceStuckPods(ctx, items), result.blocker)
		}
		return result.blocker
	})
}
