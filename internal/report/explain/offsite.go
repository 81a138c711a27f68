package explain

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/metatime"
)

func (e *Explanation) copies(status *v1alpha1.ScheduleStatus) {
	for i := range status.Copies {
		each := &status.Copies[i]
		e.addFact(each.Repository+" is behind since", "", metatime.Time(each.BehindSince))
		e.runs("copy to "+each.Repository, &each.Runs)
		e.runs("forget in "+each.Repository, &each.Forget)
		e.runs("drill of "+each.Repository, &each.Drill)
	}
	if e.condition(v1alpha1.ConditionCopied).Status == metav1.ConditionFalse {
		e.advise("Its backups are not being copied. Fix what the condition Copied names, and the copy catches up by itself.", "")
	}
}

func (e *Explanation) lock(lock *v1alpha1.LockStatus) {
	if lock == nil {
		return
	}
	e.addFact("locks last extended", "", metatime.Time(lock.CheckedAt))
	e.addFact("locked until", "", metatime.Time(lock.ProtectedUntil))
	if e.condition(v1alpha1.ConditionLocked).Status == metav1.ConditionFalse {
		e.advise("Object Lock may not protect it. Do what the condition Locked says before the locks end.", "")
	}
}

func (e *Explanation) policy(p *v1alpha1.BackupPolicy) {
	ready := e.summarize(&p.Status.CommonStatus, v1alpha1.ConditionReady)
	e.addFact("store", p.Spec.Store.URL, time.Time{})
	e.addFact("protected", fmt.Sprintf("%d of %d namespaces", p.Status.Protected, p.Status.Namespaces), time.Time{})
	for _, each := range p.Status.Unprotected {
		e.addFact("namespace "+each.Namespace, each.Message, time.Time{})
	}
	switch {
	case ready.Status == metav1.ConditionFalse:
		e.advise("Do what the message says. The policy then goes on by itself.", "")
	case ready.Status == metav1.ConditionUnknown:
		e.Waiting = &Waiting{For: "its store, its gateway and its repositories to be set up"}
	case p.Spec.Suspend:
		e.advise("Resume it to have backups made.", "protect --name "+p.Name+" --suspend=false")
	}
}
