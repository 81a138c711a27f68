// Package function holds what a phase can call, one function to a file.
package function

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/profile"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cloud/rds"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

// Default weights in progress.
const (
	lightWeight = 1
	heavyWeight = 10
	// dividedWeight is fine enough to share among claims.
	dividedWeight = 100
)

// Args are a phase's rendered arguments, as JSON decodes them.
type Args map[string]any

// Home is where a function can run.
type Home int

// The homes.
const (
	Anywhere Home = iota
	Cluster
	Standalone
)

// Function is one kind of phase. It either gives a worker a job, or has Steer, which may give several a turn.
type Function struct {
	Name               string
	Required, Optional []string
	Weight             int32
	Home               Home
	// Stores and Restores say what it does with the action's repository.
	Stores, Restores bool
	// Drills means that it reads all of a drill's backup itself.
	Drills bool
	// Maintains is its operation, if it works on that repository as a whole.
	Maintains protocol.Operation
	// Announces means that it says itself when it begins to change live data, if it ever does.
	Announces bool
	// Surveys means that it works from what the step belay-verify finds.
	Surveys bool
	// NeedsProfile refuses a call with none. ReadsWorkload fills in Call.Pods and Call.Claims.
	NeedsProfile, ReadsWorkload bool
	// Verbatim names keys, at any depth of the arguments, whose text the function renders itself.
	Verbatim []string

	// Prepare fills in a job that already has the action's folder, environment and repository. It is pure.
	Prepare func(Args, *worker.Spec) error
	// Brief then adds what depends on the call or, for a steered function, on its turn.
	Brief func(context.Context, Call, *worker.Spec) error
	// Equip, in a cluster, adds what depends on that.
	Equip func(context.Context, Call, *worker.Spec) error
	// Divide, when the phase is due, replaces it by one for each share.
	Divide func(context.Context, Call) ([]volume.Share, error)
	// Steer looks at the cluster and says what comes next. It writes nothing itself.
	Steer func(context.Context, Call) (rules.Move, error)
	// Undo steers the removal of what a phase that has taken notes leaves when it fails, expires
	// or is interrupted. It has a cleanupTimeout of its own, and no workers.
	Undo func(context.Context, Call) (rules.Move, error)
}

// Call is a phase with its surroundings.
type Call struct {
	Args Args
	// API is that of the set's service account.
	API    client.Client
	Set    *v1alpha1.ActionSet
	Action *v1alpha1.Action
	Status *v1alpha1.ActionStatus
	Phase  *v1alpha1.PhaseStatus

	Now time.Time
	// ID is 12 hexadecimal digits that are this phase's alone, through restarts and retries.
	ID, Installation string
	Cluster, Ambient bool

	// Profile is nil if the action has none.
	Profile *profile.Profile
	// Secrets are the phase's objects, over the action's.
	Secrets map[string]corev1.Secret
	// Pods and their Claims, with the mount paths, are those of the target before the first phase.
	Pods   []string
	Claims map[string]map[string]string
	// RDS has the requests that are out, and holds nothing that another look could not tell again.
	RDS *rds.Sessions
	// Render is for text that Verbatim has left as it was.
	Render func(string) (string, error)
}

// Namespace is that of the action's target.
func (c Call) Namespace() string { return c.Action.Object.NamespaceOr(c.Set.Namespace) }

var functions = byName(
	task, kubeTask, kubeExec, kubeExecAll, scaleWorkload, backupFiles, restoreFiles, drillFiles, backupObjects, restoreObjects,
	multiContainerRun, prepareData, locationDelete,
	backupVolumes, stopWorkloads, restoreVolumes, startWorkloads, resumeWorkloads,
	forgetBackups, pruneRepository, verifyRepository, identifyRepository, readBackup,

	// Kubernetes objects.
	kubeOps, waitV1, waitV2,
	createCSISnapshot, createCSISnapshotStatic, restoreCSISnapshot, deleteCSISnapshot, deleteCSISnapshotContent,

	// Kanister's restic repositories.
	backupData, backupDataAll, copyVolumeData, restoreData, restoreDataAll, deleteData, deleteDataAll, backupDataStats, checkRepository,

	// RDS.
	createRDSSnapshot, deleteRDSSnapshot, exportRDSSnapshot, restoreRDSSnapshot,
)

func byName(all ...Function) map[string]Function {
	named := map[string]Function{}
	for _, function := range all {
		named[function.Name] = function
	}
	return named
}

// Lookup finds a function by its exact name.
func Lookup(name string) (Function, error) {
	function, found := functions[name]
	if !found {
		return Function{}, fmt.Errorf("unknown function %q; %s", name, errs.Suggest(name, slices.Collect(maps.Keys(functions))))
	}
	return function, nil
}

// All lists the functions by name.
func All() []Function {
	return slices.SortedFunc(maps.Values(functions), func(a, b Function) int { return cmp.Compare(a.Name, b.Name) })
}
