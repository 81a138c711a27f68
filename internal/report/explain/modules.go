package explain

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/report/overview"
)

func (e *Explanation) module(m *v1alpha1.Module) {
	status := &m.Status
	ready := e.summarize(&status.CommonStatus, v1alpha1.ConditionReady)
	e.State, e.ModuleState, e.ModuleMessage = string(status.ManifestState), status.ModuleState, status.ModuleMessage
	if status.Revision > 0 {
		e.addFact("last good revision", strings.TrimSuffix(fmt.Sprintf("%d, version %s", status.Revision, status.Version), ", version "), time.Time{})
	}
	if fault := status.Fault; fault != nil {
		e.addFact("fault", fault.Message, fault.Since.Time)
	}
	for _, saved := range status.Backups {
		e.addFact(fmt.Sprint("data of revision ", saved.Revision), "backup "+saved.ID+" ("+string(saved.Purpose)+")"+e.stateRemark(saved.ID), saved.Time.Time)
	}
	e.addFact("queued", "", metatime.Time(status.QueuedTime))
	op := cmp.Or(status.Operation, &v1alpha1.Operation{})
	e.addFact("last picked up", "", metatime.Time(op.StartTime))
	if op.BlockedBy != "" {
		e.addFact("blocked by", strings.TrimSuffix(op.BlockedBy+": "+op.LastError, ": "), metatime.Time(op.EndTime))
	}
	e.setOperationBudget(op.State, metatime.Time(op.StartTime), metatime.Time(op.Deadline), metatime.Time(op.EndTime), op.Steps)

	switch {
	case op.State == v1alpha1.StateRunning:
		e.waitForWork("its operation to end", metatime.Time(op.Deadline))
		if op.ActionSet != "" {
			e.advise("See the run that has this step.", "explain actionset/"+op.ActionSet)
		} else if op.BlockedBy != "" {
			e.advise("If it does not move, look at "+op.BlockedBy+".", "")
		}
		e.advise("Follow it.", "wait "+e.Object())
	case ready.Reason == v1alpha1.ReasonWaitingForUser:
		e.Waiting = &Waiting{For: "a person to let its deletion go on"}
		e.advise("Delete the objects that the message names, or set deletionPolicy to Orphan to leave everything as it is.", "")
	case status.ManifestState == v1alpha1.ManifestError:
		e.adviseModule(m, op)
	case status.QueuedTime != nil:
		e.waitInQueue(status.QueuedTime.Time, m.Spec.PickupTimeout)
		for _, dependency := range m.Spec.DependsOn {
			if ready.Reason == v1alpha1.ReasonWaitingForDependency {
				e.advise("See what it depends on.", "explain "+strings.ToLower(cmp.Or(dependency.Kind, "Module"))+"/"+dependency.Name)
			}
		}
		e.advise("Waiting costs none of its budget. See the work that is ahead of it.", "status")
	case status.Fault != nil:
		e.Waiting = &Waiting{For: "its objects to be ready again"}
		if timeout, err := budget.ParseOr(string(m.Spec.Timeout), budget.DefaultModule); err == nil {
			e.Waiting.Until, e.Waiting.Then = status.Fault.Since.Add(timeout), "its manifest state turns to Error"
		}
		e.advise("Look at the object that the fault names.", "")
	}
	if m.Spec.Suspend {
		e.advise("It is suspended. Set spec.suspend to false to have changes applied.", "")
	}
	if key := status.Resource; key != nil && (status.ModuleState == overview.Error || status.ModuleState == overview.Warning) {
		e.advise("The module state comes from its own operator, and Belay cannot mend it. Do what its message asks in "+key.Kind+"/"+key.Name+".", "")
	}
	if e.condition(v1alpha1.ConditionDrifted).Status == metav1.ConditionTrue {
		e.advise("Its objects were changed. Put that into the spec, or undo it.", "retry "+e.Object())
	}
}

func (e *Explanation) adviseModule(m *v1alpha1.Module, op *v1alpha1.Operation) {
	status := &m.Status
	failed := op.State == v1alpha1.StateFailed
	if failed && op.ActionSet != "" {
		e.advise("See the run that failed.", "explain actionset/"+op.ActionSet)
	}
	if failed && op.Error != nil {
		e.adviseRemedy(op.Error.Reason)
	}
	switch good := max(status.Revision, op.Base); {
	case status.Recovery != nil && failed:
		e.advise("Once the cause is gone, go on with the recovery.", "retry "+e.Object())
	case status.Recovery != nil:
		e.advise("The earlier revision runs again. Correct the spec, or try the same one once more.", "retry "+e.Object())
	case !failed:
		e.advise("Mend what the message names. It turns Ready by itself or, if an object is gone, once it is applied again.", "retry "+e.Object())
	default:
		e.advise("Once the cause is gone, try again. A change to the spec does that too.", "retry "+e.Object())
		if good > 0 && op.Revision > good && !op.Uninstall {
			e.advise(fmt.Sprintf("Or return to revision %d, and leave the data as it is.", good), "rollback "+e.Object())
			if saved := status.BackupOf(good); saved != nil && !e.lost(saved.ID) {
				e.advise("Or bring its data back too, which discards the writes since its backup.", "rollback "+e.Object()+" --with-data")
			}
		}
	}
}

func (e *Explanation) stack(s *v1alpha1.Stack) {
	ready := e.summarize(&s.Status.CommonStatus, v1alpha1.ConditionReady)
	e.State = string(s.Status.State)
	for _, m := range s.Status.Modules {
		e.addFact("module "+m.Name, strings.TrimSpace(fmt.Sprintf("%s %s: %s", m.Version, m.State, m.Message)), time.Time{})
		switch {
		case m.State == v1alpha1.ManifestReady:
		case m.Version == "" && m.State == v1alpha1.ManifestError:
			e.advise("See which versions and channels are published.", "get moduletemplates -A")
		default:
			e.advise("See the module "+m.Name+", with its budget.", "explain module/"+m.Name)
		}
	}
	if ready.Status == metav1.ConditionUnknown {
		e.Waiting = &Waiting{For: e.Message}
	}
	if e.condition(v1alpha1.ConditionHeldBack).Status == metav1.ConditionTrue {
		e.advise("A module keeps the version that it has. Change the Stack as the condition HeldBack says.", "")
	}
}
