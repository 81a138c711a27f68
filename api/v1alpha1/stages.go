package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Stages is the state that a phase of several steps stores, so that it can resume after a restart.
// It is internal bookkeeping, not for programs.
type Stages struct {
	// Notes records what the phase is about to do, and what its workers have found.
	// +optional
	Notes map[string]string `json:"notes,omitempty"`
	// SubJob is set while the phase has a job for a worker.
	// +optional
	Turn *SubJob `json:"turn,omitempty"`
	// Turns counts the worker jobs that the phase has begun.
	// +optional
	Turns int32 `json:"turns,omitempty"`
}

// SubJob is one worker job within a phase of several steps.
type SubJob struct {
	Name string `json:"name"`
	// From is the phase's percentage at the start of the job.
	// +optional
	From int32 `json:"from,omitempty"`
	// To is the phase's percentage at the end of the job.
	// +optional
	To int32 `json:"to,omitempty"`
	// Repositories are the ids of the repositories that the job locks.
	// +optional
	Repositories []string `json:"repositories,omitempty"`
	// Exclusive means that the job takes those locks exclusively.
	// +optional
	Exclusive bool `json:"exclusive,omitempty"`
	// Creates means that the job may create a repository, and so takes the installation's Lease.
	// +optional
	Creates bool `json:"creates,omitempty"`
	// Tolerates lists the reasons of failures after which the phase goes on, or has * for all. An interrupt or the deadline always ends the phase.
	// +optional
	Tolerates []string `json:"tolerates,omitempty"`
	// Last means that the phase stores nothing after this job, whose worker can so write the backup's record.
	// +optional
	Last bool `json:"last,omitempty"`
	// StartTime is when the job had its locks and the Lease, if it needs that. Its worker starts only then.
	// +optional
	StartTime *metav1.MicroTime `json:"startTime,omitempty"`
}

// CurrentSubJob returns the phase's current worker job, or nil if there is none.
func (p *PhaseStatus) CurrentSubJob() *SubJob {
	if p.Stages == nil {
		return nil
	}
	return p.Stages.Turn
}

// LastWorker returns the number of the phase's latest worker. Some lower numbers may have had no worker.
func (p *PhaseStatus) LastWorker() int32 {
	if p.Stages == nil {
		return p.Attempts
	}
	return p.Attempts + p.Stages.Turns
}
