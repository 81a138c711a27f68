package server

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cloud/openstack"
)

// This file holds what the controller of Servers, which are OpenStack VMs, keeps in memory.
// Losing it at any moment only costs asking the cloud again.

// cloudAccount is the login for one set of credentials, which all Servers with those credentials share.
type cloudAccount struct {
	credentials openstack.Credentials
	login       query[*openstack.Client]
	// project is set once the account has logged in.
	project *project
	// ownLists means that no other account shares project.
	ownLists bool
	// retryAfter is the end of the pause that the cloud asked for before the account had a project.
	retryAfter time.Time
}

// useOwnLists stops the account from sharing its project's lists, because it may not read all that the other accounts may.
func (a *cloudAccount) useOwnLists() {
	if !a.ownLists {
		a.ownLists = true
		a.project = &project{retryAfter: a.project.retryAfter}
	}
}

// recordFailure applies what one failed request means for the account's other requests: a pause, or a login that no longer works.
func (a *cloudAccount) recordFailure(now time.Time, client *openstack.Client, err error) {
	if err == nil {
		return
	}
	held := &a.retryAfter
	if a.project != nil {
		held = &a.project.retryAfter
	}
	*held = latest(*held, openstack.ErrorOf(err).NotBefore(now))
	// Credentials that no longer work must not spoil the lists of those that do.
	if errs.Is(err, errs.WrongPassword) && client != nil && client == a.login.Data {
		a.login = query[*openstack.Client]{}
	}
}

// project holds the lists that the Servers of one OpenStack project share.
type project struct {
	servers   query[openstack.List[*openstack.Server]]
	addresses query[openstack.List[openstack.Address]]
	networks  query[[]openstack.Named]
	flavors   query[[]openstack.Named]
	// images holds the id of each image, by the name that was looked up.
	images map[v1alpha1.CloudName]*query[string]
	// retryAfter is the end of the pause that the cloud has asked for with Retry-After.
	retryAfter time.Time
}

func (p *project) image(name v1alpha1.CloudName) *query[string] {
	if p.images == nil {
		p.images = map[v1alpha1.CloudName]*query[string]{}
	}
	if p.images[name] == nil {
		p.images[name] = &query[string]{}
	}
	return p.images[name]
}

// serverState is what the controller remembers of one Server.
type serverState struct {
	key client.ObjectKey
	uid types.UID
	// ctx is the context of the Server's own requests. It is canceled and replaced when an operation fails.
	ctx    context.Context
	cancel context.CancelFunc
	// writtenVersion is the resourceVersion after our last write.
	writtenVersion string
	// queued means that a reconcile is due.
	queued bool
	// pollFast means that an operation waits for the server to be built or deleted.
	pollFast bool

	account *cloudAccount
	// secret is the last reading of the credentials.
	secret secretReading

	gateway query[string]
	// create is the request for a new server, and change is the latest of all other writes.
	create query[string]
	change query[struct{}]

	machine *machineState
	memo    memo
}

// follow drops what is known of an earlier server, once status names another.
func (s *serverState) follow(id string) {
	if s.machine.id != id {
		s.machine = &machineState{id: id}
		s.memo.storedDetails = [2]string{}
	}
}

// memo holds the plain values that one reconcile of a Server leaves for the next.
// Each reconcile changes a copy, which the method advance saves once the rule has run.
type memo struct {
	// order is the server to create. It was prepared for the operation that started at orderedAt.
	order     openstack.Order
	orderedAt time.Time
	// unsent is the attempt that this process has recorded in status and not yet sent.
	unsent int32
	// sent is the attempt that serverState.create is about.
	sent int32
	// lastWrite describes the write that serverState.change is about.
	lastWrite string
	// goneAt is when this process last learned that a server had gone.
	goneAt time.Time
	// storedDetails holds the server's password and console URL as they last went into the Secret.
	storedDetails [2]string
}

// machineState holds the queries about one OpenStack server. It is replaced when status names another id.
type machineState struct {
	id       string
	server   query[*openstack.Server]
	ports    query[[]openstack.Port]
	volumes  query[[]openstack.Volume]
	password query[string]
	console  query[string]
}

// secretReading is the result of reading the Secret with the credentials. Its source says which Secret was read, and as which
// ServiceAccount.
type secretReading struct {
	at      time.Time
	source  string
	version string
	err     error
}

func versionOf(secret *corev1.Secret) string {
	return string(secret.UID) + "/" + secret.ResourceVersion
}

// stateOf returns the state of a Server, which is new if the object is new or was recreated. It takes c.mu.
func (c *controller) stateOf(object client.Object) *serverState {
	key := client.ObjectKeyFromObject(object)
	c.mu.Lock()
	defer c.mu.Unlock()
	found := c.states[key]
	if found == nil || found.uid != object.GetUID() {
		if found != nil {
			found.cancel()
		}
		found = &serverState{key: key, uid: object.GetUID(), machine: &machineState{}}
		found.ctx, found.cancel = context.WithCancel(c.Lifetime)
		c.states[key] = found
	}
	return found
}

// forget cancels the requests of a Server that is gone, and drops its state. It takes c.mu.
func (c *controller) forget(key client.ObjectKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if gone := c.states[key]; gone != nil {
		gone.cancel()
		delete(c.states, key)
		c.dropUnused()
	}
}

// cancelRequests cancels a Server's own requests, and withdraws the permission to send a create request.
func (c *controller) cancelRequests(state *serverState) {
	state.cancel()
	state.ctx, state.cancel = context.WithCancel(c.Lifetime)
	state.memo.unsent = 0
}

// useAccount makes a Server use the account for the credentials. The caller holds c.mu.
func (c *controller) useAccount(state *serverState, credentials openstack.Credentials) {
	digest := credentials.Digest()
	if c.accounts[digest] == nil {
		c.accounts[digest] = &cloudAccount{credentials: credentials}
	}
	if state.account != c.accounts[digest] {
		state.account = c.accounts[digest]
		c.dropUnused()
	}
}

// projectOf returns the lists that an account uses, which are empty until it has logged in. The caller holds c.mu.
func (c *controller) projectOf(a *cloudAccount) *project {
	if !a.login.Known() {
		return &project{}
	}
	if !a.ownLists {
		identity := a.login.Data.Identity
		if c.projects[identity] == nil {
			c.projects[identity] = &project{}
		}
		a.project = c.projects[identity]
	}
	return a.project
}

// dropUnused forgets the accounts and projects that no Server uses. The caller holds c.mu.
func (c *controller) dropUnused() {
	accounts, projects := map[*cloudAccount]bool{}, map[*project]bool{}
	for _, state := range c.states {
		accounts[state.account] = true
		if state.account != nil {
			projects[state.account.project] = true
		}
	}
	maps.DeleteFunc(c.accounts, func(_ string, a *cloudAccount) bool { return !accounts[a] })
	maps.DeleteFunc(c.projects, func(_ string, p *project) bool { return !projects[p] })
}

// enqueue asks for a reconcile of a Server. The caller holds c.mu.
func (c *controller) enqueue(state *serverState) {
	state.queued = true
	c.Wake(state.key)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
