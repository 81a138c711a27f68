package blueprint

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"text/template/parse"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/templates"
	"belay.dev/belay/internal/base/fieldpath"
)

// site is one template of an action.
type site struct {
	path fieldpath.Path
	text string
	// phase is the index of the phase that it belongs to. The deferPhase and then the artifacts follow the last.
	phase int
	// conditional means that an if may keep it from being rendered.
	conditional bool
}

type phaseAtPath struct {
	*v1alpha1.BlueprintPhase
	path fieldpath.Path
}

// phasesOf lists an action's phases, the deferPhase last.
func phasesOf(path fieldpath.Path, action *v1alpha1.BlueprintAction) []phaseAtPath {
	var phases []phaseAtPath
	for i := range action.Phases {
		phases = append(phases, phaseAtPath{&action.Phases[i], path.Field("phases").Item(i, action.Phases[i].Name)})
	}
	if action.DeferPhase != nil {
		phases = append(phases, phaseAtPath{action.DeferPhase, path.Field("deferPhase").Named(action.DeferPhase.Name)})
	}
	return phases
}

func sitesOf(path fieldpath.Path, action *v1alpha1.BlueprintAction) []site {
	var sites []site
	add := func(at site, texts ...string) {
		for _, at.text = range texts {
			if strings.Contains(at.text, "{{") {
				sites = append(sites, at)
			}
		}
	}
	for i, phase := range phasesOf(path, action) {
		guarded := phase.If != ""
		add(site{path: phase.path.Field("if"), phase: i}, phase.If)
		for _, name := range sortedKeys(phase.Args) {
			_, _ = mapperOf(phase.BlueprintPhase, name, func(text string) (string, error) {
				add(site{path: phase.path.Field("args").Field(name), phase: i, conditional: guarded}, text)
				return text, nil
			}).decode(phase.Args[name].Raw)
		}
		for _, name := range sortedKeys(phase.Objects) {
			ref := phase.Objects[name]
			add(site{path: phase.path.Field("objects").Field(name), phase: i, conditional: guarded}, ref.Name, ref.Namespace, ref.Kind)
		}
		tracker := trackerSpec(phase.Progress)
		for _, text := range trackerTemplates(&tracker) {
			add(site{path: phase.path.Field("progress"), phase: i, conditional: true}, *text)
		}
	}
	for _, name := range sortedKeys(action.OutputArtifacts) {
		artifact := action.OutputArtifacts[name]
		at := site{path: path.Field("outputArtifacts").Field(name), phase: len(action.Phases) + 1}
		add(at, append(slices.Sorted(maps.Values(artifact.KeyValue)), artifact.KopiaSnapshot)...)
	}
	return sites
}

// reference is a chain of names from the root, such as .Phases.dump.Output.
type reference struct {
	names []string
	// certain means that it is evaluated whenever its template is.
	certain bool
}

// indexed reads `index .Options "key"`, which gives nothing for a missing key, and so is never certain to need it.
func indexed(command *parse.CommandNode) (reference, bool) {
	if len(command.Args) != 3 || command.Args[0].String() != "index" {
		return reference{}, false
	}
	root, isField := command.Args[1].(*parse.FieldNode)
	key, isText := command.Args[2].(*parse.StringNode)
	if !isField || !isText || root.String() != ".Options" {
		return reference{}, false
	}
	return reference{names: []string{"Options", key.Text}}, true
}

func (r reference) String() string { return "." + strings.Join(r.names, ".") }

func referencesOf(text string) ([]reference, error) {
	parsed, err := parseTemplate(text)
	if err != nil || parsed.Tree == nil {
		return nil, err
	}
	var found referenceFinder
	found.walk(parsed.Root, true, true)
	return found, nil
}

// ReadsOnly reports whether a template reads no root but these.
func ReadsOnly(text string, roots ...string) bool {
	references, err := referencesOf(text)
	return err == nil && !slices.ContainsFunc(references, func(ref reference) bool { return !slices.Contains(roots, ref.names[0]) })
}

// referencesIn yields those of all of an action's templates. One that does not parse has none.
func referencesIn(path fieldpath.Path, action *v1alpha1.BlueprintAction) iter.Seq2[site, reference] {
	return func(yield func(site, reference) bool) {
		for _, site := range sitesOf(path, action) {
			references, _ := referencesOf(site.text)
			for _, ref := range references {
				if !yield(site, ref) {
					return
				}
			}
		}
	}
}

// wholeProfile is the reference that stands for `toJson .Profile`.
var wholeProfile = []string{"Profile", "Location"}

type referenceFinder []reference

func (f *referenceFinder) walk(node parse.Node, atRoot, certain bool) {
	switch node := node.(type) {
	case *parse.ListNode:
		for _, child := range node.Nodes {
			f.walk(child, atRoot, certain)
		}
	case *parse.ActionNode:
		f.walk(node.Pipe, atRoot, certain)
	case *parse.IfNode, *parse.WithNode, *parse.RangeNode:
		_, branch := templates.Parts(node)
		f.walk(branch.Pipe, atRoot, certain)
		f.walk(branch.List, atRoot && node.Type() == parse.NodeIf, false)
		if branch.ElseList != nil {
			f.walk(branch.ElseList, atRoot, false)
		}
	case *parse.PipeNode:
		for _, command := range node.Cmds {
			f.command(command, atRoot, certain)
		}
	case *parse.FieldNode:
		if atRoot {
			*f = append(*f, reference{node.Ident, certain})
		}
	case *parse.VariableNode:
		if node.Ident[0] == "$" && len(node.Ident) > 1 {
			*f = append(*f, reference{node.Ident[1:], certain})
		}
	}
}

func (f *referenceFinder) command(command *parse.CommandNode, atRoot, certain bool) {
	if ref, plain := indexed(command); plain && atRoot {
		*f = append(*f, ref)
		return
	}
	// Where a bare .Profile is asked about, it may be nil. Here it may not.
	if atRoot && command.String() == "toJson .Profile" {
		*f = append(*f, reference{wholeProfile, certain})
	}
	shortCircuit := slices.Contains([]string{"and", "or"}, command.Args[0].String())
	for _, arg := range command.Args {
		f.walk(arg, atRoot, certain && !shortCircuit)
	}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
