package resources

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"

	"belay.dev/belay/internal/kube/account"
)

// blindPause is how often objects that cannot be watched are taken to have changed.
const blindPause = 10 * time.Second

type streamKey struct {
	who       account.Account
	resource  schema.GroupVersionResource
	namespace string
}

// stream is one watch of metadata, shared by all Modules of an account. It keeps no object.
type stream struct {
	stop context.CancelFunc
	// followers are by the object's name. The cluster's lock guards them.
	followers map[string]map[*Watcher]Ref
}

// Watcher tells one Module of changes to the objects that it follows.
type Watcher struct {
	cluster *Cluster
	notify  func()

	mu    sync.Mutex
	marks map[ID]*mark
	count int
}

type mark struct {
	stream streamKey
	Observation
}

// Observation is the last news of an object.
type Observation struct {
	// Count grows with each piece of news.
	Count int
	// Version is the resourceVersion, unless the object is gone or may have changed unseen.
	Version string
}

// NewWatcher calls notify, which must not block, after each change.
func (c *Cluster) NewWatcher(notify func()) *Watcher {
	return &Watcher{cluster: c, notify: notify, marks: map[ID]*mark{}}
}

// Follow begins to follow an object, unless it does already, and returns the last news of it.
func (l *Watcher) Follow(client *Client, ref Ref) Observation {
	c, key := l.cluster, streamKey{client.Account, ref.resource, ref.Namespace}
	c.mu.Lock()
	defer c.mu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	known := l.marks[ref.ID()]
	switch {
	case l.marks == nil:
		return Observation{}
	case known != nil && known.stream.who == key.who: // in whichever version
		return known.Observation
	case known != nil:
		l.drop(ref.ID())
	}
	if c.streams[key] == nil {
		ctx, stop := context.WithCancel(context.Background())
		c.streams[key] = &stream{stop: stop, followers: map[string]map[*Watcher]Ref{}}
		go c.run(ctx, c.streams[key], client.metadata.Resource(key.resource).Namespace(key.namespace))
	}
	followers := c.streams[key].followers
	if followers[ref.Name] == nil {
		followers[ref.Name] = map[*Watcher]Ref{}
	}
	l.count++
	followers[ref.Name][l], l.marks[ref.ID()] = ref, &mark{stream: key, Observation: Observation{Count: l.count}}
	return Observation{Count: l.count}
}

// Retain stops following all other objects.
func (l *Watcher) Retain(keep func(ID) bool) {
	l.cluster.mu.Lock()
	defer l.cluster.mu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	for id := range l.marks {
		if !keep(id) {
			l.drop(id)
		}
	}
}

// Close ends it for good.
func (l *Watcher) Close() {
	l.cluster.mu.Lock()
	defer l.cluster.mu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	for id := range l.marks {
		l.drop(id)
	}
	l.marks = nil
}

func (l *Watcher) drop(id ID) {
	key := l.marks[id].stream
	s := l.cluster.streams[key]
	delete(l.marks, id)
	if delete(s.followers[id.Name], l); len(s.followers[id.Name]) == 0 {
		delete(s.followers, id.Name)
	}
	if len(s.followers) == 0 {
		s.stop()
		delete(l.cluster.streams, key)
	}
}

func (l *Watcher) tell(ref Ref, version string) {
	l.mu.Lock()
	seen := l.marks[ref.ID()]
	l.count++
	seen.Count, seen.Version = l.count, version
	l.mu.Unlock()
	l.notify()
}

func (c *Cluster) run(ctx context.Context, s *stream, api metadata.ResourceInterface) {
	for from := ""; ctx.Err() == nil; {
		began := time.Now()
		if from == "" {
			from = c.relist(ctx, s, api)
		}
		if from != "" {
			from = c.relay(ctx, s, api, from)
		}
		// A watch that is refused, or ends at once, turns this into polling.
		select {
		case <-ctx.Done():
		case <-time.After(wait.Jitter(blindPause/2, 1) - time.Since(began)):
		}
	}
}

// relist makes up for whatever was missed, and returns the version to watch from, if there is one.
func (c *Cluster) relist(ctx context.Context, s *stream, api metadata.ResourceInterface) (from string) {
	versions := map[string]string{}
	if list, err := api.List(ctx, metav1.ListOptions{ResourceVersion: "0"}); err == nil {
		from = list.ResourceVersion
		for _, object := range list.Items {
			versions[object.Name] = object.ResourceVersion
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, followers := range s.followers {
		for lookout, ref := range followers {
			lookout.tell(ref, versions[name])
		}
	}
	return from
}

// relay passes changes on until the watch ends, and returns the version to go on from, if there is one.
func (c *Cluster) relay(ctx context.Context, s *stream, api metadata.ResourceInterface, from string) string {
	changes, err := api.Watch(ctx, metav1.ListOptions{ResourceVersion: from, AllowWatchBookmarks: true})
	if err != nil {
		return ""
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		object, ok := change.Object.(*metav1.PartialObjectMetadata)
		if !ok {
			return ""
		}
		from = object.ResourceVersion
		c.mu.Lock()
		for lookout, ref := range s.followers[object.Name] {
			if change.Type == watch.Deleted {
				lookout.tell(ref, "")
			} else {
				lookout.tell(ref, from)
			}
		}
		c.mu.Unlock()
	}
	return from
}
