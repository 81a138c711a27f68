package actionset

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

const (
	// dependencyGrace lets objects that are applied together arrive in any order.
	dependencyGrace = 15 * time.Second
	dependencyPoll  = 500 * time.Millisecond
)

// dependencies are the objects that a set needs before pickup.
type dependencies struct {
	// missing describes a dependency that does not exist, and forbidden says why the set may not use one.
	missing      string
	forbidden    error
	blueprints   blueprintCopies
	repositories map[string]*v1alpha1.Repository
	// members holds, by its index in the spec, what a call for a whole namespace covers.
	members map[int][]volume.Member
	// inventories holds the namespaces of the targets that are workloads.
	inventories map[string]*workload.Inventory
	// env holds the variables of spec.local.envSecret, until the set is planned.
	env map[string][]byte
	// ownServers holds, by their index in status, the actions whose database server runs in the pods of their object.
	ownServers map[int]bool
}

func (c controller) gatherDependencies(ctx context.Context, f *facts) error {
	if len(f.status.Gates) > 0 {
		return nil
	}
	d := &f.dependencies
	*d = dependencies{
		blueprints: blueprintCopies{}, repositories: map[string]*v1alpha1.Repository{}, members: map[int][]volume.Member{},
		inventories: map[string]*workload.Inventory{},
	}
	var failed error
	need := func(what string, err error) bool {
		switch {
		case errs.Is(err, errs.Forbidden):
			d.forbidden = cmp.Or(d.forbidden, err)
		case errs.IsPermanent(err):
			d.missing = what
		case err != nil:
			failed = err
		}
		return err == nil
	}
	if f.cluster && f.unplanned() && !need("", f.checkEnabled(ctx)) {
		return failed
	}
	for i := range f.set.Spec.Actions {
		if name := f.set.Spec.Actions[i].Repository; name != "" && d.repositories[name] == nil {
			repository := new(v1alpha1.Repository)
			err := fetch(ctx, c.Client, "Repository", keyOf(f.set, v1alpha1.ObjectReference{Name: name}), repository)
			if need(fmt.Sprintf("the Repository %q", name), err) {
				d.repositories[name] = repository
			}
		}
		if f.unplanned() {
			c.gatherInputs(ctx, f, i, need)
		}
	}
	if local := f.set.Spec.Local; f.unplanned() && local != nil && local.EnvSecret != "" {
		secret, err := f.secret(ctx, v1alpha1.ObjectReference{Name: local.EnvSecret})
		need(fmt.Sprintf("the Secret %q", local.EnvSecret), err)
		d.env = secret.Data
	}
	for _, a := range f.actions() {
		namespace := a.host("")
		locksPVCs := f.cluster && a.call.Repository != "" && !a.call.Drill && (workload.Is(a.Object.KnownKind()) || a.call.Restores())
		if locksPVCs && d.inventories[namespace] == nil && !f.repositoryUnopened() {
			var err error
			d.inventories[namespace], err = workload.Survey(ctx, f.api, namespace)
			need("the namespace "+namespace, err)
		}
	}
	return cmp.Or(failed, f.gatherOwnServers(ctx))
}

// checkEnabled fails if the namespace was not enabled. It tries to read a ConfigMap, a right that every worker needs.
func (f *facts) checkEnabled(ctx context.Context) error {
	return client.IgnoreNotFound(f.api.Get(ctx, client.ObjectKey{Namespace: f.set.Namespace, Name: "belay"}, &corev1.ConfigMap{}))
}

// gatherInputs checks that the objects which one call names exist.
func (c controller) gatherInputs(ctx context.Context, f *facts, index int, need func(what string, err error) bool) {
	call := &f.set.Spec.Actions[index]
	for _, name := range slices.Sorted(maps.Keys(call.Secrets)) {
		_, err := f.secret(ctx, call.Secrets[name])
		need(fmt.Sprintf("the Secret %q", call.Secrets[name].Name), err)
	}
	for _, name := range slices.Sorted(maps.Keys(call.ConfigMaps)) {
		ref := call.ConfigMaps[name]
		need(fmt.Sprintf("the ConfigMap %q", ref.Name), fetch(ctx, f.api, "ConfigMap", keyOf(f.set, ref), &corev1.ConfigMap{}))
	}
	if call.Profile != nil {
		if _, err := f.profile(ctx, *call.Profile); errs.Is(err, errs.Invalid) || errs.Is(err, errs.MissingKey) {
			f.dependencies.forbidden = err
		} else {
			need(fmt.Sprintf("the Profile %q, or its Secret,", call.Profile.Name), err)
		}
	}
	if call.InlineBlueprint == nil && need("", c.findBlueprint(ctx, f, call.Blueprint)) && f.dependencies.blueprints[call.Blueprint].Actions == nil {
		f.dependencies.missing = fmt.Sprintf("the Blueprint %q", call.Blueprint)
	}
	switch {
	case !f.cluster || call.Object == nil || call.Object.Kind == v1alpha1.KindPath || call.Restores() || call.Drill:
		// A restore may be what brings its target back.
	case coversNamespace(call):
		need(call.Source(), c.gatherMembers(ctx, f, index))
	default:
		_, err := workload.Fetch(ctx, f.api, call.Object, f.set.Namespace)
		need(call.Source(), err)
	}
}

func (c controller) findBlueprint(ctx context.Context, f *facts, name string) error {
	if _, done := f.dependencies.blueprints[name]; done {
		return nil
	}
	actions, builtin, err := blueprint.Find(ctx, c.Client, f.set.Namespace, name)
	f.dependencies.blueprints[name] = definition{Actions: actions, Builtin: builtin}
	return err
}

func keyOf(set *v1alpha1.ActionSet, ref v1alpha1.ObjectReference) client.ObjectKey {
	return client.ObjectKey{Namespace: cmp.Or(ref.Namespace, set.Namespace), Name: ref.Name}
}

func (f *facts) lacksDependency() bool { return f.dependencies.missing != "" }

// unopened names a repository that has not answered since the set was queued.
// Each run asks afresh, so that it stops nothing for a backup that cannot be stored.
func (f *facts) unopened() string {
	for _, name := range slices.Sorted(maps.Keys(f.dependencies.repositories)) {
		if repository := f.dependencies.repositories[name]; !loop.Access(repository).SettledSince(f.queuedAt()) && !f.canSkipOpen(repository) {
			return name
		}
	}
	return ""
}

// canSkipOpen reports whether the run may start without opening the repository first. Standalone, its caller may just have done so.
// In a cluster, skipping saves a pod wherever the first worker of each action finds a broken repository just as early.
func (f *facts) canSkipOpen(repository *v1alpha1.Repository) bool {
	if !f.cluster {
		return loop.OpenedByCaller(f.set, f.queuedAt(), repository)
	}
	return loop.RepositoryReady(repository) &&
		!slices.ContainsFunc(f.actions(), func(a action) bool {
			return a.Verify == nil && (len(a.Phases) > 1 || a.DeferPhase != nil || a.ReadBack != nil)
		})
}

func (f *facts) repositoryUnopened() bool { return f.unopened() != "" }

func awaitDependency(_ context.Context, f *facts) (rules.Outcome, error) {
	return rules.Wait("WaitingForDependency", "waiting for "+f.dependencies.missing+" to be created", f.pickupBudget().Cap(f.now.Add(dependencyPoll)))
}

func awaitRepository(_ context.Context, f *facts) (rules.Outcome, error) {
	repository := f.dependencies.repositories[f.unopened()]
	reason, message := "WaitingForRepository", "opening the repository "+repository.Spec.URL
	if waiting := repository.Status.Access.Waiting; waiting != nil {
		reason, message = waiting.Reason, message+": "+waiting.Message
	}
	return rules.Wait(reason, message, f.pickupBudget().Cap(f.now.Add(dependencyPoll)))
}
