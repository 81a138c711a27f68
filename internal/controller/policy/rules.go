package policy

import (
	"context"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/reconcile/rules"
)

// The operator cannot watch Secrets, Deployments or its own rights.
const (
	startPoll   = 500 * time.Millisecond
	refusalPoll = 3 * time.Second
	settledPoll = 30 * time.Second
)

func (c *controller) rules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "AwaitCure", When: func(f *facts) bool { return f.refusal != nil }, Do: pollAfter(refusalPoll, "", "")},
		{Name: "EnableOwnNamespace", When: func(f *facts) bool { return !f.homeEnabled }, Do: c.enableHome},
		{Name: "LabelSecret", When: func(f *facts) bool { return f.unlabelled != nil }, Do: c.labelSecret},
		{Name: "WriteRoot", When: (*facts).rootOutdated, Do: c.writeRoot},
		// The gateway keeps the keys that it has until new ones are seen to work.
		{Name: "AwaitStore", When: func(f *facts) bool { return f.store == nil }, Do: pollAfter(refusalPoll, "TestingStore", "testing the store")},
		{Name: "WriteGatewaySecret", When: (*facts).secretOutdated, Do: c.writeGatewaySecret},
		{Name: "WriteGateway", When: (*facts).gatewayOutdated, Do: c.writeGateway},
		{Name: "AwaitGateway", When: func(f *facts) bool { return !f.gatewayUp() }, Do: awaitGateway},
		{Name: "Serve", When: rules.Always[*facts], Do: pollAfter(settledPoll, "", "")},
	}
}

func pollAfter(pause time.Duration, reason, message string) func(context.Context, *facts) (rules.Outcome, error) {
	return func(_ context.Context, f *facts) (rules.Outcome, error) {
		return rules.Wait(reason, message, f.now.Add(pause))
	}
}

// written gives the cache and the authorizer time to show a write.
func (f *facts) written(err error) (rules.Outcome, error) {
	return rules.Outcome{Reason: "Starting", Message: "setting up the store and the gateway", Until: f.now.Add(startPoll / 5)}, err
}

func (c *controller) enableHome(ctx context.Context, f *facts) (rules.Outcome, error) {
	return f.written(c.enable(ctx, c.home()))
}

// wantedRoot changes with the store's Secret, so that the Repository is opened again.
func (f *facts) wantedRoot() *v1alpha1.Repository {
	root := f.rootRepository()
	root.Annotations = map[string]string{annotationDigest: digestOf(f.secretVersion)}
	return root
}

func (f *facts) rootOutdated() bool { return !sameRepository(f.root, f.wantedRoot()) }

func (c *controller) writeRoot(ctx context.Context, f *facts) (rules.Outcome, error) {
	return f.written(c.writeRepository(ctx, f.wantedRoot()))
}

func awaitGateway(_ context.Context, f *facts) (rules.Outcome, error) {
	pause := startPoll
	if f.gatewayLate() {
		pause = refusalPoll
	}
	return rules.Wait("StartingGateway", "waiting for a pod of the Deployment "+f.gatewayName(), f.now.Add(pause))
}
