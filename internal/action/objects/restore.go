package objects

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/values"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/storage/backup"
)

// Stage is how far a restore of objects goes. The data comes back between them.
type Stage string

// The stages, in order. With none, all are done at once.
const (
	// Create makes all that runs nothing: workloads with no replicas, and Modules suspended. Volumes follow.
	Create Stage = "create"
	// Serve makes custom resources, and starts the servers that dumps are then loaded through.
	Serve Stage = "serve"
	// Finish starts the rest.
	Finish Stage = "finish"
)

var stages = []Stage{Create, Serve, Finish}

const fieldOwner = client.FieldOwner(workload.FieldManager)

// Restore is one stage of bringing a namespace's objects back. All that it does can be repeated.
type Restore struct {
	API       client.Client
	Namespace string
	Stage     Stage
	// Servers are the sources of the dumps, as KIND/NAME.
	Servers []string
	// Series marks the PVCs, so that the restore of their volumes knows them for new.
	Series, StorageClass string
	Wait                 bool
	// Overwrite lets a dump replace what a server may still have.
	Overwrite bool
	Log       io.Writer

	// Created and Existing name the stage's own objects. Notes are for whoever runs the restore.
	Created, Existing, Notes []string

	objects []object
	// refused describes the objects that could not be created, and forbidden means that rights were lacking for one.
	refused   []string
	forbidden bool
}

// Run reads what Save wrote.
func (r *Restore) Run(ctx context.Context, saved io.Reader) error {
	if r.Stage != "" && !slices.Contains(stages, r.Stage) {
		return errs.New(errs.Invalid, "there is no stage %q; leave the option out", r.Stage)
	}
	if err := r.read(saved); err != nil {
		return err
	}
	last := slices.Index(stages, cmp.Or(r.Stage, Finish))
	for _, stage := range stages[:last+1] {
		// An earlier stage's are looked at again, since what refused one then may have come about since.
		own := r.Stage == "" || stage == r.Stage || stage == Serve && len(r.Servers) == 0
		for _, o := range r.objects {
			if r.stageOf(o) == stage {
				if err := r.ensure(ctx, o, own); err != nil {
					return fmt.Errorf("%s: %w", nameOf(o), err)
				}
			}
		}
	}
	switch stages[last] {
	case Serve:
		return r.serve(ctx)
	case Finish:
		return r.finish(ctx)
	}
	return nil
}

func (r *Restore) read(saved io.Reader) error {
	var list savedList
	data, err := io.ReadAll(saved)
	if err = cmp.Or(err, json.Unmarshal(data, &list)); err != nil {
		return errs.New(errs.Invalid, "%s is not a List of objects (%v); restore the data alone with --skip-objects", backup.ObjectsFile, err)
	}
	r.objects = slices.DeleteFunc(list.Items, func(o object) bool { return o == nil || slices.Contains(transientKinds, kindOf(o)) })
	// By length first, so that revision 10 follows revision 9.
	slices.SortStableFunc(r.objects, func(a, b object) int {
		return cmp.Or(manifests.Rank(a.GetKind())-manifests.Rank(b.GetKind()), len(a.GetName())-len(b.GetName()), cmp.Compare(a.GetName(), b.GetName()))
	})
	if len(r.objects) == 0 {
		return nil
	}
	moves := newMover(r.objects[0].GetNamespace(), r.Namespace)
	for _, o := range r.objects {
		if moves.from != moves.to {
			notes, err := moves.move(o)
			if err != nil {
				return err
			}
			if cmp.Or(r.Stage, Finish) == Finish { // each stage reads the objects, and one note is enough
				r.Notes = append(r.Notes, notes...)
			}
		}
		if kindOf(o) == "Server.belay.dev" && moves.from == moves.to {
			set(o, true, "spec", "adopt")
		}
		o.SetNamespace(r.Namespace)
	}
	return nil
}

// lateKinds cannot be created without running pods, or would start workloads that have to wait.
var lateKinds = []string{"Pod", "DaemonSet.apps", "ReplicaSet.apps", "ReplicationController", "CronJob.batch", "HorizontalPodAutoscaler.autoscaling"}

func (r *Restore) isServer(o object) bool {
	return slices.Contains(r.Servers, (&v1alpha1.ObjectReference{Kind: o.GetKind(), Group: o.GroupVersionKind().Group, Name: o.GetName()}).String())
}

func (r *Restore) stageOf(o object) Stage {
	switch group := o.GroupVersionKind().Group; {
	case kindOf(o) == kindStack:
		return "" // it would resume its Modules, so it follows them
	case slices.Contains(lateKinds, kindOf(o)) && !r.isServer(o):
		return Finish
	case slices.Contains(lateKinds, kindOf(o)), strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io") && group != v1alpha1.GroupVersion.Group:
		return Serve
	}
	return Create
}

// live returns nil if there is no such object.
func (r *Restore) live(ctx context.Context, like object) (object, error) {
	found := &unstructured.Unstructured{}
	found.SetGroupVersionKind(like.GroupVersionKind())
	if err := r.API.Get(ctx, client.ObjectKeyFromObject(like), found); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return found, nil
}

// ensure creates an object unless it exists. It records a refusal and goes on, so that one object costs neither the others nor the data.
func (r *Restore) ensure(ctx context.Context, saved object, own bool) error {
	live, err := r.live(ctx, saved)
	superseded := false
	if err == nil && live == nil {
		superseded, err = r.superseded(ctx, saved)
	}
	switch {
	case err != nil || unfinished(live):
	case live != nil || superseded:
		if own {
			r.Existing = append(r.Existing, nameOf(saved))
			fmt.Fprintln(r.Log, "skipped", nameOf(saved)+", which exists")
		}
		return r.addPullSecrets(ctx, saved, live)
	default:
		if live, err = r.create(ctx, saved); err == nil {
			r.Created = append(r.Created, nameOf(saved))
			fmt.Fprintln(r.Log, "created", nameOf(saved))
		}
	}
	if err == nil && !scales(saved) && kindOf(saved) != kindModule {
		err = r.finishObject(ctx, saved, live)
	}
	switch {
	case meta.IsNoMatchError(err):
		r.refused = append(r.refused, fmt.Sprintf("%s (the cluster has no %s in %s; install its CRD)", nameOf(saved), saved.GetKind(), saved.GetAPIVersion()))
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsNotFound(err) || apierrors.IsInternalError(err):
		r.refused = append(r.refused, fmt.Sprintf("%s (%v)", nameOf(saved), err))
		r.forbidden = r.forbidden || apierrors.IsForbidden(err)
	default:
		return client.IgnoreAlreadyExists(err)
	}
	fmt.Fprintln(r.Log, "could not create", r.refused[len(r.refused)-1])
	return nil
}

// superseded keeps an old revision, which the backup may have as deployed, out of a release that has gone on since.
func (r *Restore) superseded(ctx context.Context, saved object) (bool, error) {
	if !isRevision(saved) {
		return false, nil
	}
	labels := saved.GetLabels()
	live := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}
	number := func(labels map[string]string) int { n, _ := strconv.Atoi(labels["version"]); return n }
	err := r.API.List(ctx, live, client.InNamespace(r.Namespace), client.MatchingLabels{"owner": labels["owner"], "name": labels["name"]})
	return slices.ContainsFunc(live.Items, func(other metav1.PartialObjectMetadata) bool { return number(other.Labels) > number(labels) }), err
}

// addPullSecrets restores the imagePullSecrets of the ServiceAccounts that a namespace has from the start.
// Without them no pod might get its image.
func (r *Restore) addPullSecrets(ctx context.Context, saved, live object) error {
	const field = "imagePullSecrets"
	if kindOf(saved) != kindServiceAccount || live.Object[field] != nil || saved.Object[field] == nil ||
		!slices.Contains([]string{"default", v1alpha1.DefaultAccount}, saved.GetName()) {
		return nil
	}
	return ignoreForbidden(r.patch(ctx, live, values.Tree{field: saved.Object[field]}))
}

func (r *Restore) create(ctx context.Context, saved object) (object, error) {
	o := saved.DeepCopy()
	o.SetManagedFields(nil)
	dropAnnotations(o, annotationSavedAs)
	manifests.Mark(o, "annotations", v1alpha1.AnnotationRestoring, "true")
	switch kind := kindOf(o); {
	case scales(o):
		set(o, int64(0), "spec", "replicas")
	case kind == kindModule || kind == "Schedule.belay.dev" || kind == "Server.belay.dev":
		set(o, true, "spec", "suspend")
	case kind == kindStack:
		r.suspendEntries(o)
	case kind == kindPVC:
		manifests.Mark(o, "annotations", v1alpha1.AnnotationCreator, r.Series)
		if r.StorageClass != "" {
			set(o, r.StorageClass, "spec", "storageClassName")
		}
	}
	err := r.API.Create(ctx, o, fieldOwner)
	if apierrors.IsInvalid(err) && kindOf(o) == kindService && dropNodePorts(o) {
		if err = r.API.Create(ctx, o, fieldOwner); err == nil {
			r.Notes = append(r.Notes, nameOf(o)+" has new node ports, since its own are taken")
		}
	}
	return o, err
}

func (r *Restore) patch(ctx context.Context, live object, change values.Tree) error {
	data, _ := json.Marshal(change) // it came from JSON
	return r.API.Patch(ctx, live, client.RawPatch(types.MergePatchType, data), fieldOwner)
}

// finishObject removes the restoring annotation, and gives the object's fields back to their field managers, which creating it could not.
func (r *Restore) finishObject(ctx context.Context, saved, live object) error {
	metadata := values.Tree{"annotations": values.Tree{v1alpha1.AnnotationRestoring: nil}}
	if owners := saved.GetManagedFields(); len(owners) > 0 {
		metadata["managedFields"] = owners
	}
	return r.patch(ctx, live, values.Tree{"metadata": metadata})
}
