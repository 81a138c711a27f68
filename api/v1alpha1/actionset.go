package v1alpha1

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ActionSet is one run of one or more Blueprint actions.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=as,categories=belay
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Percent",type=string,JSONPath=`.status.progress.percentCompleted`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.progress.runningPhase`
// +kubebuilder:printcolumn:name="Left",type=string,JSONPath=`.status.progress.timeLeft`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Succeeded")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Succeeded")].message`
type ActionSet struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the spec of an ActionSet cannot change; create another one"
	Spec ActionSetSpec `json:"spec"`

	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ActionSetStatus `json:"status,omitzero"`
}

// Series returns an id that is the same for an ActionSet and all its retries.
func (s *ActionSet) Series() string { return cmp.Or(s.Annotations[AnnotationRetryOf], string(s.UID)) }

// GroupID returns the id of the namespace backup that spec.actions[call] makes.
func (s *ActionSet) GroupID(call int32) string {
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%s/group/%d", s.UID, call)))
}

// Call returns the action in the spec that status.actions[i] reports on.
// For a member of a namespace backup, it returns a copy with the member's object, Blueprint and options.
func (s *ActionSet) Call(i int) *Action {
	status := &s.Status.Actions[i]
	call := &s.Spec.Actions[status.Call]
	if status.Member == nil {
		return call
	}
	member := *call
	member.Object, member.Blueprint, member.Options = status.Object, status.Blueprint, status.Member.Options
	return &member
}

// StageOf returns the stage of status.actions[i] under any execution. Actions with the same stage run side by side.
func (s *ActionSet) StageOf(i int) int {
	switch s.Spec.Execution {
	case ExecutionSequential:
		return i
	case ExecutionStaged:
		return int(s.Call(i).Stage)
	default:
		return 0
	}
}

// Ordered reports whether some of the set's actions may have to wait for others.
func (s *ActionSet) Ordered() bool {
	return s.Spec.Execution == ExecutionSequential || s.Spec.Execution == ExecutionStaged
}

// HoldsTarget reports whether the set is a restore that has failed half way, and still keeps other runs from its target.
func (s *ActionSet) HoldsTarget() bool {
	return s.Status.State.Finished() && len(s.Status.Gates) > 0 &&
		slices.ContainsFunc(s.Status.Actions, func(action ActionStatus) bool { return action.HalfWritten() })
}

// Execution says how the actions of an ActionSet are ordered.
//
// +kubebuilder:validation:Enum=Parallel;Sequential;Staged
type Execution string

const (
	// ExecutionParallel runs all actions at once. An action that fails does not stop the others.
	ExecutionParallel Execution = "Parallel"
	// ExecutionSequential runs the actions in order, until one fails.
	ExecutionSequential Execution = "Sequential"
	// ExecutionStaged runs the actions of one stage side by side. A stage begins once all earlier stages have succeeded.
	ExecutionStaged Execution = "Staged"
)

// ActionSetSpec says what to run.
//
// +kubebuilder:validation:XValidation:rule="(has(self.execution) && self.execution != 'Parallel') || self.actions.all(a, !has(a.stage) || a.stage == 0)",message="stage needs the execution Staged"
type ActionSetSpec struct {
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	Actions []Action `json:"actions"`
	// Execution defaults to Parallel.
	// +optional
	Execution Execution `json:"execution,omitempty"`
	// Timeout is the time budget for all phases. It counts from pickup, which is when the run starts. The default is 24h.
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
	// CleanupTimeout is the budget for a deferPhase. The default is 10m.
	// +optional
	CleanupTimeout Duration `json:"cleanupTimeout,omitempty"`
	// PickupTimeout limits the wait before pickup. By default there is no limit.
	// +optional
	PickupTimeout Duration `json:"pickupTimeout,omitempty"`
	// ServiceAccountName names the ServiceAccount in this namespace that Belay uses for the run in a cluster. The default is belay.
	// +optional
	ServiceAccountName AccountName `json:"serviceAccountName,omitempty"`
	// Local describes the environment of phases that run as local processes.
	// +optional
	Local *Caller `json:"local,omitempty"`
	// History makes the ActionSet a record of a run under another operator. Belay never runs its actions.
	// +optional
	History *History `json:"history,omitempty"`
}

// Caller describes the environment in which local processes run.
type Caller struct {
	// +optional
	WorkingDir string `json:"workingDir,omitempty"`
	// Env holds PATH and other variables that are not secret.
	// +optional
	Env map[string]string `json:"env,omitempty"`
	// EnvSecret names a Secret whose keys become variables.
	// +optional
	EnvSecret string `json:"envSecret,omitempty"`
	// IgnoreImages runs a phase as a local process even if the phase names an image.
	// +optional
	IgnoreImages bool `json:"ignoreImages,omitempty"`
}

// Purpose says why a backup was taken.
//
// +kubebuilder:validation:Enum=manual;scheduled;pre-upgrade;failed-state
type Purpose string

const (
	// PurposeManual is a backup that a person asked for.
	PurposeManual Purpose = "manual"
	// PurposeScheduled is a backup that a Schedule started.
	PurposeScheduled Purpose = "scheduled"
	// PurposePreUpgrade is a backup that was taken before an upgrade, so that the upgrade can be rolled back.
	PurposePreUpgrade Purpose = "pre-upgrade"
	// PurposeFailedState is a backup of the data that a restore replaces, or that a failed upgrade has left.
	PurposeFailedState Purpose = "failed-state"
)

// Action is one call of a Blueprint's action.
//
// +kubebuilder:validation:XValidation:rule="!has(self.restore) || has(self.repository)",message="restore needs a repository"
// +kubebuilder:validation:XValidation:rule="!has(self.purpose) || has(self.repository)",message="purpose needs a repository"
// +kubebuilder:validation:XValidation:rule="!(has(self.drill) && self.drill && (has(self.restore) || has(self.purpose)))",message="a drill has neither restore nor purpose"
type Action struct {
	// Name is the action's key in the Blueprint.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Blueprint names a Blueprint in this namespace or, if there is none of that name, a built-in Blueprint.
	// +kubebuilder:validation:MinLength=1
	Blueprint string `json:"blueprint"`
	// Stage orders the actions if the execution is Staged. Lower stages run first.
	// +optional
	Stage int32 `json:"stage,omitempty"`
	// InlineBlueprint holds a Blueprint's actions, which are used instead of the named Blueprint's.
	// +optional
	InlineBlueprint *apiextensionsv1.JSON `json:"inlineBlueprint,omitempty"`
	// Object is what the action works on.
	// +optional
	Object *ObjectReference `json:"object,omitempty"`
	// Repository names a Repository of this namespace.
	// +optional
	Repository string `json:"repository,omitempty"`
	// CopyFrom names the Repository of this namespace from which the action copies backups into repository.
	// +optional
	CopyFrom string `json:"copyFrom,omitempty"`
	// Profile names the Profile that templates see, and that Kanister's functions store to.
	// +optional
	Profile *ObjectReference `json:"profile,omitempty"`
	// +optional
	Options map[string]string `json:"options,omitempty"`
	// Artifacts are the input artifacts.
	// +optional
	Artifacts map[string]Artifact `json:"artifacts,omitempty"`
	// +optional
	ConfigMaps map[string]ObjectReference `json:"configMaps,omitempty"`
	// +optional
	Secrets map[string]ObjectReference `json:"secrets,omitempty"`
	// Purpose declares that the action is a backup. The action then fails if it stores nothing.
	// +optional
	Purpose Purpose `json:"purpose,omitempty"`
	// ReadBack reads all the data that the action has stored before the backup is recorded as good.
	// +optional
	ReadBack bool `json:"readBack,omitempty"`
	// Drill declares that the action reads a backup and does not touch its object. The object then need not exist.
	// +optional
	Drill bool `json:"drill,omitempty"`
	// Backup is the id of the backup that the action reads. The default is the object's latest good backup.
	// +optional
	Backup string `json:"backup,omitempty"`
	// Restore declares that the action is a restore. An action named restore is a restore even without this field.
	// +optional
	Restore *RestoreOptions `json:"restore,omitempty"`
	// PodOverride is a strategic merge patch for the spec of each worker pod. It takes precedence over a phase's podOverride.
	// +optional
	PodOverride *apiextensionsv1.JSON `json:"podOverride,omitempty"`
	// PodLabels are set on each worker pod. A phase's podLabels take precedence.
	// +optional
	PodLabels map[string]string `json:"podLabels,omitempty"`
	// PodAnnotations are set on each worker pod. A phase's podAnnotations take precedence.
	// +optional
	PodAnnotations map[string]string `json:"podAnnotations,omitempty"`
}

// Source names what the action backs up or restores.
func (a *Action) Source() string {
	if a.Object == nil {
		return "blueprint/" + a.Blueprint
	}
	return a.Object.String()
}

// Reads reports whether the action reads a backup from its repository.
func (a *Action) Reads() bool { return a.Restores() || a.Drill && a.Repository != "" }

// Restores reports whether the action writes a backup from its repository to its target.
func (a *Action) Restores() bool {
	return a.Repository != "" && (a.Restore != nil || a.Name == "restore")
}

// ActionSetList is a list of ActionSets.
//
// +kubebuilder:object:root=true
type ActionSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []ActionSet `json:"items"`
}
