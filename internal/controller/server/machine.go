package server

import (
	"cmp"
	"context"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cloud/openstack"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

const (
	fastPoll = 2 * time.Second
	// maxFastPollers is how many servers of a project are polled one by one. If more are changing, they share the project's list.
	maxFastPollers = 5
	// perRequest is how much each page of a project's lists adds to the interval at which settled Servers refresh those lists.
	perRequest  = 15 * time.Second
	slowestPoll = 10 * time.Minute
	// repeatAfter is how long an accepted write may take to show before it is sent again.
	repeatAfter = 30 * time.Second
)

// machineFacts are what the cloud has said of the server, and of others that carry the object's marks.
type machineFacts struct {
	*objectFacts
	servers snapshot[openstack.List[*openstack.Server]]
	// byID reads the one server that status names.
	byID snapshot[*openstack.Server]

	// server is the newest answer about the server that status names, from a request that began at serverAsOf.
	server     *openstack.Server
	serverAsOf time.Time
	// absent means that the cloud has answered 404 for that server.
	absent bool
	// marked holds the listed servers that carry this object's marks, oldest first.
	marked []*openstack.Server
	// predecessor is a server that was created for an earlier object of the same name.
	predecessor *openstack.Server
}

// findServer derives server, absent, marked and predecessor from the answers.
func (f *machineFacts) findServer() {
	f.server, f.serverAsOf = f.byID.Data, f.byID.asOf
	for _, listed := range f.servers.Data.Items {
		if listed.ID == f.status.ID && f.servers.asOf.After(f.byID.asOf) {
			f.server, f.serverAsOf = listed, f.servers.asOf
		}
		switch marks := listed.Marks; {
		case marks.Owner == f.owner:
			f.marked = append(f.marked, listed)
		case marks.Installation == f.owner.Installation && marks.Name == f.name() && !listed.Deleting():
			f.predecessor = listed
		}
	}
	slices.SortFunc(f.marked, func(a, b *openstack.Server) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	f.marked = slices.DeleteFunc(f.marked, f.isCopy)
	f.absent = f.byID.Known() && f.server == nil
}

// isCopy reports whether a person has cloned the server together with its marks. A duplicate that a proxy made by repeating our
// request has the same marks, but is created at about the same time as ours.
func (f *machineFacts) isCopy(s *openstack.Server) bool {
	return s.ID != f.status.ID && s.Marks.Attempt == f.status.Attempt && (f.server == nil || s.Created.Sub(f.server.Created) > 2*openstack.RequestTimeout)
}

// marksLost reports whether the server no longer has this object's marks.
func (f *machineFacts) marksLost() bool {
	return f.server != nil && f.server.Status != openstack.StatusUnknown && f.server.Marks.Owner != f.owner
}

// awaitingServer reports whether an operation waits for the server to be built or deleted.
func (f *machineFacts) awaitingServer() bool {
	return f.running() && f.hasServer() && (f.removing() || f.server == nil || f.server.Deleting() ||
		f.server.Status == openstack.StatusBuild || f.server.Status == openstack.StatusUnknown)
}

func (f *facts) listInterval() time.Duration {
	return min(perRequest*time.Duration(max(2, f.servers.Data.Requests+f.addresses.Data.Requests)), slowestPoll)
}

func (f *machineFacts) fastListInterval() time.Duration {
	return max(fastPoll, time.Duration(f.servers.Data.Requests)*fastPoll/5)
}

// nextOwnPoll returns when spec.pollInterval next calls for reading the server.
func (f *machineFacts) nextOwnPoll() time.Time {
	if interval, err := budget.Parse(string(f.spec.PollInterval)); err == nil && f.hasServer() {
		return f.byID.next(max(interval, time.Second))
	}
	return never
}

func (f *facts) serversDue() bool { return f.due(f.servers.next(f.listInterval())) }

func (f *facts) addressesDue() bool { return f.due(f.addresses.next(f.listInterval())) }

// watch waits until the next refresh of a settled Server is due.
func watch(_ context.Context, f *facts) (rules.Outcome, error) {
	return f.wait(earliest(f.servers.next(f.listInterval()), f.addresses.next(f.listInterval()), f.nextOwnPoll()))
}

func (f *facts) needsServers() bool {
	return (!f.running() || !f.hasServer()) && f.servers.stale(f.lastChange())
}

// needsServer reports whether the server has to be read by its id. Outside provisioning that includes a server that a newer list
// lacks, since only a 404 proves that it is gone.
func (f *facts) needsServer() bool {
	needed := f.lastChange()
	if !f.provisioning() {
		needed = latest(needed, f.servers.asOf)
	}
	return f.hasServer() && (f.serverAsOf.IsZero() || f.serverAsOf.Before(needed))
}

func (c *controller) pollServer(_ context.Context, f *facts) (rules.Outcome, error) {
	listed := slices.ContainsFunc(f.marked, func(s *openstack.Server) bool { return s.ID == f.status.ID })
	if f.fastPollers > maxFastPollers && (listed || f.servers.stale(f.serverAsOf)) && f.spec.PollInterval == "" {
		return f.servers.poll(c, f, f.fastListInterval())
	}
	return f.byID.poll(c, f, fastPoll)
}

// vanished reports whether the server is gone: the cloud answered 404, and too late for that to be a slow create.
func (f *machineFacts) vanished() bool {
	return f.absent && !f.serverAsOf.Before(metatime.Time(f.status.DoubtUntil))
}

func (f *facts) forgetServer() {
	s := f.status
	s.ID, s.CloudStatus, s.CloudFault = "", "", ""
	s.FixedIPs, s.Volumes = nil, nil
	s.DoubtUntil = nil
	s.Retired = s.Attempts
	f.server = nil
	f.volumes = snapshot[[]openstack.Volume]{}
	f.memo.goneAt = f.now
}

func recordGone(_ context.Context, f *facts) (rules.Outcome, error) {
	f.forgetServer()
	if f.removing() {
		return rules.Acted()
	}
	f.status.GoneTime = metatime.Micro(f.now)
	if f.running() {
		return f.fail(errs.New(errs.ObjectMissing, "the server was deleted before it was ready"))
	}
	return rules.Acted()
}

func (f *objectFacts) notOurs() error {
	return errs.New(errs.NotOurs,
		"the server %s no longer has Belay's marks in its metadata, so it is left alone; put them back, or delete the Server", f.status.ID)
}

// disown fails provisioning for a server that has lost its marks. A deletion goes on, and leaves that server and its floating IP
// alone.
func disown(_ context.Context, f *facts) (rules.Outcome, error) {
	if !f.op.Delete {
		return f.fail(f.notOurs())
	}
	f.forgetServer()
	f.status.PortID = ""
	return rules.Acted()
}

// serverToDelete returns the server that a removal has to delete or, at any time, a surplus server from a request that had been given
// up for lost. It returns nil if there is none.
func (f *facts) serverToDelete() *openstack.Server {
	candidates := slices.DeleteFunc(f.currentServers(), func(s *openstack.Server) bool { return s.ID == f.status.ID })
	switch {
	case f.removing() && f.server != nil && f.server.Marks.Owner == f.owner && f.change.Due(f.op.StartTime.Time):
		return f.server // even if it is being deleted: Nova can get stuck there, until it is asked again
	case f.removing() && f.server != nil:
		candidates = []*openstack.Server{f.server}
	case f.servers.stale(f.lastChange()) || f.failed():
		return nil
	case f.removing() && f.op.Delete && !f.hasServer():
		candidates = f.marked
	case f.server == nil || f.running():
		return nil
	}
	if i := slices.IndexFunc(candidates, func(s *openstack.Server) bool { return !s.Deleting() && s.Marks.Owner == f.owner }); i >= 0 {
		return candidates[i]
	}
	return nil
}

func (c *controller) deleteServer(_ context.Context, f *facts, server *openstack.Server) (rules.Outcome, error) {
	return c.write(f, "delete "+server.ID, func(ctx context.Context, cloud *openstack.Client) error { return cloud.Delete(ctx, server.ID) })
}

// write sends a change that is safe to repeat. A rule chooses the same change again only after a fresh read, and only then does a
// permanent error fail the operation.
func (c *controller) write(f *facts, what string, send func(context.Context, *openstack.Client) error) (rules.Outcome, error) {
	again := f.change.ReceivedAt.Add(repeatAfter)
	justAccepted := f.change.Err == nil && f.now.Before(again)
	switch {
	case what != f.memo.lastWrite:
		f.change.Err, f.change.notBefore = nil, time.Time{}
	case justAccepted && f.running() && f.change.SettledSince(f.op.StartTime.Time):
		if f.hasServer() {
			return f.byID.poll(c, f, fastPoll)
		}
		return f.servers.poll(c, f, fastPoll)
	case justAccepted && !f.running():
		return f.wait(again)
	}
	if !f.now.Before(f.retryAfter) {
		f.memo.lastWrite = what
	}
	f.change.send = func(cloud *openstack.Client, ctx context.Context) (struct{}, error) {
		return struct{}{}, send(ctx, cloud)
	}
	return f.change.ask(c, f)
}

func (f *machineFacts) serverInError() bool {
	return f.provisioning() && f.server != nil && f.server.Status == openstack.StatusError
}

func serverFault(status *v1alpha1.ServerStatus) error {
	return errs.New(errs.ObjectFailed, "the cloud reports the server %s in ERROR: %s", status.ID, cmp.Or(status.CloudFault, "it gives no reason"))
}

// recordServerError turns provisioning into a removal if the server has never run, since such a server only takes up quota. Any other
// server may hold data, so the operation fails and leaves it.
func recordServerError(_ context.Context, f *facts) (rules.Outcome, error) {
	f.observeServer()
	if f.server.Launched || f.status.PortID != "" {
		return f.fail(serverFault(f.status))
	}
	f.op.Error = loop.Failure(serverFault(f.status))
	return rules.Acted()
}
