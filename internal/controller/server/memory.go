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

// All in this file can be lost at any moment, at the cost of asking again.

// cloudAccount is one set of credentials.
type cloudAccount struct {
	credentials openstack.Credentials
	login       query[*openstack.Client]
	// project is set once it has logged in. With apart, it is one that no other account has.
	project   *project
	apart     bool
	heldUntil time.Time
}

// part gives lists of its own to an account that may not read all that the others of its project may.
func (a *cloudAccount) part() {
	if !a.apart {
		a.apart, a.project = true, &project{heldUntil: a.project.heldUntil}
	}
}

// learn takes from one failure what holds for the others.
func (a *cloudAccount) learn(now time.Time, client *openstack.Client, err error) {
	if err == nil {
		return
	}
	held := &a.heldUntil
	if a.project != nil {
		held = &a.project.heldUntil
	}
	*held = latest(*held, openstack.ErrorOf(err).NotBefore(now))
	// Credentials that no longer work must not spoil the lists of those that do.
	if errs.Is(err, errs.WrongPassword) && client != nil && client == a.login.Data {
		a.login = query[*openstack.Client]{}
	}
}

// project holds the lists that its Servers share.
type project struct {
	servers   query[openstack.List[*openstack.Server]]
	addresses query[openstack.List[openstack.Address]]
	networks  query[[]openstack.Named]
	flavors   query[[]openstack.Named]
	// images are ids, by the name that was looked up.
	images map[v1alpha1.CloudName]*query[string]
	// heldUntil is what Retry-After has asked for.
	heldUntil time.Time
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

// crew is what is known of one Server.
type crew struct {
	key client.ObjectKey
	uid types.UID
	// ctx ends with the operation, and its own requests with it.
	ctx  context.Context
	stop context.CancelFunc
	// written is the version of our last write.
	written string
	// roused means that a pass is due, and hurried that it waits for its server to change.
	roused, hurried bool

	account *cloudAccount
	// secret is the last reading of the credentials.
	secret secretReading

	gateway query[string]
	// create is the request for a new server, and change is the latest of all other writes.
	create query[string]
	change query[struct{}]

	machine *machine
	memo    memo
}

// memo holds the plain values that one reconcile of a Server leaves for the next.
// The rules work on a copy in their facts, which Reconcile stores after the action.
type memo struct {
	// order is the server to create. It was prepared for the operation that started at orderedAt.
	order     openstack.Order
	orderedAt time.Time
	// permit is the attempt that this process has recorded in status and not yet sent.
	permit int32
	// sent is the attempt that the query create is about.
	sent int32
	// changing describes the write that the query change is about.
	changing string
	// goneAt is when this process last learned that a server had gone.
	goneAt time.Time
	// stored holds the server's password and console URL as they last went into the Secret.
	stored [2]string
}

// machine is what is known of one server by its id.
type machine struct {
	id       string
	server   query[*openstack.Server]
	ports    query[[]openstack.Port]
	volumes  query[[]openstack.Volume]
	password query[string]
	console  query[string]
}

type secretReading struct {
	at      time.Time
	source  string
	version string
	err     error
}

func versionOf(secret *corev1.Secret) string {
	return string(secret.UID) + "/" + secret.ResourceVersion
}

// crewOf and dismiss take the lock. The others need it held.
func (c *controller) crewOf(object client.Object) *crew {
	key := client.ObjectKeyFromObject(object)
	c.mu.Lock()
	defer c.mu.Unlock()
	found := c.crews[key]
	if found == nil || found.uid != object.GetUID() {
		if found != nil {
			found.stop()
		}
		found = &crew{key: key, uid: object.GetUID(), machine: &machine{}}
		found.ctx, found.stop = context.WithCancel(c.lifetime)
		c.crews[key] = found
	}
	return found
}

func (c *controller) dismiss(key client.ObjectKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if gone := c.crews[key]; gone != nil {
		gone.stop()
		delete(c.crews, key)
		c.sweep()
	}
}

// hangUp ends a Server's own requests.
func (c *controller) hangUp(crew *crew) {
	crew.stop()
	crew.ctx, crew.stop = context.WithCancel(c.lifetime)
	crew.memo.permit = 0
}

func (c *controller) join(crew *crew, credentials openstack.Credentials) {
	digest := credentials.Digest()
	if c.accounts[digest] == nil {
		c.accounts[digest] = &cloudAccount{credentials: credentials}
	}
	if crew.account != c.accounts[digest] {
		crew.account = c.accounts[digest]
		c.sweep()
	}
}

func (c *controller) projectOf(a *cloudAccount) *project {
	if !a.login.Known() {
		return &project{}
	}
	if identity := a.login.Data.Identity; !a.apart {
		if c.projects[identity] == nil {
			c.projects[identity] = &project{}
		}
		a.project = c.projects[identity]
	}
	return a.project
}

// sweep forgets what no Server uses.
func (c *controller) sweep() {
	accounts, projects := map[*cloudAccount]bool{}, map[*project]bool{}
	for _, crew := range c.crews {
		if accounts[crew.account] = true; crew.account != nil {
			projects[crew.account.project] = true
		}
	}
	maps.DeleteFunc(c.accounts, func(_ string, a *cloudAccount) bool { return !accounts[a] })
	maps.DeleteFunc(c.projects, func(_ string, p *project) bool { return !projects[p] })
}

func (c *controller) rouse(crew *crew) {
	crew.roused = true
	c.wake(crew.key)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
