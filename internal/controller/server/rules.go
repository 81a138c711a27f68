package server

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// rules returns the whole policy. The first rule whose condition holds runs, so each rule may assume that
// no rule before it holds, in its own group or in an earlier one. The names appear in status and in metrics.
func (c *controller) rules() rules.List[*facts] {
	return slices.Concat(
		c.finalizerRules(),
		createReplyRules(),
		c.operationRules(),
		c.loginRules(),
		c.serverRules(),
		c.oldAddressRules(),
		c.prepareRules(),
		c.newAddressRules(),
		c.finishRules(),
		c.refreshRules(),
	)
}

// finalizerRules add the finalizer before anything is created, and remove it once nothing is left to delete.
func (c *controller) finalizerRules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "Leave", When: func(f *facts) bool { return f.deleting() && !loop.HasFinalizer(f.object) }, Do: rules.Rest[*facts]},
		loop.FinalizerRule(c.Env, func(f *facts) client.Object { return f.object }),
		{Name: "LetGo", When: (*facts).canRemoveFinalizer, Do: c.removeFinalizer},
	}
}

// createReplyRules record in status what became of a request for a server. They come before the operation can end,
// so that no reply is lost.
func createReplyRules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "NoteCreated", When: (*facts).created, Do: rules.Record(recordCreated)},
		{Name: "NoteDeclined", When: (*facts).declined, Do: recordDeclined},
		{Name: "NoteLostReply", When: (*facts).replyLost, Do: rules.Record(recordLostReply)},
	}
}

// operationRules start and stop an operation. They also hold back all later rules while a write is in flight,
// or while the Server has nothing in the cloud.
func (c *controller) operationRules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "Interrupt", When: (*facts).mustStop, Do: interrupt},
		{Name: "Expire", When: (*facts).expired, Do: expire},
		{Name: "PickUp", When: (*facts).needsOperation, Do: rules.Record(pickUp)},
		{Name: "ClearInterrupt", When: (*facts).interrupted, Do: c.clearInterrupt},
		{Name: "AwaitReply", When: (*facts).writing, Do: awaitReply},
		{Name: "Rest", When: (*facts).idle, Do: awaitReply},
	}
}

// loginRules hold back all later rules until the controller is logged in to the project that has the server.
func (c *controller) loginRules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "AwaitCredentials", When: func(f *facts) bool { return f.credentialsErr != nil }, Do: awaitCredentials},
		{Name: "LogIn", When: func(f *facts) bool { return !f.login.Known() }, Do: c.ask(func(f *facts) asker { return f.login })},
		{Name: "RefuseOtherProject", When: (*facts).wrongProject, Do: refuseOtherProject},
	}
}

// serverRules create a server whose attempt is recorded, find out which server is ours, and follow it until it is built or gone.
func (c *controller) serverRules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "CreateServer", When: (*facts).mayCreate, Do: c.createServer},
		{Name: "AskServers", When: (*facts).needsServers, Do: c.ask(func(f *facts) asker { return f.servers })},
		{Name: "RecogniseServer", When: (*facts).recognisable, Do: rules.Record(recognise)},
		{Name: "DropDoubt", When: (*facts).doubtResolved, Do: rules.Record(dropDoubt)},
		{Name: "AwaitLateServer", When: func(f *facts) bool { return f.inDoubt() && !f.hasServer() }, Do: c.awaitLateServer},
		{Name: "AskServer", When: (*facts).needsServer, Do: c.ask(func(f *facts) asker { return f.byID })},
		{Name: "NoteGone", When: (*facts).vanished, Do: recordGone},
		{Name: "Disown", When: func(f *facts) bool { return f.running() && f.marksLost() }, Do: disown},
		rules.About("DeleteServer", (*facts).serverToDelete, c.deleteServer),
		{Name: "PollServer", When: (*facts).awaitingServer, Do: c.pollServer},
		{Name: "NoteError", When: (*facts).serverInError, Do: recordServerError},
	}
}

// oldAddressRules find the port, and release or detach the floating IPs that have to go. That is the last step of a removal.
func (c *controller) oldAddressRules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "AskPorts", When: (*facts).needsPort, Do: c.askPorts},
		{Name: "NotePort", When: (*facts).portChanged, Do: rules.Record(recordPort)},
		{Name: "AskFloatingIPs", When: (*facts).needsAddresses, Do: c.ask(func(f *facts) asker { return f.addresses })},
		rules.About("ReleaseFloatingIP", (*facts).toRelease, c.releaseAddress),
		rules.About("DetachFloatingIP", (*facts).toDetach, c.detach),
		{Name: "FinishRemoval", When: (*facts).removing, Do: finishRemoval},
	}
}

// prepareRules check all that can be checked before anything is created, and then record the attempt to create a server.
func (c *controller) prepareRules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "Adopt", When: (*facts).hasPredecessor, Do: adopt},
		{Name: "AskNetworks", When: (*facts).needsNetworks, Do: c.ask(func(f *facts) asker { return f.networks })},
		{Name: "AskRouters", When: (*facts).needsGateway, Do: c.ask(func(f *facts) asker { return f.gateway })},
		{Name: "AskFlavors", When: (*facts).needsFlavors, Do: c.ask(func(f *facts) asker { return f.flavors })},
		{Name: "AskImage", When: (*facts).needsImage, Do: c.ask(func(f *facts) asker { return f.image })},
		{Name: "RefuseFloatingIP", When: func(f *facts) bool { return f.addressError() != nil }, Do: refuseAddress},
		{Name: "WriteOrder", When: func(f *facts) bool { return f.preparing() && !f.orderReady() }, Do: c.prepareOrder},
		{Name: "RecordAttempt", When: (*facts).preparing, Do: recordAttempt},
	}
}

// newAddressRules give a built server its floating IP.
func (c *controller) newAddressRules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "NoteBorrowed", When: (*facts).borrowing, Do: rules.Record(recordBorrowed)},
		{Name: "AttachFloatingIP", When: func(f *facts) bool { return f.lacksAddress() && f.freeAddress() != nil }, Do: c.attach},
		{Name: "CreateFloatingIP", When: (*facts).lacksAddress, Do: c.allocate},
	}
}

// finishRules read the server's volumes, password and console URL, and complete the provisioning.
func (c *controller) finishRules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "AskVolumes", When: (*facts).needsVolumes, Do: c.ask(func(f *facts) asker { return f.volumes })},
		{Name: "AskPassword", When: (*facts).needsPassword, Do: c.ask(func(f *facts) asker { return f.password })},
		{Name: "AskConsole", When: (*facts).needsConsole, Do: c.ask(func(f *facts) asker { return f.console })},
		{Name: "StoreSecret", When: (*facts).secretOutdated, Do: c.storeDetails},
		{Name: "Finish", When: (*facts).running, Do: finish},
	}
}

// refreshRules keep the status of a settled Server up to date.
func (c *controller) refreshRules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "RefreshServers", When: (*facts).serversDue, Do: c.ask(func(f *facts) asker { return f.servers })},
		{Name: "RefreshFloatingIPs", When: (*facts).addressesDue, Do: c.ask(func(f *facts) asker { return f.addresses })},
		{Name: "RefreshServer", When: func(f *facts) bool { return f.due(f.nextOwnPoll()) }, Do: c.ask(func(f *facts) asker { return f.byID })},
		{Name: "Watch", When: rules.Always[*facts], Do: watch},
	}
}
