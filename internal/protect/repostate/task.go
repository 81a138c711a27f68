package repostate

import (
	"path"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/cron"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/storage/retention"
)

// Task is an action of the Blueprint belay-maintenance, and the value of the label belay.dev/maintenance.
type Task string

// The tasks.
const (
	Forget   Task = "forget"
	Prune    Task = "prune"
	Check    Task = "check"
	Identify Task = "identify"
	// ReadBack reads one backup back.
	ReadBack Task = "read"
	// FindMoment is the dry run of a recovery to a moment.
	FindMoment Task = "moment"
	// Look answers one `belay ls`, `belay cat` or `belay diff`.
	Look Task = "look"
	// Copy copies backups from the action's copyFrom.
	Copy Task = "copy"
	// AddPassword and RemovePassword are the two halves of a rotation.
	AddPassword    Task = "addPassword"
	RemovePassword Task = "removePassword"
)

// OnlyReads reports whether the task leaves its repository as it is.
func (t Task) OnlyReads() bool { return t == ReadBack || t == FindMoment || t == Look }

// Delete labels the ActionSet that removes an expired run's data. It calls the delete action of the run's own Blueprint.
const Delete Task = "delete"

// Set returns an unnamed ActionSet that runs the task on a Repository.
func (t Task) Set(repository string, options map[string]string) *v1alpha1.ActionSet {
	return &v1alpha1.ActionSet{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelMaintenance: string(t)}, Finalizers: []string{v1alpha1.Finalizer}},
		Spec: v1alpha1.ActionSetSpec{Actions: []v1alpha1.Action{{
			Name: string(t), Blueprint: v1alpha1.BlueprintMaintenance, Repository: repository, Options: options,
		}}},
	}
}

// SetLike is like Set, but the ActionSet reaches the repository as a Schedule's own runs do: with their ServiceAccount, PATH and pod
// settings.
func (t Task) SetLike(schedule *v1alpha1.Schedule, options map[string]string) *v1alpha1.ActionSet {
	like := schedule.Spec.DeepCopy()
	set := t.Set(like.Action.Repository, options)
	set.Spec.ServiceAccountName = like.ServiceAccountName
	if like.Local != nil {
		set.Spec.Local = &v1alpha1.Caller{Env: like.Local.Env}
	}
	call := &set.Spec.Actions[0]
	call.PodOverride, call.PodLabels, call.PodAnnotations = like.Action.PodOverride, like.Action.PodLabels, like.Action.PodAnnotations
	return set
}

// Timing returns the cron specification of a Schedule's task. The empty task is the Schedule's action.
func Timing(schedule *v1alpha1.Schedule, task Task, line string) cron.Spec {
	maker := schedule.Maker()
	spec := cron.Spec{
		Schedule: line, TimeZone: schedule.Spec.TimeZone, Window: schedule.Spec.Window, Seed: path.Join(maker.Namespace, maker.Name, string(task)),
	}
	if task != "" && !cron.Random(line) {
		spec.Window = ""
	}
	return spec
}

const defaultMaxWait = 7 * 24 * time.Hour

// RuleOf returns a Schedule's retention rule. The rule of a suspended or deleted Schedule is passive.
func RuleOf(schedule *v1alpha1.Schedule, installation string) (retention.Rule, error) {
	maker := schedule.Maker()
	rule := retention.Rule{
		Zone: schedule.Spec.TimeZone, Installation: installation, Namespace: maker.Namespace, Schedule: maker.Name,
		Passive: schedule.Spec.Suspend || !schedule.DeletionTimestamp.IsZero(), IsCopy: schedule.Labels[v1alpha1.LabelCopy] != "",
	}
	for _, each := range schedule.Spec.Copies {
		limit, err := budget.ParseOr(string(each.MaxWait), defaultMaxWait)
		if err != nil {
			return rule, err
		}
		since := metatime.Time(schedule.Status.CopyStatus(each.Repository).LastSuccess)
		rule.Waits = append(rule.Waits, retention.Wait{Repository: each.Repository, Since: since, Limit: limit})
	}
	if schedule.Spec.Maintains != nil {
		timetable, err := cron.Parse(Timing(schedule, "", schedule.Spec.Schedule))
		if err != nil {
			return rule, err
		}
		rule.Turns = timetable.Line
	}
	if continuous := schedule.Spec.Continuous; continuous != nil {
		var err error
		if rule.Window, err = budget.Parse(string(continuous.Window)); err != nil {
			return rule, err
		}
	}
	given := schedule.Spec.Retention
	if given == nil {
		return rule, nil
	}
	within, err := budget.ParseOr(string(given.KeepWithin), 0)
	rule.Policy = retention.Policy{
		Last: int(given.KeepLast), Hourly: int(given.KeepHourly), Daily: int(given.KeepDaily),
		Weekly: int(given.KeepWeekly), Monthly: int(given.KeepMonthly), Yearly: int(given.KeepYearly), Within: within,
	}
	if given.Adopt != nil {
		rule.Adopt = new(retention.Adoption(*given.Adopt))
	}
	return rule, err
}
