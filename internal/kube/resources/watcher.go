package resources

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"

	"belay.dev/belay/internal/kube/account"
)

// fallbackPoll is how often objects that cannot be watched are taken to have changed.
const fallbackPoll = 10 * time.Second

type streamKey struct {
	who       account.Account
	resource  schema.GroupVersionResource
	namespace string
}

// stream is one watch of metadata, shared by all Modules of a ServiceAccount. It keeps no object.
type stream struct {
	stop context.CancelFunc
	// followers maps an object's name to its Watchers. The cluster's mutex protects it.
	followers map[string]map[*Watcher]Ref
}

// Watcher notifies one Module of changes to the objects that it watches.
type Watcher struct {
	cluster *Cluster
	notify  func()

	// The cluster's mutex protects watches and count.
	watches map[ID]*watchEntry
	count   int
}

type watchEntry struct {
	stream streamKey
	Observation
}

// Observation is the last change that a Watcher has seen of an object.
type Observation struct {
	// Count grows with each change.
	Count int
	// Version is the resourceVersion, unless the object is gone or may have changed unseen.
	Version string
}

// NewWatcher calls notify, which must not block, after each change.
func (c *Cluster) NewWatcher(notify func()) *Watcher {
	return &Watcher{cluster: c, notify: notify, watches: map[ID]*watchEntry{}}
}

// Watch begins to watch an object, unless it does already, and returns the object's last change.
func (w *Watcher) Watch(client *Client, ref Ref) Observation {
	c := w.cluster
	key := streamKey{client.Account, ref.resource, ref.Namespace}
	c.mu.Lock()
	defer c.mu.Unlock()
	known := w.watches[ref.ID()]
	switch {
	case w.watches == nil:
		return Observation{}
	case known != nil && known.stream.who == key.who: // in whichever version
		return known.Observation
	case known != nil:
		w.drop(ref.ID())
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
	w.count++
	followers[ref.Name][w] = ref
	w.watches[ref.ID()] = &watchEntry{stream: key, Observation: Observation{Count: w.count}}
	return Observation{Count: w.count}
}

// Retain stops watching the objects for which keep is false.
func (w *Watcher) Retain(keep func(ID) bool) {
	w.cluster.mu.Lock()
	defer w.cluster.mu.Unlock()
	for id := range w.watches {
		if !keep(id) {
			w.drop(id)
		}
	}
}

// Close stops all watches. A closed Watcher starts no new one.
func (w *Watcher) Close() {
	w.cluster.mu.Lock()
	defer w.cluster.mu.Unlock()
	for id := range w.watches {
		w.drop(id)
	}
	w.watches = nil
}

func (w *Watcher) drop(id ID) {
	key := w.watches[id].stream
	s := w.cluster.streams[key]
	delete(w.watches, id)
	delete(s.followers[id.Name], w)
	if len(s.followers[id.Name]) == 0 {
		delete(s.followers, id.Name)
	}
	if len(s.followers) == 0 {
		s.stop()
		delete(w.cluster.streams, key)
	}
}

// recordChange notes a change of an object. The caller holds the cluster's mutex.
func (w *Watcher) recordChange(ref Ref, version string) {
	seen := w.watches[ref.ID()]
	w.count++
	seen.Count, seen.Version = w.count, version
	w.notify()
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
		case <-time.After(wait.Jitter(fallbackPoll/2, 1) - time.Since(began)):
		}
	}
}

// relist reports every object as changed, to make up for missed events. It returns the version to watch from, if there is one.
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
		for watcher, ref := range followers {
			watcher.recordChange(ref, versions[name])
		}
	}
	return from
}

// relay forwards events until the watch ends, and returns the version to resume from, if there is one.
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
		for watcher, ref := range s.followers[object.Name] {
			if change.Type == watch.Deleted {
				watcher.recordChange(ref, "")
			} else {
				watcher.recordChange(ref, from)
			}
		}
		c.mu.Unlock()
	}
	return from
}
