package objects

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/values"
	"belay.dev/belay/internal/kube/workload"
)

const (
	fieldOwner = client.FieldOwner(workload.FieldManager)
	// concurrentRequests is how many objects of one kind are written at once.
	concurrentRequests = 16
)

func (r *Restore) eachInParallel(ctx context.Context, objects []object, do func(context.Context, object) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentRequests)
	for _, o := range objects {
		group.Go(func() error {
			if err := cmp.Or(ctx.Err(), do(ctx, o)); err != nil {
				return fmt.Errorf("%s: %w", nameOf(o), err)
			}
			return nil
		})
	}
	return group.Wait()
}

// ensureAll takes one kind after another. It records a refusal and goes on, so that one object costs neither the others nor the data.
func (r *Restore) ensureAll(ctx context.Context, objects []object) error {
	for len(objects) > 0 {
		count := slices.IndexFunc(objects, func(o object) bool { return o.GroupVersionKind() != objects[0].GroupVersionKind() })
		if count < 0 {
			count = len(objects)
		}
		unsurveyed := r.survey(ctx, objects[:count])
		err := r.eachInParallel(ctx, objects[:count], func(ctx context.Context, o object) error {
			if unsurveyed != nil {
				return r.refuse(o, unsurveyed)
			}
			return r.refuse(o, r.ensure(ctx, o))
		})
		if err != nil {
			return err
		}
		objects = objects[count:]
	}
	return nil
}

// passPause gives the API server's caches and the controllers time to see what the last pass has created.
const passPause = time.Second

// settle tries the refused objects again, until a pass creates none of them, and then links the objects to their owners.
// An object may need another that comes later, or wait for a new quota or CRD to take effect.
func (r *Restore) settle(ctx context.Context) error {
	for before := len(r.objects) + 1; ; {
		again := filter(r.objects, func(o object) bool { return r.refused[o].mayPass() })
		if len(again) == 0 || len(again) >= before {
			return r.relink(ctx)
		}
		before = len(again)
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(passPause):
		}
		if err := r.ensureAll(ctx, again); err != nil {
			return err
		}
	}
}

// ensure creates an object unless it exists. With overwrite, it puts back one that has changed.
func (r *Restore) ensure(ctx context.Context, o object) error {
	known := r.known(keyOf(o))
	own := o.GetNamespace() == "" || r.isOwn(o)
	switch {
	case r.Drill, known == nil && !r.superseded(o):
		return r.create(ctx, o)
	case known != nil && known.deleted:
		return errBeingDeleted
	case known != nil && known.unfinished && (startsLater(o) || r.DryRun):
		return nil
	case known != nil && known.unfinished:
		return r.finishCreation(ctx, o)
	case !own:
		return nil
	case known != nil && r.Overwrite:
		if replaced, err := r.overwrite(ctx, o); replaced || err != nil {
			return err
		}
	}
	if o.GetNamespace() != "" {
		r.record(&r.Existing, "kept the existing", o)
	}
	if err := r.hold(ctx, o); err != nil {
		return err
	}
	return r.addPullSecrets(ctx, o)
}

// startsLater reports whether an object is created stopped, and started when its data is back.
func startsLater(o object) bool { return scales(o) || kindOf(o) == kindModule }

func (r *Restore) create(ctx context.Context, saved object) error {
	o, err := r.whole(saved)
	if err != nil {
		return err
	}
	// A request can name one manager for all fields. More than that, or a status, takes further requests.
	managers := o.GetManagedFields()
	options := []client.CreateOption{fieldOwner}
	oneManager := len(managers) == 0 || len(managers) == 1 && managers[0].Operation == metav1.ManagedFieldsOperationUpdate
	oneRequest := oneManager && !startsLater(o) && o.Object["status"] == nil
	if !oneRequest {
		manifests.Mark(o, "annotations", v1alpha1.AnnotationRestoring, "true")
	} else if len(managers) == 1 {
		options[0] = client.FieldOwner(managers[0].Manager)
	}
	if r.DryRun {
		options = append(options, client.DryRunAll)
	}
	r.prepareForCreation(o)
	err = r.API.Create(ctx, o, options...)
	if apierrors.IsInvalid(err) && kindOf(o) == kindService && dropNodePorts(o) {
		err = r.API.Create(ctx, o, options...)
		if err == nil && !r.Drill {
			r.warn(nameOf(o) + " has new node ports, since its own are taken")
		}
	}
	if err != nil {
		return client.IgnoreAlreadyExists(r.excuseInDryRun(saved, err))
	}
	r.record(&r.Created, "created", o)
	if r.DryRun {
		return nil
	}
	r.remember(keyOf(saved), summarize(o))
	if oneRequest || startsLater(o) {
		return nil
	}
	return r.finishCreation(ctx, saved)
}

// finishCreation gives a new object what its creation could not.
func (r *Restore) finishCreation(ctx context.Context, o object) error {
	saved, err := r.whole(o)
	if err == nil {
		err = r.restoreStatus(ctx, saved)
	}
	if err != nil {
		return err
	}
	return r.finishObject(ctx, o)
}

func (r *Restore) prepareForCreation(o object) {
	o.SetManagedFields(nil)
	dropAnnotations(o, annotationSavedAs)
	switch kind := kindOf(o); {
	case scales(o):
		set(o, int64(0), "spec", "replicas")
	case kind == kindModule || kind == kindSchedule || kind == kindServer:
		set(o, true, "spec", "suspend")
	case kind == kindStack:
		r.suspendEntries(o)
	case kind == kindPVC:
		manifests.Mark(o, "annotations", v1alpha1.AnnotationCreator, r.Series)
	}
}

// addPullSecrets restores the imagePullSecrets of the ServiceAccounts that a namespace has from the start.
// Without them no pod might get its image.
func (r *Restore) addPullSecrets(ctx context.Context, o object) error {
	const field = "imagePullSecrets"
	if r.DryRun || kindOf(o) != kindServiceAccount || !slices.Contains([]string{"default", v1alpha1.DefaultAccount}, o.GetName()) {
		return nil
	}
	saved, err := r.whole(o)
	if err != nil || saved.Object[field] == nil {
		return err
	}
	live, err := r.live(ctx, o)
	if err != nil || live == nil || live.Object[field] != nil {
		return err
	}
	return ignoreForbidden(r.patch(ctx, o, values.Tree{field: saved.Object[field]}))
}

// patch changes the live object that has the kind and the name of like.
func (r *Restore) patch(ctx context.Context, like object, change values.Tree) error {
	data, _ := json.Marshal(change) // it came from JSON
	return r.API.Patch(ctx, like.DeepCopy(), client.RawPatch(types.MergePatchType, data), fieldOwner)
}

// finishObject removes the restoring annotation, and gives the object's fields back to their field managers, which creating it could not.
func (r *Restore) finishObject(ctx context.Context, o object) error {
	saved, err := r.whole(o)
	if err != nil {
		return err
	}
	metadata := values.Tree{"annotations": values.Tree{v1alpha1.AnnotationRestoring: nil}}
	if managers := saved.GetManagedFields(); len(managers) > 0 {
		metadata["managedFields"] = managers
	}
	return r.patch(ctx, o, values.Tree{"metadata": metadata})
}
