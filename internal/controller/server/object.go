package server

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cloud/openstack"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// objectFacts are the facts that follow from the Server object alone.
type objectFacts struct {
	now    time.Time
	object *v1alpha1.Server
	spec   *v1alpha1.ServerSpec
	status *v1alpha1.ServerStatus
	op     *v1alpha1.ServerOperation
	owner  openstack.Owner
	// specDigest covers the fields of the spec whose change calls for a new operation.
	specDigest string
}

func newObjectFacts(object *v1alpha1.Server, now time.Time, installation string) *objectFacts {
	status := &object.Status
	return &objectFacts{
		now: now, object: object, spec: &object.Spec, status: status, op: status.Operation, specDigest: digestSpec(object),
		owner: openstack.Owner{Installation: cmp.Or(status.Installation, installation), Object: cmp.Or(status.Owner, string(object.UID))},
	}
}

// digestSpec hashes the spec, without the fields that do not affect the next operation.
func digestSpec(object *v1alpha1.Server) string {
	spec := object.Spec
	spec.PollInterval, spec.Recreate, spec.Suspend = "", false, false
	if object.DeletionTimestamp.IsZero() {
		spec.DeleteTimeout, spec.DeletionPolicy = "", ""
	}
	data, _ := json.Marshal(spec)
	return fmt.Sprintf("%.12x", sha256.Sum256(data))
}

func (f *objectFacts) name() string { return f.object.Namespace + "/" + f.object.Name }

func (f *objectFacts) deleting() bool { return !f.object.DeletionTimestamp.IsZero() }

func (f *objectFacts) running() bool { return f.op != nil && f.op.State == v1alpha1.StateRunning }

func (f *objectFacts) failed() bool { return f.op != nil && f.op.State == v1alpha1.StateFailed }

// removing reports whether the running operation deletes the server, either because the object is deleted or because the build failed.
func (f *objectFacts) removing() bool { return f.running() && (f.op.Delete || f.op.Error != nil) }

func (f *objectFacts) provisioning() bool { return f.running() && !f.removing() }

// configuring reports whether provisioning has a server. For the rules after PollServer, that server is also built.
func (f *objectFacts) configuring() bool { return f.provisioning() && f.hasServer() }

// preparing reports whether provisioning has no server yet.
func (f *objectFacts) preparing() bool { return f.provisioning() && !f.hasServer() }

func (f *objectFacts) hasServer() bool { return f.status.ID != "" }

func (f *objectFacts) gone() bool { return f.status.GoneTime != nil }

// inDoubt reports whether a create request may have made a server that has not been seen yet.
func (f *objectFacts) inDoubt() bool { return f.status.DoubtUntil != nil }

// neverAttempted reports whether no request can have created anything in the cloud.
func (f *objectFacts) neverAttempted() bool { return f.status.Attempts == 0 }

// idle reports whether no operation runs and nothing in the cloud needs observing.
func (f *objectFacts) idle() bool { return !f.running() && f.neverAttempted() }

func (f *objectFacts) suspended() bool { return f.spec.Suspend && !f.deleting() }

func (f *objectFacts) interrupted() bool {
	return f.object.Annotations[v1alpha1.AnnotationOperation] == v1alpha1.OperationInterrupt
}

func (f *objectFacts) mustStop() bool { return f.running() && f.interrupted() }

func (f *objectFacts) expired() bool {
	return f.running() && budget.Budget{Deadline: f.op.Deadline.Time}.Expired(f.now)
}

func (f *objectFacts) canRemoveFinalizer() bool {
	deleted := f.op != nil && f.op.Delete && f.op.State == v1alpha1.StateComplete
	return f.deleting() && (f.spec.DeletionPolicy == v1alpha1.DeletionOrphan || f.neverAttempted() || deleted)
}

func (f *objectFacts) due(at time.Time) bool { return !f.now.Before(at) }

// wait asks for a reconcile at the given time, or sooner if the deadline comes first or the credentials need reading again. A reply
// triggers a reconcile by itself.
func (f *objectFacts) wait(until time.Time) (rules.Outcome, error) {
	until = earliest(until, f.now.Add(credentialsMaxAge))
	if f.running() {
		until = earliest(until, f.op.Deadline.Time)
	}
	return rules.Wait("", "", until)
}

// secretGrace is how long an operation waits for a missing Secret, which may be applied along with its Server.
const secretGrace = 15 * time.Second

// refuse fails a running operation. A settled Server only shows the cause, and checks again later.
func (f *objectFacts) refuse(cause error) (rules.Outcome, error) {
	switch {
	case !f.running():
		return f.wait(never)
	case errs.Is(cause, errs.NotFound) && f.now.Before(f.op.StartTime.Add(secretGrace)):
		return f.wait(f.now.Add(time.Second))
	}
	return f.fail(cause)
}

// fail ends the operation as failed. If the operation was removing a server that failed to build, that earlier error comes first.
func (f *objectFacts) fail(err error) (rules.Outcome, error) {
	failure := loop.Failure(err)
	if earlier := f.op.Error; earlier != nil {
		failure.Reason = earlier.Reason
		failure.Message = earlier.Message + ". It is not removed yet: " + failure.Message
	}
	f.op.Error = failure
	return f.end(v1alpha1.StateFailed)
}

func (f *objectFacts) end(state v1alpha1.State) (rules.Outcome, error) {
	f.op.State, f.op.EndTime = state, metatime.Micro(f.now)
	return rules.Acted()
}
