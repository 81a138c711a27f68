// Package release installs, observes and uninstalls Modules. Charts and manifests differ only in how they are rendered and annotated.
// Every operation is safe to repeat, and ends with its context.
package release

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/clock"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/kube/resources"
)

// The steps of an operation. The values are API.
const (
	stepFetch     = "fetch"
	stepCRDs      = "crds"
	stepRender    = "render"
	stepApply     = "apply"
	stepPrune     = "prune"
	stepStart     = "start" // of the writers that a recovery has stopped
	stepReadiness = "readiness"
	stepResource  = "resource"
	stepExports   = "exports"
	stepDelete    = "delete"
)

// Release runs the operations and observations of one Module. It watches the Module's objects, so that only those that have changed
// are read again. It holds only a cache, so a restart loses nothing.
type Release struct {
	cluster *resources.Cluster
	// clock measures the time budget, and gives the times in status.
	clock   clock.WithDelayedExecution
	watcher *resources.Watcher
	changed chan struct{}

	mu   sync.Mutex
	seen map[resources.ID]cachedHealth
}

// New returns a Release that calls notify, which must not block, when an object that it has read changes.
func New(cluster *resources.Cluster, clock clock.WithDelayedExecution, notify func()) *Release {
	rel := &Release{cluster: cluster, clock: clock, changed: make(chan struct{}, 1), seen: map[resources.ID]cachedHealth{}}
	rel.watcher = cluster.NewWatcher(func() {
		select {
		case rel.changed <- struct{}{}:
		default:
		}
		notify()
	})
	return rel
}

// Close stops watching.
func (rel *Release) Close() { rel.watcher.Close() }

// ClearCache makes the next operation or observation read every object again.
func (rel *Release) ClearCache() {
	rel.mu.Lock()
	defer rel.mu.Unlock()
	clear(rel.seen)
}

// Job is the input of an operation or observation: a Module, with its operation in status, and what only the controller knows.
type Job struct {
	Module  *v1alpha1.Module
	Imports []Import
	// Exists reports whether there is such a Module.
	Exists func(namespace, name string) bool
}

// Import is another Module's export: its value or, if that is secret, where to read it.
type Import struct {
	TargetPath string
	Value      *apiextensionsv1.JSON
	Export     v1alpha1.Export
}

// ImportFrom resolves an import. It reports false while the other Module has no value for the export.
func ImportFrom(from *v1alpha1.Module, wanted v1alpha1.Import) (Import, bool) {
	declared := slices.IndexFunc(from.Spec.Exports, func(export v1alpha1.Export) bool { return export.Name == wanted.Export })
	read := slices.IndexFunc(from.Status.Exports, func(value v1alpha1.ExportedValue) bool { return value.Name == wanted.Export })
	if declared < 0 || read < 0 {
		return Import{}, false
	}
	return Import{TargetPath: wanted.TargetPath, Value: from.Status.Exports[read].Value, Export: from.Spec.Exports[declared]}, true
}

// session is what every part of a task needs: the Module, the API as its ServiceAccount, and the report of progress.
type session struct {
	owner
	*Tracker
	release    *Release
	api        *resources.Client
	watchedIDs map[resources.ID]bool
	// watching means that the task waits for the readiness of objects that it can read.
	watching bool
}

// task is one call of Run or Observe. It puts the steps in order, and leaves the work on revisions and objects to its parts.
type task struct {
	*session
	revisions *revisionStore
	health    *healthChecker
	applier   *applier
	deleter   *deleter
	hooks     *hookRunner
	drift     *driftDetector
}

// liveObject is an object as the API server has it, with its address. object is nil if it does not exist.
type liveObject struct {
	resources.Ref
	object manifests.Object
}

func (rel *Release) newTask(job Job, tracker *Tracker) (*task, error) {
	m := job.Module
	if recovery := m.Status.Recovery; recovery != nil {
		m.Spec.ReadinessChecks = recovery.ReadinessChecks
	}
	api, err := rel.cluster.As(account.Account{Namespace: m.Namespace, Name: m.Spec.ServiceAccountName.OrDefault()})
	if err != nil {
		return nil, err
	}
	s := &session{owner: owner{job, &m.Spec}, Tracker: tracker, release: rel, api: api, watchedIDs: map[resources.ID]bool{}}
	t := &task{session: s}
	t.revisions = &revisionStore{session: s, store: storeOf(m, api.Core.Secrets(m.Namespace))}
	t.health = &healthChecker{session: s}
	t.applier = &applier{session: s, health: t.health, absent: map[v1alpha1.ObjectKey]bool{}}
	t.deleter = &deleter{session: s, occupied: map[string]bool{}}
	t.hooks = &hookRunner{session: s, revisions: t.revisions, health: t.health, applier: t.applier, deleter: t.deleter}
	t.drift = &driftDetector{session: s, revisions: t.revisions, health: t.health, applier: t.applier}
	return t, nil
}

// timeLeft is how much of the time budget remains.
func (s *session) timeLeft() time.Duration {
	return metatime.Time(s.operation().Deadline).Sub(s.release.clock.Now())
}

func (s *session) watch(ref resources.Ref) resources.Observation {
	s.watchedIDs[ref.ID()] = true
	return s.release.watcher.Watch(s.api, ref)
}

// resolve finds where an object is served, and names the object as the subject of the next requests.
func (s *session) resolve(ctx context.Context, key v1alpha1.ObjectKey, exact bool) (resources.Ref, error) {
	s.requesting(s.api.Describe(key))
	return s.api.Resolve(ctx, key, exact)
}

// get reads an object. The result holds no object if the object or its kind does not exist.
func (s *session) get(ctx context.Context, key v1alpha1.ObjectKey) (found liveObject, err error) {
	if found.Ref, err = s.resolve(ctx, key, false); resources.IsUnknownKind(err) {
		return liveObject{Ref: resources.Ref{ObjectKey: key}}, nil
	} else if err == nil {
		found.object, err = s.api.Get(ctx, found.Ref)
	}
	return found, err
}

// getAndWatch reads an object, and watches it for changes.
func (s *session) getAndWatch(ctx context.Context, key v1alpha1.ObjectKey) (liveObject, error) {
	if ref, err := s.resolve(ctx, key, false); err == nil {
		s.watch(ref)
	}
	return s.get(ctx, key)
}

// Digest hashes a value's JSON, to a string that is short enough for a label.
func Digest[T any](content T) string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(content) // it is plain data
	return fmt.Sprintf("%.12x", sum.Sum(nil))
}
