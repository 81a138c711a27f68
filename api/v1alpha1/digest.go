package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Digest summarizes the ActionSets of a namespace, so that `belay status` need not read thousands of them.
// The operator maintains the Digest, and creates it again if it is deleted. Its content is internal bookkeeping, not for programs.
//
// +kubebuilder:object:root=true
type Digest struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// Format is the version of the format of data.
	Format int32 `json:"format"`
	// Time is when the Digest was written.
	Time metav1.Time `json:"time"`
	Data []byte      `json:"data"`
}

// DigestList is a list of Digests.
//
// +kubebuilder:object:root=true
type DigestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Digest `json:"items"`
}
