package blueprint

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function/kanister"
	"belay.dev/belay/internal/action/function/kanister/profile"
)

// Params is what templates see.
type Params struct {
	// Path is the target, when that is a file or directory.
	Path string
	Target
	Namespace   Namespace
	Options     map[string]string
	ArtifactsIn map[string]v1alpha1.Artifact
	ConfigMaps  map[string]corev1.ConfigMap
	Secrets     map[string]corev1.Secret
	Restore     v1alpha1.RestoreOptions
	Profile     *profile.Profile
	// RepositoryServer is always nil. Blueprints that work with and without Kopia ask.
	RepositoryServer any

	PodLabels, PodAnnotations map[string]string
	PodOverride               map[string]any
	// Time is the start of the action, in UTC and RFC 3339.
	Time                     string
	Phases                   map[string]Phase
	DeferPhase, CurrentPhase Phase
}

// Namespace is the target's namespace, or else the ActionSet's, under two names.
type Namespace struct{ Name, Namespace string }

// Phase is what templates see of a phase.
type Phase struct {
	// Output is a map, from SetOutput.
	Output     any
	Secrets    map[string]corev1.Secret
	ConfigMaps map[string]corev1.ConfigMap
}

// NewPhase returns a Phase that has no objects yet.
func NewPhase() Phase {
	return Phase{Secrets: map[string]corev1.Secret{}, ConfigMaps: map[string]corev1.ConfigMap{}}
}

// SetOutput shows templates a phase's outputs.
func (p *Phase) SetOutput(status *v1alpha1.PhaseStatus) { p.Output = kanister.OutputOf(status) }

// ParamsOf holds what a call in a namespace gives by itself.
func ParamsOf(call *v1alpha1.Action, namespace string, start time.Time) Params {
	namespace = call.Object.NamespaceOr(namespace)
	params := Params{
		Namespace: Namespace{Name: namespace, Namespace: namespace},
		Options:   call.Options, ArtifactsIn: call.Artifacts, Restore: ptr.Deref(call.Restore, v1alpha1.RestoreOptions{}),
		PodLabels: call.PodLabels, PodAnnotations: call.PodAnnotations,
		Time: start.UTC().Format(time.RFC3339Nano), Phases: map[string]Phase{},
	}
	if call.Object.KnownKind() == v1alpha1.KindPath {
		params.Path = call.Source()
	}
	if call.PodOverride != nil {
		_ = utiljson.Unmarshal(call.PodOverride.Raw, &params.PodOverride) // one that is no map fails where it is applied
	}
	return params
}

// untyped has all outputs as text, or is nil if they are already.
func (p *Params) untyped() *Params {
	changed := false
	asText := func(phase Phase) Phase {
		output, typed := kanister.OutputAsText(phase.Output)
		phase.Output, changed = output, changed || typed
		return phase
	}
	plain := *p
	plain.Phases = maps.Clone(p.Phases)
	plain.DeferPhase = asText(p.DeferPhase)
	for name, phase := range p.Phases {
		plain.Phases[name] = asText(phase)
	}
	if !changed {
		return nil
	}
	return &plain
}
