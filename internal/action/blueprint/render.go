package blueprint

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"text/template"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/templates"
	"belay.dev/belay/internal/base/progress"
)

var (
	functions = sync.OnceValue(templateFuncs)
	base      = sync.OnceValue(func() *template.Template { return template.New("").Funcs(functions()) })
)

func parseTemplate(text string) (*template.Template, error) {
	clone, err := base().Clone()
	if err != nil {
		return nil, err
	}
	parsed, err := clone.Option("missingkey=error").Parse(text)
	return parsed, templateError(err)
}

func templateError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("template: %w", templates.Tidy(err))
}

// Text renders one template.
func (p *Params) Text(text string) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	parsed, err := parseTemplate(text)
	if err != nil {
		return "", err
	}
	return p.render(parsed)
}

func (p *Params) render(parsed *template.Template) (string, error) {
	rendered, err := limits.Execute(parsed, functions(), p)
	if err == nil {
		return rendered, nil
	}
	// A count is a number, and text to a template that treats it as that.
	if plain := p.untyped(); plain != nil {
		if rendered, plainErr := limits.Execute(parsed, functions(), plain); plainErr == nil {
			return rendered, nil
		}
	}
	return rendered, templateError(err)
}

// Condition renders a phase's if. A phase without one runs.
func (p *Params) Condition(phase *v1alpha1.BlueprintPhase) (bool, error) {
	if phase.If == "" {
		return true, nil
	}
	text, err := p.Text(phase.If)
	if err != nil {
		return false, fmt.Errorf("if: %w", err)
	}
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0", "":
		return false, nil
	}
	return false, fmt.Errorf("if gave %q, and has to give true or false; compare with eq or ne", text)
}

// Args renders a phase's arguments, map keys included.
func (p *Params) Args(phase *v1alpha1.BlueprintPhase) (function.Args, error) {
	return renderArgs(phase, p.Text)
}

func renderArgs(phase *v1alpha1.BlueprintPhase, render func(string) (string, error)) (function.Args, error) {
	args := function.Args{}
	for name, raw := range phase.Args {
		value, err := mapperOf(phase, name, render).decode(raw.Raw)
		if err != nil {
			return nil, fmt.Errorf("args.%s: %w", name, err)
		}
		args[name] = value
	}
	return args, nil
}

// Reference renders the name and namespace of a phase's object.
func (p *Params) Reference(ref v1alpha1.ObjectReference) (v1alpha1.ObjectReference, error) {
	err := p.inPlace(&ref.Name, &ref.Namespace, &ref.Kind)
	return ref, err
}

func (p *Params) inPlace(texts ...*string) error { return inPlace(p.Text, texts...) }

func inPlace(render func(string) (string, error), texts ...*string) error {
	for _, text := range texts {
		rendered, err := render(*text)
		if err != nil {
			return err
		}
		*text = rendered
	}
	return nil
}

// Tracker renders a phase's progress settings.
func (p *Params) Tracker(phase *v1alpha1.BlueprintPhase) (progress.Spec, error) {
	spec := trackerSpec(phase.Progress)
	if err := p.inPlace(trackerTemplates(&spec)...); err != nil {
		return spec, err
	}
	_, err := progress.NewTracker(spec)
	return spec, err
}

func trackerSpec(tracker *v1alpha1.Tracker) progress.Spec {
	if tracker == nil {
		return progress.Spec{}
	}
	spec := progress.Spec{Duration: tracker.Duration, Pattern: tracker.Pattern}
	if counter := tracker.Bytes; counter != nil {
		spec.Bytes = &progress.BytesSpec{Total: string(counter.Total), Match: counter.Match, File: counter.File}
	}
	for _, milestone := range tracker.Milestones {
		spec.Milestones = append(spec.Milestones, progress.Milestone(milestone))
	}
	return spec
}

func trackerTemplates(spec *progress.Spec) []*string {
	if spec.Bytes == nil {
		return []*string{&spec.Duration}
	}
	return []*string{&spec.Duration, &spec.Bytes.Total, &spec.Bytes.File}
}

// Artifacts renders an action's output artifacts.
func (p *Params) Artifacts(sources map[string]v1alpha1.Artifact) (map[string]v1alpha1.Artifact, error) {
	return renderArtifacts(sources, p.Text)
}

func renderArtifacts(sources map[string]v1alpha1.Artifact, render func(string) (string, error)) (map[string]v1alpha1.Artifact, error) {
	artifacts := make(map[string]v1alpha1.Artifact, len(sources))
	for name, source := range sources {
		artifact := source.DeepCopy()
		err := inPlace(render, &artifact.KopiaSnapshot)
		for key, value := range artifact.KeyValue {
			err = errors.Join(err, inPlace(render, &value))
			artifact.KeyValue[key] = value
		}
		if err != nil {
			return nil, fmt.Errorf("outputArtifacts.%s: %w", name, err)
		}
		artifacts[name] = *artifact
	}
	return artifacts, nil
}
