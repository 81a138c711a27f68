package overview

import (
	"time"

	"belay.dev/belay/api/v1alpha1"
)

const reasonSuspended = "Suspended"

// noteSuspended reports each suspended Schedule, unless an active one does the same work.
func (o *Overview) noteSuspended(schedules []v1alpha1.Schedule) {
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
		if !s.Spec.Suspend || active[workOf(s)] {
			continue
		}
		q := inquiry{Overview: o, about: Problem{Kind: "Schedule", Namespace: s.Namespace, Name: s.Name}}
		q.note(Warning, "suspended", reasonSuspended, "no "+s.Spec.Action.Name+" of "+SourceOf(&s.Spec.Action, s.Namespace)+
			" will run; set spec.suspend to false, or delete the Schedule if it is no longer needed", time.Time{})
	}
}
