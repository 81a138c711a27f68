package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KindRestore is the kind of a Restore.
const KindRestore = "Restore"

// Restore brings one backup back: a namespace, a workload, a PVC, a database or a directory. Its work is an ActionSet of the same name.
// A failed Restore is tried again when its spec changes, or when the annotation belay.dev/retry gets a new value.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=belay
// +kubebuilder:printcolumn:name="Source",type=string,JSONPath=`.status.plan.source`
// +kubebuilder:printcolumn:name="Backup",type=string,JSONPath=`.status.plan.backup`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Percent",type=string,JSONPath=`.status.progress.percentCompleted`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Succeeded")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Succeeded")].message`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name of a Restore may have at most 63 characters"
type Restore struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec RestoreSpec `json:"spec"`

	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status RestoreStatus `json:"status,omitzero"`
}

// EnvSecret returns the name of the Secret with the commands' variables, or nothing.
func (s *RestoreSpec) EnvSecret() string {
	if s.Local == nil {
		return ""
	}
	return s.Local.EnvSecret
}

// NeedsAttempt holds for a new Restore, and for one that has failed or was a dry run once its spec or its retry annotation changes.
func (r *Restore) NeedsAttempt() bool {
	attempt := r.Status.Attempt
	asked := attempt.Generation != r.Generation || attempt.Retry != r.Annotations[AnnotationRetry]
	return r.DeletionTimestamp.IsZero() && !r.Status.OnCreation &&
		(attempt.Number == 0 || attempt.Ended && asked && (attempt.DryRun || r.Status.Error != nil))
}

// RestoreSpec says which backup to restore, and how.
type RestoreSpec struct {
	// Repository names a Repository of this namespace.
	// +kubebuilder:validation:MinLength=1
	Repository string `json:"repository"`
	// Source is what was backed up, as [NAMESPACE:]KIND/NAME, or without a cluster as [HOST:]PATH.
	// In a cluster, the data goes to this Restore's namespace, wherever it came from.
	// +optional
	Source string `json:"source,omitempty"`
	// Backup is the id of a backup, a prefix of that, or the name of its ActionSet. The default is latest, the source's newest good backup.
	// +optional
	Backup string `json:"backup,omitempty"`
	// Before narrows latest to the backups that began before this time.
	// +optional
	Before *metav1.Time `json:"before,omitempty"`
	// At is the moment to recover a PostgreSQL server to that a Schedule protects continuously. It is a time with its offset, or latest.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	At string `json:"at,omitempty"`
	// When is Now for a Restore that runs once, and OnCreation for one that fills each new PVC whose dataSourceRef names it.
	// By default it is OnCreation as soon as a PVC or a StatefulSet names it, and it waits 15s for that before it creates a PVC itself.
	// +optional
	When RestoreWhen `json:"when,omitempty"`

	RestoreOptions `json:",inline"`

	// SkipObjects restores only the data of a namespace.
	// +optional
	SkipObjects bool `json:"skipObjects,omitempty"`
	// DryRun only shows the plan in status, and has the API server check each object. Set it to false to run the restore.
	// +optional
	DryRun bool `json:"dryRun,omitempty"`
	// Options are for the Blueprints of the restore. They take precedence over those that the backup has recorded.
	// +optional
	Options map[string]string `json:"options,omitempty"`
	// Blueprint names the Blueprint whose action restore runs. The default is the backup's own.
	// +optional
	Blueprint string `json:"blueprint,omitempty"`
	// InlineBlueprint holds a Blueprint's actions, which are used instead of the named Blueprint's.
	// +optional
	InlineBlueprint *apiextensionsv1.JSON `json:"inlineBlueprint,omitempty"`
	// Profile names the Profile that templates see.
	// +optional
	Profile *ObjectReference `json:"profile,omitempty"`
	// +optional
	ConfigMaps map[string]ObjectReference `json:"configMaps,omitempty"`
	// +optional
	Secrets map[string]ObjectReference `json:"secrets,omitempty"`
	// Local describes the environment of the Blueprints' commands. In a cluster, only its envSecret counts.
	// +optional
	Local *Caller `json:"local,omitempty"`
	// PodOverride is a strategic merge patch for the spec of each worker pod.
	// +optional
	PodOverride *apiextensionsv1.JSON `json:"podOverride,omitempty"`
	// +optional
	PodLabels map[string]string `json:"podLabels,omitempty"`
	// +optional
	PodAnnotations map[string]string `json:"podAnnotations,omitempty"`
	// Timeout is the time budget of each attempt, from the pickup of its ActionSet. The default is 24h.
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
	// CleanupTimeout is the budget for a deferPhase. The default is 10m.
	// +optional
	CleanupTimeout Duration `json:"cleanupTimeout,omitempty"`
	// PickupTimeout limits the wait for the Repository and its listing, by default to 15m. It then limits the wait for pickup.
	// +optional
	PickupTimeout Duration `json:"pickupTimeout,omitempty"`
	// ServiceAccountName names the ServiceAccount in this namespace as which everything is done. The default is belay.
	// +optional
	ServiceAccountName AccountName `json:"serviceAccountName,omitempty"`
}

// RestoreStatus reports the plan and the progress of a Restore.
type RestoreStatus struct {
	CommonStatus `json:",inline"`

	// +optional
	State State `json:"state,omitempty"`
	// +optional
	Progress Progress `json:"progress,omitzero"`
	// +optional
	Plan *RestorePlan `json:"plan,omitempty"`
	// ActionSet names the ActionSet of the last attempt.
	// +optional
	ActionSet string `json:"actionSet,omitempty"`
	// Warnings come from the plan and from the phases. They also say what a copy has held back.
	// +optional
	Warnings []string `json:"warnings,omitempty"`
	// Left names the objects that could not be created. The log of the ActionSet has all of them, if they are too many.
	// +optional
	Left []string `json:"left,omitempty"`
	// +optional
	Error *Failure `json:"error,omitempty"`
	// +optional
	EndTime *metav1.MicroTime `json:"endTime,omitempty"`
	// OnCreation means that the Restore fills the PVCs that name it, and writes no other. Volumes reports on each of them.
	// +optional
	OnCreation bool `json:"onCreation,omitempty"`
	// +optional
	Volumes []Fill `json:"volumes,omitempty"`
	// Attempt is internal bookkeeping, not for programs.
	// +optional
	Attempt RestoreAttempt `json:"attempt,omitzero"`
}

// RestoreAttempt is the state of one attempt at a Restore.
type RestoreAttempt struct {
	// Number counts the attempts that have begun.
	// +optional
	Number int32 `json:"number,omitempty"`
	// Generation and Retry are the generation and the annotation belay.dev/retry with which the attempt began.
	// +optional
	Generation int64 `json:"generation,omitempty"`
	// +optional
	Retry string `json:"retry,omitempty"`
	// Name is the name that was asked for the attempt's ActionSet.
	// +optional
	Name string `json:"name,omitempty"`
	// Selection is a hash of the fields that choose the backup. While they stay the same, each attempt reads the same backup.
	// +optional
	Selection string `json:"selection,omitempty"`
	// +optional
	DryRun bool `json:"dryRun,omitempty"`
	// +optional
	StartTime *metav1.MicroTime `json:"startTime,omitempty"`
	// Created means that the ActionSet has been seen to exist.
	// +optional
	Created bool `json:"created,omitempty"`
	// Ended means that the rights and the keys which were lent for the attempt have been taken back.
	// +optional
	Ended bool `json:"ended,omitempty"`
}

// RestorePlan says what a restore reads, and where it writes.
type RestorePlan struct {
	// Backup is the id of the chosen backup, and Time is when that began.
	Backup string      `json:"backup"`
	Time   metav1.Time `json:"time"`
	Source string      `json:"source"`
	// At is the moment that a base backup is recovered to.
	// +optional
	At string `json:"at,omitempty"`
	// Namespace is the namespace that receives the backup.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// +optional
	Steps []RestoreStep `json:"steps,omitempty"`
	// Overwrites names what exists already, and is replaced if it holds data.
	// +optional
	Overwrites []string `json:"overwrites,omitempty"`
}

// RestoreStep is one action of a plan. Steps with the same stage run side by side.
type RestoreStep struct {
	Stage     int32  `json:"stage"`
	Backup    string `json:"backup"`
	Blueprint string `json:"blueprint"`
	// Destination names the PVCs, the database server or the objects that the step writes.
	Destination string `json:"destination"`
}

// RestoreList is a list of Restores.
//
// +kubebuilder:object:root=true
type RestoreList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Restore `json:"items"`
}
