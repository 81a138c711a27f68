package volume

import (
	"context"
	"maps"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/workload"
)

// Member is one backup of those that make up a namespace's.
type Member struct {
	Object *v1alpha1.ObjectReference
	// Blueprint is empty for the backup of volumes.
	Blueprint string
	Options   map[string]string
	// Warnings name data that no member copies.
	Warnings []string
}

// Members lists everything in the namespace that holds data, so that each PVC is in one backup.
// The warnings name the data of workloads that are no members.
func (t Target) Members(ctx context.Context) (members []Member, warnings []string, _ error) {
	inventory, err := workload.Survey(ctx, t.API, t.Namespace)
	if err != nil {
		return nil, nil, err
	}
	taken, dumped := map[string]bool{}, map[string]bool{}
	wanted := func(name string) bool {
		pvc := inventory.PVC(name)
		return pvc != nil && !taken[name] && t.skipped(pvc) == "" && !workload.IsTemporary(pvc)
	}
	for _, w := range inventory.Workloads {
		member := Member{
			Object: w.Reference(), Blueprint: w.Annotation(v1alpha1.AnnotationBlueprint), Options: OptionsOf(w.Template.Annotations, w.GetAnnotations()),
		}
		pvcs := slices.DeleteFunc(inventory.PVCsOf(w), func(name string) bool {
			pvc := inventory.PVC(name)
			return pvc != nil && t.skipped(pvc) != ""
		})
		_, hasCommand := t.commandPod(inventory, w)
		if t.dormant(inventory, w) && member.Blueprint != "" {
			member.Blueprint = ""
			maps.DeleteFunc(member.Options, func(name, _ string) bool { return !slices.Contains(UserOptionNames, name) })
		}
		switch {
		case member.Blueprint != "" && member.Blueprint != "volumes":
			left, doubts := leftToBlueprint(inventory, w, member.Blueprint, pvcs)
			member.Warnings = slices.Concat(doubts, inlineWarnings(w))
			for _, name := range left {
				dumped[name] = true
			}
		// A workload that shares a PVC with an earlier one, or is a short-lived pod, leaves its other PVCs to the loop below.
		case hasCommand, len(pvcs) > 0 && w.Kind != v1alpha1.KindPod && !slices.ContainsFunc(pvcs, func(name string) bool { return !wanted(name) }):
			member.Blueprint = ""
			for _, name := range pvcs {
				taken[name] = true
			}
		default:
			warnings = append(warnings, inlineWarnings(w)...)
			continue
		}
		members = append(members, member)
	}
	for _, pvc := range inventory.PVCs {
		if !wanted(pvc.Name) || dumped[pvc.Name] {
			continue
		}
		var annotations []map[string]string
		for _, user := range inventory.Users(pvc.Name) {
			if user.Annotation(v1alpha1.AnnotationBlueprint) == "" {
				annotations = append(annotations, user.Template.Annotations, user.GetAnnotations())
			}
		}
		object := &v1alpha1.ObjectReference{Kind: v1alpha1.KindPVC, Name: pvc.Name, Namespace: pvc.Namespace}
		members = append(members, Member{Object: object, Options: OptionsOf(append(annotations, pvc.Annotations)...)})
	}
	return members, warnings, nil
}

// OptionsOf returns the options that sets of annotations give. Later sets win.
func OptionsOf(annotations ...map[string]string) map[string]string {
	options := map[string]string{}
	for _, set := range annotations {
		for key, value := range set {
			if name, found := strings.CutPrefix(key, v1alpha1.AnnotationOptionPrefix); found {
				options[name] = value
			}
		}
	}
	return options
}
