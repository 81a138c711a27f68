package volume

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
)

// SnapshotMode is the value of the option snapshot. The empty one means SnapshotAuto.
type SnapshotMode string

// The modes.
const (
	SnapshotAuto   SnapshotMode = "auto"
	SnapshotAlways SnapshotMode = "always"
	SnapshotNever  SnapshotMode = "never"
)

// obstacle says why a PVC is not backed up from a snapshot, and after a semicolon what would change that.
type obstacle struct {
	text string
	// ordinary means that nothing is amiss, so that another method needs no warning.
	ordinary bool
}

func (o obstacle) Error() string { return o.text }

// NoSnapshot returns the warning that some PVCs are copied live or, for SnapshotAlways, the error that they are not backed up.
func NoSnapshot(mode SnapshotMode, pvcs []string, why string) (warning string, err error) {
	names := errs.Some(pvcs, ", ")
	if mode == SnapshotAlways {
		return "", errs.New(errs.Failed, "the PVC %s cannot be backed up from a snapshot, as snapshot=always demands, since %s", names, why)
	}
	return fmt.Sprintf("the PVC %s is not backed up from a snapshot, since %s", names, why), nil
}

// Wishes are what the options say about snapshots.
type Wishes struct {
	Mode SnapshotMode
	// ToKeep wants a snapshot even of a PVC that no pod uses. Expected means that the user has asked for that, and is to be told if there is none.
	ToKeep, Expected bool
}

// chooser picks the method for the PVCs of one backup.
type chooser struct {
	Target
	Wishes
	inventory *workload.Inventory
}

// ChooseMethods joins the shares of the PVCs that are backed up together, and says which snapshots each such share can use.
// A share that gets no list of PVCs needs only a plain copy.
func (t Target) ChooseMethods(ctx context.Context, wishes Wishes, shares []function.Share) (chosen []function.Share, err error) {
	c := chooser{Target: t, Wishes: wishes}
	if c.inventory, err = workload.Survey(ctx, t.API, t.Namespace); err != nil {
		return nil, err
	}
	var pvcs []string
	for _, share := range shares {
		// Nothing writes to a PVC that no pod uses, so a plain copy is of one moment.
		pvc := c.inventory.PVC(share.Claim)
		if pvc != nil && !share.Skip && t.checkPVC(pvc) == nil && (inUse(c.inventory, pvc.Name) || c.Mode == SnapshotAlways || c.ToKeep) {
			pvcs = append(pvcs, pvc.Name)
		} else {
			chosen = append(chosen, share)
		}
	}
	joined, err := c.choose(ctx, pvcs)
	chosen = append(chosen, joined...)
	slices.SortStableFunc(chosen, func(a, b function.Share) int { return strings.Compare(a.Claim, b.Claim) })
	return chosen, err
}

func (c chooser) share(pvcs []string) function.Share {
	return function.Share{Item: v1alpha1.Item{Claim: pvcs[0], PVCs: pvcs, Hooks: c.hookedPods(c.inventory, pvcs) != nil}, Size: int64(len(pvcs))}
}

func (c chooser) liveShares(pvcs []string, warnings []string) (shares []function.Share) {
	for _, batch := range c.batches(c.inventory, pvcs) {
		share := c.share(batch)
		share.Warnings, warnings = warnings, nil
		shares = append(shares, share)
	}
	return shares
}

// choose prefers one group snapshot of all the PVCs, and then separate snapshots of those that the same pods write to.
func (c chooser) choose(ctx context.Context, pvcs []string) (shares []function.Share, err error) {
	if c.Mode == SnapshotNever || len(pvcs) == 0 {
		return c.liveShares(pvcs, nil), nil
	}
	sets := c.connected(pvcs)
	if len(sets) > 1 {
		if whole, err := c.snapshotShare(ctx, pvcs); whole.GroupClass != "" || err != nil && !isObstacle(err) {
			return []function.Share{whole}, err
		}
	}
	for _, set := range sets {
		share, err := c.snapshotShare(ctx, set)
		found, blocked := errors.AsType[obstacle](err)
		var warnings []string
		switch {
		case err == nil:
			shares = append(shares, share)
			continue
		case !blocked:
			return nil, err
		case !found.ordinary || c.Mode == SnapshotAlways || c.Expected:
			warning, err := NoSnapshot(c.Mode, set, found.text)
			if err != nil {
				return nil, err
			}
			warnings = []string{warning}
		}
		shares = append(shares, c.liveShares(set, warnings)...)
	}
	return shares, nil
}

func isObstacle(err error) bool {
	_, is := errors.AsType[obstacle](err)
	return is
}

// snapshotShare returns the share that takes snapshots of all the PVCs, or an obstacle.
func (c chooser) snapshotShare(ctx context.Context, pvcs []string) (function.Share, error) {
	share := c.share(pvcs)
	var noGroup, noSingles error
	if len(pvcs) > 1 {
		share.GroupClass, noGroup = c.groupClassFor(ctx, c.inventory, pvcs)
	}
	if c.separable(pvcs) {
		share.SnapshotClasses, noSingles = c.snapshotClassesFor(ctx, c.inventory, pvcs)
	} else if found, blocked := errors.AsType[obstacle](noGroup); blocked {
		found.text = "separate snapshots would be of different moments, and " + found.text + ", or give the pod a hook, or use --option stop=true"
		noSingles = found
	}
	for _, err := range []error{noGroup, noSingles} {
		if err != nil && !isObstacle(err) {
			return function.Share{}, err
		}
	}
	if share.GroupClass != "" {
		return share, nil
	}
	return share, noSingles
}

// separable reports whether separate snapshots give each pod's data as of one moment: the pod writes to only one of the PVCs, or a hook holds it.
func (c chooser) separable(pvcs []string) bool {
	seen := map[string]bool{}
	for _, pvc := range pvcs {
		for _, pod := range writersOf(c.inventory, pvc) {
			hooks, _ := hooksOf(&pod) // the job reports a wrong annotation
			if seen[pod.Name] && (c.SkipHooks || hooks.Pre == nil || hooks.Post == nil) {
				return false
			}
			seen[pod.Name] = true
		}
	}
	return true
}

// connected divides PVCs into the smallest sets such that no pod writes to two of the sets.
func (c chooser) connected(pvcs []string) (sets [][]string) {
	for _, pvc := range pvcs {
		merged := []string{pvc}
		sets = slices.DeleteFunc(sets, func(set []string) bool {
			linked := sharesWriter(c.inventory, pvc, set)
			if linked {
				merged = append(merged, set...)
			}
			return linked
		})
		slices.Sort(merged)
		sets = append(sets, merged)
	}
	return sets
}

// sharesWriter reports whether a pod that writes to a PVC also mounts another one of some PVCs.
func sharesWriter(inventory *workload.Inventory, pvc string, others []string) bool {
	return slices.ContainsFunc(writersOf(inventory, pvc), func(pod corev1.Pod) bool {
		return slices.ContainsFunc(others, func(other string) bool {
			return other != pvc && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return writesTo(v, other) })
		})
	})
}

func writesTo(volume corev1.Volume, pvc string) bool {
	source := volume.PersistentVolumeClaim
	return source != nil && source.ClaimName == pvc && !source.ReadOnly
}
