package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The patterns of the times refuse a lower-case t or z. The format allows those, but the rule that keeps a spec unchanged
// then fails every update, even the removal of a finalizer.

// History is how a run went under another operator. It is in the spec since applying a file sets no status.
type History struct {
	// Operator names what ran it, such as Kanister.
	// +kubebuilder:validation:MinLength=1
	Operator string `json:"operator"`
	// State is complete, failed or, if the end is not known, running, which counts as failed.
	// +kubebuilder:validation:XValidation:rule="self in ['complete', 'failed', 'running']",message="must be complete, failed or running"
	State State `json:"state"`
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]+T[0-9:.]+(Z|[-+][0-9:]+)$`
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]+T[0-9:.]+(Z|[-+][0-9:]+)$`
	// +optional
	EndTime *metav1.Time `json:"endTime,omitempty"`
	// Error is the message of a failure.
	// +optional
	Error string `json:"error,omitempty"`
	// Actions follows spec.actions.
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Actions []PastAction `json:"actions,omitempty"`
}

// PastAction is how one action went.
type PastAction struct {
	// +optional
	Phases []PastPhase `json:"phases,omitempty"`
	// +optional
	DeferPhase *PastPhase `json:"deferPhase,omitempty"`
	// Artifacts are the rendered output artifacts.
	// +optional
	Artifacts map[string]Artifact `json:"artifacts,omitempty"`
}

// PastPhase is how one phase went.
type PastPhase struct {
	// +optional
	Name  string `json:"name,omitempty"`
	State State  `json:"state"`
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[-0-9]+T[0-9:.]+(Z|[-+][0-9:]+)$`
	// +optional
	EndTime *metav1.Time `json:"endTime,omitempty"`
	// +optional
	Output map[string]string `json:"output,omitempty"`
}
