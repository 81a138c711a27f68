package server

import (
	"cmp"
	"context"
	"time"

	"belay.dev/belay/internal/cloud/openstack"
)

// facts are what one reconcile knows of a Server. Conditions read only values that no other goroutine changes.
type facts struct {
	*objectFacts
	machineFacts
	addressFacts

	// Only actions use state and account, to start requests.
	state   *serverState
	account *cloudAccount

	memo memo
	// credentialsVersion identifies the contents of the Secret that holds the credentials.
	credentialsVersion string
	// sharedLists means that the project's lists serve other accounts too.
	sharedLists bool
	// credentialsErr is what is wrong with the credentials.
	credentialsErr error
	// retryAfter is the end of the pause that the cloud has asked for.
	retryAfter time.Time
	// fastPollers counts the Servers of the project that wait for their servers to be built or deleted.
	fastPollers int

	login   snapshot[*openstack.Client]
	flavors snapshot[[]openstack.Named]
	volumes snapshot[[]openstack.Volume]
	change  snapshot[struct{}]

	image, create, password, console snapshot[string]
}

func newFacts(object *objectFacts) *facts {
	return &facts{objectFacts: object, machineFacts: machineFacts{objectFacts: object}, addressFacts: addressFacts{objectFacts: object}}
}

// gather collects the facts from the object and from memory. It takes a snapshot of every query at one moment, and sends no request.
func (c *controller) gather(object *objectFacts, state *serverState) *facts {
	c.mu.Lock()
	defer c.mu.Unlock()
	account := cmp.Or(state.account, &cloudAccount{})
	project := c.projectOf(account)
	inAccount := func(other *serverState) bool { return other.account == account }
	inProject := func(other *serverState) bool { return other.account != nil && other.account.project == project }
	logIn := func(_ *openstack.Client, ctx context.Context) (*openstack.Client, error) {
		return openstack.Login(ctx, account.credentials, c.wrap)
	}

	f := newFacts(object)
	f.state, f.account, f.memo = state, account, state.memo
	f.credentialsErr, f.credentialsVersion = state.secret.err, state.secret.version
	f.sharedLists = account.login.Known() && !account.ownLists
	f.retryAfter = latest(account.retryAfter, project.retryAfter)
	for _, other := range c.states {
		if other.pollFast && inProject(other) {
			f.fastPollers++
		}
	}

	f.login = account.login.snapshot("login", logIn, inAccount)
	f.servers = project.servers.snapshot("servers", with((*openstack.Client).Servers, f.owner.Installation), inProject)
	f.addresses = project.addresses.snapshot("floatingIPs", (*openstack.Client).Addresses, inProject)
	f.networks = project.networks.snapshot("networks", (*openstack.Client).Networks, inProject)
	f.flavors = project.flavors.snapshot("flavors", (*openstack.Client).Flavors, inProject)
	f.image = project.image(f.spec.Image).snapshot("image", with((*openstack.Client).Image, string(f.spec.Image)), inProject)
	f.byID = state.machine.server.snapshot("server", with((*openstack.Client).Server, f.status.ID), nil)
	f.ports = state.machine.ports.snapshot("ports", with((*openstack.Client).Ports, f.status.ID), nil)
	f.volumes = state.machine.volumes.snapshot("volumes", with((*openstack.Client).Volumes, f.status.ID), nil)
	f.password = state.machine.password.snapshot("password", with((*openstack.Client).Password, f.status.ID), nil)
	f.console = state.machine.console.snapshot("console", with((*openstack.Client).Console, f.status.ID), nil)
	f.gateway = state.gateway.snapshot("routers", with((*openstack.Client).Gateway, f.port().Network), nil)
	// The action that sends a write supplies its request.
	f.create = state.create.snapshot("create", nil, nil)
	f.change = state.change.snapshot("change", nil, nil)
	return f
}

// wrongProject reports whether the credentials are for another project, where the server would seem to be gone.
func (f *facts) wrongProject() bool {
	return f.login.Known() && !f.neverAttempted() && f.status.Project != f.login.Data.Project
}

func (f *facts) connected() bool {
	return f.credentialsErr == nil && f.login.Known() && !f.wrongProject()
}

// lastChange returns the earliest time at which a request must have begun for its answer to show all that has been done.
func (f *facts) lastChange() time.Time {
	since := latest(f.create.ReceivedAt, f.create.ErrAt, f.change.ReceivedAt, f.change.ErrAt, f.memo.goneAt)
	if f.running() {
		return latest(since, f.op.StartTime.Time)
	}
	return since
}
