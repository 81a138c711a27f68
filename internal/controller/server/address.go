package server

import (
	"cmp"
	"context"
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cloud/openstack"
	"belay.dev/belay/internal/reconcile/rules"
)

func (f *facts) mode() string { return cmp.Or(f.spec.FloatingIP.Mode, v1alpha1.FloatingIPAutomatic) }

// equipping holds while provisioning has a server that is built.
func (f *facts) equipping() bool { return f.provisioning() && f.hasServer() }

func (f *facts) needsPort() bool {
	return f.equipping() && (f.ports.stale(f.op.StartTime.Time) || len(f.ports.Data) == 0 && f.mode() != v1alpha1.FloatingIPNever)
}

func (c *controller) askPorts(_ context.Context, f *facts) (rules.Outcome, error) {
	id := f.status.ID
	list := func(ctx context.Context, cloud *openstack.Client) ([]openstack.Port, error) {
		return cloud.Ports(ctx, id)
	}
	switch {
	case f.ports.stale(f.op.StartTime.Time):
		return ask(c, f, f.ports, list)
	case f.serverAsOf.Before(f.ports.asOf): // it may have lost its port by being deleted
		return ask(c, f, f.own, readServer(f))
	}
	return poll(c, f, f.ports, fastPoll, list)
}

// port is the one that it had, or else one with an address of ours, or else the first with an IPv4 address.
func (f *facts) port() openstack.Port {
	for _, fits := range []func(openstack.Port) bool{
		func(p openstack.Port) bool { return p.ID == f.status.PortID },
		func(p openstack.Port) bool {
			return f.find(func(a openstack.Address) bool { return a.Port == p.ID && f.owner.Owns(a) }) != nil
		},
		func(p openstack.Port) bool { return p.IPv4.IsValid() },
		func(openstack.Port) bool { return true },
	} {
		if i := slices.IndexFunc(f.ports.Data, fits); i >= 0 {
			return f.ports.Data[i]
		}
	}
	return openstack.Port{}
}

func (f *facts) portChanged() bool { return f.equipping() && f.port().ID != f.status.PortID }

func notePort(_ context.Context, f *facts) (rules.Outcome, error) {
	f.status.PortID = f.port().ID
	return rules.Acted()
}

func (f *facts) needsAddresses() bool {
	return (f.running() || f.gone()) && f.addresses.stale(f.since())
}

func (c *controller) askAddresses(_ context.Context, f *facts) (rules.Outcome, error) {
	return ask(c, f, f.addresses, func(ctx context.Context, cloud *openstack.Client) (openstack.List[openstack.Address], error) {
		return cloud.Addresses(ctx)
	})
}

func (f *facts) find(fits func(openstack.Address) bool) *openstack.Address {
	if i := slices.IndexFunc(f.addresses.Data.Items, fits); i >= 0 {
		return &f.addresses.Data.Items[i]
	}
	return nil
}

func (f *facts) onPort(a openstack.Address) bool { return a.Port != "" && a.Port == f.status.PortID }

func (f *facts) isGiven(a openstack.Address) bool {
	given := string(f.spec.FloatingIP.Address)
	return given != "" && (a.ID == given || a.IP == given)
}

// wants reports whether the spec would have the server on an address.
func (f *facts) wants(a openstack.Address) bool {
	return f.isGiven(a) || f.owner.Owns(a) && (f.mode() == v1alpha1.FloatingIPAutomatic || f.mode() == v1alpha1.FloatingIPAlways)
}

// leaving are the addresses that are to be parted from. None that is attached elsewhere is ever among them.
func (f *facts) leaving(a openstack.Address) bool {
	switch {
	case a.Port != "" && !f.onPort(a):
		return false
	case f.equipping() && f.mode() == v1alpha1.FloatingIPReuse && f.spare() == nil && f.lacksAddress():
		return false // the one that is to replace it cannot be had
	case f.equipping():
		return !f.wants(a) || a.Port == "" && !f.isGiven(a) && f.find(func(other openstack.Address) bool { return f.onPort(other) && f.owner.Owns(other) }) != nil
	}
	return !f.hasServer() && (f.removing() || f.gone() && !f.running())
}

func (f *facts) toRelease() *openstack.Address {
	return f.find(func(a openstack.Address) bool {
		return f.owner.Owns(a) && !f.isGiven(a) && f.spec.DeletionPolicy != v1alpha1.DeletionKeepAddress && f.leaving(a)
	})
}

func (f *facts) toDetach() *openstack.Address {
	return f.find(func(a openstack.Address) bool {
		return f.onPort(a) && (f.owner.Owns(a) || a.ID == f.status.BorrowedIP) && f.leaving(a)
	})
}

func (c *controller) release(_ context.Context, f *facts) (rules.Outcome, error) {
	address := *f.toRelease()
	return c.write(f, "release "+address.ID, func(ctx context.Context, cloud *openstack.Client) error { return cloud.Release(ctx, address) })
}

func (c *controller) detach(_ context.Context, f *facts) (rules.Outcome, error) {
	address := *f.toDetach()
	return c.write(f, "detach "+address.ID, func(ctx context.Context, cloud *openstack.Client) error {
		return cloud.Attach(ctx, address, openstack.Port{})
	})
}

// lacksAddress is content with one that a person has attached, unless the spec names another.
func (f *facts) lacksAddress() bool {
	switch attached := f.find(f.onPort); {
	case !f.equipping() || f.mode() == v1alpha1.FloatingIPNever:
		return false
	case f.mode() == v1alpha1.FloatingIPReuse:
		return attached == nil || !f.isGiven(*attached)
	case f.mode() == v1alpha1.FloatingIPAlways:
		return attached == nil
	default:
		return attached == nil && f.port().Private() && (f.networks.stale(f.op.StartTime.Time) || len(f.networksThatAre(true)) > 0)
	}
}

// addressLost means that a settled server has been parted from the address that it is to have.
func (f *facts) addressLost() bool {
	return f.op.State == v1alpha1.StateComplete && f.status.FloatingIP != "" && f.mode() != v1alpha1.FloatingIPNever && f.lostByNow()
}

func (f *facts) lostByNow() bool {
	return f.hasServer() && f.server != nil && !f.server.Deleting() && f.addressesCurrent() && f.find(f.onPort) == nil && f.serverAsOf.After(f.addresses.asOf)
}

func (f *facts) addressesCurrent() bool { return f.connected() && !f.addresses.stale(f.since()) }

// spare is an address to attach, in place of a new one.
func (f *facts) spare() *openstack.Address {
	return f.find(func(a openstack.Address) bool { return a.Port == "" && f.wants(a) })
}

// allocating holds while provisioning may come to need a new address.
func (f *facts) allocating() bool {
	return (f.ordering() || f.lacksAddress()) && f.spare() == nil && (f.mode() == v1alpha1.FloatingIPAlways || f.mode() == v1alpha1.FloatingIPAutomatic)
}

func (f *facts) needsNetworks() bool {
	return (f.ordering() || f.lacksAddress()) && f.networks.stale(f.op.StartTime.Time)
}

// needsGateway holds where there is a choice of external networks, and the spec has not made it.
func (f *facts) needsGateway() bool {
	return f.allocating() && f.hasServer() && f.spec.FloatingIP.Network == "" && len(f.networksThatAre(true)) > 1 && f.gateway.stale(f.op.StartTime.Time)
}

func (c *controller) askGateway(_ context.Context, f *facts) (rules.Outcome, error) {
	network := f.port().Network
	return ask(c, f, f.gateway, func(ctx context.Context, cloud *openstack.Client) (string, error) { return cloud.Gateway(ctx, network) })
}

func (f *facts) externalNetwork() (string, error) {
	wanted, all := string(f.spec.FloatingIP.Network), f.networksThatAre(true)
	if wanted == "" && len(all) > 1 {
		wanted = f.gateway.Data
	}
	id, err := openstack.Pick("external network", wanted, all)
	if errs.Is(err, errs.Ambiguous) && wanted == "" {
		err = errs.New(errs.Ambiguous, "no router of the project leads from the server's network to an external one; add one, or name that in floatingIP.network")
	}
	return id, err
}

// addressFlaw is why the server cannot have its address, as far as that shows without asking for it.
func (f *facts) addressFlaw() error {
	if !f.ordering() && !f.lacksAddress() {
		return nil
	}
	switch address := f.find(f.wants); {
	case f.spare() != nil:
	case address != nil && (f.isGiven(*address) || f.hasServer()):
		return errs.New(errs.InUse, "the floating IP %s is attached to another port (%s), and is never taken from there; detach it and run `belay retry`, or change floatingIP", address.IP, address.Port)
	case f.mode() == v1alpha1.FloatingIPReuse:
		var all []string
		for _, each := range f.addresses.Data.Items {
			all = append(all, each.IP)
		}
		return errs.New(errs.NotFound, "the project has no floating IP %s; %s", f.spec.FloatingIP.Address, errs.Suggest(string(f.spec.FloatingIP.Address), all))
	case f.allocating() && (f.hasServer() || f.spec.FloatingIP.Network != "" || f.mode() == v1alpha1.FloatingIPAlways && len(f.networksThatAre(true)) == 0):
		_, err := f.externalNetwork()
		return err
	}
	return nil
}

func refuseAddress(_ context.Context, f *facts) (rules.Outcome, error) {
	return f.fail(f.addressFlaw())
}

func (f *facts) borrowing() bool {
	given := f.find(f.isGiven)
	return f.equipping() && given != nil && given.ID != f.status.BorrowedIP
}

func noteBorrowed(_ context.Context, f *facts) (rules.Outcome, error) {
	f.status.BorrowedIP = f.find(f.isGiven).ID
	return rules.Acted()
}

func (c *controller) attach(_ context.Context, f *facts) (rules.Outcome, error) {
	address, port := *f.spare(), f.port()
	return c.write(f, "attach "+address.ID, func(ctx context.Context, cloud *openstack.Client) error { return cloud.Attach(ctx, address, port) })
}

func (c *controller) allocate(_ context.Context, f *facts) (rules.Outcome, error) {
	network, _ := f.externalNetwork() // addressFlaw has checked it
	owner, port := f.owner, f.port()
	return c.write(f, "allocate for "+port.ID, func(ctx context.Context, cloud *openstack.Client) error {
		return cloud.Allocate(ctx, owner, network, port)
	})
}
