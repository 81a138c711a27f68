package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DefaultChannel is the channel of a Stack that names none.
const DefaultChannel = "regular"

// ModuleTemplate publishes one version of a module to the Stacks in its namespace.
// A template in the operator's namespace is published to all Stacks.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=mt,categories=belay
// +kubebuilder:printcolumn:name="Module",type=string,JSONPath=`.spec.moduleName`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name="Channels",type=string,JSONPath=`.spec.channels`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ModuleTemplate struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec ModuleTemplateSpec `json:"spec"`
}

// ModuleName names a module, and the Module that a Stack creates for it.
//
// +kubebuilder:validation:MaxLength=53
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
type ModuleName string

// Version is a semantic version.
//
// +kubebuilder:validation:MaxLength=100
// +kubebuilder:validation:XValidation:rule="self.matches('^v?(0|[1-9][0-9]{0,17})([.](0|[1-9][0-9]{0,17})){2}(-[0-9A-Za-z-]+([.][0-9A-Za-z-]+)*)?([+][0-9A-Za-z-]+([.][0-9A-Za-z-]+)*)?$')",message="must be a semantic version, such as 2.1.0"
type Version string

// ModuleTemplateSpec is one version of a module.
type ModuleTemplateSpec struct {
	ModuleName ModuleName `json:"moduleName"`
	Version    Version    `json:"version"`
	// Channels lists the channels that offer this version. A channel points at the highest version that it offers.
	// +listType=set
	// +optional
	Channels []string `json:"channels,omitempty"`
	// Module is the spec of the Modules that are created from the template. A chart's version defaults to the template's version.
	Module ModuleSpec `json:"module"`
}

// ModuleTemplateList is a list of ModuleTemplates.
//
// +kubebuilder:object:root=true
type ModuleTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []ModuleTemplate `json:"items"`
}

// Stack enables modules by name, and manages a Module for each.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=belay
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name of a Stack becomes a label, so it has at most 63 characters"
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Stack struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec StackSpec `json:"spec"`

	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status StackStatus `json:"status,omitzero"`
}

// StackSpec lists the modules.
type StackSpec struct {
	// Channel is the channel of the modules that name neither a channel nor a version. The default is regular.
	// +optional
	Channel string `json:"channel,omitempty"`
	// +kubebuilder:validation:MaxItems=500
	// +listType=map
	// +listMapKey=name
	// +optional
	Modules []StackModule `json:"modules,omitempty"`
	// ServiceAccountName names the ServiceAccount of the Stack's Modules, whatever their templates say. The default is belay.
	// +optional
	ServiceAccountName AccountName `json:"serviceAccountName,omitempty"`
}

// StackModule enables one module.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.channel) && has(self.version))",message="give channel or version, not both"
type StackModule struct {
	Name ModuleName `json:"name"`
	// +optional
	Channel string `json:"channel,omitempty"`
	// Version pins the module to one version.
	// +optional
	Version Version `json:"version,omitempty"`
	// AllowDowngrade lets the module move to a lower version than the installed one.
	// +optional
	AllowDowngrade bool `json:"allowDowngrade,omitempty"`
	// Values are merged over the template's values.
	// +kubebuilder:validation:Type=object
	// +optional
	Values *apiextensionsv1.JSON `json:"values,omitempty"`
	// ValuesFrom is appended to the template's valuesFrom.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	ValuesFrom []ValuesSource `json:"valuesFrom,omitempty"`
	// Protect is as in a Module, and takes precedence over the template's. The same holds for suspend, timeout and deletionPolicy.
	// +optional
	Protect *Protection `json:"protect,omitempty"`
	// +optional
	Suspend bool `json:"suspend,omitempty"`
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
	// +kubebuilder:validation:Enum=Delete;Orphan
	// +optional
	DeletionPolicy string `json:"deletionPolicy,omitempty"`
}

// StackStatus summarizes the manifest states of a Stack's Modules.
type StackStatus struct {
	CommonStatus `json:",inline"`

	// State is the first of Error, Deleting, Processing and Ready that any Module has as its manifestState.
	// A moduleState does not affect it.
	// +optional
	State ManifestState `json:"state,omitempty"`
	// +listType=map
	// +listMapKey=name
	// +optional
	Modules []StackModuleStatus `json:"modules,omitempty"`
}

// StackModuleStatus is the status of one module of a Stack.
type StackModuleStatus struct {
	Name string `json:"name"`
	// +optional
	Channel string `json:"channel,omitempty"`
	// Version is the version that the Stack has given the Module.
	// +optional
	Version string `json:"version,omitempty"`
	// State is the Module's manifestState.
	State ManifestState `json:"state"`
	// +optional
	Message string `json:"message,omitempty"`
	// Resource names the resource in which the module's operator reports its state.
	// +optional
	Resource *ResourceReference `json:"resource,omitempty"`
}

// ResourceReference points at a module's resource.
type ResourceReference struct {
	APIVersion string       `json:"apiVersion"`
	Kind       string       `json:"kind"`
	Metadata   ResourceName `json:"metadata"`
}

// ResourceName is the metadata of a ResourceReference.
type ResourceName struct {
	Name string `json:"name"`
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// StackList is a list of Stacks.
//
// +kubebuilder:object:root=true
type StackList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Stack `json:"items"`
}
