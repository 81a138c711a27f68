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
	// specDigest covers the fields of the spec whose change calls for a new operation.
	specDigest string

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
	answers

	// server is the newest answer about the server that status names, from a request that began at serverAsOf.
	server     *openstack.Server
	serverAsOf time.Time
	// absent means that the cloud has answered 404 for that server.
	absent bool
	// marked holds the listed servers that carry this object's marks, oldest first.
	marked []*openstack.Server
	// predecessor is a server that was created for an earlier object of the same name.
	predecessor *openstack.Server
}

// answers holds the latest reply to each kind of request.
type answers struct {
	login     snapshot[*openstack.Client]
	servers   snapshot[openstack.List[*openstack.Server]]
	addresses snapshot[openstack.List[openstack.Address]]
	networks  snapshot[[]openstack.Named]
	flavors   snapshot[[]openstack.Named]

	image, gateway, create, password, console snapshot[string]

	change snapshot[struct{}]
	// byID reads the one server that status names.
	byID    snapshot[*openstack.Server]
	ports   snapshot[[]openstack.Port]
	volumes snapshot[[]openstack.Volume]
}

func privateSnapshot[T any](name string, q *query[T]) snapshot[T] {
	return snapshot[T]{query: *q, live: q, name: name}
}

func sharedSnapshot[T any](name string, q *query[T], usedBy func(*serverState) bool) snapshot[T] {
	return snapshot[T]{query: *q, live: q, name: name, usedBy: usedBy, shared: true}
}

// gather collects the facts from the object, the credentials and the replies in memory. It sends nothing to the cloud, and writes
// nothing to the API server.
func (c *controller) gather(ctx context.Context, object *v1alpha1.Server, state *serverState) (*facts, error) {
	status := &object.Status
	f := &facts{now: c.Now(), object: object, spec: &object.Spec, status: status, op: status.Operation, state: state, specDigest: digestSpec(object)}
	f.owner = openstack.Owner{Installation: cmp.Or(status.Installation, c.Installation), Object: cmp.Or(status.Owner, string(object.UID))}
	if err := c.readCredentials(ctx, f); err != nil {
		return nil, err
	}
	if state.machine.id != status.ID {
		state.machine = &machineState{id: status.ID}
		state.memo.storedDetails = [2]string{}
	}
	f.memo = state.memo
	c.copyAnswers(f)
	if f.connected() {
		f.findServer()
	}
	return f, nil
}

// copyAnswers takes a snapshot of every query that the Server uses, all at one moment.
func (c *controller) copyAnswers(f *facts) {
	c.mu.Lock()
	defer c.mu.Unlock()
	account := cmp.Or(f.state.account, &cloudAccount{})
	project := c.projectOf(account)
	machine := f.state.machine
	inAccount := func(other *serverState) bool { return other.account == account }
	inProject := func(other *serverState) bool { return other.account != nil && other.account.project == project }
	f.account = account
	f.sharedLists = account.login.Known() && !account.ownLists
	f.retryAfter = latest(account.retryAfter, project.retryAfter)
	f.answers = answers{
		login:     sharedSnapshot("login", &account.login, inAccount),
		servers:   sharedSnapshot("servers", &project.servers, inProject),
		addresses: sharedSnapshot("floatingIPs", &project.addresses, inProject),
		networks:  sharedSnapshot("networks", &project.networks, inProject),
		flavors:   sharedSnapshot("flavors", &project.flavors, inProject),
		image:     sharedSnapshot("image", project.image(f.spec.Image), inProject),
		gateway:   privateSnapshot("routers", &f.state.gateway),
		create:    privateSnapshot("create", &f.state.create),
		change:    privateSnapshot("change", &f.state.change),
		byID:      privateSnapshot("server", &machine.server),
		ports:     privateSnapshot("ports", &machine.ports),
		volumes:   privateSnapshot("volumes", &machine.volumes),
		password:  privateSnapshot("password", &machine.password),
		console:   privateSnapshot("console", &machine.console),
	}
	for _, other := range c.states {
		if other.pollFast && inProject(other) {
			f.fastPollers++
		}
	}
}

// digestSpec hashes the spec, without the fields that do not affect the next operation.
func digestSpec(object *v1alpha1.Server) string {
	spec := object.Spec
	spec.PollInterval, spec.Recreate, spec.Suspend = "", false, false
	if object.DeletionTimestamp.IsZero() {
		spec.DeleteTimeout, spec.DeletionPolicy = "", ""
	}
	data, _ := json.Marshal(spec)
	return fmt.Sprintf("%.12x", sha256.Sum256(data))
}

// findServer derives server, absent, marked and predecessor from the answers.
func (f *facts) findServer() {
	f.server, f.serverAsOf = f.byID.Data, f.byID.asOf
	for _, listed := range f.servers.Data.Items {
		if listed.ID == f.status.ID && f.servers.asOf.After(f.byID.asOf) {
			f.server, f.serverAsOf = listed, f.servers.asOf
		}
		switch marks := listed.Marks; {
		case marks.Owner == f.owner:
			f.marked = append(f.marked, listed)
		case marks.Installation == f.owner.Installation && marks.Name == f.name() && !listed.Deleting():
			f.predecessor = listed
		}
	}
	slices.SortFunc(f.marked, func(a, b *openstack.Server) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	f.marked = slices.DeleteFunc(f.marked, f.isCopy)
	f.absent = f.byID.Known() && f.server == nil
}

// isCopy reports whether a person has cloned the server together with its marks. A duplicate that a proxy made by repeating our
// request has the same marks, but is created at about the same time as ours.
func (f *facts) isCopy(s *openstack.Server) bool {
	return s.ID != f.status.ID && s.Marks.Attempt == f.status.Attempt && (f.server == nil || s.Created.Sub(f.server.Created) > 2*openstack.RequestTimeout)
}

func (f *facts) name() string { return f.object.Namespace + "/" + f.object.Name }

func (f *facts) deleting() bool { return !f.object.DeletionTimestamp.IsZero() }

func (f *facts) running() bool { return f.op != nil && f.op.State == v1alpha1.StateRunning }

func (f *facts) failed() bool { return f.op != nil && f.op.State == v1alpha1.StateFailed }

// removing reports whether the running operation deletes the server, either because the object is deleted or because the build failed.
func (f *facts) removing() bool { return f.running() && (f.op.Delete || f.op.Error != nil) }

func (f *facts) provisioning() bool { return f.running() && !f.removing() }

func (f *facts) hasServer() bool { return f.status.ID != "" }

func (f *facts) gone() bool { return f.status.GoneTime != nil }

// inDoubt reports whether a create request may have made a server that has not been seen yet.
func (f *facts) inDoubt() bool { return f.status.DoubtUntil != nil }

// neverAttempted reports whether no request can have created anything in the cloud.
func (f *facts) neverAttempted() bool { return f.status.Attempts == 0 }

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

// marksLost reports whether the server no longer has this object's marks.
func (f *facts) marksLost() bool {
	return f.server != nil && f.server.Status != openstack.StatusUnknown && f.server.Marks.Owner != f.owner
}

// awaitingServer reports whether an operation waits for the server to be built or deleted.
func (f *facts) awaitingServer() bool {
	return f.running() && f.hasServer() && (f.removing() || f.server == nil || f.server.Deleting() ||
		f.server.Status == openstack.StatusBuild || f.server.Status == openstack.StatusUnknown)
}

// wait asks for a reconcile at the given time, or sooner if the deadline comes first or the credentials need reading again. A reply
// triggers a reconcile by itself.
func (f *facts) wait(until time.Time) (rules.Outcome, error) {
	until = earliest(until, f.now.Add(credentialsMaxAge))
	if f.running() {
		until = earliest(until, f.op.Deadline.Time)
	}
	return rules.Wait("", "", until)
}

// fail ends the operation as failed. If the operation was removing a server that failed to build, that earlier error comes first.
func (f *facts) fail(err error) (rules.Outcome, error) {
	failure := loop.Failure(err)
	if earlier := f.op.Error; earlier != nil {
		failure.Reason = earlier.Reason
		failure.Message = earlier.Message + ". It is not removed yet: " + failure.Message
	}
	f.op.Error = failure
	return f.end(v1alpha1.StateFailed)
}

func (f *facts) end(state v1alpha1.State) (rules.Outcome, error) {
	f.op.State, f.op.EndTime = state, metatime.Micro(f.now)
	return rules.Acted()
}
