package resources

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
)

type deleteOptions struct {
	paths                     []string
	all, wait, ignoreNotFound bool
}

// NewDeleteCommand returns `belay delete`.
func NewDeleteCommand(e *env.Env) *cobra.Command {
	var o deleteOptions
	cmd := &cobra.Command{
		Use:   "delete KIND NAME... | KIND/NAME... | -f FILE",
		Short: "Delete objects",
		Long: `Delete objects. A running ActionSet is stopped, and its deferPhase runs first; its logs go
with it. Deleting an ActionSet or a Repository never removes a backup. A Module is
uninstalled, and keeps its PVCs unless its claimPolicy is Delete. A Server takes its
server and its own floating IP with it, unless its deletionPolicy keeps them.`,
		Example: `  belay --local delete actionset monday
  belay --local delete actionsets --all
  belay --local delete -f export.yaml`,
		ValidArgsFunction: e.CompleteObjects,
		RunE: func(cmd *cobra.Command, args []string) error {
			objects, err := objectsToDelete(e, cmd, &o, args)
			if err != nil {
				return err
			}
			// A Server needs its Secret until it is gone.
			var first, secrets []client.Object
			servers := slices.ContainsFunc(objects, func(object client.Object) bool { return cmdline.KindOf(object).Kind == v1alpha1.KindServer })
			for _, object := range objects {
				if servers && cmdline.KindOf(object).Kind == "Secret" {
					secrets = append(secrets, object)
				} else {
					first = append(first, object)
				}
			}
			if err := deleteAll(cmd.Context(), e, &o, first); err != nil {
				return err
			}
			return deleteAll(cmd.Context(), e, &o, secrets)
		},
	}
	cmdline.BindFiles(cmd, &o.paths)
	cmd.Flags().BoolVar(&o.all, "all", false, "delete every object of the kind in the namespace")
	cmd.Flags().BoolVar(&o.wait, "wait", true, "return only when the objects are gone")
	cmd.Flags().BoolVar(&o.ignoreNotFound, "ignore-not-found", false, "pass over objects that do not exist")
	return cmd
}

func objectsToDelete(e *env.Env, cmd *cobra.Command, o *deleteOptions, args []string) ([]client.Object, error) {
	if (len(args) == 0) == (len(o.paths) == 0) {
		return nil, cmdline.Usagef("name the objects, or else give -f")
	}
	if err := e.ResolveMode(); err != nil {
		return nil, err
	}
	var objects []client.Object
	if len(o.paths) > 0 {
		documents, err := manifest.Read(e, o.paths)
		if err != nil {
			return nil, err
		}
		for _, document := range documents {
			objects = append(objects, document.Object)
		}
		return objects, manifest.SetNamespaces(cmd.Context(), e, documents)
	}
	targets, err := cmdline.ParseNames(args)
	if err != nil {
		return nil, err
	}
	if err := checkKinds(e, targets); err != nil {
		return nil, err
	}
	for _, named := range targets {
		names := []string{named.Name}
		if o.all != (named.Name == "") {
			return nil, cmdline.Usagef("give names, or else --all")
		}
		if o.all {
			if names, err = e.ListNames(cmd.Context(), named.Kind); err != nil {
				return nil, err
			}
		}
		for _, name := range names {
			objects = append(objects, cmdline.ObjectName{Kind: named.Kind, Name: name}.Object(e.Namespace))
		}
	}
	return objects, nil
}

// releaseHeldTargets refuses a bulk delete of a restore that holds a half-written target. A delete by name releases that, with a warning.
func releaseHeldTargets(ctx context.Context, e *env.Env, object client.Object, bulk bool) error {
	var sets v1alpha1.ActionSetList
	switch cmdline.KindOf(object).Kind {
	case "ActionSet":
		sets.Items = make([]v1alpha1.ActionSet, 1)
		if e.Get(ctx, object.GetName(), &sets.Items[0]) != nil {
			return nil //nolint:nilerr // An ActionSet that cannot be read is deleted all the same.
		}
	case v1alpha1.KindRestore:
		if err := e.API.List(ctx, &sets, client.InNamespace(e.Namespace), client.MatchingLabels{v1alpha1.LabelRestore: object.GetName()}); err != nil {
			return err
		}
	}
	for _, set := range sets.Items {
		if !set.HoldsTarget() {
			continue
		}
		held := slices.IndexFunc(set.Status.Actions, func(action v1alpha1.ActionStatus) bool { return action.HalfWritten() })
		target := set.Status.Actions[held].Target
		if bulk {
			return fmt.Errorf("kept %s, which holds the half-written %s; run `%s` first, or delete it by name", cmdline.NameOf(object),
				target, e.Suggestion("release "+set.Name))
		}
		e.Infof("Warning: this ends the hold of %s on %s, which may be half written.", set.Name, target)
		if err := e.Annotate(ctx, &set, v1alpha1.AnnotationOperation, v1alpha1.OperationRelease); err != nil {
			return err
		}
	}
	return nil
}

// deleteAll deletes objects. It waits for Modules, Stacks and Servers only at the end, since one may have to wait for another to go.
func deleteAll(ctx context.Context, e *env.Env, o *deleteOptions, objects []client.Object) error {
	var failures []error
	var later []client.Object
	finish := func(object client.Object, err error) {
		if err == nil && o.wait {
			err = await.Gone(ctx, e, object)
		}
		if err == nil {
			e.Printf("%s deleted", cmdline.NameOf(object))
		} else if !o.ignoreNotFound || !errs.Is(err, errs.NotFound) {
			failures = append(failures, err)
		}
	}
	for _, object := range objects {
		e.Namespace = object.GetNamespace()
		err := getObject(ctx, e, object)
		if err == nil {
			err = releaseHeldTargets(ctx, e, object, o.all)
		}
		if err == nil {
			err = await.Delete(ctx, e, object, false)
		}
		if err == nil && await.IsLongRunning(cmdline.KindOf(object).Kind) {
			later = append(later, object)
		} else {
			finish(object, err)
		}
	}
	for _, object := range later {
		finish(object, nil)
	}
	return errors.Join(failures...)
}
