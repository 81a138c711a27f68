//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// Each of these tests meets an error, applies a cure that the error names, and sees that it cures.

func annotateWeb(u *cluster.Tenant, pairs ...string) {
	u.T.Helper()
	u.Kubectl(append([]string{"annotate", "--overwrite", "pod/web-0"}, pairs...)...).OK()
}

// wantGood requires a run's backup to be good, with a consistency and no warning.
func wantGood(u *cluster.Tenant, run string, consistency backup.Consistency) {
	u.T.Helper()
	made := backupOfRun(u, run)
	testkit.Equal(u.T, made.State, backup.Good)
	testkit.Equal(u.T, made.Consistency, consistency)
	testkit.Equal(u.T, made.Warnings, nil)
}

func TestCuresOfABusyDatabaseWithNoSnapshot(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	deployTwoClaims(u, "null", 1, "")
	backUpWeb(u, "live").Exits(3, "--exclude '/db'", "belay.dev/pre-hook", "--option acceptLive=true")

	u.Belay("backup", "sts/web", "-r", "main", "--name", "excluded", "--exclude", "/db").OK()
	wantGood(u, "excluded", backup.ConsistencyQuiet)

	backUpWeb(u, "accepted", "acceptLive=true").OK()
	testkit.Equal(t, backupOfRun(u, "accepted").Consistency, backup.ConsistencyPerFile)

	annotateWeb(u, "belay.dev/pre-hook="+holdWrites, "belay.dev/post-hook="+releaseWrites)
	backUpWeb(u, "held").OK()
	wantClaimsInStep(u, "held", "web-0", backup.ConsistencyQuiet)
}

func TestCuresOfHooksThatRunOutOfTime(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	deployBusy(u, diskClaim("data"))
	annotateWeb(u, "belay.dev/pre-hook=sleep 2", "belay.dev/post-hook=true", "belay.dev/hook-timeout=1s", "belay.dev/hold-timeout=1ms")
	demand := []string{"backup", "sts/web", "-r", "main", "--option", "snapshot=always"}
	u.JSON(demand...).Because(errs.HookFailed, "annotations")

	annotateWeb(u, "belay.dev/hook-timeout=1m")
	u.JSON(demand...).Because(errs.Failed, "belay.dev/hold-timeout")

	annotateWeb(u, "belay.dev/hold-timeout=1m")
	backUpWeb(u, "cured", "snapshot=always").OK()
	wantGood(u, "cured", backup.ConsistencySnapshot)
	wantNoSnapshotLeft(u)
}

func TestCureOfASnapshotThatIsRefused(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	deployKept(u)
	addQuota(u, "snapshots", "persistentvolumeclaims: 1")
	backUpWeb(u, "warned").OK("--option snapshot=never")
	backUpWeb(u, "cured", "snapshot=never").OK()
	wantGood(u, "cured", backup.ConsistencyQuiet)
}

func TestCuresOfAPVCThatOnlyOnePodMayHave(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	deployBusy(u, strings.Replace(diskClaim("data"), "ReadWriteOnce", "ReadWriteOncePod", 1))
	u.JSON("backup", "sts/web", "-r", "main", "--option", "snapshot=never").
		Because(errs.InUse, "--option stop=true", "k8up.io/backupcommand", "k8up.io/backup=false")

	backUpWeb(u, "stopped", "snapshot=never", "stop=true").OK()
	wantGood(u, "stopped", backup.ConsistencyQuiet)

	u.AwaitReady("web-0")
	annotateWeb(u, "k8up.io/backupcommand=cat /data/unsynced")
	u.Kubectl("annotate", "pvc/data-web-0", "k8up.io/backup=false").OK()
	backUpWeb(u, "command", "snapshot=never").OK()
	testkit.Equal(t, backupOfRun(u, "command").State, backup.Good)
}

func TestCuresOfABlockVolume(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	deployBlock(u)
	backUpWeb(u, "live", "snapshot=never").Exits(1, "--option acceptLive=true")
	backUpWeb(u, "no-root", "snapshot=never", "acceptLive=true", "root=false").Exits(1, "--option root=true")
	backUpWeb(u, "accepted", "snapshot=never", "acceptLive=true", "root=true").OK()
	made := backupOfRun(u, "accepted")
	testkit.Equal(t, made.Consistency, backup.ConsistencyPerFile)

	small := strings.NewReplacer("spec: {", "spec: {volumeMode: Block, ", "1Gi", "16Mi").Replace(diskClaim("small"))
	u.Apply(small)
	u.JSON("restore", made.ID, "-r", "main", "--to", "pvc/small").Because(errs.DiskFull, "--to pvc/NAME")
	u.Belay("restore", made.ID, "-r", "main", "--to", "pvc/new").OK()
}

func TestCuresOfFilesThatTheWorkerMayNotRead(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(cluster.App{Name: "web"})
	before := u.Sh("web-0", fill+"\nchown -hR 999:998 *\n"+describe)
	level := func(name string) {
		u.Kubectl("label", "--overwrite", "namespace", u.Namespace, "pod-security.kubernetes.io/enforce="+name).OK()
	}
	level(cluster.Restricted)
	u.JSON("backup", "sts/web", "-r", "main").Because(errs.WrongOwner, "--option runAsUser=ID")
	backUpWeb(u, "owner", "runAsUser=999").OK()
	wantGood(u, "owner", backup.ConsistencyQuiet)

	t.Log("root replaces what that user cannot")
	level(cluster.Baseline)
	u.Sh("web-0", "mkdir -m 700 /data/roots; touch /data/roots/file")
	u.JSON(restoreWeb("--overwrite")...).Because(errs.WrongOwner, "--option root=true")
	u.Belay(restoreWeb("--overwrite", "--option", "root=true")...).OK()
	testkit.Equal(t, u.Sh("web-0", describe), before)
}

func TestCuresOfADatabaseThatIsCopiedOrHasNoServer(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	d := databases[0]
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(d.app)
	u.Sh("pg-0", d.prelude+"\necho photo >/data/photo; echo 'CREATE TABLE t (n int)' | q")
	load := startLoad(u, "pg-0", d.prelude, "echo 'INSERT INTO t VALUES (1)' | q; sleep 0.02")
	u.Belay("backup", "sts/pg", "-r", "main", "--option", "dump=false").Exits(3, "--blueprint postgres")
	u.Belay("backup", "sts/pg", "-r", "main", "--name", "own", "--blueprint", "postgres").OK()
	wantGood(u, "own", backup.ConsistencyApplication)
	u.Sh("pg-0", "touch /tmp/stop")
	load.End().OK()

	t.Log("with no server to load the dump, the other files can be restored")
	said := u.Belay("backup", "sts/pg", "-r", "main", "--name", "dumped").OK().Out
	testkit.Equal(t, strings.Contains(said, "live"), false)
	restore := []string{"restore", backupOfRun(u, "dumped").ID, "-r", "main", "--source", "pvc/data-pg-0", "--to", "pvc/copy"}
	u.JSON(restore...).Because(errs.NotFound, "--option load=false")
	u.Belay(append(restore, "--option", "load=false")...).OK()
	testkit.Equal(t, look(u, "copy", "cat /data/photo"), "photo\n")
}

func TestCuresOfADrill(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	app := databases[0].app
	app.Class = cluster.DiskClass
	u.Deploy(app)
	u.Belay("backup", "sts/pg", "-r", "main", "--name", "files").OK()
	drill := func(name, size, image string) testkit.Result {
		return u.JSON("drill", backupOfRun(u, "files").ID, "-r", "main", "--name", name,
			"--option", "storageClass="+cluster.DiskClass, "--option", "size="+size, "--option", "image="+image)
	}
	warningsOf := func(name string) (all []string) {
		for _, phase := range awaitEnd(u, name).Actions[0].Phases {
			all = append(all, phase.Warnings...)
		}
		return all
	}
	drill("cramped", "32Mi", cluster.ShellImage).Because(errs.DiskFull, "--option size=")
	drill("unopened", "1Gi", cluster.ShellImage).Because(errs.Failed, "--option image=", "acceptUnopened=true")
	drill("opened", "1Gi", cluster.DatabasesImage).OK()
	testkit.Equal(t, warningsOf("opened"), nil)
}
