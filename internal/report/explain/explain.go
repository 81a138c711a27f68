// Package explain says why an object is in its current state and what to try next, from stored status alone.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/storage/backup"
)

// Explanation is what `belay explain` prints. Its JSON is API.
type Explanation struct {
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Time      time.Time `json:"time"`
	State     string    `json:"state,omitempty"`
	Reason    string    `json:"reason,omitempty"`
	Message   string    `json:"message"`
	// ModuleState and ModuleMessage are those of a Module, whose State is its manifest state.
	ModuleState   string `json:"moduleState,omitempty"`
	ModuleMessage string `json:"moduleMessage,omitempty"`
	Facts         []Fact `json:"facts"`
	// LastRule repeats status.lastRule. It explains nothing to a user, so no text or page shows it.
	LastRule string   `json:"lastRule,omitempty"`
	Waiting  *Waiting `json:"waiting,omitempty"`
	Budget   *Budget  `json:"budget,omitempty"`
	// LastLines are the end of the log of the phase that failed.
	LastLines []string `json:"lastLines,omitempty"`
	Next      []Advice `json:"next"`
	// Backups has the present state of each backup that the facts name, by its id, as far as that is known.
	Backups map[string]backup.State `json:"backups,omitempty"`

	command func(words string) string
	// status is nil for a kind that has none.
	status *v1alpha1.CommonStatus
}

// Fact is one thing that is known about the object, as it was last observed.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
	// Time is when the fact was observed or came about, or when it is due.
	Time time.Time `json:"time,omitzero"`
}

// Waiting says what the object waits for. If Until is zero, the wait has no known end.
type Waiting struct {
	For   string    `json:"for"`
	Until time.Time `json:"until,omitzero"`
	// Then is what happens at Until.
	Then string `json:"then,omitempty"`
	// Limit says what ends a wait whose Until is not known here.
	Limit string `json:"limit,omitempty"`
}

// Seconds is a length of time.
type Seconds float64

func (s Seconds) String() string {
	return budget.Format(time.Duration(float64(s) * float64(time.Second)))
}

func between(from, to time.Time) Seconds { return Seconds(max(to.Sub(from), 0).Seconds()) }

// Budget is the time limit of the current or last piece of work, and how that time was spent.
type Budget struct {
	Total    Seconds   `json:"totalSeconds"`
	Spent    Seconds   `json:"spentSeconds"`
	Deadline time.Time `json:"deadline"`
	Steps    []Step    `json:"steps"`
}

// Step is a phase, or a step of an operation.
type Step struct {
	Name   string         `json:"name"`
	State  v1alpha1.State `json:"state"`
	Spent  Seconds        `json:"spentSeconds"`
	Detail string         `json:"detail,omitempty"`
	// ownBudget means that the step has a timeout of its own, and does not count against the Budget.
	ownBudget bool
}

// Share formats the percentage of the budget that a step took.
func (b *Budget) Share(step Step) string {
	if step.ownBudget {
		return "-"
	}
	if share := 100 * step.Spent / max(b.Total, 0.001); share >= 1 {
		return fmt.Sprintf("%.0f%%", float64(share))
	}
	return "<1%"
}

// Advice is something to try.
type Advice struct {
	Text    string `json:"text"`
	Command string `json:"command,omitempty"`
}

// Of explains an object of a kind. backups is what overview.States gives. command turns belay's arguments into what this user has to type.
func Of(kind string, object client.Object, backups map[string]backup.State, now time.Time, command func(words string) string) *Explanation {
	e := &Explanation{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), Time: now, Next: []Advice{}, Backups: backups, command: command}
	e.addFact("created", "", object.GetCreationTimestamp().Time)
	e.addFact("asked to be deleted", "", metatime.Time(object.GetDeletionTimestamp()))
	switch o := object.(type) {
	case *v1alpha1.ActionSet:
		e.actionSet(o)
	case *v1alpha1.Restore:
		e.restore(o)
	case *v1alpha1.Schedule:
		e.schedule(o)
	case *v1alpha1.Repository:
		e.repository(o)
	case *v1alpha1.BackupPolicy:
		e.policy(o)
	case *v1alpha1.Module:
		e.module(o)
	case *v1alpha1.Stack:
		e.stack(o)
	case *v1alpha1.Server:
		e.server(o)
	case *v1alpha1.Blueprint:
		e.blueprint(o)
	default:
		e.kindWithoutStatus(object)
	}
	if e.status != nil {
		e.addConditions(object, e.status)
	}
	if len(e.Next) == 0 {
		e.advise("Nothing: it needs no help.", "")
	}
	return e
}

// Object returns KIND/NAME.
func (e *Explanation) Object() string { return strings.ToLower(e.Kind) + "/" + e.Name }

// addFact adds a fact, unless it has neither a value nor a time.
func (e *Explanation) addFact(name, value string, at time.Time) {
	if value != "" || !at.IsZero() {
		e.Facts = append(e.Facts, Fact{name, value, at})
	}
}

// stateRemark returns a remark for a backup whose state is no longer good, and "" for any other.
func (e *Explanation) stateRemark(id string) string {
	if state := e.Backups[id]; state != "" && state != backup.Good {
		return ", now " + string(state)
	}
	return ""
}

// lost reports whether a backup is known not to restore.
func (e *Explanation) lost(id string) bool {
	return e.Backups[id] == backup.Gone || e.Backups[id] == backup.Incomplete
}

// advise adds a piece of advice, with a belay command if words is not empty.
func (e *Explanation) advise(text, words string) {
	advice := Advice{Text: text}
	if words != "" {
		advice.Command = e.command(words)
	}
	if !slices.Contains(e.Next, advice) {
		e.Next = append(e.Next, advice)
	}
}

func (e *Explanation) condition(name string) metav1.Condition {
	return overview.Condition(e.status, name)
}

// summarize takes the object's status, sets the state, reason and message from the object's main condition, and returns that condition.
func (e *Explanation) summarize(status *v1alpha1.CommonStatus, name string) metav1.Condition {
	e.status = status
	summary := e.condition(name)
	e.State = map[metav1.ConditionStatus]string{
		metav1.ConditionTrue: "Ready", metav1.ConditionFalse: "Not ready", metav1.ConditionUnknown: "Processing",
	}[summary.Status]
	e.Reason, e.Message = summary.Reason, summary.Message
	return summary
}

func (e *Explanation) addConditions(object client.Object, status *v1alpha1.CommonStatus) {
	e.LastRule = status.LastRule
	for _, c := range status.Conditions {
		if c.Type == v1alpha1.ConditionReconciling || c.Type == v1alpha1.ConditionStalled {
			continue // they repeat the summary
		}
		value := string(c.Status) + " (" + c.Reason + ")"
		if c.Message != e.Message {
			value += ": " + c.Message
		}
		e.addFact("condition "+c.Type, value, c.LastTransitionTime.Time)
	}
	unseen := len(status.Conditions) == 0 || status.ObservedGeneration != object.GetGeneration()
	if unseen {
		e.Message = cmp.Or(e.Message, "the operator has not looked at it yet")
		e.addFact("spec", fmt.Sprintf("generation %d, which the operator has not seen; status may be about an earlier one",
			object.GetGeneration()), time.Time{})
		e.Waiting = &Waiting{For: "the operator to look at it"}
	}
	if unseen || e.Waiting != nil && !e.Waiting.Until.IsZero() && e.Time.Sub(e.Waiting.Until) > overview.Patience && e.Reason != "NotServed" {
		const advice = "If this stays so, the operator does not run. Look at its pod or, standalone, at daemon.log in the state directory."
		e.Next = slices.Insert(e.Next, 0, Advice{Text: advice})
	}
}

// setOperationBudget sets the Budget from the steps of an operation.
func (e *Explanation) setOperationBudget(state v1alpha1.State, start, deadline, end time.Time, steps []v1alpha1.OperationStep) {
	if start.IsZero() {
		return
	}
	end = cmp.Or(end, e.Time)
	e.Budget = &Budget{Total: between(start, deadline), Spent: between(start, end), Deadline: deadline}
	for i, step := range steps {
		spent := Step{Name: step.Name, State: v1alpha1.StateComplete, Spent: between(step.StartTime.Time, end)}
		if took, err := time.ParseDuration(step.Duration); err == nil {
			spent.Spent = Seconds(took.Seconds())
		}
		if i == len(steps)-1 {
			spent.State = state
		}
		if step.Total > 0 {
			spent.Detail = fmt.Sprintf("%d of %d", step.Done, step.Total)
		}
		if step.StartTime.Time.Before(start) {
			spent.Detail = "under protect.timeout"
			spent.ownBudget = true
		}
		e.Budget.Steps = append(e.Budget.Steps, spent)
	}
}

// waitInQueue describes a wait for pickup, which uses no budget and has a limit only if there is a pickupTimeout.
func (e *Explanation) waitInQueue(since time.Time, limit v1alpha1.Duration) {
	e.Waiting = &Waiting{For: "pickup"}
	if timeout, err := budget.Parse(string(limit)); err == nil && !since.IsZero() {
		e.Waiting.Until, e.Waiting.Then = since.Add(timeout), "it fails, as its pickupTimeout runs out"
	}
}

func (e *Explanation) waitForWork(on string, deadline time.Time) {
	e.Waiting = &Waiting{For: on, Until: deadline, Then: "it is stopped, as its budget runs out"}
}
