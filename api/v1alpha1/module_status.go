package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ManifestState says whether a Module's objects are applied and running.
//
// +kubebuilder:validation:Enum=Ready;Processing;Deleting;Error
type ManifestState string

// The manifest states.
const (
	ManifestReady      ManifestState = "Ready"
	ManifestProcessing ManifestState = "Processing"
	ManifestDeleting   ManifestState = "Deleting"
	ManifestError      ManifestState = "Error"
)

// ReasonWaitingForUser is the reason of a deletion that cannot go on until a person acts.
const ReasonWaitingForUser = "WaitingForUser"

// ReasonWaitingForDependency is the reason of a Module that waits for something in its dependsOn.
const ReasonWaitingForDependency = "WaitingForDependency"

// ModuleStatus reports a Module's two states, and the progress of its work.
type ModuleStatus struct {
	CommonStatus `json:",inline"`

	// ManifestState says whether the objects are applied and running. Only Belay sets it. The condition Ready has its reason.
	// +optional
	ManifestState ManifestState `json:"manifestState,omitempty"`
	// ModuleState is the state that the module's operator reports in its resource. It affects no other state.
	// +optional
	ModuleState string `json:"moduleState,omitempty"`
	// +optional
	ModuleMessage string `json:"moduleMessage,omitempty"`
	// Resource is set once spec.resource has been created.
	// +optional
	Resource *ObjectKey `json:"resource,omitempty"`

	// Version is the chart's version as of the last success.
	// +optional
	Version string `json:"version,omitempty"`
	// Revision is the release's revision as of the last success.
	// +optional
	Revision int32 `json:"revision,omitempty"`
	// QueuedTime is set while work waits for pickup.
	// +optional
	QueuedTime *metav1.MicroTime `json:"queuedTime,omitempty"`
	// Operation is the running operation, or else the last one.
	// +optional
	Operation *Operation `json:"operation,omitempty"`
	// Recovery is set from the start of a rollback until the next upgrade.
	// +optional
	Recovery *Recovery `json:"recovery,omitempty"`
	// Backups lists the backups that a rollback can restore, oldest first. Retention keeps them.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Backups []RevisionBackup `json:"backups,omitempty"`
	// Fault says what has been wrong with the objects since they were last ready.
	// +optional
	Fault *Fault `json:"fault,omitempty"`
	// Inventory lists the objects that were last applied.
	// +optional
	Inventory []InventoryItem `json:"inventory,omitempty"`
	// +listType=map
	// +listMapKey=name
	// +optional
	Exports []ExportedValue `json:"exports,omitempty"`
}

// Operation is an install, an upgrade, a recovery or an uninstall. One time budget covers all of its steps.
type Operation struct {
	// ID is set on the revision and the hooks that the operation creates. It is internal bookkeeping, not for programs.
	ID string `json:"id"`
	// Uninstall means that the operation is an uninstall.
	// +optional
	Uninstall bool `json:"uninstall,omitempty"`
	// Request is a digest of the spec that the operation applies. It is emptied once the operation is out of date.
	// It is internal bookkeeping, not for programs.
	Request string `json:"request"`
	// Imports is a digest of the imported values. It is internal bookkeeping, not for programs.
	// +optional
	Imports string `json:"imports,omitempty"`
	// Retry is the value of the annotation belay.dev/retry that the operation answers. It is internal bookkeeping, not for programs.
	// +optional
	Retry string `json:"retry,omitempty"`
	// Inputs is a digest of the ConfigMaps and Secrets that the operation read. It is internal bookkeeping, not for programs.
	// +optional
	Inputs string `json:"inputs,omitempty"`
	// Revision is the last revision that this operation, or an earlier one, has stored.
	// +optional
	Revision int32 `json:"revision,omitempty"`
	// Base is the last good revision, if the Module adopted that revision. It is internal bookkeeping, not for programs.
	// +optional
	Base int32 `json:"base,omitempty"`

	// Stage is the step that the operation is in, or failed in. It is cleared when the operation begins to apply its revision.
	// It is internal bookkeeping, not for programs.
	// +optional
	Stage Stage `json:"stage,omitempty"`
	// ActionSet names the ActionSet that does the work of the stage.
	// +optional
	ActionSet string `json:"actionSet,omitempty"`
	// ActionSetUID is set once the stage's ActionSet exists. It is internal bookkeeping, not for programs.
	// +optional
	ActionSetUID string `json:"actionSetUID,omitempty"`
	// Protection is a digest of spec.protect. It is internal bookkeeping, not for programs.
	// +optional
	Protection string `json:"protection,omitempty"`
	// Backup is the id of the backup that the upgrade has waited for.
	// +optional
	Backup string `json:"backup,omitempty"`
	// Held means that onFailure acts as Hold until an upgrade succeeds.
	// It is set if an operation has left a failed revision in use, or if no operator followed the upgrade for over 5 minutes.
	// It is internal bookkeeping, not for programs.
	// +optional
	Held bool `json:"held,omitempty"`
	// HeartbeatTime is when an operator last followed a protected upgrade. It is written once a minute.
	// +optional
	HeartbeatTime *metav1.MicroTime `json:"heartbeatTime,omitempty"`
	// Stopped means that this operation, or an earlier one, may have left writers stopped. It is internal bookkeeping, not for programs.
	// +optional
	Stopped bool `json:"stopped,omitempty"`

	State State `json:"state"`
	// StartTime is the time of pickup.
	// +optional
	StartTime *metav1.MicroTime `json:"startTime,omitempty"`
	// +optional
	Deadline *metav1.MicroTime `json:"deadline,omitempty"`
	// +optional
	EndTime *metav1.MicroTime `json:"endTime,omitempty"`
	// Steps lists the steps that have begun.
	// +optional
	Steps    []OperationStep `json:"steps,omitempty"`
	Blockage `json:",inline"`
	// +optional
	Error *Failure `json:"error,omitempty"`
	// Unsettled means that one of the operation's hooks may still be running, and that its revision may still be marked as pending.
	// +optional
	Unsettled bool `json:"unsettled,omitempty"`
}

// Step returns the name of the last step that has begun.
func (o *Operation) Step() string {
	if len(o.Steps) == 0 {
		return ""
	}
	return o.Steps[len(o.Steps)-1].Name
}

// OperationStep reports the time that one step of an operation took.
type OperationStep struct {
	Name      string           `json:"name"`
	StartTime metav1.MicroTime `json:"startTime"`
	// Duration is set once the step has ended.
	// +optional
	Duration string `json:"duration,omitempty"`
	// Done counts the step's objects that are done.
	// +optional
	Done int32 `json:"done,omitempty"`
	// Total counts all of the step's objects.
	// +optional
	Total int32 `json:"total,omitempty"`
}

// Fault is something wrong with a Module that had been ready.
type Fault struct {
	Since   metav1.MicroTime `json:"since"`
	Reason  string           `json:"reason"`
	Message string           `json:"message"`
	// Final means that the fault cannot go away by itself.
	// +optional
	Final bool `json:"final,omitempty"`
}

// InventoryItem is one of a Module's objects.
type InventoryItem struct {
	ObjectKey `json:",inline"`
	// +optional
	Policy Policy `json:"policy,omitempty"`
	// Fields is a digest of the list of fields that the Module owned after it applied the object.
	// It is internal bookkeeping, not for programs.
	// +optional
	Fields string `json:"fields,omitempty"`
	// Transient means that the object deletes itself when it has finished. It is internal bookkeeping, not for programs.
	// +optional
	Transient bool `json:"transient,omitempty"`
}

// ExportedValue is the value of one export.
type ExportedValue struct {
	Name string `json:"name"`
	// Value is left out if it comes from a Secret. A Module that imports such a value reads the Secret itself.
	// +optional
	Value *apiextensionsv1.JSON `json:"value,omitempty"`
}

// Blockage says what an operation's last step is waiting for, or has failed on.
type Blockage struct {
	// BlockedBy is the object or address that the last step is waiting for, or failed on.
	// +optional
	BlockedBy string `json:"blockedBy,omitempty"`
	// LastError says what is wrong with the object or address in blockedBy.
	// +optional
	LastError string `json:"lastError,omitempty"`
	// AwaitsDeletion means that the step waits for that object to be deleted.
	// +optional
	AwaitsDeletion bool `json:"awaitsDeletion,omitempty"`
}
