package dashboard

import (
	"sync"
	"time"
)

// memo caches a value for all pages. A value that was slow to read is kept for longer.
type memo[T any] struct {
	ttl time.Duration

	mu    sync.Mutex
	value T
	until time.Time
}

func (m *memo[T]) get(read func() (T, error)) (T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	began := time.Now()
	if began.Before(m.until) {
		return m.value, nil
	}
	value, err := read()
	if err == nil {
		m.value = value
		m.until = time.Now().Add(max(m.ttl, min(4*time.Since(began), 10*time.Second)))
	}
	return value, err
}
