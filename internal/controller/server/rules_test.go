package server

import (
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cloud/openstack"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/testkit"
)

var (
	policyNow   = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	policyOwner = openstack.Owner{Installation: "installation", Object: "object"}
)

// replied returns a query that ended ten seconds ago.
func replied[T any](data T, err error) snapshot[T] {
	var s snapshot[T]
	at := policyNow.Add(-10 * time.Second)
	s.Ask(at, time.Minute)
	s.storeReply(at, data, err)
	return s
}

func activeServer(id string, attempt int32) *openstack.Server {
	marks := openstack.Marks{Owner: policyOwner, Name: "apps/db", Attempt: attempt}
	return &openstack.Server{ID: id, Status: openstack.StatusActive, Marks: marks}
}

// settledFacts describes a provisioned Server with a floating IP, of which every answer is fresh.
// It has none of the pointers into the controller's memory, so a condition that reads one panics.
func settledFacts() *facts {
	object := &v1alpha1.Server{ObjectMeta: metav1.ObjectMeta{Namespace: "apps", Name: "db", Finalizers: []string{v1alpha1.Finalizer}}}
	op := &v1alpha1.ServerOperation{
		State:     v1alpha1.StateComplete,
		StartTime: metav1.NewMicroTime(policyNow.Add(-time.Minute)),
		EndTime:   metatime.Micro(policyNow.Add(-5 * time.Second)),
		Deadline:  metav1.NewMicroTime(policyNow.Add(time.Hour)),
	}
	object.Status = v1alpha1.ServerStatus{Operation: op, Project: "project", ID: "ours", PortID: "port", SecretName: "db", Attempts: 1, Attempt: 1}
	f := newFacts(&objectFacts{now: policyNow, object: object, spec: &object.Spec, status: &object.Status, op: op, owner: policyOwner})
	server := activeServer("ours", 1)
	address := openstack.Address{ID: "address", Port: "port", Description: policyOwner.Description()}
	f.login = replied(&openstack.Client{Project: "project"}, nil)
	f.byID = replied(server, nil)
	f.servers = replied(openstack.List[*openstack.Server]{Items: []*openstack.Server{server}}, nil)
	f.addresses = replied(openstack.List[openstack.Address]{Items: []openstack.Address{address}}, nil)
	f.ports = replied([]openstack.Port{{ID: "port", IPv4: netip.MustParseAddr("10.0.0.5")}}, nil)
	f.networks = replied([]openstack.Named{{ID: "private"}, {ID: "public", External: true}}, nil)
	f.flavors = replied([]openstack.Named{{ID: "small"}}, nil)
	f.volumes = replied([]openstack.Volume{}, nil)
	f.image, f.password, f.console = replied("image", nil), replied("", nil), replied("", nil)
	return f
}

// The rows are in the order of the policy, and each rule has at least one.
func TestPolicy(t *testing.T) {
	type given []func(*facts)
	var (
		running      = func(f *facts) { f.op.State = v1alpha1.StateRunning }
		deleted      = func(f *facts) { f.object.DeletionTimestamp = &metav1.Time{Time: policyNow} }
		deletion     = func(f *facts) { deleted(f); running(f); f.op.Delete = true }
		noFinalizer  = func(f *facts) { f.object.Finalizers = nil }
		overdue      = func(f *facts) { f.op.Deadline.Time = policyNow.Add(-time.Second) }
		specChanged  = func(f *facts) { f.specDigest = "another" }
		badSecret    = func(f *facts) { f.credentialsErr = errs.New(errs.NotFound, "no Secret") }
		loggedOut    = func(f *facts) { f.login = snapshot[*openstack.Client]{} }
		noAttempt    = func(f *facts) { f.status.Attempts, f.status.Attempt = 0, 0 }
		noAddress    = func(f *facts) { f.addresses.Data.Items = nil }
		detached     = func(f *facts) { f.addresses.Data.Items[0].Port = "" }
		notListed    = func(f *facts) { f.servers.Data.Items = nil }
		notFound     = func(f *facts) { notListed(f); f.byID.Data = nil }
		noServer     = func(f *facts) { notFound(f); f.status.ID, f.byID = "", snapshot[*openstack.Server]{} }
		beginning    = func(f *facts) { running(f); noServer(f); noAddress(f); noAttempt(f) }
		inDoubt      = func(f *facts) { f.status.DoubtUntil = metatime.Micro(policyNow.Add(time.Minute)) }
		attempted    = func(f *facts) { beginning(f); inDoubt(f); f.status.Attempts = 1 }
		marksRemoved = func(f *facts) { f.byID.Data.Marks = openstack.Marks{} }
		interrupted  = func(f *facts) {
			f.object.Annotations = map[string]string{v1alpha1.AnnotationOperation: v1alpha1.OperationInterrupt}
		}
		reuse = func(f *facts) {
			f.spec.FloatingIP.Mode, f.spec.FloatingIP.Address = v1alpha1.FloatingIPReuse, "address"
		}
	)
	createReply := func(id string, err error) func(*facts) {
		return func(f *facts) { f.memo.sent, f.create = 1, replied(id, err) }
	}
	listed := func(server *openstack.Server) func(*facts) {
		return func(f *facts) { f.servers.Data.Items = append(f.servers.Data.Items, server) }
	}
	cloudStatus := func(status string) func(*facts) { return func(f *facts) { f.byID.Data.Status = status } }
	namesake := activeServer("earlier", 1)
	namesake.Marks.Object = "an earlier object"

	rows := []struct {
		rule, when string
		given      given
	}{
		{"Leave", "it is deleted and has no finalizer", given{deleted, noFinalizer}},
		{"Guard", "it has no finalizer", given{noFinalizer, specChanged}},
		{"LetGo", "it is deleted before any attempt", given{beginning, deleted}},
		{"LetGo", "its deletion is complete", given{deleted, func(f *facts) { f.op.Delete = true }}},
		{"LetGo", "its server is to be orphaned", given{deleted, badSecret, func(f *facts) { f.spec.DeletionPolicy = v1alpha1.DeletionOrphan }}},

		{"NoteCreated", "the id arrives after an interrupt and the deadline", given{attempted, createReply("new", nil), interrupted, overdue}},
		{"NoteDeclined", "the cloud said no", given{attempted, createReply("", errs.New(errs.QuotaExceeded, "quota"))}},
		{"NoteLostReply", "the connection broke", given{attempted, createReply("", errors.New("reset"))}},

		{"Interrupt", "it is interrupted and overdue", given{running, interrupted, overdue}},
		{"Expire", "it is overdue and the spec has changed", given{running, overdue, specChanged}},
		{"PickUp", "it is new", given{noServer, noAttempt, func(f *facts) { f.op, f.status.Operation = nil, nil }}},
		{"PickUp", "the spec has changed", given{specChanged, interrupted}},
		{"PickUp", "it is deleted", given{deleted}},
		{"ClearInterrupt", "nothing runs", given{interrupted}},
		{"AwaitReply", "a write is in flight", given{running, badSecret, func(f *facts) { f.change.Ask(policyNow, time.Minute) }}},
		{"Rest", "nothing is in the cloud", given{noServer, noAttempt, loggedOut}},

		{"AwaitCredentials", "the Secret is missing", given{badSecret, loggedOut}},
		{"LogIn", "there is no login", given{loggedOut}},
		{"RefuseOtherProject", "the server would seem to be gone", given{notFound, func(f *facts) { f.status.Project = "another" }}},

		{"CreateServer", "this process recorded the attempt", given{attempted, func(f *facts) { f.memo.unsent = 1 }}},
		{"AskServers", "the list is older than the operation", given{attempted, func(f *facts) { f.servers.asOf = time.Time{} }}},
		{"RecogniseServer", "a server has our marks", given{attempted, listed(activeServer("late", 1))}},
		{"DropDoubt", "the server has been seen", given{running, inDoubt}},
		{"AwaitLateServer", "an earlier process recorded the attempt", given{attempted}},
		{"AskServer", "a newer list lacks the server", given{notListed, func(f *facts) { f.servers.asOf = policyNow }}},
		{"NoteGone", "the cloud answers 404", given{notFound}},
		{"Disown", "a server without marks is to be deleted", given{deletion, marksRemoved}},
		{"DeleteServer", "it is being deleted", given{deletion}},
		{"DeleteServer", "a lost request has made a second server", given{listed(activeServer("surplus", 2))}},
		{"PollServer", "the server is being built", given{running, cloudStatus(openstack.StatusBuild)}},
		{"PollServer", "a 404 may only be lateness", given{running, inDoubt, notFound}},
		{"NoteError", "the build failed", given{running, cloudStatus(openstack.StatusError)}},

		{"AskPorts", "the server has no port yet", given{running, func(f *facts) { f.ports.Data = nil }}},
		{"NotePort", "status lacks the port", given{running, func(f *facts) { f.status.PortID = "" }}},
		{"AskFloatingIPs", "the list is older than the operation", given{running, func(f *facts) { f.addresses.asOf = time.Time{} }}},
		{"ReleaseFloatingIP", "the server has been deleted", given{deletion, noServer, detached}},
		{"DetachFloatingIP", "an unwanted address is to be kept", given{running, func(f *facts) {
			f.spec.FloatingIP.Mode, f.spec.DeletionPolicy = v1alpha1.FloatingIPNever, v1alpha1.DeletionKeepAddress
		}}},
		{"FinishRemoval", "nothing is left", given{deletion, noServer, noAddress}},
		{"FinishRemoval", "our address is on another port", given{deletion, noServer, func(f *facts) { f.addresses.Data.Items[0].Port = "other" }}},

		{"Adopt", "an earlier Server left a server", given{beginning, listed(namesake)}},
		{"AskNetworks", "the networks are stale", given{beginning, func(f *facts) { f.networks.asOf, f.flavors.asOf = time.Time{}, time.Time{} }}},
		{"AskRouters", "there are two external networks", given{running, noAddress, func(f *facts) { f.networks.Data[0].External = true }}},
		{"AskFlavors", "the flavors are stale", given{beginning, func(f *facts) { f.flavors.asOf = time.Time{} }}},
		{"AskImage", "the image is stale", given{beginning, func(f *facts) { f.image.asOf = time.Time{} }}},
		{"RefuseFloatingIP", "the address to reuse does not exist", given{beginning, reuse}},
		{"WriteOrder", "all is looked up", given{beginning}},
		{"RecordAttempt", "the order is ready", given{beginning, func(f *facts) { f.memo.orderedAt = f.op.StartTime.Time }}},

		{"NoteBorrowed", "the address to reuse is not in status yet", given{running, reuse, detached}},
		{"AttachFloatingIP", "our address is free", given{running, detached}},
		{"CreateFloatingIP", "there is no address", given{running, noAddress}},

		{"AskVolumes", "a volume has been attached", given{func(f *facts) { f.byID.Data.Volumes, f.volumes.asOf = []string{"new"}, time.Time{} }}},
		{"AskPassword", "it has not been asked for", given{running, func(f *facts) { f.password = snapshot[string]{} }}},
		{"AskConsole", "it has not been asked for", given{running, func(f *facts) { f.console = snapshot[string]{} }}},
		{"StoreSecret", "the console URL is new", given{running, func(f *facts) { f.console.Data = "url" }}},
		{"Finish", "all is done", given{running}},
		{"Finish", "the cloud offers no console", given{running, func(f *facts) { f.console = replied("", errors.New("none")) }}},

		{"RefreshServers", "both lists are old", given{func(f *facts) { f.now = policyNow.Add(time.Minute) }}},
		{"RefreshFloatingIPs", "that list is old", given{func(f *facts) { f.addresses.ReceivedAt = policyNow.Add(-time.Minute) }}},
		{"RefreshServer", "its pollInterval has passed", given{func(f *facts) { f.spec.PollInterval = "5s" }}},
		{"Watch", "it is settled", nil},
		{"Watch", "it is suspended", given{specChanged, func(f *facts) { f.spec.Suspend = true }}},
		{"Watch", "a settled server has lost its marks", given{marksRemoved}},
	}

	policy := newController(loop.Env{}).policy
	var want, got []string
	for _, row := range rows {
		want = append(want, row.rule)
		t.Run(row.rule+" when "+row.when, func(t *testing.T) {
			f := settledFacts()
			for _, edit := range row.given {
				edit(f)
			}
			if f.connected() {
				f.findServer()
			}
			before := f.object.DeepCopy()
			testkit.Equal(t, policy.Choose(f).Name, row.rule)
			testkit.Equal(t, f.object, before)
		})
	}
	for _, rule := range policy {
		got = append(got, rule.Name)
	}
	testkit.Equal(t, got, slices.Compact(want))
}
