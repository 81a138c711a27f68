package standalone_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

func (m machine) withScratch() machine {
	testkit.Must(m.T, os.Mkdir(m.Path("scratch"), 0o755))
	return m
}

func (m machine) scratchIsEmpty() bool {
	left, _ := filepath.Glob(m.Path("scratch/*"))
	return len(left) == 0
}

func (m machine) drill(more ...string) testkit.Result {
	m.T.Helper()
	return m.Belay(append([]string{"drill", "latest", "--source", "data", "-r", repo, "--option", "scratch=scratch"}, more...)...)
}

func TestDrillOfFiles(t *testing.T) {
	m := newMachine(t).withRepository().withScratch()
	m.Write("data/noise", testkit.Noise(1, 300_000))
	m.Write("data/locked/in", "x")
	testkit.Must(t, os.Chmod(m.Path("data/locked"), 0o500))
	m.Belay("backup", "data", "-r", repo).OK()
	m.Write("data/newer", "stays")
	live := testkit.Tree(t, m.Path("data"))

	m.drill().OK("passed")
	listed := testkit.Decode[[]struct{ Drill v1alpha1.DrillResult }](m.Belay("backups", "-r", repo, "-o", "json").OK())
	equal(t, []bool{listed[0].Drill.Passed, listed[0].Drill.RestoreTime != "", m.scratchIsEmpty()}, []bool{true, true, true})
	m.JSON("drill", "latest", "--source", "data", "-r", repo, "--option", "scratch=nowhere").Because(errs.Invalid, "nowhere", "--option scratch=")
	m.drill("--query", "SELECT 1").Exits(1, "query")

	m.Damage(m.Packs(repo)[0])
	m.drill("-o", "json").Because(errs.Damaged)
	m.Belay("backups", "-r", repo).OK("DRILL", "FAILED", "suspect")
	equal(t, testkit.Tree(t, m.Path("data")), live)
	equal(t, m.scratchIsEmpty(), true)
	m.wantNoLock()
}

func TestDrillFailsIfItCannotOpenADatabase(t *testing.T) {
	m := newMachine(t).withRepository().withScratch()
	m.Write("data/pg/PG_VERSION", "99\n")
	m.Write("data/pg/global/pg_control", "of a version that no machine has")
	m.Belay("backup", "data", "-r", repo).OK()
	verified := func() backup.Verification {
		return testkit.Decode[[]backup.Backup](m.Belay("backups", "-r", repo, "-o", "json").OK())[0].Verified
	}

	m.drill("-o", "json").Because(errs.Failed, "PostgreSQL", "was not opened", "acceptUnopened=true")
	equal(t, verified(), backup.VerifiedStructure)
	m.drill("--option", "acceptUnopened=true").OK("passed")
	equal(t, verified(), backup.VerifiedRestore)
}

func TestDrillOfOwnBlueprintCleansUpAfterACrash(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository().withScratch()
	m.Write("data/rows", "42")
	m.blueprint(
		"backup", phases(task("dump", "kando backup-stream rows -- cat data/rows")),
		"verify", phases(strings.Replace(task("load", `kando restore-stream rows -- cat >"$BELAY_SCRATCH/rows"; echo $PPID >agent; `+await("go")+`; grep -q {{ .Options.query }} "$BELAY_SCRATCH/rows"`), "args: {", "args: {scratch: true, ", 1)))
	m.Belay("backup", "data", "-b", "bp.yaml", "-r", repo).OK()

	m.drill("--query", "42", "--name", "cut", "--detach").OK()
	agent, err := os.FindProcess(testkit.AwaitPID(t, m.Path("agent")))
	testkit.Must(t, err)
	equal(t, m.scratchIsEmpty(), false)
	m.KillDaemon()
	testkit.Must(t, agent.Kill())
	m.Belay("wait", "cut").Exits(1)
	equal(t, m.scratchIsEmpty(), true)

	m.Write("go", "")
	m.drill("--query", "43").Exits(1)
	m.Belay("backups", "-r", repo).OK("FAILED")
	m.drill("--query", "42").OK("passed")
	m.Belay("backups", "-r", repo).OK("passed")
}

func TestScheduleDrillsItsNewestBackup(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository().withScratch()
	m.Write("data/noise", testkit.Noise(1, 300_000))
	m.Belay("repository", "create", "main", "--url", repo).OK()
	m.Write("schedule.yaml", `{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: often}, spec: {schedule: '@every 2s', maxAge: 1h,
  drill: {schedule: '@every 2s', options: {scratch: `+m.Path("scratch")+`}}, action: {name: backup, blueprint: files, repository: main, object: {kind: Path, name: `+m.Path("data")+`}}}}`)
	m.StartBelay("serve").AwaitServing()
	m.Belay("apply", "-f", "schedule.yaml").OK()
	await := func(passed bool) (result v1alpha1.DrillResult) {
		testkit.Eventually(t, "a drill has its result", func() bool {
			results := testkit.Decode[v1alpha1.Schedule](m.Belay("get", "schedule/often", "-o", "json").OK()).Status.Drill.Results
			if len(results) > 0 {
				result = results[0]
			}
			return len(results) > 0 && result.Passed == passed
		})
		return result
	}
	equal(t, await(true).RestoreTime != "", true)
	m.Belay("backups", "-r", "main").OK("passed")
	m.Damage(m.Packs(repo)[0])
	equal(t, await(false).Reason, "Damaged")
}
