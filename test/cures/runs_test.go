//go:build e2e

package cures_test

import (
	"sync/atomic"
	"testing"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/fakerds"
)

func TestCureOfAFailedCommand(t *testing.T) {
	m := newMachine(t)
	m.blueprint("run", "cat settings")
	m.JSON("run", "run", "-b", "bp.yaml", "--name", "first").Because(errs.CommandFailed)
	m.Belay(m.advised("first", "logs")...).OK("settings")
	m.Write("settings", "")
	m.follow("first", "retry").OK()
}

func TestCureOfABudgetThatRanOut(t *testing.T) {
	m := newMachine(t)
	m.blueprint("run", "sleep 2")
	m.JSON("run", "run", "-b", "bp.yaml", "--name", "first", "--timeout", "1s").Because(errs.DeadlineExceeded)
	retry := m.advised("first", "retry")
	testkit.Equal(t, retry[len(retry)-2:], []string{"--timeout", "2s"})
	retry[len(retry)-1] = "1h" // A busy machine may need more than the advised time.
	m.JSON(retry...).OK()
}

func TestCureOfARunThatWasNotPickedUp(t *testing.T) {
	m := newMachine(t).withRepository()
	m.blueprint("check", "touch begun; "+untilFile("go"))
	ahead := m.StartBelay("run", "check", "-b", "bp.yaml", "-r", "main", "--name", "ahead")
	m.AwaitFile("begun")
	m.JSON("backup", "data", "-r", "main", "--name", "behind", "--pickup-timeout", "1s").Because(errs.PickupTimeout, "pickupTimeout")
	m.Write("go", "")
	ahead.End().OK()
	m.JSON(append(m.advised("behind", "retry"), "--pickup-timeout", "1h")...).OK()
}

func TestCureOfAnInterruptedRun(t *testing.T) {
	m := newMachine(t)
	m.blueprint("run", "[ ! -e begun ] || exit 0; touch begun; "+untilFile("never"))
	running := m.StartBelay("run", "run", "-b", "bp.yaml", "--name", "first", "-o", "json")
	m.AwaitFile("begun")
	m.Belay("interrupt", "first").OK()
	running.End().Because(errs.Interrupted)
	m.follow("first", "retry").OK()
}

func TestCureOfAMissingSource(t *testing.T) {
	m := newMachine(t).withRepository()
	m.JSON("run", "backup", "-b", "files", "--target", "disk", "-r", "main", "--name", "first").Because(errs.SourceMissing, m.Path("disk"))
	m.Write("disk/file", "content")
	m.follow("first", "retry").OK()
}

func TestCureOfADumpThatPrintsNothing(t *testing.T) {
	m := newMachine(t).withRepository()
	m.blueprint("backup", "kando backup-stream dump -- cp data/file elsewhere")
	m.JSON("backup", "-b", "bp.yaml", "-r", "main", "--name", "first").Because(errs.NothingStored, "standard output")
	m.blueprint("backup", "kando backup-stream dump -- cat data/file")

	t.Log("a retry does not read the corrected file, so the advice has to ask for a new run")
	m.follow("first", "retry").Because(errs.NothingStored)
	m.Belay("explain", "first").OK("new run")
	m.Belay("backup", "-b", "bp.yaml", "-r", "main").OK("good")
}

func TestCuresOfAWrongCall(t *testing.T) {
	m := newMachine(t)
	m.blueprint("run", "true")
	m.JSON("run", "run", "-b", "bp").Because(errs.NotFound, "Blueprint", "bp")
	m.Belay("apply", "-f", "bp.yaml").OK()
	m.Belay("run", "run", "-b", "bp").OK()

	m.withRepository().blueprint("backup", "kando backup-stream dump cat data/file")
	m.JSON("backup", "-b", "bp.yaml", "-r", "main").Because(errs.Invalid, "NAME -- CMD")
	m.blueprint("backup", "kando backup-stream dump -- cat data/file")
	m.Belay("backup", "-b", "bp.yaml", "-r", "main").OK("good")
}

func TestCureOfAMissingOption(t *testing.T) {
	m := newMachine(t)
	m.blueprint("run", "echo {{ .Options.colour }}")
	m.Belay("apply", "-f", "bp.yaml").OK()
	for _, blueprint := range []string{"bp", "bp.yaml"} {
		m.JSON("run", "run", "-b", blueprint).Because(errs.Invalid, "--option colour=")
		m.Belay("run", "run", "-b", blueprint, "--option", "colour=red").OK()
	}
}

func TestCureOfAStoppedRDSDatabase(t *testing.T) {
	m := newMachine(t)
	// The fake's clock gains with each look at it, so that a snapshot takes no time.
	var looks atomic.Int64
	aws := fakerds.New(t, func() time.Time { return time.Now().Add(time.Duration(looks.Add(1)) * fakerds.Takes) })
	m.Machine = m.With("AWS_ENDPOINT_URL="+aws.URL, "AWS_REGION=eu-west-1")
	shop := fakerds.Thing{Kind: fakerds.Instance, Name: "shop", Engine: "postgres", Status: "stopped"}
	aws.Put(shop)
	m.secret("aws", map[string]string{"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy-secret"})
	m.apply(`{apiVersion: belay.dev/v1alpha1, kind: Blueprint, metadata: {name: bp}, actions: {run: {phases: [
  {name: work, func: CreateRDSSnapshot, args: {instanceID: shop, credentialsSource: secret, credentialsSecret: aws}}]}}}`)
	m.JSON("run", "run", "-b", "bp", "--secret", "aws=aws", "--name", "first").Because(errs.NotReady, "shop", "stopped")

	shop.Status = "available"
	aws.Put(shop)
	m.follow("first", "retry").OK()
	testkit.Equal(t, len(aws.All(fakerds.Snapshot)), 1)
}
