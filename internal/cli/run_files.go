package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/yamlfile"
)

// runFiles is `belay run -f`.
func (a *app) runFiles(ctx context.Context, o *runOptions) error {
	documents, err := a.readValid(o.files)
	if err != nil {
		return err
	}
	set, err := a.actionSetToRun(ctx, documents, o.start.name)
	if err != nil {
		return err
	}
	a.namespace = set.Namespace
	work, err := a.newSubmission(&o.call)
	if err != nil {
		return err
	}
	spec := set.Spec
	spec.Actions = nil
	spec.Local = cmp.Or(spec.Local, work.set.Spec.Local)
	if o.call.ignoreImages && spec.Local != nil {
		spec.Local.IgnoreImages = true
	}
	spec.ServiceAccountName = cmp.Or(work.set.Spec.ServiceAccountName, spec.ServiceAccountName)
	work.set.Spec = spec
	work.set.Labels = merged(set.Labels, o.labels)
	work.set.Annotations = set.Annotations
	o.start.name = set.Name

	var given *chosenBlueprint
	if o.call.blueprint != "" {
		if given, err = a.chooseBlueprint(ctx, o.call.blueprint); err != nil {
			return err
		}
	}
	others := slices.DeleteFunc(documents, func(d yamlfile.Document) bool { return d.Object == set })
	if err := a.applyForRun(ctx, others, o.call.ignoreImages); err != nil {
		return err
	}
	for _, call := range set.Spec.Actions {
		if err := a.addRun(ctx, work, o, given, call, call.Name); err != nil {
			return err
		}
	}
	return a.startActionSet(ctx, &o.start, work)
}

// actionSetToRun returns the one ActionSet of the documents, and refuses it if Kanister has run or begun it.
func (a *app) actionSetToRun(ctx context.Context, documents []yamlfile.Document, name string) (*v1alpha1.ActionSet, error) {
	sets := ofKind(documents, "ActionSet")
	if len(sets) != 1 {
		return nil, fmt.Errorf("the files hold %d ActionSets, and `belay run -f` needs one; store them with `belay apply -f`, or name an action and give --blueprint", len(sets))
	}
	if err := a.setNamespaces(ctx, documents); err != nil {
		return nil, err
	}
	set, _ := sets[0].Object.(*v1alpha1.ActionSet)
	set.Name = cmp.Or(name, set.Name)
	kept, err := a.skipKanisterRuns(ctx, sets)
	if err == nil && (len(kept) == 0 || set.Spec.History != nil) {
		err = fmt.Errorf("%s: %s has been run already; keep it as history with `belay apply -f` or, to run the same again, remove its status and give another --name", sets[0].File, set.Name)
	}
	if set.Name == "" && set.GenerateName != "" {
		set.Name = fmt.Sprintf("%.58s%s", set.GenerateName, rand.String(5))
	}
	return set, err
}

// applyForRun stores the objects that a run needs. It reports on standard error, and leaves standard output to the run.
func (a *app) applyForRun(ctx context.Context, documents []yamlfile.Document, ignoreImages bool) error {
	aside := *a
	aside.out = a.errOut
	return aside.applyDocuments(ctx, documents, ignoreImages)
}

// storeProfileFile stores a file's Profile and Secrets, and returns NAMESPACE/NAME.
func (a *app) storeProfileFile(ctx context.Context, path string) (string, error) {
	documents, err := a.readValid([]string{path})
	if err != nil {
		return "", err
	}
	profiles := ofKind(documents, "Profile")
	if len(profiles) != 1 || profiles[0].Object.GetName() == "" {
		return "", fmt.Errorf("--profile needs a file with one Profile that has a name, and %s is not that; store it with `belay apply -f`, and give a name", path)
	}
	for _, document := range documents {
		document.Object.SetNamespace(cmp.Or(document.Object.GetNamespace(), a.namespace))
	}
	if err := a.connect(ctx); err != nil {
		return "", err
	}
	name := client.ObjectKeyFromObject(profiles[0].Object).String()
	return name, a.applyForRun(ctx, ofKind(documents, "Profile", "Secret"), false)
}
