package openstack

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/safehttp"
	"belay.dev/belay/internal/base/version"
)

const (
	// RequestTimeout bounds each request, and so each page of a list.
	RequestTimeout = 2 * time.Minute
	// microversion is the first Nova API version in which a server can be created with tags.
	microversion = "2.52"
	maxPages     = 1000
)

// Client is a login to one project. It renews its token when the cloud refuses the token.
type Client struct {
	// Project is the project's id and region. Identity adds the endpoints, so it is equal for clients that see the same resources.
	Project, Identity string

	projectID               string
	compute, network, image *gophercloud.ServiceClient
}

// Login gets a token and finds the services. If wrap is not nil, it wraps the HTTP transport.
func Login(ctx context.Context, credentials Credentials, wrap func(http.RoundTripper) http.RoundTripper) (*Client, error) {
	options, err := credentials.authOptions()
	if err != nil {
		return nil, err
	}
	transport, err := safehttp.Transport(credentials)
	if err != nil {
		return nil, err
	}
	transport.TLSClientConfig.InsecureSkipVerify = credentials.insecure()
	provider, err := openstack.NewClient(options.IdentityEndpoint)
	if err != nil {
		return nil, errs.New(errs.Invalid, "OS_AUTH_URL: %v", err)
	}
	provider.UserAgent.Prepend("belay/" + version.String())
	provider.HTTPClient = http.Client{Transport: transport, Timeout: RequestTimeout}
	if wrap != nil {
		provider.HTTPClient.Transport = wrap(transport)
	}
	if err := openstack.AuthenticateV3(ctx, provider, options, gophercloud.EndpointOpts{}); err != nil {
		return nil, classify("log in at "+options.IdentityEndpoint, err)
	}
	result, _ := provider.GetAuthResult().(tokens.CreateResult)
	project, projectErr := result.ExtractProject()
	catalog, catalogErr := result.ExtractServiceCatalog()
	if projectErr != nil || catalogErr != nil || project == nil {
		return nil, errs.New(errs.Invalid, "%s gave no token for a project; check OS_AUTH_URL and OS_PROJECT_NAME", options.IdentityEndpoint)
	}
	availability := strings.TrimSuffix(cmp.Or(credentials.get("INTERFACE", "ENDPOINT_TYPE"), "public"), "URL")
	at := locator{provider, catalog, credentials.get("REGION_NAME"), availability}
	c := &Client{projectID: project.ID, compute: at.service("compute", ""), network: at.service("network", "v2.0/"), image: at.service("image", "v2/")}
	if c.compute == nil || c.network == nil {
		return nil, errs.New(errs.NotFound,
			"the cloud has no %s compute and network service in the region %q; check OS_REGION_NAME and OS_INTERFACE", at.availability, at.region)
	}
	c.compute.Microversion = microversion
	c.Project = project.ID + "@" + at.region
	c.Identity = strings.Join([]string{provider.IdentityBase, c.Project, c.compute.Endpoint}, " ")
	return c, nil
}

// locator finds services in the catalog. It replaces gophercloud's lookup, which sends requests that no context can stop.
type locator struct {
	provider             *gophercloud.ProviderClient
	catalog              *tokens.ServiceCatalog
	region, availability string
}

// service returns a client for a service, or nil if the catalog has none. If no region was given, the first service found sets it.
func (l *locator) service(kind, version string) *gophercloud.ServiceClient {
	for _, service := range l.catalog.Entries {
		for _, endpoint := range service.Endpoints {
			if service.Type == kind && endpoint.Interface == l.availability && slices.Contains([]string{"", endpoint.Region, endpoint.RegionID}, l.region) {
				address := gophercloud.NormalizeURL(endpoint.URL)
				l.region = cmp.Or(endpoint.RegionID, endpoint.Region)
				return &gophercloud.ServiceClient{
					ProviderClient: l.provider, Type: kind, Endpoint: address, ResourceBase: strings.TrimSuffix(address, version) + version,
				}
			}
		}
	}
	return nil
}

// List holds the items of all pages of a list.
type List[T any] struct {
	Items []T
	// Requests is how many requests the list took.
	Requests int
}

func listOf[T any](ctx context.Context, what string, pager pagination.Pager, extract func(pagination.Page) ([]T, error)) (List[T], error) {
	list := List[T]{Requests: 1}
	err := pager.EachPage(ctx, func(_ context.Context, page pagination.Page) (bool, error) {
		items, err := extract(page)
		if next, _ := page.NextPageURL(); next != "" {
			list.Requests++
		}
		list.Items = append(list.Items, items...)
		if list.Requests > maxPages {
			err = errs.New(errs.Failed, "it has more than %d pages", maxPages)
		}
		return true, err
	})
	if failure := classify("list the "+what, err); failure != nil {
		// A failure on a later page is worth a retry, since the item that marks the page may have been deleted meanwhile.
		return list, retryableIf(failure, list.Requests > 1)
	}
	return list, nil
}
