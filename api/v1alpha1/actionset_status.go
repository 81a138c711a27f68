package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// State is the state of an ActionSet, an action or a phase.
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

// ActionSetStatus reports the state and the progress of a run.
type ActionSetStatus struct {
	CommonStatus `json:",inline"`

	// State turns complete or failed only when every worker has ended.
	// +optional
	State State `json:"state,omitempty"`
	// +optional
	Progress Progress `json:"progress,omitzero"`
	// QueuedTime is when the ActionSet began to wait for pickup.
	// +optional
	QueuedTime *metav1.MicroTime `json:"queuedTime,omitempty"`
	// StartTime is the time of pickup, from which the time budget counts.
	// +optional
	StartTime *metav1.MicroTime `json:"startTime,omitempty"`
	// +optional
	Deadline *metav1.MicroTime `json:"deadline,omitempty"`
	// +optional
	EndTime *metav1.MicroTime `json:"endTime,omitempty"`
	// Error is the first failure.
	// +optional
	Error *Failure `json:"error,omitempty"`
	// Gates names the locks that the ActionSet holds or waits for. A failed restore keeps the lock on its target.
	// It is internal bookkeeping, not for programs.
	// +optional
	Gates []string `json:"gates,omitempty"`
	// Actions has the order of spec.actions. The backup of a namespace becomes one action for each workload or PVC.
	// +optional
	Actions []ActionStatus `json:"actions,omitempty"`
}

// ActionStatus reports the state and the progress of one action.
type ActionStatus struct {
	Name      string `json:"name"`
	Blueprint string `json:"blueprint"`
	// +optional
	Object *ObjectReference `json:"object,omitempty"`
	State  State            `json:"state"`
	// Call is the action's index in spec.actions.
	// +optional
	Call int32 `json:"call,omitempty"`
	// Member is set if the action is one member of the backup of a namespace. It is internal bookkeeping, not for programs.
	// +optional
	Member *Member `json:"member,omitempty"`
	// +optional
	Progress Progress `json:"progress,omitzero"`
	// StartTime is what templates see as .Time.
	// +optional
	StartTime *metav1.MicroTime `json:"startTime,omitempty"`
	// CleanupDeadline is when the time budget of the deferPhase ends.
	// +optional
	CleanupDeadline *metav1.MicroTime `json:"cleanupDeadline,omitempty"`

	// RepositoryID is restic's id of the repository, as found before pickup.
	// +optional
	RepositoryID string `json:"repositoryID,omitempty"`
	// RepositoryURL is the URL at which the repository was found. The whole action uses this URL.
	// +optional
	RepositoryURL string `json:"repositoryURL,omitempty"`
	// RepositoryPlace is a hash of the repository's location, which tells the repository from its replicas.
	// It is internal bookkeeping, not for programs.
	// +optional
	RepositoryPlace string `json:"repositoryPlace,omitempty"`
	// CopyFromID is restic's id of the repository that the action copies from.
	// +optional
	CopyFromID string `json:"copyFromID,omitempty"`
	// Target is what the action reads or writes, as its lock names it. Symbolic links are resolved.
	// It is internal bookkeeping, not for programs.
	// +optional
	Target string `json:"target,omitempty"`
	// Server is the database server that a built-in Blueprint backs up or restores into, as HOST:PORT.
	// If the server is reached through the pods of the action's object, the host is KIND/NAME.
	// +optional
	Server string `json:"server,omitempty"`
	// Claims lists the target's PVCs, which are locked along with the target. It is internal bookkeeping, not for programs.
	// +optional
	Claims []string `json:"claims,omitempty"`

	// Verify is the step that reads a backup back before the first phase of a restore or a drill.
	// +optional
	Verify *PhaseStatus `json:"verify,omitempty"`
	// +optional
	Phases []PhaseStatus `json:"phases,omitempty"`
	// Tidy is the step that removes what a failed phase created for its own use, such as a temporary database.
	// +optional
	Tidy *PhaseStatus `json:"tidy,omitempty"`
	// +optional
	DeferPhase *PhaseStatus `json:"deferPhase,omitempty"`
	// ReadBack is the step that reads what the action has stored, if the spec sets readBack.
	// +optional
	ReadBack *PhaseStatus `json:"readBack,omitempty"`
	// Record is the step that writes the backup record, if the last phase's worker could not write it.
	// +optional
	Record *PhaseStatus `json:"record,omitempty"`
	// Unlock is the step that clears the restic lock that a killed worker may have left.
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
	// DumpedWorkload is the workload whose database a backup of volumes has dumped.
	// +optional
	DumpedWorkload *ObjectReference `json:"dumpedWorkload,omitempty"`
	// Replaced lists the objects that still have the data which a restore from a kept snapshot has replaced.
	// Belay deletes each once its workload is ready again. After a failure they stay until the ActionSet is deleted.
	// +optional
	Replaced []Replaced `json:"replaced,omitempty"`
	// VolumeRestore records what a restore of volumes writes, and which workloads it has stopped.
	// It is internal bookkeeping, not for programs.
	// +optional
	VolumeRestore *VolumeRestore `json:"volumeRestore,omitempty"`
	// +optional
	Error *Failure `json:"error,omitempty"`
}

// HalfWritten reports whether a restore has begun to change its target, and has not finished with it.
func (a *ActionStatus) HalfWritten() bool {
	volumes := a.VolumeRestore
	return a.TargetWritten && a.State != StateComplete && (volumes == nil || volumes.Stage != StageWritten || volumes.LoadPending)
}

// Member holds the settings that are specific to one member of a namespace's backup.
type Member struct {
	// +optional
	Options map[string]string `json:"options,omitempty"`
}

// Role says which field of an ActionStatus holds a step.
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

// Step is a phase of an action, or one of the steps that Belay adds before and after the phases.
//
// +kubebuilder:object:generate=false
type Step struct {
	*PhaseStatus
	Role Role
	// Index is the step's index in Phases, if Role is RolePhase.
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

// PhaseStatus reports the state and the progress of one phase.
type PhaseStatus struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Func is the function that the phase calls.
	// +optional
	Func string `json:"func,omitempty"`
	// Origin is the phase's index in the Blueprint's action. It is internal bookkeeping, not for programs.
	// +optional
	Origin int32 `json:"origin,omitempty"`
	// Item says what this phase works on, if the Blueprint's phase was split into several. It is internal bookkeeping, not for programs.
	// +optional
	Item *Item `json:"item,omitempty"`
	// Waiting says what the phase is waiting for, such as a pod that cannot be scheduled.
	// +optional
	Waiting *Wait `json:"waiting,omitempty"`
	// +optional
	Weight int32 `json:"weight,omitempty"`
	// +optional
	StartTime *metav1.MicroTime `json:"startTime,omitempty"`
	// +optional
	EndTime *metav1.MicroTime `json:"endTime,omitempty"`
	// Attempts counts the attempts that have begun.
	// +optional
	Attempts int32 `json:"attempts,omitempty"`
	// RetryTime is when the next attempt is due. It is set between a failed attempt and the next.
	// +optional
	RetryTime *metav1.MicroTime `json:"retryTime,omitempty"`
	// +optional
	Progress Progress `json:"progress,omitzero"`
	// +optional
	Output map[string]string `json:"output,omitempty"`
	// Warnings are problems that did not fail the phase.
	// +optional
	Warnings []string `json:"warnings,omitempty"`
	// Damage describes the lost or damaged data that the phase found in the repository while it looked for its backup's data.
	// +optional
	Damage string `json:"damage,omitempty"`
	// Stages is the stored state of a phase that has several steps. It is internal bookkeeping, not for programs.
	// +optional
	Stages *Stages `json:"stages,omitempty"`
	// Snapshots are the restic snapshots that the phase stored in the repository.
	// +optional
	Snapshots []Snapshot `json:"snapshots,omitempty"`
	// Error is the failure of the last attempt.
	// +optional
	Error *Failure `json:"error,omitempty"`
}

// Item is one or more PVCs, or a pod whose backup command is run.
type Item struct {
	// +optional
	Claim string `json:"claim,omitempty"`
	// PVCs lists all that the phase backs up together, beginning with Claim.
	// +optional
	PVCs []string `json:"pvcs,omitempty"`
	// GroupClass is set if the PVCs are backed up from a VolumeGroupSnapshot of that class.
	// +optional
	GroupClass string `json:"groupClass,omitempty"`
	// SnapshotClasses is set if the PVCs can be backed up from separate VolumeSnapshots. It has the class for each.
	// +optional
	SnapshotClasses map[string]string `json:"snapshotClasses,omitempty"`
	// Hooks means that a pod of the PVCs has hooks, which run around the snapshot or the copy.
	// +optional
	Hooks bool `json:"hooks,omitempty"`
	// Check means that the phase only checks whether the PVC can be restored, and writes nothing.
	// +optional
	Check bool `json:"check,omitempty"`
	// +optional
	Pod string `json:"pod,omitempty"`
	// Stream is the name under which the command's output is stored.
	// +optional
	Stream string `json:"stream,omitempty"`
}

// Progress holds the progress figures of an ActionSet, an action or a phase. A figure that is not known is left out.
type Progress struct {
	// PercentCompleted never falls, is at least 10.00 once started, and is 100.00 only on success.
	// +optional
	PercentCompleted string `json:"percentCompleted,omitempty"`
	// RawPercent is a phase's own percentage, from which those of the action and the ActionSet are computed.
	// +optional
	RawPercent string `json:"rawPercent,omitempty"`
	// +optional
	LastTransitionTime *metav1.MicroTime `json:"lastTransitionTime,omitempty"`
	// +optional
	RunningPhase string `json:"runningPhase,omitempty"`
	// Estimated means that the figures are based on an expected size or duration.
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

// ExtraStats counts the bytes and files that a phase has handled.
type ExtraStats struct {
	// TransferredBytes counts the bytes sent to the store, after deduplication and compression.
	// +optional
	TransferredBytes int64 `json:"transferredBytes,omitempty"`
	// ProcessedBytes counts how many of totalBytes are done.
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
	// Kind is folder, file, stream or sqlite.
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
	// Consistency is application (the database's own method), snapshot (one moment of the storage), quiet (nothing changed during the copy)
	// or per-file (files changed).
	// +optional
	Consistency string `json:"consistency,omitempty"`
}

// BackupSummary identifies a backup.
type BackupSummary struct {
	ID    string `json:"id"`
	Bytes int64  `json:"bytes"`
	Files int64  `json:"files"`
	// Live means that the backup holds files that a running pod was using.
	// +optional
	Live bool `json:"live,omitempty"`
	// Consistency is the weakest of its snapshots', or unknown.
	// +optional
	Consistency string `json:"consistency,omitempty"`
	// Verified says how far this action has verified the backup: structure (all of its data is in the store), data (it was read back) or
	// restore (it passed a drill).
	// +optional
	Verified string `json:"verified,omitempty"`
	// VerifiedTime is when the backup was verified.
	// +optional
	VerifiedTime *metav1.Time `json:"verifiedTime,omitempty"`
}
