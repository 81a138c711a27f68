package v1alpha1

// RestoreStage is the stage that a restore of volumes has reached.
type RestoreStage string

// The stages, in order.
const (
	// StageRead means that the backup's parts are known.
	StageRead RestoreStage = "Read"
	// StageStopping means that each part has a destination PVC, and that the workloads to stop are listed.
	StageStopping RestoreStage = "Stopping"
	// StageQuiet means that nothing uses the PVCs. Nothing may use them until they are written.
	StageQuiet RestoreStage = "Quiet"
	// StageWritten means that the PVCs match the backup, and that nothing used them meanwhile.
	StageWritten RestoreStage = "Written"
)

// VolumeRestore is the plan and the state of a restore of volumes.
type VolumeRestore struct {
	Stage RestoreStage `json:"stage"`
	// Source names the source of the backup.
	Source string `json:"source"`
	// +optional
	Volumes []Volume `json:"volumes,omitempty"`
	// +optional
	Stopped []StoppedWorkload `json:"stopped,omitempty"`
	// Live means that the chosen files go into the PVCs while pods use them, so that nothing is stopped.
	// +optional
	Live bool `json:"live,omitempty"`
	// LoadPending means that the backup's dump has yet to be loaded into its server.
	// +optional
	LoadPending bool `json:"loadPending,omitempty"`
	// Disturbance says what used a PVC while the restore needed it to be unused.
	// +optional
	Disturbance *Failure `json:"disturbance,omitempty"`
}

// Volume is a part of a backup, and the PVC that it is restored to.
type Volume struct {
	// Part is the name of the backup's part. If it is empty, the PVC receives the backup's streams as files.
	// +optional
	Part string `json:"part,omitempty"`
	// Kind is folder, file or stream.
	Kind string `json:"kind"`
	// Claim names the PVC that receives the part.
	// +optional
	Claim string `json:"claim,omitempty"`
	Bytes int64  `json:"bytes"`
	// Users lists the users that own the part's files. A long list is truncated.
	// +optional
	Users []int64 `json:"users,omitempty"`
	// Groups lists the groups that own the part's files. A long list is truncated.
	// +optional
	Groups []int64 `json:"groups,omitempty"`
	// Shape describes the PVC that was backed up. It is used if the destination PVC has to be created.
	// +optional
	Shape *PVCShape `json:"shape,omitempty"`
	// Files counts the part's files.
	// +optional
	Files int64 `json:"files,omitempty"`
	// Split means that the part has only a piece of a database, such as its data and not its write-ahead log.
	// +optional
	Split bool `json:"split,omitempty"`
	// Includes are those of the restore's include patterns that apply to the part.
	// +optional
	Includes []string `json:"includes,omitempty"`
	// Kept is the id of the part's restic snapshot, if the cluster has the same data in a VolumeSnapshot.
	// +optional
	Kept string `json:"kept,omitempty"`
	// Dump names the engine whose dump stands in for some of the part's files.
	// +optional
	Dump string `json:"dump,omitempty"`
	// Extras means that the part has other files among that server's own.
	// +optional
	Extras bool `json:"extras,omitempty"`
}

// Replaced is an object that has the data which a restore has replaced.
type Replaced struct {
	// Kind is PersistentVolumeClaim or VolumeSnapshot.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Claim names the PVC that had the data.
	Claim string `json:"claim"`
}

// PVCShape holds the settings that are needed to create a PVC like another one.
type PVCShape struct {
	Size string `json:"size"`
	// +optional
	StorageClass string `json:"storageClass,omitempty"`
	// +optional
	AccessModes []string `json:"accessModes,omitempty"`
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Block means that the PVC is a block device.
	// +optional
	Block bool `json:"block,omitempty"`
}

// StoppedWorkload is a workload that is scaled to zero for the restore.
type StoppedWorkload struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	UID  string `json:"uid"`
	// Replicas is the replica count to scale back to.
	Replicas int32 `json:"replicas"`
	// Generation is the workload's generation while it is stopped. Any change of the replica count raises it.
	// +optional
	Generation int64 `json:"generation,omitempty"`
	// Fingerprint is a hash of the fields that decide whether the workload runs pods, taken while it is stopped.
	// A new annotation raises a Deployment's generation, but does not change the fingerprint.
	// +optional
	Fingerprint string `json:"fingerprint,omitempty"`
	// Inherited means that an earlier restore left the workload stopped, so this restore starts it only if it succeeds.
	// +optional
	Inherited bool `json:"inherited,omitempty"`
}
