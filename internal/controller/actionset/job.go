package actionset

import (
	"context"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/function/registry"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/protect/plan"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/worker"
)

// phaseOf returns the Blueprint's phase behind a step, or nil for a step of Belay's own.
func phaseOf(defined plan.Definition, s step) *v1alpha1.BlueprintPhase {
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
	if err := s.action.AddRecord(s.Step, defined, &spec.Job); err != nil {
		return spec, err
	}
	phase := phaseOf(defined, s)
	if phase == nil {
		s.action.BuildOwnJob(s.Role, defined, &spec.Job)
		if guard := s.action.Guard(); guard != nil && s.Role == v1alpha1.RoleVerify {
			err = guard.Prepare(ctx, c.call(s), &spec.Job)
		}
		return spec, err
	}
	if err := c.buildPhaseJob(ctx, s, phase, &spec); err != nil {
		return spec, err
	}
	if err := s.action.PrepareSnapshots(ctx, defined, phase, c.clients.Repositories, &spec.Job); err != nil {
		return spec, err
	}
	err = s.action.AllowOverwrite(ctx, c.Client, s.action.facts.locks.queues, &spec)
	return spec, err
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
	spec.LastSize = c.lastSize(ctx, s)
	spec.Pod.SecretInOverride = mayRenderSecret(phase)
	call.BuildBuiltin = func(ctx context.Context, asked v1alpha1.Action, spec *worker.Spec) error {
		return c.buildBuiltinJob(ctx, s, asked, spec)
	}
	job := s.function().Job()
	if err := job.Prepare(call.Args, spec); err != nil {
		return scope.invalid(err)
	}
	if err := s.action.UsePlannedServer(spec); err != nil {
		return err
	}
	if job.FromCall == nil {
		return nil
	}
	return scope.masked(job.FromCall(ctx, call, spec))
}

// buildBuiltinJob is function.Call.BuildBuiltin for a step.
func (c controller) buildBuiltinJob(ctx context.Context, s step, asked v1alpha1.Action, spec *worker.Spec) error {
	phases := blueprint.Builtin(asked.Blueprint)[asked.Name].Phases
	if len(phases) == 0 {
		return errs.New(errs.Invalid, "the backup names the Blueprint %q, which this belay lacks; upgrade belay", asked.Blueprint)
	}
	call, phase, own := c.call(s), &phases[0], blueprint.NewPhase()
	call.Action = call.Action.DeepCopy()
	call.Action.Object, call.Action.Options = asked.Object, asked.Options
	scope := &scope{Params: blueprint.ParamsOf(call.Action, call.Set.Namespace, s.now())}
	for name, ref := range phase.Objects {
		if err := scope.load(ctx, s.action.Run, &own, name, ref); err != nil {
			return err
		}
	}
	scope.Phases[phase.Name] = own
	spec.Secrets = append(spec.Secrets, scope.secrets...)
	job := registry.Get(phase.Func).Job()
	var err error
	if call.Args, err = scope.Args(phase); err == nil {
		err = job.Prepare(call.Args, spec)
	}
	if err != nil {
		return scope.invalid(err)
	}
	return scope.masked(job.FromCall(ctx, call, spec))
}

// baseJob holds what all steps of an action have in common.
func (c controller) baseJob(ctx context.Context, s step) (worker.Spec, error) {
	caller := ptr.Deref(s.action.Set.Spec.Local, v1alpha1.Caller{})
	spec := worker.Spec{Job: protocol.Job{Deadline: s.budget().Deadline, Env: map[string]string{}, Ambient: c.Ambient}, Pod: basePod(s)}
	if own, applies := s.initBudget(); applies {
		spec.Deadline = s.budget().Cap(own.Deadline)
	}
	if !c.InCluster() {
		spec.Dir = caller.WorkingDir
		maps.Copy(spec.Env, caller.Env)
	}
	if caller.EnvSecret != "" {
		secret, err := s.action.Secret(ctx, v1alpha1.ObjectReference{Name: caller.EnvSecret})
		if err != nil {
			return spec, err
		}
		for name, value := range secret.Data {
			spec.Env[name] = string(value)
			spec.Secrets = append(spec.Secrets, string(value))
		}
	}
	s.action.Describe(c.Installation, c.Host, &spec.Job)
	if s.action.Spec.Repository == "" {
		return spec, nil
	}
	stored, repository, err := c.repository(ctx, s.action)
	spec.Pod.Repository = &metav1.ObjectMeta{Namespace: stored.Namespace, Name: stored.Name, UID: stored.UID}
	if errs.IsPermanent(err) && s.Role == v1alpha1.RoleDefer {
		return spec, nil // cleaning up comes first; a record, if one is due, fails by itself
	}
	s.action.UseListing(ctx, stored, &spec.Job)
	spec.Restic = &restic.Client{Repository: repository}
	spec.Secrets = append(spec.Secrets, repository.Secrets()...)
	if err == nil && s.action.CopyFromID != "" {
		spec.SourceID = s.action.CopyFromID
		err = access.AddSource(ctx, c.Client, s.action.API, client.ObjectKey{Namespace: stored.Namespace, Name: s.action.Spec.CopyFrom}, &spec.Job)
	}
	return spec, err
}

func (c controller) repository(ctx context.Context, a action) (*v1alpha1.Repository, restic.Repository, error) {
	var repository v1alpha1.Repository
	err := c.Client.Get(ctx, client.ObjectKey{Namespace: a.Set.Namespace, Name: a.Spec.Repository}, &repository)
	if apierrors.IsNotFound(err) || err == nil && (repository.Status.ID != a.RepositoryID || repository.Spec.URL != a.RepositoryURL) {
		err = errs.New(errs.NotFound, "the Repository %q was deleted or moved during the run; check it, then run `belay retry`", a.Spec.Repository)
	}
	if err != nil {
		return &repository, restic.Repository{}, err
	}
	loaded, err := access.Load(ctx, a.API, &repository, c.Ambient)
	return &repository, loaded, err
}
