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
	// largestCrowd is how many changing servers of a project are asked for one by one. More share the list.
	largestCrowd = 5
	// perRequest is the pause that each request of a project's settled lists earns.
	perRequest  = 15 * time.Second
	slowestPoll = 10 * time.Minute
	// repeatAfter is how long a write that was accepted has to show.
	repeatAfter = 30 * time.Second
)

func (f *facts) listInterval() time.Duration {
	return min(perRequest*time.Duration(max(2, f.servers.Data.Requests+f.addresses.Data.Requests)), slowestPoll)
}

func (f *facts) hurriedInterval() time.Duration {
	return max(fastPoll, time.Duration(f.servers.Data.Requests)*fastPoll/5)
}

func (f *facts) due(at time.Time) bool { return !f.now.Before(at) }

func (f *facts) nextOwnPoll() time.Time {
	if interval, err := budget.Parse(string(f.spec.PollInterval)); err == nil && f.hasServer() {
		return f.own.next(max(interval, time.Second))
	}
	return never
}

func watch(_ context.Context, f *facts) (rules.Outcome, error) {
	return f.wait(earliest(f.servers.next(f.listInterval()), f.addresses.next(f.listInterval()), f.nextOwnPoll()))
}

func listServers(f *facts) request[openstack.List[*openstack.Server]] {
	installation := f.owner.Installation
	return func(ctx context.Context, cloud *openstack.Client) (openstack.List[*openstack.Server], error) {
		return cloud.Servers(ctx, installation)
	}
}

func readServer(f *facts) request[*openstack.Server] {
	id := f.status.ID
	return func(ctx context.Context, cloud *openstack.Client) (*openstack.Server, error) {
		return cloud.Server(ctx, id)
	}
}

func (f *facts) needsServers() bool {
	return (!f.running() || !f.hasServer()) && f.servers.stale(f.since())
}

func (c *controller) askServers(_ context.Context, f *facts) (rules.Outcome, error) {
	return ask(c, f, f.servers, listServers(f))
}

// needsServer also holds for one that a newer list lacks, since only a 404 says that it is gone.
func (f *facts) needsServer() bool {
	return f.hasServer() && (f.serverAsOf.IsZero() || f.serverAsOf.Before(latest(f.since(), f.servers.asOf)) && !f.provisioning() || f.provisioning() && f.serverAsOf.Before(f.since()))
}

func (c *controller) askServer(_ context.Context, f *facts) (rules.Outcome, error) {
	return ask(c, f, f.own, readServer(f))
}

func (c *controller) pollServer(_ context.Context, f *facts) (rules.Outcome, error) {
	listed := slices.ContainsFunc(f.marked, func(s *openstack.Server) bool { return s.ID == f.status.ID })
	if f.crowd > largestCrowd && (listed || f.servers.stale(f.serverAsOf)) && f.spec.PollInterval == "" {
		return poll(c, f, f.servers, f.hurriedInterval(), listServers(f))
	}
	return poll(c, f, f.own, fastPoll, readServer(f))
}

func (f *facts) vanished() bool {
	return f.absent && !f.serverAsOf.Before(metatime.Time(f.status.DoubtUntil))
}

func (f *facts) forgetServer() {
	s := f.status
	s.ID, s.CloudStatus, s.CloudFault, s.FixedIPs, s.Volumes, s.DoubtUntil, s.Retired = "", "", "", nil, nil, nil, s.Attempts
	f.server, f.volumes, f.memo.goneAt = nil, seen[[]openstack.Volume]{}, f.now
}

func noteGone(_ context.Context, f *facts) (rules.Outcome, error) {
	if f.forgetServer(); f.removing() {
		return rules.Acted()
	}
	if f.status.GoneTime = metatime.Micro(f.now); f.running() {
		return f.fail(errs.New(errs.ObjectMissing, "the server was deleted before it was ready"))
	}
	return rules.Acted()
}

func (f *facts) notOurs() error {
	return errs.New(errs.NotOurs, "the server %s no longer has Belay's marks in its metadata, so it is left alone; put them back, or delete the Server", f.status.ID)
}

// disown leaves such a server its address too.
func disown(_ context.Context, f *facts) (rules.Outcome, error) {
	if !f.op.Delete {
		return f.fail(f.notOurs())
	}
	f.forgetServer()
	f.status.PortID = ""
	return rules.Acted()
}

// doomed is the server of a removal or, at any time, one from a request that had been given up for lost.
func (f *facts) doomed() *openstack.Server {
	candidates := slices.DeleteFunc(f.current(), func(s *openstack.Server) bool { return s.ID == f.status.ID })
	switch {
	case f.removing() && f.server != nil && f.server.Marks.Owner == f.owner && f.change.Due(f.op.StartTime.Time):
		return f.server // even if it is being deleted: Nova can get stuck there, until it is asked again
	case f.removing() && f.server != nil:
		candidates = []*openstack.Server{f.server}
	case f.servers.stale(f.since()) || f.failed():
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

func (c *controller) deleteServer(_ context.Context, f *facts) (rules.Outcome, error) {
	id := f.doomed().ID
	return c.write(f, "delete "+id, func(ctx context.Context, cloud *openstack.Client) error { return cloud.Delete(ctx, id) })
}

// write sends a change that is safe to repeat. A rule chooses it again only after a fresh look, and only then does a refusal count.
func (c *controller) write(f *facts, what string, send func(context.Context, *openstack.Client) error) (rules.Outcome, error) {
	if what != f.memo.changing {
		f.change.Err, f.change.notBefore = nil, time.Time{}
	} else if again := f.change.ReceivedAt.Add(repeatAfter); f.change.Err == nil && f.now.Before(again) && f.running() && f.change.SettledSince(f.op.StartTime.Time) {
		if f.hasServer() {
			return poll(c, f, f.own, fastPoll, readServer(f))
		}
		return poll(c, f, f.servers, fastPoll, listServers(f))
	} else if f.change.Err == nil && f.now.Before(again) && !f.running() {
		return f.wait(again)
	}
	if !f.now.Before(f.heldUntil) {
		f.memo.changing = what
	}
	return ask(c, f, f.change, func(ctx context.Context, cloud *openstack.Client) (struct{}, error) {
		return struct{}{}, send(ctx, cloud)
	})
}

func (f *facts) broken() bool {
	return f.provisioning() && f.server != nil && f.server.Status == openstack.StatusError
}

func serverFault(status *v1alpha1.ServerStatus) error {
	return errs.New(errs.ObjectFailed, "the cloud reports the server %s in ERROR: %s", status.ID, cmp.Or(status.CloudFault, "it gives no reason"))
}

// noteError has a server removed that has never run, since it only takes up quota. Any other may hold data.
func noteError(_ context.Context, f *facts) (rules.Outcome, error) {
	if f.observeServer(); f.server.Launched || f.status.PortID != "" {
		return f.fail(serverFault(f.status))
	}
	f.op.Error = loop.Failure(serverFault(f.status))
	return rules.Acted()
}
