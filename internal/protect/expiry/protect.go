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

// Claimed lists the artifacts that an ActionSet has made or, until it ends, reads.
func Claimed(set *v1alpha1.ActionSet) (claimed []map[string]v1alpha1.Artifact) {
	if set.Labels[v1alpha1.LabelDeletes] != "" {
		return nil
	}
	for i := range set.Status.Actions {
		if made := set.Status.Actions[i].Artifacts; len(made) > 0 && set.DeletionTimestamp.IsZero() {
			claimed = append(claimed, made)
		}
	}
	for i := range set.Spec.Actions {
		if read := set.Spec.Actions[i].Artifacts; len(read) > 0 && !set.Status.State.Finished() {
			claimed = append(claimed, read)
		}
	}
	return claimed
}

// Protect fills in Hold and Replaced. The sets are those of the namespace, or at least all that have claimed anything.
func Protect(ctx context.Context, reader client.Reader, runs []*Run, sets []v1alpha1.ActionSet) error {
	var kept, expired []*Run
	going := map[string]bool{}
	for _, run := range runs {
		if going[run.Name] = run.Expired(); run.Expired() {
			expired = append(expired, run)
		} else {
			kept = append(kept, run)
		}
	}
	var claims []claim
	for i := range sets {
		for _, artifacts := range Claimed(&sets[i]) {
			if !going[sets[i].Name] {
				claims = append(claims, claim{&sets[i], valuesOf(artifacts)})
			}
		}
	}
	// The same problem should give the same message.
	slices.SortStableFunc(claims, func(a, b claim) int { return strings.Compare(a.set.Name, b.set.Name) })
	actions := map[string]*deleteAction{}
	for _, run := range expired {
		if run.Replaced = slices.ContainsFunc(kept, run.replacedBy); run.Replaced {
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
		run.Hold = action.hold(run, claims)
	}
	return nil
}

func (r *Run) replacedBy(later *Run) bool {
	return later.series == r.series && later.Began().After(r.Began()) && reflect.DeepEqual(later.Artifacts(), r.Artifacts())
}

// claim is what an ActionSet that stays has a use for.
type claim struct {
	set    *v1alpha1.ActionSet
	values values
}

// values are those of artifacts, by their place below .ArtifactsIn.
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

// apart reports whether all that a chain may mean leads elsewhere than in others. A folder leads to what is in it.
func (v values) apart(chain []string, others values) (apart bool) {
	for place, own := range v {
		if len(chain) > len(place) || !slices.Equal(place[:len(chain)], chain) {
			continue
		}
		own, other := strings.Trim(own, "/ \n"), strings.Trim(others[place], "/ \n")
		if own == "" || strings.HasPrefix(other+"/", own+"/") {
			return false
		}
		apart = true
	}
	return apart
}

// deleteAction is nil for a Blueprint that has none.
type deleteAction struct{ reads [][]string }

func findDeleteAction(ctx context.Context, reader client.Reader, namespace string, call *v1alpha1.Action) (found *deleteAction, err error) {
	actions, err := blueprint.Of(ctx, reader, namespace, call)
	if action, defined := actions[string(repostate.Delete)]; defined && err == nil {
		found = &deleteAction{blueprint.ArtifactsRead(&action)}
	}
	return found, err
}

func (d *deleteAction) hold(run *Run, claims []claim) *errs.Error {
	if d == nil {
		return errs.New(errs.NotFound, "the Blueprint %s is gone or has no delete action; add one, or remove the data and the ActionSet yourself", run.Call(0).Blueprint)
	}
	own := valuesOf(run.Artifacts())
	apart := func(others values) bool {
		return slices.ContainsFunc(d.reads, func(chain []string) bool { return own.apart(chain, others) })
	}
	if !apart(nil) {
		return errs.New(errs.Protected, "the delete action reads none of the run's artifacts, so it might remove any run's data; have it name one as .ArtifactsIn.NAME.KeyValue.KEY")
	}
	for _, other := range claims {
		switch {
		case apart(other.values):
		case !other.set.Status.State.Finished():
			return errs.New(errs.InUse, "%s is using its data", other.set.Name)
		default:
			return errs.New(errs.Protected,
				"the delete action would also remove the data of %s, which stays; have it read an artifact that differs from run to run, as .ArtifactsIn.NAME.KeyValue.KEY", other.set.Name)
		}
	}
	return nil
}
