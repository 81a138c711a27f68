package openstack

import (
	"cmp"
	"context"
	"net/http"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/remoteconsoles"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/volumeattach"
)

// Volume is one that is attached.
type Volume struct{ ID, Device string }

// Volumes lists a server's.
func (c *Client) Volumes(ctx context.Context, server string) (volumes []Volume, err error) {
	list, err := listOf(ctx, "volumes", volumeattach.List(c.compute, server), volumeattach.ExtractVolumeAttachments)
	for _, attachment := range list.Items {
		volumes = append(volumes, Volume{attachment.VolumeID, attachment.Device})
	}
	return volumes, err
}

// Password is what the guest has posted, encrypted to its key pair, or nothing.
func (c *Client) Password(ctx context.Context, server string) (string, error) {
	password, err := servers.GetPassword(ctx, c.compute, server).ExtractPassword(nil)
	return password, judge("read the password", err)
}

// Console is a new URL, of the first kind that the cloud offers. It lets anyone in until it expires.
func (c *Client) Console(ctx context.Context, server string) (_ string, first error) {
	for _, kind := range []remoteconsoles.CreateOpts{
		{Protocol: remoteconsoles.ConsoleProtocolVNC, Type: remoteconsoles.ConsoleTypeNoVNC},
		{Protocol: remoteconsoles.ConsoleProtocolSPICE, Type: remoteconsoles.ConsoleTypeSPICEHTML5},
		{Protocol: remoteconsoles.ConsoleProtocolSerial, Type: remoteconsoles.ConsoleTypeSerial},
	} {
		console, err := remoteconsoles.Create(ctx, c.compute, server, kind).Extract()
		if err == nil && console != nil {
			return console.URL, nil
		}
		err = judge("open a console", err)
		if first = cmp.Or(first, err); !is(err, http.StatusBadRequest, "badRequest") {
			break
		}
	}
	return "", first
}
