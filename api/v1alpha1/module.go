package v1alpha1

import (
	"cmp"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Module is an application, installed from a Helm chart or from manifests.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=mod,categories=belay
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 53",message="the name of a Module becomes that of a release, so it has at most 53 characters"
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name="Manifest State",type=string,JSONPath=`.status.manifestState`
// +kubebuilder:printcolumn:name="Module State",type=string,JSONPath=`.status.moduleState`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Module Message",type=string,priority=1,JSONPath=`.status.moduleMessage`
type Module struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +kubebuilder:validation:XValidation:rule="has(self.helm) == has(oldSelf.helm)",message="a Module cannot change between helm and manifests; delete it, with deletionPolicy Orphan to keep its objects, and create another"
	// +kubebuilder:validation:XValidation:rule="!has(self.helm) || !has(oldSelf.helm) || has(self.helm.releaseName) == has(oldSelf.helm.releaseName) && (!has(self.helm.releaseName) || self.helm.releaseName == oldSelf.helm.releaseName)",message="helm.releaseName cannot change; create another Module"
	Spec ModuleSpec `json:"spec"`

	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ModuleStatus `json:"status,omitzero"`
}

// ReleaseName is the name under which its revisions are stored.
func (m *Module) ReleaseName() string {
	if m.Spec.Helm == nil {
		return m.Name
	}
	return cmp.Or(m.Spec.Helm.ReleaseName, m.Name)
}

// ModuleSpec says what to install.
//
// +kubebuilder:validation:XValidation:rule="has(self.helm) != has(self.manifests)",message="give one of helm and manifests"
type ModuleSpec struct {
	// +optional
	Helm *HelmSource `json:"helm,omitempty"`
	// +optional
	Manifests *ManifestSource `json:"manifests,omitempty"`
	// Values go to the chart, or fill ${values.PATH} in manifests. They win over valuesFrom.
	// +kubebuilder:validation:Type=object
	// +optional
	Values *apiextensionsv1.JSON `json:"values,omitempty"`
	// ValuesFrom are merged in order. Those with a targetPath come last, and win over values.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	ValuesFrom []ValuesSource `json:"valuesFrom,omitempty"`
	// DependsOn are Modules and Servers of the same namespace that have to be Ready first.
	// +listType=map
	// +listMapKey=name
	// +optional
	DependsOn []Dependency `json:"dependsOn,omitempty"`

	// ReadinessChecks have to hold as well as kstatus.
	// +optional
	ReadinessChecks []ReadinessCheck `json:"readinessChecks,omitempty"`
	// +listType=map
	// +listMapKey=name
	// +optional
	Exports []Export `json:"exports,omitempty"`
	// Resource is the custom resource in which the module's operator reports its state. It is created once, and never changed.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Resource *runtime.RawExtension `json:"resource,omitempty"`

	// +optional
	Protect *Protection `json:"protect,omitempty"`
	// Timeout is the one budget for an install or upgrade, and how long a fault may last afterwards. The default is 10m.
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
	// DeleteTimeout is the budget for uninstalling. The default is 10m.
	// +optional
	DeleteTimeout Duration `json:"deleteTimeout,omitempty"`
	// PickupTimeout limits the wait for dependencies and a worker. By default there is no limit.
	// +optional
	PickupTimeout Duration `json:"pickupTimeout,omitempty"`
	// Suspend begins no more installs, upgrades or repairs. Both states stay live.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
	// +optional
	DriftDetection DriftDetection `json:"driftDetection,omitzero"`
	// DeletionPolicy Orphan leaves everything as it is when the Module is deleted. The default is Delete.
	// +kubebuilder:validation:Enum=Delete;Orphan
	// +optional
	DeletionPolicy string `json:"deletionPolicy,omitempty"`
	// ClaimPolicy Delete lets claims and volumes be deleted like any other object. The default is Keep.
	// +kubebuilder:validation:Enum=Keep;Delete
	// +optional
	ClaimPolicy string `json:"claimPolicy,omitempty"`
	// ServiceAccountName is the account as which all is done in a cluster. The default is belay.
	// +optional
	ServiceAccountName AccountName `json:"serviceAccountName,omitempty"`
}

// The values of a Module's policies, other than the defaults.
const (
	DeletionOrphan = "Orphan"
	ClaimsDelete   = "Delete"
	DriftOff       = "Off"
	DriftRepair    = "Repair"
	CRDsSkip       = "Skip"
	CRDsReplace    = "CreateReplace"
	HooksSkip      = "Skip"
	HooksEarly     = "RunEarly"
)

// KindServer is the other kind that a Module can depend on.
const KindServer = "Server"

// Dependency is another Module or a Server, and what to take from it.
type Dependency struct {
	// Kind is Module by default.
	// +kubebuilder:validation:Enum=Module;Server
	// +optional
	Kind string `json:"kind,omitempty"`
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// +optional
	Imports []Import `json:"imports,omitempty"`
}

// Import puts an export into the values.
type Import struct {
	Export string `json:"export"`
	// TargetPath is such as database.host. A dot that is part of a key is written \.
	// +kubebuilder:validation:MinLength=1
	TargetPath string `json:"targetPath"`
}

// Export reads a value from a live object.
type Export struct {
	// +kubebuilder:validation:MinLength=1
	Name   string    `json:"name"`
	Object ObjectKey `json:"object"`
	// JSONPath is as for kubectl, such as .spec.clusterIP. A value from a Secret's data is decoded, and never shown.
	// +kubebuilder:validation:MinLength=1
	JSONPath string `json:"jsonPath"`
}

// ObjectKey names an object of any kind.
type ObjectKey struct {
	// +kubebuilder:validation:MinLength=1
	APIVersion string `json:"apiVersion"`
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// Namespace defaults to the Module's.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// ObjectSelector picks some of a Module's objects.
type ObjectSelector struct {
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// Name narrows it to one of that kind.
	// +optional
	Name string `json:"name,omitempty"`
}

// Picks reports whether an object is meant.
func (s ObjectSelector) Picks(kind, name string) bool {
	return s.Kind == kind && (s.Name == "" || s.Name == name)
}

// ReadinessCheck is a condition in CEL, over self or its metadata, spec, status and data.
type ReadinessCheck struct {
	ObjectSelector `json:",inline"`
	// APIVersion, with a name, lets it check an object that the Module does not apply.
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Ready string `json:"ready"`
	// Failed ends the wait at once.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Failed string `json:"failed,omitempty"`
	// SkipDefault has it take the place of kstatus.
	// +optional
	SkipDefault bool `json:"skipDefault,omitempty"`
}

// DriftDetection says what to do when a field that the Module sets has been changed.
type DriftDetection struct {
	// Mode defaults to Warn.
	// +kubebuilder:validation:Enum=Off;Warn;Repair
	// +optional
	Mode string `json:"mode,omitempty"`
	// +optional
	Ignore []DriftException `json:"ignore,omitempty"`
}

// DriftException leaves some fields to others.
type DriftException struct {
	ObjectSelector `json:",inline"`
	// Paths are JSON pointers such as /spec/replicas. With none, the whole object is meant.
	// +kubebuilder:validation:items:Pattern=`^/.`
	// +optional
	Paths []string `json:"paths,omitempty"`
}

// ModuleList is a list of Modules.
//
// +kubebuilder:object:root=true
type ModuleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Module `json:"items"`
}
