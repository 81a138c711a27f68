//go:build e2e

package e2e

import (
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// An annotation raises a Deployment's generation just as scaling it does.
func TestOnlyAStartDisturbsTheRestoreOfADeployment(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	valve := cluster.S3.NewValve(t)
	u.AddRepository(valve.URL)
	web := deployment(u, "web", "data")
	before := u.Sh(web, fill+"\n"+describe)
	u.Belay("backup", web, "-r", "main").OK()

	u.Sh(web, wreck)
	restore := heldRestore(u, valve, "annotated", web)
	u.Kubectl("annotate", web, "note=restoring").OK()
	u.Kubectl("label", web, "note=restoring").OK()
	valve.Open()
	restore.End().OK()
	testkit.Equal(t, u.Sh(web, describe), before)

	u.Sh(web, wreck)
	restore = heldRestore(u, valve, "started", web)
	u.Kubectl("scale", web, "--replicas=1").OK()
	restore.End().Exits(1)
	valve.Open()
	testkit.Equal(t, awaitEnd(u, "started").Error.Reason, string(errs.Disturbed))
}
