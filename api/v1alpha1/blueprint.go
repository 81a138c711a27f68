package v1alpha1

import (
	"encoding/json"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Blueprint describes actions as lists of phases.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=bp,categories=belay
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Blueprint struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=64
	Actions map[string]BlueprintAction `json:"actions"`

	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status CommonStatus `json:"status,omitzero"`
}

// BlueprintAction is one thing that a Blueprint can do.
type BlueprintAction struct {
	// Name is informational; the key in actions selects the action.
	// +optional
	Name string `json:"name,omitempty"`
	// Kind is informational.
	// +optional
	Kind string `json:"kind,omitempty"`
	// ConfigMapNames is informational.
	// +optional
	ConfigMapNames []string `json:"configMapNames,omitempty"`
	// SecretNames is informational.
	// +optional
	SecretNames []string `json:"secretNames,omitempty"`
	// OptionNames, if given, are the only options that the action accepts.
	// +optional
	OptionNames []string `json:"optionNames,omitempty"`
	// InputArtifactNames are the artifacts that the action takes as input. The action is refused if one that it reads is missing.
	// +optional
	InputArtifactNames []string `json:"inputArtifactNames,omitempty"`
	// OutputArtifacts are rendered once every phase has succeeded.
	// +optional
	OutputArtifacts map[string]Artifact `json:"outputArtifacts,omitempty"`
	// Phases run in order, until one fails.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=128
	Phases []BlueprintPhase `json:"phases"`
	// DeferPhase runs after the phases, however they ended.
	// +optional
	DeferPhase *BlueprintPhase `json:"deferPhase,omitempty"`
}

// BlueprintPhase is one call of a function.
type BlueprintPhase struct {
	// +optional
	Name string `json:"name,omitempty"`
	// Func names the function.
	// +kubebuilder:validation:MinLength=1
	Func string `json:"func"`
	// Args are the function's arguments. Their strings are templates.
	// +optional
	Args map[string]apiextensionsv1.JSON `json:"args,omitempty"`
	// Objects are Secrets and ConfigMaps for templates to read.
	// +optional
	Objects map[string]ObjectReference `json:"objects,omitempty"`
	// If is a template. The phase is skipped if the result is false or empty.
	// +optional
	If string `json:"if,omitempty"`
	// Weight is the phase's share of progress. The default comes from the function.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	// +optional
	Weight *int32 `json:"weight,omitempty"`
	// Retries is how often the phase is tried again after a failure, within the budget.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	// +optional
	Retries int32 `json:"retries,omitempty"`
	// +optional
	Progress *Tracker `json:"progress,omitempty"`
}

// Tracker says how to measure the progress of a phase.
//
// +kubebuilder:validation:XValidation:rule="(has(self.bytes)?1:0)+(has(self.duration)?1:0)+(has(self.milestones)?1:0)+(has(self.pattern)?1:0) <= 1",message="set only one of bytes, duration, milestones and pattern"
type Tracker struct {
	// +optional
	Bytes *BytesTracker `json:"bytes,omitempty"`
	// Duration is how long the phase is expected to take. It is a template.
	// +optional
	Duration string `json:"duration,omitempty"`
	// +optional
	Milestones []Milestone `json:"milestones,omitempty"`
	// Pattern is a regular expression with named groups, or the preset kopia.
	// +optional
	Pattern string `json:"pattern,omitempty"`
}

// BytesTracker counts bytes: from the log, from a file, or else from kando's streams.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.match) && has(self.file))",message="set only one of match and file"
type BytesTracker struct {
	// Total is the expected size, such as 4096 or 20GiB, and may be a template.
	// The default is the size of the last successful run.
	// +optional
	Total Size `json:"total,omitempty"`
	// Match is a regular expression whose first group is the count so far.
	// +optional
	Match string `json:"match,omitempty"`
	// File is a template for the path of a file that grows.
	// +optional
	File string `json:"file,omitempty"`
}

// Size is a number of bytes, written as an integer or as a string.
//
// +kubebuilder:validation:Type=""
// +kubebuilder:validation:XIntOrString
type Size string

// UnmarshalJSON takes integers of any size, which intstr.IntOrString does not.
func (s *Size) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && data[0] != '"' && data[0] != 'n' {
		*s = Size(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

// Milestone is a log line that marks a percentage.
type Milestone struct {
	// Match is a regular expression.
	// +kubebuilder:validation:MinLength=1
	Match string `json:"match"`
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	Percent int32 `json:"percent"`
}

// BlueprintList is a list of Blueprints.
//
// +kubebuilder:object:root=true
type BlueprintList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Blueprint `json:"items"`
}

// The names of the built-in Blueprints that other kinds rely on.
const (
	// BlueprintVolumes is the default Blueprint in a cluster.
	BlueprintVolumes = "volumes"
	// BlueprintMaintenance forgets, prunes and checks.
	// A Blueprint of the same name in a namespace does not override it, so no tenant can opt out of maintenance.
	BlueprintMaintenance = "belay-maintenance"
)
