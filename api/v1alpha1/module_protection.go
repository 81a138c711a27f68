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
	// OnFailureRestore also brings back the data of the backup, and so discards the writes since.
	OnFailureRestore FailurePolicy = "Restore"
)

// Protection has each upgrade wait for a backup that is good and reads back.
type Protection struct {
	Action ProtectedData `json:"action"`
	// OnFailure defaults to Hold.
	// +optional
	OnFailure FailurePolicy `json:"onFailure,omitempty"`
	// Timeout is the budget of the backup, and that of bringing the data back. The default is 1h.
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
	// Writers are the workloads to stop for a restore. They need not be the Module's own. The default is all of
	// its own, apart from a server that the data is loaded through.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Writers []ObjectSelector `json:"writers,omitempty"`
	// Local describes the surroundings of phases that run as local processes.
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
	// Name can only be backup, so that a Schedule's action can be copied here.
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

// Call is that of one of the Blueprint's actions.
func (d *ProtectedData) Call(action string) Action {
	own := d.DeepCopy()
	return Action{
		Name: action, Blueprint: own.Blueprint, Repository: own.Repository, Object: own.Object, Options: own.Options, ConfigMaps: own.ConfigMaps, Secrets: own.Secrets,
		PodOverride: own.PodOverride, PodLabels: own.PodLabels, PodAnnotations: own.PodAnnotations,
	}
}

// RevisionBackup is the data as one revision left it.
type RevisionBackup struct {
	Revision int32   `json:"revision"`
	Purpose  Purpose `json:"purpose"`
	// ID names it in `belay backups`.
	ID string `json:"id"`
	// Time is when it began. A restore discards what was written since.
	Time metav1.Time `json:"time"`
	// Protection is the spec's as it was then, since an edit must not change where the data goes back to.
	Protection Protection `json:"protection"`
	// Shares has one entry or, for a namespace, one for each workload and claim.
	Shares []BackupShare `json:"shares"`
}

// BackupShare is what one action has stored, and what a restore of that needs.
type BackupShare struct {
	ID        string `json:"id"`
	Blueprint string `json:"blueprint"`
	// +optional
	Object *ObjectReference `json:"object,omitempty"`
	// +optional
	Options map[string]string `json:"options,omitempty"`
	// +optional
	Artifacts map[string]Artifact `json:"artifacts,omitempty"`
}

// BackupOf is the newest backup of a revision's data, or nil.
func (s *ModuleStatus) BackupOf(revision int32) *RevisionBackup {
	for i, saved := range slices.Backward(s.Backups) {
		if saved.Revision == revision {
			return &s.Backups[i]
		}
	}
	return nil
}

// Stage is what an operation does before it applies a revision. The values are the names of those steps.
type Stage string

// The first is that of a protected upgrade. The others are those of a recovery with data, in order.
const (
	StageBackup  Stage = "backup"
	StageVerify  Stage = "verify"
	StageStop    Stage = "stop"
	StageSave    Stage = "save"
	StageRevert  Stage = "revert"
	StageRestore Stage = "restore"
)

// Recovery is a return to an earlier revision. While status has one, the operation is that recovery's.
type Recovery struct {
	// From is the last revision before it began, and To the one that it returns to.
	From int32 `json:"from"`
	To   int32 `json:"to"`
	// Cause is the failure of the upgrade, if that failed.
	// +optional
	Cause *Failure `json:"cause,omitempty"`
	// Request is the annotation belay.dev/rollback, if that asked for it.
	// +optional
	Request string `json:"request,omitempty"`
	// Data is the backup to restore, if any.
	// +optional
	Data *RevisionBackup `json:"data,omitempty"`
	// SkipSave restores without a backup of what that replaces.
	// +optional
	SkipSave bool `json:"skipSave,omitempty"`
	// FailedState is the id of that backup.
	// +optional
	FailedState string `json:"failedState,omitempty"`
	// Series is that of the first restore that has changed data, whose target a retry may take over.
	// +optional
	Series string `json:"series,omitempty"`
	// ReadinessChecks are those of the revision that it returns to.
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
	// Token sets it apart from an earlier, equal request.
	Token string `json:"token,omitempty"`
}

// HalfRestored reports whether a recovery has failed after it began to change the data, and before that was back.
func (s *ModuleStatus) HalfRestored() bool {
	return s.Recovery != nil && s.Recovery.Series != "" && s.Operation != nil && s.Operation.State == StateFailed && s.Operation.Stage != ""
}
