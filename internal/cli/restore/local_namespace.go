package restore

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
	"belay.dev/belay/internal/cli/submit"
	plans "belay.dev/belay/internal/protect/restore"
	"belay.dev/belay/internal/storage/files"
)

// restoreMembers writes each member of a namespace's backup into a directory of its own, named after its source.
func restoreMembers(ctx context.Context, e *env.Env, o *restoreOptions, work *submit.Submission, found selection) error {
	from := found.from
	if o.restore.To == "" || o.call.Blueprint != "" || len(o.restore.Include) > 0 {
		return fmt.Errorf("the backup %s is of a whole namespace; write all of it into a directory with --to, or restore one of its members, %s",
			from.ID, strings.Join(from.Members, ", "))
	}
	chosen, err := manifest.ChooseBlueprint(ctx, e, blueprint.Files)
	if err != nil {
		return err
	}
	plan := restorePlan{Backup: from, Blueprint: chosen.Name, Files: from.Files, Bytes: from.Bytes}
	if plan.Overwrites, err = files.Crowded(nil, files.Destination{To: o.restore.To}); err != nil {
		return err
	}
	if o.dryRun {
		return printPlan(e, o, plan)
	}
	if err := confirmRestore(ctx, e, o, plan); err != nil {
		return err
	}
	work.Set.Spec.Execution = v1alpha1.ExecutionSequential
	for _, b := range plans.MembersOf(found.catalogue, from) {
		call := v1alpha1.Action{Name: "restore", Repository: submit.PendingRepository, Backup: b.ID, Restore: o.restore.DeepCopy()}
		call.Restore.To = filepath.Join(o.restore.To, filepath.Clean("/"+b.Source))
		if err := submit.AddCall(ctx, e, work, &o.call, chosen, call); err != nil {
			return err
		}
	}
	return startRestore(ctx, e, o, found.repository, work, from)
}
