package actionset

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/redact"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/plan"
)

// scope is what an action's templates see, and the secret values among that.
type scope struct {
	blueprint.Params
	secrets []string
	// unsavedTarget is the copy of the target that has yet to be stored, or nil.
	unsavedTarget *corev1.ConfigMap
}

// invalid turns an error from rendering into a permanent error that is safe to show.
func (s *scope) invalid(err error) error {
	if err == nil {
		return nil
	}
	return errs.New(errs.Invalid, "%s", redact.New(s.secrets).String(err.Error()))
}

// masked makes a permanent error safe to show, and leaves any other error as it is.
func (s *scope) masked(err error) error {
	if !errs.IsPermanent(err) {
		return err
	}
	return errs.New(errs.From(err).Reason, "%s", redact.New(s.secrets).String(err.Error()))
}

// scopeFunc is readScope or scopeOf. The step current is the one that is about to run, or nil for the artifacts.
type scopeFunc func(ctx context.Context, a action, defined plan.Definition, current *v1alpha1.PhaseStatus) (*scope, error)

// prevents reports whether a failure to load an input keeps the current step from running.
// A deferPhase must get its chance even if something that it may not need is gone.
func (a action) prevents(current *v1alpha1.PhaseStatus, err error) bool {
	return err != nil && (current == nil || current != a.DeferPhase || !errs.IsPermanent(err))
}

// scopeOf reads the scope, and saves the copy of the target. Since it writes, only a rule's action may call it.
func (c controller) scopeOf(ctx context.Context, a action, defined plan.Definition, current *v1alpha1.PhaseStatus) (*scope, error) {
	s, err := c.readScope(ctx, a, defined, current)
	if err != nil {
		return nil, err
	}
	if err := c.saveTarget(ctx, s); a.prevents(current, err) {
		return nil, err
	}
	return s, nil
}

// readScope builds the scope afresh from status each time, so the scope is the same after a restart. It writes nothing.
func (c controller) readScope(ctx context.Context, a action, defined plan.Definition, current *v1alpha1.PhaseStatus) (*scope, error) {
	s := &scope{Params: blueprint.ParamsOf(a.Spec, a.Set.Namespace, metatime.Time(a.StartTime))}
	fatal := func(err error) bool { return a.prevents(current, err) }
	if action := defined.Actions[a.Name]; a.Spec.Object != nil && s.Path == "" && blueprint.ReadsTarget(&action) {
		if err := c.loadTarget(ctx, a, s); fatal(err) {
			return nil, err
		}
	}
	given := blueprint.NewPhase()
	for kind, refs := range map[string]map[string]v1alpha1.ObjectReference{"secret": a.Spec.Secrets, "configmap": a.Spec.ConfigMaps} {
		for name, ref := range refs {
			ref.Kind = kind
			if err := s.load(ctx, a.Run, &given, name, ref); fatal(err) {
				return nil, err
			}
		}
	}
	if ref := a.Spec.Profile; ref != nil {
		var err error
		if s.Profile, err = a.Profile(ctx, *ref); err == nil {
			s.secrets = append(s.secrets, s.Profile.Secrets()...)
		} else if fatal(err) {
			return nil, err
		}
	}
	s.Secrets, s.ConfigMaps = given.Secrets, given.ConfigMaps
	return s, s.addPhases(ctx, a, defined, current)
}

func (s *scope) addPhases(ctx context.Context, a action, defined plan.Definition, current *v1alpha1.PhaseStatus) error {
	for _, each := range a.Steps() {
		phase := phaseOf(defined, step{Step: each, action: a})
		if phase == nil {
			continue
		}
		seen := blueprint.NewPhase()
		begun := each.StartTime != nil || each.PhaseStatus == current
		seen.SetOutput(each.PhaseStatus)
		for name, ref := range phase.Objects {
			if !begun {
				break
			}
			// An object that is gone matters only to the phase that is about to run, or to a template that names it.
			needed := each.PhaseStatus == current && each.State == v1alpha1.StateRunning
			if err := s.load(ctx, a.Run, &seen, name, ref); err != nil && (needed || !errs.IsPermanent(err)) {
				return err
			}
		}
		if each.PhaseStatus == current {
			s.CurrentPhase = seen
		}
		if _, repeated := s.Phases[each.Name]; each.Role == v1alpha1.RoleDefer {
			s.DeferPhase = seen
		} else if begun || !repeated {
			s.Phases[each.Name] = seen
		}
	}
	return nil
}

func (s *scope) load(ctx context.Context, run *plan.Run, into *blueprint.Phase, name string, ref v1alpha1.ObjectReference) error {
	ref, err := s.Reference(ref)
	if err != nil {
		return s.invalid(err)
	}
	if ref.Name == "" {
		return nil // an object that an option may name, and does not
	}
	switch strings.ToLower(ref.Kind) {
	case "secret":
		secret, err := run.Secret(ctx, ref)
		if err != nil {
			return err
		}
		into.Secrets[name] = *secret
		for _, value := range secret.Data {
			s.secrets = append(s.secrets, string(value))
		}
	case "configmap":
		configMap, err := run.ConfigMap(ctx, ref)
		if err != nil {
			return err
		}
		into.ConfigMaps[name] = *configMap
	}
	return nil
}
