package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Profile is a location in an object store and the credentials for it, in Kanister's format.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=belay
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.location.type`
// +kubebuilder:printcolumn:name="Bucket",type=string,JSONPath=`.location.bucket`
// +kubebuilder:printcolumn:name="Prefix",type=string,JSONPath=`.location.prefix`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Profile struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Location Location `json:"location"`
	// Credential may be left out only where ambient cloud identity is turned on.
	// +optional
	Credential Credential `json:"credential,omitzero"`
	// SkipSSLVerify accepts any certificate from the store.
	// +optional
	SkipSSLVerify bool `json:"skipSSLVerify,omitempty"`
}

// The types of location, and of credential.
const (
	LocationS3    = "s3Compliant"
	LocationGCS   = "gcs"
	LocationAzure = "azure"
	// Kopia is a type of location and of credential that Belay always refuses.
	Kopia = "kopia"

	CredentialKeyPair = "keyPair"
	CredentialSecret  = "secret"
)

// Location is a bucket, or a prefix in a bucket.
type Location struct {
	// Type is s3Compliant, gcs or azure.
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:XValidation:rule="self != 'kopia'",message="Belay has no Kopia; use a Profile of the type s3Compliant, gcs or azure, or a Repository with kando backup-stream"
	// +kubebuilder:validation:XValidation:rule="self in ['s3Compliant', 'gcs', 'azure', 'kopia']",message="must be s3Compliant, gcs or azure"
	Type string `json:"type"`
	// +optional
	Bucket string `json:"bucket,omitempty"`
	// +optional
	Endpoint string `json:"endpoint,omitempty"`
	// +optional
	Prefix string `json:"prefix,omitempty"`
	// +optional
	Region string `json:"region,omitempty"`
}

// Credential says where the keys are. A Secret's namespace defaults to the Profile's.
type Credential struct {
	// Type is keyPair or secret.
	// +optional
	Type string `json:"type,omitempty"`
	// +optional
	KeyPair *KeyPair `json:"keyPair,omitempty"`
	// Secret names a Secret of the type secrets.kanister.io/aws, /azure or /gcp.
	// +optional
	Secret *ObjectReference `json:"secret,omitempty"`
}

// KeyPair names two keys of a Secret: S3's id and secret, GCS's project and service key, or Azure's account and key.
type KeyPair struct {
	// +kubebuilder:validation:MinLength=1
	IDField string `json:"idField"`
	// +kubebuilder:validation:MinLength=1
	SecretField string          `json:"secretField"`
	Secret      ObjectReference `json:"secret"`
}

// ProfileList is a list of Profiles.
//
// +kubebuilder:object:root=true
type ProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Profile `json:"items"`
}
