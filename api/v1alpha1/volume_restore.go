package v1alpha1

// RestoreStage is how far a restore of volumes has come.
type RestoreStage string

// The stages, in order.
const (
	// StageRead means that the backup's parts are known.
	StageRead RestoreStage = "Read"
	// StageStopping means that each part has its claim, and the workloads to stop are listed.
	StageStopping RestoreStage = "Stopping"
	// StageQuiet means that nothing uses the claims, which has to stay so.
	StageQuiet RestoreStage = "Quiet"
	// StageWritten means that the claims match the backup, and nothing used them meanwhile.
	StageWritten RestoreStage = "Written"
)

// VolumeRestore is the plan and the state of a restore of volumes.
type VolumeRestore struct {
	Stage RestoreStage `json:"stage"`
	// Source is what the backup was taken of.
	Source string `json:"source"`
	// +optional
	Volumes []Volume `json:"volumes,omitempty"`
	// +optional
	Stopped []StoppedWorkload `json:"stopped,omitempty"`
	// Disturbance says what used a claim while it had to be left alone.
	// +optional
	Disturbance *Failure `json:"disturbance,omitempty"`
}

// Volume is a part of a backup, and where it goes.
type Volume struct {
	// Part is the part's name. Without one, the claim receives the backup's streams as files.
	// +optional
	Part string `json:"part,omitempty"`
	// Kind is folder, file or stream.
	Kind string `json:"kind"`
	// Claim receives it.
	// +optional
	Claim string `json:"claim,omitempty"`
	Bytes int64  `json:"bytes"`
	// Users and Groups own its files. A long list is cut short.
	// +optional
	Users []int64 `json:"users,omitempty"`
	// +optional
	Groups []int64 `json:"groups,omitempty"`
	// Shape is that of the claim that was backed up, for one that has to be created.
	// +optional
	Shape *ClaimShape `json:"shape,omitempty"`
}

// ClaimShape is what it takes to create a claim like another.
type ClaimShape struct {
	Size string `json:"size"`
	// +optional
	StorageClass string `json:"storageClass,omitempty"`
	// +optional
	AccessModes []string `json:"accessModes,omitempty"`
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
}

// StoppedWorkload is a workload that is scaled to zero for the restore.
type StoppedWorkload struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	UID  string `json:"uid"`
	// Replicas is the count to go back to.
	Replicas int32 `json:"replicas"`
	// Generation is the workload's while it is stopped. Any change of its replica count raises it.
	// +optional
	Generation int64 `json:"generation,omitempty"`
	// Fingerprint is a hash of what decides whether the workload runs pods, taken while it is stopped.
	// A new annotation raises a Deployment's generation, but leaves this as it is.
	// +optional
	Fingerprint string `json:"fingerprint,omitempty"`
	// Inherited means that an earlier restore left it stopped, so only success may start it.
	// +optional
	Inherited bool `json:"inherited,omitempty"`
}
