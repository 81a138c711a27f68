package runs

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/rand"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
	"belay.dev/belay/internal/cli/submit"
	"belay.dev/belay/internal/kube/yamlfile"
)

// runFiles is `belay run -f`.
func runFiles(ctx context.Context, e *env.Env, o *runOptions) error {
	documents, err := manifest.ReadValid(e, o.files)
	if err != nil {
		return err
	}
	set, err := actionSetToRun(ctx, e, documents, o.start.Name)
	if err != nil {
		return err
	}
	e.Namespace = set.Namespace
	work, err := submit.NewSubmission(e, &o.call)
	if err != nil {
		return err
	}
	spec := set.Spec
	spec.Actions = nil
	spec.Local = cmp.Or(spec.Local, work.Set.Spec.Local)
	if o.call.IgnoreImages && spec.Local != nil {
		spec.Local.IgnoreImages = true
	}
	spec.ServiceAccountName = cmp.Or(work.Set.Spec.ServiceAccountName, spec.ServiceAccountName)
	work.Set.Spec = spec
	work.Set.Labels = cmdline.Merged(set.Labels, o.labels)
	work.Set.Annotations = set.Annotations
	o.start.Name = set.Name

	var given *manifest.Blueprint
	if o.call.Blueprint != "" {
		if given, err = manifest.ChooseBlueprint(ctx, e, o.call.Blueprint); err != nil {
			return err
		}
	}
	others := slices.DeleteFunc(documents, func(d yamlfile.Document) bool { return d.Object == set })
	if err := manifest.ApplyForRun(ctx, e, others, o.call.IgnoreImages); err != nil {
		return err
	}
	for _, call := range set.Spec.Actions {
		if err := addRun(ctx, e, work, o, given, call, call.Name); err != nil {
			return err
		}
	}
	return submit.Start(ctx, e, &o.start, work)
}

// actionSetToRun returns the one ActionSet of the documents, and refuses it if another operator has run or begun it.
func actionSetToRun(ctx context.Context, e *env.Env, documents []yamlfile.Document, name string) (*v1alpha1.ActionSet, error) {
	sets := manifest.OfKind(documents, "ActionSet")
	if len(sets) != 1 {
		return nil, fmt.Errorf(
			"the files hold %d ActionSets, and `belay run -f` needs one; store them with `belay apply -f`, or name an action and give --blueprint", len(sets))
	}
	if err := manifest.SetNamespaces(ctx, e, documents); err != nil {
		return nil, err
	}
	set, _ := sets[0].Object.(*v1alpha1.ActionSet)
	set.Name = cmp.Or(name, set.Name)
	kept, err := manifest.SkipPastRuns(ctx, e, sets)
	if err == nil && (len(kept) == 0 || set.Spec.History != nil) {
		err = fmt.Errorf("%s: %s has been run already; "+
			"keep it as history with `belay apply -f` or, to run the same again, remove its status and give another --name", sets[0].File, set.Name)
	}
	if set.Name == "" && set.GenerateName != "" {
		set.Name = fmt.Sprintf("%.58s%s", set.GenerateName, rand.String(5))
	}
	return set, err
}
