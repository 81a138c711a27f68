// Package function defines what a phase can call. Each function is of one of two kinds, a Job or a Driver; see kind.go.
// The packages below this one hold the functions by family, and registry lists them all.
package function

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function/kanister/profile"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/cloud/rds"
	"belay.dev/belay/internal/worker"
)

// Default weights in progress.
const (
	LightWeight = 1
	HeavyWeight = 10
	// DividedWeight is fine enough to share among PVCs.
	DividedWeight = 100
)

// Args are a phase's rendered arguments, as JSON decodes them.
type Args map[string]any

// Mode says where a function can run.
type Mode int

// The modes.
const (
	Anywhere Mode = iota
	Cluster
	Standalone
)

// Lock is how a function locks the action's repository. An action takes the strongest Lock of its phases, from pickup to its end.
type Lock int

// The locks, weakest first.
const (
	// SharedLock lets other backups and restores use the repository meanwhile.
	SharedLock Lock = iota
	// PreemptibleLock is exclusive, but the action is interrupted when a restore waits for the repository.
	PreemptibleLock
	// ExclusiveLock keeps every other ActionSet out of the repository.
	ExclusiveLock
)

// Function is what a phase names in its field func. Its Kind does the work, and its other fields declare what it needs.
type Function struct {
	Name string
	// Required and Optional name its arguments.
	Required, Optional []string
	// Weight is a phase's default share of progress.
	Weight int32
	Mode   Mode
	Lock   Lock
	// Stores and Restores say whether it writes a backup to the action's repository, or restores one from there.
	Stores, Restores bool
	// Drills means that in a drill, which is a test restore, the function reads the whole backup. So no earlier phase has to.
	Drills bool
	// Maintains is its operation, if it works on the action's repository as a whole.
	Maintains protocol.Operation
	// ReportsFirstWrite means that it reports when it begins to change live data, if it ever does.
	// In a restore, any other function counts as changing live data from its start.
	ReportsFirstWrite bool
	// Internal means that no Blueprint can name it. Only a Share can.
	Internal bool
	// NeedsProfile means that a call without a Profile is refused.
	NeedsProfile bool
	// ReadsWorkload means that it needs Call.Pods and Call.PVCMounts.
	ReadsWorkload bool
	// Verbatim names keys, at any depth of the arguments, whose text the function renders itself.
	Verbatim []string

	// Divide, if set, is called when the phase is due, and replaces the phase by one for each share, such as each PVC.
	// Each of those phases has its own Call.ID and its own stored state.
	Divide func(context.Context, Call) ([]Share, error)
	// Guard, if set, watches over the whole action.
	Guard Guard

	Kind Kind
}

// Share is one item of a phase that works on several.
type Share struct {
	v1alpha1.Item
	// Size sets its part of the phase's weight. Skip leaves it out, in plain sight.
	Size int64
	Skip bool
	// Func, if set, names an Internal function that does this share with the phase's arguments.
	Func string
	// Label, if set, is what Name returns.
	Label string
	// Warnings go into the status of the share's phase.
	Warnings []string
}

// Name is what sets the share's phase apart from the others.
func (s Share) Name() string {
	switch {
	case s.Label != "":
		return s.Label
	case len(s.PVCs) > 1:
		return fmt.Sprintf("%s-and-%d-more", s.Claim, len(s.PVCs)-1)
	case s.Claim == "":
		return "command"
	case s.Check:
		return "check-" + s.Claim
	}
	return s.Claim
}

// Guard watches over what several phases of an action share, such as the workloads that a restore has stopped.
// It keeps its state in the action's status, and the controller consults it during and between the phases.
type Guard interface {
	// Prepare completes the job of the step belay-verify.
	Prepare(context.Context, Call, *protocol.Job) error
	// Begin is given the list of the backup's parts, which the step belay-verify makes for an action that has a Guard.
	Begin(*v1alpha1.ActionStatus, *protocol.Survey)
	State(*v1alpha1.ActionStatus) GuardState
	// Check returns an error if the action must not go on. It writes nothing.
	Check(context.Context, Call) error
	// Abort stores why the action must not go on.
	Abort(*v1alpha1.ActionStatus, *v1alpha1.Failure)
}

// GuardState is what a Guard needs of the controller at the moment.
type GuardState struct {
	// Watching asks for Check to be called again and again while a phase runs.
	Watching bool
	// Locks names the PVCs that have to be locked before the action goes on.
	Locks []string
	// Aborted is what Abort has stored. It ends the running phase.
	Aborted *v1alpha1.Failure
}

// RepositoryStates is what the installation knows of its repositories.
type RepositoryStates interface {
	// CompleteJob adds what a job needs to know in order to maintain the action's repository.
	CompleteJob(ctx context.Context, namespace string, action *v1alpha1.ActionStatus, job *protocol.Job) error
	// RecordFindings stores what a finished ActionSet has found out. It has to run before the set's locks are released.
	RecordFindings(context.Context, *v1alpha1.ActionSet) error
}

// Clients outlast a reconcile. They hold requests that are in flight, and nothing that a restart could lose for good.
type Clients struct {
	RDS          *rds.Sessions
	Repositories RepositoryStates
	// Operator is for what a namespace's ServiceAccount may not touch: the classes of storage, nodes and PersistentVolumes.
	Operator client.Client
}

// NewClients makes the Clients that all calls in one operator share.
func NewClients(repositories RepositoryStates, operator client.Client) Clients {
	return Clients{RDS: &rds.Sessions{}, Repositories: repositories, Operator: operator}
}

// Call is all that a function is told about the phase that calls it.
type Call struct {
	Args Args
	// API acts as the set's ServiceAccount.
	API    client.Client
	Set    *v1alpha1.ActionSet
	Action *v1alpha1.Action
	Status *v1alpha1.ActionStatus
	Phase  *v1alpha1.PhaseStatus

	Now time.Time
	// ID is 12 hexadecimal digits that are this phase's alone, through restarts and retries.
	ID string
	// Installation is the UUID of this installation of Belay.
	Installation string
	// Cluster is false in standalone mode.
	Cluster bool
	// Ambient allows the machine's cloud identity for a Profile that has no keys.
	Ambient bool

	// Profile is nil if the action has none.
	Profile *profile.Profile
	// Secrets are those that the action names, and those in the phase's field objects. For equal names, the phase's win.
	Secrets map[string]corev1.Secret
	// Pods are the target's pods before the first phase. PVCMounts gives their mount paths, by pod and PVC.
	Pods      []string
	PVCMounts map[string]map[string]string
	Clients
	// Render is for text that Verbatim has left as it was.
	Render func(string) (string, error)
	// BuildBuiltin fills in a job as the first phase of a built-in Blueprint would. Of the action it reads Name, Blueprint, Object and Options.
	BuildBuiltin func(context.Context, v1alpha1.Action, *worker.Spec) error
}

// Namespace returns the namespace of the action's target.
func (c Call) Namespace() string { return c.Action.Object.NamespaceOr(c.Set.Namespace) }
