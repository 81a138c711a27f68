// Package expiry applies a Schedule's retention to the runs that have no backup record. Only their ActionSets
// know where their data is, and only their Blueprint's delete action can remove it.
package expiry

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/cron"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/storage/retention"
)

// Run is a successful run that has artifacts and no backup record, with what retention has decided about it.
type Run struct {
	*v1alpha1.ActionSet
	// Keepers are the retention rules that keep the run.
	Keepers []string
	// Deletion is the decisive attempt to delete the run's data, or nil. Attempts is the number of the latest attempt.
	Deletion *v1alpha1.ActionSet
	Attempts int32

	// Hold is why the run stays although it has expired. Replaced means that a later run, which is kept, has the same artifacts.
	Hold     *errs.Error
	Replaced bool

	series string
}

// Expired reports whether no rule keeps the run.
func (r *Run) Expired() bool { return len(r.Keepers) == 0 }

// Began returns the run's start time, which retention goes by.
func (r *Run) Began() time.Time { return r.Status.StartTime.Time }

// Artifacts returns the input of the run's delete action.
func (r *Run) Artifacts() map[string]v1alpha1.Artifact { return r.Status.Actions[0].Artifacts }

// Deleted reports whether the run's data has been deleted.
func (r *Run) Deleted() bool {
	return r.Deletion != nil && r.Deletion.Status.State == v1alpha1.StateComplete
}

func isRun(set *v1alpha1.ActionSet) bool {
	status := &set.Status
	return set.Labels[v1alpha1.LabelMaintenance] == "" && set.DeletionTimestamp.IsZero() && status.State == v1alpha1.StateComplete && status.StartTime != nil &&
		len(status.Actions) == 1 && len(status.Actions[0].Artifacts) > 0 && status.Actions[0].Backup == nil
}

// seriesOf returns a key that is equal for runs that supersede one another. After an edit of a Schedule's action, its earlier runs are
// not superseded.
func seriesOf(call *v1alpha1.Action) string {
	key, _ := json.Marshal(v1alpha1.Action{
		Name: call.Name, Blueprint: call.Blueprint, Object: call.Object, Profile: call.Profile, Options: call.Options, Secrets: call.Secrets,
		ConfigMaps: call.ConfigMaps,
	})
	return string(key)
}

// Judge finds a Schedule's runs among ActionSets of its namespace, oldest first, and says which rules keep each.
func Judge(schedule *v1alpha1.Schedule, sets []v1alpha1.ActionSet, now time.Time) ([]*Run, error) {
	rule, invalid := repostate.RuleOf(schedule, "")
	zone, err := cron.Zone(rule.Zone)
	if err = cmp.Or(invalid, err); err != nil {
		return nil, err
	}
	runs := runsOf(schedule.Name, sets)
	bySeries := map[string][]*Run{}
	for _, run := range slices.Backward(runs) {
		bySeries[run.series] = append(bySeries[run.series], run)
	}
	judge := func(series []*Run) {
		times := make([]time.Time, len(series))
		for i, run := range series {
			times[i] = run.Began().In(zone)
		}
		for i, keepers := range rule.Keeps(times, now) {
			series[i].Keepers = keepers
			if rule.Policy == (retention.Policy{}) {
				series[i].Keepers = []string{"no policy"}
			}
		}
	}
	for _, series := range bySeries {
		judge(series)
		// The data of a run with a delete attempt may be gone, so that run must not make another one expire.
		judge(slices.DeleteFunc(series, func(run *Run) bool { return run.Deletion != nil }))
	}
	return runs, nil
}

func runsOf(schedule string, sets []v1alpha1.ActionSet) (runs []*Run) {
	byUID := map[string]*Run{}
	for i := range sets {
		if set := &sets[i]; set.Labels[v1alpha1.LabelSchedule] == schedule && isRun(set) {
			run := &Run{ActionSet: set, series: seriesOf(set.Call(0))}
			runs = append(runs, run)
			byUID[string(set.UID)] = run
		}
	}
	for i := range sets {
		if run := byUID[sets[i].Labels[v1alpha1.LabelDeletes]]; run != nil {
			run.addAttempt(&sets[i])
		}
	}
	slices.SortFunc(runs, func(a, b *Run) int { return cmp.Or(a.Began().Compare(b.Began()), cmp.Compare(a.Name, b.Name)) })
	return runs
}

// addAttempt counts a delete attempt, which `belay retry` may have made. The decisive attempt is a success, or else an unfinished
// attempt, or else the latest failure.
func (r *Run) addAttempt(set *v1alpha1.ActionSet) {
	number, _ := strconv.ParseInt(set.Labels[v1alpha1.LabelAttempt], 10, 32)
	r.Attempts = max(r.Attempts, int32(number), 1)
	switch known := r.Deletion; {
	case r.Deleted():
	case known == nil, set.Status.State != v1alpha1.StateFailed:
		r.Deletion = set
	case known.Status.State == v1alpha1.StateFailed && EndOf(set).After(EndOf(known)):
		r.Deletion = set
	}
}

// EndOf returns when a finished ActionSet ended.
func EndOf(set *v1alpha1.ActionSet) time.Time {
	if set.Status.EndTime == nil {
		return set.CreationTimestamp.Time
	}
	return set.Status.EndTime.Time
}
