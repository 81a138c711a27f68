package module

import (
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// workerQueue hands out workers in order of arrival. It lives in memory, so after a restart the waiting Modules queue again.
type workerQueue struct {
	enqueue func(client.ObjectKey)

	mu      sync.Mutex
	free    int
	held    map[client.ObjectKey]bool
	waiting []client.ObjectKey
}

// acquire reports whether a Module has a worker. If not, the Module waits, and is reconciled when it gets one.
func (q *workerQueue) acquire(key client.ObjectKey) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.held[key] || slices.Contains(q.waiting, key):
	case q.free > 0:
		q.free--
		q.held[key] = true
	default:
		q.waiting = append(q.waiting, key)
	}
	return q.held[key]
}

// release gives up a Module's worker, or its position in the queue.
func (q *workerQueue) release(key client.ObjectKey) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.held[key] {
		q.waiting = slices.DeleteFunc(q.waiting, func(other client.ObjectKey) bool { return other == key })
		return
	}
	delete(q.held, key)
	if len(q.waiting) == 0 {
		q.free++
		return
	}
	next := q.waiting[0]
	q.waiting = q.waiting[1:]
	q.held[next] = true
	q.enqueue(next)
}
