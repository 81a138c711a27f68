package objects

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/health"
	"belay.dev/belay/internal/kube/workload"
)

// serverGrace is how long a server may take to be made by its operator, and how long one has to run to count as
// up though it is not ready, which it may not be until its data is back.
const serverGrace = time.Minute

// serve starts the database servers and waits for them. It starts none of their clients, which would find the servers empty.
func (r *Restore) serve(ctx context.Context) error {
	if _, err := r.start(ctx, filter(r.objects, r.isServer)); err != nil {
		return err
	}
	var servers []object
	for _, source := range r.Servers {
		if ref, _ := v1alpha1.ParseReference(source); workload.Is(ref.KnownKind()) {
			server := &unstructured.Unstructured{}
			server.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind(ref.Kind))
			if ref.Kind == v1alpha1.KindPod {
				server.SetAPIVersion("v1")
			}
			server.SetNamespace(r.Namespace)
			server.SetName(ref.Name)
			servers = append(servers, server)
		}
	}
	began, allStarted := time.Now(), false
	return r.await(ctx, servers, func(live object) (string, error) {
		switch {
		case live != nil:
			return r.serving(ctx, live)
		case len(r.refused) > 0: // it will not come while what makes it has been refused
			return "", r.refusalOf(r.refusedObjects())
		case !allStarted && time.Since(began) > serverGrace: // its operator may be one of the workloads
			allStarted = true
			r.warn("all workloads were started before the dumps were loaded, since a server did not appear without them")
			if _, err := r.start(ctx, r.objects); err != nil {
				return "", err
			}
		}
		return "it does not exist yet", nil
	})
}

// serving says what keeps a dump from being loaded through a server, if anything.
func (r *Restore) serving(ctx context.Context, live object) (lack string, _ error) {
	var pods []corev1.Pod
	server, err := workload.Get(ctx, r.API, live.GetKind(), client.ObjectKeyFromObject(live))
	if err == nil {
		pods, err = server.Pods(ctx, r.API)
	}
	if err != nil {
		return err.Error(), nil //nolint:nilerr // It is asked again.
	}
	if volume := r.survivingVolume(server); volume != "" && !r.Overwrite {
		return "", errs.New(errs.NotEmpty,
			"%s has the volume %s, which may have outlasted the cluster with newer data than the dump; look at that, "+
				"and to replace it restore again with --overwrite", server, volume)
	}
	if health.RunningSince(pods, time.Now().Add(-serverGrace)) {
		return "", nil
	}
	return readiness(live)
}

// survivingVolume names a volume of the server that is not created anew with it, if there is one.
func (r *Restore) survivingVolume(server *workload.Workload) string {
	for _, volume := range server.Template.Spec.Volumes {
		if volume.NFS != nil || volume.HostPath != nil || volume.ISCSI != nil || volume.FC != nil {
			return volume.Name
		}
	}
	for _, pvc := range filter(r.objects, ofKind(kindPVC)) {
		name, _, _ := unstructured.NestedString(pvc.Object, "spec", "volumeName")
		if _, selects, _ := unstructured.NestedMap(pvc.Object, "spec", "selector"); (name != "" || selects) && server.Uses(pvc.GetName()) {
			return "of the PVC " + pvc.GetName()
		}
	}
	return ""
}
