package openstack

import (
	"cmp"
	"context"
	"net/http"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/remoteconsoles"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/volumeattach"
)

// Volume is a volume that is attached to a server.
type Volume struct{ ID, Device string }

// Volumes lists the volumes of a server.
func (c *Client) Volumes(ctx context.Context, server string) (volumes []Volume, err error) {
	list, err := listOf(ctx, "volumes", volumeattach.List(c.compute, server), volumeattach.ExtractVolumeAttachments)
	for _, attachment := range list.Items {
		volumes = append(volumes, Volume{attachment.VolumeID, attachment.Device})
	}
	return volumes, err
}

// Password returns the password that the guest has posted, encrypted to its key pair, or "" if it has posted none.
func (c *Client) Password(ctx context.Context, server string) (string, error) {
	password, err := servers.GetPassword(ctx, c.compute, server).ExtractPassword(nil)
	return password, classify("read the password", err)
}

// Console returns a new console URL, of the first kind that the cloud offers. The URL lets anyone in until it expires.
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
		err = classify("open a console", err)
		first = cmp.Or(first, err)
		if !isResponse(err, http.StatusBadRequest, "badRequest") {
			break
		}
	}
	return "", first
}
