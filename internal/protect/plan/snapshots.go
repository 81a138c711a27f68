package plan

import (
	"context"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/protect/repostate"
)

// PrepareSnapshots gives the command of a phase what `kando location` needs in a Blueprint in the Kopia style.
func (a Action) PrepareSnapshots(
	ctx context.Context, defined Definition, phase *v1alpha1.BlueprintPhase, states function.RepositoryStates, spec *protocol.Job,
) error {
	if spec.Operation != protocol.RunCommand || defined.Builtin {
		return nil
	}
	action := defined.Actions[a.Name]
	if outputs := blueprint.OutputsRead(&action); len(outputs) > 0 {
		spec.Env[protocol.SnapshotsVariable] = strings.Join(outputs, " ")
		spec.Command = blueprint.GuardPipelines(&action, phase, spec.Command)
		spec.Stored = a.parts()
	}
	if !a.deletesSnapshots() {
		return nil
	}
	forget := protocol.Job{Operation: protocol.ForgetOne}
	err := states.CompleteJob(ctx, a.Set.Namespace, a.ActionStatus, &forget)
	spec.Maintenance.Held = forget.Maintenance.Held
	return err
}

// deletesSnapshots reports whether the action is the delete of a Blueprint in the Kopia style, which forgets data in its repository.
func (a Action) deletesSnapshots() bool {
	return a.Name == string(repostate.Delete) && a.Spec.Repository != "" && blueprint.SnapshotBackup(a.Spec) != ""
}
