package v1alpha1

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// FailurePolicy says what follows a failed upgrade.
//
// +kubebuilder:validation:Enum=Hold;Rollback;Restore
type FailurePolicy string

// The policies.
const (
	// OnFailureHold changes nothing more.
	OnFailureHold FailurePolicy = "Hold"
	// OnFailureRollback returns to the last good revision, and leaves the data as it is.
	OnFailureRollback FailurePolicy = "Rollback"
	// OnFailureRestore also restores the backup's data, and so discards what was written since the backup.
	OnFailureRestore FailurePolicy = "Restore"
)

// Protection makes each upgrade wait for a backup that is good and has been read back.
type Protection struct {
	Action ProtectedData `json:"action"`
	// OnFailure defaults to Hold.
	// +optional
	OnFailure FailurePolicy `json:"onFailure,omitempty"`
	// Timeout is the time budget of the backup, and separately that of the restore. The default is 1h.
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
	// Writers are the workloads to stop for a restore. They need not belong to the Module.
	// The default is all of the Module's workloads, except a database server that the data is loaded into.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Writers []ObjectSelector `json:"writers,omitempty"`
	// Local describes the environment of phases that run as local processes.
	// +optional
	Local *Caller `json:"local,omitempty"`
}

// ProtectedData says how to call a Blueprint's actions backup and restore. The fields are those of an Action.
type ProtectedData struct {
	// +kubebuilder:validation:MinLength=1
	Blueprint string `json:"blueprint"`
	// +kubebuilder:validation:MinLength=1
	Repository string `json:"repository"`
	// +optional
	Object *ObjectReference `json:"object,omitempty"`
	// Name can only be backup. The field exists so that a Schedule's action can be copied here.
	// +kubebuilder:validation:Enum=backup
	// +optional
	Name string `json:"name,omitempty"`
	// +optional
	Options map[string]string `json:"options,omitempty"`
	// +optional
	ConfigMaps map[string]ObjectReference `json:"configMaps,omitempty"`
	// +optional
	Secrets map[string]ObjectReference `json:"secrets,omitempty"`
	// +optional
	PodOverride *apiextensionsv1.JSON `json:"podOverride,omitempty"`
	// +optional
	PodLabels map[string]string `json:"podLabels,omitempty"`
	// +optional
	PodAnnotations map[string]string `json:"podAnnotations,omitempty"`
}

// Call returns the Action that calls the named action of the Blueprint.
func (d *ProtectedData) Call(action string) Action {
	own := d.DeepCopy()
	return Action{
		Name: action, Blueprint: own.Blueprint, Repository: own.Repository, Object: own.Object, Options: own.Options, ConfigMaps: own.ConfigMaps, Secrets: own.Secrets,
		PodOverride: own.PodOverride, PodLabels: own.PodLabels, PodAnnotations: own.PodAnnotations,
	}
}

// RevisionBackup is a backup of the data as one revision left it.
type RevisionBackup struct {
	Revision int32   `json:"revision"`
	Purpose  Purpose `json:"purpose"`
	// ID is the backup's id, as `belay backups` shows it.
	ID string `json:"id"`
	// Time is when the backup began. A restore discards what was written since.
	Time metav1.Time `json:"time"`
	// Protection is a copy of spec.protect from the time of the backup, so that a later edit cannot change where the data is restored to.
	// It is internal bookkeeping, not for programs.
	Protection Protection `json:"protection"`
	// Shares has one entry or, for a namespace, one for each workload and PVC. It is internal bookkeeping, not for programs.
	Shares []BackupShare `json:"shares"`
}

// BackupShare identifies the backup that one action has made, and holds what a restore of that backup needs.
type BackupShare struct {
	ID        string `json:"id"`
	Blueprint string `json:"blueprint"`
	// +optional
	Object *ObjectReference `json:"object,omitempty"`
	// +optional
	Options map[string]string `json:"options,omitempty"`
	// +optional
	Artifacts map[string]Artifact `json:"artifacts,omitempty"`
	// DumpedWorkload is the workload whose database a backup of volumes has dumped.
	// +optional
	DumpedWorkload *ObjectReference `json:"dumpedWorkload,omitempty"`
}

// BackupOf returns the newest backup of a revision's data, or nil.
func (s *ModuleStatus) BackupOf(revision int32) *RevisionBackup {
	for i, saved := range slices.Backward(s.Backups) {
		if saved.Revision == revision {
			return &s.Backups[i]
		}
	}
	return nil
}

// Stage is a step that an operation takes before it applies a revision.
type Stage string

// StageBackup is the stage of a protected upgrade. The others are the stages of a recovery with data, in order.
const (
	StageBackup  Stage = "backup"
	StageVerify  Stage = "verify"
	StageStop    Stage = "stop"
	StageSave    Stage = "save"
	StageRevert  Stage = "revert"
	StageRestore Stage = "restore"
)

// Recovery is a rollback to an earlier revision. While status has a recovery, status.operation describes the recovery's work.
type Recovery struct {
	// From is the last revision before the rollback began.
	From int32 `json:"from"`
	// To is the revision that the rollback returns to.
	To int32 `json:"to"`
	// Cause is the failure of the upgrade, if the upgrade failed.
	// +optional
	Cause *Failure `json:"cause,omitempty"`
	// Request is the value of the annotation belay.dev/rollback, if that annotation asked for the rollback.
	// It is internal bookkeeping, not for programs.
	// +optional
	Request string `json:"request,omitempty"`
	// Data is the backup to restore, if any.
	// +optional
	Data *RevisionBackup `json:"data,omitempty"`
	// SkipSave means that the present data is not backed up before the restore replaces it.
	// +optional
	SkipSave bool `json:"skipSave,omitempty"`
	// FailedState is the id of the backup of the data that the restore replaces.
	// +optional
	FailedState string `json:"failedState,omitempty"`
	// Series identifies the first restore that changed data, so that a retry can take over the lock on its target.
	// It is internal bookkeeping, not for programs.
	// +optional
	Series string `json:"series,omitempty"`
	// ReadinessChecks are the checks of the revision that the rollback returns to. It is internal bookkeeping, not for programs.
	// +optional
	ReadinessChecks []ReadinessCheck `json:"readinessChecks,omitempty"`
}

// RollbackRequest is the content of the annotation belay.dev/rollback, in JSON.
//
// +kubebuilder:object:generate=false
type RollbackRequest struct {
	Revision int32 `json:"revision"`
	WithData bool  `json:"withData,omitempty"`
	SkipSave bool  `json:"skipSave,omitempty"`
	// KeepData starts the application on data that is half restored.
	KeepData bool `json:"keepData,omitempty"`
	// Token distinguishes the request from an earlier, equal request.
	Token string `json:"token,omitempty"`
}

// HalfRestored reports whether a recovery failed after it began to change the data, and before the data was fully restored.
func (s *ModuleStatus) HalfRestored() bool {
	return s.Recovery != nil && s.Recovery.Series != "" && s.Operation != nil && s.Operation.State == StateFailed && s.Operation.Stage != ""
}
