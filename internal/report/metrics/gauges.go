package metrics

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/report/overview"
)

var described []*prometheus.Desc

func gauge(name, help string, labels ...string) *prometheus.Desc {
	described = append(described, prometheus.NewDesc(name, help, labels, nil))
	return described[len(described)-1]
}

var (
	up             = gauge("belay_up", "1 if this operator leads, and can read its objects.")
	unfinishedWork = gauge("belay_work", "ActionSets, and operations of Modules and Servers, that have not ended.", "state")
	needsAttention = gauge("belay_application_needs_attention", "1 if `belay status` lists a problem for the application.", "namespace", "application")
	backupAge      = gauge("belay_last_good_backup_age_seconds",
		"Time since the last good backup began. Absent if there is none, or it is suspect.", "namespace", "application")
	backupBytes   = gauge("belay_last_good_backup_bytes", "Size of that backup.", "namespace", "application")
	drillFailed   = gauge("belay_drill_failed", "1 if the last drill failed. Absent if there was none.", "namespace", "application")
	overdue       = gauge("belay_schedule_overdue", "1 if the last success of the Schedule is too old.", "namespace", "schedule")
	scheduleReady = gauge("belay_schedule_ready", "0 if the Schedule is not valid, cannot run, has lost its backups or is overdue.", "namespace", "schedule")
	suspended     = gauge("belay_schedule_suspended", "1 if the Schedule is suspended.", "namespace", "schedule")
	lastSuccess   = gauge("belay_schedule_last_success_timestamp_seconds", "When its last run that succeeded began.", "namespace", "schedule")
	sourceShrank  = gauge("belay_schedule_source_shrank", "1 if the Schedule's source has lost data, and nobody has accepted that.", "namespace", "schedule")
	dataAtRisk    = gauge("belay_schedule_data_at_risk_seconds",
		"How many seconds of commits a continuous Schedule could not recover. Absent until it can recover a moment.", "namespace", "schedule")
	copyLag = gauge("belay_schedule_copy_lag_seconds",
		"For how long a copy has lacked a good backup, or WAL. 0 if it lacks nothing.", "namespace", "schedule", "repository")
	locked        = gauge("belay_repository_locked", "0 if Object Lock may not protect the repository for its whole period.", "namespace", "repository")
	lockedUntil   = gauge("belay_repository_locked_until_timestamp_seconds", "When the first of its locks ends.", "namespace", "repository")
	unprotected   = gauge("belay_policy_unprotected_namespaces", "Namespaces that match a BackupPolicy, and that it does not protect.", "policy")
	policyReady   = gauge("belay_policy_ready", "0 if the BackupPolicy, or one of its namespaces, has a problem.", "policy")
	damaged       = gauge("belay_repository_damaged", "1 if the repository is known to be damaged.", "namespace", "repository")
	lastCheck     = gauge("belay_repository_last_check_timestamp_seconds", "When a check last passed.", "namespace", "repository")
	lastPrune     = gauge("belay_repository_last_prune_timestamp_seconds", "When a prune last succeeded.", "namespace", "repository")
	manifestState = gauge("belay_module_manifest_state", "1 for the Module's manifest state: whether its objects are applied and running.",
		"namespace", "module", "state")
	moduleState    = gauge("belay_module_state", "1 for its module state: what its own operator reports.", "namespace", "module", "state")
	waitingForUser = gauge("belay_module_waiting_for_user", "1 if its deletion waits for a user.", "namespace", "module")
	serverReady    = gauge("belay_server_ready", "1 if the Server is Ready.", "namespace", "server")
)

var (
	manifestStates = []string{"Ready", "Processing", "Deleting", "Error"}
	moduleStates   = append(slices.Clone(manifestStates), "Warning")
)

// gauges are read from the cache at each scrape, so an object's series disappear when it is deleted.
type gauges struct {
	lifetime context.Context
	cache    client.Reader
	clock    clock.PassiveClock
}

func (gauges) Describe(out chan<- *prometheus.Desc) {
	for _, description := range described {
		out <- description
	}
}

type scrape chan<- prometheus.Metric

func (out scrape) value(of *prometheus.Desc, value float64, labels ...string) {
	if metric, err := prometheus.NewConstMetric(of, prometheus.GaugeValue, value, labels...); err == nil {
		out <- metric
	}
}

func (out scrape) flag(of *prometheus.Desc, set bool, labels ...string) {
	out.value(of, map[bool]float64{true: 1}[set], labels...)
}

func (out scrape) timestamp(of *prometheus.Desc, at time.Time, labels ...string) {
	if !at.IsZero() {
		out.value(of, float64(at.Unix()), labels...)
	}
}

func (g gauges) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(g.lifetime, 5*time.Second)
	defer cancel()
	var sets v1alpha1.ActionSetList
	objects, err := overview.ReadObjects(ctx, g.cache, client.UnsafeDisableDeepCopy)
	err = errors.Join(err, g.cache.List(ctx, &sets, client.UnsafeDisableDeepCopy))
	out := scrape(metrics)
	out.flag(up, err == nil)
	if err != nil {
		return
	}
	pointers := make([]*v1alpha1.ActionSet, len(sets.Items))
	for i := range sets.Items {
		pointers[i] = &sets.Items[i]
	}
	seen := overview.Build(overview.Inputs{Objects: objects, Histories: maps.Collect(overview.SummarizeSets(pointers))}, g.clock.Now())

	work := map[v1alpha1.State]float64{v1alpha1.StatePending: 0, v1alpha1.StateRunning: 0}
	for _, item := range seen.Running {
		work[item.State]++
	}
	for state, count := range work {
		out.value(unfinishedWork, count, string(state))
	}
	out.applications(seen)
	for _, m := range seen.Modules {
		out.module(m)
	}
	for _, s := range objects.Schedules.Items {
		out.flag(overdue, overview.Condition(&s.Status.CommonStatus, v1alpha1.ConditionOverdue).Status == metav1.ConditionTrue, s.Namespace, s.Name)
		out.flag(scheduleReady, overview.Condition(&s.Status.CommonStatus, v1alpha1.ConditionReady).Status != metav1.ConditionFalse, s.Namespace, s.Name)
		out.flag(suspended, s.Spec.Suspend, s.Namespace, s.Name)
		out.flag(sourceShrank, overview.Condition(&s.Status.CommonStatus, v1alpha1.ConditionSourceShrank).Status == metav1.ConditionTrue, s.Namespace, s.Name)
		if continuous := s.Status.Continuous; continuous != nil && continuous.SafeTime != nil {
			out.value(dataAtRisk, seconds(continuous.SafeTime.Time, seen.Time), s.Namespace, s.Name)
		}
		out.timestamp(lastSuccess, metatime.Time(s.Status.LastSuccess), s.Namespace, s.Name)
		for _, each := range s.Status.Copies {
			out.value(copyLag, seconds(cmp.Or(metatime.Time(each.BehindSince), seen.Time), seen.Time), s.Namespace, s.Name, each.Repository)
		}
	}
	for _, r := range objects.Repositories.Items {
		if lock := r.Status.Lock; lock != nil {
			out.flag(locked, overview.Condition(&r.Status.CommonStatus, v1alpha1.ConditionLocked).Status == metav1.ConditionTrue, r.Namespace, r.Name)
			out.timestamp(lockedUntil, metatime.Time(lock.ProtectedUntil), r.Namespace, r.Name)
		}
	}
	for _, p := range objects.Policies.Items {
		out.value(unprotected, float64(p.Status.Namespaces-p.Status.Protected), p.Name)
		out.flag(policyReady, overview.Condition(&p.Status.CommonStatus, v1alpha1.ConditionReady).Status != metav1.ConditionFalse, p.Name)
	}
	for _, r := range seen.Repositories {
		out.flag(damaged, r.Damaged, r.Namespace, r.Name)
		out.timestamp(lastCheck, r.LastCheck, r.Namespace, r.Name)
		out.timestamp(lastPrune, r.LastPrune, r.Namespace, r.Name)
	}
	for _, s := range seen.Servers {
		out.flag(serverReady, s.State == v1alpha1.ServerReady, s.Namespace, s.Name)
	}
}

func (out scrape) applications(seen overview.Overview) {
	// A drill can fail without a result: before it has found a backup, or for a source that is not an application of its own.
	failed := map[[2]string]bool{}
	for _, p := range seen.Problems {
		if p.Drilled != "" {
			failed[[2]string{p.Namespace, p.Drilled}] = true
		}
	}
	for _, app := range seen.Applications {
		out.flag(needsAttention, app.Severity != "", app.Namespace, app.Name)
		if saved := app.LastBackup; saved != nil && saved.State.Restorable() {
			out.value(backupAge, seconds(saved.Time, seen.Time), app.Namespace, app.Name)
			out.value(backupBytes, float64(saved.Bytes), app.Namespace, app.Name)
		}
		if key := [2]string{app.Namespace, app.Name}; app.LastDrill != nil && app.LastDrill.Passed && !failed[key] {
			failed[key] = false
		}
	}
	for key, bad := range failed {
		out.flag(drillFailed, bad, key[:]...)
	}
}

func (out scrape) module(m overview.Module) {
	for _, state := range manifestStates {
		out.flag(manifestState, string(m.ManifestState) == state, m.Namespace, m.Name, state)
	}
	out.flag(waitingForUser, m.ManifestReason == v1alpha1.ReasonWaitingForUser, m.Namespace, m.Name)
	if m.ModuleState == "" {
		return
	}
	for _, state := range moduleStates {
		out.flag(moduleState, m.ModuleState == state, m.Namespace, m.Name, state)
	}
}
