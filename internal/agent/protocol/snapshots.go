package protocol

import (
	"encoding/json"

	"belay.dev/belay/internal/base/errs"
)

// SnapshotsVariable lists, with spaces between them, the outputs that the action's templates read.
// A `kando location push` whose --output-name is among them stores a snapshot in the repository, and no object in the Profile's bucket.
const SnapshotsVariable = "BELAY_SNAPSHOTS"

// DefaultSnapshotOutput is the --output-name of a push that has none.
const DefaultSnapshotOutput = "kandoOutput"

// These refuse a snapshot, before the action starts if its commands show the need, and else in kando.
const (
	SnapshotNeedsRepository = "Belay keeps Kopia-style snapshots encrypted in a Repository, never in a Profile's bucket, and the action has no Repository; " +
		"create one with `belay repository create NAME --url URL`, and give it with --repository NAME"
	SnapshotNeedsWorker = "this container has no access to the Repository that holds Kopia-style snapshots; " +
		"call kando in a KubeTask, or in the outputCommand of a MultiContainerRun"
)

// Snapshot is the output of a push in a Blueprint in the Kopia style, and so the value of a kopiaSnapshot artifact.
type Snapshot struct {
	// These three are Kanister's fields. ID is that of the restic snapshot.
	ID           string `json:"id"`
	LogicalSize  int64  `json:"logicalSize"`
	PhysicalSize int64  `json:"physicalSize"`
	// Backup and Stream find the data also in a copy of the repository, where the snapshot has another id.
	Backup string `json:"backup"`
	Stream string `json:"stream"`
}

// ParseSnapshot reads the output of a push. It refuses that of Kanister's kando.
func ParseSnapshot(text string) (Snapshot, error) {
	var snapshot Snapshot
	if err := json.Unmarshal([]byte(text), &snapshot); err != nil || snapshot.ID == "" {
		return Snapshot{}, errs.New(errs.Invalid, "--kopia-snapshot is not the output of a push; give it '{{ .ArtifactsIn.NAME.KopiaSnapshot }}', in quotes")
	}
	if snapshot.Backup == "" || snapshot.Stream == "" {
		return Snapshot{}, errs.New(errs.Invalid,
			"the snapshot %.40q is in a Kopia repository, which Belay cannot read; use Kanister for that backup", snapshot.ID)
	}
	return snapshot, nil
}
