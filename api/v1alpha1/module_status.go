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

// ReasonWaitingForUser is that of a deletion which only a person can let go on.
const ReasonWaitingForUser = "WaitingForUser"

// ModuleStatus has the two states, and how far the work has come.
type ModuleStatus struct {
	CommonStatus `json:",inline"`

	// ManifestState is Belay's alone. The condition Ready has its reason.
	// +optional
	ManifestState ManifestState `json:"manifestState,omitempty"`
	// ModuleState is what the module's operator reports in its resource. It has no part in any other state.
	// +optional
	ModuleState string `json:"moduleState,omitempty"`
	// +optional
	ModuleMessage string `json:"moduleMessage,omitempty"`
	// Resource is set once spec.resource has been created.
	// +optional
	Resource *ObjectKey `json:"resource,omitempty"`

	// Version is the chart's, and Revision the release's, as of the last success.
	// +optional
	Version string `json:"version,omitempty"`
	// +optional
	Revision int32 `json:"revision,omitempty"`
	// QueuedTime is set while work waits for pickup.
	// +optional
	QueuedTime *metav1.MicroTime `json:"queuedTime,omitempty"`
	// Operation is the work that is under way, or else the last.
	// +optional
	Operation *Operation `json:"operation,omitempty"`
	// Recovery is set from the start of a rollback until the next upgrade.
	// +optional
	Recovery *Recovery `json:"recovery,omitempty"`
	// Backups are the ways back, oldest first. Retention spares them.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Backups []RevisionBackup `json:"backups,omitempty"`
	// Fault is what has been wrong with the objects since they were last ready.
	// +optional
	Fault *Fault `json:"fault,omitempty"`
	// Inventory is the objects that were last applied.
	// +optional
	Inventory []InventoryItem `json:"inventory,omitempty"`
	// +listType=map
	// +listMapKey=name
	// +optional
	Exports []ExportedValue `json:"exports,omitempty"`
}

// Operation is an install, an upgrade, a recovery or an uninstall, with its one budget.
type Operation struct {
	// ID marks the revision and the hooks that it makes.
	ID string `json:"id"`
	// Uninstall sets it apart from an install or upgrade.
	// +optional
	Uninstall bool `json:"uninstall,omitempty"`
	// Request and Imports are digests of the spec and the imports that it is for, and Retry is the annotation belay.dev/retry.
	// Request is emptied once the operation is out of date.
	Request string `json:"request"`
	// +optional
	Imports string `json:"imports,omitempty"`
	// +optional
	Retry string `json:"retry,omitempty"`
	// Inputs is a digest of the ConfigMaps and Secrets that it read.
	// +optional
	Inputs string `json:"inputs,omitempty"`
	// Revision is the last that it, or an earlier one, has stored.
	// +optional
	Revision int32 `json:"revision,omitempty"`
	// Base is the last good revision, if that is one which the Module has taken over.
	// +optional
	Base int32 `json:"base,omitempty"`

	// Stage is set until it comes to applying its revision, or to the stage that failed.
	// +optional
	Stage Stage `json:"stage,omitempty"`
	// ActionSet does the work of the stage. ActionSetUID is set once that exists.
	// +optional
	ActionSet string `json:"actionSet,omitempty"`
	// +optional
	ActionSetUID string `json:"actionSetUID,omitempty"`
	// Protection is a digest of spec.protect, and Backup the id of the one that the upgrade has waited for.
	// +optional
	Protection string `json:"protection,omitempty"`
	// +optional
	Backup string `json:"backup,omitempty"`
	// Held means that it, or an earlier one, has left a failed revision in use, or that no operator followed it for over
	// 5 minutes. Until a revision is good, every policy acts as Hold.
	// +optional
	Held bool `json:"held,omitempty"`
	// HeartbeatTime is when an operator last followed a protected upgrade. It is written once a minute.
	// +optional
	HeartbeatTime *metav1.MicroTime `json:"heartbeatTime,omitempty"`
	// Stopped means that it, or an earlier one, may have left writers stopped.
	// +optional
	Stopped bool `json:"stopped,omitempty"`

	State State `json:"state"`
	// StartTime is the pickup.
	// +optional
	StartTime *metav1.MicroTime `json:"startTime,omitempty"`
	// +optional
	Deadline *metav1.MicroTime `json:"deadline,omitempty"`
	// +optional
	EndTime *metav1.MicroTime `json:"endTime,omitempty"`
	// Steps are those that have begun.
	// +optional
	Steps []OperationStep `json:"steps,omitempty"`
	// BlockedBy is the object or address that the last step is waiting for, or failed on.
	// +optional
	BlockedBy string `json:"blockedBy,omitempty"`
	// LastError is what is wrong with that.
	// +optional
	LastError string `json:"lastError,omitempty"`
	// +optional
	Error *Failure `json:"error,omitempty"`
	// Unsettled means that a hook of it may still run, and its revision be marked as pending.
	// +optional
	Unsettled bool `json:"unsettled,omitempty"`
}

// Step is the name of the last step that has begun.
func (o *Operation) Step() string {
	if len(o.Steps) == 0 {
		return ""
	}
	return o.Steps[len(o.Steps)-1].Name
}

// OperationStep is the share of the budget that one step took.
type OperationStep struct {
	Name      string           `json:"name"`
	StartTime metav1.MicroTime `json:"startTime"`
	// Duration is set once it has ended.
	// +optional
	Duration string `json:"duration,omitempty"`
	// Done and Total count its objects.
	// +optional
	Done int32 `json:"done,omitempty"`
	// +optional
	Total int32 `json:"total,omitempty"`
}

// Fault is something wrong with a Module that had been ready.
type Fault struct {
	Since   metav1.MicroTime `json:"since"`
	Reason  string           `json:"reason"`
	Message string           `json:"message"`
	// Final means that it cannot mend itself.
	// +optional
	Final bool `json:"final,omitempty"`
}

// InventoryItem is one of a Module's objects.
type InventoryItem struct {
	ObjectKey `json:",inline"`
	// +optional
	Policy Policy `json:"policy,omitempty"`
	// Fields is a digest of the list of fields that the Module owned after it applied the object.
	// +optional
	Fields string `json:"fields,omitempty"`
	// Transient objects delete themselves when they have finished.
	// +optional
	Transient bool `json:"transient,omitempty"`
}

// ExportedValue is what an export has read.
type ExportedValue struct {
	Name string `json:"name"`
	// Value is left out if it is from a Secret. Whoever imports that reads the Secret.
	// +optional
	Value *apiextensionsv1.JSON `json:"value,omitempty"`
}
