package openstack

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/pagination"
)

// Port is a network port of a server.
type Port struct {
	ID, Network string
	// IPv4 is the port's first IPv4 address, if it has one.
	IPv4 netip.Addr
}

var sharedSpace = netip.MustParsePrefix("100.64.0.0/10")

// Private reports whether the port has an IPv4 address that the internet does not reach.
func (p Port) Private() bool { return p.IPv4.IsPrivate() || sharedSpace.Contains(p.IPv4) }

// Ports lists the ports of a server.
func (c *Client) Ports(ctx context.Context, server string) (found []Port, err error) {
	list, err := listOf(ctx, "ports", ports.List(c.network, ports.ListOpts{DeviceID: server}), ports.ExtractPorts)
	for _, p := range list.Items {
		port := Port{ID: p.ID, Network: p.NetworkID}
		for _, fixed := range p.FixedIPs {
			if ip, _ := netip.ParseAddr(fixed.IPAddress); ip.Is4() && !port.IPv4.IsValid() {
				port.IPv4 = ip
			}
		}
		if p.DeviceID == server {
			found = append(found, port)
		}
	}
	return found, err
}

// Address is a floating IP. Port is empty unless the address is in use.
type Address struct {
	ID, IP, Port string
	// Description names the Owner, if Belay allocated the address.
	Description string

	revision int
}

// Addresses lists the project's floating IPs.
func (c *Client) Addresses(ctx context.Context) (List[Address], error) {
	pager := floatingips.List(c.network, floatingips.ListOpts{ProjectID: c.projectID})
	list, err := listOf(ctx, "floating IPs", pager, func(page pagination.Page) (found []Address, err error) {
		var all []struct {
			ID, Description string
			IP              string     `json:"floating_ip_address"`
			Port            string     `json:"port_id"`
			Revision        int        `json:"revision_number"`
			Forwardings     []struct{} `json:"port_forwardings"`
		}
		err = floatingips.ExtractFloatingIPsInto(page, &all)
		for _, f := range all {
			if len(f.Forwardings) > 0 {
				f.Port = "by port forwarding"
			}
			found = append(found, Address{f.ID, f.IP, f.Port, f.Description, f.Revision})
		}
		return found, err
	})
	if list.Requests == 1 && isResponse(err, http.StatusNotFound, "HTTPNotFound") {
		return list, nil // this Neutron does no routing
	}
	return list, err
}

// Allocate creates a floating IP and attaches it in one request. That is safe to repeat, since a port takes only one floating IP.
func (c *Client) Allocate(ctx context.Context, owner Owner, network string, port Port) error {
	err := classify("create a floating IP", floatingips.Create(ctx, c.network, floatingips.CreateOpts{
		Description: owner.Description(), FloatingNetworkID: network, PortID: port.ID, FixedIP: port.fixedIP(),
	}).Err)
	return retryableIf(err, isResponse(err, http.StatusConflict, "FloatingIPPortAlreadyAssociated"))
}

func (p Port) fixedIP() string {
	if !p.IPv4.IsValid() {
		return ""
	}
	return p.IPv4.String()
}

// Attach moves an address to a port or, with none, detaches it. It fails if the address has changed since it was
// read: Neutron would otherwise take it from whoever has it by now.
func (c *Client) Attach(ctx context.Context, address Address, port Port) error {
	what := "attach "
	if port.ID == "" {
		what = "detach "
	}
	options := floatingips.UpdateOpts{PortID: &port.ID, FixedIP: port.fixedIP(), RevisionNumber: &address.revision}
	return retryIfChanged(classify(what+address.IP, floatingips.Update(ctx, c.network, address.ID, options).Err))
}

// Release deletes a floating IP. Like Attach, it fails if the address has changed since it was read.
func (c *Client) Release(ctx context.Context, address Address) error {
	_, err := c.network.Delete(ctx, c.network.ServiceURL("floatingips", address.ID), &gophercloud.RequestOpts{ //nolint:bodyclose // gophercloud does.
		MoreHeaders: map[string]string{"If-Match": fmt.Sprint("revision_number=", address.revision)},
	})
	return retryIfChanged(classify("release "+address.IP, err))
}

// retryIfChanged ignores the error for an address that is gone, and makes the error for a changed address retryable.
func retryIfChanged(err error) error {
	return retryableIf(ignoreNotFound(err), err != nil && ErrorOf(err).status == http.StatusPreconditionFailed)
}
