package server

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cloud/openstack"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// runningStatuses are the Nova statuses in which a guest runs, or soon will again.
var runningStatuses = []string{
	openstack.StatusActive, openstack.StatusUnknown,
	"MIGRATING", "PASSWORD", "REBOOT", "HARD_REBOOT", "REBUILD", "RESIZE", "VERIFY_RESIZE", "REVERT_RESIZE",
}

// deriveStatus computes the status from the facts, after the rule has run.
func deriveStatus(f *facts, before *v1alpha1.ServerStatus, outcome rules.Outcome) {
	s := f.status
	if f.op == nil {
		if f.suspended() {
			s.State = v1alpha1.ServerProvisioning
			loop.Summarize(&s.CommonStatus, f.object.Generation, f.now, metav1.Condition{
				Type: v1alpha1.ConditionReady, Status: metav1.ConditionUnknown,
				Reason: "Suspended", Message: "it is suspended, and has not been provisioned",
			})
		}
		return
	}
	f.observeServer()
	f.observeAddress()
	if f.running() && f.credentialsErr == nil {
		f.op.Credentials = f.credentialsVersion
	}
	s.Exports = nil
	for _, name := range v1alpha1.ServerExports {
		if value := f.export(name); value != "" && f.hasServer() {
			raw, _ := json.Marshal(value)
			s.Exports = append(s.Exports, v1alpha1.ExportedValue{Name: name, Value: &apiextensionsv1.JSON{Raw: raw}})
		}
	}
	f.trackProgress()
	var summary metav1.Condition
	s.State, summary = f.summary()
	loop.Summarize(&s.CommonStatus, f.object.Generation, f.now, summary)
	if s.State == v1alpha1.ServerGone || s.State == v1alpha1.ServerStopped {
		meta.RemoveStatusCondition(&s.Conditions, v1alpha1.ConditionStalled) // neither is a failure
	}
	if !equality.Semantic.DeepEqual(before, s) {
		s.LastRule = outcome.Rule
	}
	if remotes := f.remotes(); !equality.Semantic.DeepEqual(before, s) || f.worthWriting(remotes) {
		s.Remotes = remotes
	}
}

func (f *objectFacts) export(name string) string {
	fixed := append(slices.Clip(f.status.FixedIPs), "")[0]
	return map[string]string{
		"address":    cmp.Or(f.status.FloatingIP, fixed),
		"fixedIP":    fixed,
		"floatingIP": f.status.FloatingIP,
		"id":         f.status.ID,
	}[name]
}

func (f *facts) observeServer() {
	s := f.status
	if f.server == nil || f.server.ID != s.ID {
		return
	}
	s.CloudStatus, s.CloudFault = f.server.Status, ""
	if s.CloudStatus == openstack.StatusError {
		s.CloudFault = strings.TrimRight(loop.Failure(errs.New("", "%s", f.server.Fault)).Message, ". ")
	}
	if f.server.Marks.Owner == f.owner {
		s.Attempt = f.server.Marks.Attempt
	}
	// Nova's copy of Neutron's addresses is sometimes empty for a while.
	if port := f.port(); len(f.server.FixedIPs) > 0 {
		s.FixedIPs = f.server.FixedIPs
	} else if len(s.FixedIPs) == 0 && port.IPv4.IsValid() {
		s.FixedIPs = []string{port.IPv4.String()}
	}
	if f.volumes.Known() {
		s.Volumes = nil
		for _, volume := range f.volumes.Data {
			s.Volumes = append(s.Volumes, v1alpha1.AttachedVolume(volume))
		}
	}
}

// observeAddress sets status.floatingIP. A lost address stays in status until an operation has started to replace it.
func (f *facts) observeAddress() {
	switch attached := f.findAddress(f.onPort); {
	case !f.hasServer():
		f.status.FloatingIP = ""
	case !f.addressesCurrent():
	case attached != nil:
		f.status.FloatingIP = attached.IP
	case f.op.State != v1alpha1.StateComplete || f.mode() == v1alpha1.FloatingIPNever:
		f.status.FloatingIP = ""
	}
}

// summary returns the Server's state and its Ready condition.
func (f *facts) summary() (v1alpha1.ServerState, metav1.Condition) {
	is := func(state v1alpha1.ServerState, status metav1.ConditionStatus, reason, message string) (v1alpha1.ServerState, metav1.Condition) {
		return state, metav1.Condition{Type: v1alpha1.ConditionReady, Status: status, Reason: reason, Message: message}
	}
	failure := func(err error) (v1alpha1.ServerState, metav1.Condition) {
		return is(v1alpha1.ServerError, metav1.ConditionFalse, string(errs.From(err).Reason), err.Error())
	}
	s, working := f.status, v1alpha1.ServerProvisioning
	if f.deleting() {
		working = v1alpha1.ServerDeleting
	}
	wasDeleted := f.gone() && !f.deleting() && (!f.spec.Recreate || !f.op.StartTime.After(s.GoneTime.Time))
	switch {
	case f.running() || f.needsOperation() || f.deleting() && !f.failed():
		return is(working, metav1.ConditionUnknown, string(working), f.activity())
	case wasDeleted && f.spec.Recreate:
		return is(working, metav1.ConditionUnknown, string(working),
			"the server was deleted in the cloud; releasing its address before making another"+f.lastErrorSuffix())
	case wasDeleted:
		return is(v1alpha1.ServerGone, metav1.ConditionFalse, "Deleted",
			"the server was deleted in the cloud; set recreate to have another, or delete this object")
	case f.failed():
		return failure(loop.Error(f.op.Error))
	case f.wrongProject():
		return failure(f.otherProject())
	case f.marksLost():
		return failure(f.notOurs())
	case s.CloudStatus == openstack.StatusError:
		return failure(serverFault(s))
	case !slices.Contains(runningStatuses, s.CloudStatus):
		return is(v1alpha1.ServerStopped, metav1.ConditionFalse, "Stopped", "the server is "+s.CloudStatus+", and Belay does not start it")
	}
	return is(v1alpha1.ServerReady, metav1.ConditionTrue, "Running", strings.TrimSuffix("running at "+f.export("address"), " at ")+f.lastErrorSuffix())
}

// emitEvent emits an Event if the state has changed.
func (c *controller) emitEvent(f *facts, before *v1alpha1.ServerStatus) {
	ready := meta.FindStatusCondition(f.status.Conditions, v1alpha1.ConditionReady)
	if f.status.State == before.State || ready == nil {
		return
	}
	kind := corev1.EventTypeNormal
	if f.status.State == v1alpha1.ServerError {
		kind = corev1.EventTypeWarning
	}
	c.Events.Event(f.object, kind, ready.Reason, ready.Message)
}
