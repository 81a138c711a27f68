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

// ReleaseName returns the name under which the Module's revisions are stored.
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
	// Values are passed to the chart, or fill ${values.PATH} in manifests. They take precedence over valuesFrom.
	// +kubebuilder:validation:Type=object
	// +optional
	Values *apiextensionsv1.JSON `json:"values,omitempty"`
	// ValuesFrom lists sources of values, which are merged in order.
	// Sources with a targetPath come last, and take precedence over values.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	ValuesFrom []ValuesSource `json:"valuesFrom,omitempty"`
	// DependsOn lists the Modules and Servers in the same namespace that have to be Ready first.
	// +listType=map
	// +listMapKey=name
	// +optional
	DependsOn []Dependency `json:"dependsOn,omitempty"`

	// ReadinessChecks have to pass in addition to the default check by kstatus.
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
	// Timeout is the time budget for a whole install or upgrade.
	// It also limits how long a later fault may last before the Module is in Error. The default is 10m.
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
	// DeleteTimeout is the budget for uninstalling. The default is 10m.
	// +optional
	DeleteTimeout Duration `json:"deleteTimeout,omitempty"`
	// PickupTimeout limits the wait for dependencies and a worker. By default there is no limit.
	// +optional
	PickupTimeout Duration `json:"pickupTimeout,omitempty"`
	// Suspend stops Belay from starting installs, upgrades and repairs. Belay still updates manifestState and moduleState.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
	// +optional
	DriftDetection DriftDetection `json:"driftDetection,omitzero"`
	// DeletionPolicy says what happens to the Module's objects when the Module is deleted. Orphan leaves them as they are.
	// The default is Delete.
	// +kubebuilder:validation:Enum=Delete;Orphan
	// +optional
	DeletionPolicy string `json:"deletionPolicy,omitempty"`
	// ClaimPolicy says whether Belay may delete PVCs and volumes. With Delete, they are deleted like any other object.
	// The default is Keep.
	// +kubebuilder:validation:Enum=Keep;Delete
	// +optional
	ClaimPolicy string `json:"claimPolicy,omitempty"`
	// ServiceAccountName names the ServiceAccount that Belay uses for the Module in a cluster. The default is belay.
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

// KindServer is the kind of a dependency on a Server.
const KindServer = "Server"

// Dependency names another Module or a Server, and the values to import from it.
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

// Import copies an export of a dependency into the Module's values.
type Import struct {
	Export string `json:"export"`
	// TargetPath is the path in the values, such as database.host. A dot that is part of a key is written \.
	// +kubebuilder:validation:MinLength=1
	TargetPath string `json:"targetPath"`
}

// Export reads a value from a live object.
type Export struct {
	// +kubebuilder:validation:MinLength=1
	Name   string    `json:"name"`
	Object ObjectKey `json:"object"`
	// JSONPath selects the value in kubectl's syntax, such as .spec.clusterIP. A value from a Secret's data is decoded, and never shown.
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
	// Name selects a single object of that kind.
	// +optional
	Name string `json:"name,omitempty"`
}

// Picks reports whether the selector matches an object.
func (s ObjectSelector) Picks(kind, name string) bool {
	return s.Kind == kind && (s.Name == "" || s.Name == name)
}

// ReadinessCheck is a condition in CEL, over self or its metadata, spec, status and data.
type ReadinessCheck struct {
	ObjectSelector `json:",inline"`
	// APIVersion lets the check read an object that the Module does not apply. The check then needs a name too.
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Ready string `json:"ready"`
	// Failed is a CEL expression. If it is true, the wait fails at once.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Failed string `json:"failed,omitempty"`
	// SkipDefault makes this check replace the default check by kstatus.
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

// DriftException excludes some fields from drift detection.
type DriftException struct {
	ObjectSelector `json:",inline"`
	// Paths are JSON pointers such as /spec/replicas. With no paths, the whole object is excluded.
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
