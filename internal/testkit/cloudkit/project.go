package cloudkit

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	gopher "github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"belay.dev/belay/internal/cloud/openstack"
	"belay.dev/belay/internal/testkit"
)

// Password is that of the users demo and admin.
const Password = "lab"

// Lab is the address of the real Keystone, or nothing.
var Lab = os.Getenv("E2E_OPENSTACK")

// Project is one as a person with the openstack command has it.
type Project struct {
	t       testing.TB
	AuthURL string
	// Fake is nil in the lab.
	Fake       *Fake
	ID, UserID string

	view        *openstack.Client
	user, admin *gophercloud.ProviderClient
}

// Open gives a test an empty project: the lab's, which tests have to take in turn, or else that of the fake.
func Open(t testing.TB, fake *Fake) *Project {
	t.Helper()
	if Lab != "" {
		p := At(t, Lab, nil)
		p.clear() // of what a test that was killed has left
		t.Cleanup(p.clear)
		return p
	}
	server := httptest.NewServer(fake)
	t.Cleanup(server.Close)
	return At(t, server.URL+"/identity/v3", fake)
}

// At is the project behind a Keystone.
func At(t testing.TB, authURL string, fake *Fake) *Project {
	t.Helper()
	p := &Project{t: t, AuthURL: authURL, Fake: fake}
	login := func(name string) *gophercloud.ProviderClient {
		provider, err := gopher.AuthenticatedClient(t.Context(), gophercloud.AuthOptions{IdentityEndpoint: authURL, Username: name, Password: Password, TenantName: name, DomainID: "default"})
		testkit.Must(t, err)
		return provider
	}
	p.user, p.admin = login("demo"), login("admin")
	result, _ := p.user.GetAuthResult().(tokens.CreateResult)
	project, _ := result.ExtractProject()
	user, _ := result.ExtractUser()
	var err error
	p.ID, p.UserID = project.ID, user.ID
	p.view, err = openstack.Login(t.Context(), p.Credentials("demo"), nil)
	testkit.Must(t, err)
	return p
}

// Credentials are those of demo or admin, each for the project of its name.
func (p *Project) Credentials(user string) openstack.Credentials {
	return openstack.Credentials{"OS_AUTH_URL": []byte(p.AuthURL), "OS_USERNAME": []byte(user), "OS_PASSWORD": []byte(Password), "OS_PROJECT_NAME": []byte(user)}
}

// CloudsYAML has the cloud lab.
func (p *Project) CloudsYAML() string {
	return fmt.Sprintf("clouds:\n  lab:\n    region_name: RegionOne\n    auth: {auth_url: %q, username: demo, password: %s, project_name: demo, user_domain_name: Default}\n", p.AuthURL, Password)
}

// Call sends METHOD SERVICE/PATH, and returns the object in the answer.
func (p *Project) Call(request, body string, args ...any) map[string]any {
	p.t.Helper()
	answer, err := p.call(request, fmt.Sprintf(body, args...))
	testkit.Must(p.t, err)
	return answer
}

func (p *Project) call(request, body string) (map[string]any, error) {
	method, path, _ := strings.Cut(request, " ")
	service, path, _ := strings.Cut(path, "/")
	provider := p.user
	if strings.Contains(path, "quota") {
		provider = p.admin
	}
	base, err := provider.EndpointLocator(gophercloud.EndpointOpts{Type: service, Availability: gophercloud.AvailabilityPublic})
	if err != nil {
		return nil, err
	}
	options := &gophercloud.RequestOpts{OkCodes: []int{200, 201, 202, 204}, KeepResponseBody: true, MoreHeaders: map[string]string{"X-OpenStack-Nova-API-Version": "2.52"}}
	if body != "" {
		options.JSONBody = json.RawMessage(body)
	}
	response, err := provider.Request(context.Background(), method, base+path, options)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer map[string]map[string]any
	_ = json.NewDecoder(response.Body).Decode(&answer)
	for _, inner := range answer {
		return inner, nil
	}
	return nil, nil
}

// Servers are all that exist.
func (p *Project) Servers() []*openstack.Server {
	p.t.Helper()
	list, err := p.view.Servers(context.Background(), "")
	testkit.Must(p.t, err)
	return list.Items
}

// Addresses are all that are allocated.
func (p *Project) Addresses() []openstack.Address {
	p.t.Helper()
	list, err := p.view.Addresses(context.Background())
	testkit.Must(p.t, err)
	return list.Items
}

// Want requires so many servers and addresses.
func (p *Project) Want(servers, addresses int) {
	p.t.Helper()
	testkit.Equal(p.t, map[string]int{"servers": len(p.Servers()), "addresses": len(p.Addresses())}, map[string]int{"servers": servers, "addresses": addresses})
}

// Network is the id of one.
func (p *Project) Network(name string) string {
	p.t.Helper()
	all, err := p.view.Networks(context.Background())
	testkit.Must(p.t, err)
	return all[slices.IndexFunc(all, func(n openstack.Named) bool { return n.Name == name })].ID
}

// Allocate makes an address that is attached to nothing.
func (p *Project) Allocate() (id, ip string) {
	p.t.Helper()
	made := p.Call("POST network/v2.0/floatingips", `{"floatingip": {"floating_network_id": %q}}`, p.Network("public"))
	return fmt.Sprint(made["id"]), fmt.Sprint(made["floating_ip_address"])
}

// Move attaches an address to a port or, with none, detaches it.
func (p *Project) Move(id, port string) {
	p.t.Helper()
	p.Call("PUT network/v2.0/floatingips/"+id, `{"floatingip": {"port_id": %s}}`, strings.Replace(`"`+port+`"`, `""`, "null", 1))
}

// Limit sets the quotas. -1 is none.
func (p *Project) Limit(servers, addresses int) {
	p.t.Helper()
	p.Call("PUT compute/os-quota-sets/"+p.ID, `{"quota_set": {"instances": %d, "cores": -1, "force": true}}`, servers)
	p.Call("PUT network/v2.0/quotas/"+p.ID, `{"quota": {"floatingip": %d}}`, addresses)
}

func (p *Project) clear() {
	p.Limit(-1, -1)
	for _, server := range p.Servers() {
		_, _ = p.call("POST compute/servers/"+server.ID+"/action", `{"unlock": null}`) // it may be going already
		_, _ = p.call(http.MethodDelete+" compute/servers/"+server.ID, "")
	}
	testkit.Eventually(p.t, "the lab has no server", func() bool { return len(p.Servers()) == 0 })
	for _, address := range p.Addresses() {
		p.Call("DELETE network/v2.0/floatingips/"+address.ID, "")
	}
}
