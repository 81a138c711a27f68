package account

import (
	"context"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Client returns a client that acts as the ServiceAccount, and turns the API server's refusals into permanent errors.
func (s Source) Client(who Account) client.Client {
	session, err := s(who)
	return explained{Client: session.Client, config: session.config, who: who, refusal: err}
}

type explained struct {
	client.Client
	config *rest.Config
	who    Account
	// refusal is why there is no session.
	refusal error
}

func (e explained) do(request func() error) error {
	if e.refusal != nil {
		return e.refusal
	}
	return e.who.Explain(request())
}

func (e explained) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	return e.do(func() error { return e.Client.Get(ctx, key, into, options...) })
}

func (e explained) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	return e.do(func() error { return e.Client.List(ctx, into, options...) })
}

func (e explained) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	return e.do(func() error { return e.Client.Create(ctx, object, options...) })
}

func (e explained) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	return e.do(func() error { return e.Client.Update(ctx, object, options...) })
}

func (e explained) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	return e.do(func() error { return e.Client.Patch(ctx, object, patch, options...) })
}

func (e explained) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	return e.do(func() error { return e.Client.Delete(ctx, object, options...) })
}
