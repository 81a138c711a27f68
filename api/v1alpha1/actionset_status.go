package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// State is where a set, an action or a phase stands.
//
// +kubebuilder:validation:Enum=pending;running;complete;failed;skipped
type State string

// The states. Only a phase is ever skipped.
const (
	StatePending  State = "pending"
	StateRunning  State = "running"
	StateComplete State = "complete"
	StateFailed   State = "failed"
	StateSkipped  State = "skipped"
)

// Finished reports whether the state is final.
func (s State) Finished() bool { return s == StateComplete || s == StateFailed || s == StateSkipped }

// ActionSetStatus is how far a run has come.
type ActionSetStatus struct {
	CommonStatus `json:",inline"`

	// State turns complete or failed only when every worker has ended.
	// +optional
	State State `json:"state,omitempty"`
	// +optional
	Progress Progress `json:"progress,omitzero"`
	// QueuedTime is when the set began to wait for pickup.
	// +optional
	QueuedTime *metav1.MicroTime `json:"queuedTime,omitempty"`
	// StartTime is the pickup, from which the budget counts.
	// +optional
	StartTime *metav1.MicroTime `json:"startTime,omitempty"`
	// +optional
	Deadline *metav1.MicroTime `json:"deadline,omitempty"`
	// +optional
	EndTime *metav1.MicroTime `json:"endTime,omitempty"`
	// Error is the first failure.
	// +optional
	Error *Failure `json:"error,omitempty"`
	// Gates are the gates that the set holds or waits for. A failed restore keeps its target's.
	// +optional
	Gates []string `json:"gates,omitempty"`
	// Actions follows spec.actions, with the backup of a namespace as one action for each workload or claim.
	// +optional
	Actions []ActionStatus `json:"actions,omitempty"`
}

// ActionStatus is how far one action has come.
type ActionStatus struct {
	Name      string `json:"name"`
	Blueprint string `json:"blueprint"`
	// +optional
	Object *ObjectReference `json:"object,omitempty"`
	State  State            `json:"state"`
	// Call is the action's place in spec.actions.
	// +optional
	Call int32 `json:"call,omitempty"`
	// Member is set if the action is one share of the backup of a namespace.
	// +optional
	Member *Member `json:"member,omitempty"`
	// +optional
	Progress Progress `json:"progress,omitzero"`
	// StartTime is what templates see as .Time.
	// +optional
	StartTime *metav1.MicroTime `json:"startTime,omitempty"`
	// CleanupDeadline ends the deferPhase's budget.
	// +optional
	CleanupDeadline *metav1.MicroTime `json:"cleanupDeadline,omitempty"`

	// RepositoryID is restic's id of the repository, as found before pickup.
	// +optional
	RepositoryID string `json:"repositoryID,omitempty"`
	// RepositoryURL is where it was found. The whole action uses that one place.
	// +optional
	RepositoryURL string `json:"repositoryURL,omitempty"`
	// RepositoryPlace tells that from its replicas.
	// +optional
	RepositoryPlace string `json:"repositoryPlace,omitempty"`
	// Target is what the action reads or writes, as its gate knows it: with links resolved.
	// +optional
	Target string `json:"target,omitempty"`
	// Server is the database server that a built-in Blueprint backs up or restores into, as HOST:PORT.
	// For one that is reached through the pods of the action's object, the host is KIND/NAME.
	// +optional
	Server string `json:"server,omitempty"`
	// Claims are the target's claims, which the gate holds along with it.
	// +optional
	Claims []string `json:"claims,omitempty"`

	// Verify reads a backup back before the first phase of a restore or a drill.
	// +optional
	Verify *PhaseStatus `json:"verify,omitempty"`
	// +optional
	Phases []PhaseStatus `json:"phases,omitempty"`
	// Tidy removes what a failed phase had made for its own use, such as a temporary database.
	// +optional
	Tidy *PhaseStatus `json:"tidy,omitempty"`
	// +optional
	DeferPhase *PhaseStatus `json:"deferPhase,omitempty"`
	// ReadBack reads what the action has stored, if the call asks for that.
	// +optional
	ReadBack *PhaseStatus `json:"readBack,omitempty"`
	// Record writes the backup record, when the last phase's worker could not.
	// +optional
	Record *PhaseStatus `json:"record,omitempty"`
	// Unlock clears the repository lock that a killed worker may have left.
	// +optional
	Unlock *PhaseStatus `json:"unlock,omitempty"`

	// Artifacts are the rendered output artifacts.
	// +optional
	Artifacts map[string]Artifact `json:"artifacts,omitempty"`
	// Backup is the good backup that the action made.
	// +optional
	Backup *BackupSummary `json:"backup,omitempty"`
	// Restored is the backup that the action reads.
	// +optional
	Restored *BackupSummary `json:"restored,omitempty"`
	// TargetWritten means that a restore may have begun to change live data.
	// +optional
	TargetWritten bool `json:"targetWritten,omitempty"`
	// VolumeRestore is what a restore of volumes writes, and what it has stopped for that.
	// +optional
	VolumeRestore *VolumeRestore `json:"volumeRestore,omitempty"`
	// +optional
	Error *Failure `json:"error,omitempty"`
}

// HalfWritten reports whether a restore has begun to change its target, and has not finished with it.
func (a *ActionStatus) HalfWritten() bool {
	return a.TargetWritten && a.State != StateComplete && (a.VolumeRestore == nil || a.VolumeRestore.Stage != StageWritten)
}

// Member is what sets one share of a namespace's backup apart from the others.
type Member struct {
	// +optional
	Options map[string]string `json:"options,omitempty"`
}

// Role says which field of an ActionStatus a step is.
type Role string

// The roles.
const (
	RoleVerify   Role = "verify"
	RolePhase    Role = "phase"
	RoleTidy     Role = "tidy"
	RoleDefer    Role = "defer"
	RoleReadBack Role = "readback"
	RoleRecord   Role = "record"
	RoleUnlock   Role = "unlock"
)

// Step is anything of an action that takes a worker.
//
// +kubebuilder:object:generate=false
type Step struct {
	*PhaseStatus
	Role Role
	// Index is the place in Phases, for RolePhase.
	Index int
}

// Steps lists the action's steps in order.
func (a *ActionStatus) Steps() []Step {
	steps := []Step{{a.Verify, RoleVerify, 0}}
	for i := range a.Phases {
		steps = append(steps, Step{&a.Phases[i], RolePhase, i})
	}
	steps = append(steps, Step{a.Tidy, RoleTidy, 0}, Step{a.DeferPhase, RoleDefer, 0},
		Step{a.ReadBack, RoleReadBack, 0}, Step{a.Record, RoleRecord, 0}, Step{a.Unlock, RoleUnlock, 0})
	return slices.DeleteFunc(steps, func(step Step) bool { return step.PhaseStatus == nil })
}

// PhaseStatus is how far one phase has come.
type PhaseStatus struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Func is the function that the phase calls.
	// +optional
	Func string `json:"func,omitempty"`
	// Origin is the phase's place in the Blueprint's action.
	// +optional
	Origin int32 `json:"origin,omitempty"`
	// Item is set if the Blueprint's phase was divided, and says what this share works on.
	// +optional
	Item *Item `json:"item,omitempty"`
	// Waiting says what holds the phase up now, such as a pod that cannot be scheduled.
	// +optional
	Waiting *Wait `json:"waiting,omitempty"`
	// +optional
	Weight int32 `json:"weight,omitempty"`
	// +optional
	StartTime *metav1.MicroTime `json:"startTime,omitempty"`
	// +optional
	EndTime *metav1.MicroTime `json:"endTime,omitempty"`
	// Attempts counts the tries begun.
	// +optional
	Attempts int32 `json:"attempts,omitempty"`
	// RetryTime is set between a failed attempt and the next.
	// +optional
	RetryTime *metav1.MicroTime `json:"retryTime,omitempty"`
	// +optional
	Progress Progress `json:"progress,omitzero"`
	// +optional
	Output map[string]string `json:"output,omitempty"`
	// Warnings are what a person should know, though the phase went on.
	// +optional
	Warnings []string `json:"warnings,omitempty"`
	// Damage is what the phase found lost or damaged in the repository while it looked for its backup's data.
	// +optional
	Damage string `json:"damage,omitempty"`
	// +optional
	Stages *Stages `json:"stages,omitempty"`
	// Snapshots are what the phase stored in the repository.
	// +optional
	Snapshots []Snapshot `json:"snapshots,omitempty"`
	// Error is the failure of the last attempt.
	// +optional
	Error *Failure `json:"error,omitempty"`
}

// Item is a claim, or a pod whose backup command is run.
type Item struct {
	// +optional
	Claim string `json:"claim,omitempty"`
	// Check means that the claim is only looked at, for what would keep a restore from writing it.
	// +optional
	Check bool `json:"check,omitempty"`
	// +optional
	Pod string `json:"pod,omitempty"`
	// Stream is the name under which the command's output is stored.
	// +optional
	Stream string `json:"stream,omitempty"`
}

// Progress holds the figures of a set, an action or a phase. One that is not known is left out.
type Progress struct {
	// PercentCompleted never falls, is at least 10.00 once started, and is 100.00 only on success.
	// +optional
	PercentCompleted string `json:"percentCompleted,omitempty"`
	// RawPercent is a phase's own measure, from which the means are taken.
	// +optional
	RawPercent string `json:"rawPercent,omitempty"`
	// +optional
	LastTransitionTime *metav1.MicroTime `json:"lastTransitionTime,omitempty"`
	// +optional
	RunningPhase string `json:"runningPhase,omitempty"`
	// Estimated means that the figures rest on an expected size or duration.
	// +optional
	Estimated bool `json:"estimated,omitempty"`
	// +optional
	BytesPerSecond int64 `json:"bytesPerSecond,omitempty"`
	// TimeLeft is a duration such as 3m38s.
	// +optional
	TimeLeft string `json:"timeLeft,omitempty"`
	// +optional
	ExtraStats ExtraStats `json:"extraStats,omitzero"`
}

// ExtraStats counts what a phase has moved.
type ExtraStats struct {
	// TransferredBytes went to the store, after deduplication and compression.
	// +optional
	TransferredBytes int64 `json:"transferredBytes,omitempty"`
	// ProcessedBytes is how much of TotalBytes is done.
	// +optional
	ProcessedBytes int64 `json:"processedBytes,omitempty"`
	// +optional
	ReadBytes int64 `json:"readBytes,omitempty"`
	// +optional
	TotalBytes int64 `json:"totalBytes,omitempty"`
	// +optional
	ProcessedFiles int64 `json:"processedFiles,omitempty"`
	// +optional
	TotalFiles int64 `json:"totalFiles,omitempty"`
}

// Snapshot is one restic snapshot of a backup.
type Snapshot struct {
	ID string `json:"id"`
	// Kind is folder, file or stream.
	Kind string `json:"kind"`
	// Name is the path as it was given, or the stream's name.
	Name string `json:"name"`
	// Path is where the data sits inside the snapshot.
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
	Files int64  `json:"files"`
	// Live means that a running pod was using the files.
	// +optional
	Live bool `json:"live,omitempty"`
}

// BackupSummary identifies a backup.
type BackupSummary struct {
	ID    string `json:"id"`
	Bytes int64  `json:"bytes"`
	Files int64  `json:"files"`
	// Live means that it holds files that a running pod was using.
	// +optional
	Live bool `json:"live,omitempty"`
	// Verified is how far this action has shown that the backup restores: structure (all that it needs
	// is in the store), data (it was read back) or restore (it was drilled).
	// +optional
	Verified string `json:"verified,omitempty"`
	// VerifiedTime is when that was seen.
	// +optional
	VerifiedTime *metav1.Time `json:"verifiedTime,omitempty"`
}
