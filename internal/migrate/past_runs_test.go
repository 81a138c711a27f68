package migrate

import (
	"fmt"
	"strings"
	"testing"

	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/testkit"
)

func TestSkipPastRuns(t *testing.T) {
	for state, want := range map[string]string{"": "", "complete": "history", "running": "passed over"} {
		documents, err := Decode(yamlfile.ParseNodes("run.yaml", strings.NewReader(`{apiVersion: cr.kanister.io/v1alpha1, kind: ActionSet,
  metadata: {name: monday}, spec: {actions: [{name: backup, blueprint: b}]}, status: {state: "`+state+`"}}`)))
		testkit.Must(t, err)
		var warnings string
		kept, err := SkipPastRuns(t.Context(), nil, documents, func(format string, args ...any) { warnings += fmt.Sprintf(format, args...) })
		testkit.Must(t, err)
		skipped := state == "running"
		testkit.Equal(t, []bool{len(kept) == 0, strings.Contains(warnings, "monday")}, []bool{skipped, skipped})
		testkit.Contains(t, NotRunSuffix(documents[0]), want)
	}
}

func TestDecodes(t *testing.T) {
	for version, want := range map[string]bool{"": true, "belay.dev/v1alpha1": true, "cr.kanister.io/v2": true, "v1": false, "k8up.io/v1": false} {
		if got := Decodes(version); got != want {
			t.Errorf("Decodes(%q) = %v, want %v", version, got, want)
		}
	}
}
