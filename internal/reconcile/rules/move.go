package rules

import (
	"context"
	"time"
)

// Move is the next step of work that the operator does through an API, chosen from a fresh read of that API.
// At most one of Note, Do and Done is set, except that a last Note comes with Done. With none, the work waits.
type Move struct {
	// Note records something in status, which is stored before the next Do.
	Note func()
	// Do is one write that is safe to repeat.
	Do   func(context.Context) error
	Done bool
	// Waiting says what the work waits for, and Fraction how much of that has happened.
	Waiting  string
	Fraction float64
	// Wake, if set, is when to reconcile again. The default is soon.
	Wake time.Time
}

// Together joins moves that each have only a Note, so that one write stores them all.
func Together(moves ...Move) Move {
	return Move{Note: func() {
		for _, move := range moves {
			move.Note()
		}
	}}
}
