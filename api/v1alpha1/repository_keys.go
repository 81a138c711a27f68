package v1alpha1

// Names in keysFrom for a client certificate and its private key.
const (
	KeyClientCert = "tls.crt"
	KeyClientKey  = "tls.key"
)

// KeySource takes one value of a Repository from a key of a Secret or a ConfigMap.
//
// +kubebuilder:validation:XValidation:rule="has(self.secretKeyRef) != has(self.configMapKeyRef)",message="set one of secretKeyRef and configMapKeyRef"
type KeySource struct {
	// Name is password, ca.crt, tls.crt, tls.key or one of restic's variables. A trailing line break counts as part of the password.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^(ca\.crt|tls\.crt|tls\.key|[A-Za-z_][A-Za-z0-9_]*)$`
	Name string `json:"name"`
	// +optional
	SecretKeyRef KeyReference `json:"secretKeyRef,omitzero"`
	// +optional
	ConfigMapKeyRef KeyReference `json:"configMapKeyRef,omitzero"`
}

// KeyReference names a key of an object of the same namespace.
type KeyReference struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// +kubebuilder:validation:MinLength=1
	Key string `json:"key"`
	// Optional lets the object or the key be missing.
	// +optional
	Optional bool `json:"optional,omitempty"`
}

// EnvSource is a Secret or a ConfigMap whose keys are variables. Variables that restic does not use are ignored.
//
// +kubebuilder:validation:XValidation:rule="has(self.secretRef) != has(self.configMapRef)",message="set one of secretRef and configMapRef"
type EnvSource struct {
	// Prefix is put in front of each key.
	// +optional
	Prefix string `json:"prefix,omitempty"`
	// +optional
	SecretRef EnvReference `json:"secretRef,omitzero"`
	// +optional
	ConfigMapRef EnvReference `json:"configMapRef,omitzero"`
}

// EnvReference names an object of the same namespace.
type EnvReference struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Optional allows the object to be missing.
	// +optional
	Optional bool `json:"optional,omitempty"`
}
