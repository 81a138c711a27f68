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

// addressFacts are what the cloud has said of the project's networks and floating IPs, and of the server's ports.
type addressFacts struct {
	*objectFacts
	ports     snapshot[[]openstack.Port]
	addresses snapshot[openstack.List[openstack.Address]]
	networks  snapshot[[]openstack.Named]
	gateway   snapshot[string]
}

func (f *objectFacts) mode() string {
	return cmp.Or(f.spec.FloatingIP.Mode, v1alpha1.FloatingIPAutomatic)
}

func (f *addressFacts) needsPort() bool {
	return f.configuring() && (f.ports.stale(f.op.StartTime.Time) || len(f.ports.Data) == 0 && f.mode() != v1alpha1.FloatingIPNever)
}

func (c *controller) askPorts(_ context.Context, f *facts) (rules.Outcome, error) {
	switch {
	case f.ports.stale(f.op.StartTime.Time):
		return f.ports.ask(c, f)
	case f.serverAsOf.Before(f.ports.asOf): // the server may have lost its port by being deleted
		return f.byID.ask(c, f)
	}
	return f.ports.poll(c, f, fastPoll)
}

// port chooses the server's port for the floating IP: the port in status, or else one that has an address of ours, or else the first
// with an IPv4 address, or else the first.
func (f *addressFacts) port() openstack.Port {
	for _, fits := range []func(openstack.Port) bool{
		func(p openstack.Port) bool { return p.ID == f.status.PortID },
		func(p openstack.Port) bool {
			return f.findAddress(func(a openstack.Address) bool { return a.Port == p.ID && f.owner.Owns(a) }) != nil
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

func (f *addressFacts) portChanged() bool { return f.configuring() && f.port().ID != f.status.PortID }

func recordPort(f *facts) { f.status.PortID = f.port().ID }

func (f *facts) needsAddresses() bool {
	return (f.running() || f.gone()) && f.addresses.stale(f.lastChange())
}

func (f *addressFacts) findAddress(fits func(openstack.Address) bool) *openstack.Address {
	if i := slices.IndexFunc(f.addresses.Data.Items, fits); i >= 0 {
		return &f.addresses.Data.Items[i]
	}
	return nil
}

func (f *addressFacts) onPort(a openstack.Address) bool {
	return a.Port != "" && a.Port == f.status.PortID
}

// isGiven reports whether the spec names the address.
func (f *addressFacts) isGiven(a openstack.Address) bool {
	given := string(f.spec.FloatingIP.Address)
	return given != "" && (a.ID == given || a.IP == given)
}

// wants reports whether the spec allows the address as the server's floating IP.
func (f *addressFacts) wants(a openstack.Address) bool {
	return f.isGiven(a) || f.owner.Owns(a) && (f.mode() == v1alpha1.FloatingIPAutomatic || f.mode() == v1alpha1.FloatingIPAlways)
}

// mustGiveUp reports whether the address has to be detached or released. That never holds for an address that is attached to another
// port.
func (f *addressFacts) mustGiveUp(a openstack.Address) bool {
	switch {
	case a.Port != "" && !f.onPort(a):
		return false
	case f.configuring() && f.mode() == v1alpha1.FloatingIPReuse && f.freeAddress() == nil && f.lacksAddress():
		return false // the address that would replace it is not available
	case f.configuring():
		attached := f.findAddress(func(other openstack.Address) bool { return f.onPort(other) && f.owner.Owns(other) })
		surplus := a.Port == "" && !f.isGiven(a) && attached != nil
		return !f.wants(a) || surplus
	}
	return !f.hasServer() && (f.removing() || f.gone() && !f.running())
}

func (f *addressFacts) toRelease() *openstack.Address {
	return f.findAddress(func(a openstack.Address) bool {
		return f.owner.Owns(a) && !f.isGiven(a) && f.spec.DeletionPolicy != v1alpha1.DeletionKeepAddress && f.mustGiveUp(a)
	})
}

func (f *addressFacts) toDetach() *openstack.Address {
	return f.findAddress(func(a openstack.Address) bool {
		return f.onPort(a) && (f.owner.Owns(a) || a.ID == f.status.BorrowedIP) && f.mustGiveUp(a)
	})
}

func (c *controller) releaseAddress(_ context.Context, f *facts, address *openstack.Address) (rules.Outcome, error) {
	return c.write(f, "release "+address.ID, func(ctx context.Context, cloud *openstack.Client) error { return cloud.Release(ctx, *address) })
}

func (c *controller) detach(_ context.Context, f *facts, address *openstack.Address) (rules.Outcome, error) {
	return c.write(f, "detach "+address.ID, func(ctx context.Context, cloud *openstack.Client) error {
		return cloud.Attach(ctx, *address, openstack.Port{})
	})
}

// lacksAddress reports whether provisioning still has to attach a floating IP. An address that a person has attached is enough, unless
// the spec names another.
func (f *addressFacts) lacksAddress() bool {
	switch attached := f.findAddress(f.onPort); {
	case !f.configuring() || f.mode() == v1alpha1.FloatingIPNever:
		return false
	case f.mode() == v1alpha1.FloatingIPReuse:
		return attached == nil || !f.isGiven(*attached)
	case f.mode() == v1alpha1.FloatingIPAlways:
		return attached == nil
	default:
		return attached == nil && f.port().Private() && (f.networks.stale(f.op.StartTime.Time) || len(f.networksThatAre(true)) > 0)
	}
}

// addressLost reports whether a settled server has been detached from the floating IP that it should have.
func (f *facts) addressLost() bool {
	return f.op.State == v1alpha1.StateComplete && f.status.FloatingIP != "" && f.mode() != v1alpha1.FloatingIPNever && f.seenWithoutAddress()
}

// seenWithoutAddress reports whether the port has no floating IP although the server was seen alive afterwards, which rules out a
// deletion as the cause.
func (f *facts) seenWithoutAddress() bool {
	return f.hasServer() && f.server != nil && !f.server.Deleting() &&
		f.addressesCurrent() && f.findAddress(f.onPort) == nil && f.serverAsOf.After(f.addresses.asOf)
}

func (f *facts) addressesCurrent() bool { return f.connected() && !f.addresses.stale(f.lastChange()) }

// freeAddress returns an unattached address that can be used instead of a new one, or nil.
func (f *addressFacts) freeAddress() *openstack.Address {
	return f.findAddress(func(a openstack.Address) bool { return a.Port == "" && f.wants(a) })
}

// allocating reports whether provisioning may need to allocate a new address.
func (f *addressFacts) allocating() bool {
	return (f.preparing() || f.lacksAddress()) && f.freeAddress() == nil &&
		(f.mode() == v1alpha1.FloatingIPAlways || f.mode() == v1alpha1.FloatingIPAutomatic)
}

func (f *addressFacts) needsNetworks() bool {
	return (f.preparing() || f.lacksAddress()) && f.networks.stale(f.op.StartTime.Time)
}

// needsGateway reports whether the routers have to be read, because there are several external networks and the spec names none.
func (f *addressFacts) needsGateway() bool {
	return f.allocating() && f.hasServer() && f.spec.FloatingIP.Network == "" &&
		len(f.networksThatAre(true)) > 1 && f.gateway.stale(f.op.StartTime.Time)
}

func (f *addressFacts) externalNetwork() (string, error) {
	wanted, all := string(f.spec.FloatingIP.Network), f.networksThatAre(true)
	if wanted == "" && len(all) > 1 {
		wanted = f.gateway.Data
	}
	id, err := openstack.Pick("external network", wanted, all)
	if errs.Is(err, errs.Ambiguous) && wanted == "" {
		err = errs.New(errs.Ambiguous,
			"no router of the project leads from the server's network to an external one; add one, or name that in floatingIP.network")
	}
	return id, err
}

// addressError returns why the server cannot have its floating IP, as far as that is known without trying, or nil.
func (f *addressFacts) addressError() error {
	if !f.preparing() && !f.lacksAddress() {
		return nil
	}
	switch address := f.findAddress(f.wants); {
	case f.freeAddress() != nil:
	case address != nil && (f.isGiven(*address) || f.hasServer()):
		return errs.New(errs.InUse,
			"the floating IP %s is attached to another port (%s), and is never taken from there; detach it and run `belay retry`, or change floatingIP",
			address.IP, address.Port)
	case f.mode() == v1alpha1.FloatingIPReuse:
		var all []string
		for _, each := range f.addresses.Data.Items {
			all = append(all, each.IP)
		}
		given := string(f.spec.FloatingIP.Address)
		return errs.New(errs.NotFound, "the project has no floating IP %s; %s", given, errs.Suggest(given, all))
	case f.allocating() && (f.hasServer() || f.spec.FloatingIP.Network != "" || f.mode() == v1alpha1.FloatingIPAlways && len(f.networksThatAre(true)) == 0):
		_, err := f.externalNetwork()
		return err
	}
	return nil
}

func refuseAddress(_ context.Context, f *facts) (rules.Outcome, error) {
	return f.fail(f.addressError())
}

// borrowing reports whether the address that the spec names is not yet recorded in status.
func (f *addressFacts) borrowing() bool {
	given := f.findAddress(f.isGiven)
	return f.configuring() && given != nil && given.ID != f.status.BorrowedIP
}

func recordBorrowed(f *facts) { f.status.BorrowedIP = f.findAddress(f.isGiven).ID }

func (c *controller) attach(_ context.Context, f *facts) (rules.Outcome, error) {
	address, port := *f.freeAddress(), f.port()
	return c.write(f, "attach "+address.ID, func(ctx context.Context, cloud *openstack.Client) error { return cloud.Attach(ctx, address, port) })
}

func (c *controller) allocate(_ context.Context, f *facts) (rules.Outcome, error) {
	network, _ := f.externalNetwork() // addressError has checked the network
	owner, port := f.owner, f.port()
	return c.write(f, "allocate for "+port.ID, func(ctx context.Context, cloud *openstack.Client) error {
		return cloud.Allocate(ctx, owner, network, port)
	})
}
