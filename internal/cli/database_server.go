package cli

import (
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/dbserver"
)

// serverSettings returns the options together with the environment variables that the submission's commands will get.
func (a *app) serverSettings(work *submission, options map[string]string, hasPods bool) dbserver.Settings {
	local := ptr.Deref(work.set.Spec.Local, v1alpha1.Caller{})
	env := map[string]string{}
	maps.Copy(env, local.Env)
	for name, value := range work.env {
		env[name] = string(value)
	}
	return dbserver.Settings{Options: options, Env: env, HasPods: hasPods, Local: !a.inCluster(), Dir: local.WorkingDir}
}

// givenServers returns, for each database Blueprint, what the user has said about its server, if anything.
func (a *app) givenServers(work *submission, options map[string]string) map[string]dbserver.Address {
	servers := map[string]dbserver.Address{}
	for name, engine := range dbserver.Engines {
		// Settings that are not valid are reported once it is known which Blueprint runs.
		if given, _ := engine.Given(a.serverSettings(work, options, a.inCluster())); given != (dbserver.Address{}) {
			servers[name] = given
		}
	}
	return servers
}

// withRecordedServer completes an earlier run's options with the host and port that it got from variables.
// A workload's own address is left out, so that it is looked up afresh.
func withRecordedServer(options map[string]string, blueprint, server string) map[string]string {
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
	return merged(missing, options)
}

// dropOverriddenServer removes the options that a call has inherited where the user names a host or a port now.
// They would otherwise outrank the user's variables, and an inherited host would outrank the user's pod.
func (a *app) dropOverriddenServer(work *submission, flags *callFlags, chosen *chosenBlueprint, call *v1alpha1.Action) error {
	engine, isDatabase := dbserver.Engines[chosen.name]
	if !isDatabase || !chosen.builtin || call.Drill {
		return nil
	}
	others := maps.Clone(call.Options)
	maps.DeleteFunc(others, func(name, _ string) bool { return dbserver.IsOption(name) })
	given, err := engine.Given(a.serverSettings(work, merged(others, flags.options), a.workloadOf(call) != ""))
	if given.Host != "" {
		call.Options = withoutServerOptions(call.Options)
	}
	if given.Port != "" {
		delete(call.Options, dbserver.OptionPort)
	}
	return err
}

// workloadOf returns the call's object as KIND/NAME, if that has pods.
func (a *app) workloadOf(call *v1alpha1.Action) string {
	if a.inCluster() && workload.Is(call.Object.KnownKind()) {
		return call.Source()
	}
	return ""
}

// lastServer returns the database server that the submission's last action writes to, as the operator will resolve it.
// It returns "" for any other action.
func (a *app) lastServer(work *submission, chosen *chosenBlueprint) string {
	engine, isDatabase := dbserver.Engines[chosen.name]
	if !isDatabase || !chosen.builtin {
		return ""
	}
	call := &work.set.Spec.Actions[len(work.set.Spec.Actions)-1]
	given, _ := engine.Given(a.serverSettings(work, call.Options, a.workloadOf(call) != "")) // the operator refuses what is not valid
	return engine.Complete(given, a.workloadOf(call)).String()
}

// serverToOverwrite describes a server for the prompt and the dry run. A script gets no refusal
// from the CLI, because only the worker can see whether the server holds any data.
func (a *app) serverToOverwrite(o *restoreOptions, server string) string {
	if !o.dryRun && !a.interactive() {
		return ""
	}
	return "the server " + server
}

// describeServer returns the cell of the column SERVER.
func describeServer(b listedBackup) string {
	if b.ServerAssumed {
		return b.Server + " (assumed)"
	}
	return b.Server
}

// warnOfOtherServer says which server latest stands for, where another has a newer backup.
func (a *app) warnOfOtherServer(chosen backup.Backup, catalogue backup.Catalogue) {
	if slices.ContainsFunc(catalogue.Backups, func(b backup.Backup) bool {
		return b.Host == chosen.Host && b.Source == chosen.Source && !b.SameSource(chosen) && b.StartTime.After(chosen.StartTime)
	}) {
		a.infof("latest is the newest backup of the server %s. Another server has a newer one, which `belay backups` lists.", chosen.Server)
	}
}
