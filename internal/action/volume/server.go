package volume

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/worker"
)

var (
	// ServerImages matches the name or the image of a container that runs a database which Belay knows.
	ServerImages = regexp.MustCompile(`(?i)postgres|postgis|pgvector|timescale|spilo|mysql|mariadb|percona|mongo|redis|valkey`)
	redisImages  = regexp.MustCompile(`(?i)redis|valkey`)
	redisCommand = regexp.MustCompile(`(redis|valkey)-server`)
)

// serverContainer returns the container that is most likely to run a database on a PVC.
func serverContainer(pod *corev1.Pod, pvc string) *corev1.Container {
	for _, container := range workload.Writers(pod, pvc) {
		if workload.RunsServer(&container, ServerImages) {
			return &container
		}
	}
	return workload.ContainerUsing(pod, pvc)
}

// Server says where the database on a PVC runs.
type Server struct {
	Workload *v1alpha1.ObjectReference `json:"workload"`
	// Options pick the pod and the container for a database's Blueprint.
	Options map[string]string `json:"options"`
	// Pods are those in which it runs now, with its replicas.
	Pods []string `json:"pods"`
	// Wanted is how many pods there should be.
	Wanted int `json:"-"`
}

// serverOn returns the zero Server if no workload uses the PVC. Unless the target is that whole workload, only the PVC's own pod counts.
func (t Target) serverOn(inventory *workload.Inventory, pvc string) (server Server) {
	users, like := inventory.Users(pvc), modelPod(inventory, pvc)
	if len(users) == 0 {
		return server
	}
	w := users[max(0, slices.IndexFunc(users, func(w *workload.Workload) bool { return w.Owns(like) }))]
	server = Server{Workload: w.Reference(), Options: map[string]string{}, Wanted: int(w.Replicas)}
	if len(workload.Writers(like, pvc)) == 1 {
		server.Options["container"] = workload.ContainerUsing(like, pvc).Name
	}
	pods := inventory.PodsOf(w)
	if inventory.Find(t.Object) != w {
		pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.Name != like.Name })
		server.Options["pod"], server.Wanted = like.Name, 1
	}
	for _, pod := range workload.Running(pods) {
		if pod.Status.PodIP != "" {
			server.Pods = append(server.Pods, pod.Name)
		}
	}
	return server
}

// Dumpable returns the server that may be running on a batch of PVCs, its pod, and the engines that it could be, in order of preference.
// There are none unless the batch has all of one pod's own PVCs, since another might hold a second server that a dump would be taken for.
func (t Target) Dumpable(ctx context.Context, batch []string) (server Server, pod string, engines []string, _ error) {
	inventory, err := workload.Survey(ctx, t.API, t.Namespace)
	if err != nil {
		return server, "", nil, err
	}
	pods := writersOf(inventory, batch[0])
	if len(pods) != 1 || slices.ContainsFunc(inventory.PVCs, func(other corev1.PersistentVolumeClaim) bool {
		return !slices.Contains(batch, other.Name) && t.skipped(&other) == "" &&
			sharesWriter(inventory, batch[0], []string{other.Name}) && len(writersOf(inventory, other.Name)) == 1
	}) {
		return server, "", nil, nil
	}
	if server = t.serverOn(inventory, batch[0]); !slices.Contains(server.Pods, pods[0].Name) {
		return server, "", nil, nil
	}
	engines = []string{"postgres", "mysql", "mongodb"}
	// The files of Redis do not show whether it runs.
	if slices.ContainsFunc(workload.Writers(&pods[0], batch[0]), func(c corev1.Container) bool {
		return workload.RunsServer(&c, redisImages) || redisCommand.MatchString(strings.Join(slices.Concat(c.Command, c.Args), " "))
	}) {
		engines = append(engines, "redis")
	}
	return server, pods[0].Name, engines, nil
}

// LoadMode is the value of the option load. The empty one means LoadToo.
type LoadMode string

// The modes.
const (
	LoadToo  LoadMode = "true"
	LoadNot  LoadMode = "false"
	LoadOnly LoadMode = "only"
)

// dumpedVolumes returns those of the volumes whose server's dump the restore has to load.
func (r Restore) dumpedVolumes(volumes []v1alpha1.Volume) []v1alpha1.Volume {
	return slices.DeleteFunc(slices.Clone(volumes), func(v v1alpha1.Volume) bool { return v.Dump == "" || r.Load == LoadNot || r.Partial })
}

// checkLoadable refuses a restore that would bring a PVC back without its database.
func (r Restore) checkLoadable(inventory *workload.Inventory, volume v1alpha1.Volume, stopped []v1alpha1.StoppedWorkload) error {
	const filesOnly = "or restore only the other files with --option load=false"
	runs := slices.ContainsFunc(inventory.Users(volume.Claim), func(w *workload.Workload) bool {
		return !slices.ContainsFunc(r.Later, w.Uses) &&
			slices.ContainsFunc(stopped, func(s v1alpha1.StoppedWorkload) bool { return s.UID == string(w.GetUID()) && s.Replicas > 0 })
	})
	switch {
	case !r.CanLoad:
		return errs.New(errs.Invalid, "the backup has a dump in place of the database's files, and the action has no phase LoadDump; add one, %s", filesOnly)
	case !runs:
		return errs.New(errs.NotFound, "the backup has a %s dump in place of the database's files, and no workload would run a server on the PVC %s "+
			"to load it, so nothing was written; create or scale up such a workload, %s", volume.Dump, volume.Claim, filesOnly)
	}
	return nil
}

// Loading is what a restore has to do about the backup's dump.
type Loading struct {
	Server
	// Volumes are those for whose files the dump stands in. There are none if nothing is to be loaded.
	Volumes []v1alpha1.Volume
	// Fresh means that the restore has created their PVCs.
	Fresh bool
}

// PlanLoad finds the server into which the backup's dump goes.
func (r Restore) PlanLoad(ctx context.Context) (loading Loading, _ error) {
	if len(r.dumpedVolumes(r.State.Volumes)) == 0 {
		return loading, nil
	}
	inventory, err := workload.Survey(ctx, r.API, r.Namespace)
	if err != nil {
		return loading, err
	}
	volumes := r.State.Volumes
	if r.State.Stage == v1alpha1.StageRead { // the files are not restored
		if volumes, err = r.assign(inventory); err != nil {
			return loading, err
		}
	}
	if loading.Volumes = r.dumpedVolumes(volumes); len(loading.Volumes) == 0 {
		return loading, nil
	}
	target, pvc := r.Target, loading.Volumes[0].Claim
	if r.To != "" {
		target.Object = nil
	}
	loading.Server, loading.Fresh = target.serverOn(inventory, pvc), r.created(inventory.PVC(pvc))
	if loading.Workload == nil {
		return loading, errs.New(errs.NotFound, "no workload uses the PVC %s, so the dump cannot be loaded; create it, and run `belay retry`", pvc)
	}
	return loading, nil
}

// BuildExtrasJob has a worker add the files that lay among a dumped server's own, while that server runs.
func (r Restore) BuildExtrasJob(ctx context.Context, volume v1alpha1.Volume, spec *worker.Spec) error {
	inventory, err := r.buildWriter(ctx, volume, spec)
	if err != nil {
		return err
	}
	if like := modelPod(inventory, volume.Claim); like != nil {
		spec.Pod.Node = like.Spec.NodeName
	}
	// The kubelet would change the modes of the server's files for an fsGroup.
	spec.Pod.Identity.FSGroup, cmp.Or(spec.Pod.Fallback, spec.Pod.Identity).FSGroup = nil, nil
	spec.Pod.Mounts[0].Shared, spec.Destination.Extras = true, true
	return nil
}
