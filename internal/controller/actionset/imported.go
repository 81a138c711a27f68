package actionset

import (
	"context"

	"belay.dev/belay/internal/migrate/kanister"
	"belay.dev/belay/internal/reconcile/rules"
)

// imported reports whether the set is the record of a run under another operator. Such a set must never reach a rule that starts work.
func (f *facts) imported() bool { return f.set.Spec.History != nil }

func importStatus(_ context.Context, f *facts) (rules.Outcome, error) {
	kanister.ImportStatus(f.set)
	return rules.Acted()
}
