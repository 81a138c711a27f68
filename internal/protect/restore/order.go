package restore

import (
	"maps"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/storage/dbserver"
)

const optionLoad = "load"

// The stages of a restore with several actions. A Blueprint of the user's own may depend on any other data, so each has a stage to itself.
const (
	stageCreate int32 = iota
	stageVolumes
	stageServe
	stageDumps
	stageFirstOwn
)

// Arrange orders the calls that restore data, and gives each its stage. Volumes come first, since a database may need them to load its dump.
func Arrange(calls []v1alpha1.Action) []v1alpha1.Action {
	calls = slices.Clone(calls)
	next := stageFirstOwn
	for i := range calls {
		call := &calls[i]
		_, isDatabase := dbserver.Engines[call.Blueprint]
		switch {
		case call.Blueprint == v1alpha1.BlueprintVolumes && !onlyLoads(call):
			call.Stage = stageVolumes
		case call.Blueprint == v1alpha1.BlueprintVolumes || isDatabase && call.InlineBlueprint == nil:
			call.Stage = stageDumps
		default:
			call.Stage = next
			next++
		}
		if call.Blueprint == v1alpha1.BlueprintVolumes {
			// The workload may not be ready before a later action has restored its database.
			call.Options = merged(map[string]string{objects.OptionWait: "false"}, call.Options)
		}
	}
	slices.SortStableFunc(calls, func(a, b v1alpha1.Action) int { return int(a.Stage - b.Stage) })
	return calls
}

// SplitLoad divides the restore of volumes that have a dump into one call for the files and one for the dump,
// since the server may be able to run only once the objects and all other volumes are back.
func SplitLoad(call v1alpha1.Action) []v1alpha1.Action {
	if call.Blueprint != v1alpha1.BlueprintVolumes || call.Options[optionLoad] != "" {
		return []v1alpha1.Action{call}
	}
	return []v1alpha1.Action{withLoad(call, volume.LoadNot), withLoad(call, volume.LoadOnly)}
}

func withLoad(call v1alpha1.Action, mode volume.LoadMode) v1alpha1.Action {
	call = *call.DeepCopy()
	call.Options = merged(call.Options, map[string]string{optionLoad: string(mode)})
	call.Restore.SkipVerify = call.Restore.SkipVerify || mode == volume.LoadOnly // the action for its files reads it back
	return call
}

func onlyLoads(call *v1alpha1.Action) bool {
	return volume.LoadMode(call.Options[optionLoad]) == volume.LoadOnly
}

// surround puts the stages of a namespace's objects around its arranged data. servers are the workloads through which dumps are loaded,
// and held those that have to wait for all of the data.
func surround(saved v1alpha1.Action, data []v1alpha1.Action, servers, held []string) []v1alpha1.Action {
	if len(data) == 0 {
		return []v1alpha1.Action{saved}
	}
	at := func(stage objects.Stage, number int32) v1alpha1.Action {
		call := saved
		call.Stage = number
		call.Options = merged(saved.Options, map[string]string{objects.OptionStage: string(stage), objects.OptionServers: strings.Join(servers, ",")})
		if stage == objects.Create && len(held) > 0 {
			call.Options[objects.OptionHeld] = strings.Join(held, ",")
		}
		return call
	}
	calls := append(slices.Clone(data), at(objects.Create, stageCreate), at(objects.Finish, max(data[len(data)-1].Stage, stageDumps)+1))
	if len(servers) > 0 {
		calls = append(calls, at(objects.Serve, stageServe))
	}
	slices.SortStableFunc(calls, func(a, b v1alpha1.Action) int { return int(a.Stage - b.Stage) })
	return calls
}

// workloadsToHold returns the running workloads whose volumes come back together with other data, apart from the servers of dumps.
// The restore of its volumes would start such a workload at once. It would then write to its restored files and to a database that is
// about to be replaced, and the two would no longer agree.
func (p *planner) workloadsToHold(data []v1alpha1.Action, servers []string) (held []string) {
	if p.Inventory == nil || len(p.data) < 2 {
		return nil
	}
	for _, each := range p.data {
		if !slices.ContainsFunc(data, func(call v1alpha1.Action) bool {
			return call.Backup == each.ID && call.Blueprint == v1alpha1.BlueprintVolumes
		}) {
			continue
		}
		for _, pvc := range each.pvcNames() {
			for _, w := range p.Inventory.Users(pvc) {
				if w.Scalable() && w.Replicas > 0 && !slices.Contains(servers, w.String()) {
					held = append(held, w.String())
				}
			}
		}
	}
	slices.Sort(held)
	return slices.Compact(held)
}

func restoresObjects(call v1alpha1.Action) bool { return call.Blueprint == blueprint.Objects }

// merged returns a new map, in which later entries win.
func merged(all ...map[string]string) map[string]string {
	sum := map[string]string{}
	for _, each := range all {
		maps.Copy(sum, each)
	}
	return sum
}
