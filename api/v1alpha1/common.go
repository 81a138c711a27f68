package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Duration is a length of time such as 90s, 1h30m or 7d.
//
// +kubebuilder:validation:MaxLength=40
// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(h|m|s|ms))*$') && self.matches('[1-9]')",message="must be a duration above zero, such as 90s, 1h30m or 7d"
type Duration string

// DefaultAccount is the ServiceAccount that `belay enable` creates.
const DefaultAccount = "belay"

// AccountName names a ServiceAccount in the same namespace.
//
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
type AccountName string

// OrDefault returns the name, or DefaultAccount if the name is empty.
func (n AccountName) OrDefault() string { return cmp.Or(string(n), DefaultAccount) }

// Wait says why something is waiting.
type Wait struct {
	// Reason is the cause, in CamelCase.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Artifact is what one action hands to a later one.
type Artifact struct {
	// +optional
	KeyValue map[string]string `json:"keyValue,omitempty"`
	// +optional
	KopiaSnapshot string `json:"kopiaSnapshot,omitempty"`
}

// Failure says why something failed.
type Failure struct {
	// Reason is the cause, in CamelCase.
	Reason string `json:"reason"`
	// Message names the cause and how to fix it.
	Message string `json:"message"`
	// +optional
	Action string `json:"action,omitempty"`
	// +optional
	Phase string `json:"phase,omitempty"`
	// LastLines is the end of what the phase printed, with secrets masked.
	// +optional
	LastLines []string `json:"lastLines,omitempty"`
}

// CommonStatus is the part of status that every kind has.
type CommonStatus struct {
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// LastRule names the controller's rule that last changed something. It is internal bookkeeping, not for programs.
	// +optional
	LastRule string `json:"lastRule,omitempty"`
}
