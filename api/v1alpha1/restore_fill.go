package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// RestoreWhen says whether a Restore runs once, or fills the PVCs that name it.
//
// +kubebuilder:validation:Enum=Now;OnCreation
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="when cannot be changed; create another Restore"
type RestoreWhen string

// The values of RestoreWhen.
const (
	RestoreNow        RestoreWhen = "Now"
	RestoreOnCreation RestoreWhen = "OnCreation"
)

// The annotations of PVCs that a Restore fills, and their values.
const (
	// AnnotationStartEmpty lets a PVC that names a Restore have an empty volume. Its value is StartEmptyIfNoBackup or StartEmptyAlways.
	AnnotationStartEmpty = "belay.dev/start-empty"
	StartEmptyIfNoBackup = "IfNoBackup"
	StartEmptyAlways     = "Always"
	// AnnotationFilledFrom holds, on a PVC that a Restore has filled, the id of the backup or FilledFromNothing.
	AnnotationFilledFrom = "belay.dev/filled-from"
	FilledFromNothing    = "nothing"
	// AnnotationFills names, on a temporary PVC, the PVC that is to get its volume.
	AnnotationFills = "belay.dev/fills"
)

// RestoreNamedBy returns the name of the Restore that is the data source of a PVC, or nothing.
func RestoreNamedBy(spec *corev1.PersistentVolumeClaimSpec) string {
	ref := spec.DataSourceRef
	if ref == nil || ref.APIGroup == nil || *ref.APIGroup != GroupVersion.Group || ref.Kind != KindRestore || ref.Namespace != nil && *ref.Namespace != "" {
		return ""
	}
	return ref.Name
}

// Fill reports on one PVC that names a Restore as its data source.
type Fill struct {
	// Claim and UID are the name and the UID of the PVC.
	Claim string    `json:"claim"`
	UID   types.UID `json:"uid"`
	State State     `json:"state"`
	// Reason and Message say what the PVC waits for, what it was filled from, or why it was not.
	// +optional
	Reason string `json:"reason,omitempty"`
	// +optional
	Message string `json:"message,omitempty"`
	// Backup is the id of the chosen backup. It is "nothing" for a PVC that starts empty.
	// +optional
	Backup string `json:"backup,omitempty"`
	// Warnings come from the plan and from the phases.
	// +optional
	Warnings []string `json:"warnings,omitempty"`
	// +optional
	Error *Failure `json:"error,omitempty"`
	// RetryTime is when a failed attempt is repeated, if its cause may go away without a change to the Restore.
	// +optional
	RetryTime *metav1.MicroTime `json:"retryTime,omitempty"`
	// Attempt is internal bookkeeping, not for programs.
	// +optional
	Attempt FillAttempt `json:"attempt,omitzero"`
}

// FillAttempt is the state of one attempt to fill a PVC.
type FillAttempt struct {
	// Number counts the attempts that have begun.
	// +optional
	Number int32 `json:"number,omitempty"`
	// Request joins the generation and the annotations with which the attempt began.
	// +optional
	Request string `json:"request,omitempty"`
	// +optional
	StartTime *metav1.MicroTime `json:"startTime,omitempty"`
	// Created means that the ActionSet has been seen to exist.
	// +optional
	Created bool `json:"created,omitempty"`
}
