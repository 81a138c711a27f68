package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/function/registry"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/kube/catalogue"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/drill"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
)

// Describe tells a job which backup the action writes or reads. machine is the host that paths belong to.
func (a Action) Describe(installation, machine string, spec *protocol.Job) {
	set, call := a.Set, a.Spec
	spec.Drill = call.Drill
	if call.Repository == "" {
		return
	}
	spec.Run = backup.Run{
		ID: a.BackupID(), Installation: installation, Namespace: set.Namespace, ActionSet: set.Name,
		Schedule: set.Labels[v1alpha1.LabelSchedule], StartTime: metatime.Time(a.StartTime).UTC(), Server: a.Server,
		Host: a.host(machine), Source: call.Source(), Blueprint: call.Blueprint, Purpose: cmp.Or(string(call.Purpose), backup.PurposeManual),
	}
	if spec.Run.Schedule != "" && call.Purpose == "" {
		spec.Run.Purpose = string(v1alpha1.PurposeScheduled)
	}
	spec.Run.Group, spec.Run.GroupSize = a.group()
	if call.Reads() {
		// What a restore saves before it overwrites must never become the latest.
		spec.Run.Purpose = backup.PurposeFailedState
	}
	spec.From, spec.Destination = a.restoreOf(machine)
	spec.From.Servers = a.wantedServers(spec.Env)
	spec.Verified = a.Verify != nil
}

// BuildOwnJob completes the job of a step that Belay adds to the Blueprint's phases.
func (a Action) BuildOwnJob(role v1alpha1.Role, defined Definition, spec *protocol.Job) {
	if a.recordsDrill(role) {
		spec.Operation = protocol.NoteDrill
		return
	}
	spec.Operation = map[v1alpha1.Role]protocol.Operation{
		v1alpha1.RoleVerify: protocol.VerifyBackup, v1alpha1.RoleReadBack: protocol.ReadBack, v1alpha1.RoleRecord: protocol.WriteRecord,
		v1alpha1.RoleUnlock: protocol.Unlock,
	}[role]
	if role == v1alpha1.RoleReadBack {
		spec.Stored = a.parts()
	}
	// If the action's own phase reads the whole backup, belay-verify need not read it first.
	verifiesItself := registry.Get(a.Phases[0].Func).Drills || defined.loadsBeforeReplacing(a.Spec)
	spec.Destination.SkipVerify = spec.Destination.SkipVerify || verifiesItself
	spec.Survey = a.Guard() != nil
	if spec.Survey && a.Spec.Object.KnownKind() == v1alpha1.KindPVC {
		spec.Destination.Only = backup.VolumePath(a.Spec.Object.Name)
	}
}

// AddRecord gives a job the backup's record, if its step is the one that writes it.
func (a Action) AddRecord(step v1alpha1.Step, defined Definition, spec *protocol.Job) (err error) {
	if step.Role == v1alpha1.RoleRecord && !a.drilledBackup() || spec.Restic != nil && a.recordsItself(step, defined) {
		spec.Record, err = a.recordOf(spec.Run, defined)
	}
	return err
}

// recordsItself reports whether a step's own worker can write the record, so that
// the backup completes even while the operator is down. Artifacts need the operator.
func (a Action) recordsItself(s v1alpha1.Step, defined Definition) bool {
	last := s.Role == v1alpha1.RoleDefer || s.Role == v1alpha1.RolePhase && s.Index == len(a.Phases)-1 && a.DeferPhase == nil
	if a.ReadBack != nil {
		last = s.Role == v1alpha1.RoleReadBack
	}
	return last && (s.CurrentSubJob() == nil || s.CurrentSubJob().Last) && a.Error == nil && len(defined.Actions[a.Name].OutputArtifacts) == 0
}

func (a Action) restoreOf(machine string) (backup.Query, files.Destination) {
	restore := ptr.Deref(a.Spec.Restore, v1alpha1.RestoreOptions{})
	query := backup.Query{ID: cmp.Or(a.Spec.Backup, blueprint.SnapshotBackup(a.Spec), backup.Latest), AllowIncomplete: restore.AllowIncomplete}
	switch {
	case a.Restored != nil:
		query.ID = a.Restored.ID // every phase reads the backup that was verified
	case query.ID == backup.Latest:
		query.Source = a.Spec.Source()
		query.Host = a.host(machine)
		query.Options = a.Spec.Options
		query.Blueprint = a.Blueprint
		if a.Spec.Drill {
			query.Options = maps.Clone(query.Options)
			maps.DeleteFunc(query.Options, func(key, _ string) bool { return slices.Contains(drill.Options, key) })
		}
	}
	if a.Cluster {
		restore.To = "" // it names a PVC, and a worker gets the path where the PVC is mounted
	}
	return query, files.Destination{
		To: restore.To, Includes: restore.Include, Overwrite: restore.Overwrite, Delete: restore.Delete, Sparse: restore.Sparse, SkipVerify: restore.SkipVerify,
	}
}

func (a Action) recordOf(run backup.Run, defined Definition) (*backup.Record, error) {
	record := &backup.Record{Run: run, Parts: a.parts(), Options: a.Spec.Options, Artifacts: map[string]backup.Artifact{}}
	if a.ReadBack != nil {
		record.Verified = backup.VerifiedData // no record is written unless that step succeeds
	}
	for _, step := range a.Steps() {
		record.Warnings = append(record.Warnings, step.Warnings...)
	}
	for name, artifact := range a.Artifacts {
		record.Artifacts[name] = backup.Artifact(artifact)
	}
	if defined.Builtin {
		return record, nil
	}
	var err error
	record.Actions, err = json.Marshal(defined.Actions)
	return record, err
}

// UseListing has the worker report the repository's backups, from which their status is derived, and tells it what is listed already.
func (a Action) UseListing(ctx context.Context, repository *v1alpha1.Repository, spec *protocol.Job) {
	spec.List = true
	spec.Intact = catalogue.Intact(ctx, a.API, repository)
	spec.Chosen = a.listedBackup(ctx, repository, spec.From)
	if a.Cluster {
		spec.RepositoryID = a.RepositoryID // it may not have been opened for this run
		spec.ListLast = true               // `belay backups` prints the stored listing
	}
}
