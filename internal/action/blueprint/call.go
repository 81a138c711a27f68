package blueprint

import (
	"cmp"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/action/function/registry"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/fieldpath"
)

// Setting is where an action is to run.
type Setting struct {
	Cluster bool
	// IgnoreImages runs, standalone, a phase that names an image.
	IgnoreImages bool
}

// SettingOf is the setting of an ActionSet.
func SettingOf(spec *v1alpha1.ActionSetSpec, cluster bool) Setting {
	return Setting{Cluster: cluster, IgnoreImages: spec.Local != nil && spec.Local.IgnoreImages}
}

// ValidateCall finds what would keep an action from running as called, before anything runs.
func ValidateCall(actions Actions, call *v1alpha1.Action, setting Setting) []fieldpath.Flaw {
	if flaws := Validate(actions); len(flaws) > 0 {
		return flaws
	}
	action, found := actions[call.Name]
	if !found {
		return []fieldpath.Flaw{actionsPath.Flawf("there is no action %q; %s", call.Name, errs.Suggest(call.Name, sortedKeys(actions)))}
	}
	path := actionsPath.Field(call.Name)
	flaws := validateInputs(path, &action, call, actions)
	for _, phase := range phasesOf(path, &action) {
		called := registry.Get(phase.Func)
		flaws = append(flaws, validateMode(phase, called, setting)...)
		if (called.Stores || called.Restores || called.Maintains != "") && call.Repository == "" {
			flaws = append(flaws, phase.path.Flawf("%s needs a repository; give one with --repository", called.Name))
		}
		if called.Drills && (!call.Drill || call.Repository == "") {
			flaws = append(flaws, phase.path.Flawf("%s is for a drill; start it with `belay drill`", called.Name))
		}
		if called.NeedsProfile && call.Profile == nil {
			flaws = append(flaws, phase.path.Flawf("%s needs a Profile; give one with --profile", called.Name))
		}
	}
	flaws = append(flaws, validateSnapshots(path, &action, call)...)
	flaws = append(flaws, validateRestore(path, &action, call)...)
	for _, option := range sortedKeys(call.Options) {
		if action.OptionNames != nil && !slices.Contains(action.OptionNames, option) {
			flaws = append(flaws, path.Field("optionNames").Flawf("the action has no option %q; %s", option, errs.Suggest(option, action.OptionNames)))
		}
	}
	return flaws
}

func validateMode(phase phaseAtPath, called function.Function, setting Setting) []fieldpath.Flaw {
	_, image := phase.Args[commands.ImageArg]
	_, application := phase.Args[commands.ApplicationArg]
	switch {
	case called.Mode == function.Cluster && !setting.Cluster:
		return []fieldpath.Flaw{phase.path.Flawf("%s needs a cluster; leave out --local, and set KUBECONFIG", called.Name)}
	case called.Mode == function.Standalone && setting.Cluster:
		return []fieldpath.Flaw{
			phase.path.Flawf("%s works on this machine's files; add --local or, for a PVC, use the Blueprint %s", called.Name, v1alpha1.BlueprintVolumes),
		}
	case image && !setting.Cluster && !setting.IgnoreImages:
		return []fieldpath.Flaw{phase.path.Field("args").Field(commands.ImageArg).Flawf(
			"the phase was written to run in a container; to run it as a process on this machine, add --ignore-images")}
	case setting.Cluster && !image && !application && !called.Driven() && slices.Contains(called.Optional, commands.ImageArg):
		return []fieldpath.Flaw{phase.path.Field("args").Flawf("in a cluster a Task needs an image; name one, or add --local to run it on this machine")}
	}
	return nil
}

// validateRestore refuses a choice that the action would ignore, and so write where or what the user did not mean.
func validateRestore(path fieldpath.Path, action *v1alpha1.BlueprintAction, call *v1alpha1.Action) []fieldpath.Flaw {
	obeying := 0
	for _, phase := range action.Phases {
		if registry.Get(phase.Func).Restores {
			obeying++
		}
	}
	if obeying > 0 && call.Repository != "" && !call.Restores() {
		return []fieldpath.Flaw{path.Flawf("the action restores files, so name it restore, or give it --to or --overwrite")}
	}
	restore := cmp.Or(call.Restore, &v1alpha1.RestoreOptions{})
	flaws := validateObjectChoices(path, action, restore)
	for _, choice := range []struct {
		field   string
		ignored bool
	}{
		{"To", restore.To != "" && obeying < len(action.Phases)},
		{"Include", len(restore.Include) > 0 && obeying < len(action.Phases)},
		{"Delete", restore.Delete && obeying == 0},
	} {
		if choice.ignored && !Reads(action, "Restore", choice.field) {
			flaws = append(flaws,
				path.Flawf("its commands never read .Restore.%s, so they would ignore --%s; leave that out, "+
					"or get the plain data with `belay restore --to` and no --blueprint",
					choice.field, strings.ToLower(choice.field)))
		}
	}
	return flaws
}

// validateObjectChoices refuses the choices that only a restore of objects, or of PVCs, can follow.
func validateObjectChoices(path fieldpath.Path, action *v1alpha1.BlueprintAction, restore *v1alpha1.RestoreOptions) []fieldpath.Flaw {
	calls := func(name string) bool {
		return slices.ContainsFunc(action.Phases, func(phase v1alpha1.BlueprintPhase) bool { return phase.Func == name })
	}
	switch {
	case calls("RestoreObjects") && (restore.To != "" || restore.Delete || restore.Sparse):
		return []fieldpath.Flaw{path.Flawf("it restores objects, to which --to pvc/NAME, --delete and --sparse do not apply; leave them out")}
	case calls("RestoreObjects"):
	case len(restore.Exclude)+len(restore.Patches) > 0:
		return []fieldpath.Flaw{path.Flawf("it restores no Kubernetes objects, so it would ignore --exclude and --patch; leave them out")}
	case len(restore.StorageClasses) > 0 && !calls("StopWorkloads"):
		return []fieldpath.Flaw{path.Flawf("it creates no PVC, so it would ignore --storage-class; leave that out")}
	}
	return nil
}

// ReportsFirstWrite reports whether a phase says itself when it begins to change live data.
func ReportsFirstWrite(phase *v1alpha1.BlueprintPhase) bool {
	return registry.Get(phase.Func).ReportsFirstWrite || strings.Trim(string(phase.Args[commands.AnnouncesArg].Raw), `"`) == "true"
}
