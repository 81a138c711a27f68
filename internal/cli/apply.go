package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/protect/access"
)

func (a *app) newApplyCommand() *cobra.Command {
	var paths []string
	var ignoreImages bool
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Create or update objects from files",
		Long: `Create or update objects of Belay's kinds, Secrets and ConfigMaps. If any
object has a flaw, none is stored. A new ActionSet runs in this folder, with this PATH.

Kanister's Blueprints, Profiles and ActionSets are taken as they are. An ActionSet that Kanister
has finished is stored as history and not run, and one that it has only begun is passed over.`,
		Example: `  belay --local apply -f export.yaml
  belay --local apply -f run.yaml && belay --local wait monday`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			documents, err := a.readValid(paths)
			if err == nil {
				err = a.setNamespaces(cmd.Context(), documents)
			}
			if err == nil {
				documents, err = a.skipKanisterRuns(cmd.Context(), documents)
			}
			if err != nil {
				return err
			}
			return a.applyDocuments(cmd.Context(), documents, ignoreImages)
		},
	}
	bindFiles(cmd, &paths)
	cmd.Flags().BoolVar(&ignoreImages, "ignore-images", false, "let the ActionSets run phases that name an image as local processes")
	cobra.CheckErr(cmd.MarkFlagRequired("filename"))
	return cmd
}

// setNamespaces gives the command's namespace to each object that has none, and connects to the API.
func (a *app) setNamespaces(ctx context.Context, documents []yamlfile.Document) error {
	if err := a.resolveMode(); err != nil {
		return err
	}
	for _, document := range documents {
		own := document.Object.GetNamespace()
		if own != "" && own != a.namespace && a.namespaceFlag.Changed {
			return fmt.Errorf("%s: %s is in the namespace %s, but -n says %s; drop one of the two", document.File, document.Object.GetName(), own, a.namespace)
		}
		document.Object.SetNamespace(cmp.Or(own, a.namespace))
	}
	return a.connect(ctx)
}

// applyDocuments checks the documents and then stores them. A dry run of all comes first, so that one refused object stores nothing.
func (a *app) applyDocuments(ctx context.Context, documents []yamlfile.Document, ignoreImages bool) error {
	slices.SortStableFunc(documents, func(x, y yamlfile.Document) int {
		return slices.Index(scheme.Kinds, x.Kind) - slices.Index(scheme.Kinds, y.Kind)
	})
	var failures []error
	for _, document := range documents {
		var err error
		a.namespace = document.Object.GetNamespace()
		switch object := document.Object.(type) {
		case *v1alpha1.ActionSet:
			err = a.prepareActionSet(ctx, object, documents, ignoreImages)
		case *v1alpha1.Schedule:
			err = a.prepareSchedule(ctx, object, documents, ignoreImages)
		case *v1alpha1.Module:
			err = a.prepareProtection(ctx, object, documents, ignoreImages)
		case *v1alpha1.Repository:
			err = access.CheckKeys(&object.Spec, a.inCluster())
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: the %s %s cannot run:\n%w", document.File, document.Kind.Kind, document.Object.GetName(), err))
		}
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	for _, dryRun := range []bool{true, false} {
		for _, document := range documents {
			if err := a.storeDocument(ctx, document, dryRun); err != nil {
				return fmt.Errorf("%s: %w", document.File, err)
			}
		}
	}
	return nil
}

// prepareActionSet completes an ActionSet as `belay run` would, and checks a new one against its Blueprints.
func (a *app) prepareActionSet(ctx context.Context, set *v1alpha1.ActionSet, documents []yamlfile.Document, ignoreImages bool) error {
	var stored v1alpha1.ActionSet
	err := a.get(ctx, set.Name, &stored)
	if err == nil {
		set.Spec.Local = cmp.Or(set.Spec.Local, stored.Spec.Local)
		set.Spec.History = cmp.Or(stored.Spec.History, set.Spec.History)
	}
	switch {
	case !errs.Is(err, errs.NotFound):
		return err
	case set.Spec.History != nil:
		return nil
	}
	return a.checkActionSet(ctx, set, documents, ignoreImages)
}

// prepareSchedule completes a Schedule, and checks the ActionSets that it will create.
func (a *app) prepareSchedule(ctx context.Context, schedule *v1alpha1.Schedule, documents []yamlfile.Document, ignoreImages bool) error {
	set := &v1alpha1.ActionSet{ObjectMeta: schedule.ObjectMeta, Spec: v1alpha1.ActionSetSpec{
		Actions: []v1alpha1.Action{schedule.Spec.Action}, Local: schedule.Spec.Local,
	}}
	err := a.checkActionSet(ctx, set, documents, ignoreImages)
	schedule.Spec.Local = set.Spec.Local
	if err == nil && !a.inCluster() && a.home.Endpoint().OnDemand {
		a.infof("The Schedule %s fires only while `belay --local serve` runs.", schedule.Name)
	}
	name := schedule.Spec.Action.Repository
	inDocuments := slices.ContainsFunc(documents, func(d yamlfile.Document) bool { return d.Kind.Kind == "Repository" && d.Object.GetName() == name })
	if name != "" && !inDocuments {
		// Nobody may be watching when its first run fails.
		if err := a.get(ctx, name, &v1alpha1.Repository{}); errs.Is(err, errs.NotFound) {
			a.infof("Warning: the runs of %s will fail for now: %v", schedule.Name, err)
		}
	}
	return err
}

// prepareProtection completes a Module's protection, and checks the backups that it will take.
func (a *app) prepareProtection(ctx context.Context, module *v1alpha1.Module, documents []yamlfile.Document, ignoreImages bool) error {
	protection := module.Spec.Protect
	if protection == nil {
		return nil
	}
	set := &v1alpha1.ActionSet{ObjectMeta: module.ObjectMeta, Spec: v1alpha1.ActionSetSpec{
		Actions: []v1alpha1.Action{protection.Action.Call("backup")}, Local: protection.Local,
	}}
	err := a.checkActionSet(ctx, set, documents, ignoreImages)
	protection.Local = set.Spec.Local
	return err
}

func (a *app) checkActionSet(ctx context.Context, set *v1alpha1.ActionSet, documents []yamlfile.Document, ignoreImages bool) error {
	if !a.inCluster() {
		set.Spec.Local = cmp.Or(set.Spec.Local, caller(false))
		set.Spec.Local.IgnoreImages = set.Spec.Local.IgnoreImages || ignoreImages
	}
	for i := range set.Spec.Actions {
		call := &set.Spec.Actions[i]
		chosen, err := a.blueprintOf(ctx, call)
		for _, document := range documents {
			object, ok := document.Object.(*v1alpha1.Blueprint)
			if ok && call.InlineBlueprint == nil && object.Name == call.Blueprint && object.Namespace == set.Namespace {
				chosen, err = blueprintIn(document), nil
			}
		}
		if errs.Is(err, errs.NotFound) {
			a.infof("Warning: %s waits a moment for its Blueprint, and then fails: %v", set.Name, err)
			continue
		}
		if err == nil {
			err = chosen.check(call, blueprint.SettingOf(&set.Spec, a.inCluster()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *app) storeDocument(ctx context.Context, document yamlfile.Document, dryRun bool) error {
	object, err := document.Unstructured()
	if err != nil {
		return err
	}
	// A file saved from `get -o yaml` has these fields, which belong to the object that it was saved from.
	for _, name := range []string{"resourceVersion", "uid", "creationTimestamp", "generation", "managedFields", "deletionTimestamp", "deletionGracePeriodSeconds"} {
		unstructured.RemoveNestedField(object.Object, "metadata", name)
	}
	before := object.DeepCopy()
	writer := client.WithFieldOwner(a.api, "belay")
	if dryRun {
		writer = client.NewDryRunClient(writer)
	}
	if object.GetName() == "" {
		err = writer.Create(ctx, object)
	} else if err = client.IgnoreNotFound(a.api.Get(ctx, client.ObjectKeyFromObject(object), before)); err == nil {
		err = writer.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.ForceOwnership)
	}
	if err != nil || dryRun {
		return err
	}
	outcome := "configured"
	switch {
	case before.GetUID() == "":
		outcome = "created"
	case sameContent(before, object):
		outcome = "unchanged"
	}
	if set, ok := document.Object.(*v1alpha1.ActionSet); ok && set.Spec.History != nil && outcome == "created" {
		outcome += ", as history"
	}
	a.printf("%s %s", objectName{kind: document.Kind, name: object.GetName()}, outcome)
	return nil
}

// sameContent reports whether two versions of an object are equal, apart from what a controller may have changed meanwhile.
func sameContent(a, b *unstructured.Unstructured) bool {
	for _, object := range []*unstructured.Unstructured{a, b} {
		delete(object.Object, "status")
		object.SetResourceVersion("")
		object.SetManagedFields(nil)
		object.SetFinalizers(nil)
	}
	return equality.Semantic.DeepEqual(a, b)
}
