package server

import (
	"context"

	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// Each rule may take it that those above it do not hold.
func (c *controller) rules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "Leave", When: func(f *facts) bool { return f.deleting() && !loop.HasFinalizer(f.object) }, Do: rules.Rest[*facts]},
		{Name: "Guard", When: func(f *facts) bool { return !loop.HasFinalizer(f.object) }, Do: func(ctx context.Context, f *facts) (rules.Outcome, error) { return c.AddFinalizer(ctx, f.object) }},
		{Name: "LetGo", When: (*facts).releasable, Do: c.letGo},

		// What became of a request for a server.
		{Name: "NoteCreated", When: (*facts).created, Do: noteCreated},
		{Name: "NoteDeclined", When: (*facts).declined, Do: noteDeclined},
		{Name: "NoteLostReply", When: (*facts).replyLost, Do: noteLostReply},

		// The operation and its budget.
		{Name: "Interrupt", When: (*facts).mustStop, Do: interrupt},
		{Name: "Expire", When: (*facts).expired, Do: expire},
		{Name: "PickUp", When: (*facts).wanted, Do: pickUp},
		{Name: "ClearInterrupt", When: (*facts).interrupted, Do: c.clearInterrupt},
		{Name: "AwaitReply", When: (*facts).writing, Do: awaitReply},
		{Name: "Rest", When: (*facts).idle, Do: awaitReply},

		{Name: "AwaitCredentials", When: func(f *facts) bool { return f.flaw != nil }, Do: awaitCredentials},
		{Name: "LogIn", When: func(f *facts) bool { return !f.login.Known() }, Do: c.logIn},
		{Name: "RefuseOtherProject", When: (*facts).elsewhere, Do: refuseOtherProject},

		// Which server is ours, and whether it is still there.
		{Name: "CreateServer", When: (*facts).permitted, Do: c.createServer},
		{Name: "AskServers", When: (*facts).needsServers, Do: c.askServers},
		{Name: "RecogniseServer", When: (*facts).recognisable, Do: recognise},
		{Name: "DropDoubt", When: (*facts).doubtResolved, Do: dropDoubt},
		{Name: "AwaitLateServer", When: func(f *facts) bool { return f.inDoubt() && !f.hasServer() }, Do: c.awaitLateServer},
		{Name: "AskServer", When: (*facts).needsServer, Do: c.askServer},
		{Name: "NoteGone", When: (*facts).vanished, Do: noteGone},
		{Name: "Disown", When: func(f *facts) bool { return f.running() && f.foreign() }, Do: disown},
		{Name: "DeleteServer", When: func(f *facts) bool { return f.doomed() != nil }, Do: c.deleteServer},
		{Name: "PollServer", When: (*facts).changing, Do: c.pollServer},
		{Name: "NoteError", When: (*facts).broken, Do: noteError},

		// Addresses that have to go.
		{Name: "AskPorts", When: (*facts).needsPort, Do: c.askPorts},
		{Name: "NotePort", When: (*facts).portChanged, Do: notePort},
		{Name: "AskFloatingIPs", When: (*facts).needsAddresses, Do: c.askAddresses},
		{Name: "ReleaseFloatingIP", When: func(f *facts) bool { return f.toRelease() != nil }, Do: c.release},
		{Name: "DetachFloatingIP", When: func(f *facts) bool { return f.toDetach() != nil }, Do: c.detach},
		{Name: "FinishRemoval", When: (*facts).removing, Do: finishRemoval},

		// Nothing is made before all that can be checked has been.
		{Name: "Adopt", When: (*facts).hasNamesake, Do: adopt},
		{Name: "AskNetworks", When: (*facts).needsNetworks, Do: c.askNetworks},
		{Name: "AskRouters", When: (*facts).needsGateway, Do: c.askGateway},
		{Name: "AskFlavors", When: func(f *facts) bool { return f.ordering() && f.flavors.stale(f.op.StartTime.Time) }, Do: c.askFlavors},
		{Name: "AskImage", When: func(f *facts) bool { return f.ordering() && f.image.stale(f.op.StartTime.Time) }, Do: c.askImage},
		{Name: "RefuseFloatingIP", When: func(f *facts) bool { return f.addressFlaw() != nil }, Do: func(_ context.Context, f *facts) (rules.Outcome, error) { return f.fail(f.addressFlaw()) }},
		{Name: "WriteOrder", When: func(f *facts) bool { return f.ordering() && !f.ordered() }, Do: c.writeOrder},
		{Name: "RecordAttempt", When: (*facts).ordering, Do: recordAttempt},

		{Name: "NoteBorrowed", When: (*facts).borrowing, Do: noteBorrowed},
		{Name: "AttachFloatingIP", When: func(f *facts) bool { return f.lacksAddress() && f.spare() != nil }, Do: c.attach},
		{Name: "CreateFloatingIP", When: (*facts).lacksAddress, Do: c.allocate},

		{Name: "AskVolumes", When: (*facts).needsVolumes, Do: c.askVolumes},
		{Name: "AskPassword", When: (*facts).needsPassword, Do: c.askPassword},
		{Name: "AskConsole", When: (*facts).needsConsole, Do: c.askConsole},
		{Name: "StoreSecret", When: (*facts).secretOutdated, Do: c.storeDetails},
		{Name: "Finish", When: (*facts).running, Do: finish},

		// A settled server.
		{Name: "RefreshServers", When: func(f *facts) bool { return f.due(f.servers.next(f.listInterval())) }, Do: c.askServers},
		{Name: "RefreshFloatingIPs", When: func(f *facts) bool { return f.due(f.addresses.next(f.listInterval())) }, Do: c.askAddresses},
		{Name: "RefreshServer", When: func(f *facts) bool { return f.due(f.nextOwnPoll()) }, Do: c.askServer},
		{Name: "Watch", When: func(*facts) bool { return true }, Do: watch},
	}
}
