package resources

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
)

const (
	// freshFor is how old a view of the cluster's kinds a chart may be rendered with.
	freshFor = 2 * time.Second
	// discoveryTimeout limits the shared discovery request. A caller that waited for it asks again.
	discoveryTimeout = 30 * time.Second
)

// Kinds is what the API serves at one moment.
type Kinds struct {
	Version version.Info
	// APIVersions has each GROUP/VERSION and each GROUP/VERSION/KIND.
	APIVersions []string

	askedAt time.Time
	// served has the versions of each kind, the preferred first.
	served map[schema.GroupKind][]metav1.APIResource
	// failedGroups has the error of each API group whose discovery failed.
	failedGroups map[string]error
}

// discoveryCache shares discovery among all Modules. It reveals nothing that any ServiceAccount could not ask for.
type discoveryCache struct {
	client  *discovery.DiscoveryClient
	flight  singleflight.Group
	known   atomic.Pointer[Kinds]
	changed atomic.Int64
}

// since returns kinds that were asked for after a time.
func (c *discoveryCache) since(ctx context.Context, oldest time.Time) (*Kinds, error) {
	for {
		if known := c.known.Load(); known != nil && !known.askedAt.Before(oldest) {
			return known, nil
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case answer := <-c.flight.DoChan("", func() (any, error) { return nil, c.refresh() }):
			if answer.Err != nil {
				return nil, fmt.Errorf("asking the API server for its kinds: %w", answer.Err)
			}
		}
	}
}

func (c *discoveryCache) refresh() error {
	ctx, cancel := context.WithTimeout(context.Background(), discoveryTimeout)
	defer cancel()
	kinds := &Kinds{askedAt: time.Now(), served: map[schema.GroupKind][]metav1.APIResource{}, failedGroups: map[string]error{}}
	server, err := c.client.ServerVersionWithContext(ctx)
	if err != nil {
		return err
	}
	_, lists, err := c.client.ServerGroupsAndResourcesWithContext(ctx)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return err
	}
	for group, cause := range failed {
		kinds.failedGroups[group.Group] = cause
	}
	kinds.Version = *server
	for _, list := range lists {
		group, _ := schema.ParseGroupVersion(list.GroupVersion)
		kinds.APIVersions = append(kinds.APIVersions, list.GroupVersion)
		for _, resource := range list.APIResources {
			kinds.APIVersions = append(kinds.APIVersions, list.GroupVersion+"/"+resource.Kind)
			if kind := group.WithKind(resource.Kind).GroupKind(); !strings.Contains(resource.Name, "/") {
				kinds.served[kind] = append(kinds.served[kind],
					metav1.APIResource{Group: group.Group, Version: group.Version, Name: resource.Name, Namespaced: resource.Namespaced})
			}
		}
	}
	c.known.Store(kinds)
	return nil
}

// UnknownKindError means that the cluster does not serve a kind.
type UnknownKindError struct{ schema.GroupVersionKind }

func (e UnknownKindError) Error() string {
	return fmt.Sprintf("the cluster has no kind %s in %s; install its CRD, or name the Module that has it in dependsOn", e.Kind, e.GroupVersion())
}

// find returns the resource of a kind. Unless exact, another version will do, since an object outlives the version that it was applied
// in.
func (k *Kinds) find(kind schema.GroupVersionKind, exact bool) (metav1.APIResource, error) {
	served := k.served[kind.GroupKind()]
	for _, resource := range served {
		if resource.Version == kind.Version {
			return resource, nil
		}
	}
	switch cause := k.failedGroups[kind.Group]; {
	case len(served) > 0 && !exact:
		return served[0], nil
	case cause != nil:
		return metav1.APIResource{}, fmt.Errorf("the API of %s does not answer: %w", kind.Group, cause)
	}
	return metav1.APIResource{}, UnknownKindError{kind}
}

func (c *discoveryCache) find(ctx context.Context, kind schema.GroupVersionKind, exact bool) (resource metav1.APIResource, err error) {
	for _, oldest := range []time.Time{time.Unix(0, c.changed.Load()), time.Now()} {
		var kinds *Kinds
		if kinds, err = c.since(ctx, oldest); err != nil {
			break
		}
		if resource, err = kinds.find(kind, exact); err == nil {
			break
		}
	}
	return resource, err
}
