package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ServerState is the overall state of a Server.
//
// +kubebuilder:validation:Enum=Provisioning;Ready;Stopped;Gone;Error;Deleting
type ServerState string

// The states of a Server.
const (
	ServerProvisioning ServerState = "Provisioning"
	ServerReady        ServerState = "Ready"
	// ServerStopped means that the server exists and does not run.
	ServerStopped ServerState = "Stopped"
	// ServerGone means that the server was deleted in the cloud.
	ServerGone     ServerState = "Gone"
	ServerError    ServerState = "Error"
	ServerDeleting ServerState = "Deleting"
)

// ServerExports are the values that a Module can import from a Server.
// The export address is the floating IP or, if there is none, the fixed IP.
var ServerExports = []string{"address", "fixedIP", "floatingIP", "id"}

// ServerStatus reports what the cloud has said about a server, and what Belay has requested.
type ServerStatus struct {
	CommonStatus `json:",inline"`

	// +optional
	State ServerState `json:"state,omitempty"`
	// +optional
	Progress Progress `json:"progress,omitzero"`
	// Operation is the running operation, or else the last one.
	// +optional
	Operation *ServerOperation `json:"operation,omitempty"`

	// ID is the server's id in the cloud.
	// +optional
	ID string `json:"id,omitempty"`
	// CloudStatus is the server's status in Nova, such as BUILD or ACTIVE.
	// +optional
	CloudStatus string `json:"cloudStatus,omitempty"`
	// CloudFault is Nova's reason for the status ERROR.
	// +optional
	CloudFault string `json:"cloudFault,omitempty"`
	// +optional
	FixedIPs []string `json:"fixedIPs,omitempty"`
	// +optional
	PortID string `json:"portID,omitempty"`
	// +optional
	FloatingIP string `json:"floatingIP,omitempty"`
	// BorrowedIP is the id of the user's own floating IP. It is recorded before that address is attached.
	// It is internal bookkeeping, not for programs.
	// +optional
	BorrowedIP string `json:"borrowedIP,omitempty"`
	// +optional
	Volumes []AttachedVolume `json:"volumes,omitempty"`
	// SecretName names the Secret with adminPassword and, once the cloud provides them, encryptedPassword and consoleURL.
	// +optional
	SecretName string `json:"secretName,omitempty"`
	// +listType=map
	// +listMapKey=name
	// +optional
	Exports []ExportedValue `json:"exports,omitempty"`
	// GoneTime is when the server was found deleted.
	// +optional
	GoneTime *metav1.MicroTime `json:"goneTime,omitempty"`
	// Remotes says when each of the cloud's answers arrived.
	// If only those times have changed, the status of a settled Server is written once in five minutes.
	// +listType=map
	// +listMapKey=name
	// +optional
	Remotes []RemoteStatus `json:"remotes,omitempty"`

	// Installation is the installation's UUID in the ownership marks of the server and its floating IP.
	// It is internal bookkeeping, not for programs.
	// +optional
	Installation string `json:"installation,omitempty"`
	// Owner is the UID in the ownership marks. That is this Server's UID or, after an adoption, the earlier Server's.
	// It is internal bookkeeping, not for programs.
	// +optional
	Owner string `json:"owner,omitempty"`
	// Project is the id and the region of the server's project.
	// +optional
	Project string `json:"project,omitempty"`
	// Attempts counts the requests that may have created a server. It is internal bookkeeping, not for programs.
	// +optional
	Attempts int32 `json:"attempts,omitempty"`
	// Retired counts the first attempts, which were for a server that is now gone. It is internal bookkeeping, not for programs.
	// +optional
	Retired int32 `json:"retired,omitempty"`
	// Attempt is the number of the attempt that created the latest server. It is internal bookkeeping, not for programs.
	// +optional
	Attempt int32 `json:"attempt,omitempty"`
	// DoubtUntil is set before a request to create a server is sent. Until this time, that request's server may still appear.
	// It is internal bookkeeping, not for programs.
	// +optional
	DoubtUntil *metav1.MicroTime `json:"doubtUntil,omitempty"`
}

// ServerOperation is the provisioning or the deletion of a server. One time budget covers all of its steps.
type ServerOperation struct {
	// +optional
	Delete bool `json:"delete,omitempty"`
	// Request is a digest of the spec that the operation applies. It is internal bookkeeping, not for programs.
	Request string `json:"request"`
	// Retry is the value of the annotation belay.dev/retry that the operation answers. It is internal bookkeeping, not for programs.
	// +optional
	Retry string `json:"retry,omitempty"`
	// Credentials is the version of the Secret with the credentials. It is internal bookkeeping, not for programs.
	// +optional
	Credentials string `json:"credentials,omitempty"`

	State     State            `json:"state"`
	StartTime metav1.MicroTime `json:"startTime"`
	Deadline  metav1.MicroTime `json:"deadline"`
	// +optional
	EndTime *metav1.MicroTime `json:"endTime,omitempty"`
	// Steps lists the steps that have begun.
	// +optional
	Steps []OperationStep `json:"steps,omitempty"`
	// Error is the operation's failure. It is already set while the operation is still removing a server that failed to build.
	// +optional
	Error *Failure `json:"error,omitempty"`
}

// AttachedVolume is a volume that is attached to the server.
type AttachedVolume struct {
	ID string `json:"id"`
	// +optional
	Device string `json:"device,omitempty"`
}

// RemoteStatus says when one of the cloud's answers arrived, and how the last request for that answer failed.
type RemoteStatus struct {
	Name string `json:"name"`
	// +optional
	ReceivedAt *metav1.MicroTime `json:"receivedAt,omitempty"`
	// +optional
	Error string `json:"error,omitempty"`
	// +optional
	ErrorAt *metav1.MicroTime `json:"errorAt,omitempty"`
}
