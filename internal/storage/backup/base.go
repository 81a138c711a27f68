package backup

import (
	"slices"
	"time"
)

// BaseWAL names the stream of a base backup that has its WAL, and BaseLabel the one whose snapshot describes the backup.
const (
	BaseWAL   = "wal.tar"
	BaseLabel = "label.tar"
)

// Base describes a base backup: the files of a PostgreSQL server, with the WAL that makes them consistent.
type Base struct {
	// Archive is the key of the archive that has the later WAL.
	Archive string `json:"archive"`
	// System is the server's system identifier.
	System      string `json:"system"`
	Timeline    uint32 `json:"timeline"`
	SegmentSize uint64 `json:"segmentSize"`
	// Start and End are positions in the WAL. A recovery begins at the first, and is consistent from the second on.
	Start uint64 `json:"start"`
	End   uint64 `json:"end"`
	// Time is when the backup ended, by the server's clock. It is the earliest moment that the backup can be recovered to.
	Time  time.Time `json:"time"`
	Major int       `json:"major"`
	// Directory is the server's data directory, and User is a superuser of it.
	Directory string `json:"directory"`
	User      string `json:"user"`
	// InVolume is the data directory's path in its PVC, if the databases' files were read from a snapshot of that PVC.
	InVolume string `json:"inVolume,omitempty"`
	// Image is that of the server's container, if it has one.
	Image string `json:"image,omitempty"`
	// Settings are those of the server that a recovery has to repeat.
	Settings map[string]string `json:"settings,omitempty"`
}

// Base returns nil unless the backup is a base backup.
func (b Backup) Base() *Base {
	if i := slices.IndexFunc(b.Parts, func(part Part) bool { return part.Base != nil }); i >= 0 {
		return b.Parts[i].Base
	}
	return nil
}

// BasesOf returns the base backups that can be restored, and whose later WAL is in one archive.
func (c Catalogue) BasesOf(archive string) (bases []Base) {
	for _, b := range c.Backups {
		if base := b.Base(); base != nil && base.Archive == archive && b.State.Restorable() {
			bases = append(bases, *base)
		}
	}
	return bases
}
