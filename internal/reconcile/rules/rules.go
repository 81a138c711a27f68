// Package rules chooses and takes one action from a list of rules over facts.
package rules

import (
	"context"
	"time"
)

// Rule pairs a pure condition with one idempotent action.
type Rule[F any] struct {
	Name string
	When func(F) bool
	Do   func(context.Context, F) (Outcome, error)
	// Notes means that the action only changes the status in memory, and does not need an earlier change
	// to have been stored. Several such rules in a row can share one write of the status.
	Notes bool
}

// Outcome is what a reconcile achieved. The zero value means that the object is settled.
type Outcome struct {
	// Rule names the rule that fired.
	Rule string
	// Acted means that something changed, so the facts should be gathered again.
	Acted bool
	// Reason and Message say what the object is waiting for.
	Reason, Message string
	// Until is when to reconcile again if no event comes first. Zero means that only an event triggers a reconcile.
	Until time.Time
}

// Acted is the outcome of an action that changed something.
func Acted() (Outcome, error) { return Outcome{Acted: true}, nil }

// Wait is the outcome of a rule that can do nothing yet.
func Wait(reason, message string, until time.Time) (Outcome, error) {
	return Outcome{Reason: reason, Message: message, Until: until}, nil
}

// Rest is the action of a rule that does nothing, and only keeps the later rules from firing.
func Rest[F any](context.Context, F) (Outcome, error) { return Outcome{}, nil }

// Record returns an action that only changes what the facts hold, such as status. The controller stores the change afterwards.
func Record[F any](change func(F)) func(context.Context, F) (Outcome, error) {
	return func(_ context.Context, facts F) (Outcome, error) {
		change(facts)
		return Acted()
	}
}

// Always is the condition of a list's last rule.
func Always[F any](F) bool { return true }

// About returns a rule that fires if find returns something, and that passes this to its action.
func About[F, T any](name string, find func(F) *T, do func(context.Context, F, *T) (Outcome, error)) Rule[F] {
	return Rule[F]{
		Name: name,
		When: func(facts F) bool { return find(facts) != nil },
		Do:   func(ctx context.Context, facts F) (Outcome, error) { return do(ctx, facts, find(facts)) },
	}
}

// Sooner returns the earlier of two times to reconcile again. As in Outcome.Until, the zero time means never.
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Delay returns how long after now the next reconcile is due, or zero if none is due.
func (o Outcome) Delay(now time.Time) time.Duration {
	switch {
	case o.Acted:
		return time.Nanosecond
	case o.Until.IsZero():
		return 0
	default:
		return max(o.Until.Sub(now), time.Millisecond)
	}
}

// List is a policy: rules in order of precedence.
type List[F any] []Rule[F]

// Choose returns the first rule whose condition holds. If none holds, the object is settled, and the returned rule does nothing.
func (l List[F]) Choose(facts F) Rule[F] {
	for _, rule := range l {
		count[F](rule.Name, consulted)
	}
	for _, rule := range l {
		if rule.When(facts) {
			return rule
		}
	}
	return Rule[F]{Notes: true, Do: Rest[F]}
}

type observerKey struct{}

// Observe returns a context that makes Rule.Run call report with the name of each rule that it runs.
func Observe(ctx context.Context, report func(rule string)) context.Context {
	return context.WithValue(ctx, observerKey{}, report)
}

// Run takes the rule's action. Its error does not name the rule, since a controller may show that error in a status.
func (r Rule[F]) Run(ctx context.Context, facts F) (Outcome, error) {
	count[F](r.Name, fired)
	if report, observed := ctx.Value(observerKey{}).(func(string)); observed && r.Name != "" {
		report(r.Name)
	}
	outcome, err := r.Do(ctx, facts)
	outcome.Rule = r.Name
	return outcome, err
}
