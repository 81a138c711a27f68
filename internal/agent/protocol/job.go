// Package protocol defines what the operator and belay-agent tell each other: what to do, how far the job is, and how it ended. It uses
// no Kubernetes types, to keep the agent small.
package protocol

import (
	"context"
	"slices"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/storage/objectstore"
	"belay.dev/belay/internal/storage/restic"
)

// Variable holds the worker's directory in the environment of everything that it starts.
const Variable = "BELAY_WORKER"

// Operation is what a job does.
type Operation string

// The operations.
const (
	RunCommand     Operation = "run-command"
	BackupFiles    Operation = "backup-files"
	FlushVolume    Operation = "flush-volume"
	CutSnapshots   Operation = "cut-snapshots"
	RunPostHooks   Operation = "run-post-hooks"
	CheckClone     Operation = "check-clone"
	CopyClone      Operation = "copy-clone"
	RestoreFiles   Operation = "restore-files"
	RestoreVolume  Operation = "restore-volume"
	VerifyBackup   Operation = "verify-backup"
	ReadBack       Operation = "read-back"
	DrillFiles     Operation = "drill-files"
	WriteRecord    Operation = "write-record"
	NoteDrill      Operation = "note-drill"
	OpenRepository Operation = "open-repository"
	InitRepository Operation = "init-repository"
	Unlock         Operation = "unlock"
	ForgetOne      Operation = "forget-one"
	ForgetExpired  Operation = "forget-expired"
	Prune          Operation = "prune"
	Check          Operation = "check"
	Identify       Operation = "identify"
	FindMoment     Operation = "find-moment"
	CopyBackups    Operation = "copy-backups"
	AddPassword    Operation = "add-password"
	RemovePassword Operation = "remove-password"
)

// OutputRestoreTime lets a phase of a drill say, as a duration, how much of its time was the restore.
const OutputRestoreTime = "restoreTime"

// Job is one attempt at one step. It holds secrets.
type Job struct {
	Operation Operation `json:"operation"`
	// Deadline is enforced by the agent, so it holds while the operator is down.
	Deadline time.Time         `json:"deadline"`
	Dir      string            `json:"dir,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	// Secrets are redacted in the log and in errors.
	Secrets []string `json:"secrets,omitempty"`

	// Ambient lets kando use the machine's cloud identity for a Profile that has no keys.
	Ambient bool `json:"ambient,omitempty"`
	// InheritEnv gives a command the container's own environment, below Env.
	InheritEnv bool `json:"inheritEnv,omitempty"`
	// Exec is what `kando exec` runs.
	Exec *Exec `json:"exec,omitempty"`

	// Sides run in other containers of the pod, and have to succeed too.
	Sides []Side `json:"sides,omitempty"`
	// IgnoreExit lets the command end with any status.
	IgnoreExit bool `json:"ignoreExit,omitempty"`

	Command  []string      `json:"command,omitempty"`
	Tracker  progress.Spec `json:"tracker,omitzero"`
	LastSize int64         `json:"lastSize,omitempty"`

	// Restic is nil if the action has no repository.
	Restic *restic.Client `json:"restic,omitempty"`
	// RepositoryID, if set, is checked before a record is written, and before maintenance.
	RepositoryID string `json:"repositoryID,omitempty"`
	// Source is the repository that backups are copied from, or that a new repository is to be like. SourceID is its id.
	Source   *restic.Client `json:"source,omitempty"`
	SourceID string         `json:"sourceID,omitempty"`
	// Lock is what is known of the Object Lock of a repository that is to be opened.
	Lock LockState `json:"lock,omitzero"`
	// Tenant, if set, gets a key to the repository once that is open.
	Tenant *restic.Tenant `json:"tenant,omitempty"`
	// List asks for the catalogue, after a record was written or the repository was opened.
	List bool `json:"list,omitempty"`
	// ListLast has the repository listed again after the record is written. Of several backups that end together, the last listing
	// then has all. Without it, the record is added to the listing from just before, which saves a run of restic.
	ListLast bool `json:"listLast,omitempty"`
	// RecordOf is the id of a backup whose record is to come with the catalogue.
	RecordOf string `json:"recordOf,omitempty"`
	// Intact says which copied snapshots an earlier listing found intact, and which not.
	Intact map[string]bool `json:"intact,omitempty"`
	// Own are Belay's directories, which a backup leaves out.
	Own []string `json:"own,omitempty"`

	// Run tags what the job stores.
	Run   backup.Run    `json:"run,omitzero"`
	Files files.Request `json:"files,omitzero"`
	// Quiesce, if set, holds the application's writes during a live copy, or while Cut is created.
	Quiesce *Quiesce `json:"quiesce,omitempty"`
	Cut     []Object `json:"cut,omitempty"`
	// CutMount is set if a base backup is to create Cut. It is where the server has that snapshot's volume.
	CutMount Mount `json:"cutMount,omitzero"`
	// Record, if set, is written after the operation succeeds, with the job's own parts added.
	Record *backup.Record `json:"record,omitempty"`

	// From picks the backup that the job reads.
	From        backup.Query      `json:"from,omitzero"`
	Destination files.Destination `json:"destination,omitzero"`
	// Chosen, if set, is that backup as it has just been listed.
	Chosen *backup.Backup `json:"chosen,omitempty"`
	// At is the moment that FindMoment looks for.
	At string `json:"at,omitempty"`
	// Verified means that an earlier step has read that backup back.
	Verified bool `json:"verified,omitempty"`
	// Drill means that the job has to show that its backup restores on any machine.
	Drill bool `json:"drill,omitempty"`
	// Survey asks the step that reads the backup back for what a restore of volumes has to know.
	Survey bool `json:"survey,omitempty"`
	// Kept lists the restic snapshots whose data the cluster has in a VolumeSnapshot, so that this step need not read them.
	Kept []string `json:"kept,omitempty"`
	// Open says which databases a drill of files opens.
	Open Opening `json:"open,omitzero"`
	// Stored is what the action's earlier steps have stored, for ReadBack or a command to read.
	Stored  []backup.Part `json:"stored,omitempty"`
	Scratch *Scratch      `json:"scratch,omitempty"`
	// Owners are the owners of the files that are to be restored.
	Owners files.Owners `json:"owners,omitzero"`

	Maintenance Maintenance `json:"maintenance,omitzero"`
	Data        Data        `json:"data,omitzero"`
}

// DistrustsCache reports whether the job has to see the repository as a new machine would, since a cache has what was
// sent and not what the store has kept. That is so for whatever vouches for a backup, or removes one in favour of another.
func (j *Job) DistrustsCache() bool {
	return j.Drill && j.Operation != NoteDrill || slices.Contains([]Operation{ReadBack, ForgetOne, ForgetExpired, Prune, CopyBackups}, j.Operation)
}

// FindBackup returns the backup that the job reads. It lists the repository unless Chosen is set.
func (j *Job) FindBackup(ctx context.Context) (backup.Backup, error) {
	if j.Chosen != nil {
		return *j.Chosen, nil
	}
	catalogue, err := backup.List(ctx, j.Restic)
	if err != nil {
		return backup.Backup{}, err
	}
	return catalogue.Find(ctx, j.Restic, j.From)
}

// Exec is a command to run in containers of other pods, all at once.
type Exec struct {
	Command []string     `json:"command"`
	Targets []ExecTarget `json:"targets"`
	// Lend gives the command our kando.
	Lend bool `json:"lend,omitempty"`
}

// ExecTarget is one container.
type ExecTarget struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Container string `json:"container"`
	// Scratch are directories of it that hold no data, for a container whose own files are read-only.
	Scratch []string `json:"scratch,omitempty"`
}

// Result is how a job ended. It is written once, after the job's processes have ended.
type Result struct {
	EndTime time.Time   `json:"endTime"`
	Error   *errs.Error `json:"error,omitempty"`
	// LastLines is the end of the log, after a failure.
	LastLines []string        `json:"lastLines,omitempty"`
	Progress  progress.Sample `json:"progress,omitzero"`
	// Killed means that processes were cut off, so a restic lock may be left.
	Killed bool `json:"killed,omitempty"`

	Outputs  map[string]string `json:"outputs,omitempty"`
	Parts    []backup.Part     `json:"parts,omitempty"`
	Recorded bool              `json:"recorded,omitempty"`
	// Verified is the evidence in the record that the job wrote.
	Verified backup.Verification `json:"verified,omitempty"`
	// Damage is what the job found lost in the repository before it was to write a record.
	Damage string `json:"damage,omitempty"`
	// Warnings are for the step's status.
	Warnings []string `json:"warnings,omitempty"`
	// Published means that the job's uploads have become objects.
	Published bool `json:"published,omitempty"`
	// Restored is the backup that the job read.
	Restored *Restored `json:"restored,omitempty"`
	// Survey describes the parts of that backup, if the job asked.
	Survey *Survey `json:"survey,omitempty"`
	// Catalogue is the repository's listing, if the job asked and it could be read.
	Catalogue *backup.Listed `json:"catalogue,omitempty"`

	RepositoryID string `json:"repositoryID,omitempty"`
	// Endpoint is the hash of the endpoint at which the repository was found. See restic.Repository.Endpoint.
	Endpoint string `json:"place,omitempty"`
	Created  bool   `json:"created,omitempty"`
	// Lock is set if the opened repository has one, also after a failure.
	Lock *LockState `json:"lock,omitempty"`
	// TenantKey is the id of the tenant's key, or else TenantError says why it has none.
	TenantKey   string      `json:"tenantKey,omitempty"`
	TenantError *errs.Error `json:"tenantError,omitempty"`
}

// Restored identifies a backup that was read.
type Restored struct {
	ID    string `json:"id"`
	Bytes int64  `json:"bytes"`
	Files int64  `json:"files"`
	Live  bool   `json:"live,omitempty"`
}

// Survey is a backup as a restore of volumes sees it.
type Survey struct {
	Source string         `json:"source"`
	Parts  []SurveyedPart `json:"parts"`
}

// SurveyedPart is a part, and what is in it.
type SurveyedPart struct {
	backup.Part
	files.Contents
	// Kept means that the part was not read back, since it is among Job.Kept.
	Kept bool `json:"kept,omitempty"`
}

// Transfer is what one kando command that moves data tells the agent.
// One that never becomes Done fails the phase, whatever the script's exit status.
type Transfer struct {
	Command string `json:"command"`
	Bytes   int64  `json:"bytes"`
	// Total is the size of all that the phase reads from a backup, and Size that of this transfer alone.
	Total  int64 `json:"total,omitempty"`
	Size   int64 `json:"size,omitempty"`
	Stored int64 `json:"stored,omitempty"`
	// Cause means that this transfer's error explains the failure of a transfer around it.
	Cause bool          `json:"cause,omitempty"`
	Done  bool          `json:"done,omitempty"`
	Error *errs.Error   `json:"error,omitempty"`
	Parts []backup.Part `json:"parts,omitempty"`
	// Warnings are for the phase's status, and for the record.
	Warnings []string `json:"warnings,omitempty"`
	// Blocked says what the command is waiting for, if a person may have to act.
	Blocked string `json:"blocked,omitempty"`
	// Report is the state of a command that runs for long, for the controller that has started it.
	Report string `json:"report,omitempty"`
	// Staged is an upload for the agent to publish if the phase succeeds, and else to abandon.
	Staged *objectstore.Staged `json:"staged,omitempty"`
}

// Clients lists the restic clients of all repositories that the job uses.
func (j *Job) Clients() []*restic.Client {
	var clients []*restic.Client
	for _, client := range []*restic.Client{j.Restic, j.Source} {
		if client != nil {
			clients = append(clients, client)
		}
	}
	for _, repository := range j.Data.Repositories {
		clients = append(clients, repository.Client)
	}
	return clients
}
