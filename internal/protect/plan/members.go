package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// CoversNamespace reports whether a call stands for the backups of everything in a namespace.
func CoversNamespace(call *v1alpha1.Action) bool {
	return call.Object.KnownKind() == v1alpha1.KindNamespace && call.Name == "backup" && call.Blueprint == v1alpha1.BlueprintVolumes &&
		call.InlineBlueprint == nil
}

func (d *Dependencies) gatherMembers(ctx context.Context, index int) error {
	call := &d.run.Set.Spec.Actions[index]
	target := volume.Target{API: d.run.API, Namespace: call.Object.Name}
	if repository := d.Repositories[call.Repository]; repository != nil && target.Namespace == d.run.Set.Namespace {
		target.RepositoryPVC, _ = restic.PVCOf(repository.Spec.URL)
	}
	members, warnings, err := target.Members(ctx)
	if wanted, invalid := strconv.ParseBool(cmp.Or(call.Options["objects"], "true")); invalid != nil {
		d.Forbidden = errs.New(errs.Invalid, "the option objects is %q; give true or false", call.Options["objects"])
	} else if wanted && err == nil {
		var saved volume.Member
		saved, err = objectsMember(ctx, d.run.API, target.Namespace)
		members = append(members, saved)
	}
	for _, member := range members {
		if err == nil {
			err = d.findBlueprint(ctx, cmp.Or(member.Blueprint, v1alpha1.BlueprintVolumes))
		}
	}
	if last := len(members) - 1; last >= 0 { // it is the one with the namespace's objects, unless they are left out
		members[last].Warnings = append(members[last].Warnings, warnings...)
	}
	d.members[index] = members
	return err
}

// objectsMember returns the member that saves a namespace's objects. Its options hold the namespace's labels,
// since a restore needs the labels before it can run a worker there.
func objectsMember(ctx context.Context, api client.Reader, name string) (volume.Member, error) {
	member := volume.Member{
		Object: &v1alpha1.ObjectReference{Kind: v1alpha1.KindObjects, Name: name}, Blueprint: blueprint.Objects, Options: map[string]string{},
	}
	var namespace corev1.Namespace
	err := fetch(ctx, api, v1alpha1.KindNamespace, client.ObjectKey{Namespace: name, Name: name}, &namespace)
	for key, value := range namespace.Labels {
		if key != corev1.LabelMetadataName {
			member.Options[backup.LabelOption+key] = value
		}
	}
	return member, err
}

// layOutMembers lets a member that cannot run fail alone, so that one wrong annotation costs one backup.
func (d *Dependencies) layOutMembers(call *v1alpha1.Action, members []volume.Member) ([]v1alpha1.ActionStatus, error) {
	if len(members) == 0 {
		return nil, errs.New(errs.NothingStored,
			"the namespace %s has no PVC with a volume, no backup command and no workload annotated with %s, so there is nothing to back up",
			call.Object.Name, v1alpha1.AnnotationBlueprint)
	}
	actions := make([]v1alpha1.ActionStatus, len(members))
	for i, member := range members {
		own := *call
		own.Object = member.Object
		own.Blueprint = cmp.Or(member.Blueprint, v1alpha1.BlueprintVolumes)
		defined := d.Blueprints[own.Blueprint].Actions
		own.Options = blueprint.Accepted(defined[call.Name], call.Options)
		maps.Copy(own.Options, member.Options)
		blueprint.KeepAll(&own)
		var err error
		actions[i], err = d.layOutCall(&own)
		if defined == nil {
			err = errs.New(errs.NotFound, "there is no Blueprint %q; create it, or correct the annotation %s", own.Blueprint, v1alpha1.AnnotationBlueprint)
		}
		if err != nil {
			cause := errs.From(err)
			actions[i] = v1alpha1.ActionStatus{Name: own.Name, Blueprint: own.Blueprint, Object: own.Object, State: v1alpha1.StatePending}
			actions[i].Error = &v1alpha1.Failure{Reason: string(cause.Reason), Message: own.Source() + ": " + cause.Message, Action: own.Name}
		}
		// A Blueprint of the user's that calls BackupVolumes copies the PVCs after all.
		copies := func(phase v1alpha1.PhaseStatus) bool { return phase.Func == "BackupVolumes" }
		if len(actions[i].Phases) > 0 && (member.Blueprint == "" || !slices.ContainsFunc(actions[i].Phases, copies)) {
			actions[i].Phases[0].Warnings = member.Warnings
		}
		actions[i].Member = &v1alpha1.Member{Options: own.Options}
	}
	return actions, nil
}

// group identifies the namespace's backup that a member is part of.
func (a Action) group() (id string, size int) {
	if a.Member == nil {
		return "", 0
	}
	for _, other := range a.Set.Status.Actions {
		if other.Call == a.Call {
			size++
		}
	}
	return a.Set.GroupID(a.Call), size
}
