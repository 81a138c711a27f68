package objects

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/health"
)

// missingCluster returns the cluster-scoped objects that do not exist. One that the requester may not read counts as existing,
// since whatever needs it is refused if it does not.
func (r *Restore) missingCluster(ctx context.Context) (missing []object, _ error) {
	for _, o := range r.cluster {
		err := r.survey(ctx, []object{o})
		if ignoreForbidden(err) != nil {
			return nil, err
		}
		if err == nil && r.known(keyOf(o)) == nil {
			missing = append(missing, o)
		}
	}
	return missing, nil
}

func (r *Restore) ensureCluster(ctx context.Context) error {
	missing, err := r.missingCluster(ctx)
	if err != nil {
		return err
	}
	err = r.createCluster(ctx, missing)
	verb := "created"
	if r.DryRun {
		verb = "would create"
	}
	if len(r.Created) > 0 {
		r.warn("the restore " + verb + " these cluster-scoped objects: " + Some(r.Created, 20))
	}
	return err
}

// definitionTimeout is how long a new CRD may take to be served.
const definitionTimeout = time.Minute

func (r *Restore) createCluster(ctx context.Context, missing []object) error {
	if err := r.ensureAll(ctx, missing); err != nil || r.DryRun {
		return err
	}
	for _, o := range missing {
		if o.GroupVersionKind() != definitionKind || r.known(keyOf(o)) == nil {
			continue
		}
		err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, definitionTimeout, true, func(ctx context.Context) (bool, error) {
			live, err := r.live(ctx, o)
			if err != nil || live == nil {
				return true, err
			}
			seen := health.Judge(live)
			return seen.Ready || seen.Failed, nil
		})
		if err != nil {
			return fmt.Errorf("waiting for %s to be served: %w", nameOf(o), err)
		}
	}
	return nil
}

// checkStorage fails before any PVC is created if one could never be bound. It cannot check what the requester may not read.
func (r *Restore) checkStorage(ctx context.Context) error {
	pvcs := filter(r.objects, ofKind(kindPVC))
	if len(pvcs) == 0 {
		return nil
	}
	if err := r.survey(ctx, pvcs); err != nil {
		return ignoreForbidden(err)
	}
	for _, pvc := range pvcs {
		if r.known(keyOf(pvc)) != nil && !r.Drill {
			continue
		}
		check := r.checkClass
		if text(pvc, "spec", "volumeName") != "" {
			check = r.checkVolume
		}
		if err := check(ctx, pvc); err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}

// wouldCreate reports whether a dry run has found that a missing cluster-scoped object can be created. A drill leaves that to the CLI.
func (r *Restore) wouldCreate(needed need) bool {
	return r.DryRun && slices.ContainsFunc(r.cluster, func(o object) bool {
		why := r.refused[o]
		return needs{needed: true}.has(o) && (why.cause == "" || why.denied && r.Drill)
	})
}

func (r *Restore) checkClass(ctx context.Context, pvc object) error {
	name := text(pvc, "spec", "storageClassName")
	_, selects, _ := unstructured.NestedMap(pvc.Object, "spec", "selector")
	if name == "" || selects {
		return nil
	}
	class, err := getObject(ctx, r.API, storageClassKind, "", name)
	if err != nil || class != nil || r.wouldCreate(need{storageClassKind, name}) {
		return err
	}
	saved := name
	for from, to := range r.StorageClasses {
		if to == name {
			saved = from
		}
	}
	return errs.New(errs.NotFound, "%s needs the storage class %s, which does not exist; create it, or choose another with "+
		"storageClasses (--storage-class %s=OTHER)", nameOf(pvc), name, saved)
}

func (r *Restore) checkVolume(ctx context.Context, pvc object) error {
	name := text(pvc, "spec", "volumeName")
	volume, err := getObject(ctx, r.API, volumeKind, "", name)
	if err != nil || r.wouldCreate(need{volumeKind, name}) && volume == nil {
		return err
	}
	const newVolume = "or give the PVC a new volume with --option storageClass=NAME"
	if volume == nil {
		return errs.New(errs.NotFound, "%s needs the PersistentVolume %s, which does not exist; create it, "+
			"restore it with --allow-cluster-access, %s", nameOf(pvc), name, newVolume)
	}
	holder := text(volume, "spec", "claimRef", "namespace") + "/" + text(volume, "spec", "claimRef", "name")
	uid := text(volume, "spec", "claimRef", "uid")
	live := r.known(keyOf(pvc))
	switch {
	case holder != "/" && holder != r.Namespace+"/"+pvc.GetName():
		return errs.New(errs.InUse, "%s needs the PersistentVolume %s, whose claimRef names %s; free the volume, %s", nameOf(pvc), name, holder, newVolume)
	case uid != "" && (live == nil || string(live.uid) != uid):
		return errs.New(errs.InUse, "%s needs the PersistentVolume %s, which is Released and may have newer data than the backup; "+
			"make it available with `kubectl patch pv %[2]s -p '%s'`, and retry with overwrite to replace its data, %s",
			nameOf(pvc), name, `{"spec":{"claimRef":{"uid":null}}}`, newVolume)
	}
	return nil
}
