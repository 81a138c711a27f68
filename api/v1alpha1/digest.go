package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Digest sums up the ActionSets of a namespace, so that `belay status` need not read thousands of them.
// The operator keeps it, and makes it again if it is deleted. Its content is for Belay's own use.
//
// +kubebuilder:object:root=true
type Digest struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// Format says how to read Data.
	Format int32 `json:"format"`
	// Time is when it was written.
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
