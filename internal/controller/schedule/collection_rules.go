package schedule

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/childrun"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/storage/restic"
)

// reportPoll is how often the collector's report is read.
const reportPoll = 3 * time.Second

func (c controller) collectionRules() rules.List[*collection] {
	return rules.List[*collection]{
		{Name: "BeginProtection", When: (*collection).needsBeginning, Do: rules.Record(beginProtection)},
		{Name: "NoProtection", When: (*collection).absent, Do: rules.Rest[*collection]},
		{Name: "FollowCollector", When: (*collection).lastChanged, Do: rules.Record(func(k *collection) { followRun(k.lane) })},
		{Name: "NoteDeletedCollector", When: (*collection).lastDeleted, Do: rules.Record(func(k *collection) { recordDeletedRun(k.lane) })},
		{Name: "StopCollector", When: (*collection).needsStop, Do: c.stopCollector},
		{Name: "AwaitCollector", When: (*collection).busy, Do: awaitReport},
		{Name: "LaunchCollector", When: (*collection).needsCreate, Do: c.launchCollector},
		{Name: "EndProtection", When: (*collection).released, Do: rules.Record(endProtection)},
		{Name: "AbandonServer", When: (*collection).releaseHopeless, Do: rules.Record(c.abandonServer)},
		{Name: "RestCollector", When: (*collection).resting, Do: rules.Rest[*collection]},
		{Name: "NameCollector", When: (*collection).restartDue, Do: rules.Record(nameCollector)},
		{Name: "AwaitRestart", When: rules.Always[*collection], Do: awaitRestart},
	}
}

// beginProtection stores which server will have the slot, before a collector creates that.
func beginProtection(k *collection) {
	action := k.schedule.Spec.Action.DeepCopy()
	k.status.Continuous = &v1alpha1.ContinuousStatus{Object: action.Object, Options: action.Options}
}

func endProtection(k *collection) { k.status.Continuous = nil }

func (c controller) abandonServer(k *collection) {
	c.Events.Eventf(k.schedule, corev1.EventTypeWarning, "SlotLeft", "if the server still exists, run "+
		"SELECT pg_drop_replication_slot('belay_wal_%s') on it, since %s", k.archive, k.describeFailure())
	endProtection(k)
}

func awaitReport(_ context.Context, k *collection) (rules.Outcome, error) {
	return rules.Wait("Running", k.unfinishedRun()+" is under way", k.now.Add(reportPoll))
}

func awaitRestart(_ context.Context, k *collection) (rules.Outcome, error) {
	return rules.Wait("Restarting", "waiting to try again", k.restartTime())
}

func (c controller) stopCollector(ctx context.Context, k *collection) (rules.Outcome, error) {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, v1alpha1.AnnotationOperation, v1alpha1.OperationInterrupt)
	err := c.Client.Patch(ctx, k.last.DeepCopy(), client.RawPatch(types.MergePatchType, patch))
	return rules.Outcome{Until: k.now.Add(reportPoll)}, client.IgnoreNotFound(err)
}

func nameCollector(k *collection) {
	state, attempt := k.state(), k.nextAttempt()
	state.Action, state.Generation = k.nextAction(), k.schedule.Generation
	if k.sameServer() {
		state.Options = maps.Clone(k.schedule.Spec.Action.Options)
	}
	state.LastRun = k.attempt(k.now, attempt)
	state.LastRun.Name = k.setName(repostate.Task(state.Action), k.now, k.schedule.UID, 1)
}

func (c controller) launchCollector(ctx context.Context, k *collection) (rules.Outcome, error) {
	set, err := c.collectorSet(ctx, k)
	if err == nil {
		err = childrun.Create(ctx, c.Client, set)
	}
	switch {
	case errs.IsPermanent(err):
		k.fail(loop.Failure(err))
	case err != nil:
		return rules.Outcome{}, err
	default:
		k.LastRun.UID = string(set.UID)
	}
	return rules.Acted()
}

// A collector ends each day, and the next one has the operator's current version.
const (
	collectorTimeout v1alpha1.Duration = "24h"
	releaseTimeout   v1alpha1.Duration = "5m"
)

func (c controller) collectorSet(ctx context.Context, k *collection) (*v1alpha1.ActionSet, error) {
	set, state := k.mainSet(), k.state()
	set.Namespace, set.Name = k.schedule.Namespace, k.LastRun.Name
	set.Labels = map[string]string{v1alpha1.LabelSchedule: k.schedule.Name, v1alpha1.LabelMaintenance: v1alpha1.ActionCollect}
	call := &set.Spec.Actions[0]
	call.Name, call.Blueprint, call.InlineBlueprint, call.Purpose, call.ReadBack = state.Action, "postgres", nil, "", false
	call.Object = state.Object
	call.Options = function.Overlay(state.Options, map[string]string{protocol.OptionArchive: k.archive})
	call.Options = blueprint.Accepted(blueprint.Builtin(call.Blueprint)[call.Name], call.Options)
	if state.Action == v1alpha1.ActionRelease {
		set.Spec.Timeout, set.Spec.PickupTimeout, call.Repository = releaseTimeout, releaseTimeout, ""
		return set, nil
	}
	continuous := k.schedule.Spec.Continuous
	if continuous == nil || k.repository == nil {
		return nil, errs.New(errs.NotFound, "the Repository %q does not exist, or the Schedule is no longer continuous", call.Repository)
	}
	if location, _ := restic.ParseLocation(k.repository.Spec.URL, "/"); location.Backend == restic.OnPVC {
		return nil, errs.New(errs.Invalid, "a collector would keep the repository's PVC from other workers; use a Repository in an object store")
	}
	limit, err := c.slotLimit(ctx, k)
	set.Spec.Timeout = collectorTimeout
	call.Options[protocol.OptionWindow] = string(continuous.Window)
	call.Options[protocol.OptionSlotLimit] = strconv.FormatInt(limit, 10)
	return set, err
}

// slotLimit returns how many bytes of WAL the server may keep for the collector.
func (c controller) slotLimit(ctx context.Context, k *collection) (int64, error) {
	const least, usual, most, share = 32 << 20, 1 << 30, 16 << 30, 4
	if given := k.schedule.Spec.Continuous.MaxRetainedWAL; given != nil && given.Value() < least {
		return 0, errs.New(errs.Invalid, "continuous.maxRetainedWAL is %s; give at least 32Mi", given)
	} else if given != nil {
		return given.Value(), nil
	}
	object := k.state().Object
	if !c.InCluster() || !workload.Is(object.KnownKind()) {
		return usual, nil
	}
	inventory, err := workload.Survey(ctx, c.As(k.account()), object.NamespaceOr(k.schedule.Namespace))
	if err != nil || inventory.Find(object) == nil {
		return usual, err
	}
	var limits []int64
	for _, name := range inventory.PVCsOf(inventory.Find(object)) {
		if pvc := inventory.PVC(name); pvc != nil {
			limits = append(limits, min(max(pvc.Spec.Resources.Requests.Storage().Value()/share, least), most))
		}
	}
	if len(limits) == 0 {
		return usual, nil
	}
	return slices.Min(limits), nil
}
