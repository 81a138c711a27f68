package overview

import (
	"time"

	"belay.dev/belay/api/v1alpha1"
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
