package protocol

import "belay.dev/belay/internal/storage/retention"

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
}
