package volume

import (
	"context"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/realpath"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/worker"
)

// This file has the volumes of a base backup of PostgreSQL that is made from a snapshot.

// DataMount is where a PostgreSQL server has the PVC with its data directory.
type DataMount struct {
	PVC string
	protocol.Mount
}

// FindDataMount returns the mount of the server that the options of a base backup name. If it cannot be told, why says so.
func (t Target) FindDataMount(ctx context.Context, options map[string]string) (_ DataMount, why string, _ error) {
	if options["host"] != "" || !workload.Is(t.Object.KnownKind()) {
		return DataMount{}, "the server is not named by its workload; leave out the option host, and give the workload as the object", nil
	}
	inventory, err := workload.Survey(ctx, t.API, t.Namespace)
	if err != nil {
		return DataMount{}, "", err
	}
	var pods []corev1.Pod
	if server := inventory.Find(t.Object); server != nil {
		pods = workload.Running(inventory.PodsOf(server))
	}
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return options["pod"] != "" && pod.Name != options["pod"] })
	if len(pods) != 1 {
		return DataMount{}, "the workload does not have exactly one running pod; name the primary with the option pod", nil
	}
	mounts := dataMounts(&pods[0], options["container"])
	if len(mounts) != 1 {
		return DataMount{}, "no one PVC is known to have all of the server's databases; set PGDATA on its container, and mount nothing in its base", nil
	}
	return mounts[0], "", nil
}

// dataMounts returns the mounts of PVCs that may have all the databases of the pod's server.
func dataMounts(pod *corev1.Pod, name string) (found []DataMount) {
	containers := pod.Spec.Containers
	chosen := slices.IndexFunc(containers, func(c corev1.Container) bool {
		return c.Name == name || name == "" && workload.RunsServer(&c, ServerImages)
	})
	container := containers[max(chosen, 0)]
	directory := DataDirectoryOf(&container)
	for _, mount := range container.VolumeMounts {
		top := path.Clean(mount.MountPath)
		i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.PersistentVolumeClaim != nil })
		hides := func(other corev1.VolumeMount) bool {
			below := path.Clean(other.MountPath)
			inBase := strings.Contains(strings.TrimPrefix(below, top)+"/", "/base/")
			return below != top && realpath.Within(top, below) && (inBase || directory != "" && realpath.Within(below, directory))
		}
		usable := i >= 0 && !mount.ReadOnly && mount.SubPathExpr == "" && !slices.ContainsFunc(container.VolumeMounts, hides)
		if usable && (directory == "" || realpath.Within(top, directory)) {
			found = append(found, DataMount{pod.Spec.Volumes[i].PersistentVolumeClaim.ClaimName, protocol.Mount{Path: top, SubPath: mount.SubPath}})
		}
	}
	return found
}

// DataDirectoryOf returns PostgreSQL's data directory if a container's spec states it, and else nothing.
func DataDirectoryOf(container *corev1.Container) string {
	for _, variable := range container.Env {
		if variable.Name == "PGDATA" && path.IsAbs(variable.Value) && !strings.Contains(variable.Value, "$(") {
			return path.Clean(variable.Value)
		}
	}
	return ""
}

// ChooseBaseMethod returns the one share of a base backup. That has a class of snapshots unless the files have to be read through the server.
func (t Target) ChooseBaseMethod(ctx context.Context, wishes Wishes, options map[string]string) (function.Share, error) {
	throughServer := function.Share{Label: "server", Size: 1}
	if wishes.Mode == SnapshotNever {
		return throughServer, nil
	}
	mount, why, err := t.FindDataMount(ctx, options)
	switch {
	case err != nil:
		return throughServer, err
	case why != "" && wishes.Mode == SnapshotAlways:
		return throughServer, errs.New(errs.Failed, "the base backup cannot be made from a snapshot, as snapshot=always demands, since %s", why)
	case why != "" && wishes.Expected:
		throughServer.Warnings = []string{"no snapshot is kept, since " + why}
		return throughServer, nil
	case why != "":
		return throughServer, nil
	}
	t.SkipHooks = true // The server's backup mode takes their place.
	c := chooser{Target: t, Wishes: wishes}
	if c.inventory, err = workload.Survey(ctx, t.API, t.Namespace); err != nil {
		return throughServer, err
	}
	if c.inventory.PVC(mount.PVC) == nil {
		return throughServer, nil
	}
	shares, err := c.choose(ctx, []string{mount.PVC})
	if err != nil {
		return throughServer, err
	}
	if shares[0].SnapshotClasses == nil {
		throughServer.Warnings = shares[0].Warnings
		return throughServer, nil
	}
	return shares[0], nil
}

// MountKeptBase gives the worker of a recovery a clone of a base backup's kept snapshot. label is the id of the restic snapshot that names it.
func (r Restore) MountKeptBase(ctx context.Context, label string, spec *worker.Spec) error {
	all, err := r.KeptSnapshots(ctx)
	if err != nil {
		return err
	}
	kept, exists := all[label]
	_, class, err := r.storageOf(ctx, kept.Shape.StorageClass)
	if err != nil && !isObstacle(err) {
		return err
	}
	if !exists || class == "" {
		return errs.New(errs.PodNotStarted, "it was deleted, or no StorageClass fits its clone")
	}
	clone := cloneOf(&kept.Shape, class, kept.Cut)
	spec.Pod.Mounts = append(spec.Pod.Mounts, worker.Mount{PVC: kept.Name, Path: protocol.PodClone, ReadOnly: true, Clone: &clone})
	spec.Env[protocol.KeptVariable] = label
	return nil
}
