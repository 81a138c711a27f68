package dashboard

import (
	"sync"
	"time"
)

// memo shares an answer between pages, and keeps one that was costly for longer.
type memo[T any] struct {
	life time.Duration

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
		m.value, m.until = value, time.Now().Add(max(m.life, min(4*time.Since(began), 10*time.Second)))
	}
	return value, err
}
