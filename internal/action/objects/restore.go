package objects

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Restore creates the objects of a Set. All that it does can be repeated.
type Restore struct {
	*Set
	API client.Client
	// Core finds out why a workload is not ready.
	Core corev1client.CoreV1Interface
	Log  io.Writer
	// Blocked is told what the restore is waiting for, and gets an empty text when that is over.
	Blocked func(cause string)

	// Created, Replaced and Existing name the stage's own objects. Warnings are for whoever runs the restore.
	Created, Replaced, Existing, Warnings []string

	// mu guards the fields that goroutines change, and the log.
	mu       sync.Mutex
	existing map[string]*liveObject
	// liveRevisions has the last revision of each release in the namespace.
	liveRevisions map[string]int
	refused       map[object]refusal
	// withoutStatus names the objects whose saved status could not be written.
	withoutStatus []string
	// missingOwners has, by the name of an object, the names of its owners that do not exist.
	missingOwners map[string][]string
}

// NewRestore returns a Restore that logs nothing.
func NewRestore(set *Set, api client.Client) *Restore {
	return &Restore{
		Set: set, API: api, Log: io.Discard, Blocked: func(string) {},
		existing: map[string]*liveObject{}, liveRevisions: map[string]int{}, refused: map[object]refusal{},
		missingOwners: map[string][]string{},
	}
}

// Run carries out the request's stage.
func (r *Restore) Run(ctx context.Context) error {
	defer r.warnOfLostStatus()
	if r.last() {
		r.Warnings = slices.Clone(r.Notes) // each stage reads the objects, and one note is enough
	}
	if err := r.ensureCluster(ctx); err != nil {
		return err
	}
	if r.first() {
		if err := r.checkStorage(ctx); err != nil {
			return err
		}
	}
	if r.DryRun {
		return r.rehearse(ctx)
	}
	for _, stage := range stages {
		// The objects of an earlier stage are looked at again, since what refused one then may have been mended since.
		if err := r.ensureAll(ctx, filter(r.objects, func(o object) bool { return r.stageOf(o) == stage })); err != nil {
			return err
		}
		if stage == r.Stage {
			break
		}
	}
	if err := r.settle(ctx); err != nil {
		return err
	}
	switch {
	case r.Stage == Serve:
		return r.serve(ctx)
	case r.last():
		return r.finish(ctx)
	}
	return r.refusedVolumes()
}

// lateKinds cannot be created without running pods, or would start workloads that have to wait.
var lateKinds = []string{
	kindPod, kindJob, kindCronJob, "DaemonSet.apps", "ReplicaSet.apps", "ReplicationController", "HorizontalPodAutoscaler.autoscaling",
}

func (r *Restore) isServer(o object) bool { return slices.Contains(r.Servers, sourceOf(o)) }

func (r *Restore) stageOf(o object) Stage {
	late := slices.Contains(lateKinds, kindOf(o))
	switch {
	case kindOf(o) == kindStack:
		return "" // it would resume its Modules, so it follows them
	case late && !r.isServer(o):
		return Finish
	case late, isCustom(o.GroupVersionKind()):
		return Serve
	}
	return Create
}

// isOwn reports whether the request's stage is the first to look at an object.
func (r *Restore) isOwn(o object) bool {
	switch stage := r.stageOf(o); {
	case r.Stage == "", stage == r.Stage:
		return true
	case r.Stage == Finish:
		return stage == "" || stage == Serve && len(r.Servers) == 0
	}
	return false
}

// record adds an object to one of the lists, and logs that.
func (r *Restore) record(list *[]string, verb string, o object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.DryRun {
		verb = "would have " + verb
	}
	*list = append(*list, nameOf(o))
	fmt.Fprintln(r.Log, verb, nameOf(o))
}

func (r *Restore) warn(warning string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Warnings = append(r.Warnings, warning)
}
