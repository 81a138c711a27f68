package openstack

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"belay.dev/belay/internal/base/errs"
)

// Named is an image, a flavor or a network.
type Named struct {
	ID, Name string
	External bool `json:"router:external"`
}

// Pick returns the id of the item whose id or name is wanted. If wanted is empty, there has to be exactly one item.
func Pick(kind, wanted string, all []Named) (string, error) {
	var names, found []string
	for _, each := range all {
		names = append(names, cmp.Or(each.Name, each.ID))
		if each.ID == wanted {
			return each.ID, nil
		}
		if each.Name == wanted || wanted == "" {
			found = append(found, each.ID)
		}
	}
	slices.Sort(found)
	slices.Sort(names)
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(all) == 0:
		return "", errs.New(errs.NotFound, "the project has no %s at all; create one", kind)
	case wanted == "":
		return "", errs.New(errs.Ambiguous, "the project has more than one %s (%s); name one", kind, strings.Join(names, ", "))
	case len(found) == 0:
		return "", errs.New(errs.NotFound, "the cloud has no %s %q; %s", kind, wanted, errs.Suggest(wanted, names))
	}
	return "", errs.New(errs.Ambiguous, "the cloud has more than one %s named %q; give one of their ids: %s", kind, wanted, strings.Join(found, ", "))
}

// listNamed lists the networks, the flavors or the images. Each page has its items under that word.
func listNamed(ctx context.Context, what string, pager pagination.Pager) ([]Named, error) {
	list, err := listOf(ctx, what, pager, func(page pagination.Page) (found []Named, err error) {
		var body map[string]json.RawMessage
		if err := (gophercloud.Result{Body: page.GetBody()}).ExtractInto(&body); err != nil {
			return nil, err
		}
		err = json.Unmarshal(body[what], &found)
		return found, err
	})
	return list.Items, err
}

// Networks lists the networks that the project sees.
func (c *Client) Networks(ctx context.Context) ([]Named, error) {
	return listNamed(ctx, "networks", networks.List(c.network, nil))
}

// Flavors lists the flavors that the project may use.
func (c *Client) Flavors(ctx context.Context) ([]Named, error) {
	return listNamed(ctx, "flavors", flavors.ListDetail(c.compute, nil))
}

// Image returns the id of the image with a name. An id is returned unchecked, since Nova knows images that no list shows.
func (c *Client) Image(ctx context.Context, wanted string) (string, error) {
	if wanted == "" || uuid.Validate(wanted) == nil && strings.Contains(wanted, "-") {
		return wanted, nil
	}
	if c.image == nil {
		return "", errs.New(errs.NotFound, "the cloud has no image service in which to look up %q; give the image's id", wanted)
	}
	found, err := listNamed(ctx, "images", images.List(c.image, images.ListOpts{Name: wanted}))
	if err == nil && len(found) == 0 {
		// The full list is read only to suggest a similar name.
		found, err = listNamed(ctx, "images", images.List(c.image, images.ListOpts{Limit: 1000}))
	}
	if err != nil {
		return "", err
	}
	return Pick("image", wanted, found)
}

// Gateway returns the id of the external network that a network is routed to, or "" if no visible router says so.
func (c *Client) Gateway(ctx context.Context, network string) (string, error) {
	all, err := listOf(ctx, "routers", routers.List(c.network, routers.ListOpts{}), routers.ExtractRouters)
	for _, router := range all.Items {
		if err != nil || router.GatewayInfo.NetworkID == "" {
			continue
		}
		var interfaces List[ports.Port]
		interfaces, err = listOf(ctx, "ports", ports.List(c.network, ports.ListOpts{NetworkID: network, DeviceID: router.ID}), ports.ExtractPorts)
		if len(interfaces.Items) > 0 {
			return router.GatewayInfo.NetworkID, nil
		}
	}
	return "", err
}
