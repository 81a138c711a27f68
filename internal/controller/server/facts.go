package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cloud/openstack"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// facts are what one reconcile knows of a Server. Conditions read only values that no other goroutine changes.
type facts struct {
	now    time.Time
	object *v1alpha1.Server
	spec   *v1alpha1.ServerSpec
	status *v1alpha1.ServerStatus
	op     *v1alpha1.ServerOperation
	owner  openstack.Owner
	// request is a digest of all in the spec that an operation would do differently for.
	request string

	// Only actions use crew and account, to start requests.
	crew    *crew
	account *cloudAccount

	memo memo
	// credentialsVersion identifies the contents of the Secret that holds the credentials.
	credentialsVersion string
	// common means that the project's lists serve other accounts too.
	common bool
	// flaw is what is wrong with the credentials.
	flaw      error
	heldUntil time.Time
	// crowd is how many Servers of the project wait for their servers to change.
	crowd int
	answers

	// server is the newest word on the one that status names, from a request that began at serverAsOf. absent is a 404.
	server     *openstack.Server
	serverAsOf time.Time
	absent     bool
	// marked are those of the list that carry the object's marks, oldest first. namesake is of an earlier object of its name.
	marked   []*openstack.Server
	namesake *openstack.Server
}

// answers are all that the cloud has said.
type answers struct {
	login     seen[*openstack.Client]
	servers   seen[openstack.List[*openstack.Server]]
	addresses seen[openstack.List[openstack.Address]]
	networks  seen[[]openstack.Named]
	flavors   seen[[]openstack.Named]

	image, gateway, create, password, console seen[string]

	change  seen[struct{}]
	own     seen[*openstack.Server]
	ports   seen[[]openstack.Port]
	volumes seen[[]openstack.Volume]
}

func private[T any](name string, q *query[T]) seen[T] { return seen[T]{query: *q, live: q, name: name} }

func shared[T any](name string, q *query[T], users func(*crew) bool) seen[T] {
	return seen[T]{query: *q, live: q, name: name, users: users, shared: true}
}

func (c *controller) gather(ctx context.Context, object *v1alpha1.Server, own *crew) (*facts, error) {
	status := &object.Status
	f := &facts{now: c.Now(), object: object, spec: &object.Spec, status: status, op: status.Operation, crew: own, request: digest(object)}
	f.owner = openstack.Owner{Installation: cmp.Or(status.Installation, c.Installation), Object: cmp.Or(status.Owner, string(object.UID))}
	if err := c.readCredentials(ctx, f); err != nil {
		return nil, err
	}
	if own.machine.id != status.ID {
		own.machine = &machine{id: status.ID}
		own.memo.stored = [2]string{}
	}
	f.memo = own.memo
	c.mu.Lock()
	defer c.mu.Unlock()
	a, m := cmp.Or(own.account, &cloudAccount{}), own.machine
	p := c.projectOf(a)
	inProject := func(other *crew) bool { return other.account != nil && other.account.project == p }
	f.common = a.login.Known() && !a.apart
	f.account, f.heldUntil, f.answers = a, latest(a.heldUntil, p.heldUntil), answers{
		login:   shared("login", &a.login, func(other *crew) bool { return other.account == a }),
		servers: shared("servers", &p.servers, inProject), addresses: shared("floatingIPs", &p.addresses, inProject),
		networks: shared("networks", &p.networks, inProject), flavors: shared("flavors", &p.flavors, inProject),
		image: shared("image", p.image(f.spec.Image), inProject), gateway: private("routers", &own.gateway), create: private("create", &own.create), change: private("change", &own.change),
		own: private("server", &m.server), ports: private("ports", &m.ports), volumes: private("volumes", &m.volumes),
		password: private("password", &m.password), console: private("console", &m.console),
	}
	for _, other := range c.crews {
		if other.hurried && inProject(other) {
			f.crowd++
		}
	}
	if f.connected() {
		f.findServer()
	}
	return f, nil
}

func digest(object *v1alpha1.Server) string {
	spec := object.Spec
	if spec.PollInterval, spec.Recreate, spec.Suspend = "", false, false; object.DeletionTimestamp.IsZero() {
		spec.DeleteTimeout, spec.DeletionPolicy = "", ""
	}
	data, _ := json.Marshal(spec)
	return fmt.Sprintf("%.12x", sha256.Sum256(data))
}

func (f *facts) findServer() {
	f.server, f.serverAsOf = f.own.Data, f.own.asOf
	for _, listed := range f.servers.Data.Items {
		if listed.ID == f.status.ID && f.servers.asOf.After(f.own.asOf) {
			f.server, f.serverAsOf = listed, f.servers.asOf
		}
		switch marks := listed.Marks; {
		case marks.Owner == f.owner:
			f.marked = append(f.marked, listed)
		case marks.Installation == f.owner.Installation && marks.Name == f.name() && !listed.Deleting():
			f.namesake = listed
		}
	}
	slices.SortFunc(f.marked, func(a, b *openstack.Server) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	f.marked = slices.DeleteFunc(f.marked, f.isCopy)
	f.absent = f.own.Known() && f.server == nil
}

// isCopy tells a server that a person has cloned, marks and all, from one that a proxy has made by repeating our request.
func (f *facts) isCopy(s *openstack.Server) bool {
	return s.ID != f.status.ID && s.Marks.Attempt == f.status.Attempt && (f.server == nil || s.Created.Sub(f.server.Created) > 2*openstack.RequestTimeout)
}

func (f *facts) name() string { return f.object.Namespace + "/" + f.object.Name }

func (f *facts) deleting() bool { return !f.object.DeletionTimestamp.IsZero() }

func (f *facts) running() bool { return f.op != nil && f.op.State == v1alpha1.StateRunning }

func (f *facts) failed() bool { return f.op != nil && f.op.State == v1alpha1.StateFailed }

// removing covers a deletion, and the removal of a server that has failed to build.
func (f *facts) removing() bool { return f.running() && (f.op.Delete || f.op.Error != nil) }

func (f *facts) provisioning() bool { return f.running() && !f.removing() }

func (f *facts) hasServer() bool { return f.status.ID != "" }

func (f *facts) gone() bool { return f.status.GoneTime != nil }

func (f *facts) inDoubt() bool { return f.status.DoubtUntil != nil }

// untouched means that no request can have made anything.
func (f *facts) untouched() bool { return f.status.Attempts == 0 }

// elsewhere means that the credentials are for another project, where the server would seem to be gone.
func (f *facts) elsewhere() bool {
	return f.login.Known() && !f.untouched() && f.status.Project != f.login.Data.Project
}

func (f *facts) connected() bool { return f.flaw == nil && f.login.Known() && !f.elsewhere() }

// since is the time from which a request has to be, for its answer to show all that has been done.
func (f *facts) since() time.Time {
	since := latest(f.create.ReceivedAt, f.create.ErrAt, f.change.ReceivedAt, f.change.ErrAt, f.memo.goneAt)
	if f.running() {
		return latest(since, f.op.StartTime.Time)
	}
	return since
}

// foreign means that the server has lost its marks.
func (f *facts) foreign() bool {
	return f.server != nil && f.server.Status != openstack.StatusUnknown && f.server.Marks.Owner != f.owner
}

// changing holds while an operation waits for the server to be built, or to go.
func (f *facts) changing() bool {
	return f.running() && f.hasServer() && (f.removing() || f.server == nil || f.server.Deleting() ||
		f.server.Status == openstack.StatusBuild || f.server.Status == openstack.StatusUnknown)
}

// wait looks again at a time, or at the deadline if that comes first. A reply comes sooner by itself.
func (f *facts) wait(until time.Time) (rules.Outcome, error) {
	if until = earliest(until, f.now.Add(rereadSecret)); f.running() {
		until = earliest(until, f.op.Deadline.Time)
	}
	return rules.Wait("", "", until)
}

// fail ends the operation. The reason for which a server was being removed comes first.
func (f *facts) fail(err error) (rules.Outcome, error) {
	failure := loop.Failure(err)
	if earlier := f.op.Error; earlier != nil {
		failure.Reason, failure.Message = earlier.Reason, earlier.Message+". It is not removed yet: "+failure.Message
	}
	f.op.Error = failure
	return f.end(v1alpha1.StateFailed)
}

func (f *facts) end(state v1alpha1.State) (rules.Outcome, error) {
	f.op.State, f.op.EndTime = state, metatime.Micro(f.now)
	return rules.Acted()
}
