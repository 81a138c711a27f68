package submit

import (
	"maps"

	"k8s.io/utils/ptr"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/storage/dbserver"
)

// engineOf returns the engine of a built-in database Blueprint, and false for any other Blueprint.
func engineOf(chosen *manifest.Blueprint) (dbserver.Engine, bool) {
	engine, known := dbserver.Engines[chosen.Name]
	return engine, known && chosen.Builtin
}

// serverSettings returns the options together with the environment variables that the submission's commands will get.
func serverSettings(e *env.Env, work *Submission, options map[string]string, hasPods bool) dbserver.Settings {
	local := ptr.Deref(work.Set.Spec.Local, v1alpha1.Caller{})
	variables := map[string]string{}
	maps.Copy(variables, local.Env)
	for name, value := range work.Env {
		variables[name] = string(value)
	}
	return dbserver.Settings{Options: options, Env: variables, HasPods: hasPods, Local: !e.InCluster(), Dir: local.WorkingDir}
}

// GivenServers returns, for each database Blueprint, what the user has said about its server, if anything.
func GivenServers(e *env.Env, work *Submission, options map[string]string) map[string]dbserver.Address {
	servers := map[string]dbserver.Address{}
	for name, engine := range dbserver.Engines {
		// Settings that are not valid are reported once it is known which Blueprint runs.
		if given, _ := engine.Given(serverSettings(e, work, options, e.InCluster())); given != (dbserver.Address{}) {
			servers[name] = given
		}
	}
	return servers
}

// WithRecordedServer completes an earlier run's options with the host and port that it got from variables.
// A workload's own address is left out, so that it is looked up afresh.
func WithRecordedServer(options map[string]string, blueprint, server string) map[string]string {
	recorded := dbserver.Parse(server)
	if server == "" || recorded.IsWorkload() {
		return options
	}
	usual := dbserver.Engines[blueprint].Complete(dbserver.Address{}, "")
	missing := map[string]string{}
	if recorded.Host != usual.Host {
		missing[dbserver.OptionHost] = recorded.Host
	}
	if recorded.Port != usual.Port && recorded.Port != "" {
		missing[dbserver.OptionPort] = recorded.Port
	}
	return cmdline.Merged(missing, options)
}

// dropOverriddenServer removes the options that a call has inherited where the user names a host or a port now.
// They would otherwise outrank the user's variables, and an inherited host would outrank the user's pod.
func dropOverriddenServer(e *env.Env, work *Submission, flags *CallFlags, chosen *manifest.Blueprint, call *v1alpha1.Action) error {
	engine, isDatabase := engineOf(chosen)
	if !isDatabase || call.Drill {
		return nil
	}
	others := maps.Clone(call.Options)
	maps.DeleteFunc(others, func(name, _ string) bool { return dbserver.IsOption(name) })
	given, err := engine.Given(serverSettings(e, work, cmdline.Merged(others, flags.Options), workloadOf(e, call) != ""))
	if given.Host != "" {
		call.Options = WithoutServerOptions(call.Options)
	}
	if given.Port != "" {
		delete(call.Options, dbserver.OptionPort)
	}
	return err
}

// workloadOf returns the call's object as KIND/NAME, if that has pods.
func workloadOf(e *env.Env, call *v1alpha1.Action) string {
	if e.InCluster() && workload.Is(call.Object.KnownKind()) {
		return call.Source()
	}
	return ""
}

// LastServer returns the database server that the submission's last action writes to, as the operator will resolve it.
// It returns "" for any other action.
func LastServer(e *env.Env, work *Submission, chosen *manifest.Blueprint) string {
	engine, isDatabase := engineOf(chosen)
	if !isDatabase {
		return ""
	}
	call := &work.Set.Spec.Actions[len(work.Set.Spec.Actions)-1]
	given, _ := engine.Given(serverSettings(e, work, call.Options, workloadOf(e, call) != "")) // the operator refuses what is not valid
	return engine.Complete(given, workloadOf(e, call)).String()
}

// WithoutServerOptions returns the options without those that name the server which was backed up.
// A restore to another target must not write to that server.
func WithoutServerOptions(options map[string]string) map[string]string {
	options = maps.Clone(options)
	delete(options, "host")
	delete(options, "pod")
	return options
}
