package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Stages is what a phase of several steps has to remember through a restart.
type Stages struct {
	// Notes are its intents, and what its workers have found.
	// +optional
	Notes map[string]string `json:"notes,omitempty"`
	// Turn is set while a worker has the phase.
	// +optional
	Turn *Turn `json:"turn,omitempty"`
	// Turns counts those begun.
	// +optional
	Turns int32 `json:"turns,omitempty"`
}

// Turn is one worker's share of such a phase.
type Turn struct {
	Name string `json:"name"`
	// From and To are the percentages of the phase that it covers.
	// +optional
	From int32 `json:"from,omitempty"`
	// +optional
	To int32 `json:"to,omitempty"`
	// Repositories are the ids of those whose gates it passes: alone, if Exclusive is set.
	// +optional
	Repositories []string `json:"repositories,omitempty"`
	// +optional
	Exclusive bool `json:"exclusive,omitempty"`
	// Creates means that it may create a repository, and so takes the installation's lease.
	// +optional
	Creates bool `json:"creates,omitempty"`
	// StartTime is when it had all that. Its worker starts only then.
	// +optional
	StartTime *metav1.MicroTime `json:"startTime,omitempty"`
}

// CurrentTurn is nil unless a worker has the phase for one of its stages.
func (p *PhaseStatus) CurrentTurn() *Turn {
	if p.Stages == nil {
		return nil
	}
	return p.Stages.Turn
}

// LastWorker numbers the phase's latest worker. Not every number up to it has had one.
func (p *PhaseStatus) LastWorker() int32 {
	if p.Stages == nil {
		return p.Attempts
	}
	return p.Attempts + p.Stages.Turns
}
