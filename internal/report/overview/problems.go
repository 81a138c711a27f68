package overview

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
)

// The severities. Both need a person.
const (
	Error   = "Error"
	Warning = "Warning"
)

// Reasons that no status has, since they take a clock or several objects to tell.
const (
	reasonNoOperator  = "NoOperator"
	reasonHalfWritten = "HalfWritten"
	reasonDrillFailed = "DrillFailed"
)

const (
	// Patience is how long a running operator may take to look at something.
	Patience = 2 * time.Minute
	// failureLife is how long a failed run of a person's is a problem, unless it leaves an application's backup out of date.
	failureLife = 24 * time.Hour
)

const (
	noOperator   = "; the operator does not seem to run"
	pastDeadline = "its deadline has passed, and its end was not recorded"
)

// Problem is something that needs a person.
type Problem struct {
	Severity  string `json:"severity"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Aspect says which of an object's states it is about, if that has several.
	Aspect  string    `json:"aspect,omitempty"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Since   time.Time `json:"since,omitzero"`

	// Drilled is the source whose drill has failed, if that is the problem.
	Drilled string `json:"-"`
	// source is what a run was about, and server the database server, if it had one.
	source, server string
}

// Object is KIND/NAME.
func (p Problem) Object() string { return strings.ToLower(p.Kind) + "/" + p.Name }

// inquiry notes the problems of one object.
type inquiry struct {
	*Overview
	about  Problem
	status *v1alpha1.CommonStatus
}

func (o *Overview) inquire(kind string, object metav1.Object, status *v1alpha1.CommonStatus) inquiry {
	q := inquiry{o, Problem{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}, status}
	if created := object.GetCreationTimestamp().Time; len(status.Conditions) == 0 && o.Time.Sub(created) > Patience {
		q.note(Error, "", reasonNoOperator, "nothing has looked at it since it was created"+noOperator, created)
	}
	return q
}

func (q inquiry) note(severity, aspect, reason, message string, since time.Time) {
	p := q.about
	p.Severity, p.Aspect, p.Reason, p.Message, p.Since = severity, aspect, reason, message, since
	q.Problems = append(q.Problems, p)
}

// when notes a condition if it has that status, and reports whether it has.
func (q inquiry) when(name string, status metav1.ConditionStatus, severity, aspect string) bool {
	condition := Condition(q.status, name)
	if condition.Status == status {
		q.note(severity, aspect, condition.Reason, condition.Message, condition.LastTransitionTime.Time)
	}
	return condition.Status == status
}

func (q inquiry) late(due time.Time, what string) {
	if !due.IsZero() && q.Time.Sub(due) > Patience {
		q.note(Error, "", reasonNoOperator, what+noOperator, due)
	}
}

func (o *Overview) addProblems(in Inputs) {
	for i := range in.Repositories.Items {
		o.inquireRepository(&in.Repositories.Items[i])
	}
	drilling := map[string][]string{}
	for i := range in.Schedules.Items {
		s := &in.Schedules.Items[i]
		if o.inquireSchedule(s); s.Spec.Drill != nil {
			drilling[s.Namespace] = append(drilling[s.Namespace], s.Name)
		}
	}
	for i := range in.Modules.Items {
		o.inquireModule(&in.Modules.Items[i], o.Modules[i])
	}
	for i := range in.Stacks.Items {
		o.inquireStack(&in.Stacks.Items[i])
	}
	for i := range in.Servers.Items {
		o.inquireServer(&in.Servers.Items[i])
	}
	for i := range in.Blueprints.Items {
		o.inquire("Blueprint", &in.Blueprints.Items[i], &in.Blueprints.Items[i].Status).when(v1alpha1.ConditionReady, metav1.ConditionFalse, Warning, "")
	}
	for _, namespace := range slices.Sorted(maps.Keys(in.Histories)) {
		o.inquireRuns(in.Histories[namespace], drilling[namespace])
	}
	o.Problems = append(o.Problems, in.Malformed...)
	o.blame()
}

func (o *Overview) inquireRepository(r *v1alpha1.Repository) {
	q, severity := o.inquire("Repository", r, &r.Status.CommonStatus), Error
	if r.Labels[v1alpha1.LabelImplicit] != "" {
		if severity = Warning; r.Status.ID == "" {
			return // a mistyped URL, of which the run has told
		}
	}
	if !q.when(v1alpha1.ConditionDamaged, metav1.ConditionTrue, Error, "damage") && !q.when(v1alpha1.ConditionReady, metav1.ConditionFalse, severity, "") {
		q.when(v1alpha1.ConditionMaintained, metav1.ConditionFalse, Warning, "maintenance")
	}
}

func (o *Overview) inquireSchedule(s *v1alpha1.Schedule) {
	q, ready := o.inquire("Schedule", s, &s.Status.CommonStatus), Condition(&s.Status.CommonStatus, v1alpha1.ConditionReady)
	switch last := s.Status.LastRun; {
	case q.when(v1alpha1.ConditionReady, metav1.ConditionFalse, Error, ""):
	case s.Status.LastFailed():
		q.note(Warning, "", "LastRunFailed", last.Name+" failed: "+last.Error.Message, metatime.Time(last.EndTime))
	case ready.Reason == "NotServed":
		q.note(Warning, "", ready.Reason, ready.Message, time.Time{})
	}
	if ready.Reason == "Scheduled" || ready.Reason == "LastRunFailed" || ready.Reason == "WaitingForWindow" {
		q.late(metatime.Time(s.Status.NextRun), "its run is due, and has not begun")
	}
	q.when(v1alpha1.ConditionSourceShrank, metav1.ConditionTrue, Error, "source")
	drills := q
	drills.about.Drilled = SourceOf(&s.Spec.Action, s.Namespace)
	drills.when(v1alpha1.ConditionDrilled, metav1.ConditionFalse, Error, "drill")
	if Condition(q.status, v1alpha1.ConditionMaintained).Reason != string(errs.Damaged) { // its Repository says that
		q.when(v1alpha1.ConditionMaintained, metav1.ConditionFalse, Warning, "maintenance")
	}
	// One that is only called for failures may not be called again for long.
	if len(s.Status.Notices) > 0 || s.Status.LastRun != nil && (s.Spec.Webhooks.For(true) != nil || o.Time.Sub(Condition(q.status, v1alpha1.ConditionNotified).LastTransitionTime.Time) < failureLife) {
		q.when(v1alpha1.ConditionNotified, metav1.ConditionFalse, Warning, "webhook")
	}
}

func (o *Overview) inquireModule(m *v1alpha1.Module, view Module) {
	q, since := o.inquire("Module", m, &m.Status.CommonStatus), Condition(&m.Status.CommonStatus, v1alpha1.ConditionReady).LastTransitionTime.Time
	switch {
	case view.ManifestState == v1alpha1.ManifestError:
		q.note(Error, "manifest state", view.ManifestReason, view.ManifestMessage, since)
	case view.ManifestReason == v1alpha1.ReasonWaitingForUser:
		q.note(Warning, "manifest state", view.ManifestReason, view.ManifestMessage, since)
	case m.Status.Operation != nil && m.Status.Operation.State == v1alpha1.StateRunning:
		q.late(metatime.Time(m.Status.Operation.Deadline), pastDeadline)
	}
	if view.ModuleState == Error || view.ModuleState == Warning {
		q.note(view.ModuleState, "module state", view.ModuleState, cmp.Or(view.ModuleMessage, "its operator reports "+view.ModuleState), time.Time{})
	}
	q.when(v1alpha1.ConditionDrifted, metav1.ConditionTrue, Warning, "drift")
}

func (o *Overview) inquireServer(s *v1alpha1.Server) {
	q, severity := o.inquire(v1alpha1.KindServer, s, &s.Status.CommonStatus), Warning
	if s.Status.State == v1alpha1.ServerError {
		severity = Error
	}
	q.when(v1alpha1.ConditionReady, metav1.ConditionFalse, severity, "")
	if op := s.Status.Operation; op != nil && op.State == v1alpha1.StateRunning {
		q.late(op.Deadline.Time, pastDeadline)
	}
}

// inquireStack leaves to each Module what that can say itself.
func (o *Overview) inquireStack(s *v1alpha1.Stack) {
	q := o.inquire("Stack", s, &s.Status.CommonStatus)
	for _, member := range s.Status.Modules {
		if member.State == v1alpha1.ManifestError && !slices.ContainsFunc(o.Modules, func(m Module) bool {
			return m.Namespace == s.Namespace && m.Name == member.Name && m.ManifestState == v1alpha1.ManifestError
		}) {
			q.note(Error, member.Name, Condition(q.status, v1alpha1.ConditionReady).Reason, member.Message, time.Time{})
		}
	}
	q.when(v1alpha1.ConditionHeldBack, metav1.ConditionTrue, Warning, "")
}

func (o *Overview) inquireRun(namespace, name, source string) inquiry {
	return inquiry{Overview: o, about: Problem{Kind: "ActionSet", Namespace: namespace, Name: name, source: source}}
}

// inquireRuns leaves a drill to its Schedule, if that is one of those that still drill.
func (o *Overview) inquireRuns(history *History, drilling []string) {
	for _, run := range history.Open {
		switch q := o.inquireRun(run.Namespace, run.Name, run.Actions[0].Source); {
		case run.Holds:
			q.note(Error, "", reasonHalfWritten, "its target may be half written, and is held: "+run.Message, run.End)
		case !run.Deadline.IsZero() && o.Time.Sub(run.Deadline) > Patience:
			q.late(run.Deadline, pastDeadline)
		case run.Reason == "":
			q.late(run.Created, "nothing has looked at it since it was created")
		case run.Reason == string(errs.TargetHeld) || run.Reason == string(errs.Unschedulable):
			q.note(Warning, "", run.Reason, run.Message, run.Created)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(history.Sources)) {
		for _, failed := range history.Sources[name].FailedDrills {
			if slices.Contains(drilling, failed.Schedule) {
				continue
			}
			drill := failed.Action.Drill
			namespace, set, _ := strings.Cut(drill.ActionSet, "/")
			q := o.inquireRun(namespace, set, name)
			q.about.Drilled = name
			q.note(Error, "", reasonDrillFailed, "the drill of "+name+" failed ("+drill.Reason+"), so its backup may not restore", drill.Time.Time)
		}
	}
	o.inquireFailures(history)
}

func (o *Overview) inquireFailures(history *History) {
	told := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(history.Failed)) {
		for _, run := range history.Failed[key] {
			action := run.Actions[0]
			source := history.Sources[action.Source]
			stale := action.Task == TaskBackup && source != nil && slices.ContainsFunc(source.Stores, action.sameStore)
			if !told[run.Name] && (stale || o.Time.Sub(run.End) < failureLife) {
				told[run.Name] = true
				q := o.inquireRun(run.Namespace, run.Name, action.Source)
				q.about.server = action.Server
				q.note(Warning, "", run.Reason, run.Title()+" failed: "+run.Message, run.End)
			}
		}
	}
}

// blame gives each application the severity of its worst problem.
func (o *Overview) blame() {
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
