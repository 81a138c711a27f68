// Package worker is what controllers know of the things that run jobs. A worker
// outlives the operator, and its name is fixed by its step, so a restart finds it again.
package worker

import (
	"context"
	"fmt"
	"io"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/kube/account"
)

// Owner is the object that a worker works for.
type Owner struct {
	Kind, Namespace, Name, UID string
	// Account is the ServiceAccount as which its workers are run in a cluster.
	Account string
}

// ServiceAccount returns the ServiceAccount that acts for the owner.
func (o Owner) ServiceAccount() account.Account {
	return account.Account{Namespace: o.Namespace, Name: o.Account}
}

// OwnerOf describes an object of the kind.
func OwnerOf(kind string, object metav1.Object, account v1alpha1.AccountName) Owner {
	return Owner{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), UID: string(object.GetUID()), Account: account.OrDefault()}
}

// ID names one worker.
type ID struct {
	Owner Owner
	Step  string
}

// StepID names the worker for one attempt at a step of an ActionSet.
func StepID(set *v1alpha1.ActionSet, action int, step v1alpha1.Step, attempt int32) ID {
	return ID{Owner: OwnerOf("ActionSet", set, set.Spec.ServiceAccountName), Step: fmt.Sprintf("%d-%s-%d-%d", action, step.Role, step.Index, attempt)}
}

// State is where a worker stands.
type State int

const (
	// Absent means that the job has not begun, so starting it is safe.
	Absent State = iota
	// Running means that the agent is alive.
	Running
	// Finished means that the agent wrote the job's result.
	Finished
	// Lost means that the agent died first. What it started may live on until Kill.
	Lost
)

// Observation is a worker as last seen.
type Observation struct {
	State    State
	Progress progress.Sample
	// Result is set when the worker is Finished or Lost.
	Result protocol.Result
	// StoppedAt is when Stop was first called, if it was.
	StoppedAt time.Time
	// Waiting says what keeps a Running worker from starting.
	Waiting *errs.Error
	// Overwriting means that the job has begun to change live data.
	Overwriting bool
}

// Ended reports whether there is a result.
func (o Observation) Ended() bool { return o.State == Finished || o.State == Lost }

// Runner runs jobs. Every method may be repeated safely.
type Runner interface {
	// Start runs the job, unless the worker has been started before.
	Start(context.Context, ID, Spec) error
	// Observe reads the worker's state, and writes nothing. A running worker is followed from then on, so that its end is announced.
	Observe(context.Context, ID) (Observation, error)
	// Collect does what is left to do for a worker that has ended, such as storing its listing or deleting its pod.
	Collect(context.Context, ID) error
	// Stop asks the worker to end, which it reports as Interrupted.
	Stop(context.Context, ID) error
	// Kill ends the worker and all that it started, before it returns.
	Kill(context.Context, ID) error
	// Logs writes the log from offset on, and returns the offset to go on from.
	Logs(ctx context.Context, id ID, out io.Writer, offset int64) (int64, error)
	// Remove kills the owner's workers and deletes every trace of them.
	Remove(context.Context, Owner) error
	// OnExit registers a callback for owners of the kind. It is called when an observed worker ends, and when the cause of its waiting
	// changes.
	OnExit(kind string, notify func(Owner))
}
