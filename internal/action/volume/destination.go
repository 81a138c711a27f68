package volume

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/worker"
)

// Restore is one restore of volumes.
type Restore struct {
	Target
	State *v1alpha1.VolumeRestore
	// To is the one PVC that receives the backup, if one was named.
	To string
	// Holder is the ActionSet's UID, and Series is shared with its retries.
	Holder, Series string
	// Later are the PVCs that other actions of the set have yet to restore. A workload that uses one stays stopped until then.
	Later     []string
	Overwrite bool
	// Streams asks for the backup's streams, where it has PVCs too.
	Streams bool
	// Size and StorageClass are for a PVC that has to be created.
	Size, StorageClass string
	// StorageClasses maps the class of a PVC in the backup to the class of one that has to be created.
	StorageClasses map[string]string
	// Partial means that only some files are restored.
	Partial bool
	// Live lets those files go into PVCs that pods are using.
	Live bool
	// Load says what becomes of the backup's dump. CanLoad means that the action has a phase which loads it.
	Load    LoadMode
	CanLoad bool
	// Alone means that the ActionSet has no other action.
	Alone bool
	Now   time.Time
}

const annotationNode = "volume.kubernetes.io/selected-node"

func isDevice(volume v1alpha1.Volume) bool { return volume.Shape != nil && volume.Shape.Block }

// isPVC reports whether a part is all of a PVC, and not a stream or a single file.
func isPVC(volume v1alpha1.Volume) bool {
	return volume.Kind == string(backup.Directory) || isDevice(volume)
}

// NewRestoreState returns the state of a restore whose backup has just been read.
func NewRestoreState(survey *protocol.Survey) *v1alpha1.VolumeRestore {
	state := &v1alpha1.VolumeRestore{Stage: v1alpha1.StageRead, Source: survey.Source}
	for _, part := range survey.Parts {
		volume := v1alpha1.Volume{
			Part: part.Name, Kind: string(part.Kind), Bytes: part.Bytes, Files: part.Files, Users: part.Owners.Users, Groups: part.Owners.Groups,
			Shape: (*v1alpha1.PVCShape)(part.PVC), Split: part.Split, Includes: part.Matched,
		}
		if part.Kept {
			volume.Kept = part.Snapshot
		}
		if part.Dump != nil {
			volume.Dump, volume.Extras = part.Dump.Engine, len(part.Dump.Extras) > 0
		}
		state.Volumes = append(state.Volumes, volume)
	}
	return state
}

// assign gives each part that is to be restored its PVC.
func (r Restore) assign(inventory *workload.Inventory) ([]v1alpha1.Volume, error) {
	directories := slices.DeleteFunc(slices.Clone(r.State.Volumes), func(v v1alpha1.Volume) bool { return !isPVC(v) })
	streams := len(r.State.Volumes) - len(directories)
	switch {
	case len(r.State.Volumes) == 0:
		return nil, errs.New(errs.NoMatch,
			"the backup does not hold %s; `belay backups -o yaml` lists its parts, and --to pvc/NAME restores to another PVC", r.Object)
	case r.To != "" && streams > 0 && (len(directories) == 0 || r.Streams):
		whole := v1alpha1.Volume{Kind: string(backup.Stream), Claim: r.To}
		for _, part := range r.State.Volumes {
			if !isPVC(part) {
				whole.Bytes += part.Bytes
			}
		}
		return []v1alpha1.Volume{whole}, nil
	case len(directories) == 0 || r.Streams:
		return nil, errs.New(errs.NoMatch,
			"the backup's streams have no place of their own; write them into a PVC with --to pvc/NAME, or into a directory with `belay --local restore --to`")
	case r.To != "" && len(directories) > 1:
		return nil, errs.New(errs.Ambiguous, "the backup holds %d PVCs, and --to takes one; choose it with --source pvc/NAME", len(directories))
	}
	for i := range directories {
		directories[i].Claim = cmp.Or(r.To, r.pvcFor(inventory, backup.PVCName(directories[i].Part), len(directories)))
		if directories[i].Claim == "" {
			return nil, errs.New(errs.NoMatch, "cannot tell which PVC of %s is to receive %s; name one with --to pvc/NAME",
				cmp.Or(r.Object, &v1alpha1.ObjectReference{Kind: v1alpha1.KindNamespace, Name: r.Namespace}), directories[i].Part)
		}
	}
	return directories, nil
}

// pvcFor finds the PVC of the target that corresponds to one in the backup.
func (r Restore) pvcFor(inventory *workload.Inventory, pvc string, count int) string {
	if !workload.Is(r.Object.KnownKind()) || pvc == "" {
		return pvc
	}
	w := inventory.Find(r.Object)
	if same := r.Object.String() == r.State.Source; same && (w == nil || count > 1) || w != nil && w.Uses(pvc) {
		return pvc
	}
	if w == nil {
		return ""
	}
	_, source, _ := strings.Cut(r.State.Source, "/")
	match := regexp.MustCompile(`^(.+-)` + regexp.QuoteMeta(source) + `(-\d+)$`).FindStringSubmatch(pvc)
	if match != nil && w.Uses(match[1]+w.GetName()+match[2]) {
		return match[1] + w.GetName() + match[2]
	}
	if own := inventory.PVCsOf(w); len(own) == 1 && count == 1 {
		return own[0]
	}
	return ""
}

// identity is the workload's user, which may be root. With no workload it is the one owner of the files, or else root.
func (r Restore) identity(inventory *workload.Inventory, volume v1alpha1.Volume) (chosen, fallback *worker.Identity, _ error) {
	used := standsFor(inventory, volume.Claim)
	like := modelPod(inventory, used)
	as, stated := identityLike(like, used)
	if !stated && len(volume.Users) == 1 && volume.Users[0] != 0 {
		as.User, as.Group = volume.Users[0], volume.Groups[0]
	}
	// Only a member can give a file to a group.
	as.Groups = append(as.Groups, volume.Groups...)
	if r.created(inventory.PVC(volume.Claim)) {
		as.FSGroup = cmp.Or(as.FSGroup, new(as.Group)) // a new volume belongs to root
	}
	if like == nil {
		return r.User.choose(as, len(volume.Users) > 1 || slices.Contains(volume.Users, 0) || isDevice(volume))
	}
	return r.User.choose(as, workload.MayWriteAsRoot(like, used))
}

func (r Restore) newPVC(volume v1alpha1.Volume) (*corev1.PersistentVolumeClaim, error) {
	shape := cmp.Or(volume.Shape, &v1alpha1.PVCShape{})
	if r.Size == "" && shape.Size == "" && volume.Bytes == 0 && volume.Kind == string(backup.Directory) {
		return nil, errs.New(errs.NotFound,
			"the PVC %s does not exist, and the backup does not say how large it was; create it, or add --option size=10Gi", volume.Claim)
	}
	const gibibyte = 1 << 30
	roomy := resource.NewQuantity((volume.Bytes*3/2/gibibyte+1)*gibibyte, resource.BinarySI)
	size, err := resource.ParseQuantity(cmp.Or(r.Size, shape.Size, roomy.String()))
	if err != nil {
		return nil, errs.New(errs.Invalid, "%q is not a size for the PVC %s; add an option such as size=10Gi", cmp.Or(r.Size, shape.Size), volume.Claim)
	}
	pvc := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: volume.Claim, Annotations: map[string]string{v1alpha1.AnnotationCreator: r.Series}},
		Spec:       corev1.PersistentVolumeClaimSpec{Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}}},
	}
	pvc.Spec.VolumeMode = modeOf(shape.Block)
	if backup.PVCName(volume.Part) == volume.Claim {
		pvc.Labels = shape.Labels // a copy must not be taken for the application's own
	}
	if class := cmp.Or(r.StorageClass, r.StorageClasses[shape.StorageClass], shape.StorageClass); class != "" {
		pvc.Spec.StorageClassName = &class
	}
	for _, mode := range shape.AccessModes {
		pvc.Spec.AccessModes = append(pvc.Spec.AccessModes, corev1.PersistentVolumeAccessMode(mode))
	}
	if len(pvc.Spec.AccessModes) == 0 {
		pvc.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	}
	return pvc, nil
}

// Divide lists the PVCs to write. Checks come first, for obstacles that only a worker can find in any PVC but the first.
// fromKept names the function for a PVC that has a kept snapshot.
func (r Restore) Divide(ctx context.Context, fromKept string) ([]function.Share, error) {
	inventory, err := workload.Survey(ctx, r.API, r.Namespace)
	if err != nil {
		return nil, err
	}
	var checks, writes []function.Share
	for i, volume := range r.State.Volumes {
		as, _, err := r.identity(inventory, volume)
		if err != nil {
			return nil, err
		}
		if i > 0 && !r.created(inventory.PVC(volume.Claim)) && (as.User != 0 && volume.Kept == "" || !r.Overwrite || r.State.Live) {
			checks = append(checks, function.Share{Item: v1alpha1.Item{Claim: volume.Claim, Check: true}})
		}
		write := function.Share{Item: v1alpha1.Item{Claim: volume.Claim}, Size: volume.Bytes + 1}
		if volume.Kept != "" {
			write.Func = fromKept
		}
		writes = append(writes, write)
	}
	return append(checks, writes...), nil
}

// created holds for a PVC that this restore or an earlier try of it has made, or that it will make.
func (r Restore) created(pvc *corev1.PersistentVolumeClaim) bool {
	return pvc == nil || pvc.Annotations[v1alpha1.AnnotationCreator] == r.Series || pvc.Annotations[v1alpha1.AnnotationFills] != ""
}

// BuildJob has a worker restore one PVC.
func (r Restore) BuildJob(ctx context.Context, pvc string, spec *worker.Spec) error {
	return r.buildWriter(ctx, r.volumeFor(pvc), spec)
}

func (r Restore) buildWriter(ctx context.Context, volume v1alpha1.Volume, spec *worker.Spec) error {
	inventory, err := workload.Survey(ctx, r.API, r.Namespace)
	if err != nil {
		return err
	}
	pvc := volume.Claim
	spec.Pod.Identity, spec.Pod.Fallback, err = r.identity(inventory, volume)
	// A new volume is made where its first pod runs, and has to be within the workload's reach.
	if like := modelPod(inventory, standsFor(inventory, pvc)); like != nil {
		spec.Pod.Like = &like.Spec
	}
	r.chooseNode(inventory, pvc, &spec.Pod)
	r.avoidZones(ctx, &spec.Pod)
	path := backup.VolumePath(pvc)
	spec.Pod.Namespace = r.Namespace
	spec.Pod.Mounts = []worker.Mount{{PVC: pvc, Path: path, Block: isDevice(volume)}}
	spec.Operation = protocol.RestoreVolume
	spec.Destination.To = path
	spec.Destination.Only = volume.Part
	if volume.Includes != nil {
		spec.Destination.Includes = volume.Includes
	}
	spec.Owners.Users, spec.Owners.Groups = volume.Users, volume.Groups
	if r.State.Live {
		r.joinPods(inventory, pvc, spec)
	}
	return err
}
