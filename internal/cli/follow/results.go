package follow

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/protect/drill"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// reportRepositories says which of the repositories that a run stored to are new or damaged, and returns the damaged ones by URL.
func reportRepositories(ctx context.Context, e *env.Env, set *v1alpha1.ActionSet) map[string]bool {
	damaged := map[string]bool{}
	for i, action := range set.Status.Actions {
		if _, seen := damaged[action.RepositoryURL]; seen || action.Backup == nil {
			continue
		}
		// The run has its result even if the Repository cannot be read.
		var repository v1alpha1.Repository
		_ = e.Get(ctx, set.Call(i).Repository, &repository)
		damaged[action.RepositoryURL] = repo.WarnOfDamage(e, &repository)
		if set.Status.QueuedTime.Before(repository.Status.Access.CreatedAt) {
			e.Infof("Created a new repository at %s. Keep its password safe: nothing opens it without that.", action.RepositoryURL)
		}
	}
	return damaged
}

func printResults(e *env.Env, set *v1alpha1.ActionSet, damaged map[string]bool) {
	for i, action := range set.Status.Actions {
		if action.State != v1alpha1.StateComplete {
			continue
		}
		call := set.Call(i)
		if made := action.Backup; made != nil {
			state := backup.Judge(backup.Evidence{Unseen: true, Damaged: damaged[action.RepositoryURL]})
			e.Printf("Backup %s of %s is %s (%s).", made.ID, call.Source(), state, repo.DescribeSize(made.Files, made.Bytes)+liveSuffix(made))
		} else if call.Name == "backup" && call.Repository != "" {
			e.Infof("Warning: the action stored nothing in the repository, so there is no backup.")
		}
		if call.Blueprint == v1alpha1.BlueprintMaintenance && call.InlineBlueprint == nil {
			printMaintenance(e, call, action.Phases[0].Output)
		}
		switch result, drilled := drill.ResultOf(set, i); {
		case drilled:
			printDrilled(e, call, &action, result)
		case call.Options[objects.OptionDryRun] == "true" && call.Blueprint == blueprint.Objects:
			e.Printf("The API server accepts the %s objects that would be created.", action.Phases[0].Output[objects.OutputCreated])
		case call.Restores() && call.Blueprint == blueprint.Objects:
			printObjectsRestored(e, action.Phases[0].Output)
		case call.Restores() && action.Restored != nil:
			printRestored(e, call, &action)
		}
		for _, phase := range action.Phases {
			if moment, err := time.Parse(time.RFC3339Nano, phase.Output[protocol.OutputMoment]); err == nil && call.Reads() {
				e.Printf("The data is as of %s.", moment.Local().Format("2006-01-02 15:04:05.999999 -07:00"))
			}
		}
		printArtifacts(e, action.Artifacts)
	}
	if status := set.Status; status.State == v1alpha1.StateComplete && status.StartTime != nil && status.EndTime != nil {
		e.Printf("actionset/%s complete in %s", set.Name, budget.Format(status.EndTime.Sub(status.StartTime.Time)))
	}
}

func printArtifacts(e *env.Env, artifacts map[string]v1alpha1.Artifact) {
	for _, name := range slices.Sorted(maps.Keys(artifacts)) {
		if snapshot := artifacts[name].KopiaSnapshot; snapshot != "" {
			e.Printf("Artifact %s: kopiaSnapshot=%s", name, snapshot)
		}
		values := artifacts[name].KeyValue
		for _, key := range slices.Sorted(maps.Keys(values)) {
			e.Printf("Artifact %s: %s=%s", name, key, values[key])
		}
	}
}

func liveSuffix(made *v1alpha1.BackupSummary) string {
	if backup.CopiedLive(made.Live, backup.Consistency(made.Consistency)) {
		return "; live: copied while a pod was using it"
	}
	return ""
}

func printDrilled(e *env.Env, call *v1alpha1.Action, action *v1alpha1.ActionStatus, result v1alpha1.DrillResult) {
	what := result.Backup
	if call.Object != nil || call.Blueprint != blueprint.Files { // The Blueprint files also drills for Blueprints with no verify.
		what += " of " + call.Source()
	}
	e.Printf("The drill of backup %s passed. Its restore took %s.", what, result.RestoreTime)
	if answer := action.Phases[len(action.Phases)-1].Output["answer"]; answer != "" && call.Options["query"] != "" {
		e.Printf("The query answered %s.", answer)
	}
}

func printRestoredVolumes(e *env.Env, call *v1alpha1.Action, volumes []v1alpha1.Volume, what string) {
	var engine string
	for _, each := range volumes {
		engine = cmp.Or(engine, each.Dump)
		if each.Claim != "" {
			e.Printf("Restored %s of %s (%s) to pvc/%s.", cmp.Or(each.Part, "the streams"), what, overview.Size(each.Bytes), each.Claim)
		}
	}
	if engine != "" && volume.LoadMode(call.Options["load"]) != volume.LoadNot {
		e.Printf("Loaded the %s dump of %s into the server of %s.", engine, what, call.Source())
	}
}

func printRestored(e *env.Env, call *v1alpha1.Action, action *v1alpha1.ActionStatus) {
	read := action.Restored
	restore := cmp.Or(call.Restore, &v1alpha1.RestoreOptions{})
	what := "backup " + read.ID
	if table := call.Options["table"]; table != "" && action.Server != "" {
		what = "the table " + table + " of " + what
	}
	switch {
	case action.Server != "":
		e.Printf("Restored %s into the server %s.", what, action.Server)
		return
	case call.Blueprint == blueprint.Recover || call.Blueprint == blueprint.RecoverFolder:
		e.Printf("Recovered %s into %s.", what, restore.To)
		return
	case action.Verify != nil && action.VolumeRestore == nil:
		// Only the Blueprint knows what its commands did with the data.
		e.Printf("The %s action of the Blueprint %s succeeded with %s.", call.Name, call.Blueprint, what)
		return
	case action.VolumeRestore != nil && len(restore.Include) == 0:
		printRestoredVolumes(e, call, action.VolumeRestore.Volumes, what)
		return
	case len(restore.Include) > 0:
		what = strings.Join(restore.Include, ", ") + " from " + what
	case read.Files > 0:
		what += " (" + repo.DescribeSize(read.Files, read.Bytes) + ")"
	}
	e.Printf("Restored %s to %s.", what, cmp.Or(restore.To, call.Source()))
}

func printMaintenance(e *env.Env, call *v1alpha1.Action, output map[string]string) {
	switch repostate.Task(call.Name) {
	case repostate.Forget:
		if id := call.Options["backup"]; id != "" {
			e.Printf("Forgot the backup %s. The next prune frees its space.", id)
		} else {
			e.Printf("Backups forgotten: %s.", output[protocol.OutputForgotten])
		}
	case repostate.Prune:
		e.Printf("Backups forgotten: %s. Space freed: %s.", output[protocol.OutputForgotten], output[protocol.OutputFreed])
	case repostate.Copy:
		e.Printf("Backups copied: %s.", output[protocol.OutputCopied])
		if batches := output[protocol.OutputBatches]; batches != "0" {
			e.Printf("Batches of WAL copied: %s.", batches)
		}
	case repostate.FindMoment:
		e.Printf("The archive has the WAL up to %s.", output[protocol.OutputMoment])
	case repostate.Check:
		if read := output[protocol.OutputRead]; read == restic.Everything.String() {
			e.Printf("No damage was found, and all data was read.")
		} else {
			e.Printf("No damage was found in the structure, or in share %s of the data.", read)
		}
	}
}

func printObjectsRestored(e *env.Env, output map[string]string) {
	for _, line := range []struct{ key, format string }{
		{objects.OutputCreated, "Objects created: %s."},
		{objects.OutputReplaced, "Put back, as they had changed: %s."},
		{objects.OutputExisting, "Objects that were there already: %s."},
		{objects.OutputSuspended, "Suspended until you set suspend to false: %s."},
	} {
		if value := output[line.key]; value != "" && value != "0" {
			e.Printf(line.format, value)
		}
	}
}
