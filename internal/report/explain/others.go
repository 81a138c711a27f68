package explain

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/metatime"
)

func (e *Explanation) server(s *v1alpha1.Server) *v1alpha1.CommonStatus {
	status := &s.Status
	e.summarize(&status.CommonStatus, v1alpha1.ConditionReady)
	e.State = string(status.State)
	e.fact("id", status.ID, time.Time{})
	e.fact("cloud status", strings.TrimSuffix(status.CloudStatus+": "+status.CloudFault, ": "), time.Time{})
	e.fact("fixed IPs", strings.Join(status.FixedIPs, ", "), time.Time{})
	e.fact("floating IP", status.FloatingIP, time.Time{})
	e.fact("found deleted", "", metatime.Time(status.GoneTime))
	for _, remote := range status.Remotes {
		e.fact("answer for "+remote.Name, "", metatime.Time(remote.ReceivedAt))
		e.fact("last error for "+remote.Name, remote.Error, metatime.Time(remote.ErrorAt))
	}
	if op := status.Operation; op != nil {
		if e.spend(op.State, op.StartTime.Time, op.Deadline.Time, metatime.Time(op.EndTime), op.Steps); op.State == v1alpha1.StateRunning {
			e.working(e.Message, op.Deadline.Time)
			e.try("Follow it.", "wait "+e.Object())
		}
	}
	if doubt := metatime.Time(status.DoubtUntil); status.ID == "" && doubt.After(e.Time) {
		e.Waiting = &Waiting{For: "the server that it has asked for to show", Until: doubt, Then: "it takes it that none was made"}
	}
	switch {
	case status.State == v1alpha1.ServerError:
		e.cure(e.Reason)
		e.try("Once the cause is gone, go on. A change to the spec or the credentials does that too.", "retry "+e.Object())
	case status.State == v1alpha1.ServerGone:
		e.try("Set spec.recreate to have another server, or delete this object.", "delete "+e.Object())
	case status.State == v1alpha1.ServerStopped:
		e.try("Start the server in the cloud. Belay does not.", "")
	case s.Spec.Suspend:
		e.try("It is suspended. Set spec.suspend to false to have it looked after.", "")
	}
	return &status.CommonStatus
}

func (e *Explanation) blueprint(b *v1alpha1.Blueprint) *v1alpha1.CommonStatus {
	if e.summarize(&b.Status, v1alpha1.ConditionReady).Status == metav1.ConditionFalse {
		e.try("Correct it, and apply it again. This gives the line of each mistake.", "validate -f FILE")
	}
	return &b.Status
}

// passive shows no content of any other kind, which may be a Secret.
func (e *Explanation) passive(object client.Object) {
	e.Message = "a " + e.Kind + " only holds data, so it has no status, and waits for nothing"
	switch o := object.(type) {
	case *v1alpha1.Profile:
		e.fact("location", strings.TrimSuffix(o.Location.Type+" "+o.Location.Bucket+"/"+o.Location.Prefix, "/"), time.Time{})
		e.fact("endpoint", o.Location.Endpoint, time.Time{})
		e.try("Check that its Secret has the keys that it names.", "wait "+e.Object())
	case *v1alpha1.ModuleTemplate:
		e.fact("publishes", string(o.Spec.ModuleName)+" "+string(o.Spec.Version), time.Time{})
		e.fact("channels", strings.Join(o.Spec.Channels, ", "), time.Time{})
		e.try("See the Stacks that may take it.", "get stacks -A")
	}
}
