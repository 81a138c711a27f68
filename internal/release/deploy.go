// Package release installs, observes and uninstalls Modules. Charts and manifests differ only in how they
// are rendered and marked. All that it does can be repeated, and ends with its context.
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

// Site follows one Module's objects, so that only those that have changed are read again. It keeps nothing that matters.
type Site struct {
	cluster *resources.Cluster
	// clock is that of the budget, and of the times in status.
	clock   clock.WithDelayedExecution
	lookout *resources.Watcher
	news    chan struct{}

	mu   sync.Mutex
	seen map[resources.ID]sight
}

// NewSite calls notify, which must not block, when something that it has read has changed.
func NewSite(cluster *resources.Cluster, clock clock.WithDelayedExecution, notify func()) *Site {
	s := &Site{cluster: cluster, clock: clock, news: make(chan struct{}, 1), seen: map[resources.ID]sight{}}
	s.lookout = cluster.NewWatcher(func() {
		select {
		case s.news <- struct{}{}:
		default:
		}
		notify()
	})
	return s
}

// Close stops following.
func (s *Site) Close() { s.lookout.Close() }

// Forget has everything read afresh.
func (s *Site) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.seen)
}

// Job is a Module, with its operation in status, and what only the controller knows.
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

// ImportFrom is false while the other Module has no value for the export.
func ImportFrom(from *v1alpha1.Module, wanted v1alpha1.Import) (Import, bool) {
	declared := slices.IndexFunc(from.Spec.Exports, func(export v1alpha1.Export) bool { return export.Name == wanted.Export })
	read := slices.IndexFunc(from.Status.Exports, func(value v1alpha1.ExportedValue) bool { return value.Name == wanted.Export })
	if declared < 0 || read < 0 {
		return Import{}, false
	}
	return Import{TargetPath: wanted.TargetPath, Value: from.Status.Exports[read].Value, Export: from.Spec.Exports[declared]}, true
}

// task is one use of a Site.
type task struct {
	Job
	*Tracker
	site   *Site
	spec   *v1alpha1.ModuleSpec
	api    *resources.Client
	store  history.Store
	checks health.Checks

	followed map[resources.ID]bool
	// absent are the objects that did not exist just before the revision was stored.
	absent map[v1alpha1.ObjectKey]bool
	// occupied are the namespaces with an object that is to stay.
	occupied map[string]bool
	// watching means that it waits for objects that it can read.
	watching bool
	// mending means that the last revision was a bad one, or may have been.
	mending bool
}

// placed is an object and where it is served.
type placed struct {
	resources.Ref
	object manifests.Object
}

func (s *Site) newTask(job Job, tracker *Tracker) (*task, error) {
	m := job.Module
	if recovery := m.Status.Recovery; recovery != nil {
		m.Spec.ReadinessChecks = recovery.ReadinessChecks
	}
	api, err := s.cluster.As(account.Account{Namespace: m.Namespace, Name: m.Spec.ServiceAccountName.OrDefault()})
	if err != nil {
		return nil, err
	}
	return &task{
		Job: job, Tracker: tracker, site: s, spec: &m.Spec, api: api, followed: map[resources.ID]bool{}, occupied: map[string]bool{}, absent: map[v1alpha1.ObjectKey]bool{},
		store: history.Store{Secrets: api.Core.Secrets(m.Namespace), Name: m.ReleaseName(), Helm: m.Spec.Helm != nil},
	}, nil
}

func (t *task) operation() *v1alpha1.Operation { return t.Module.Status.Operation }

// left is how much of the budget remains.
func (t *task) left() time.Duration {
	return metatime.Time(t.operation().Deadline).Sub(t.site.clock.Now())
}

func (t *task) follow(ref resources.Ref) resources.Observation {
	t.followed[ref.ID()] = true
	return t.site.lookout.Follow(t.api, ref)
}

// find returns no object if it does not exist, or its kind does not.
func (t *task) find(ctx context.Context, key v1alpha1.ObjectKey) (found placed, err error) {
	t.asking(t.api.Describe(key))
	if found.Ref, err = t.api.Resolve(ctx, key, false); resources.IsUnknownKind(err) {
		return placed{Ref: resources.Ref{ObjectKey: key}}, nil
	} else if err == nil {
		found.object, err = t.api.Get(ctx, found.Ref)
	}
	return found, err
}

// read is find for an object whose changes matter.
func (t *task) read(ctx context.Context, key v1alpha1.ObjectKey) (placed, error) {
	t.asking(t.api.Describe(key))
	if ref, err := t.api.Resolve(ctx, key, false); err == nil {
		t.follow(ref)
	}
	return t.find(ctx, key)
}

// Digest is short enough for a label.
func Digest[T any](content T) string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(content) // it is plain data
	return fmt.Sprintf("%.12x", sum.Sum(nil))
}
