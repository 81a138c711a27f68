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

// Nova makes a server for each request, so one is sent only by the process that has just recorded it in
// status. Whoever finds that record with no id looks for the marks, and sends another only once lateEffect has
// passed. Should the first server show even later, it is surplus, and is deleted.
const lateEffect = 90 * time.Second

// ordering holds while provisioning has no server yet.
func (f *facts) ordering() bool { return f.provisioning() && !f.hasServer() }

// ordered also needs the Secret's name, since the write that records it may have been lost.
func (f *facts) ordered() bool {
	return f.memo.orderedAt.Equal(f.op.StartTime.Time) && f.status.SecretName != ""
}

func (c *controller) logIn(_ context.Context, f *facts) (rules.Outcome, error) {
	credentials := f.account.credentials
	return ask(c, f, f.login, func(ctx context.Context, _ *openstack.Client) (*openstack.Client, error) {
		return openstack.Login(ctx, credentials, c.wrap)
	})
}

func (c *controller) askNetworks(_ context.Context, f *facts) (rules.Outcome, error) {
	return ask(c, f, f.networks, func(ctx context.Context, cloud *openstack.Client) ([]openstack.Named, error) {
		return cloud.Networks(ctx)
	})
}

func (c *controller) askFlavors(_ context.Context, f *facts) (rules.Outcome, error) {
	return ask(c, f, f.flavors, func(ctx context.Context, cloud *openstack.Client) ([]openstack.Named, error) {
		return cloud.Flavors(ctx)
	})
}

func (c *controller) askImage(_ context.Context, f *facts) (rules.Outcome, error) {
	wanted := string(f.spec.Image)
	return ask(c, f, f.image, func(ctx context.Context, cloud *openstack.Client) (string, error) { return cloud.Image(ctx, wanted) })
}

func (f *facts) networksThatAre(external bool) []openstack.Named {
	return slices.DeleteFunc(slices.Clone(f.networks.Data), func(n openstack.Named) bool { return n.External != external })
}

func (f *facts) network() (string, error) {
	if internal := f.networksThatAre(false); f.spec.Network == "" && len(internal) > 0 {
		return openstack.Pick("network", "", internal)
	}
	return openstack.Pick("network", string(f.spec.Network), f.networks.Data)
}

func (c *controller) writeOrder(ctx context.Context, f *facts) (rules.Outcome, error) {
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
	if order.Network, err = f.network(); cmp.Or(flavorErr, err) != nil {
		return f.fail(cmp.Or(flavorErr, err))
	}
	if order.UserData, err = c.userData(ctx, f); err == nil {
		order.Password, err = c.adminPassword(ctx, f)
	}
	if errs.IsPermanent(err) {
		return f.refuse(err)
	}
	if err == nil {
		f.memo.order, f.memo.orderedAt = order, f.op.StartTime.Time
	}
	return rules.Outcome{Acted: true}, err
}

func (f *facts) claim() {
	f.status.Installation, f.status.Owner, f.status.Project = f.owner.Installation, f.owner.Object, f.login.Data.Project
}

func recordAttempt(_ context.Context, f *facts) (rules.Outcome, error) {
	if pause := latest(f.create.notBefore, f.heldUntil); f.now.Before(pause) && !f.create.refused() {
		return f.wait(pause)
	}
	f.claim()
	f.status.Attempts++
	f.status.DoubtUntil = metatime.Micro(f.now.Add(lateEffect))
	return rules.Acted()
}

func (f *facts) permitted() bool {
	return f.ordering() && f.inDoubt() && f.memo.permit == f.status.Attempts
}

func (c *controller) createServer(_ context.Context, f *facts) (rules.Outcome, error) {
	if f.now.Before(f.heldUntil) {
		return f.wait(f.heldUntil)
	}
	order := f.memo.order
	order.Marks = openstack.Marks{Owner: f.owner, Name: f.name(), Attempt: f.status.Attempts}
	f.memo.permit, f.memo.sent = 0, f.status.Attempts
	launch(c, f, f.create, func(ctx context.Context, cloud *openstack.Client) (string, error) { return cloud.Create(ctx, order) })
	f.create.Ask(f.now, longestQuery) // for the status of this pass
	return rules.Acted()
}

// answered means that the request which status records has ended.
func (f *facts) answered() bool {
	return f.inDoubt() && !f.hasServer() && f.memo.sent == f.status.Attempts && f.memo.permit == 0 && !f.create.Loading()
}

func (f *facts) created() bool { return f.answered() && f.create.Err == nil && f.create.Data != "" }

// noteCreated keeps the doubt until the server has been seen, since a 404 before that may be lateness.
func noteCreated(_ context.Context, f *facts) (rules.Outcome, error) {
	f.status.ID, f.status.DoubtUntil, f.status.GoneTime, f.status.PortID = f.create.Data, metatime.Micro(f.now.Add(lateEffect)), nil, ""
	return rules.Acted()
}

func (f *facts) declined() bool {
	return f.answered() && f.create.Err != nil && openstack.ErrorOf(f.create.Err).Declined
}

func noteDeclined(_ context.Context, f *facts) (rules.Outcome, error) {
	f.status.Attempts--
	if f.status.DoubtUntil = nil; f.create.refused() && f.provisioning() && f.ordered() {
		return f.fail(f.create.Err)
	}
	return rules.Acted()
}

func (f *facts) replyLost() bool {
	return f.answered() && f.status.DoubtUntil.Time.Before(latest(f.create.ErrAt, f.create.ReceivedAt).Add(lateEffect))
}

func noteLostReply(_ context.Context, f *facts) (rules.Outcome, error) {
	f.status.DoubtUntil = metatime.Micro(latest(f.create.ErrAt, f.create.ReceivedAt).Add(lateEffect))
	return rules.Acted()
}

// current are the marked servers that were not made for one that is gone.
func (f *facts) current() []*openstack.Server {
	return slices.DeleteFunc(slices.Clone(f.marked), func(s *openstack.Server) bool { return s.Marks.Attempt <= f.status.Retired })
}

func (f *facts) recognisable() bool { return !f.hasServer() && !f.untouched() && len(f.current()) > 0 }

func recognise(_ context.Context, f *facts) (rules.Outcome, error) {
	f.status.ID, f.status.DoubtUntil, f.status.GoneTime, f.status.PortID = f.current()[0].ID, nil, nil, ""
	return rules.Acted()
}

func (f *facts) doubtResolved() bool {
	return f.inDoubt() && (f.server != nil || !f.hasServer() && !f.servers.stale(f.status.DoubtUntil.Time))
}

func dropDoubt(_ context.Context, f *facts) (rules.Outcome, error) {
	f.status.DoubtUntil = nil
	return rules.Acted()
}

func (c *controller) awaitLateServer(_ context.Context, f *facts) (rules.Outcome, error) {
	return poll(c, f, f.servers, 2*f.hurriedInterval(), listServers(f))
}

func (f *facts) hasNamesake() bool { return f.ordering() && f.untouched() && f.namesake != nil }

func adopt(_ context.Context, f *facts) (rules.Outcome, error) {
	if !f.spec.Adopt {
		return f.fail(errs.New(errs.NotOurs, "the server %s was made for an earlier Server of this name; set adopt to take it over, or choose another name", f.namesake.ID))
	}
	marks := f.namesake.Marks
	f.owner = marks.Owner
	f.claim()
	f.status.ID, f.status.Attempts, f.status.Retired = f.namesake.ID, max(marks.Attempt, 1), max(marks.Attempt, 1)
	return rules.Acted()
}
