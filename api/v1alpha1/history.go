package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The patterns of the times refuse a lower-case t or z. The date-time format allows those letters, but the rule that keeps
// a spec unchanged then fails every update, even the removal of a finalizer.

// History describes a run under another operator. It is in the spec because applying a file sets no status.
type History struct {
	// Operator names the operator that ran the actions, such as Kanister.
	// +kubebuilder:validation:MinLength=1
	Operator string `json:"operator"`
	// State is complete, failed or running. The state running means that the outcome is not known, and counts as failed.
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
	// Actions has the order of spec.actions.
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Actions []PastAction `json:"actions,omitempty"`
}

// PastAction is the result of one action under another operator.
type PastAction struct {
	// +optional
	Phases []PastPhase `json:"phases,omitempty"`
	// +optional
	DeferPhase *PastPhase `json:"deferPhase,omitempty"`
	// Artifacts are the rendered output artifacts.
	// +optional
	Artifacts map[string]Artifact `json:"artifacts,omitempty"`
}

// PastPhase is the result of one phase under another operator.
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
