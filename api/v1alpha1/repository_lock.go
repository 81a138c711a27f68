package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ConditionLocked is true while S3 Object Lock protects all of a repository for its whole period.
const ConditionLocked = "Locked"

// Lock keeps every file of a repository under S3 Object Lock.
type Lock struct {
	// Period is for how long any state of the repository can be read again, whatever is deleted or overwritten.
	Period Duration `json:"period"`
	// Mode is governance, which keys with the right to bypass it can lift, or compliance, which nobody can.
	// The default is the mode of the bucket's default retention, or else governance.
	// +kubebuilder:validation:Enum=governance;compliance
	// +optional
	Mode string `json:"mode,omitempty"`
}

// LockStatus reports how long a repository is protected.
type LockStatus struct {
	// ProtectedUntil is the earliest time at which the lock on any file that the repository had at checkedAt ends.
	// +optional
	ProtectedUntil *metav1.Time `json:"protectedUntil,omitempty"`
	// CheckedAt is when the locks were last extended.
	// +optional
	CheckedAt *metav1.Time `json:"checkedAt,omitempty"`
	// Mode is governance or compliance.
	// +optional
	Mode string `json:"mode,omitempty"`
	// Error says why the last extension has failed, or what it has found overwritten.
	// +optional
	Error *Failure `json:"error,omitempty"`
}
