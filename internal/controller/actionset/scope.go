package actionset

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/profile"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/redact"
	"belay.dev/belay/internal/kube/metatime"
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
type scopeFunc func(ctx context.Context, a action, defined definition, current *v1alpha1.PhaseStatus) (*scope, error)

// prevents reports whether a failure to load an input keeps the current step from running.
// A deferPhase must get its chance even if something that it may not need is gone.
func (a action) prevents(current *v1alpha1.PhaseStatus, err error) bool {
	return err != nil && (current == nil || current != a.DeferPhase || !errs.IsPermanent(err))
}

// scopeOf reads the scope, and saves the copy of the target. Since it writes, only a rule's action may call it.
func (c controller) scopeOf(ctx context.Context, a action, defined definition, current *v1alpha1.PhaseStatus) (*scope, error) {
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
func (c controller) readScope(ctx context.Context, a action, defined definition, current *v1alpha1.PhaseStatus) (*scope, error) {
	f := a.facts
	s := &scope{Params: blueprint.ParamsOf(a.call, f.set.Namespace, metatime.Time(a.StartTime))}
	fatal := func(err error) bool { return a.prevents(current, err) }
	if action := defined.Actions[a.Name]; a.call.Object != nil && s.Path == "" && blueprint.ReadsTarget(&action) {
		if err := c.loadTarget(ctx, a, s); fatal(err) {
			return nil, err
		}
	}
	given := newObjects()
	for kind, refs := range map[string]map[string]v1alpha1.ObjectReference{"secret": a.call.Secrets, "configmap": a.call.ConfigMaps} {
		for name, ref := range refs {
			ref.Kind = kind
			if err := f.load(ctx, s, &given, name, ref); fatal(err) {
				return nil, err
			}
		}
	}
	if ref := a.call.Profile; ref != nil {
		var err error
		if s.Profile, err = f.profile(ctx, *ref); err == nil {
			s.secrets = append(s.secrets, s.Profile.Secrets()...)
		} else if fatal(err) {
			return nil, err
		}
	}
	s.Secrets, s.ConfigMaps = given.Secrets, given.ConfigMaps
	return s, s.addPhases(ctx, a, defined, current)
}

func (s *scope) addPhases(ctx context.Context, a action, defined definition, current *v1alpha1.PhaseStatus) error {
	for _, each := range a.Steps() {
		phase := phaseOf(defined, step{Step: each, action: a})
		if phase == nil {
			continue
		}
		seen := newObjects()
		begun := each.StartTime != nil || each.PhaseStatus == current
		seen.Output = blueprint.OutputOf(each.PhaseStatus)
		for name, ref := range phase.Objects {
			if !begun {
				break
			}
			// An object that is gone matters only to the phase that is about to run, or to a template that names it.
			needed := each.PhaseStatus == current && each.State == v1alpha1.StateRunning
			if err := a.facts.load(ctx, s, &seen, name, ref); err != nil && (needed || !errs.IsPermanent(err)) {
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

func newObjects() blueprint.Phase {
	return blueprint.Phase{Secrets: map[string]corev1.Secret{}, ConfigMaps: map[string]corev1.ConfigMap{}}
}

func (f *facts) load(ctx context.Context, s *scope, into *blueprint.Phase, name string, ref v1alpha1.ObjectReference) error {
	ref, err := s.Reference(ref)
	if err != nil {
		return s.invalid(err)
	}
	if ref.Name == "" {
		return nil // an object that an option may name, and does not
	}
	switch strings.ToLower(ref.Kind) {
	case "secret":
		secret, err := f.secret(ctx, ref)
		if err != nil {
			return err
		}
		into.Secrets[name] = secret
		for _, value := range secret.Data {
			s.secrets = append(s.secrets, string(value))
		}
	case "configmap":
		var configMap corev1.ConfigMap
		if err := fetch(ctx, f.api, "ConfigMap", keyOf(f.set, ref), &configMap); err != nil {
			return err
		}
		into.ConfigMaps[name] = configMap
	}
	return nil
}

func (f *facts) secret(ctx context.Context, ref v1alpha1.ObjectReference) (corev1.Secret, error) {
	var secret corev1.Secret
	err := fetch(ctx, f.api, "Secret", keyOf(f.set, ref), &secret)
	return secret, err
}

func (f *facts) profile(ctx context.Context, ref v1alpha1.ObjectReference) (*profile.Profile, error) {
	return profile.Load(ctx, func(ctx context.Context, kind string, key client.ObjectKey, into client.Object) error {
		return fetch(ctx, f.api, kind, key, into)
	}, keyOf(f.set, ref))
}

func fetch(ctx context.Context, reader client.Reader, kind string, key client.ObjectKey, into client.Object) error {
	if !blueprint.ValidName(key.Name) || !blueprint.ValidName(key.Namespace) {
		return errs.New(errs.Invalid, "%q cannot name a %s; check the reference", key, kind)
	}
	err := reader.Get(ctx, key, into)
	if apierrors.IsNotFound(err) {
		return errs.New(errs.NotFound, "the %s %s does not exist; create it, then run `belay retry`", kind, key)
	}
	return err
}
