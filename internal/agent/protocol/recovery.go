package protocol

// The options of the actions that protect PostgreSQL continuously. A Schedule or a Module sets them.
const (
	// OptionArchive is the key of an archive of WAL. It makes a backup a base backup.
	OptionArchive = "archive"
	// OptionRestorePoint is the key of an archive too. It makes a backup a restore point, if the archive has the present moment.
	OptionRestorePoint = "restorePoint"
	// OptionWindow is how far back the archive has to reach, as a duration.
	OptionWindow = "window"
	// OptionSlotLimit is how many bytes of WAL the server may keep for the archive.
	OptionSlotLimit = "slotLimit"
)

// The options of a recovery.
const (
	// OptionAt is the moment to recover to. Without it, a restore stops at the end of the base backup, and a drill at a random moment.
	OptionAt = "at"
	// OptionDirectory is the data directory, counted from the top of its PVC.
	OptionDirectory = "directory"
)

const (
	// OutputMoment is the moment that a server was recovered to.
	OutputMoment = "moment"
	// ImageVariable holds the application's image, in a worker that runs like the application.
	ImageVariable = "BELAY_IMAGE"
	// DirectoryVariable holds the data directory that a recovery fills.
	DirectoryVariable = "BELAY_DATA_DIRECTORY"
	// OutputBase describes a base backup whose snapshot has been cut, as JSON.
	OutputBase = "base"
	// BaseVariable holds that description for the worker on the clone.
	BaseVariable = "BELAY_BASE"
	// KeptVariable is set if a recovery has a clone of a kept snapshot at PodClone. It holds the id of the restic snapshot with the backup's label.
	KeptVariable = "BELAY_KEPT"
	// RehearsedVariable is set if the same recovery has succeeded in scratch space.
	RehearsedVariable = "BELAY_REHEARSED"
)

// Mount says where a server sees a volume.
type Mount struct {
	Path string `json:"path"`
	// SubPath is the directory of the volume that is at Path, if that is not its top.
	SubPath string `json:"subPath,omitempty"`
}
