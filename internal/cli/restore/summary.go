package restore

import (
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
	plans "belay.dev/belay/internal/protect/restore"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/dbserver"
	"belay.dev/belay/internal/storage/files"
)

// restorePlan is what a restore is about to do, and the answer of --dry-run.
type restorePlan struct {
	Backup    backup.Backup `json:"backup"`
	Blueprint string        `json:"blueprint"`
	// At is the moment that a base backup is recovered to.
	At string `json:"at,omitempty"`
	// Options are those that the restore runs with in a cluster, the backup's included.
	Options map[string]string `json:"options,omitempty"`
	// Placements are empty when a Blueprint decides where the data goes.
	Placements []files.Placement `json:"placements,omitempty"`
	Files      int64             `json:"files"`
	Bytes      int64             `json:"bytes"`
	// Servers are the database servers that receive the data.
	Servers []string `json:"servers,omitempty"`
	// Steps say where each action of a restore in a cluster writes.
	Steps []v1alpha1.RestoreStep `json:"steps,omitempty"`
	// Overwrites names the live data that the restore would replace, if any.
	Overwrites string `json:"overwrites,omitempty"`
	// deletions is a sentence on the files that are deleted there.
	deletions string
}

func (p restorePlan) describeBackup() string {
	if p.At == "" {
		return plans.Describe(p.Backup)
	}
	return plans.Describe(p.Backup) + ", recovered to " + p.At + ","
}

func (p restorePlan) describeOptions() string {
	if len(p.Options) == 0 {
		return ""
	}
	return " The options are " + strings.Join(repo.DescribeOptions(p.Options), ",") + "."
}

func (p restorePlan) describeNotKept() string {
	if text := dbserver.Engines[p.Blueprint].NotKept; text != "" && len(p.Servers) > 0 {
		return " " + text
	}
	return ""
}

func printPlan(e *env.Env, o *restoreOptions, plan restorePlan) error {
	if o.start.Format.Structured() {
		return env.PrintAs(e, o.start.Format, plan)
	}
	e.Printf("Would restore %s (%s) with the Blueprint %s.%s", strings.TrimSuffix(plan.describeBackup(), ","), repo.DescribeSize(plan.Files, plan.Bytes),
		plan.Blueprint, plan.describeOptions())
	for _, placement := range plan.Placements {
		e.Printf("  %s -> %s", placement.Part.Name, placement.Path)
	}
	for _, step := range plan.Steps {
		e.Printf("  into %s", step.Destination)
	}
	if !e.InCluster() && len(plan.Servers) > 0 {
		e.Printf("  into the server %s", plan.Servers[0])
	}
	if plan.Blueprint == blueprint.RecoverFolder {
		e.Printf("  into the data directory %s", o.restore.To)
	}
	switch {
	case plan.Overwrites == "":
	case len(plan.Servers) > 0:
		e.Printf("It would write over %s. Replacing data there takes a confirmation or --overwrite.%s", plan.Overwrites, plan.describeNotKept())
	default:
		e.Printf("It would write over %s, which takes a confirmation or --overwrite.", plan.Overwrites)
	}
	switch {
	case o.restore.Delete:
		e.Printf("Files that the backup does not have would be deleted.")
	case plan.deletions != "":
		e.Printf("%s", plan.deletions)
	}
	return nil
}
