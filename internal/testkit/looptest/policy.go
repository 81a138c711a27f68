package looptest

import (
	"slices"
	"testing"

	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/testkit"
)

// Row says which rule is chosen when some changes are made to the facts. A row that meets the conditions of two rules pins their order.
type Row[F any] struct {
	Rule, When string
	Given      []func(F)
}

// Policy tests a list of rules from a table. The rows have to be in the order of the list, with at least one for each rule.
// The test also fails if a condition changes what stored returns, which has to be a copy.
func Policy[F any](t *testing.T, policy rules.List[F], settled func() F, stored func(F) any, rows []Row[F]) {
	t.Helper()
	var listed, tested []string
	for _, row := range rows {
		tested = append(tested, row.Rule)
		t.Run(row.Rule+" when "+row.When, func(t *testing.T) {
			facts := settled()
			for _, change := range row.Given {
				change(facts)
			}
			before := stored(facts)
			testkit.Equal(t, policy.Choose(facts).Name, row.Rule)
			testkit.Equal(t, stored(facts), before)
		})
	}
	for _, rule := range policy {
		listed = append(listed, rule.Name)
	}
	testkit.Equal(t, slices.Compact(tested), listed)
}
