package actionset

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/action/function/registry"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/protect/drill"
	"belay.dev/belay/internal/protect/maintain"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/worker"
)

// phaseOf returns the Blueprint's phase behind a step, or nil for a step of Belay's own.
func phaseOf(defined definition, s step) *v1alpha1.BlueprintPhase {
	action := defined.Actions[s.action.Name]
	switch s.Role {
	case v1alpha1.RolePhase:
		return &action.Phases[s.Origin]
	case v1alpha1.RoleDefer:
		return action.DeferPhase
	default:
		return nil
	}
}

// wanted returns the Blueprint's phase behind a step, if there is one, and whether the step is to run.
func (c controller) wanted(ctx context.Context, s step) (*v1alpha1.BlueprintPhase, bool, error) {
	defined, err := c.definitionOf(ctx, s.action)
	if err != nil {
		return nil, false, err
	}
	phase := phaseOf(defined, s)
	if phase == nil || phase.If == "" {
		return phase, true, nil
	}
	scope, err := c.scopeOf(ctx, s.action, defined, s.PhaseStatus)
	if err != nil {
		return phase, false, err
	}
	wanted, err := scope.Condition(phase)
	return phase, wanted, scope.invalid(err)
}

func (c controller) retries(ctx context.Context, s step) (int32, error) {
	defined, err := c.definitionOf(ctx, s.action)
	if err != nil || phaseOf(defined, s) == nil {
		return 0, err
	}
	return phaseOf(defined, s).Retries, nil
}

func (c controller) artifacts(ctx context.Context, a action) (map[string]v1alpha1.Artifact, error) {
	defined, err := c.definitionOf(ctx, a)
	templates := defined.Actions[a.Name].OutputArtifacts
	if err != nil || len(templates) == 0 {
		return nil, err
	}
	scope, err := c.scopeOf(ctx, a, defined, nil)
	if err != nil {
		return nil, err
	}
	artifacts, err := scope.Artifacts(templates)
	return artifacts, scope.invalid(err)
}

func (c controller) jobFor(ctx context.Context, s step) (worker.Spec, error) {
	defined, err := c.definitionOf(ctx, s.action)
	if err != nil {
		return worker.Spec{}, err
	}
	spec, err := c.baseJob(ctx, s)
	if err != nil {
		return spec, err
	}
	if s.recordsDrill() {
		spec.Operation = protocol.NoteDrill
		return spec, nil
	}
	if s.Role == v1alpha1.RoleRecord || spec.Restic != nil && recordsItself(defined, s) {
		if spec.Record, err = recordOf(s.action, spec.Run, defined); err != nil {
			return spec, err
		}
	}
	phase := phaseOf(defined, s)
	if phase == nil {
		spec.Operation = map[v1alpha1.Role]protocol.Operation{
			v1alpha1.RoleVerify: protocol.VerifyBackup, v1alpha1.RoleReadBack: protocol.ReadBack, v1alpha1.RoleRecord: protocol.WriteRecord,
			v1alpha1.RoleUnlock: protocol.Unlock,
		}[s.Role]
		if s.Role == v1alpha1.RoleReadBack {
			spec.Stored = s.action.parts()
		}
		spec.Destination.SkipVerify = spec.Destination.SkipVerify || s.action.verifiesWhileRunning(defined)
		spec.Survey = slices.ContainsFunc(s.action.Steps(), func(each v1alpha1.Step) bool { return step{Step: each}.function().NeedsBackupInventory })
		if spec.Survey && s.action.call.Object.KnownKind() == v1alpha1.KindClaim {
			spec.Destination.Only = backup.VolumePath(s.action.call.Object.Name)
		}
		return spec, nil
	}
	if err := c.buildPhaseJob(ctx, s, phase, &spec); err != nil {
		return spec, err
	}
	return spec, c.allowOverwrite(ctx, s.action, &spec)
}

// buildPhaseJob renders the phase's arguments, and has its function fill in the job.
func (c controller) buildPhaseJob(ctx context.Context, s step, phase *v1alpha1.BlueprintPhase, spec *worker.Spec) error {
	call, scope, err := c.render(ctx, s, c.scopeOf)
	if err != nil {
		return err
	}
	spec.Secrets = append(spec.Secrets, scope.secrets...)
	// Progress is best effort, so a tracker that does not render is left out.
	if tracker, err := scope.Tracker(phase); err == nil {
		spec.Tracker = tracker
	}
	called := s.function()
	spec.LastSize = c.lastSize(ctx, s)
	spec.Operation = called.Maintains
	spec.Pod.SecretInOverride = mayRenderSecret(phase)
	job := called.Job()
	if job.FromArgs != nil {
		if err := job.FromArgs(call.Args, spec); err != nil {
			return scope.invalid(err)
		}
	}
	if err := s.action.usePlannedServer(spec); err != nil {
		return err
	}
	if called.Maintains != "" {
		return maintain.CompleteJob(ctx, c.Env.Env, s.action.facts.set.Namespace, s.action.ActionStatus, &spec.Job)
	}
	if job.FromCall == nil {
		return nil
	}
	return scope.masked(job.FromCall(ctx, call, spec))
}

// baseJob holds what all steps of an action have in common.
func (c controller) baseJob(ctx context.Context, s step) (worker.Spec, error) {
	set, call := s.action.facts.set, s.action.call
	caller := ptr.Deref(set.Spec.Local, v1alpha1.Caller{})
	spec := worker.Spec{Job: protocol.Job{Deadline: s.budget().Deadline, Env: map[string]string{}, Ambient: c.Ambient, Drill: call.Drill}, Pod: basePod(s)}
	if own, applies := s.initBudget(); applies {
		spec.Deadline = s.budget().Cap(own.Deadline)
	}
	if !c.InCluster() {
		spec.Dir = caller.WorkingDir
		maps.Copy(spec.Env, caller.Env)
	}
	if caller.EnvSecret != "" {
		secret, err := s.action.facts.secret(ctx, v1alpha1.ObjectReference{Name: caller.EnvSecret})
		if err != nil {
			return spec, err
		}
		for name, value := range secret.Data {
			spec.Env[name] = string(value)
			spec.Secrets = append(spec.Secrets, string(value))
		}
	}
	if call.Repository == "" {
		return spec, nil
	}
	spec.Run = backup.Run{
		ID: s.action.backupID(), Installation: c.Installation, Namespace: set.Namespace, ActionSet: set.Name,
		Schedule: set.Labels[v1alpha1.LabelSchedule], StartTime: metatime.Time(s.action.StartTime).UTC(),
		Host: s.action.host(c.Host), Source: call.Source(), Blueprint: call.Blueprint, Purpose: cmp.Or(string(call.Purpose), backup.PurposeManual),
	}
	if spec.Run.Schedule != "" && call.Purpose == "" {
		spec.Run.Purpose = string(v1alpha1.PurposeScheduled)
	}
	spec.Run.Group, spec.Run.GroupSize = s.action.group()
	spec.Run.Server = s.action.Server
	if call.Reads() {
		// What a restore saves before it overwrites must never become the latest.
		spec.Run.Purpose = backup.PurposeFailedState
	}
	spec.From, spec.Destination = c.restoreOf(s.action)
	spec.From.Servers = s.action.wantedServers(spec.Env)
	spec.Verified = s.action.Verify != nil
	stored, repository, err := c.repository(ctx, s.action)
	spec.Pod.Repository = &metav1.ObjectMeta{Namespace: stored.Namespace, Name: stored.Name, UID: stored.UID}
	if errs.IsPermanent(err) && s.Role == v1alpha1.RoleDefer {
		return spec, nil // cleaning up comes first; a record, if one is due, fails by itself
	}
	c.askForListing(ctx, s.action, stored, &spec)
	spec.Chosen = listedBackup(ctx, s.action, stored, spec.From)
	spec.Restic = &restic.Client{Repository: repository}
	spec.Secrets = append(spec.Secrets, repository.Secrets()...)
	return spec, err
}

func (c controller) repository(ctx context.Context, a action) (*v1alpha1.Repository, restic.Repository, error) {
	var repository v1alpha1.Repository
	err := c.Client.Get(ctx, client.ObjectKey{Namespace: a.facts.set.Namespace, Name: a.call.Repository}, &repository)
	if apierrors.IsNotFound(err) || err == nil && (repository.Status.ID != a.RepositoryID || repository.Spec.URL != a.RepositoryURL) {
		err = errs.New(errs.NotFound, "the Repository %q was deleted or moved during the run; check it, then run `belay retry`", a.call.Repository)
	}
	if err != nil {
		return &repository, restic.Repository{}, err
	}
	loaded, err := access.Load(ctx, a.facts.api, &repository, c.Ambient)
	return &repository, loaded, err
}

func (c controller) restoreOf(a action) (backup.Query, files.Destination) {
	restore := ptr.Deref(a.call.Restore, v1alpha1.Restore{})
	query := backup.Query{ID: cmp.Or(a.call.Backup, backup.Latest), AllowIncomplete: restore.AllowIncomplete}
	switch {
	case a.Restored != nil:
		query.ID = a.Restored.ID // every phase reads the backup that was verified
	case query.ID == backup.Latest:
		query.Source = a.call.Source()
		query.Host = a.host(c.Host)
		query.Options = a.call.Options
		query.Blueprint = a.Blueprint
		if a.call.Drill {
			query.Options = maps.Clone(query.Options)
			maps.DeleteFunc(query.Options, func(key, _ string) bool { return slices.Contains(drill.Options, key) })
		}
	}
	if c.InCluster() {
		restore.To = "" // it names a PVC, and a worker gets the path where the PVC is mounted
	}
	return query, files.Destination{
		To: restore.To, Includes: restore.Include, Overwrite: restore.Overwrite, Delete: restore.Delete, Sparse: restore.Sparse, SkipVerify: restore.SkipVerify,
	}
}

// verifiesWhileRunning reports whether the action's own phase reads the whole backup, so that belay-verify need not read it first.
func (a action) verifiesWhileRunning(defined definition) bool {
	first, _ := registry.Lookup(a.Phases[0].Func)
	return first.Drills || defined.loadsBeforeReplacing(a.call)
}

// loadsBeforeReplacing reports whether a call only runs a database engine, which replaces nothing before it has loaded the replacement.
func (d definition) loadsBeforeReplacing(call *v1alpha1.Action) bool {
	phases := d.Actions[call.Name].Phases
	return d.Builtin && len(phases) == 1 && commands.RunsEngine(&phases[0])
}

// recordsItself reports whether a step's own worker can write the record, so that
// the backup completes even while the operator is down. Artifacts need the operator.
func recordsItself(defined definition, s step) bool {
	a := s.action
	last := s.Role == v1alpha1.RoleDefer || s.Role == v1alpha1.RolePhase && s.Index == len(a.Phases)-1 && a.DeferPhase == nil
	if a.ReadBack != nil {
		last = s.Role == v1alpha1.RoleReadBack
	}
	return last && s.CurrentTurn() == nil && a.Error == nil && len(defined.Actions[a.Name].OutputArtifacts) == 0
}

func recordOf(a action, run backup.Run, defined definition) (*backup.Record, error) {
	record := &backup.Record{Run: run, Parts: a.parts(), Options: a.call.Options, Artifacts: map[string]backup.Artifact{}}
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
