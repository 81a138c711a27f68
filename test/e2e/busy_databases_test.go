//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// busyServer is a database under load, with a script that runs the engine's own check.
type busyServer struct {
	database
	check string
	// drilledFiles and drilledDump are what a drill's log names, for a backup from a snapshot and for one by the database's own method.
	drilledFiles, drilledDump string
}

func busySQLite(name, mode string) busyServer {
	const (
		schema = `CREATE TABLE debit (n int); CREATE TABLE credit (n int);
CREATE TABLE item (id integer PRIMARY KEY, body); CREATE INDEX by_body ON item (body);
INSERT INTO item SELECT value, randomblob(100) FROM generate_series(1, 50000);`
		transaction = "BEGIN; INSERT INTO debit VALUES (7); UPDATE item SET body = randomblob(100) WHERE id = abs(random()) % 50000; " +
			"INSERT INTO credit VALUES (-7); COMMIT;"
	)
	return busyServer{
		check: `echo 'PRAGMA integrity_check;' | q | grep -qx ok`, drilledFiles: "shop.db", drilledDump: "shop.db",
		database: database{
			app:     cluster.App{Name: name, User: 1000, Container: server(`trap exit TERM; sleep 100000 & wait`, "workingDir: /data")},
			prelude: `q() { sqlite3 -bail -cmd '.timeout 20000' /data/shop.db; }`,
			fill:    `echo "PRAGMA journal_mode=` + mode + "; " + schema + `" | q`,
			write:   "yes '" + transaction + "' | head -500 | q",
			written: "echo 'SELECT COUNT(*) FROM debit;' | q",
			balance: "echo 'SELECT (SELECT SUM(n) FROM debit) + (SELECT SUM(n) FROM credit);' | q",
		},
	}
}

func busyServers() []busyServer {
	return []busyServer{
		{databases[0], "pg_amcheck -h /tmp -U admin --install-missing --heapallindexed shop", "PostgreSQL", "loads"},
		{databases[1], "mariadb-check --no-defaults -S /tmp/my.sock -u root --extended shop | grep -c OK | grep -qx 3", "MariaDB", "loads"},
		busySQLite("sqlite-wal", "wal"),
		busySQLite("sqlite-journal", "delete"),
	}
}

// startLoad repeats a script in a pod until /tmp/stop exists there.
func startLoad(u *cluster.Tenant, pod, prelude, script string) *testkit.Command {
	loop := prelude + "\nuntil [ -e /tmp/stop ]; do " + script + "; done"
	return u.Start("kubectl", "-n", u.Namespace, "exec", pod, "-c", "app", "--", "sh", "-ec", loop)
}

// throttled gives a worker a fifth of a core.
const throttled = "{containers: [{name: container, resources: {limits: {cpu: 200m}}}]}"

// With E2E_ROUNDS=20 this takes that many backups of each, with a throttled worker, and restores them all.
func TestDefaultBackupOfABusyDatabase(t *testing.T) {
	t.Parallel()
	rounds, _ := strconv.Atoi(cmp.Or(os.Getenv("E2E_ROUNDS"), "1"))
	for class, want := range map[string]backup.Consistency{cluster.DiskClass: backup.ConsistencySnapshot, "": backup.ConsistencyApplication} {
		for _, d := range busyServers() {
			t.Run(d.app.Name+"-by-"+string(want), func(t *testing.T) { d.backUpAndRestore(t, class, rounds, want) })
		}
	}
}

func (d busyServer) backUpAndRestore(t *testing.T, class string, rounds int, want backup.Consistency) {
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	d.app.Class = class
	pod, target := d.app.Name+"-0", "statefulset/"+d.app.Name
	deploy := func() { u.Deploy(d.app) }
	sh := func(script string) string { return strings.TrimSpace(u.Sh(pod, d.prelude+"\n"+script)) }
	deploy()
	sh(d.fill + "\nmkdir /data/uploads; echo photo >/data/uploads/a")
	load := startLoad(u, pod, d.prelude, d.write+" >/dev/null")
	testkit.Eventually(t, "the load writes", func() bool { return sh(d.written) != "0" })
	var least []int
	for i := range rounds {
		args := []string{"backup", target, "-r", "main", "--name", fmt.Sprint("run-", i)}
		if rounds > 1 {
			args = append(args, "--pod-override", throttled)
		}
		committed, _ := strconv.Atoi(sh(d.written))
		least = append(least, committed)
		u.Belay(args...).OK("good")
	}
	sh("touch /tmp/stop")
	load.End().OK()
	atEnd, _ := strconv.Atoi(sh(d.written))
	wantRestored := func(i int) {
		t.Helper()
		testkit.Eventually(t, "the server has recovered", func() bool {
			return u.Kubectl("exec", pod, "-c", "app", "--", "sh", "-ec", d.prelude+"\n"+d.written).Status == 0
		})
		sh(d.check)
		testkit.Equal(t, sh(d.balance), "0")
		testkit.Equal(t, sh("cat /data/uploads/*"), "photo")
		if rows, _ := strconv.Atoi(sh(d.written)); rows < least[i] || rows >= atEnd {
			t.Errorf("backup %d has %d rows; %d were committed before it, and %d at the end", i, rows, least[i], atEnd)
		}
	}
	for i := range rounds {
		made := backupOfRun(u, fmt.Sprint("run-", i))
		testkit.Equal(t, made.Consistency, want)
		testkit.Equal(t, made.Warnings, nil)
		sh("echo changed >/data/uploads/a; echo new >/data/uploads/b")
		u.Belay("restore", made.ID, "-r", "main", "--overwrite").OK()
		wantRestored(i)
	}

	t.Log("a drill opens the database")
	u.Belay("drill", backupOfRun(u, "run-0").ID, "-r", "main", "--name", "drill", "--option", "storageClass="+cluster.DiskClass).OK()
	drilled := d.drilledFiles
	if class == "" {
		drilled = d.drilledDump
	}
	testkit.Names(t, u.Belay("logs", "drill").OK().Out, drilled)
	for _, phase := range awaitEnd(u, "drill").Actions[0].Phases {
		testkit.Equal(t, phase.Warnings, nil)
	}

	t.Log("the claim is lost")
	u.Kubectl("scale", target, "--replicas=0").OK()
	u.Kubectl("delete", "pvc/data-"+pod).OK()
	if class == "" && d.blueprint != "" {
		u.JSON("restore", backupOfRun(u, "run-0").ID, "-r", "main").Because(errs.NotFound, "--option load=false")
		deploy()
		u.Belay("restore", backupOfRun(u, "run-0").ID, "-r", "main", "--overwrite").OK()
	} else {
		u.Belay("restore", backupOfRun(u, "run-0").ID, "-r", "main").OK()
		deploy()
	}
	wantRestored(0)
	wantNoSnapshotLeft(u)
}

func TestClientWaitsForItsDatabaseWhenANamespaceIsOverwritten(t *testing.T) {
	u, d := tenant(t, cluster.Restricted), databases[0]
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(d.app)
	u.Sh("pg-0", d.prelude+"\necho 'CREATE TABLE paid (id serial)' | q")
	u.Kubectl("expose", "pod/pg-0", "--name=db", "--port=5432").OK()
	u.Kubectl("patch", "service/db", "--type=json", "-p", `[{"op": "replace", "path": "/spec/selector", "value": {"app": "pg"}}]`).OK()
	// Each receipt is written after its row is committed.
	u.Deploy(cluster.App{Name: "teller", User: 65534, Container: server(`while sleep 0.2; do
id=$(psql -h db -U admin -qAtc 'INSERT INTO paid DEFAULT VALUES RETURNING id' postgres) && echo $id >>/data/receipts; done`,
		"env: [{name: PGCONNECT_TIMEOUT, value: '2'}, {name: PGPASSWORD, "+fromSecret+"}]")})
	receipts := func() []string { return strings.Fields(u.Sh("teller-0", "cat /data/receipts 2>/dev/null || true")) }
	testkit.Eventually(t, "the teller is at work", func() bool { return len(receipts()) > 3 })
	// The backup has the two of one moment.
	u.Sh("pg-0", d.prelude+"\necho 'ALTER TABLE paid RENAME TO closed' | q")
	u.Belay("backup", "namespace/"+u.Namespace, "-r", "main").OK()
	saved := len(receipts())
	u.Sh("pg-0", d.prelude+"\necho 'ALTER TABLE closed RENAME TO paid' | q")
	testkit.Eventually(t, "the teller has gone on", func() bool { return len(receipts()) > saved })

	// The restored database takes no payment, so a further receipt is for a row that the restore has discarded.
	u.Belay("restore", "latest", "--source", "namespace/"+u.Namespace, "-r", "main", "--overwrite").OK()
	u.AwaitReady("teller-0")
	testkit.Equal(t, len(receipts()), saved)
	u.Belay("backup", "namespace/"+u.Namespace, "-r", "main").OK()
}

func TestNamespaceWithAnUnannotatedDatabaseComesBack(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	twin := cluster.Visitor(t).In("e2e-" + rand.String(6))
	t.Cleanup(func() { twin.Kubectl("delete", "namespace", twin.Namespace, "--wait=false") })
	d := databases[0]
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(d.app)
	const extras = "echo photo >/data/photo; echo note >/data/pg/note; echo 'ALTER SYSTEM SET max_connections=33' | q"
	sum := u.Sh("pg-0", strings.Join([]string{d.prelude, d.fill, extras, d.checksum}, "\n"))
	u.Belay("backup", "namespace/"+u.Namespace, "-r", "main").OK()
	u.Belay("restore", "latest", "--source", "namespace/"+u.Namespace, "-r", "main", "--to-namespace", twin.Namespace).OK()
	wantAll := func(in *cluster.Tenant) {
		t.Helper()
		in.AwaitReady("pg-0")
		got := in.Sh("pg-0", d.prelude+"\ncat /data/photo /data/pg/note; echo 'SHOW max_connections' | q; "+d.checksum)
		testkit.Equal(t, got, "photo\nnote\n33\n"+sum)
	}
	wantAll(twin)

	t.Log("the claim is lost, and the restore comes while the image sets up a new server")
	restore := []string{"restore", "latest", "--source", "statefulset/pg", "-r", "main", "--overwrite"}
	u.Kubectl("scale", "sts/pg", "--replicas=0").OK()
	u.Kubectl("delete", "pvc/data-pg-0").OK()
	u.Kubectl("scale", "sts/pg", "--replicas=1").OK()
	u.Belay(restore...).OK()
	wantAll(u)

	t.Log("a load that fails holds the target")
	u.Belay(append(restore, "--name", "half", "--option", "user=nobody")...).Exits(1, "belay retry half")
	u.JSON("backup", "sts/pg", "-r", "main").Because(errs.TargetHeld)
	u.Belay("release", "half").OK()
	u.Belay("restore", "latest", "--source", "pvc/data-pg-0", "-r", "main", "--to", "pvc/dump", "--option", "streams=true").OK()

	t.Log("a server that cannot be dumped is good only while it is idle")
	u.Belay("backup", "sts/pg", "-r", "main", "--name", "locked-out", "--option", "user=nobody").OK("could not be dumped")
	testkit.Equal(t, backup.DumpIn(backupOfRun(u, "locked-out").Parts), nil)
}

func TestUpgradeThatIsProtectedByItsVolumesIsUndone(t *testing.T) {
	t.Parallel()
	for name, disk := range map[string]bool{"dump": false, "kept snapshot": true} {
		t.Run(name, func(t *testing.T) {
			u := tenant(t, cluster.Restricted)
			if disk {
				u.Apply(diskClaim("data-orders-db-0"))
			}
			o := installOrders(u, cluster.S3.URL(cluster.Shared))
			o.edit(toVersion2 + ", protect: {action: {blueprint: volumes}}")
			o.awaitMigration()
			status := u.AwaitModule("orders", failed, "Restored:")
			u.AwaitReady("orders-db-0")
			testkit.Eventually(t, "the database has recovered", func() bool {
				return u.Kubectl("exec", "orders-db-0", "--", "psql", "-h", "/tmp", "-c", "SELECT 1").Status == 0
			})
			o.wantVersion1()
			testkit.Equal(t, status.Backups[0].Shares[0].DumpedWorkload == nil, disk)
			testkit.Equal(t, len(keptSnapshots(u)) == 1, disk)
			testkit.Eventually(t, "the replaced data is gone", func() bool {
				return !strings.Contains(u.Kubectl("get", "volumesnapshots").OK().Out, "belay-replaced")
			})
		})
	}
}

func TestOneDumpDoesNotStandInForTwoServers(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	d := databases[0]
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(d.app)
	u.Kubectl("scale", "sts/pg", "--replicas=2").OK()
	u.AwaitReady("pg-1")
	load := startLoad(u, "pg-1", d.prelude+"\necho 'CREATE TABLE t (n int)' | q", "echo 'INSERT INTO t VALUES (1)' | q; sleep 0.1")
	u.Belay("backup", "sts/pg", "-r", "main").Exits(3, "pvc/NAME", "data-pg-1")
	t.Log("each server can be backed up by its PVC")
	u.Belay("backup", "pvc/data-pg-1", "-r", "main", "--name", "one").OK()
	u.Sh("pg-1", "touch /tmp/stop")
	load.End().OK()
	u.Sh("pg-1", d.prelude+"\necho 'DROP TABLE t' | q")
	u.Belay("restore", backupOfRun(u, "one").ID, "-r", "main", "--overwrite").OK()
	const hasTable = "\necho \"SELECT to_regclass('t') IS NOT NULL\" | q"
	u.AwaitReady("pg-0")
	testkit.Equal(t, u.Sh("pg-0", d.prelude+hasTable)+u.Sh("pg-1", d.prelude+hasTable), "f\nt\n")
}
