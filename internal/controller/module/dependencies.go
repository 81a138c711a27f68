package module

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/release"
)

// dependencies is the state of the Modules and Servers that a Module has to wait for.
type dependencies struct {
	// waitingFor describes the first dependency that is not met.
	waitingFor string
	// invalid says why the wait could never end.
	invalid error
	imports []release.Import
}

func (d dependencies) met() bool { return d.waitingFor == "" && d.invalid == nil }

func (d dependencies) importsDigest() string {
	if len(d.imports) == 0 {
		return ""
	}
	return release.Digest(d.imports)
}

// cachedModule returns nil if there is no such Module. The caller must not change the result.
func (c *controller) cachedModule(ctx context.Context, namespace, name string) (*v1alpha1.Module, error) {
	module := &v1alpha1.Module{}
	if err := c.Cache.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, module, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return module, nil
}

func (c *controller) dependents(ctx context.Context, namespace, key string) ([]*v1alpha1.Module, error) {
	var list v1alpha1.ModuleList
	err := c.Cache.List(ctx, &list, client.InNamespace(namespace), client.MatchingFields{dependsOn.Name: key}, client.UnsafeDisableDeepCopy)
	return loop.Sorted(list.Items), err
}

func (c *controller) readDependencies(ctx context.Context, module *v1alpha1.Module) (d dependencies, err error) {
	cycle, err := c.findCycle(ctx, module, []string{module.Name}, map[string]bool{})
	if err != nil {
		return d, err
	}
	if !module.DeletionTimestamp.IsZero() {
		// When Modules are deleted together, a dependent goes first, while the Modules that it needs still run.
		dependents, err := c.dependents(ctx, module.Namespace, module.Name)
		if i := slices.IndexFunc(dependents, func(m *v1alpha1.Module) bool { return !m.DeletionTimestamp.IsZero() }); i >= 0 && cycle == nil {
			d.waitingFor = "waiting for the Module " + dependents[i].Name + ", which depends on it, to go first"
		}
		return d, err
	}
	if cycle != nil {
		d.invalid = errs.New(errs.DependencyCycle, "its dependencies form a cycle: %s; remove one from dependsOn", strings.Join(cycle, " -> "))
		return d, nil
	}
	for _, dependency := range module.Spec.DependsOn {
		if dependency.Kind == v1alpha1.KindServer {
			if err := c.readServer(ctx, module.Namespace, dependency, &d); err != nil {
				return d, err
			}
			continue
		}
		other, err := c.cachedModule(ctx, module.Namespace, dependency.Name)
		switch {
		case err != nil:
			return d, err
		case other == nil:
			d.waitingFor = cmp.Or(d.waitingFor, "waiting for the Module "+dependency.Name+" to be created")
			continue
		case other.Status.ObservedGeneration != other.Generation:
			d.waitingFor = cmp.Or(d.waitingFor, "waiting for the Module "+other.Name+", which is Processing")
		case other.Status.ManifestState != v1alpha1.ManifestReady:
			d.waitingFor = cmp.Or(d.waitingFor, fmt.Sprintf("waiting for the Module %s, which is %s", other.Name, other.Status.ManifestState))
		}
		for _, each := range dependency.Imports {
			d.addImport(other, each)
		}
	}
	return d, nil
}

func (c *controller) readServer(ctx context.Context, namespace string, dependency v1alpha1.Dependency, d *dependencies) error {
	var server v1alpha1.Server
	if err := c.Cache.Get(ctx, client.ObjectKey{Namespace: namespace, Name: dependency.Name}, &server, client.UnsafeDisableDeepCopy); err != nil {
		d.waitingFor = cmp.Or(d.waitingFor, "waiting for the Server "+dependency.Name+" to be created")
		return client.IgnoreNotFound(err)
	}
	state := server.Status.State
	if server.Status.ObservedGeneration != server.Generation {
		state = v1alpha1.ServerProvisioning
	}
	if state != v1alpha1.ServerReady {
		d.waitingFor = cmp.Or(d.waitingFor, fmt.Sprintf("waiting for the Server %s, which is %s", server.Name, state))
	}
	for _, wanted := range dependency.Imports {
		if i := slices.IndexFunc(server.Status.Exports, func(e v1alpha1.ExportedValue) bool { return e.Name == wanted.Export }); i >= 0 {
			d.imports = append(d.imports, release.Import{TargetPath: wanted.TargetPath, Value: server.Status.Exports[i].Value})
		} else if slices.Contains(v1alpha1.ServerExports, wanted.Export) {
			d.waitingFor = cmp.Or(d.waitingFor, fmt.Sprintf("waiting for the Server %s to have a %s", server.Name, wanted.Export))
		} else {
			d.invalid = errs.New(errs.Invalid, "a Server has no export %q; %s", wanted.Export, errs.Suggest(wanted.Export, v1alpha1.ServerExports))
		}
	}
	return nil
}

func (d *dependencies) addImport(from *v1alpha1.Module, wanted v1alpha1.Import) {
	var names []string
	for _, export := range from.Spec.Exports {
		names = append(names, export.Name)
	}
	switch imported, found := release.ImportFrom(from, wanted); {
	case found:
		d.imports = append(d.imports, imported)
	case slices.Contains(names, wanted.Export):
		d.waitingFor = cmp.Or(d.waitingFor, fmt.Sprintf("waiting for the export %s of the Module %s", wanted.Export, from.Name))
	default:
		d.invalid = errs.New(errs.Invalid, "the Module %s has no export %q; %s", from.Name, wanted.Export, errs.Suggest(wanted.Export, names))
	}
}

// findCycle returns a chain of dependencies from the first Module of the path back to that Module, or nil.
func (c *controller) findCycle(ctx context.Context, last *v1alpha1.Module, path []string, visited map[string]bool) ([]string, error) {
	for _, dependency := range last.Spec.DependsOn {
		if dependency.Kind == v1alpha1.KindServer {
			continue
		}
		longer := append(slices.Clip(path), dependency.Name)
		if dependency.Name == path[0] {
			return longer, nil
		}
		if visited[dependency.Name] {
			continue
		}
		visited[dependency.Name] = true
		next, err := c.cachedModule(ctx, last.Namespace, dependency.Name)
		var found []string
		if next != nil {
			found, err = c.findCycle(ctx, next, longer, visited)
		}
		if found != nil || err != nil {
			return found, err
		}
	}
	return nil, nil
}
