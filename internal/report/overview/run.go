package overview

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/drill"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/storage/backup"
)

// Task is what kind of work an action is. There are few, so that they can label a metric.
type Task string

// The tasks.
const (
	TaskBackup  Task = "backup"
	TaskRestore Task = "restore"
	TaskDrill   Task = "drill"
	TaskPrune   Task = "prune"
	TaskCheck   Task = "check"
	TaskForget  Task = "forget"
	TaskCopy    Task = "copy"
	TaskOther   Task = "other"
)

// Tasks lists every Task.
var Tasks = []Task{TaskBackup, TaskRestore, TaskDrill, TaskPrune, TaskCheck, TaskForget, TaskCopy, TaskOther}

// TaskOf returns the kind of work that an action does.
func TaskOf(call *v1alpha1.Action) Task {
	switch {
	case call.Blueprint == v1alpha1.BlueprintMaintenance && slices.Contains(Tasks, Task(call.Name)):
		return Task(call.Name)
	case call.Drill:
		return TaskDrill
	case call.Restores() || call.Name == "restore":
		return TaskRestore
	case call.Name == "backup" || call.Purpose != "":
		return TaskBackup
	case call.Name == string(repostate.Delete):
		return TaskForget
	}
	return TaskOther
}

// SourceOf returns the name of what an action in a namespace works on.
func SourceOf(call *v1alpha1.Action, namespace string) string {
	switch {
	case call.Blueprint == v1alpha1.BlueprintMaintenance:
		return "repository/" + call.Repository
	case call.Object == nil:
		return Qualified(call.Source(), call.Options)
	case call.Object.KnownKind() != v1alpha1.KindNamespace && call.Object.NamespaceOr(namespace) != namespace:
		return call.Object.NamespaceOr(namespace) + ":" + call.Source()
	}
	return Qualified(call.Source(), map[string]string{"database": call.Options["database"]})
}

// Qualified adds to a source the options that tell one database from another.
func Qualified(source string, options map[string]string) string {
	for _, name := range []string{"host", "port", "database"} {
		if value := options[name]; value != "" {
			source += "," + name + "=" + value
		}
	}
	return source
}

// Run is the part of an ActionSet that a list of runs needs.
type Run struct {
	Namespace string         `json:"namespace"`
	Name      string         `json:"name"`
	State     v1alpha1.State `json:"state"`
	Reason    string         `json:"reason,omitempty"`
	Message   string         `json:"message,omitempty"`
	Percent   float64        `json:"percent,omitempty"`
	Created   time.Time      `json:"created"`
	Start     time.Time      `json:"start,omitzero"`
	End       time.Time      `json:"end,omitzero"`
	Deadline  time.Time      `json:"deadline,omitzero"`
	Schedule  string         `json:"schedule,omitempty"`
	// Managed means that a failure of the run need not be reported: either the object that started it reports that, or a user has stopped
	// it.
	Managed bool `json:"managed,omitempty"`
	// Collects means that the run is a Schedule's collector of WAL.
	Collects bool `json:"collects,omitempty"`
	// Holds means that the run has failed, and still locks a half-written target.
	Holds   bool     `json:"holds,omitempty"`
	Actions []Action `json:"actions"`
}

// Action is one action of a Run.
type Action struct {
	Name       string `json:"name"`
	Task       Task   `json:"task"`
	Source     string `json:"source"`
	Repository string `json:"repository,omitempty"`
	// Server is the database server that the action worked on, if it got that far.
	Server string `json:"server,omitempty"`
	// Store is the name of the action's Repository or Profile. Place is the repository's endpoint, if the run got as far as opening it.
	Store    string         `json:"store,omitempty"`
	Endpoint string         `json:"place,omitempty"`
	State    v1alpha1.State `json:"state"`
	Detail   string         `json:"detail,omitempty"`
	// Members are the sources that make up a namespace.
	Members []Action              `json:"members,omitempty"`
	Backup  *Backup               `json:"backup,omitempty"`
	Drill   *v1alpha1.DrillResult `json:"drill,omitempty"`
	// Forgets is the Key of the backup that the action has removed.
	Forgets string `json:"forgets,omitempty"`
}

// withoutResult returns only what the action did, and from which source to which store.
func (a Action) withoutResult() Action {
	return Action{Name: a.Name, Task: a.Task, Source: a.Source, Server: a.Server, Store: a.Store, Endpoint: a.Endpoint}
}

// sameStore reports whether two actions were about one database server, if any, and used one Profile or one repository under any name.
func (a Action) sameStore(other Action) bool {
	return sameServer(a.Server, other.Server) && (a.Store == other.Store || a.Endpoint != "" && a.Endpoint == other.Endpoint)
}

// Backup is a backup that a run has made, or that a repository holds. Its JSON is API.
type Backup struct {
	// ID is left out for a backup with no record, such as that of a Kanister Blueprint.
	ID string `json:"id,omitempty"`
	// Time is when the backup started, and so the age of its data.
	Time       time.Time `json:"time"`
	Seconds    float64   `json:"seconds,omitempty"`
	Bytes      int64     `json:"bytes,omitempty"`
	Repository string    `json:"repository,omitempty"`
	// RepositoryID is restic's id of the repository, since the name may later be given to another repository.
	RepositoryID string `json:"repositoryID,omitempty"`
	ActionSet    string `json:"actionSet,omitempty"`
	// Server is the host and port of the database that the backup was taken from.
	Server string `json:"server,omitempty"`
	// State is good, copied or suspect. It is left out if the backup is known only from a run.
	State backup.State `json:"state,omitempty"`
	// Consistency says how far its data is from one moment.
	Consistency backup.Consistency `json:"consistency,omitempty"`
	// Verified is structure, data or restore, and VerifiedAt when that was shown.
	Verified   string    `json:"verified,omitempty"`
	VerifiedAt time.Time `json:"verifiedAt,omitzero"`
	// Suspect means that the backup's repository is damaged or gone.
	Suspect bool `json:"suspect,omitempty"`
	// Artifacts is a hash of the artifacts of a backup that has no record.
	Artifacts string `json:"artifacts,omitempty"`
}

// Key returns the identifier by which an action removes the backup.
func (b *Backup) Key() string { return cmp.Or(b.ID, b.Artifacts) }

func (b *Backup) setState(state backup.State) { b.State, b.Suspect = state, state == backup.Suspect }

// Took returns how long the backup took.
func (b *Backup) Took() time.Duration { return time.Duration(b.Seconds * float64(time.Second)) }

// Title says what the run does.
func (r Run) Title() string {
	verb := r.Actions[0].Name
	if r.Actions[0].Task == TaskDrill {
		verb = string(TaskDrill)
	}
	title := verb + " " + r.Actions[0].Source
	if len(r.Actions) > 1 {
		title += fmt.Sprintf(" and %d more", len(r.Actions)-1)
	}
	return title
}

// Took returns how long the run took, or has taken so far.
func (r Run) Took(now time.Time) time.Duration {
	if r.Start.IsZero() {
		return 0
	}
	return cmp.Or(r.End, now).Sub(r.Start)
}

// Time returns when the run started or, if it has not started, when it was created.
func (r Run) Time() time.Time { return cmp.Or(r.Start, r.Created) }

// Condition returns a condition of a status, or the zero value if the status lacks it.
func Condition(status *v1alpha1.CommonStatus, name string) metav1.Condition {
	return *cmp.Or(meta.FindStatusCondition(status.Conditions, name), &metav1.Condition{})
}

// RunOf summarizes an ActionSet, which may be one that the operator's cache has condensed.
func RunOf(set *v1alpha1.ActionSet) Run {
	status := &set.Status
	summary := Condition(&set.Status.CommonStatus, v1alpha1.ConditionSucceeded)
	run := Run{
		Namespace: set.Namespace, Name: set.Name, State: cmp.Or(status.State, v1alpha1.StatePending),
		Percent: progress.ParsePercent(status.Progress.PercentCompleted),
		Created: set.CreationTimestamp.Time, Start: metatime.Time(status.StartTime), End: metatime.Time(status.EndTime),
		Deadline: metatime.Time(status.Deadline),
		Schedule: set.Labels[v1alpha1.LabelSchedule], Collects: set.Labels[v1alpha1.LabelMaintenance] == v1alpha1.ActionCollect,
		Managed: set.Labels[v1alpha1.LabelSchedule]+set.Labels[v1alpha1.LabelModule]+set.Labels[v1alpha1.LabelRepositoryID] != "" || set.Spec.History != nil ||
			set.Annotations[v1alpha1.AnnotationOperation] == v1alpha1.OperationInterrupt || set.DeletionTimestamp != nil,
	}
	if !run.State.Finished() {
		run.Reason, run.Message = summary.Reason, summary.Message
	} else if status.Error != nil {
		run.Reason, run.Message = status.Error.Reason, status.Error.Message
	}
	for i := range set.Spec.Actions {
		run.Actions = append(run.Actions, run.action(set, &set.Spec.Actions[i], nil))
	}
	for i := range status.Actions {
		made := &status.Actions[i]
		if int(made.Call) >= len(run.Actions) || made.Call < 0 {
			continue
		}
		run.Holds = run.Holds || run.State == v1alpha1.StateFailed && len(status.Gates) > 0 && made.HalfWritten()
		if cleanup := metatime.Time(made.CleanupDeadline); cleanup.After(run.Deadline) {
			run.Deadline = cleanup
		}
		action := run.action(set, set.Call(i), made)
		if result, drilled := drill.ResultOf(set, i); drilled {
			action.Drill = &result
		}
		if whole := &run.Actions[made.Call]; made.Member == nil {
			*whole = action
		} else {
			whole.Members = append(whole.Members, action)
			whole.Detail = cmp.Or(whole.Detail, action.Detail)
		}
	}
	for i := range run.Actions {
		run.Actions[i].sumMembers(set.GroupID, int32(i))
	}
	return run
}

// action summarizes one action. An action that has no status yet takes the state of the run.
func (r Run) action(set *v1alpha1.ActionSet, call *v1alpha1.Action, made *v1alpha1.ActionStatus) Action {
	action := Action{
		Name: call.Name, Task: TaskOf(call), Source: SourceOf(call, set.Namespace), Repository: call.Repository, Store: call.Repository, State: r.State,
	}
	if call.Repository == "" && call.Profile != nil {
		action.Store = "profile/" + call.Profile.Name
	}
	if made == nil {
		return action
	}
	action.Endpoint, action.Server = made.RepositoryPlace, canonicalServer(made.Server)
	action.State = made.State
	if made.State == v1alpha1.StateRunning {
		action.Detail = Detail(made)
	}
	if made.State != v1alpha1.StateComplete {
		return action
	}
	began := cmp.Or(metatime.Time(made.StartTime), r.Time())
	ended := time.Time{}
	for _, step := range made.Steps() {
		if end := metatime.Time(step.EndTime); end.After(ended) {
			ended = end
		}
	}
	saved := &Backup{
		Time: began, Seconds: max(cmp.Or(ended, began).Sub(began).Seconds(), 0), Repository: call.Repository, RepositoryID: made.RepositoryID,
		ActionSet: set.Name, Server: action.Server,
	}
	switch {
	case call.Purpose == v1alpha1.PurposeFailedState:
	case made.Backup != nil:
		action.Task = TaskBackup
		action.Backup = saved
		saved.ID = made.Backup.ID
		saved.Bytes = made.Backup.Bytes
		saved.Consistency = backup.Consistency(made.Backup.Consistency)
		saved.Verified, saved.VerifiedAt = made.Backup.Verified, metatime.Time(made.Backup.VerifiedTime)
	case action.Task == TaskBackup && call.Repository == "" && len(made.Artifacts) > 0:
		action.Backup = saved
		saved.Artifacts = digestOf(made.Artifacts)
		for _, phase := range made.Phases {
			saved.Bytes += phase.Progress.ExtraStats.ProcessedBytes
		}
	case action.Task == TaskForget && len(call.Artifacts) > 0:
		action.Forgets = cmp.Or(blueprint.SnapshotBackup(call), digestOf(call.Artifacts))
	case action.Task == TaskForget:
		action.Forgets = call.Options["backup"]
	}
	return action
}

// sumMembers gives a namespace a backup only if each of its members has one.
func (a *Action) sumMembers(groupID func(int32) string, call int32) {
	if len(a.Members) > 0 {
		a.Endpoint = a.Members[0].Endpoint
	}
	if len(a.Members) == 0 || slices.ContainsFunc(a.Members, func(member Action) bool { return member.Backup == nil }) {
		return
	}
	sum := *a.Members[0].Backup
	sum.ID = groupID(call)
	sum.Bytes = 0
	sum.Server = ""
	sum.Consistency = backup.WeakestOf(a.Members, func(member Action) backup.Consistency { return member.Backup.Consistency })
	for _, member := range a.Members {
		sum.Bytes += member.Backup.Bytes
		if member.Backup.Verified != sum.Verified {
			sum.Verified, sum.VerifiedAt = "", time.Time{} // only the listing knows the weakest verification
		}
		sum.Seconds = max(sum.Seconds, member.Backup.Time.Sub(sum.Time).Seconds()+member.Backup.Seconds)
	}
	a.Backup = &sum
}

func digestOf(artifacts map[string]v1alpha1.Artifact) string {
	data, _ := json.Marshal(artifacts) // it came from JSON
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}

// wholeNamespace reports whether a call backs up all that a namespace holds.
func wholeNamespace(call *v1alpha1.Action) bool {
	return call.Object.KnownKind() == v1alpha1.KindNamespace && call.Blueprint == v1alpha1.BlueprintVolumes && call.InlineBlueprint == nil
}
