// Package backup defines what a backup is inside a restic repository: snapshots, and
// the record that vouches for them. docs/architecture.md states the format.
package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic"
)

// FormatVersion is the version of the record and the tags that this program writes.
const FormatVersion = 1

// RecordFile is the one file of a record's snapshot.
const RecordFile = "belay-record.json"

// The purposes that this package treats specially.
const (
	PurposeManual      = "manual"
	PurposeScheduled   = "scheduled"
	PurposePreUpgrade  = "pre-upgrade"
	PurposeFailedState = "failed-state"
)

// Run says whose backup a snapshot belongs to. It is known before anything is stored.
type Run struct {
	ID           string `json:"id"`
	Installation string `json:"installation"`
	// Namespace is the namespace of the ActionSet and of the Schedule.
	Namespace string    `json:"namespace,omitempty"`
	ActionSet string    `json:"actionSet"`
	Schedule  string    `json:"schedule,omitempty"`
	StartTime time.Time `json:"startTime"`
	Host      string    `json:"host"`
	Source    string    `json:"source"`
	Blueprint string    `json:"blueprint"`
	Purpose   string    `json:"purpose"`
	// Server is the database server that a built-in Blueprint read, as HOST:PORT. See dbserver.Address.
	Server string `json:"server,omitempty"`
	// Group is the id of the namespace's backup to which this run belongs. That backup has GroupSize members.
	Group     string `json:"group,omitempty"`
	GroupSize int    `json:"groupSize,omitempty"`
}

// Kind says what a snapshot holds.
type Kind string

// The kinds. A snapshot that another program wrote has the empty kind.
const (
	Directory Kind = "folder"
	File      Kind = "file"
	Stream    Kind = "stream"
	// SQLite holds online backups of the SQLite databases that a Directory part leaves out. See SQLiteName.
	SQLite Kind = "sqlite"
)

// Part is one snapshot of a backup, or one stream of a bundle.
type Part struct {
	Snapshot string `json:"snapshot"`
	Kind     Kind   `json:"kind,omitempty"`
	// Name is the path as it was given, or the stream's name.
	Name string `json:"name"`
	// Path is where the data sits inside the snapshot.
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
	Files int64  `json:"files"`
	// Copied means that the snapshot derives from the one that the record lists.
	Copied bool `json:"copied,omitempty"`
	// Live means that a running pod was using the files.
	Live bool `json:"live,omitempty"`
	// Consistency is empty if it is not known. Only a record has it for each part.
	Consistency Consistency `json:"consistency,omitempty"`
	// Dense means that no file had holes, so that a restore makes none. It is kept in the snapshot's tags.
	Dense bool `json:"dense,omitempty"`
	// PVCShape describes the PVC that held the files. It is kept in the snapshot's tags.
	PVC *PVCShape `json:"claim,omitempty"`
	// FileOwners are those that the PVC's files had when the copy began. They are kept in the snapshot's tags,
	// unless the files include a device, a pipe or only a piece of a database.
	FileOwners *Owners `json:"fileOwners,omitempty"`
	// Mounts are the mount points whose data it holds, counted from Path. They are kept in the snapshot's tags.
	Mounts []string `json:"mounts,omitempty"`
	// Excludes are the user's patterns for what a Directory leaves out. They are kept in the snapshot's tags.
	Excludes []string `json:"excludes,omitempty"`
	// Image is that of the container which was using the PVC. It is kept in the snapshot's tags.
	Image string `json:"image,omitempty"`
	// Dump is set if the backup's streams stand in for some of the PVC's files. It is kept in the snapshot's tags.
	Dump *Dump `json:"dump,omitempty"`
	// Copies lists the databases in a part of the kind SQLite. They are kept in the snapshot's tags.
	Copies []Copy `json:"copies,omitempty"`
	// Base is set on the last part of a base backup. It is kept in the snapshot's tags.
	Base *Base `json:"base,omitempty"`
	// Point is set on the one part of a restore point. It is kept in the snapshot's tags.
	Point *Point `json:"point,omitempty"`
}

// Owners lists the users and the groups that own some files. A long list is truncated.
type Owners struct {
	Users  []int64 `json:"users,omitempty"`
	Groups []int64 `json:"groups,omitempty"`
}

// Artifact is an output artifact of the action that made the backup.
type Artifact struct {
	KeyValue      map[string]string `json:"keyValue,omitempty"`
	KopiaSnapshot string            `json:"kopiaSnapshot,omitempty"`
}

// Record vouches that a run succeeded, and holds what a new installation needs to restore it.
type Record struct {
	FormatVersion int `json:"formatVersion"`
	Run
	Parts []Part `json:"parts"`
	// Sequence puts the backup after those that its writer saw, whatever the clock said.
	Sequence int64 `json:"sequence,omitempty"`
	// Verified is what was seen of the parts in the store before the record was written.
	Verified Verification `json:"verified,omitempty"`
	// Postdates names the snapshots that the record's writer could not read.
	Postdates []string `json:"postdates,omitempty"`
	// Warnings name what the backup lacks, and a restore can do without.
	Warnings []string `json:"warnings,omitempty"`
	// Live means that a running pod was using the files of some part.
	Live      bool                `json:"live,omitempty"`
	Options   map[string]string   `json:"options,omitempty"`
	Artifacts map[string]Artifact `json:"artifacts,omitempty"`
	// Actions is the Blueprint as it ran, unless it was a built-in one.
	Actions json.RawMessage `json:"actions,omitempty"`
}

// Write stores the record, which makes the backup good, and returns its snapshot. Call it only when all else has succeeded.
func (r Record) Write(ctx context.Context, client *restic.Client) (restic.Snapshot, error) {
	names := map[string]bool{}
	for _, part := range r.Parts {
		if names[part.Name] {
			return restic.Snapshot{}, errs.New(errs.Invalid,
				"the action stored %q twice, so a restore could not tell which is meant; give each a name of its own", part.Name)
		}
		names[part.Name] = true
	}
	r.FormatVersion, r.Live = FormatVersion, AnyLive(r.Parts)
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return restic.Snapshot{}, err
	}
	summary, err := client.Backup(ctx, restic.Backup{Host: r.Host, Tags: r.tags(), Stream: RecordFile, Stdin: bytes.NewReader(append(data, '\n'))})
	if err != nil {
		return restic.Snapshot{}, fmt.Errorf("writing the backup record: %w", err)
	}
	return restic.Snapshot{
		ID: summary.SnapshotID, Time: summary.Start, Hostname: r.Host, Paths: []string{"/" + RecordFile}, Tags: r.tags(), Summary: summary,
	}, nil
}

// ReadRecord fetches the record of a backup that has one.
func ReadRecord(ctx context.Context, client *restic.Client, backup Backup) (Record, error) {
	var data bytes.Buffer
	if err := client.Dump(ctx, backup.Record, "/"+RecordFile, &data); err != nil {
		return Record{}, fmt.Errorf("reading the record of backup %s: %w", backup.ID, err)
	}
	return ParseRecord(data.Bytes())
}

// ParseRecord reads a record of any format up to this program's.
func ParseRecord(data []byte) (Record, error) {
	var record Record
	if err := json.Unmarshal(data, &record); err != nil || record.FormatVersion < 1 || record.ID == "" {
		return Record{}, errs.New(errs.Damaged, "the backup record is not valid; restore the data alone with --to")
	}
	if record.FormatVersion > FormatVersion {
		return Record{}, errs.New(errs.Invalid, "the backup record has format %d, and this belay reads up to %d; upgrade belay",
			record.FormatVersion, FormatVersion)
	}
	return record, nil
}
