package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
)

type deleteOptions struct {
	paths                     []string
	all, wait, ignoreNotFound bool
}

func (a *app) newDeleteCommand() *cobra.Command {
	var o deleteOptions
	cmd := &cobra.Command{
		Use:   "delete KIND NAME... | KIND/NAME... | -f FILE",
		Short: "Delete objects",
		Long: `Delete objects. A running ActionSet is stopped, and its deferPhase runs first; its logs go
with it. Deleting an ActionSet or a Repository never removes a backup. A Module is
uninstalled, and keeps its claims unless its claimPolicy is Delete. A Server takes its
server and its own floating IP with it, unless its deletionPolicy keeps them.`,
		Example: `  belay --local delete actionset monday
  belay --local delete actionsets --all
  belay --local delete -f export.yaml`,
		ValidArgsFunction: a.completeObjects,
		RunE: func(cmd *cobra.Command, args []string) error {
			objects, err := a.objectsToDelete(cmd, &o, args)
			if err != nil {
				return err
			}
			// A Server needs its Secret until it is gone.
			var first, secrets []client.Object
			servers := slices.ContainsFunc(objects, func(object client.Object) bool { return kindOf(object).Kind == v1alpha1.KindServer })
			for _, object := range objects {
				if servers && kindOf(object).Kind == "Secret" {
					secrets = append(secrets, object)
				} else {
					first = append(first, object)
				}
			}
			if err := a.deleteAll(cmd.Context(), &o, first); err != nil {
				return err
			}
			return a.deleteAll(cmd.Context(), &o, secrets)
		},
	}
	bindFiles(cmd, &o.paths)
	cmd.Flags().BoolVar(&o.all, "all", false, "delete every object of the kind in the namespace")
	cmd.Flags().BoolVar(&o.wait, "wait", true, "return only when the objects are gone")
	cmd.Flags().BoolVar(&o.ignoreNotFound, "ignore-not-found", false, "pass over objects that do not exist")
	return cmd
}

func (a *app) objectsToDelete(cmd *cobra.Command, o *deleteOptions, args []string) ([]client.Object, error) {
	if (len(args) == 0) == (len(o.paths) == 0) {
		return nil, usagef("name the objects, or else give -f")
	}
	if err := a.resolveMode(); err != nil {
		return nil, err
	}
	var objects []client.Object
	if len(o.paths) > 0 {
		documents, err := a.readDocuments(o.paths)
		if err != nil {
			return nil, err
		}
		for _, document := range documents {
			objects = append(objects, document.Object)
		}
		return objects, a.setNamespaces(cmd.Context(), documents)
	}
	targets, err := parseNames(args)
	if err != nil {
		return nil, err
	}
	for _, named := range targets {
		names := []string{named.name}
		if o.all != (named.name == "") {
			return nil, usagef("give names, or else --all")
		}
		if o.all {
			if names, err = a.listNames(cmd.Context(), named.kind); err != nil {
				return nil, err
			}
		}
		for _, name := range names {
			objects = append(objects, objectName{kind: named.kind, name: name}.object(a.namespace))
		}
	}
	return objects, nil
}

// checkHeldLock refuses a bulk delete of an ActionSet that holds the lock on a half-written target, and warns of a delete by name.
func (a *app) checkHeldLock(object client.Object, bulk bool) error {
	var set v1alpha1.ActionSet
	if content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object); err == nil && kindOf(object).Kind == "ActionSet" {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, &set) // it came from the server
	}
	for _, action := range set.Status.Actions {
		if !action.HalfWritten() || len(set.Status.Gates) == 0 {
			continue
		}
		if bulk {
			return fmt.Errorf("kept actionset/%s, which holds the half-written %s; run `%s` first, or delete it by name", set.Name, action.Target, a.suggestion("release "+set.Name))
		}
		a.infof("Warning: this ends the hold of %s on %s, which may be half written.", set.Name, action.Target)
	}
	return nil
}

// deleteAll deletes objects. It waits for Modules, Stacks and Servers only at the end, since one may have to wait for another to go.
func (a *app) deleteAll(ctx context.Context, o *deleteOptions, objects []client.Object) error {
	var failures []error
	var later []client.Object
	finish := func(object client.Object, err error) {
		if err == nil && o.wait {
			err = a.awaitGone(ctx, object)
		}
		if err == nil {
			a.printf("%s deleted", nameOf(object))
		} else if !o.ignoreNotFound || !errs.Is(err, errs.NotFound) {
			failures = append(failures, err)
		}
	}
	for _, object := range objects {
		a.namespace = object.GetNamespace()
		err := a.get(ctx, object.GetName(), object)
		if err == nil {
			err = a.checkHeldLock(object, o.all)
		}
		if err == nil {
			err = a.deleteObject(ctx, object, false)
		}
		if err == nil && isLongRunning(kindOf(object).Kind) {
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

// deleteObject deletes an object and, if wait is set, waits until it is gone.
func (a *app) deleteObject(ctx context.Context, object client.Object, wait bool) error {
	if err := a.api.Delete(ctx, object); err != nil || !wait {
		return client.IgnoreNotFound(err)
	}
	return a.awaitGone(ctx, object)
}
