package plan

import (
	"context"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/storage/dbserver"
	"belay.dev/belay/internal/worker"
)

// This file ties an action of a built-in database Blueprint to one server. The server is
// fixed when the set is planned. The locks, the choice of a backup, the worker and the record all go by it.

// ownPods ends the target of an action whose server runs in the pods of its object.
const ownPods = "pods"

// serverOf returns the server for a call of a built-in Blueprint, or nothing if the call talks to none.
func (r *Run) serverOf(call *v1alpha1.Action, secretEnv map[string][]byte) (string, error) {
	engine, isDatabase := dbserver.Engines[call.Blueprint]
	if !isDatabase || call.Name == v1alpha1.ActionVerify {
		return "", nil
	}
	env := map[string]string{}
	if local := r.Set.Spec.Local; local != nil && !r.Cluster {
		maps.Copy(env, local.Env)
	}
	for name, value := range secretEnv {
		env[name] = string(value)
	}
	given, err := engine.Given(r.serverSettings(call, env))
	return engine.Complete(given, r.workloadOf(call)).String(), err
}

func (r *Run) serverSettings(call *v1alpha1.Action, env map[string]string) dbserver.Settings {
	caller := ptr.Deref(r.Set.Spec.Local, v1alpha1.Caller{})
	return dbserver.Settings{Options: call.Options, Env: env, HasPods: r.workloadOf(call) != "", Local: !r.Cluster, Dir: caller.WorkingDir}
}

// workloadOf returns the call's object as KIND/NAME, if that has pods.
func (r *Run) workloadOf(call *v1alpha1.Action) string {
	if r.Cluster && workload.Is(call.Object.KnownKind()) {
		return call.Source()
	}
	return ""
}

// canonicalServer is the action's server in the spelling that is used for comparing.
func (a Action) canonicalServer() dbserver.Address {
	return dbserver.Parse(a.Server).Canonical(a.host(""))
}

// wantedServers has `latest` prefer the backups of the server that the action restores into.
// A drill has no such server, and prefers the one that a backup with its options and variables would be of.
func (a Action) wantedServers(env map[string]string) map[string]dbserver.Address {
	engine, isDatabase := dbserver.Engines[a.Blueprint]
	if !isDatabase {
		return nil
	}
	given, _ := engine.Given(a.serverSettings(a.Spec, env)) // settings that are not valid say nothing
	return map[string]dbserver.Address{a.Blueprint: engine.Complete(given, a.workloadOf(a.Spec))}
}

// UsePlannedServer makes the worker connect to the server in status. The job has the user's variables, and not yet the application's.
func (a Action) UsePlannedServer(spec *worker.Spec) error {
	if a.Server == "" {
		return nil
	}
	engine, planned := dbserver.Engines[a.Blueprint], dbserver.Parse(a.Server)
	given, err := engine.Given(a.serverSettings(a.Spec, spec.Env))
	if err != nil {
		return err
	}
	if !engine.Complete(given, a.workloadOf(a.Spec)).Matches(planned) {
		return errs.New(errs.Invalid, "the run began for the server %s, and its variables name another now; check them, then start a new run", a.Server)
	}
	spec.Env["OPT_PORT"] = planned.Port
	// The scripts take OPT_HOST for a host that the user has named, so a default does not go there.
	namedByVariable := given.Host != "" && !given.IsWorkload() && spec.Env["OPT_HOST"] == ""
	// Beside a hostaddr, PGHOST is the name in the server's certificate, which has to stay.
	namesCertificate := spec.Env["PGHOST"] != "" && spec.Env["PGHOSTADDR"] != "" && a.Blueprint == "postgres"
	if namedByVariable && !namesCertificate {
		spec.Env["OPT_HOST"] = given.Host
	}
	return nil
}

// LacksWorkloadPort reports whether the server's port has yet to be taken from the workload, whose pods may not exist before a phase is due.
func (a Action) LacksWorkloadPort() bool {
	server := dbserver.Parse(a.Server)
	return server.Host != "" && server.Port == ""
}

// SetWorkloadPort completes the server from the variables of a phase's job.
func (a Action) SetWorkloadPort(env map[string]string) {
	server := dbserver.Parse(a.Server)
	server.Port = dbserver.Engines[a.Blueprint].WorkloadPort(a.Spec.Options, env)
	a.Server = server.String()
}

// gatherOwnServers finds the actions whose server runs in the pods of their object, also where a host names it.
func (d *Dependencies) gatherOwnServers(ctx context.Context) (err error) {
	for _, a := range d.run.Actions() {
		inventory := d.inventories[a.host("")]
		if a.Server == "" || a.workloadOf(a.Spec) == "" || inventory == nil {
			continue
		}
		if d.ownServers[a.Index], err = a.serverRunsInObject(ctx, inventory); err != nil {
			return err
		}
	}
	return nil
}

// serverRunsInObject reports whether the server runs in the pods of the action's object. In doubt it says yes, so that the workload is locked.
func (a Action) serverRunsInObject(ctx context.Context, inventory *workload.Inventory) (bool, error) {
	server, object := a.canonicalServer(), inventory.Find(a.Spec.Object)
	if server.IsWorkload() || object == nil {
		return true, nil
	}
	for _, host := range server.Hosts() {
		if slices.ContainsFunc(inventory.PodsOf(object), func(pod corev1.Pod) bool { return pod.Status.PodIP == host }) {
			return true, nil
		}
	}
	var services corev1.ServiceList
	if err := a.API.List(ctx, &services, client.InNamespace(a.host(""))); errs.IsPermanent(err) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	return slices.ContainsFunc(services.Items, func(service corev1.Service) bool {
		selector := labels.SelectorFromSet(service.Spec.Selector)
		selects := slices.ContainsFunc(inventory.PodsOf(object), func(pod corev1.Pod) bool { return selector.Matches(labels.Set(pod.Labels)) })
		return selects && len(service.Spec.Selector) > 0 && slices.ContainsFunc(server.Hosts(), func(host string) bool { return namesService(host, &service) })
	}), nil
}

// namesService reports whether a canonical host is the Service, or one pod behind it.
func namesService(host string, service *corev1.Service) bool {
	return host == service.Spec.ClusterIP || strings.HasSuffix(host, "."+service.Name) ||
		strings.HasSuffix("."+host, "."+service.Name+"."+service.Namespace+".svc")
}

// narrowToServer puts each server below the action's target, like a file in a directory. So two servers do not exclude
// each other, and a lock on the whole target, such as a restore of its volumes has, excludes them all.
func (a Action) narrowToServer(target string, pvcs []string, ownServer bool) (string, []string) {
	switch {
	case a.Server == "":
		return target, pvcs
	case ownServer || dbserver.Parse(a.Server).IsWorkload():
		return path.Join(target, ownPods), pvcs
	}
	server := dbserver.Engines[a.Blueprint].Complete(a.canonicalServer(), "")
	return path.Join(target, scopeName(server.Hosts()[0], server.Port)), nil
}

// serverScopes returns the scopes that lock a server outside the action's object against runs with another object, or with none.
// They take the port from the target, because a scope must not change when SetWorkloadPort completes the server.
func (a Action) serverScopes() (scopes []string) {
	if a.Server == "" || a.Target == "" || path.Base(a.Target) == ownPods {
		return nil
	}
	for _, host := range a.canonicalServer().Hosts() {
		name := scopeName(host, dbserver.Parse(path.Base(a.Target)).Port)
		if scope := path.Join(a.host(""), "blueprint", a.Blueprint, name); scope != a.Target {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}

// scopeName is HOST:PORT as one element of a path.
func scopeName(host, port string) string {
	return dbserver.Address{Host: url.PathEscape(host), Port: port}.String()
}

// repairableScopes returns the scopes on which a failed attempt at the same restore may have left a lock.
// A restore that failed before runs named their server has left a lock on the whole target.
func (a Action) repairableScopes() []string {
	if a.Server == "" {
		return a.scopes()
	}
	return append(a.scopes(), path.Dir(a.Target))
}
