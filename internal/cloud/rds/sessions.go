package rds

import (
	"maps"
	"sync"
	"time"
)

// idleLimit is how long an unused Session is kept. Its phase has then ended, or is run by a worker.
const idleLimit = 5 * time.Minute

// Sessions holds the Session of each running phase. The zero value is ready to use.
type Sessions struct {
	// Run, if set, replaces the go statement for each request. Tests use it to run requests synchronously.
	Run func(request func())

	mu   sync.Mutex
	byID map[string]*Session
}

// Caller is the phase that a session serves.
type Caller struct {
	ID string
	// Attempt changes when earlier refusals no longer count.
	Attempt int32
	// Begun means that an earlier process may have sent a write just before it died.
	Begun bool
}

// Open returns a phase's session with the replies that have arrived.
func (all *Sessions) Open(caller Caller, account Account, now time.Time) *Session {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID == nil {
		all.byID = map[string]*Session{}
	}
	maps.DeleteFunc(all.byID, func(id string, s *Session) bool { return id != caller.ID && now.Sub(s.now) > idleLimit })
	s := all.byID[caller.ID]
	if s == nil {
		s = &Session{run: all.Run, changedAt: now}
		if caller.Begun {
			s.doubtUntil = now.Add(lateEffect)
		}
		all.byID[caller.ID] = s
	}
	s.advance(now, account, caller.Attempt)
	return s
}
