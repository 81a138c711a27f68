package server

import (
	"cmp"
	"context"
	"slices"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cloud/openstack"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/rules"
)

// lateEffect is how long after a create request its server may first appear.
//
// Nova makes a server for each request, so a request is sent only by the process that has just recorded the attempt in
// status. A process that finds an attempt with no id looks for a server with the marks, and sends another request only
// after lateEffect. If the first server appears even later, it is surplus and is deleted.
const lateEffect = 90 * time.Second

// orderReady reports whether this operation has prepared its order. It also requires the Secret's name in status, since the write that
// records the name may have been lost.
func (f *facts) orderReady() bool {
	return f.memo.orderedAt.Equal(f.op.StartTime.Time) && f.status.SecretName != ""
}

func (f *facts) needsFlavors() bool { return f.preparing() && f.flavors.stale(f.op.StartTime.Time) }

func (f *facts) needsImage() bool { return f.preparing() && f.image.stale(f.op.StartTime.Time) }

func (f *addressFacts) networksThatAre(external bool) []openstack.Named {
	return slices.DeleteFunc(slices.Clone(f.networks.Data), func(n openstack.Named) bool { return n.External != external })
}

// network returns the id of the network in the spec or, if the spec names none, of the only internal network.
func (f *addressFacts) network() (string, error) {
	if internal := f.networksThatAre(false); f.spec.Network == "" && len(internal) > 0 {
		return openstack.Pick("network", "", internal)
	}
	return openstack.Pick("network", string(f.spec.Network), f.networks.Data)
}

// prepareOrder resolves the spec into the request for a server, and stores the admin password in the Server's Secret.
func (c *controller) prepareOrder(ctx context.Context, f *facts) (rules.Outcome, error) {
	spec := f.spec
	order := openstack.Order{Name: f.object.Name, Image: f.image.Data, KeyPair: string(spec.KeyPair), Zone: string(spec.AvailabilityZone)}
	for _, group := range spec.SecurityGroups {
		order.SecurityGroups = append(order.SecurityGroups, string(group))
	}
	if boot := spec.BootVolume; boot != nil {
		order.Boot = &openstack.Boot{ID: string(boot.ID), Type: string(boot.Type), SizeGiB: int(boot.SizeGiB), Keep: boot.Keep}
	}
	var flavorErr, err error
	order.Flavor, flavorErr = openstack.Pick("flavor", string(spec.Flavor), f.flavors.Data)
	order.Network, err = f.network()
	if cmp.Or(flavorErr, err) != nil {
		return f.fail(cmp.Or(flavorErr, err))
	}
	order.UserData, err = c.userData(ctx, f.objectFacts)
	if err == nil {
		order.Password, err = c.adminPassword(ctx, f.objectFacts)
	}
	if errs.IsPermanent(err) {
		return f.refuse(err)
	}
	if err == nil {
		f.memo.order, f.memo.orderedAt = order, f.op.StartTime.Time
	}
	return rules.Outcome{Acted: true}, err
}

func (f *facts) recordOwner() {
	f.status.Installation, f.status.Owner, f.status.Project = f.owner.Installation, f.owner.Object, f.login.Data.Project
}

// recordAttempt counts the attempt in status. advance allows the request to be sent once that status is stored.
func recordAttempt(_ context.Context, f *facts) (rules.Outcome, error) {
	if pause := latest(f.create.notBefore, f.retryAfter); f.now.Before(pause) && !f.create.failedPermanently() {
		return f.wait(pause)
	}
	f.recordOwner()
	f.status.Attempts++
	f.status.DoubtUntil = metatime.Micro(f.now.Add(lateEffect))
	return rules.Acted()
}

// mayCreate reports whether this process has recorded the latest attempt, and has not sent its request yet.
func (f *facts) mayCreate() bool {
	return f.preparing() && f.inDoubt() && f.memo.unsent == f.status.Attempts
}

func (c *controller) createServer(_ context.Context, f *facts) (rules.Outcome, error) {
	if f.now.Before(f.retryAfter) {
		return f.wait(f.retryAfter)
	}
	order := f.memo.order
	order.Marks = openstack.Marks{Owner: f.owner, Name: f.name(), Attempt: f.status.Attempts}
	f.memo.unsent, f.memo.sent = 0, f.status.Attempts
	f.create.send = with((*openstack.Client).Create, order)
	f.create.start(c, f)
	f.create.Ask(f.now, longestQuery) // so that the status of this reconcile shows the request
	return rules.Acted()
}

// createEnded reports whether the request for the attempt in status has ended.
func (f *facts) createEnded() bool {
	return f.inDoubt() && !f.hasServer() && f.memo.sent == f.status.Attempts && f.memo.unsent == 0 && !f.create.Loading()
}

func (f *facts) created() bool { return f.createEnded() && f.create.Err == nil && f.create.Data != "" }

// recordCreated stores the new server's id. The doubt stays until the server has been seen, since an earlier 404 may only mean that
// Nova is late.
func recordCreated(f *facts) {
	f.recordServer(f.create.Data)
	f.status.DoubtUntil = metatime.Micro(f.now.Add(lateEffect))
}

// recordServer stores the id of a new server, and clears what status says of the previous one.
func (f *objectFacts) recordServer(id string) {
	f.status.ID = id
	f.status.GoneTime = nil
	f.status.PortID = ""
}

// declined reports whether the create request is known to have had no effect.
func (f *facts) declined() bool {
	return f.createEnded() && f.create.Err != nil && openstack.ErrorOf(f.create.Err).Declined
}

func recordDeclined(_ context.Context, f *facts) (rules.Outcome, error) {
	f.status.Attempts--
	f.status.DoubtUntil = nil
	if f.create.failedPermanently() && f.provisioning() && f.orderReady() {
		return f.fail(f.create.Err)
	}
	return rules.Acted()
}

// replyLost reports whether the create request ended with no clear answer, and the doubt does not yet last for lateEffect after that.
func (f *facts) replyLost() bool {
	return f.createEnded() && f.status.DoubtUntil.Time.Before(latest(f.create.ErrAt, f.create.ReceivedAt).Add(lateEffect))
}

func recordLostReply(f *facts) {
	f.status.DoubtUntil = metatime.Micro(latest(f.create.ErrAt, f.create.ReceivedAt).Add(lateEffect))
}

// currentServers returns the marked servers, without those from the attempts for a server that is gone.
func (f *machineFacts) currentServers() []*openstack.Server {
	return slices.DeleteFunc(slices.Clone(f.marked), func(s *openstack.Server) bool { return s.Marks.Attempt <= f.status.Retired })
}

func (f *machineFacts) recognisable() bool {
	return !f.hasServer() && !f.neverAttempted() && len(f.currentServers()) > 0
}

func recognise(f *facts) {
	f.recordServer(f.currentServers()[0].ID)
	f.status.DoubtUntil = nil
}

// doubtResolved reports whether the server has been seen, or a list from after the end of the doubt lacks it.
func (f *machineFacts) doubtResolved() bool {
	return f.inDoubt() && (f.server != nil || !f.hasServer() && !f.servers.stale(f.status.DoubtUntil.Time))
}

func dropDoubt(f *facts) { f.status.DoubtUntil = nil }

func (c *controller) awaitLateServer(_ context.Context, f *facts) (rules.Outcome, error) {
	return f.servers.poll(c, f, 2*f.fastListInterval())
}

func (f *machineFacts) hasPredecessor() bool {
	return f.preparing() && f.neverAttempted() && f.predecessor != nil
}

// adopt takes over the server of an earlier object of the same name, or fails if the spec does not allow that.
func adopt(_ context.Context, f *facts) (rules.Outcome, error) {
	if !f.spec.Adopt {
		return f.fail(errs.New(errs.NotOurs,
			"the server %s was made for an earlier Server of this name; set adopt to take it over, or choose another name", f.predecessor.ID))
	}
	marks := f.predecessor.Marks
	f.owner = marks.Owner
	f.recordOwner()
	f.status.ID = f.predecessor.ID
	f.status.Attempts = max(marks.Attempt, 1)
	f.status.Retired = f.status.Attempts
	return rules.Acted()
}
