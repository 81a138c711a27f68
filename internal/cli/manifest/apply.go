package manifest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/migrate"
	"belay.dev/belay/internal/protect/access"
)

// SkipPastRuns keeps the ActionSets that another operator has run, or is running, from running again.
func SkipPastRuns(ctx context.Context, e *env.Env, documents []yamlfile.Document) ([]yamlfile.Document, error) {
	var cluster client.Reader
	if e.InCluster() {
		cluster = e.API
	}
	return migrate.SkipPastRuns(ctx, cluster, documents, e.Infof)
}

// Apply checks the documents and then stores them. A dry run of all comes first, so that one refused object stores nothing.
func Apply(ctx context.Context, e *env.Env, documents []yamlfile.Document, ignoreImages bool) error {
	slices.SortStableFunc(documents, func(x, y yamlfile.Document) int {
		return slices.Index(scheme.Kinds, x.Kind) - slices.Index(scheme.Kinds, y.Kind)
	})
	var failures []error
	for _, document := range documents {
		var err error
		check := checker{e.InNamespace(document.Object.GetNamespace()), documents, ignoreImages}
		switch object := document.Object.(type) {
		case *v1alpha1.ActionSet:
			err = check.actionSet(ctx, object)
		case *v1alpha1.Restore:
			err = check.restore(ctx, object)
		case *v1alpha1.Schedule:
			err = check.schedule(ctx, object)
		case *v1alpha1.Module:
			if protect := object.Spec.Protect; protect != nil {
				err = check.action(ctx, object.Name, protect.Action.Call("backup"), &protect.Local)
			}
		case *v1alpha1.Repository:
			err = access.CheckKeys(&object.Spec, e.InCluster())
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
			if err := storeDocument(ctx, e, document, dryRun); err != nil {
				return fmt.Errorf("%s: %w", document.File, err)
			}
		}
	}
	return nil
}

// checker completes the objects of one namespace as `belay run` would, and checks their actions against their Blueprints.
type checker struct {
	*env.Env
	// documents are applied together, so a Blueprint or a Repository among them counts as stored.
	documents    []yamlfile.Document
	ignoreImages bool
}

// actionSet checks an ActionSet only if it is new and will run.
func (c checker) actionSet(ctx context.Context, set *v1alpha1.ActionSet) error {
	var stored v1alpha1.ActionSet
	err := c.Get(ctx, set.Name, &stored)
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
	return c.spec(ctx, set.Name, &set.Spec)
}

// restore gives a Restore without a cluster the caller's environment, or keeps the one that it has.
func (c checker) restore(ctx context.Context, object *v1alpha1.Restore) error {
	if c.InCluster() || object.Spec.Local != nil {
		return nil
	}
	var stored v1alpha1.Restore
	if err := c.Get(ctx, object.Name, &stored); err != nil && !errs.Is(err, errs.NotFound) {
		return err
	}
	object.Spec.Local = cmp.Or(stored.Spec.Local, env.Caller(c.ignoreImages))
	return nil
}

func (c checker) schedule(ctx context.Context, schedule *v1alpha1.Schedule) error {
	err := c.action(ctx, schedule.Name, schedule.Spec.Action, &schedule.Spec.Local)
	if err == nil && !c.InCluster() && c.Home.Endpoint().OnDemand {
		c.Infof("The Schedule %s fires only while `belay --local serve` runs.", schedule.Name)
	}
	name := schedule.Spec.Action.Repository
	inDocuments := slices.ContainsFunc(c.documents, func(d yamlfile.Document) bool { return d.Kind.Kind == "Repository" && d.Object.GetName() == name })
	if name != "" && !inDocuments {
		// Nobody may be watching when its first run fails.
		if err := c.Get(ctx, name, &v1alpha1.Repository{}); errs.Is(err, errs.NotFound) {
			c.Infof("Warning: the runs of %s will fail for now: %v", schedule.Name, err)
		}
	}
	return err
}

// action checks the ActionSets that a Schedule or a Module will create for a call, and completes the object's field local.
func (c checker) action(ctx context.Context, name string, call v1alpha1.Action, local **v1alpha1.Caller) error {
	spec := &v1alpha1.ActionSetSpec{Actions: []v1alpha1.Action{call}, Local: *local}
	err := c.spec(ctx, name, spec)
	*local = spec.Local
	return err
}

func (c checker) spec(ctx context.Context, name string, spec *v1alpha1.ActionSetSpec) error {
	if !c.InCluster() {
		spec.Local = cmp.Or(spec.Local, env.Caller(false))
		spec.Local.IgnoreImages = spec.Local.IgnoreImages || c.ignoreImages
	}
	for i := range spec.Actions {
		call := &spec.Actions[i]
		chosen, err := BlueprintOf(ctx, c.Env, call)
		for _, document := range c.documents {
			object, ok := document.Object.(*v1alpha1.Blueprint)
			if ok && call.InlineBlueprint == nil && object.Name == call.Blueprint && object.Namespace == c.Namespace {
				chosen, err = BlueprintIn(document), nil
			}
		}
		if errs.Is(err, errs.NotFound) {
			c.Infof("Warning: %s waits a moment for its Blueprint, and then fails: %v", name, err)
			continue
		}
		if err == nil {
			err = chosen.Check(call, blueprint.SettingOf(spec, c.InCluster()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func storeDocument(ctx context.Context, e *env.Env, document yamlfile.Document, dryRun bool) error {
	object, err := document.Unstructured()
	if err != nil {
		return err
	}
	// A file saved from `get -o yaml` has these fields, which belong to the object that it was saved from.
	for _, name := range []string{
		"resourceVersion", "uid", "creationTimestamp", "generation", "managedFields", "deletionTimestamp",
		"deletionGracePeriodSeconds",
	} {
		unstructured.RemoveNestedField(object.Object, "metadata", name)
	}
	before := object.DeepCopy()
	writer := client.WithFieldOwner(e.API, "belay")
	if dryRun {
		writer = client.NewDryRunClient(writer)
	}
	if object.GetName() == "" {
		err = writer.Create(ctx, object)
	} else if err = client.IgnoreNotFound(e.API.Get(ctx, client.ObjectKeyFromObject(object), before)); err == nil {
		err = writer.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.ForceOwnership)
	}
	if err != nil || dryRun {
		return err
	}
	outcome := "configured"
	switch set, isSet := document.Object.(*v1alpha1.ActionSet); {
	case before.GetUID() == "" && isSet && set.Spec.History != nil:
		outcome = "created, as history"
	case before.GetUID() == "":
		outcome = "created"
	case sameContent(before, object):
		outcome = "unchanged"
	}
	e.Printf("%s %s", cmdline.ObjectName{Kind: document.Kind, Name: object.GetName()}, outcome)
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

// ApplyForRun stores the objects that a run needs. It reports on standard error, and leaves standard output to the run.
func ApplyForRun(ctx context.Context, e *env.Env, documents []yamlfile.Document, ignoreImages bool) error {
	aside := *e
	aside.Out = e.ErrOut
	return Apply(ctx, &aside, documents, ignoreImages)
}

// StoreProfileFile stores a file's Profile and Secrets, and returns NAMESPACE/NAME.
func StoreProfileFile(ctx context.Context, e *env.Env, path string) (string, error) {
	documents, err := ReadValid(e, []string{path})
	if err != nil {
		return "", err
	}
	profiles := OfKind(documents, "Profile")
	if len(profiles) != 1 || profiles[0].Object.GetName() == "" {
		return "", fmt.Errorf("--profile needs a file with one Profile that has a name, and %s is not that; store it with `belay apply -f`, and give a name",
			path)
	}
	for _, document := range documents {
		document.Object.SetNamespace(cmp.Or(document.Object.GetNamespace(), e.Namespace))
	}
	if err := e.Connect(ctx); err != nil {
		return "", err
	}
	name := client.ObjectKeyFromObject(profiles[0].Object).String()
	return name, ApplyForRun(ctx, e, OfKind(documents, "Profile", "Secret"), false)
}
