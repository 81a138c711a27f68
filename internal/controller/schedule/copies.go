package schedule

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/drill"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/rules"
)

// walCopyPause is the time between two copies of a continuous Schedule's WAL.
const walCopyPause = 5 * time.Minute

// copyTasks lists the task of each lane that a copy has.
var copyTasks = []repostate.Task{repostate.Copy, repostate.Forget, drill.Label}

// replica is one of the Schedule's copies.
type replica struct {
	repositoryFacts
	index           int
	status          *v1alpha1.CopyStatus
	copying, drills *lane
}

// addCopyLanes also gives status an entry for each copy of the spec, and for no other.
func (f *facts) addCopyLanes() {
	var statuses []v1alpha1.CopyStatus
	for _, each := range f.schedule.Spec.Copies {
		statuses = append(statuses, f.status.CopyStatus(each.Repository))
	}
	for i := range statuses {
		status := &statuses[i]
		r := &replica{index: i, status: status}
		effective := &status.EffectiveSchedules
		r.copying = &lane{facts: f, replica: r, task: repostate.Copy, Runs: &status.Runs, effective: &effective.Action, follows: &f.status.Runs}
		r.copying.cronLine = afterSuccess
		forgetting := &lane{facts: f, replica: r, task: repostate.Forget, Runs: &status.Forget, effective: &effective.Forget, follows: &status.Runs}
		seen := f.schedule.In(status.Repository)
		if seen.Spec.Retention.HasRule() {
			forgetting.cronLine = afterSuccess
		}
		_, invalid := repostate.RuleOf(seen, "")
		f.invalid = cmp.Or(f.invalid, invalid)
		r.drills = new(*f.drills())
		r.drills.replica, r.drills.Runs, r.drills.effective = r, &status.Drill, &effective.Drill
		f.copies = append(f.copies, r)
		f.lanes = append(f.lanes, r.copying, forgetting, r.drills)
	}
	f.status.Copies = statuses
}

// target returns the facts about the Repository that the lane works on.
func (l *lane) target() *repositoryFacts {
	if l.replica != nil {
		return &l.replica.repositoryFacts
	}
	return &l.repositoryFacts
}

func (l *lane) copyName() string {
	if l.replica == nil {
		return ""
	}
	return l.replica.status.Repository
}

func queueNameOfCopy(task repostate.Task, index int) repostate.Task {
	return repostate.Task(fmt.Sprint(task, "/", index))
}

// queueName tells the lane from the Schedule's others.
func (l *lane) queueName() repostate.Task {
	if l.replica == nil {
		return l.task
	}
	return queueNameOfCopy(l.task, l.replica.index)
}

// leaveForCopies takes the lanes of the copies from an index on out of the queue.
func (c controller) leaveForCopies(key client.ObjectKey, from int) {
	for index := from; index < v1alpha1.MostCopies; index++ {
		for _, task := range copyTasks {
			c.queue.Leave(waiter(key, queueNameOfCopy(task, index)))
		}
	}
}

// aimAtCopy turns a run for the Schedule's own Repository into one for the lane's copy, if it has one.
func (l *lane) aimAtCopy(set *v1alpha1.ActionSet) {
	if l.replica == nil {
		return
	}
	set.Labels[v1alpha1.LabelCopy] = l.copyName()
	for i := range set.Spec.Actions {
		call := &set.Spec.Actions[i]
		if l.task == repostate.Copy {
			call.CopyFrom = call.Repository
		}
		call.Repository = l.copyName()
	}
}

// nextCopyOfWAL returns when a copy is due although there is no new backup, or zero.
func (l *lane) nextCopyOfWAL() time.Time {
	if l.task != repostate.Copy || l.schedule.Spec.Continuous == nil || l.LastRun == nil || l.LastRun.EndTime == nil {
		return time.Time{}
	}
	return l.LastRun.EndTime.Add(walCopyPause)
}

// lacksBackup reports whether the Schedule has made a backup that no successful copy has covered.
func (r *replica) lacksBackup() bool {
	l := r.copying
	if l.hasSuccessToFollow() || l.LastFailed() {
		return true
	}
	// A run for a backup is named after the start of that backup, and one for WAL alone after a later time.
	return l.LastRun != nil && !l.LastRun.ScheduledTime.After(metatime.Time(l.follows.LastSuccess)) &&
		(l.child().Active() || l.hasUnrecordedSuccess())
}

// awaitsCopy reports whether the lane would drill a backup that its copy does not have yet.
func (l *lane) awaitsCopy() bool {
	return l.replica != nil && l.task == drill.Label && (l.replica.lacksBackup() || l.replica.status.LastSuccess == nil)
}

// problem says why the copy cannot catch up, or is nil.
func (r *replica) problem() *v1alpha1.Failure {
	if r.repository == nil {
		return &v1alpha1.Failure{Reason: string(errs.NotFound), Message: "its Repository does not exist; create it, or correct the name"}
	}
	if ready := meta.FindStatusCondition(r.repository.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Status == metav1.ConditionFalse {
		return &v1alpha1.Failure{Reason: ready.Reason, Message: ready.Message}
	}
	if r.copying.LastFailed() {
		return &v1alpha1.Failure{Reason: r.copying.LastRun.Error.Reason, Message: r.copying.describeFailure()}
	}
	return nil
}

// deriveCopies writes since when each copy is behind, and returns the condition Copied.
func deriveCopies(f *facts) metav1.Condition {
	condition := metav1.Condition{Type: v1alpha1.ConditionCopied}
	if len(f.copies) > 0 {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, "UpToDate", "each copy has the backup of the last good run"
	}
	if len(f.copies) > 0 && f.status.LastSuccess == nil {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionUnknown, "NotYet", "there is no backup to copy yet"
	}
	was := meta.FindStatusCondition(f.status.Conditions, condition.Type)
	failedBefore := was != nil && was.Status == metav1.ConditionFalse
	for _, r := range f.copies {
		since := metatime.Time(r.status.LastSuccess)
		switch {
		case f.status.Continuous != nil && !since.IsZero(): // The copy always lacks the WAL since its last run.
		case r.lacksBackup():
			since = rules.Later(since, cmp.Or(metatime.Time(r.status.BehindSince), f.now))
		default:
			since = time.Time{}
		}
		r.status.BehindSince = metatime.Second(since)
		switch problem, name := r.problem(), r.status.Repository; {
		case condition.Status == metav1.ConditionFalse:
		case problem != nil:
			condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, problem.Reason, "the copy "+name+" fails: "+problem.Message
		case r.lacksBackup() && r.status.LastRun != nil && failedBefore && was.LastTransitionTime.After(metatime.Time(r.status.LastSuccess)):
			condition = *was // The next attempt is under way.
		case r.lacksBackup():
			condition.Status, condition.Reason, condition.Message = metav1.ConditionUnknown, "Copying", "the copy "+name+" lacks the last good backup"
		}
	}
	return condition
}
