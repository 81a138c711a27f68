package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/protect/drill"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/storage/backup"
)

// reportRepositories says which of the repositories that a run stored to are new or damaged, and returns the damaged ones by URL.
func (a *app) reportRepositories(ctx context.Context, set *v1alpha1.ActionSet) map[string]bool {
	damaged := map[string]bool{}
	for i, action := range set.Status.Actions {
		if _, seen := damaged[action.RepositoryURL]; seen || action.Backup == nil {
			continue
		}
		// The run has its result even if the Repository cannot be read.
		var repository v1alpha1.Repository
		_ = a.get(ctx, set.Call(i).Repository, &repository)
		damaged[action.RepositoryURL] = a.warnOfDamage(&repository)
		if set.Status.QueuedTime.Before(repository.Status.Access.CreatedAt) {
			a.infof("Created a new repository at %s. Keep its password safe: nothing opens it without that.", action.RepositoryURL)
		}
	}
	return damaged
}

func (a *app) printResults(set *v1alpha1.ActionSet, damaged map[string]bool) {
	for i, action := range set.Status.Actions {
		if action.State != v1alpha1.StateComplete {
			continue
		}
		call := set.Call(i)
		if made := action.Backup; made != nil {
			state := backup.Judge(backup.Evidence{Unseen: true, Damaged: damaged[action.RepositoryURL]})
			a.printf("Backup %s of %s is %s (%s).", made.ID, call.Source(), state, describeSize(made.Files, made.Bytes)+liveSuffix(made.Live))
		} else if call.Name == "backup" && call.Repository != "" {
			a.infof("Warning: the action stored nothing in the repository, so there is no backup.")
		}
		if call.Blueprint == v1alpha1.BlueprintMaintenance && call.InlineBlueprint == nil {
			a.printMaintenance(call, action.Phases[0].Output)
		}
		switch result, drilled := drill.ResultOf(set, i); {
		case drilled:
			a.printDrilled(call, &action, result)
		case call.Restores() && call.Blueprint == blueprint.Objects:
			a.printObjectsRestored(action.Phases[0].Output)
		case call.Restores() && action.Restored != nil:
			a.printRestored(call, &action)
		}
		for _, name := range slices.Sorted(maps.Keys(action.Artifacts)) {
			values := action.Artifacts[name].KeyValue
			for _, key := range slices.Sorted(maps.Keys(values)) {
				a.printf("Artifact %s: %s=%s", name, key, values[key])
			}
		}
	}
	if status := set.Status; status.State == v1alpha1.StateComplete && status.StartTime != nil && status.EndTime != nil {
		a.printf("actionset/%s complete in %s", set.Name, budget.Format(status.EndTime.Sub(status.StartTime.Time)))
	}
}

func liveSuffix(live bool) string {
	if live {
		return "; live: copied while a pod was using it"
	}
	return ""
}

func (a *app) printDrilled(call *v1alpha1.Action, action *v1alpha1.ActionStatus, result v1alpha1.DrillResult) {
	what := result.Backup
	if call.Object != nil || call.Blueprint != blueprint.Files { // The Blueprint files also drills for Blueprints with no verify.
		what += " of " + call.Source()
	}
	a.printf("The drill of backup %s passed. Its restore took %s.", what, result.RestoreTime)
	if answer := action.Phases[len(action.Phases)-1].Output["answer"]; answer != "" {
		a.printf("The query answered %s.", answer)
	}
}

func (a *app) printRestored(call *v1alpha1.Action, action *v1alpha1.ActionStatus) {
	read := action.Restored
	restore := cmp.Or(call.Restore, &v1alpha1.Restore{})
	what := "backup " + read.ID
	switch {
	case action.Server != "":
		a.printf("Restored %s into the server %s.", what, action.Server)
		return
	case action.Verify != nil && action.VolumeRestore == nil:
		// Only the Blueprint knows what its commands did with the data.
		a.printf("The %s action of the Blueprint %s succeeded with %s.", call.Name, call.Blueprint, what)
		return
	case action.VolumeRestore != nil && len(restore.Include) == 0:
		for _, volume := range action.VolumeRestore.Volumes {
			a.printf("Restored %s of %s (%s) to pvc/%s.", cmp.Or(volume.Part, "the streams"), what, overview.Size(volume.Bytes), volume.Claim)
		}
		return
	case len(restore.Include) > 0:
		what = strings.Join(restore.Include, ", ") + " from " + what
	case read.Files > 0:
		what += " (" + describeSize(read.Files, read.Bytes) + ")"
	}
	a.printf("Restored %s to %s.", what, cmp.Or(restore.To, call.Source()))
}
