package openstack

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/pagination"
)

// Server is a virtual machine as Nova reports it.
type Server struct {
	ID, Name     string
	Status, Task string
	Fault        string
	// Progress is Nova's percentage, which most drivers leave at 0.
	Progress int
	Created  time.Time
	// Launched means that the server has run, and so may hold data.
	Launched              bool
	FixedIPs, FloatingIPs []string
	Volumes               []string
	Marks                 Marks
}

// These are the Nova statuses that Belay acts on.
const (
	StatusBuild  = "BUILD"
	StatusActive = "ACTIVE"
	StatusError  = "ERROR"
	// StatusUnknown means that Nova cannot tell the server's state, so its marks may be missing too. At Belay's microversion, a server whose
	// cell does not answer is left out of lists instead.
	StatusUnknown = "UNKNOWN"
)

// Deleting reports whether a deletion is under way.
func (s *Server) Deleting() bool { return strings.HasSuffix(s.Task, "deleting") }

func deleted(s servers.Server) bool { return s.Status == "DELETED" || s.Status == "SOFT_DELETED" }

func serverOf(s servers.Server) *Server {
	server := &Server{
		ID: s.ID, Name: s.Name, Status: s.Status, Task: s.TaskState, Fault: s.Fault.Message, Progress: s.Progress,
		Created: s.Created, Launched: !s.LaunchedAt.IsZero(), Marks: marksOf(s.Metadata),
	}
	var addresses map[string][]struct {
		Addr string
		Type string `json:"OS-EXT-IPS:type"`
	}
	data, _ := json.Marshal(s.Addresses)
	_ = json.Unmarshal(data, &addresses)
	for _, network := range slices.Sorted(maps.Keys(addresses)) {
		for _, address := range addresses[network] {
			if address.Type == "floating" {
				server.FloatingIPs = append(server.FloatingIPs, address.Addr)
			} else {
				server.FixedIPs = append(server.FixedIPs, address.Addr)
			}
		}
	}
	slices.SortStableFunc(server.FixedIPs, func(a, b string) int { return cmp.Compare(strings.Count(a, ":"), strings.Count(b, ":")) })
	for _, volume := range s.AttachedVolumes {
		server.Volumes = append(server.Volumes, volume.ID)
	}
	return server
}

// Servers lists the servers that an installation has created or, if installation is empty, all servers of the project.
func (c *Client) Servers(ctx context.Context, installation string) (List[*Server], error) {
	var filter servers.ListOpts
	if installation != "" {
		filter.Tags = installationTag(installation)
	}
	return listOf(ctx, "servers", servers.List(c.compute, filter), func(page pagination.Page) (found []*Server, err error) {
		all, err := servers.ExtractServers(page)
		for _, s := range slices.DeleteFunc(all, deleted) {
			found = append(found, serverOf(s))
		}
		return found, err
	})
}

// Server reads one server. It returns nil if Nova says that there is none.
func (c *Client) Server(ctx context.Context, id string) (*Server, error) {
	s, err := servers.Get(ctx, c.compute, id).Extract()
	err = classify("read the server", err)
	if err != nil || deleted(*s) {
		return nil, ignoreNotFound(err)
	}
	return serverOf(*s), nil
}

func ignoreNotFound(err error) error {
	if isResponse(err, http.StatusNotFound, "itemNotFound") || isResponse(err, http.StatusNotFound, "FloatingIPNotFound") {
		return nil
	}
	return err
}

// MaxUserData is the largest user data that fits Nova's limit of 65,535 bytes after base64.
const MaxUserData = 65535 / 4 * 3

// Order describes a server to create. Image, Flavor and Network are ids.
type Order struct {
	Name, Image, Flavor, Network string
	KeyPair, Zone, Password      string
	SecurityGroups               []string
	UserData                     []byte
	Boot                         *Boot
	Marks                        Marks
}

// Boot is a volume to boot from: the one with the ID, or else a new one.
type Boot struct {
	ID, Type string
	SizeGiB  int
	Keep     bool
}

// Create makes a server each time that it is called, and returns its id.
func (c *Client) Create(ctx context.Context, order Order) (string, error) {
	compute := *c.compute
	options := servers.CreateOpts{
		Name: order.Name, ImageRef: order.Image, FlavorRef: order.Flavor, Networks: []servers.Network{{UUID: order.Network}},
		SecurityGroups: order.SecurityGroups, AvailabilityZone: order.Zone, AdminPass: order.Password,
		Metadata: order.Marks.metadata(), Tags: order.Marks.tags(),
	}
	if len(order.UserData) > 0 {
		// gophercloud would pass on unencoded whatever happens to look encoded.
		options.UserData = base64.StdEncoding.AppendEncode(nil, order.UserData)
	}
	if boot := order.Boot; boot != nil {
		device := servers.BlockDevice{SourceType: servers.SourceVolume, DestinationType: servers.DestinationVolume, UUID: boot.ID}
		if boot.ID == "" {
			device.SourceType, device.UUID = servers.SourceImage, order.Image
			device.VolumeSize, device.VolumeType = boot.SizeGiB, boot.Type
			device.DeleteOnTermination = !boot.Keep
		}
		options.ImageRef = ""
		options.BlockDevice = []servers.BlockDevice{device}
		if boot.Type != "" {
			compute.Microversion = "2.67"
		}
	}
	made, err := servers.Create(ctx, &compute, keypairs.CreateOptsExt{CreateOptsBuilder: options, KeyName: order.KeyPair}, nil).Extract()
	return made.ID, classify("create the server", err)
}

// Delete begins the deletion of a server, if there is one.
func (c *Client) Delete(ctx context.Context, id string) error {
	return ignoreNotFound(classify("delete the server", servers.Delete(ctx, c.compute, id).ExtractErr()))
}
