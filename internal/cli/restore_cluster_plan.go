package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/dbserver"
)

// planMembers adds a call for each member to the submission, and returns the plan.
func (a *app) planMembers(ctx context.Context, o *restoreOptions, work *submission, members []member, query backup.Query, to destination) (plan restorePlan, err error) {
	inventory, err := workload.Survey(ctx, a.api, a.namespace)
	if err != nil {
		inventory = nil // The user may not list the namespace, so anything may be there.
	}
	if len(members) > 1 {
		// Restoring one workload may require stopping the users of another's PVC.
		work.set.Spec.Execution = v1alpha1.ExecutionSequential
	}
	var blueprints, overwrites []string
	unused := maps.Clone(o.call.options)
	for _, each := range members {
		call, chosen, err := a.restoreCall(ctx, o, each, query, to, bringsObjects(members))
		if err != nil {
			return plan, err
		}
		if len(members) > 1 && chosen.name == v1alpha1.BlueprintVolumes {
			// The workload may not be ready before a later action has restored its database.
			call.Options = merged(call.Options, map[string]string{"waitForReady": "false"})
		}
		call.Options = merged(call.Options, each.options)
		flags := o.call
		if len(members) > 1 {
			flags.options = blueprint.Accepted(chosen.actions[call.Name], flags.options)
		}
		if err := a.addCall(ctx, work, &flags, chosen, call); err != nil {
			return plan, err
		}
		maps.DeleteFunc(unused, func(key, _ string) bool { _, used := flags.options[key]; return used })
		server := a.lastServer(work, chosen)
		if server == "" {
			overwrites = append(overwrites, a.dataToOverwrite(inventory, each.from, &call, chosen.name)...)
		} else {
			plan.Servers = append(plan.Servers, server)
			if !yetToBeMade(inventory, &call, server) {
				overwrites = append(overwrites, a.serverToOverwrite(o, server))
			}
		}
		if len(members) == 1 {
			plan.Options = work.set.Spec.Actions[len(work.set.Spec.Actions)-1].Options
		}
		blueprints = append(blueprints, chosen.name)
	}
	if err := refuseUnused(unused); err != nil {
		return plan, err
	}
	overwrites = slices.DeleteFunc(overwrites, func(name string) bool { return name == "" })
	if len(overwrites) > 0 {
		plan.Overwrites = strings.Join(overwrites, ", ") + " in the namespace " + a.namespace
	}
	slices.Sort(blueprints)
	plan.Blueprint = strings.Join(slices.Compact(blueprints), ", ")
	return plan, nil
}

func (a *app) restoreCall(ctx context.Context, o *restoreOptions, each member, query backup.Query, to destination, withObjects bool) (v1alpha1.Action, *chosenBlueprint, error) {
	from := each.from
	call := v1alpha1.Action{Name: "restore", Repository: pendingRepository, Backup: from.ID, Restore: o.restore.DeepCopy()}
	source := from.Source
	pvcs := pvcsIn(from)
	if strings.HasPrefix(query.Source, "pvc/") {
		source = query.Source
	} else if strings.HasPrefix(source, "/") && len(pvcs) == 1 {
		source = "pvc/" + pvcs[0]
	}
	call.Object = a.sourceObject(source)
	name := o.call.blueprint
	if to.object.KnownKind() == v1alpha1.KindClaim {
		call.Restore.To = to.object.String()
		name = cmp.Or(name, v1alpha1.BlueprintVolumes)
	} else if to.object != nil {
		call.Object = to.object
	}
	if name == "" && (from.Blueprint == "" || from.Blueprint == blueprint.Files) {
		name = v1alpha1.BlueprintVolumes
	}
	chosen, err := a.blueprintFor(ctx, name, from, each.record, &call)
	if err == nil && chosen == nil {
		err = errs.New(errs.NoMatch, "the Blueprint %s has no restore action; name one that has with --blueprint, or write the data into a claim with --to pvc/NAME", from.Blueprint)
	}
	if err != nil {
		return call, nil, err
	}
	if to.object != nil || from.Host != a.namespace {
		call.Options = withoutServerOptions(call.Options)
	}
	if withObjects { // The objects include the target, and all that an option could name.
		return call, chosen, nil
	}
	if from.Host != a.namespace {
		// Another namespace's record must not choose what runs here, or with which Secret.
		delete(call.Options, "image")
		delete(call.Options, "secret")
	}
	if chosen.name != v1alpha1.BlueprintVolumes && blueprint.Builtin(chosen.name) != nil {
		return call, chosen, a.checkExists(ctx, call.Object)
	}
	streams := len(from.Parts) - len(pvcs)
	if chosen.name == v1alpha1.BlueprintVolumes && call.Restore.To == "" && streams > 0 && len(pvcs) > 0 {
		a.infof("The backup %s also holds a command's output, which stays there; --to pvc/NAME --option streams=true gets it out.", from.ID)
	}
	return call, chosen, nil
}

// withoutServerOptions returns the options without those that name the server which was backed up.
// A restore to another target must not write to that server.
func withoutServerOptions(options map[string]string) map[string]string {
	options = maps.Clone(options)
	delete(options, "host")
	delete(options, "pod")
	return options
}

// yetToBeMade reports whether a database server does not exist, and will find no data when the restore has made it.
func yetToBeMade(inventory *workload.Inventory, call *v1alpha1.Action, server string) bool {
	return inventory != nil && len(inventory.Claims) == 0 && inventory.Find(call.Object) == nil && dbserver.Parse(server).IsWorkload()
}

// dataToOverwrite describes the data for which a restore needs consent. The worker refuses any other PVC that is not empty.
func (a *app) dataToOverwrite(inventory *workload.Inventory, from backup.Backup, call *v1alpha1.Action, name string) []string {
	switch {
	case name == blueprint.Objects:
		return nil
	case inventory == nil || name != v1alpha1.BlueprintVolumes:
		return []string{cmp.Or(call.Restore.To, call.Source())}
	}
	pvcs := pvcsIn(from)
	to, named := v1alpha1.ParseReference(call.Restore.To)
	switch w := inventory.Find(call.Object); {
	case named:
		pvcs = []string{to.Name}
	case call.Object.KnownKind() == v1alpha1.KindClaim:
		pvcs = []string{call.Object.Name}
	case w != nil && (call.Source() != from.Source || len(pvcs) == 1 && !w.Uses(pvcs[0])):
		pvcs = inventory.ClaimsOf(w)
	}
	var described []string
	for _, name := range pvcs {
		var users []string
		for _, w := range inventory.Users(name) {
			users = append(users, w.String())
		}
		leftToWorker := call.Restore.To != "" && !a.interactive()
		switch {
		case inventory.Claim(name) == nil:
		case len(users) > 0:
			described = append(described, fmt.Sprintf("pvc/%s (stopping %s)", name, strings.Join(users, " and ")))
		case !leftToWorker:
			described = append(described, "pvc/"+name)
		}
	}
	return described
}
