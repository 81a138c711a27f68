package protocol

import (
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/retention"
)

// Outputs of the operations on a repository as a whole.
const (
	// OutputForgotten counts backups, and OutputFreed is a size.
	OutputForgotten = "forgotten"
	OutputFreed     = "freed"
	// OutputLosses is a list of retention.Report as JSON. It is left out if no source has lost data.
	OutputLosses = "losses"
	// OutputRead is the share of the data that a check read, such as 3/8, and OutputTurn is the check's number in the rotation.
	OutputRead       = "read"
	OutputCheckCount = "turn"
	// OutputSeen lists, with commas, the marks that were looked for and found.
	OutputSeen = "seen"
	// OutputCopied counts the backups that were copied, and OutputBatches the batches of WAL.
	OutputCopied  = "copied"
	OutputBatches = "batches"
)

// Maintenance is what the operations on a repository as a whole need.
type Maintenance struct {
	// Rules say what to forget. With none, the job's From names one backup, and Force allows that to be a protected one.
	Rules []retention.Rule `json:"rules,omitempty"`
	Force bool             `json:"force,omitempty"`
	// Held names, by backup id, the Module that keeps the backup for a rollback.
	Held map[string]string `json:"held,omitempty"`
	// Schedule, if set, is the only one whose rule is active.
	Schedule string `json:"schedule,omitempty"`
	// CheckCount counts the checks so far. ReadAll reads all data, whatever the turn.
	CheckCount int  `json:"turn,omitempty"`
	ReadAll    bool `json:"readAll,omitempty"`
	// Mark, if set, is written. Then the marks that begin with Round are looked for.
	Mark  string `json:"mark,omitempty"`
	Round string `json:"round,omitempty"`
	// CopyOf, if set, is the only Schedule whose backups are copied.
	CopyOf *Maker `json:"copyOf,omitempty"`
	// Archives are the keys of the archives of WAL that collectors write to.
	Archives []string `json:"archives,omitempty"`
	// TenantsAt, if set, is the URL below which a BackupPolicy has a repository for each namespace, with the same password.
	TenantsAt string `json:"tenantsAt,omitempty"`
	// HasTenant means that a namespace which is not trusted adds to the repository.
	HasTenant bool `json:"hasTenant,omitempty"`
}

// Maker names the Schedule that has made a backup.
type Maker struct {
	Namespace string `json:"namespace"`
	Schedule  string `json:"schedule"`
}

// LockState says that all files which a repository had at CheckedAt are locked until Until.
type LockState struct {
	Until     time.Time   `json:"until,omitzero"`
	CheckedAt time.Time   `json:"checkedAt,omitzero"`
	Mode      string      `json:"mode,omitempty"`
	Error     *errs.Error `json:"error,omitempty"`
}
