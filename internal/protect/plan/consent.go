package plan

import (
	"context"
	"maps"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/worker"
)

// AllowOverwrite gives a database restore consent to replace data that the restore itself has put there.
// Without this or restore.overwrite, the worker stops before it replaces any.
func (a Action) AllowOverwrite(ctx context.Context, operator client.Reader, queues []lock.Queue, spec *worker.Spec) error {
	if a.Server == "" || !a.Spec.Restores() || spec.Destination.Overwrite {
		return nil
	}
	series, err := a.attempts(ctx, operator)
	if err != nil {
		return err
	}
	spec.Destination.Overwrite = a.resumesOwnWrites(queues, series)
	if spec.Destination.Overwrite || path.Base(a.Target) != ownPods {
		return nil
	}
	inventory, err := workload.Survey(ctx, a.API, a.host(""))
	if err != nil {
		return err
	}
	spec.Destination.Overwrite = a.createdServer(inventory, series)
	return nil
}

// attempts returns the set and its earlier attempts.
func (r *Run) attempts(ctx context.Context, operator client.Reader) ([]v1alpha1.ActionSet, error) {
	if r.Set.Series() == string(r.Set.UID) {
		return []v1alpha1.ActionSet{*r.Set}, nil
	}
	var sets v1alpha1.ActionSetList
	err := operator.List(ctx, &sets, client.InNamespace(r.Set.Namespace))
	return slices.DeleteFunc(sets.Items, func(set v1alpha1.ActionSet) bool { return set.Series() != r.Set.Series() }), err
}

// resumesOwnWrites reports whether an earlier attempt found the server empty, failed half way, and has held it since.
// Once an attempt that holds the server has met someone else's data there, only a person can consent.
func (a Action) resumesOwnWrites(queues []lock.Queue, series []v1alpha1.ActionSet) bool {
	resumes := false
	for _, earlier := range series {
		holds := slices.ContainsFunc(queues, func(queue lock.Queue) bool {
			return slices.ContainsFunc(queue.Of(string(earlier.UID)), func(request lock.Request) bool {
				return request.State == lock.Abandoned && (request.Scope == a.Target || request.Scope == path.Dir(a.Target))
			})
		})
		for i, was := range earlier.Status.Actions {
			call := earlier.Call(i)
			if !holds || !was.HalfWritten() || call.Source() != a.Spec.Source() || !maps.Equal(call.Options, a.Spec.Options) {
				continue
			}
			if was.Error != nil && was.Error.Reason == string(errs.NotEmpty) {
				return false
			}
			resumes = true
		}
	}
	return resumes
}

// createdServer reports whether this restore has created the storage of the action's workload.
// Such a server holds only what its image has put there at its first start.
func (a Action) createdServer(inventory *workload.Inventory, series []v1alpha1.ActionSet) bool {
	server := inventory.Find(a.Spec.Object)
	if server == nil {
		return false
	}
	// The restore of a namespace's objects also makes workloads, and through them and their operators it makes PVCs.
	// It has refused by now any volume that may be older than its PVC.
	cameWithObjects := func(object metav1.Object) bool {
		return slices.ContainsFunc(series, func(set v1alpha1.ActionSet) bool {
			bringsObjects := slices.ContainsFunc(set.Spec.Actions, func(call v1alpha1.Action) bool {
				return call.Blueprint == blueprint.Objects && call.Restores()
			})
			return bringsObjects && !object.GetCreationTimestamp().Time.Before(set.CreationTimestamp.Time)
		})
	}
	pvcs := inventory.PVCsOf(server)
	for _, name := range pvcs {
		pvc := inventory.PVC(name)
		if pvc == nil || pvc.Annotations[v1alpha1.AnnotationCreator] != a.Set.Series() && (!cameWithObjects(pvc) || !cameWithObjects(server)) {
			return false
		}
	}
	return len(pvcs) > 0 || cameWithObjects(server)
}
