package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ActionVerify is the name of the Blueprint action that a drill runs.
const ActionVerify = "verify"

// Drill restores a Schedule's newest backup into scratch space, and verifies it.
type Drill struct {
	Maintenance `json:",inline"`
	// Query is a query that the restored database has to answer.
	// +optional
	Query string `json:"query,omitempty"`
	// Options are passed to the action verify. They override the backup's options.
	// +optional
	Options map[string]string `json:"options,omitempty"`
	// PodOverride replaces the podOverride of the Schedule's action.
	// +optional
	PodOverride *apiextensionsv1.JSON `json:"podOverride,omitempty"`
}

// DrillResult is the result of the drill of one backup.
type DrillResult struct {
	Backup string `json:"backup"`
	Passed bool   `json:"passed"`
	// Time is when the drill ended.
	Time metav1.Time `json:"time"`
	// RestoreTime is how long the restore took, if the drill passed.
	// +optional
	RestoreTime string `json:"restoreTime,omitempty"`
	// ReadyTime is how long the whole namespace took to be restored and become ready, if the drill was made with `belay drill --start`.
	// +optional
	ReadyTime string `json:"readyTime,omitempty"`
	// Reason is the cause of the failure, if the drill failed.
	// +optional
	Reason string `json:"reason,omitempty"`
	// ActionSet names the drill's ActionSet, as NAMESPACE/NAME.
	ActionSet string `json:"actionSet"`
}

// Drills is the status of a Schedule's drills.
type Drills struct {
	Runs `json:",inline"`
	// Results holds the results of the last drill that has ended.
	// There is one result or, for a namespace, one for each workload and PVC.
	// +optional
	Results []DrillResult `json:"results,omitempty"`
}
