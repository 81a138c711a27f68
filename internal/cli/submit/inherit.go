package submit

import (
	"cmp"
	"context"
	"fmt"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/migrate/kanister"
	"belay.dev/belay/internal/storage/dbserver"
)

// BaseCalls returns one call for each target or, with from, for each action of that earlier ActionSet.
func BaseCalls(ctx context.Context, e *env.Env, from string, objects []*v1alpha1.ObjectReference, work *Submission) (_ []v1alpha1.Action, err error) {
	parents := []v1alpha1.Action{{}}
	if from != "" {
		if parents, err = inheritCalls(ctx, e, from, work); err != nil {
			return nil, err
		}
	}
	// A namespace stands in for targets that may be gone, as when their backups are deleted.
	if len(parents) > 1 && objects[0] != nil && (len(objects) > 1 || objects[0].Kind != v1alpha1.KindNamespace || parents[0].Repository != "") {
		return nil, cmdline.Usagef("%s has %d actions with targets of their own; leave out --target", from, len(parents))
	}
	var bases []v1alpha1.Action
	for _, base := range parents {
		for _, object := range objects {
			call := base
			call.Object = cmp.Or(object, base.Object)
			if e.InCluster() && call.Source() != base.Source() {
				call.Options = dbserver.WithoutHost(call.Options)
			}
			bases = append(bases, call)
		}
	}
	return bases, nil
}

// inheritCalls returns the calls of a complete ActionSet, with the artifacts and backups that it produced.
func inheritCalls(ctx context.Context, e *env.Env, name string, work *Submission) ([]v1alpha1.Action, error) {
	parent, err := env.ActionSetFromArgs(ctx, e, name)
	if err != nil {
		return nil, err
	}
	if parent.Spec.History != nil {
		kanister.ImportStatus(parent) // the operator may not have seen it yet
	}
	if parent.Status.State != v1alpha1.StateComplete {
		return nil, fmt.Errorf("the ActionSet %s is %s, and --from needs one that is complete; see `%s`",
			parent.Name, cmp.Or(parent.Status.State, v1alpha1.StatePending), e.Suggestion("get actionsets"))
	}
	if local := parent.Spec.Local; local != nil && local.IgnoreImages && work.Set.Spec.Local != nil {
		work.Set.Spec.Local.IgnoreImages = true
	}
	work.Set.Spec.ServiceAccountName = cmp.Or(work.Set.Spec.ServiceAccountName, parent.Spec.ServiceAccountName)
	calls := make([]v1alpha1.Action, len(parent.Status.Actions))
	for i, done := range parent.Status.Actions {
		calls[i] = *parent.Call(i)
		call := &calls[i]
		call.Purpose, call.Restore = "", nil
		call.Options = dbserver.WithRecorded(call.Options, call.Blueprint, done.Server)
		if len(done.Artifacts) > 0 {
			call.Artifacts = done.Artifacts
		}
		if stored := cmp.Or(done.Restored, done.Backup); stored != nil {
			call.Backup = stored.ID
		} else if call.Backup == "" {
			call.Repository = "" // Otherwise a restore would take the latest backup, which is not this run's
		}
	}
	return calls, nil
}
