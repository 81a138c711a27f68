// Package resources reads, writes and watches objects of any kind, as a Module's ServiceAccount.
package resources

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/account"
)

// Cluster is the API server that Modules are installed into.
type Cluster struct {
	// Waits counts the operations that wait for readiness.
	Waits atomic.Int32

	config *rest.Config
	// own is the operator's ServiceAccount. It is nil in standalone mode, which impersonates nobody.
	own   *account.Account
	kinds discoveryCache

	mu      sync.Mutex
	streams map[streamKey]*stream
}

// New connects to the API server. own is the operator's ServiceAccount, or nil in standalone mode.
func New(config *rest.Config, own *account.Account) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.Timeout = 0
	config.WarningHandler, config.WarningHandlerWithContext = rest.NoWarnings{}, nil
	client, err := discovery.NewDiscoveryClientForConfig(config)
	return &Cluster{config: config, own: own, kinds: discoveryCache{client: client}, streams: map[streamKey]*stream{}}, err
}

// Client calls the API server as one ServiceAccount.
type Client struct {
	Account account.Account
	Config  *rest.Config
	Core    corev1client.CoreV1Interface

	cluster  *Cluster
	dynamic  dynamic.Interface
	metadata metadata.Interface
}

// As returns a Client that impersonates a ServiceAccount. It shares the cluster's connections, so it is cheap.
func (c *Cluster) As(who account.Account) (*Client, error) {
	client := &Client{Account: who, Config: c.config, cluster: c}
	var err error
	if c.own != nil {
		if client.Config, err = who.Config(c.config, *c.own); err != nil {
			return nil, err
		}
	}
	transport, err := rest.HTTPClientFor(client.Config)
	if err != nil {
		return nil, err
	}
	var errs [3]error
	client.Core, errs[0] = corev1client.NewForConfigAndClient(client.Config, transport)
	client.dynamic, errs[1] = dynamic.NewForConfigAndClient(client.Config, transport)
	client.metadata, errs[2] = metadata.NewForConfigAndClient(client.Config, transport)
	return client, errors.Join(errs[:]...)
}

// Kinds returns a recent view of what the API server serves.
func (c *Client) Kinds(ctx context.Context) (*Kinds, error) {
	kinds := &c.cluster.kinds
	return kinds.since(ctx, time.Unix(0, max(kinds.changed.Load(), time.Now().Add(-freshFor).UnixNano())))
}

// KindsChanged invalidates the cached kinds. Call it after applying or deleting a CRD.
func (c *Client) KindsChanged() { c.cluster.kinds.changed.Store(time.Now().UnixNano()) }

// Ref is an object whose kind the cluster serves.
type Ref struct {
	v1alpha1.ObjectKey
	resource schema.GroupVersionResource
}

// ID is equal for the versions of one object.
type ID struct{ Group, Kind, Namespace, Name string }

// ID identifies the object.
func (r Ref) ID() ID { return ID{r.resource.Group, r.Kind, r.Namespace, r.Name} }

// Named returns the Ref of another object of the same kind.
func (r Ref) Named(namespace, name string) Ref {
	r.Namespace, r.Name = namespace, name
	return r
}

// KeyOf returns an object's kind and name as its manifest has them.
func KeyOf(object *unstructured.Unstructured) v1alpha1.ObjectKey {
	return v1alpha1.ObjectKey{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

// Describe names an object for a message.
func (c *Client) Describe(key v1alpha1.ObjectKey) string {
	if key.Namespace == "" || key.Namespace == c.Account.Namespace {
		return key.Kind + "/" + key.Name
	}
	return key.Kind + "/" + key.Namespace + "/" + key.Name
}

// Resolve finds where an object is served, in any version unless exact. It defaults the namespace, or clears it for a cluster-scoped
// kind.
func (c *Client) Resolve(ctx context.Context, key v1alpha1.ObjectKey, exact bool) (Ref, error) {
	resource, err := c.cluster.kinds.find(ctx, schema.FromAPIVersionAndKind(key.APIVersion, key.Kind), exact)
	key.Namespace = cmp.Or(key.Namespace, c.Account.Namespace)
	if !resource.Namespaced {
		key.Namespace = ""
	}
	return Ref{key, schema.GroupVersionResource{Group: resource.Group, Version: resource.Version, Resource: resource.Name}}, err
}

// IsUnknownKind reports whether the cluster has said that it does not serve a kind.
func IsUnknownKind(err error) bool {
	_, unknown := errors.AsType[UnknownKindError](err)
	return unknown
}

// At returns a client for the kind of ref, in the namespace of ref or, with none, in all.
func (c *Client) At(ref Ref) dynamic.ResourceInterface {
	return c.dynamic.Resource(ref.resource).Namespace(ref.Namespace)
}

// Get returns nil for an object that does not exist.
func (c *Client) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	object, err := c.At(ref).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// ListMetadata lists the metadata of the objects of a kind, in the namespace of ref or, with none, in all.
func (c *Client) ListMetadata(ctx context.Context, ref Ref) ([]metav1.PartialObjectMetadata, error) {
	list, err := c.metadata.Resource(ref.resource).Namespace(ref.Namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// Delete deletes the object with that UID, and in the background what it owns.
func (c *Client) Delete(ctx context.Context, ref Ref, object metav1.Object) error {
	options := metav1.DeleteOptions{
		Preconditions: metav1.NewUIDPreconditions(string(object.GetUID())), PropagationPolicy: new(metav1.DeletePropagationBackground),
	}
	if err := c.At(ref).Delete(ctx, ref.Name, options); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
