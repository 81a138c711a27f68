// Package plan says what the actions of an ActionSet mean for the data: what they need before they start, which steps they have,
// what they lock, which backup they read and what they record. The ActionSet controller only runs the steps in order.
// Nothing here writes to the API server.
package plan

import (
	"crypto/sha256"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/registry"
)

// Run is an ActionSet at one moment.
type Run struct {
	Set *v1alpha1.ActionSet
	Now time.Time
	// API acts for the set: in a cluster, as its ServiceAccount.
	API client.Client
	// Cluster is false in standalone mode.
	Cluster bool
	// NamespaceEnding means that the set's namespace is being deleted. It is read only for a deleted set that holds its target.
	NamespaceEnding bool
}

// Action is one action of a Run: how it was called and how far it is.
type Action struct {
	*Run
	*v1alpha1.ActionStatus
	Spec  *v1alpha1.Action
	Index int
}

// Actions returns the actions that status lists.
func (r *Run) Actions() []Action {
	actions := make([]Action, len(r.Set.Status.Actions))
	for i := range actions {
		actions[i] = Action{Run: r, ActionStatus: &r.Set.Status.Actions[i], Spec: r.Set.Call(i), Index: i}
	}
	return actions
}

// QueuedAt returns when the controller first saw the set.
func (r *Run) QueuedAt() time.Time {
	if r.Set.Status.QueuedTime == nil {
		return r.Now
	}
	return r.Set.Status.QueuedTime.Time
}

// BackupID is fixed by the ActionSet, so that every attempt and restart marks its snapshots alike.
func (a Action) BackupID() string {
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%s/%d", a.Set.UID, a.Index)))
}

// host is what restic knows as the host of the action's snapshots.
func (a Action) host(machine string) string {
	if !a.Cluster {
		return machine
	}
	return a.Spec.Object.NamespaceOr(a.Set.Namespace)
}

// These many rationed actions of a set run at once. A restore gets more, since an application is waiting for it.
const (
	MaxRationed        = 4
	maxRationedRestore = 10
)

// Rationed reports whether the action is a member of a namespace's backup, a drill or part of a stage, of which a set may have very many.
func (a Action) Rationed() bool {
	return a.Member != nil || a.Spec.Drill || a.Set.Spec.Execution == v1alpha1.ExecutionStaged
}

// Ration returns how many actions like this one may run at once.
func (a Action) Ration() int {
	if a.Spec.Restores() {
		return maxRationedRestore
	}
	return MaxRationed
}

// Guard returns the Guard that one of the action's functions declares, or nil.
func (a Action) Guard() function.Guard {
	for _, step := range a.Steps() {
		if guard := registry.Get(step.Func).Guard; guard != nil {
			return guard
		}
	}
	return nil
}

// GuardState returns what the action's Guard needs, which is nothing if the action has none.
func (a Action) GuardState() function.GuardState {
	if guard := a.Guard(); guard != nil {
		return guard.State(a.ActionStatus)
	}
	return function.GuardState{}
}

// Condense drops the fields of a finished action that no reader of the operator's cache uses.
func (a Action) Condense() {
	a.Progress = v1alpha1.Progress{}
	a.Claims = nil
	a.VolumeRestore = nil
	a.RepositoryURL = ""
	a.Target = ""
	for _, step := range a.Steps() {
		if !a.Spec.Drill {
			step.StartTime = nil
		}
		*step.PhaseStatus = v1alpha1.PhaseStatus{
			Name: step.Name, State: step.State, StartTime: step.StartTime, EndTime: step.EndTime, Output: step.Output,
			Progress: v1alpha1.Progress{ExtraStats: step.Progress.ExtraStats},
		}
	}
}
