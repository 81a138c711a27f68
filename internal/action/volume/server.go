package volume

import (
	"context"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/workload"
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
