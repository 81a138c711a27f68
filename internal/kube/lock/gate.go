// Package gate decides who may use a repository or a target now. The decision
// is pure; store.go keeps the claims in the API, so that they outlive the operator.
package gate

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"belay.dev/belay/internal/base/realpath"
)

// Holder is the ActionSet behind a claim.
type Holder struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
	// Account is its service account, with which its workers can be removed.
	Account string `json:"account,omitempty"`
	// Series is equal for an ActionSet and its retries.
	Series string `json:"series"`
	// Since and Urgent place it in line. They are the same at every gate, so waiting forms no cycle.
	Since  time.Time `json:"since"`
	Urgent bool      `json:"urgent,omitempty"`
}

// Use is what a claim is for.
type Use struct {
	Exclusive bool `json:"exclusive,omitempty"`
	// Yields means that the work stops when an urgent claim waits for it.
	Yields bool `json:"yields,omitempty"`
	// Scope narrows the claim to a target, and covers the paths below that.
	Scope string `json:"scope,omitempty"`
	// Shallow makes the claim collide only with those on the very same scope.
	Shallow bool `json:"shallow,omitempty"`
}

// Stage is how far a claim has come.
type Stage string

const (
	// Waiting is in line.
	Waiting Stage = "waiting"
	// Held is through the gate.
	Held Stage = "held"
	// Abandoned is what a failed restore leaves on a target that it has half written.
	Abandoned Stage = "abandoned"
)

// Claim is one use of one gate.
type Claim struct {
	Holder
	Use
	Stage Stage `json:"stage"`
}

func (c Claim) collides(other Claim) bool { return c.UID != other.UID && c.Excludes(other.Use) }

// Excludes reports whether two uses of one gate cannot go on at once.
func (c Use) Excludes(other Use) bool {
	if !c.Exclusive && !other.Exclusive {
		return false
	}
	if c.Scope == other.Scope {
		return true
	}
	return !c.Shallow && !other.Shallow && (realpath.Within(c.Scope, other.Scope) || realpath.Within(other.Scope, c.Scope))
}

func (c Claim) ahead(other Claim) bool {
	if c.Urgent != other.Urgent {
		return c.Urgent
	}
	return cmp.Or(c.Since.Compare(other.Since), strings.Compare(c.UID, other.UID)) < 0
}

// Blocker returns a claim that keeps c from going through, an abandoned one first.
// Claims pass in order of arrival, urgent ones first, so neither kind of use starves the other.
func Blocker(c Claim, claims []Claim) (blocker Claim, blocked bool) {
	for _, other := range claims {
		switch {
		case !c.collides(other):
		case other.Stage == Abandoned && other.Series != c.Series:
			return other, true
		case other.Stage == Held, other.Stage == Waiting && other.ahead(c) && !blocked:
			blocker, blocked = other, true
		}
	}
	return blocker, blocked
}

// Displacer returns an urgent claim that waits for c, if c is one that yields.
func Displacer(c Claim, claims []Claim) (Claim, bool) {
	i := slices.IndexFunc(claims, func(other Claim) bool {
		return c.Yields && other.Urgent && other.Stage == Waiting && c.collides(other)
	})
	if i < 0 {
		return Claim{}, false
	}
	return claims[i], true
}
