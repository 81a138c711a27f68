package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// ConditionRunnable is false while something that a Schedule's runs need is missing or does not work.
	ConditionRunnable = "Runnable"
	// AnnotationListed is set on a standalone Repository when a new listing has been stored for it.
	AnnotationListed = "belay.dev/listed"
)

// Listing summarizes what a repository held when Belay last listed it.
type Listing struct {
	// Time is when the listing began.
	Time metav1.MicroTime `json:"time"`
	// Version is the resourceVersion of the ConfigMap that holds the whole listing. It is internal bookkeeping, not for programs.
	Version string `json:"version"`
	// Partial means that some sources were left out for lack of room.
	// +optional
	Partial bool `json:"partial,omitempty"`
	// HasCopies means that the ConfigMap with the whole listing records which copied snapshots are intact.
	// It is internal bookkeeping, not for programs.
	// +optional
	HasCopies bool `json:"hasCopies,omitempty"`
	// Backups has the last good backup of each source in this namespace, for each Schedule and database server. The newest is last.
	// +optional
	Backups []ListedBackup `json:"backups,omitempty"`
}

// ListedBackup is a backup that a repository holds.
type ListedBackup struct {
	// ID is the backup's id, as `belay backups` shows it.
	ID string `json:"id"`
	// Source is the name of the backup's application in `belay status`.
	Source string `json:"source"`
	// Server is the host and port of the database server that was backed up.
	// +optional
	Server string `json:"server,omitempty"`
	// State is good or copied. In a Schedule's status it may also be suspect.
	State string `json:"state"`
	// Time is when the backup began.
	Time metav1.MicroTime `json:"time"`
	// Sequence orders backups even if a clock was wrong. It is greater than the start time, in microseconds, of each earlier backup.
	// +optional
	Sequence int64 `json:"sequence,omitempty"`
	// Milliseconds is how long the backup took.
	// +optional
	Milliseconds int64 `json:"milliseconds,omitempty"`
	// +optional
	Bytes int64 `json:"bytes,omitempty"`
	// Consistency is application, snapshot, quiet, per-file or unknown.
	// +optional
	Consistency string `json:"consistency,omitempty"`
	// Verified is structure, data or restore.
	// +optional
	Verified string `json:"verified,omitempty"`
	// +optional
	VerifiedAt *metav1.Time `json:"verifiedAt,omitempty"`
	// +optional
	ActionSet string `json:"actionSet,omitempty"`
	// +optional
	Schedule string `json:"schedule,omitempty"`
	// Member means that the backup is a member of the backup of a namespace.
	// +optional
	Member bool `json:"member,omitempty"`
	// Members are the sources that make up the backup of a namespace.
	// +optional
	Members []string `json:"members,omitempty"`
}
