package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ActionVerify is the action by which a Blueprint joins in drills.
const ActionVerify = "verify"

// Drill restores a Schedule's newest backup into scratch space, and verifies it.
type Drill struct {
	Maintenance `json:",inline"`
	// Query is what a database has to answer.
	// +optional
	Query string `json:"query,omitempty"`
	// Options are for the action verify, over those of the backup.
	// +optional
	Options map[string]string `json:"options,omitempty"`
	// PodOverride takes the place of the action's.
	// +optional
	PodOverride *apiextensionsv1.JSON `json:"podOverride,omitempty"`
}

// DrillResult is how the drill of one backup went.
type DrillResult struct {
	Backup string `json:"backup"`
	Passed bool   `json:"passed"`
	// Time is when it ended.
	Time metav1.Time `json:"time"`
	// RestoreTime is how long the restore took, if the drill passed.
	// +optional
	RestoreTime string `json:"restoreTime,omitempty"`
	// Reason is that of a failure.
	// +optional
	Reason string `json:"reason,omitempty"`
	// ActionSet is NAMESPACE/NAME.
	ActionSet string `json:"actionSet"`
}

// Drills is where a Schedule's drills stand.
type Drills struct {
	Runs `json:",inline"`
	// Results are those of the last drill that has ended: one or, for a namespace, one for each workload and claim.
	// +optional
	Results []DrillResult `json:"results,omitempty"`
}
