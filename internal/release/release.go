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
	"belay.dev/belay/internal/kube/health"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/release/history"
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

// task is the state of one call of Run or Observe.
type task struct {
	Job
	*Tracker
	release *Release
	spec    *v1alpha1.ModuleSpec
	api     *resources.Client
	store   history.Store
	checks  health.Checks

	watchedIDs map[resources.ID]bool
	// absent are the objects that did not exist just before the revision was stored.
	absent map[v1alpha1.ObjectKey]bool
	// occupied are the namespaces with an object that is to stay.
	occupied map[string]bool
	// watching means that the task waits for the readiness of objects that it can read.
	watching bool
	// afterBadRevision means that the last revision failed, or may have.
	afterBadRevision bool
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
	return &task{
		Job: job, Tracker: tracker, release: rel, spec: &m.Spec, api: api, watchedIDs: map[resources.ID]bool{}, occupied: map[string]bool{},
		absent: map[v1alpha1.ObjectKey]bool{},
		store:  history.Store{Secrets: api.Core.Secrets(m.Namespace), Name: m.ReleaseName(), Helm: m.Spec.Helm != nil},
	}, nil
}

func (t *task) operation() *v1alpha1.Operation { return t.Module.Status.Operation }

// timeLeft is how much of the time budget remains.
func (t *task) timeLeft() time.Duration {
	return metatime.Time(t.operation().Deadline).Sub(t.release.clock.Now())
}

func (t *task) watch(ref resources.Ref) resources.Observation {
	t.watchedIDs[ref.ID()] = true
	return t.release.watcher.Watch(t.api, ref)
}

// get reads an object. The result holds no object if the object or its kind does not exist.
func (t *task) get(ctx context.Context, key v1alpha1.ObjectKey) (found liveObject, err error) {
	t.requesting(t.api.Describe(key))
	if found.Ref, err = t.api.Resolve(ctx, key, false); resources.IsUnknownKind(err) {
		return liveObject{Ref: resources.Ref{ObjectKey: key}}, nil
	} else if err == nil {
		found.object, err = t.api.Get(ctx, found.Ref)
	}
	return found, err
}

// getAndWatch reads an object, and watches it for changes.
func (t *task) getAndWatch(ctx context.Context, key v1alpha1.ObjectKey) (liveObject, error) {
	t.requesting(t.api.Describe(key))
	if ref, err := t.api.Resolve(ctx, key, false); err == nil {
		t.watch(ref)
	}
	return t.get(ctx, key)
}

// Digest hashes a value's JSON, to a string that is short enough for a label.
func Digest[T any](content T) string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(content) // it is plain data
	return fmt.Sprintf("%.12x", sum.Sum(nil))
}
