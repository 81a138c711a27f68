// Package v1alpha1 holds the kinds of the API group belay.dev.
//
// +kubebuilder:object:generate=true
// +groupName=belay.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of these kinds.
var GroupVersion = schema.GroupVersion{Group: "belay.dev", Version: "v1alpha1"}

// AddToScheme registers these kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Blueprint{}, &BlueprintList{}, &ActionSet{}, &ActionSetList{}, &Repository{}, &RepositoryList{}, &Profile{}, &ProfileList{},
		&Schedule{}, &ScheduleList{}, &Module{}, &ModuleList{}, &ModuleTemplate{}, &ModuleTemplateList{}, &Stack{}, &StackList{},
		&Server{}, &ServerList{}, &Digest{}, &DigestList{}, &Restore{}, &RestoreList{}, &BackupPolicy{}, &BackupPolicyList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// Annotations, labels and the finalizer.
const (
	// AnnotationOperation asks for OperationInterrupt or OperationRelease.
	AnnotationOperation = "belay.dev/operation"
	// OperationInterrupt stops work, whether it has been picked up or not.
	OperationInterrupt = "interrupt"
	// OperationRelease releases the lock that a failed restore keeps on its target.
	OperationRelease = "release"
	// AnnotationRetryOf holds the UID of the first ActionSet in a series of retries.
	AnnotationRetryOf = "belay.dev/retry-of"
	// AnnotationReadyTime is set by `belay drill --start` on its ActionSet, and becomes the ReadyTime of the drill's results.
	AnnotationReadyTime = "belay.dev/ready-time"
	// AnnotationOpened is set by the standalone CLI, and says which repository it has opened for an ActionSet, and when. It is not for programs.
	AnnotationOpened = "belay.dev/opened"
	// AnnotationCreate is set by `belay repository create`. One worker then both looks at the location and initialises it. It is not for programs.
	AnnotationCreate = "belay.dev/create"
	// AnnotationRefresh makes Belay list a repository again, when it is set to a new value on the Repository.
	// With the form TOKEN/ID, Belay also fetches the record of the backup ID.
	AnnotationRefresh = "belay.dev/refresh"
	// AnnotationBlueprint picks a workload's Blueprint in the backup of its namespace.
	AnnotationBlueprint = "belay.dev/blueprint"
	// AnnotationOptionPrefix, followed by a name, gives that Blueprint an option.
	AnnotationOptionPrefix = "belay.dev/option."
	// AnnotationStopped is on a workload that a restore has stopped, and holds its replica count.
	AnnotationStopped = "belay.dev/stopped"
	// AnnotationRecovering is on a workload that a Module has stopped in order to restore its data, and holds its replica count.
	AnnotationRecovering = "belay.dev/recovering"
	// AnnotationRestoring is on an object that the restore of a namespace has created, and has not finished with.
	AnnotationRestoring = "belay.dev/restoring"
	// AnnotationRollback asks a Module for a rollback, and holds a RollbackRequest. It is removed once the request is in status.
	AnnotationRollback = "belay.dev/rollback"
	// AnnotationRetry retries a Module, a Server or a Restore with a fresh time budget, when it is set to a new value.
	// With the form TOKEN/NAME, a Restore gives that name to the ActionSet of the retry.
	AnnotationRetry = "belay.dev/retry"
	// AnnotationPolicy holds the Policy of one of a Module's objects.
	AnnotationPolicy = "belay.dev/policy"
	// AnnotationModule holds NAMESPACE/NAME of the Module that an object belongs to, unless Helm's own metadata records the owner.
	AnnotationModule = "belay.dev/module"
	// AnnotationVersion holds, on a Stack's Module, the version of its template.
	AnnotationVersion = "belay.dev/version"
	// AnnotationCreator holds the id of the phase that created an object. On a Server's Secret it holds server/NAME.
	AnnotationCreator = "belay.dev/created-by"
	// LabelModule names, on an ActionSet, the Module that started it.
	LabelModule = "belay.dev/module"
	// LabelRestore names a Restore, on its ActionSets and on the rights that were lent to its ServiceAccount.
	LabelRestore = "belay.dev/restore"
	// LabelLent marks a copy of another namespace's Repository, which is deleted when its Restore has succeeded.
	LabelLent = "belay.dev/lent"
	// LabelSkipVelero keeps Velero from backing up a Secret with the passwords or keys of a policy or of a worker.
	LabelSkipVelero = "velero.io/exclude-from-backup"
	// LabelStack names, on a Module, the Stack that manages it.
	LabelStack = "belay.dev/stack"
	// LabelWorker holds, on a worker's pod, Secret and ConfigMap, the UID of the object that it works for.
	LabelWorker = "belay.dev/worker-of"
	// LabelSchedule names, on an ActionSet, the Schedule that started it.
	LabelSchedule = "belay.dev/schedule"
	// LabelMaintenance says what an ActionSet of maintenance does: prune, check, forget, copy, delete, identify or drill.
	LabelMaintenance = "belay.dev/maintenance"
	// LabelDeletes holds, on the ActionSet that deletes an expired run's data, the UID of that run.
	LabelDeletes = "belay.dev/deletes"
	// LabelAttempt numbers the ActionSets that try to delete one expired run's data, from 1.
	LabelAttempt = "belay.dev/attempt"
	// LabelScope is ScopeGlobal or ScopeSchedule on a prune or check that no person started.
	LabelScope = "belay.dev/scope"
	// ScopeGlobal marks the prune or check that runs once for each repository.
	ScopeGlobal = "global"
	// ScopeSchedule marks a Schedule's own prune or check.
	ScopeSchedule = "schedule"
	// LabelRepositoryID holds the first 32 digits of a repository's id.
	// It is on the runs that the operator starts for that repository as a whole.
	LabelRepositoryID = "belay.dev/repository-id"
	// LabelImplicit marks a Repository that the CLI made for a URL.
	LabelImplicit = "belay.dev/implicit"
	// LabelDeleteWithOwner marks a Secret that is deleted along with the one object that uses it.
	LabelDeleteWithOwner = "belay.dev/delete-with-owner"
	// Finalizer keeps an object until its workers are gone.
	Finalizer = "belay.dev/cleanup"
)

// Condition types.
const (
	// ConditionReady is the summary condition of every kind but an ActionSet and a Restore.
	ConditionReady = "Ready"
	// ConditionSucceeded is the summary condition of an ActionSet and of a Restore.
	ConditionSucceeded = "Succeeded"
	// ConditionReconciling is true while work goes on.
	ConditionReconciling = "Reconciling"
	// ConditionOverdue is true while the last success of a Schedule is too old.
	ConditionOverdue = "Overdue"
	// ConditionServed is false on a standalone Schedule while no `belay serve` runs, so that none of its runs can start. Otherwise it is absent.
	ConditionServed = "Served"
	// ConditionDamaged turns true when a run finds damage in a repository, and stays true until a check of all the data passes.
	ConditionDamaged = "Damaged"
	// ConditionMaintained is false while the forgetting, pruning or checking for a Repository or Schedule fails or is blocked.
	ConditionMaintained = "Maintained"
	// ConditionRecoverable is true while a continuous Schedule can recover its server to a moment within the last minute.
	ConditionRecoverable = "Recoverable"
	// ConditionSourceShrank is true while a Schedule keeps a backup because its source has lost data since.
	ConditionSourceShrank = "SourceShrank"
	// ConditionDrifted is true while a Module's objects differ from what it applied.
	ConditionDrifted = "Drifted"
	// ConditionRecovered is on a Module from the start of a rollback until its next upgrade. It is false if the rollback failed.
	ConditionRecovered = "Recovered"
	// ConditionDrilled says whether a Schedule's last drill passed.
	ConditionDrilled = "Drilled"
	// ConditionNotified says whether the last call of a Schedule's webhook succeeded.
	ConditionNotified = "Notified"
	// ConditionHeldBack is true while a Stack cannot give an installed module the version that it asks for.
	ConditionHeldBack = "HeldBack"
	// ConditionHoldsTarget is true on a Restore whose target may be half written, and on such an ActionSet while its deletion waits.
	ConditionHoldsTarget = "HoldsTarget"
	// ConditionStalled is true after a failure.
	ConditionStalled = "Stalled"
)
