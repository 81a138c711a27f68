// Package errs gives errors a stable reason, so that they keep their meaning
// on the way from a worker through status to an exit status.
package errs

import (
	"errors"
	"fmt"
)

// Reason is the machine-readable cause of a failure. The values are API.
type Reason string

// The reasons. docs/troubleshooting.md gives the cure for each.
const (
	Failed            Reason = "Failed"
	Invalid           Reason = "Invalid"
	NotFound          Reason = "NotFound"
	CommandFailed     Reason = "CommandFailed"
	DeadlineExceeded  Reason = "DeadlineExceeded"
	PickupTimeout     Reason = "PickupTimeout"
	Interrupted       Reason = "Interrupted"
	WorkerLost        Reason = "WorkerLost"
	Incomplete        Reason = "Incomplete"
	NothingStored     Reason = "NothingStored"
	SourceMissing     Reason = "SourceMissing"
	NoMatch           Reason = "NoMatch"
	Ambiguous         Reason = "Ambiguous"
	NotEmpty          Reason = "NotEmpty"
	TargetHeld        Reason = "TargetHeld"
	DiskFull          Reason = "DiskFull"
	Damaged           Reason = "Damaged"
	Suspect           Reason = "Suspect"
	Protected         Reason = "Protected"
	Locked            Reason = "Locked"
	WrongPassword     Reason = "WrongPassword"
	MissingKey        Reason = "MissingKey"
	Unreachable       Reason = "Unreachable"
	RepositoryMissing Reason = "RepositoryMissing"
	RepositoryChanged Reason = "RepositoryChanged"
	ToolUnusable      Reason = "ToolUnusable"
	NotLocked         Reason = "NotLocked"
	Bypassable        Reason = "Bypassable"
	NeedsConsent      Reason = "NeedsConsent"

	Forbidden        Reason = "Forbidden"
	Unschedulable    Reason = "Unschedulable"
	ImageUnavailable Reason = "ImageUnavailable"
	PodNotStarted    Reason = "PodNotStarted"
	Evicted          Reason = "Evicted"
	OOMKilled        Reason = "OOMKilled"
	WrongOwner       Reason = "WrongOwner"
	OwnerForced      Reason = "OwnerForced"
	Displaced        Reason = "Displaced"
	InUse            Reason = "InUse"
	Disturbed        Reason = "Disturbed"
	NeedsServer      Reason = "NeedsServer"

	NotEnabled         Reason = "NotEnabled"
	RepositoryNotReady Reason = "RepositoryNotReady"
	BackupLost         Reason = "BackupLost"

	RenderFailed    Reason = "RenderFailed"
	HookFailed      Reason = "HookFailed"
	ObjectFailed    Reason = "ObjectFailed"
	ObjectMissing   Reason = "ObjectMissing"
	NotReady        Reason = "NotReady"
	NotOurs         Reason = "NotOurs"
	DependencyCycle Reason = "DependencyCycle"
	BackupFailed    Reason = "BackupFailed"

	QuotaExceeded Reason = "QuotaExceeded"
	NoRouter      Reason = "NoRouter"
	Refused       Reason = "Refused"
	NotIsolated   Reason = "NotIsolated"
)

// Error is a failure with a one-line message that names the cause and the cure.
type Error struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// New formats an Error.
func New(reason Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// From keeps the whole message of err and the reason of the Error inside it, if any.
func From(err error) *Error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*Error](err); ok {
		return &Error{Reason: inner.Reason, Message: err.Error()}
	}
	return &Error{Reason: Failed, Message: err.Error()}
}

// Is reports whether err has the reason.
func Is(err error, reason Reason) bool {
	return err != nil && From(err).Reason == reason
}

// IsPermanent reports whether err has a reason, which makes it the result of the work. Any other error, such as a failed request, may go
// away on a retry.
func IsPermanent(err error) bool {
	_, hasReason := errors.AsType[*Error](err)
	return hasReason
}
