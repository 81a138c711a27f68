// Package metrics measures an installation for Prometheus. A label's value is one of a fixed few, or names an object that exists now. It
// is never a run, a backup or a message.
package metrics

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/report/overview"
)

const (
	kindActionSet = "ActionSet"
	kindModule    = "Module"
)

// buckets range from half a second to the default timeout of a run.
var buckets = []float64{0.5, 2, 5, 15, 60, 180, 600, 1800, 3600, 3 * 3600, 8 * 3600, 24 * 3600}

// Metrics count what happens while this operator is the leader.
type Metrics struct {
	cache                                     cache.Cache
	clock                                     clock.PassiveClock
	runs, processed, transferred, firings     *prometheus.CounterVec
	runDuration, operationDuration, queueWait *prometheus.HistogramVec
}

// New returns Metrics whose known series all start at zero, so that the first event shows as an increase.
func New(cached cache.Cache, now clock.PassiveClock) *Metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	m := &Metrics{
		cache: cached, clock: now,
		runs:              counter("belay_runs_total", "ActionSets that have ended.", "task", "outcome"),
		processed:         counter("belay_processed_bytes_total", "Bytes that those have worked through.", "task"),
		transferred:       counter("belay_transferred_bytes_total", "Bytes that those have moved to or from a store.", "task"),
		firings:           counter("belay_rule_firings_total", "Times that a rule has run, also one that only waits.", "controller", "rule"),
		runDuration:       histogram("belay_run_duration_seconds", "Time from the pickup of an ActionSet to its end.", "task", "outcome"),
		operationDuration: histogram("belay_operation_duration_seconds", "Time from the pickup of work on a Module or a Server to its end.", "kind", "outcome"),
		queueWait:         histogram("belay_queue_wait_seconds", "Time that work has waited for pickup.", "kind"),
	}
	for _, outcome := range []string{string(v1alpha1.StateComplete), string(v1alpha1.StateFailed)} {
		for _, task := range overview.Tasks {
			m.runs.WithLabelValues(string(task), outcome)
			m.runDuration.WithLabelValues(string(task), outcome)
			m.processed.WithLabelValues(string(task))
			m.transferred.WithLabelValues(string(task))
		}
		m.operationDuration.WithLabelValues(kindModule, outcome)
		m.operationDuration.WithLabelValues(v1alpha1.KindServer, outcome)
	}
	m.queueWait.WithLabelValues(kindActionSet)
	m.queueWait.WithLabelValues(kindModule)
	return m
}

// Fired counts one firing of a rule.
func (m *Metrics) Fired(controller, rule string) { m.firings.WithLabelValues(controller, rule).Inc() }

// Run reports to the registry until ctx ends.
func (m *Metrics) Run(ctx context.Context, registry prometheus.Registerer) error {
	err := errors.Join(
		onChange(ctx, m.cache, &v1alpha1.ActionSet{}, m.setChanged),
		onChange(ctx, m.cache, &v1alpha1.Module{}, m.moduleChanged),
		onChange(ctx, m.cache, &v1alpha1.Server{}, m.serverChanged),
	)
	collectors := []prometheus.Collector{
		m.runs, m.processed, m.transferred, m.firings, m.runDuration, m.operationDuration, m.queueWait, gauges{ctx, m.cache, m.clock},
	}
	for _, collector := range collectors {
		err = errors.Join(err, registry.Register(collector))
		defer registry.Unregister(collector)
	}
	if err == nil {
		<-ctx.Done()
	}
	return err
}

func onChange[T client.Object](ctx context.Context, informers cache.Informers, kind T, changed func(was, now T)) error {
	informer, err := informers.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
		was, _ := before.(T)
		now, _ := after.(T)
		changed(was, now)
	}})
	return err
}

func seconds(from, to time.Time) float64 { return max(to.Sub(from).Seconds(), 0) }

func (m *Metrics) setChanged(was, now *v1alpha1.ActionSet) {
	if now.Spec.History != nil || was.Status.State.Finished() {
		return
	}
	status := &now.Status
	began := metatime.Time(now.Status.StartTime)
	if was.Status.StartTime == nil && !began.IsZero() {
		queued := cmp.Or(metatime.Time(cmp.Or(status.QueuedTime, was.Status.QueuedTime)), now.CreationTimestamp.Time)
		m.queueWait.WithLabelValues(kindActionSet).Observe(seconds(queued, began))
	}
	if !status.State.Finished() {
		return
	}
	task := string(overview.TaskOf(&now.Spec.Actions[0]))
	m.runs.WithLabelValues(task, string(status.State)).Inc()
	if !began.IsZero() {
		m.runDuration.WithLabelValues(task, string(status.State)).Observe(seconds(began, metatime.Time(status.EndTime)))
	}
	for _, action := range status.Actions {
		for _, phase := range action.Phases {
			m.processed.WithLabelValues(task).Add(float64(max(phase.Progress.ExtraStats.ProcessedBytes, 0)))
			m.transferred.WithLabelValues(task).Add(float64(max(phase.Progress.ExtraStats.TransferredBytes, 0)))
		}
	}
}

func (m *Metrics) moduleChanged(was, now *v1alpha1.Module) {
	before := cmp.Or(was.Status.Operation, &v1alpha1.Operation{})
	op := now.Status.Operation
	switch {
	case op == nil || op.StartTime == nil:
	case before.State != v1alpha1.StateRunning:
		if op.State == v1alpha1.StateRunning {
			m.queueWait.WithLabelValues(kindModule).Observe(seconds(metatime.Time(cmp.Or(was.Status.QueuedTime, op.StartTime)), op.StartTime.Time))
		}
	case op.ID != before.ID && now.Status.Recovery != nil: // a recovery begins in the write that ends the failed upgrade
		m.operationDuration.WithLabelValues(kindModule, string(v1alpha1.StateFailed)).Observe(seconds(metatime.Time(before.StartTime), op.StartTime.Time))
	case op.State.Finished():
		m.operationDuration.WithLabelValues(kindModule, string(op.State)).Observe(seconds(op.StartTime.Time, metatime.Time(op.EndTime)))
	}
}

func (m *Metrics) serverChanged(was, now *v1alpha1.Server) {
	before, op := was.Status.Operation, now.Status.Operation
	if before != nil && op != nil && before.State == v1alpha1.StateRunning && op.State.Finished() {
		m.operationDuration.WithLabelValues(v1alpha1.KindServer, string(op.State)).Observe(seconds(op.StartTime.Time, metatime.Time(op.EndTime)))
	}
}
