package restore

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
	"belay.dev/belay/internal/cli/submit"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/dbserver"
)

// planMembers adds a call for each member to the submission, and returns the plan.
func planMembers(
	ctx context.Context, e *env.Env, o *restoreOptions, work *submit.Submission, members []member, query backup.Query, to destination,
) (plan restorePlan, err error) {
	inventory, err := workload.Survey(ctx, e.API, e.Namespace)
	if err != nil {
		inventory = nil // The user may not list the namespace, so anything may be there.
	}
	if len(members) > 1 {
		// Restoring one workload may require stopping the users of another's PVC.
		work.Set.Spec.Execution = v1alpha1.ExecutionSequential
	}
	var blueprints, overwrites []string
	unused := maps.Clone(o.call.Options)
	for _, each := range members {
		call, chosen, err := restoreCall(ctx, e, o, each, query, to, bringsObjects(members))
		if err != nil {
			return plan, err
		}
		if len(members) > 1 && chosen.Name == v1alpha1.BlueprintVolumes {
			// The workload may not be ready before a later action has restored its database.
			call.Options = cmdline.Merged(call.Options, map[string]string{"waitForReady": "false"})
		}
		call.Options = cmdline.Merged(call.Options, each.options)
		onlyLoads := each.options["load"] == string(volume.LoadOnly)
		call.Restore.SkipVerify = call.Restore.SkipVerify || onlyLoads // the action for its files has read it back
		flags := o.call
		if len(members) > 1 {
			flags.Options = blueprint.Accepted(chosen.Actions[call.Name], flags.Options)
		}
		if err := submit.AddCall(ctx, e, work, &flags, chosen, call); err != nil {
			return plan, err
		}
		maps.DeleteFunc(unused, func(key, _ string) bool { _, used := flags.Options[key]; return used })
		server := submit.LastServer(e, work, chosen)
		if server == "" && !onlyLoads {
			overwrites = append(overwrites, dataToOverwrite(e, inventory, each.from, &call, chosen.Name)...)
		} else if server != "" {
			plan.Servers = append(plan.Servers, server)
			if !yetToBeMade(inventory, &call, server) {
				overwrites = append(overwrites, serverToOverwrite(e, o, server))
			}
		}
		if len(members) == 1 {
			plan.Options = work.Set.Spec.Actions[len(work.Set.Spec.Actions)-1].Options
		}
		blueprints = append(blueprints, chosen.Name)
	}
	if err := refuseUnused(unused); err != nil {
		return plan, err
	}
	overwrites = slices.DeleteFunc(overwrites, func(name string) bool { return name == "" })
	if len(overwrites) > 0 {
		plan.Overwrites = strings.Join(overwrites, ", ") + " in the namespace " + e.Namespace
	}
	slices.Sort(blueprints)
	plan.Blueprint = strings.Join(slices.Compact(blueprints), ", ")
	return plan, nil
}

func restoreCall(
	ctx context.Context, e *env.Env, o *restoreOptions, each member, query backup.Query, to destination, withObjects bool,
) (v1alpha1.Action, *manifest.Blueprint, error) {
	from := each.from
	call := v1alpha1.Action{Name: "restore", Repository: submit.PendingRepository, Backup: from.ID, Restore: o.restore.DeepCopy()}
	source := from.Source
	pvcs := pvcsIn(from)
	if strings.HasPrefix(query.Source, "pvc/") {
		source = query.Source
	} else if strings.HasPrefix(source, "/") && len(pvcs) == 1 {
		source = "pvc/" + pvcs[0]
	}
	call.Object = sourceObject(e, source)
	name := o.call.Blueprint
	if to.object.KnownKind() == v1alpha1.KindPVC {
		call.Restore.To = to.object.String()
		name = cmp.Or(name, v1alpha1.BlueprintVolumes)
	} else if to.object != nil {
		call.Object = to.object
	}
	if name == "" && (from.Blueprint == "" || from.Blueprint == blueprint.Files) {
		name = v1alpha1.BlueprintVolumes
	}
	chosen, err := blueprintFor(ctx, e, name, from, each.record, &call)
	if err == nil && chosen == nil {
		err = errs.New(errs.NoMatch,
			"the Blueprint %s has no restore action; name one that has with --blueprint, or write the data into a PVC with --to pvc/NAME", from.Blueprint)
	}
	if err != nil {
		return call, nil, err
	}
	if to.object != nil || from.Host != e.Namespace {
		call.Options = submit.WithoutServerOptions(call.Options)
	}
	if withObjects { // The objects include the target, and all that an option could name.
		return call, chosen, nil
	}
	if from.Host != e.Namespace {
		// Another namespace's record must not choose what runs here, or with which Secret.
		delete(call.Options, "image")
		delete(call.Options, "secret")
	}
	if chosen.Name != v1alpha1.BlueprintVolumes && blueprint.Builtin(chosen.Name) != nil {
		return call, chosen, submit.CheckExists(ctx, e, call.Object)
	}
	streams := len(backup.Folded(from.Parts)) - len(pvcs)
	if chosen.Name == v1alpha1.BlueprintVolumes && call.Restore.To == "" && streams > 0 && len(pvcs) > 0 && backup.DumpIn(from.Parts) == nil {
		e.Infof("The backup %s also holds a command's output, which stays there; --to pvc/NAME --option streams=true gets it out.", from.ID)
	}
	return call, chosen, nil
}

// yetToBeMade reports whether a database server does not exist, and will find no data when the restore has made it.
func yetToBeMade(inventory *workload.Inventory, call *v1alpha1.Action, server string) bool {
	return inventory != nil && len(inventory.PVCs) == 0 && inventory.Find(call.Object) == nil && dbserver.Parse(server).IsWorkload()
}

// dataToOverwrite describes the data for which a restore needs consent. The worker refuses any other PVC that is not empty.
func dataToOverwrite(e *env.Env, inventory *workload.Inventory, from backup.Backup, call *v1alpha1.Action, name string) []string {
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
	case call.Object.KnownKind() == v1alpha1.KindPVC:
		pvcs = []string{call.Object.Name}
	case w != nil && (call.Source() != from.Source || len(pvcs) == 1 && !w.Uses(pvcs[0])):
		pvcs = inventory.PVCsOf(w)
	}
	var described []string
	for _, name := range pvcs {
		var users []string
		for _, w := range inventory.Users(name) {
			users = append(users, w.String())
		}
		leftToWorker := call.Restore.To != "" && !e.Interactive()
		switch {
		case inventory.PVC(name) == nil:
		case len(users) > 0:
			described = append(described, fmt.Sprintf("pvc/%s (stopping %s)", name, strings.Join(users, " and ")))
		case !leftToWorker:
			described = append(described, "pvc/"+name)
		}
	}
	return described
}
