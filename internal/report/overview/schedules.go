package overview

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
)

const reasonSuspended = "Suspended"

// addSuspended reports each suspended Schedule, unless an active one does the same work.
func (o *Overview) addSuspended(schedules []v1alpha1.Schedule) {
	workOf := func(s *v1alpha1.Schedule) [3]string {
		return [3]string{s.Namespace, s.Spec.Action.Name, SourceOf(&s.Spec.Action, s.Namespace)}
	}
	active := map[[3]string]bool{}
	for i := range schedules {
		if s := &schedules[i]; !s.Spec.Suspend {
			active[workOf(s)] = true
		}
	}
	for i := range schedules {
		s := &schedules[i]
		if !s.Spec.Suspend || s.Spec.Maintains != nil || active[workOf(s)] {
			continue
		}
		report := problemReporter{Overview: o, about: Problem{Kind: "Schedule", Namespace: s.Namespace, Name: s.Name}}
		report.add(Warning, "suspended", reasonSuspended, "no "+s.Spec.Action.Name+" of "+SourceOf(&s.Spec.Action, s.Namespace)+
			" will run; set spec.suspend to false, or delete the Schedule if it is no longer needed", time.Time{})
	}
}

func isOverdue(s *v1alpha1.Schedule) bool {
	return Condition(&s.Status.CommonStatus, v1alpha1.ConditionOverdue).Status == metav1.ConditionTrue
}

func (o *Overview) checkSchedule(s *v1alpha1.Schedule) {
	report := o.reporterFor("Schedule", s, &s.Status.CommonStatus)
	ready := Condition(&s.Status.CommonStatus, v1alpha1.ConditionReady)
	runs := runsOfSchedule(&s.Status)
	aspect := ""
	if ready.Reason == v1alpha1.ConditionOverdue {
		aspect = "overdue"
	}
	switch last := s.Status.LastRun; {
	case report.using(s.Spec.Action.Repository).withFailedRun(runs.ready...).addIfCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, Error, aspect):
	case s.Status.LastFailed():
		report.withFailedRun(&s.Status.Runs).add(Warning, "", "LastRunFailed", last.Name+" failed: "+last.Error.Message, metatime.Time(last.EndTime))
	case ready.Reason == "NotServed":
		report.add(Warning, "", ready.Reason, ready.Message, time.Time{})
	}
	if ready.Reason == "Scheduled" || ready.Reason == "LastRunFailed" || ready.Reason == "WaitingForWindow" {
		report.addIfLate(metatime.Time(s.Status.NextRun), "its run is due, and has not begun")
	}
	report.addIfCondition(v1alpha1.ConditionSourceShrank, metav1.ConditionTrue, Error, "source")
	report.using(s.Repositories()...).withFailedRun(runs.copied...).addIfCondition(v1alpha1.ConditionCopied, metav1.ConditionFalse, Warning, "copy")
	drills := report.withFailedRun(runs.drilled...)
	drills.about.Drilled = SourceOf(&s.Spec.Action, s.Namespace)
	drills.addIfCondition(v1alpha1.ConditionDrilled, metav1.ConditionFalse, Error, "drill")
	if Condition(report.status, v1alpha1.ConditionMaintained).Reason != string(errs.Damaged) { // the Repository reports damage
		report.withFailedRun(runs.maintained...).addIfCondition(v1alpha1.ConditionMaintained, metav1.ConditionFalse, Warning, "maintenance")
	}
	// A webhook that is only called for failures may not be called again for a long time, so its last error expires.
	recentCall := o.Time.Sub(Condition(report.status, v1alpha1.ConditionNotified).LastTransitionTime.Time) < failureReportPeriod
	if len(s.Status.Notices) > 0 || s.Status.LastRun != nil && (s.Spec.Webhooks.For(true) != nil || recentCall) {
		report.addIfCondition(v1alpha1.ConditionNotified, metav1.ConditionFalse, Warning, "webhook")
	}
}
