package explain

import (
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

func TestCleanupHasABudgetOfItsOwn(t *testing.T) {
	var set v1alpha1.ActionSet
	testkit.Must(t, yaml.UnmarshalStrict([]byte(`{metadata: {name: slow}, spec: {actions: [{name: backup, blueprint: own}]}, status: {
  state: failed, error: {reason: DeadlineExceeded}, startTime: &start '2026-01-01T00:00:00.000000Z', deadline: &deadline '2026-01-01T00:01:00.000000Z', endTime: &end '2026-01-01T00:01:05.000000Z',
  actions: [{cleanupDeadline: '2026-01-01T00:11:00.000000Z', phases: [{name: dump, startTime: *start, endTime: *deadline}], deferPhase: {name: unlock, startTime: *deadline, endTime: *end}}]}}`), &set))
	e := Of("ActionSet", &set, nil, time.Time{}, func(words string) string { return words })
	testkit.Equal(t, []string{e.Budget.Total.String(), e.Budget.Share(e.Budget.Steps[0]), e.Budget.Share(e.Budget.Steps[1]), e.Next[len(e.Next)-1].Command},
		[]string{"1m", "100%", "-", "retry slow --timeout 2m"})
}
