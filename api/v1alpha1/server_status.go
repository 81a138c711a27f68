package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ServerState sums a Server up.
//
// +kubebuilder:validation:Enum=Provisioning;Ready;Stopped;Gone;Error;Deleting
type ServerState string

// The states of a Server.
const (
	ServerProvisioning ServerState = "Provisioning"
	ServerReady        ServerState = "Ready"
	// ServerStopped is one that exists and does not run.
	ServerStopped ServerState = "Stopped"
	// ServerGone is one that was deleted in the cloud.
	ServerGone     ServerState = "Gone"
	ServerError    ServerState = "Error"
	ServerDeleting ServerState = "Deleting"
)

// ServerExports are what a Module can import. address is the floating IP or, with none, the fixed one.
var ServerExports = []string{"address", "fixedIP", "floatingIP", "id"}

// ServerStatus is what the cloud has said, and what has been asked of it.
type ServerStatus struct {
	CommonStatus `json:",inline"`

	// +optional
	State ServerState `json:"state,omitempty"`
	// +optional
	Progress Progress `json:"progress,omitzero"`
	// Operation is the work that is under way, or else the last.
	// +optional
	Operation *ServerOperation `json:"operation,omitempty"`

	// ID is the server's in the cloud.
	// +optional
	ID string `json:"id,omitempty"`
	// CloudStatus is Nova's, such as BUILD or ACTIVE, and CloudFault its reason for ERROR.
	// +optional
	CloudStatus string `json:"cloudStatus,omitempty"`
	// +optional
	CloudFault string `json:"cloudFault,omitempty"`
	// +optional
	FixedIPs []string `json:"fixedIPs,omitempty"`
	// +optional
	PortID string `json:"portID,omitempty"`
	// +optional
	FloatingIP string `json:"floatingIP,omitempty"`
	// BorrowedIP is the id of the user's floating IP, from before it is attached.
	// +optional
	BorrowedIP string `json:"borrowedIP,omitempty"`
	// +optional
	Volumes []AttachedVolume `json:"volumes,omitempty"`
	// SecretName is the Secret with adminPassword and, once the cloud gives them, encryptedPassword and consoleURL.
	// +optional
	SecretName string `json:"secretName,omitempty"`
	// +listType=map
	// +listMapKey=name
	// +optional
	Exports []ExportedValue `json:"exports,omitempty"`
	// GoneTime is when the server was found deleted.
	// +optional
	GoneTime *metav1.MicroTime `json:"goneTime,omitempty"`
	// Remotes says how old each answer of the cloud is. For a settled Server, a time alone is written once in five minutes.
	// +listType=map
	// +listMapKey=name
	// +optional
	Remotes []RemoteStatus `json:"remotes,omitempty"`

	// Installation and Owner are the marks on its server and its floating IP. Owner is this object's UID, or that of the one it has adopted from.
	// +optional
	Installation string `json:"installation,omitempty"`
	// +optional
	Owner string `json:"owner,omitempty"`
	// Project is the id and the region of the project that it is in.
	// +optional
	Project string `json:"project,omitempty"`
	// Attempts counts the requests that may have made a server. The first Retired of them were for one that is gone.
	// +optional
	Attempts int32 `json:"attempts,omitempty"`
	// +optional
	Retired int32 `json:"retired,omitempty"`
	// Attempt is the one that made the latest server.
	// +optional
	Attempt int32 `json:"attempt,omitempty"`
	// DoubtUntil is set before such a request is sent. Until then, its server may still show for the first time.
	// +optional
	DoubtUntil *metav1.MicroTime `json:"doubtUntil,omitempty"`
}

// ServerOperation is provisioning or deleting, with its one budget.
type ServerOperation struct {
	// +optional
	Delete bool `json:"delete,omitempty"`
	// Request is a digest of the spec that it is for, Retry the annotation belay.dev/retry, and Credentials the version of the Secret.
	Request string `json:"request"`
	// +optional
	Retry string `json:"retry,omitempty"`
	// +optional
	Credentials string `json:"credentials,omitempty"`

	State     State            `json:"state"`
	StartTime metav1.MicroTime `json:"startTime"`
	Deadline  metav1.MicroTime `json:"deadline"`
	// +optional
	EndTime *metav1.MicroTime `json:"endTime,omitempty"`
	// Steps are those that have begun.
	// +optional
	Steps []OperationStep `json:"steps,omitempty"`
	// Error is set while it still runs if a server that failed to build is being removed.
	// +optional
	Error *Failure `json:"error,omitempty"`
}

// AttachedVolume is one of a server's.
type AttachedVolume struct {
	ID string `json:"id"`
	// +optional
	Device string `json:"device,omitempty"`
}

// RemoteStatus is the age of an answer, and the failure of the last request for it.
type RemoteStatus struct {
	Name string `json:"name"`
	// +optional
	ReceivedAt *metav1.MicroTime `json:"receivedAt,omitempty"`
	// +optional
	Error string `json:"error,omitempty"`
	// +optional
	ErrorAt *metav1.MicroTime `json:"errorAt,omitempty"`
}
