package objects

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

// This file has what the CLI does with its caller's credentials before a restore, since the ServiceAccount may not.

// ClusterObject is a cluster-scoped object that a restore needs, and that does not exist.
type ClusterObject struct {
	// Name is KIND/NAME.
	Name string
	// GivesAccess means that the object gives rights in the cluster, or access to a node's or a server's storage.
	GivesAccess bool
	// Detail says what such an object gives.
	Detail string
}

func givesAccess(o object) bool {
	return slices.Contains([]schema.GroupVersionKind{volumeKind, clusterRoleKind, clusterBindingKind}, o.GroupVersionKind())
}

// PreviewCluster returns the cluster-scoped objects that CreateCluster would create.
func (r *Restore) PreviewCluster(ctx context.Context) (preview []ClusterObject, _ error) {
	missing, err := r.missingCluster(ctx)
	for _, o := range missing {
		described := ClusterObject{Name: nameOf(o), GivesAccess: givesAccess(o)}
		switch o.GroupVersionKind() {
		case clusterBindingKind:
			described.Detail = "to the ClusterRole " + text(o, "roleRef", "name")
		case volumeKind:
			described.Detail = text(o, "spec", "hostPath", "path") + text(o, "spec", "local", "path") + text(o, "spec", "csi", "volumeHandle") +
				text(o, "spec", "nfs", "server") + text(o, "spec", "nfs", "path")
		}
		preview = append(preview, described)
	}
	return preview, err
}

// CreateCluster creates the cluster-scoped objects that are missing. Those that give access take consent.
func (r *Restore) CreateCluster(ctx context.Context, consent bool) error {
	missing, err := r.missingCluster(ctx)
	if err != nil {
		return err
	}
	return r.createCluster(ctx, filter(missing, func(o object) bool { return consent || !givesAccess(o) }))
}

// CheckClasses fails if a PVC needs a storage class that does not exist.
func (r *Restore) CheckClasses(ctx context.Context) error {
	for _, pvc := range filter(r.objects, ofKind(kindPVC)) {
		if text(pvc, "spec", "volumeName") != "" {
			continue
		}
		if err := ignoreForbidden(r.checkClass(ctx, pvc)); err != nil {
			return err
		}
	}
	return nil
}

// CreatePolicies creates the namespace's quotas, limits, Roles and RoleBindings. The worker reports any that are refused.
func (r *Restore) CreatePolicies(ctx context.Context) error {
	return r.ensureAll(ctx, filter(r.objects, isPolicy))
}

// Kinds returns the namespaced kinds that the Set has, apart from those of CreatePolicies.
func (s *Set) Kinds() (kinds []schema.GroupVersionKind) {
	for _, o := range s.objects {
		if !isPolicy(o) && !slices.Contains(kinds, o.GroupVersionKind()) {
			kinds = append(kinds, o.GroupVersionKind())
		}
	}
	return kinds
}

// Rehearse has the API server check, as the caller, all that a ServiceAccount's drill may be unable to. It is for a dry run.
func (r *Restore) Rehearse(ctx context.Context) error {
	if err := r.ensureCluster(ctx); err != nil {
		return err
	}
	beyond := filter(r.objects, func(o object) bool { return isPolicy(o) || !clientgoscheme.Scheme.Recognizes(o.GroupVersionKind()) })
	if err := cmp.Or(r.checkStorage(ctx), r.ensureAll(ctx, beyond)); err != nil {
		return err
	}
	return r.refusalOf(filter(r.refusedObjects(), func(o object) bool { return !r.refused[o].denied }))
}

// Count returns how many namespaced objects the Set has.
func (s *Set) Count() int { return len(s.objects) }
