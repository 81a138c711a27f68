package expiry

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/protect/repostate"
)

// ArtifactsInUse lists the artifacts that an ActionSet has produced, and those that it reads while it is unfinished.
func ArtifactsInUse(set *v1alpha1.ActionSet) (inUse []map[string]v1alpha1.Artifact) {
	if set.Labels[v1alpha1.LabelDeletes] != "" {
		return nil
	}
	for i := range set.Status.Actions {
		if made := set.Status.Actions[i].Artifacts; len(made) > 0 && set.DeletionTimestamp.IsZero() {
			inUse = append(inUse, made)
		}
	}
	for i := range set.Spec.Actions {
		if read := set.Spec.Actions[i].Artifacts; len(read) > 0 && !set.Status.State.Finished() {
			inUse = append(inUse, read)
		}
	}
	return inUse
}

// Protect sets Hold and Replaced on the expired runs. sets must include every ActionSet of the namespace that has ArtifactsInUse.
func Protect(ctx context.Context, reader client.Reader, runs []*Run, sets []v1alpha1.ActionSet) error {
	var kept, expired []*Run
	expiring := map[string]bool{}
	for _, run := range runs {
		expiring[run.Name] = run.Expired()
		if run.Expired() {
			expired = append(expired, run)
		} else {
			kept = append(kept, run)
		}
	}
	var uses []use
	for i := range sets {
		for _, artifacts := range ArtifactsInUse(&sets[i]) {
			if !expiring[sets[i].Name] {
				uses = append(uses, use{&sets[i], valuesOf(artifacts)})
			}
		}
	}
	// The same problem should give the same message.
	slices.SortStableFunc(uses, func(a, b use) int { return strings.Compare(a.set.Name, b.set.Name) })
	actions := map[string]*deleteAction{}
	for _, run := range expired {
		run.Replaced = slices.ContainsFunc(kept, run.replacedBy)
		if run.Replaced {
			continue
		}
		call := run.Call(0)
		key := call.Blueprint
		if call.InlineBlueprint != nil {
			key = string(call.InlineBlueprint.Raw)
		}
		action, known := actions[key]
		if !known {
			var err error
			if action, err = findDeleteAction(ctx, reader, run.Namespace, call); err != nil {
				return err
			}
			actions[key] = action
		}
		run.Hold = action.blocker(run, uses)
	}
	return nil
}

func (r *Run) replacedBy(later *Run) bool {
	return later.series == r.series && later.Began().After(r.Began()) && reflect.DeepEqual(later.Artifacts(), r.Artifacts())
}

// use is a set of artifacts that a remaining ActionSet needs.
type use struct {
	set    *v1alpha1.ActionSet
	values values
}

// values holds the values of artifacts, by their path below .ArtifactsIn.
type values map[[3]string]string

func valuesOf(artifacts map[string]v1alpha1.Artifact) values {
	all := values{}
	for name, artifact := range artifacts {
		if artifact.KopiaSnapshot != "" {
			all[[3]string{name, "KopiaSnapshot"}] = artifact.KopiaSnapshot
		}
		for key, value := range artifact.KeyValue {
			all[[3]string{name, "KeyValue", key}] = value
		}
	}
	return all
}

// disjoint reports whether every value that a chain of template fields may select names other data than the same path in others. The
// name of a directory also covers everything in that directory.
func (v values) disjoint(chain []string, others values) (disjoint bool) {
	for path, own := range v {
		if len(chain) > len(path) || !slices.Equal(path[:len(chain)], chain) {
			continue
		}
		own := strings.Trim(own, "/ \n")
		other := strings.Trim(others[path], "/ \n")
		if own == "" || strings.HasPrefix(other+"/", own+"/") {
			return false
		}
		disjoint = true
	}
	return disjoint
}

// deleteAction lists the chains of fields below .ArtifactsIn that a delete action reads. It is nil if the Blueprint has no such action.
type deleteAction struct{ reads [][]string }

func findDeleteAction(ctx context.Context, reader client.Reader, namespace string, call *v1alpha1.Action) (found *deleteAction, err error) {
	actions, err := blueprint.Of(ctx, reader, namespace, call)
	if action, defined := actions[string(repostate.Delete)]; defined && err == nil {
		found = &deleteAction{blueprint.ArtifactsRead(&action)}
	}
	return found, err
}

func (d *deleteAction) blocker(run *Run, uses []use) *errs.Error {
	if d == nil {
		return errs.New(errs.NotFound,
			"the Blueprint %s is gone or has no delete action; add one, or remove the data and the ActionSet yourself", run.Call(0).Blueprint)
	}
	own := valuesOf(run.Artifacts())
	disjoint := func(others values) bool {
		return slices.ContainsFunc(d.reads, func(chain []string) bool { return own.disjoint(chain, others) })
	}
	if !disjoint(nil) {
		return errs.New(errs.Protected,
			"the delete action reads none of the run's artifacts, so it might remove any run's data; have it name one as .ArtifactsIn.NAME.KeyValue.KEY")
	}
	for _, other := range uses {
		switch {
		case disjoint(other.values):
		case !other.set.Status.State.Finished():
			return errs.New(errs.InUse, "%s is using its data", other.set.Name)
		default:
			return errs.New(errs.Protected, "the delete action would also remove the data of %s, which stays; "+
				"have it read an artifact that differs from run to run, as .ArtifactsIn.NAME.KeyValue.KEY", other.set.Name)
		}
	}
	return nil
}
