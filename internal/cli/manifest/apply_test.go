package manifest

import (
	"strings"
	"testing"

	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/migrate"
	"belay.dev/belay/internal/testkit"
)

func TestApplyLeavesTheNamespace(t *testing.T) {
	// The Schedule calls an action that its Blueprint lacks, so Apply ends before it needs the API.
	documents, err := migrate.Decode(yamlfile.ParseNodes("schedule.yaml", strings.NewReader(`{apiVersion: belay.dev/v1alpha1, kind: Schedule,
  metadata: {name: nightly, namespace: shop}, spec: {action: {name: missing, blueprint: own, inlineBlueprint: {backup: {}}}}}`)))
	testkit.Must(t, err)
	e := &env.Env{Namespace: "default"}
	if err := Apply(t.Context(), e, documents, false); err == nil || !strings.Contains(err.Error(), "nightly") {
		t.Fatalf("got the error %v, want one that names the Schedule", err)
	}
	testkit.Equal(t, e.Namespace, "default")
}
