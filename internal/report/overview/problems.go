package overview

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
)

// The severities of a Problem. Both need a user's attention.
const (
	Error   = "Error"
	Warning = "Warning"
)

// These reasons appear in no status, since finding them takes a clock or several objects.
const (
	reasonNoOperator  = "NoOperator"
	reasonHalfWritten = "HalfWritten"
	reasonDrillFailed = "DrillFailed"
)

const (
	// Patience is how long a running operator may take to reconcile an object.
	Patience = 2 * time.Minute
	// failureReportPeriod is how long a failed run that a user started counts as a problem, unless it leaves an application's backup out of
	// date.
	failureReportPeriod = 24 * time.Hour
)

const (
	noOperator   = "; the operator does not seem to run"
	pastDeadline = "its deadline has passed, and its end was not recorded"
)

// Problem is something that needs a user's attention.
type Problem struct {
	Severity  string `json:"severity"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Aspect says which state of the object is meant, if the object has several.
	Aspect  string    `json:"aspect,omitempty"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Since   time.Time `json:"since,omitzero"`
	// ActionSet is the run whose log shows the failure of a Schedule or the damage of a Repository, as NAMESPACE/NAME.
	ActionSet string `json:"actionSet,omitempty"`
	// Affects lists the other objects that fail because of a Repository's damage, and so have no problem of their own for it.
	// Each is KIND/NAME or, if it is in another namespace, NAMESPACE:KIND/NAME.
	Affects []string `json:"affects,omitempty"`

	// Drilled is the source whose drill has failed, if that is the problem.
	Drilled string `json:"-"`
	// source is what a run was about, and server the database server, if it had one.
	source, server string
	// repositories are the Repositories whose damage the problem may only repeat.
	repositories []client.ObjectKey
}

// Object returns KIND/NAME.
func (p Problem) Object() string { return strings.ToLower(p.Kind) + "/" + p.Name }

// problemReporter adds the problems of one object to an Overview.
type problemReporter struct {
	*Overview
	about  Problem
	status *v1alpha1.CommonStatus
}

// reporterFor returns the reporter for an object. It also adds a problem if the operator has never reconciled the object.
func (o *Overview) reporterFor(kind string, object metav1.Object, status *v1alpha1.CommonStatus) problemReporter {
	report := problemReporter{o, Problem{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}, status}
	if created := object.GetCreationTimestamp().Time; len(status.Conditions) == 0 && o.Time.Sub(created) > Patience {
		report.add(Error, "", reasonNoOperator, "nothing has looked at it since it was created"+noOperator, created)
	}
	return report
}

func (report problemReporter) add(severity, aspect, reason, message string, since time.Time) {
	p := report.about
	p.Severity, p.Aspect, p.Reason, p.Message, p.Since = severity, aspect, reason, message, since
	report.Problems = append(report.Problems, p)
}

// addIfCondition adds a problem if a condition has the given status, and reports whether it added one.
func (report problemReporter) addIfCondition(name string, status metav1.ConditionStatus, severity, aspect string) bool {
	condition := Condition(report.status, name)
	if condition.Status == status {
		report.add(severity, aspect, condition.Reason, condition.Message, condition.LastTransitionTime.Time)
	}
	return condition.Status == status
}

func (report problemReporter) addIfLate(due time.Time, what string) {
	if !due.IsZero() && report.Time.Sub(due) > Patience {
		report.add(Error, "", reasonNoOperator, what+noOperator, due)
	}
}

func (o *Overview) addProblems(in Inputs) {
	for i := range in.Repositories.Items {
		o.checkRepository(&in.Repositories.Items[i])
	}
	drilling := map[string][]string{}
	for i := range in.Schedules.Items {
		s := &in.Schedules.Items[i]
		o.checkSchedule(s)
		if s.Spec.Drill != nil {
			drilling[s.Namespace] = append(drilling[s.Namespace], s.Name)
		}
	}
	for i := range in.Modules.Items {
		o.checkModule(&in.Modules.Items[i], o.Modules[i])
	}
	for i := range in.Stacks.Items {
		o.checkStack(&in.Stacks.Items[i])
	}
	for i := range in.Servers.Items {
		o.checkServer(&in.Servers.Items[i])
	}
	for i := range in.Restores.Items {
		o.checkRestore(&in.Restores.Items[i])
	}
	for i := range in.Policies.Items {
		o.checkPolicy(&in.Policies.Items[i])
	}
	for i := range in.Blueprints.Items {
		b := &in.Blueprints.Items[i]
		o.reporterFor("Blueprint", b, &b.Status).addIfCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, Warning, "")
	}
	for _, namespace := range slices.Sorted(maps.Keys(in.Histories)) {
		o.checkRuns(in.Histories[namespace], drilling[namespace])
	}
	o.Problems = append(o.Problems, in.Malformed...)
	o.setSeverities()
	o.foldDamage(in.Repositories.Items)
}

// checkRestore reports a Restore that did not get as far as an ActionSet. From there on, the ActionSet is reported.
func (o *Overview) checkRestore(r *v1alpha1.Restore) {
	report := o.reporterFor(v1alpha1.KindRestore, r, &r.Status.CommonStatus)
	if r.Status.Attempt.Created || len(r.Status.Conditions) == 0 {
		return
	}
	summary := Condition(report.status, v1alpha1.ConditionSucceeded)
	age := o.Time.Sub(summary.LastTransitionTime.Time)
	failed := r.Status.State == v1alpha1.StateFailed && age < failureReportPeriod
	stuck := r.Status.State == v1alpha1.StatePending && !r.Status.OnCreation && age > Patience
	if failed || stuck {
		report.add(Warning, "", summary.Reason, summary.Message, summary.LastTransitionTime.Time)
	}
}

func (o *Overview) checkRepository(r *v1alpha1.Repository) {
	report := o.reporterFor("Repository", r, &r.Status.CommonStatus)
	severity := Error
	if r.Labels[v1alpha1.LabelImplicit] != "" {
		severity = Warning
		if r.Status.ID == "" {
			return // a mistyped URL, which the run has reported
		}
	}
	report.addIfCondition(v1alpha1.ConditionLocked, metav1.ConditionFalse, Error, "lock")
	// Only the first of these problems is reported.
	if report.withRun(r.Status.DamageFoundBy).addIfCondition(v1alpha1.ConditionDamaged, metav1.ConditionTrue, Error, aspectDamage) {
		return
	}
	if report.addIfCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, severity, "") {
		return
	}
	report.addIfCondition(v1alpha1.ConditionMaintained, metav1.ConditionFalse, Warning, "maintenance")
}

func (o *Overview) checkModule(m *v1alpha1.Module, view Module) {
	report := o.reporterFor("Module", m, &m.Status.CommonStatus)
	since := Condition(&m.Status.CommonStatus, v1alpha1.ConditionReady).LastTransitionTime.Time
	switch {
	case view.ManifestState == v1alpha1.ManifestError:
		report.add(Error, "manifest state", view.ManifestReason, view.ManifestMessage, since)
	case view.ManifestReason == v1alpha1.ReasonWaitingForUser:
		report.add(Warning, "manifest state", view.ManifestReason, view.ManifestMessage, since)
	case m.Status.Operation != nil && m.Status.Operation.State == v1alpha1.StateRunning:
		report.addIfLate(metatime.Time(m.Status.Operation.Deadline), pastDeadline)
	}
	if view.ModuleState == Error || view.ModuleState == Warning {
		report.add(view.ModuleState, "module state", view.ModuleState, cmp.Or(view.ModuleMessage, "its operator reports "+view.ModuleState), time.Time{})
	}
	report.addIfCondition(v1alpha1.ConditionDrifted, metav1.ConditionTrue, Warning, "drift")
}

func (o *Overview) checkServer(s *v1alpha1.Server) {
	report := o.reporterFor(v1alpha1.KindServer, s, &s.Status.CommonStatus)
	severity := Warning
	if s.Status.State == v1alpha1.ServerError {
		severity = Error
	}
	report.addIfCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, severity, "")
	if op := s.Status.Operation; op != nil && op.State == v1alpha1.StateRunning {
		report.addIfLate(op.Deadline.Time, pastDeadline)
	}
}

// checkStack reports a Stack's problems, apart from those that its Modules report themselves.
func (o *Overview) checkStack(s *v1alpha1.Stack) {
	report := o.reporterFor("Stack", s, &s.Status.CommonStatus)
	for _, member := range s.Status.Modules {
		if member.State == v1alpha1.ManifestError && !slices.ContainsFunc(o.Modules, func(m Module) bool {
			return m.Namespace == s.Namespace && m.Name == member.Name && m.ManifestState == v1alpha1.ManifestError
		}) {
			report.add(Error, member.Name, Condition(report.status, v1alpha1.ConditionReady).Reason, member.Message, time.Time{})
		}
	}
	report.addIfCondition(v1alpha1.ConditionHeldBack, metav1.ConditionTrue, Warning, "")
}

func (o *Overview) reporterForRun(namespace, name, source string) problemReporter {
	return problemReporter{Overview: o, about: Problem{Kind: "ActionSet", Namespace: namespace, Name: name, source: source}}
}

// checkRuns reports the problems of a namespace's runs. It skips the failed drills of the Schedules in drilling, which report their own.
func (o *Overview) checkRuns(history *History, drilling []string) {
	for _, run := range history.Open {
		switch report := o.reporterForRun(run.Namespace, run.Name, run.Actions[0].Source); {
		case run.Holds:
			report.add(Error, "", reasonHalfWritten, "its target may be half written, and is held: "+run.Message, run.End)
		case !run.Deadline.IsZero() && o.Time.Sub(run.Deadline) > Patience:
			report.addIfLate(run.Deadline, pastDeadline)
		case run.Reason == "":
			report.addIfLate(run.Created, "nothing has looked at it since it was created")
		case run.Reason == string(errs.TargetHeld) || run.Reason == string(errs.Unschedulable):
			report.add(Warning, "", run.Reason, run.Message, run.Created)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(history.Sources)) {
		for _, failed := range history.Sources[name].FailedDrills {
			if slices.Contains(drilling, failed.Schedule) {
				continue
			}
			drill := failed.Action.Drill
			namespace, set := SplitRun(drill.ActionSet)
			report := o.reporterForRun(namespace, set, name)
			report.about.Drilled = name
			report.add(Error, "", reasonDrillFailed, "the drill of "+name+" failed ("+drill.Reason+"), so its backup may not restore", drill.Time.Time)
		}
	}
	o.checkFailures(history)
}

func (o *Overview) checkFailures(history *History) {
	reported := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(history.Failed)) {
		for _, run := range history.Failed[key] {
			action := run.Actions[0]
			source := history.Sources[action.Source]
			stale := action.Task == TaskBackup && source != nil && slices.ContainsFunc(source.Stores, action.sameStore)
			if !reported[run.Name] && (stale || o.Time.Sub(run.End) < failureReportPeriod) {
				reported[run.Name] = true
				report := o.reporterForRun(run.Namespace, run.Name, action.Source)
				report.about.server = action.Server
				report.using(action.Store).add(Warning, "", run.Reason, run.Title()+" failed: "+run.Message, run.End)
			}
		}
	}
}

// setSeverities gives each application the severity of its worst problem.
func (o *Overview) setSeverities() {
	worst := map[[2]string]string{}
	for _, p := range o.Problems {
		if key := [2]string{p.Namespace, o.applicationOf(p)}; worst[key] != Error {
			worst[key] = p.Severity
		}
	}
	for i := range o.Applications {
		app := &o.Applications[i]
		names := append([]string{app.Name}, app.Sources...)
		if app.source != "" {
			names = append(names, app.source)
		}
		for _, schedule := range app.Schedules {
			names = append(names, "schedule/"+schedule)
		}
		if app.LastBackup != nil {
			names = append(names, "repository/"+app.LastBackup.Repository)
		}
		for _, name := range names {
			if severity := worst[[2]string{app.Namespace, name}]; urgency[severity] > urgency[app.Severity] {
				app.Severity = severity
			}
		}
	}
}
