package protocol

import "belay.dev/belay/internal/storage/restic"

// The operations on repositories in Kanister's layout, which have snapshots and no records.
const (
	OpenData    Operation = "open-data"
	InitData    Operation = "init-data"
	BackupData  Operation = "backup-data"
	VerifyData  Operation = "verify-data"
	RestoreData Operation = "restore-data"
	DeleteData  Operation = "delete-data"
	MeasureData Operation = "measure-data"
)

// Data holds the arguments of those operations.
type Data struct {
	Repositories []DataRepository `json:"places"`
	// Path is what to back up, or the directory of the snapshot to restore.
	Path string `json:"path,omitempty"`
	// Target is where to restore to, and Volumes are the directories that outlast the worker.
	Target  string   `json:"target,omitempty"`
	Volumes []string `json:"volumes,omitempty"`
	// Verified means that an earlier worker has read the snapshot back.
	Verified bool `json:"verified,omitempty"`
	Prune    bool `json:"prune,omitempty"`
	// Mode is the counting mode of `restic stats`.
	Mode string `json:"mode,omitempty"`
}

// DataRepository is one repository, and what the job has to do with it.
type DataRepository struct {
	Client *restic.Client `json:"client"`
	// Snapshot, or else Tag, picks a snapshot. A new one gets Host and Tag.
	Snapshot string `json:"snapshot,omitempty"`
	Tag      string `json:"tag,omitempty"`
	Host     string `json:"host,omitempty"`
	// In is the container that has the files, unless the worker has them.
	In *ExecTarget `json:"in,omitempty"`
}
