package actionset

import (
	"context"

	"belay.dev/belay/internal/migrate/kanister"
	"belay.dev/belay/internal/reconcile/rules"
)

// imported sets are the record of a run under another operator, and must never reach a rule that starts work.
func (f *facts) imported() bool { return f.set.Spec.History != nil }

func importStatus(_ context.Context, f *facts) (rules.Outcome, error) {
	kanister.ImportStatus(f.set)
	return rules.Acted()
}
