// Package lock decides which ActionSet may use a repository or a target now. The decision is pure.
// store.go keeps each lock's queue of requests in a ConfigMap, so that the queue outlives the operator.
package lock

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"belay.dev/belay/internal/base/realpath"
)

// Holder is the ActionSet behind a request.
type Holder struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
	// Account is its ServiceAccount, with which its workers can be removed.
	Account string `json:"account,omitempty"`
	// Series is equal for an ActionSet and its retries.
	Series string `json:"series"`
	// Since and Urgent give its position in a queue. They are the same in every queue, so waiting cannot deadlock.
	Since  time.Time `json:"since"`
	Urgent bool      `json:"urgent,omitempty"`
}

// Use is what a request is for.
type Use struct {
	Exclusive bool `json:"exclusive,omitempty"`
	// Preemptible means that the work stops when an urgent request waits for it.
	Preemptible bool `json:"yields,omitempty"`
	// Scope narrows the request to a target, and covers the paths below that.
	Scope string `json:"scope,omitempty"`
	// ExactScope makes the request collide only with those on the very same scope.
	ExactScope bool `json:"shallow,omitempty"`
}

// State is how far a request has come.
type State string

const (
	// Waiting means that the request is queued.
	Waiting State = "waiting"
	// Held means that the request has been granted.
	Held State = "held"
	// Abandoned is what a failed restore leaves on a target that it has half written.
	Abandoned State = "abandoned"
)

// Request is one use of one lock.
type Request struct {
	Holder
	Use
	State State `json:"stage"`
}

func (c Request) collides(other Request) bool { return c.UID != other.UID && c.Excludes(other.Use) }

// Excludes reports whether two uses of one lock cannot go on at once.
func (c Use) Excludes(other Use) bool {
	if !c.Exclusive && !other.Exclusive {
		return false
	}
	if c.Scope == other.Scope {
		return true
	}
	return !c.ExactScope && !other.ExactScope && (realpath.Within(c.Scope, other.Scope) || realpath.Within(other.Scope, c.Scope))
}

func (c Request) ahead(other Request) bool {
	if c.Urgent != other.Urgent {
		return c.Urgent
	}
	return cmp.Or(c.Since.Compare(other.Since), strings.Compare(c.UID, other.UID)) < 0
}

// Blocker returns a request that keeps c from being granted, an abandoned one first.
// Requests are granted in order of arrival, urgent ones first, so neither shared nor exclusive use starves the other.
func Blocker(c Request, requests []Request) (blocker Request, blocked bool) {
	for _, other := range requests {
		switch {
		case !c.collides(other):
		case other.State == Abandoned && other.Series != c.Series:
			return other, true
		case other.State == Held, other.State == Waiting && other.ahead(c) && !blocked:
			blocker, blocked = other, true
		}
	}
	return blocker, blocked
}

// Preemptor returns an urgent request that waits for c, if c is preemptible.
func Preemptor(c Request, requests []Request) (Request, bool) {
	i := slices.IndexFunc(requests, func(other Request) bool {
		return c.Preemptible && other.Urgent && other.State == Waiting && c.collides(other)
	})
	if i < 0 {
		return Request{}, false
	}
	return requests[i], true
}
