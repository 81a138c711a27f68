package v1alpha1

import "k8s.io/apimachinery/pkg/runtime"

// HelmSource names a chart, and says how to install it.
//
// +kubebuilder:validation:XValidation:rule="has(self.repository) != has(self.configMapRef)",message="give one of repository and configMapRef"
// +kubebuilder:validation:XValidation:rule="!has(self.repository) || has(self.chart) || self.repository.startsWith('oci:')",message="name the chart of that repository"
type HelmSource struct {
	// Repository is an http://, https:// or oci:// address.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^(https?|oci)://[^/@]+(/|$)')",message="must begin with http://, https:// or oci://, and hold no password; put that into the Secret of secretRef"
	// +optional
	Repository string `json:"repository,omitempty"`
	// +optional
	Chart string `json:"chart,omitempty"`
	// Version is one version, a range such as ^2.1 or, in a registry, a digest. The default is the newest.
	// +optional
	Version string `json:"version,omitempty"`
	// SecretRef names a Secret with username and password, token, or .dockerconfigjson; and optionally ca.crt, tls.crt and tls.key.
	// +optional
	SecretRef LocalReference `json:"secretRef,omitzero"`
	// PlainHTTP connects to a registry without TLS.
	// +optional
	PlainHTTP bool `json:"plainHTTP,omitempty"`
	// ConfigMapRef names a ConfigMap that holds the archive that `helm package` writes.
	// +optional
	ConfigMapRef ContentReference `json:"configMapRef,omitzero"`

	// ReleaseName defaults to the Module's name.
	// +kubebuilder:validation:MaxLength=53
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	// +optional
	ReleaseName string `json:"releaseName,omitempty"`
	// Adopt takes over a release of the same name that someone else installed.
	// +optional
	Adopt bool `json:"adopt,omitempty"`
	// CRDs says what to do with the chart's directory crds. The default, Create, adds the CRDs that are missing.
	// +kubebuilder:validation:Enum=Skip;Create;CreateReplace
	// +optional
	CRDs string `json:"crds,omitempty"`
	// SkipSchemaValidation ignores values.schema.json. Use it for a chart whose schema refers to other files.
	// +optional
	SkipSchemaValidation bool `json:"skipSchemaValidation,omitempty"`
	// Hooks defaults to Run. With RunEarly, post-install and post-upgrade hooks do not wait for readiness.
	// +kubebuilder:validation:Enum=Run;RunEarly;Skip
	// +optional
	Hooks string `json:"hooks,omitempty"`
}

// ManifestSource lists plain manifests. The objects from all of its sources are applied together.
//
// +kubebuilder:validation:XValidation:rule="has(self.inline) || has(self.configMapRef) || has(self.url)",message="give inline, configMapRef or url"
type ManifestSource struct {
	// +kubebuilder:validation:items:XPreserveUnknownFields
	// +optional
	Inline []runtime.RawExtension `json:"inline,omitempty"`
	// ConfigMapRef names a ConfigMap that holds YAML or JSON. If it names no key, all keys are read.
	// +optional
	ConfigMapRef ContentReference `json:"configMapRef,omitzero"`
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@]+(/|$)')",message="must begin with http:// or https://, and hold no password; put that into the Secret of secretRef"
	// +optional
	URL string `json:"url,omitempty"`
	// SHA256 is the checksum that the file at the URL has to have.
	// +kubebuilder:validation:Pattern=`^[0-9a-fA-F]{64}$`
	// +optional
	SHA256 string `json:"sha256,omitempty"`
	// SecretRef names a Secret with the credentials for the URL. The Secret has the same keys as for a chart repository.
	// +optional
	SecretRef LocalReference `json:"secretRef,omitzero"`
	// Policies take precedence over the objects' own annotation belay.dev/policy. A later entry takes precedence over an earlier one.
	// +optional
	Policies []PolicyRule `json:"policies,omitempty"`
}

// Policy says whether a Module creates, updates and deletes an object.
//
// +kubebuilder:validation:Enum=manage;keep;immutable;ignore
type Policy string

// The policies.
const (
	// PolicyManage creates, updates and deletes the object.
	PolicyManage Policy = "manage"
	// PolicyKeep never deletes the object.
	PolicyKeep Policy = "keep"
	// PolicyImmutable never updates the object.
	PolicyImmutable Policy = "immutable"
	// PolicyIgnore does nothing with the object.
	PolicyIgnore Policy = "ignore"
)

// PolicyRule gives some objects a policy.
type PolicyRule struct {
	ObjectSelector `json:",inline"`
	Policy         Policy `json:"policy"`
}

// ContentReference names an object of the same namespace and, optionally, one of its keys.
type ContentReference struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// +optional
	Key string `json:"key,omitempty"`
}

// ValuesSource takes values from a ConfigMap or a Secret.
type ValuesSource struct {
	// +kubebuilder:validation:Enum=ConfigMap;Secret
	Kind string `json:"kind"`
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// ValuesKey defaults to values.yaml.
	// +optional
	ValuesKey string `json:"valuesKey,omitempty"`
	// TargetPath is a path in the values. If it is set, the key's content is put there as one string.
	// +optional
	TargetPath string `json:"targetPath,omitempty"`
	// Optional allows the object or the key to be missing.
	// +optional
	Optional bool `json:"optional,omitempty"`
}
