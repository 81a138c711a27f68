package blueprint

import (
	"cmp"
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/kanister/profile"
	"belay.dev/belay/internal/base/fieldpath"
)

// Source finds what a preview may show. It is never asked for a Secret by name.
type Source interface {
	// Target holds as much as could be found, which may be nothing, or the Object alone.
	Target(ctx context.Context, ref *v1alpha1.ObjectReference, namespace string) Target
	Find(ctx context.Context, key client.ObjectKey, into client.Object) bool
}

// Preview is an action as it would run. Secret values show as ***, and what is not known yet <as it was written>.
type Preview struct {
	Blueprint       string                       `json:"blueprint"`
	Action          string                       `json:"action"`
	Object          *v1alpha1.ObjectReference    `json:"object,omitempty"`
	Phases          []PhasePreview               `json:"phases"`
	DeferPhase      *PhasePreview                `json:"deferPhase,omitempty"`
	OutputArtifacts map[string]v1alpha1.Artifact `json:"outputArtifacts,omitempty"`
}

// PhasePreview is one phase of that. One that its if skips has no Args.
type PhasePreview struct {
	Name    string        `json:"name"`
	Func    string        `json:"func"`
	If      string        `json:"if,omitempty"`
	Skipped bool          `json:"skipped,omitempty"`
	Args    function.Args `json:"args,omitempty"`
}

// previewer holds what is known of a call before it runs.
type previewer struct {
	Params
	source    Source
	call      *v1alpha1.Action
	namespace string
	// found means that Object is the whole target, and not just its name.
	found bool
}

// PreviewOf renders a call of a valid Blueprint's action in a namespace.
func PreviewOf(ctx context.Context, action *v1alpha1.BlueprintAction, call *v1alpha1.Action, namespace string, source Source) (Preview, []fieldpath.Flaw) {
	p := &previewer{Params: ParamsOf(call, namespace, time.Now()), source: source, call: call, namespace: namespace}
	path := actionsPath.Field(call.Name)
	preview := Preview{Blueprint: call.Blueprint, Action: call.Name, Object: call.Object}
	if flaws := wrongTarget(path, action, call); len(flaws) > 0 {
		return preview, flaws
	}
	if err := p.loadInputs(ctx, action); err != nil {
		return preview, []fieldpath.Flaw{path.Flawf("%v", err)}
	}
	var flaws []fieldpath.Flaw
	for _, phase := range phasesOf(path, action) {
		cleanup := phase.BlueprintPhase == action.DeferPhase
		shown, err := p.phase(ctx, phase.BlueprintPhase, cleanup)
		if err != nil {
			flaws = append(flaws, phase.path.Flawf("%v", err))
		}
		if cleanup {
			preview.DeferPhase = &shown
		} else {
			preview.Phases = append(preview.Phases, shown)
		}
	}
	var err error
	if preview.OutputArtifacts, err = renderArtifacts(action.OutputArtifacts, p.sketch); err != nil {
		flaws = append(flaws, path.Flawf("%v", err))
	}
	return preview, flaws
}

// wrongTarget refuses a target of another kind than the action reads. Other inputs may be missing.
func wrongTarget(path fieldpath.Path, action *v1alpha1.BlueprintAction, call *v1alpha1.Action) []fieldpath.Flaw {
	for site, ref := range referencesIn(path, action) {
		if _, aboutTarget := targetRoots[ref.names[0]]; !aboutTarget || call.Object == nil || !ref.certain || site.conditional || len(ref.names) < 2 {
			continue
		}
		if message := (input{root: ref.names[0], name: ref.names[1]}).missingFrom(call, nil); message != "" {
			return []fieldpath.Flaw{site.path.Flawf("%s", message)}
		}
	}
	return nil
}

func (p *previewer) sketch(text string) (string, error) {
	shown, err := sketcher{&p.Params, p.knows}.text(text)
	// The keys of a Profile's whole Secret are not read, so a template that reaches them by a with or a variable stays as written.
	if err != nil && p.Profile != nil && p.Profile.Credential.Secret != nil && strings.Contains(err.Error(), "map has no entry") {
		blind := *p
		blind.Profile = nil
		return blind.sketch(text)
	}
	return shown, err
}

func (p *previewer) key(ref v1alpha1.ObjectReference) client.ObjectKey {
	return client.ObjectKey{Namespace: cmp.Or(ref.Namespace, p.namespace), Name: ref.Name}
}

func (p *previewer) loadInputs(ctx context.Context, action *v1alpha1.BlueprintAction) (err error) {
	if p.call.Object != nil && p.Path == "" && ReadsTarget(action) {
		p.loadTarget(ctx, p.call.Object)
	}
	given := NewPhase()
	for kind, refs := range map[string]map[string]v1alpha1.ObjectReference{"secret": p.call.Secrets, "configmap": p.call.ConfigMaps} {
		for name, ref := range refs {
			ref.Kind = kind
			p.load(ctx, &given, name, ref)
		}
	}
	p.Secrets, p.ConfigMaps = given.Secrets, given.ConfigMaps
	if stored := new(v1alpha1.Profile); p.call.Profile != nil && p.source.Find(ctx, p.key(*p.call.Profile), stored) {
		p.Profile, err = profile.Masked(stored)
	}
	return err
}

func (p *previewer) loadTarget(ctx context.Context, ref *v1alpha1.ObjectReference) {
	p.Target = p.source.Target(ctx, ref, p.namespace)
	namespace := ref.NamespaceOr(p.namespace)
	// Of a Secret not even the metadata is safe, as an annotation may repeat the data.
	p.found = p.Object != nil && !p.targetIsSecret()
	if !p.found {
		p.Object = map[string]any{"metadata": map[string]any{"name": ref.Name, "namespace": namespace}}
	}
	if root := p.rootOf(ref.KnownKind()); root != nil && *root == nil {
		*root = &Workload{Name: ref.Name, Namespace: namespace}
	}
	if ref.KnownKind() == v1alpha1.KindPVC {
		p.PVC = &PVC{Name: ref.Name, Namespace: namespace}
	}
}

func (p *previewer) load(ctx context.Context, into *Phase, name string, ref v1alpha1.ObjectReference) {
	switch key := p.key(ref); strings.ToLower(ref.Kind) {
	case "secret":
		into.Secrets[name] = corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	case "configmap":
		if configMap := new(corev1.ConfigMap); ValidName(key.Name) && ValidName(key.Namespace) && p.source.Find(ctx, key, configMap) {
			into.ConfigMaps[name] = *configMap
		}
	}
}

func (p *previewer) phase(ctx context.Context, phase *v1alpha1.BlueprintPhase, cleanup bool) (shown PhasePreview, err error) {
	shown = PhasePreview{Name: PhaseName(phase), Func: phase.Func}
	p.CurrentPhase = NewPhase()
	if cleanup {
		p.DeferPhase = p.CurrentPhase
	} else {
		p.Phases[phase.Name] = p.CurrentPhase
	}
	for name, ref := range phase.Objects {
		if err := inPlace(p.sketch, &ref.Name, &ref.Namespace, &ref.Kind); err != nil {
			return shown, err
		}
		p.load(ctx, &p.CurrentPhase, name, ref)
	}
	if shown.If, err = p.sketch(phase.If); err != nil {
		return shown, err
	}
	if runs, undecided := p.Condition(&v1alpha1.BlueprintPhase{If: cmp.Or(shown.If, "false")}); phase.If != "" && undecided == nil && !runs {
		shown.Skipped = true
		return shown, nil
	}
	shown.Args, err = renderArgs(phase, p.sketch)
	return shown, err
}
