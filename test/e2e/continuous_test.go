//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/wal"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// imageStyle is how an image sets PostgreSQL up. Neither style lets another pod replicate.
type imageStyle struct {
	level, mount, directory string
	// security is the pod's security context, prepare runs before the server, and as runs a command as the server's user.
	security, prepare, as string
}

var imageStyles = map[string]imageStyle{
	"official": {
		level: cluster.Baseline, mount: "/var/lib/postgresql/data", directory: "/var/lib/postgresql/data/pgdata", security: "{}",
		prepare: `echo 'pg:x:999:999::/tmp:/bin/sh' >>/etc/passwd; mkdir -p $PGDATA; chown -R 999:999 $PGDATA; chmod 700 $PGDATA`,
		as:      "setpriv --reuid 999 --regid 999 --clear-groups",
	},
	// Bitnami's image keeps its configuration outside the data directory, and removes recovery.signal.
	"bitnami": {
		level: cluster.Baseline, mount: "/bitnami/postgresql", directory: "/bitnami/postgresql/data",
		security: "{runAsUser: 65534, runAsGroup: 65534, fsGroup: 65534}",
		prepare:  `mkdir -p $PGDATA; chmod 700 $PGDATA; rm -f $PGDATA/postmaster.pid $PGDATA/*.signal`,
	},
}

func (s imageStyle) deploy(u *cluster.Tenant, name, modes string) {
	script := s.prepare + `
[ -s $PGDATA/PG_VERSION ] || { echo "$POSTGRES_PASSWORD" >/tmp/pw; ` + s.as + ` initdb -U postgres --pwfile /tmp/pw --no-sync --wal-segsize=1; }
rm -f $PGDATA/postgresql.conf $PGDATA/pg_hba.conf; : >/tmp/postgresql.conf
printf 'local all all trust\nhost all all all scram-sha-256\n' >/tmp/pg_hba.conf
exec ` + s.as + ` postgres -h '*' -k /tmp -c config_file=/tmp/postgresql.conf -c hba_file=/tmp/pg_hba.conf -c max_wal_size=32MB -c min_wal_size=4MB`
	u.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: pg}, stringData: {password: s3cret-pw}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {app: %[1]s}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {%[6]s, resources: {requests: {storage: 1Gi}}}}],
  template: {metadata: {labels: {app: %[1]s}}, spec: {terminationGracePeriodSeconds: 3, securityContext: %[2]s, containers: [{name: app, %[3]s,
    volumeMounts: [{name: data, mountPath: %[4]s}], readinessProbe: {exec: {command: [pg_isready, -h, /tmp, -U, postgres]}, periodSeconds: 1, timeoutSeconds: 5},
    env: [{name: PGDATA, value: %[5]s}, {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: pg, key: password}}}]}]}}}}`,
		name, s.security, strings.TrimSuffix(server(script, ""), ", "), s.mount, s.directory, modes))
	u.AwaitReady(name + "-0")
}

const onePod = "accessModes: [ReadWriteOnce]"

var onDisk = onePod + ", storageClassName: " + cluster.DiskClass

func psql(u *cluster.Tenant, pod, statement string) string {
	u.T.Helper()
	return strings.TrimSpace(u.Kubectl("exec", pod, "--", "psql", "-h", "/tmp", "-U", "postgres", "-qAtc", statement).OK().Out)
}

func protectContinuously(u *cluster.Tenant, options ...string) {
	u.Apply(`{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: pg}, spec: {schedule: '@yearly', continuous: {window: 7d},
  action: {name: backup, blueprint: postgres, repository: main, object: {kind: StatefulSet, name: pg}, options: {` + strings.Join(options, ", ") + `}}}}`)
	awaitRecoverable(u)
}

// awaitRecoverable waits until the present moment can be recovered, and returns that.
func awaitRecoverable(u *cluster.Tenant) (at string, ranges []v1alpha1.TimeRange) {
	u.T.Helper()
	moment := time.Now()
	testkit.Eventually(u.T, "the present moment can be recovered", func() bool {
		var schedule v1alpha1.Schedule
		u.Get("pg", &schedule)
		ranges = schedule.Status.Recoverable
		return meta.IsStatusConditionTrue(schedule.Status.Conditions, v1alpha1.ConditionRecoverable) && ranges[len(ranges)-1].To.After(moment)
	})
	return wal.FormatMoment(moment), ranges
}

func TestPostgresGoesBackToAMoment(t *testing.T) {
	t.Parallel()
	for name, style := range imageStyles {
		t.Run(name, func(t *testing.T) {
			u := tenant(t, style.level)
			u.AddRepository(cluster.S3.URL(u.Namespace))
			style.deploy(u, "pg", onePod)
			protectContinuously(u)
			testkit.Equal(t, psql(u, "pg-0", "SHOW max_slot_wal_keep_size"), "256MB")
			const rows = "SELECT string_agg(n::text, '' ORDER BY n) FROM t"
			psql(u, "pg-0", "CREATE TABLE t AS SELECT 1 n")
			first, _ := awaitRecoverable(u)
			psql(u, "pg-0", "INSERT INTO t VALUES (2)")
			second, _ := awaitRecoverable(u)
			psql(u, "pg-0", "DROP TABLE t")
			restore := []string{"restore", "--source", "statefulset/pg", "-r", "main", "--at"}

			t.Log("a dry run looks for the moment in the WAL")
			u.Belay(append(restore, "latest", "--dry-run")...).OK("recovered to 20")

			t.Log("in place")
			u.Belay(append(restore, first)...).Exits(1, "--overwrite")
			u.Belay(append(restore, first, "--overwrite")...).OK("The data is as of")
			testkit.Equal(t, psql(u, "pg-0", rows), "1")
			psql(u, "pg-0", "INSERT INTO t VALUES (3)")
			_, ranges := awaitRecoverable(u)
			testkit.Equal(t, len(ranges), 2)
			inGap := wal.FormatMoment(ranges[1].From.Add(-ranges[1].From.Sub(ranges[0].To.Time) / 2))
			u.Belay(append(restore, inGap, "--dry-run")...).Exits(1, "lacks the WAL")
			applyRestore(u, "preview", "source: statefulset/pg, dryRun: true, at: '"+second+"'")
			wantRestored(u, "preview")

			t.Log("the abandoned timeline goes into another workload, with kubectl alone")
			style.deploy(u, "other", onePod)
			applyRestore(u, "copy", "source: statefulset/pg, to: statefulset/other, overwrite: true, at: '"+second+"'")
			wantRestored(u, "copy")
			testkit.Equal(t, psql(u, "other-0", rows), "12")

			t.Log("one table, and a drill")
			u.Belay(append(restore, second, "--option", "database=postgres", "--option", "table=t", "--option", "as=old")...).OK()
			testkit.Equal(t, psql(u, "pg-0", "SELECT sum(n) FROM old")+psql(u, "pg-0", rows), "313")
			u.Belay("drill", "latest", "--source", "statefulset/pg", "-r", "main", "--query", "SELECT count(*) FROM t").OK("passed")

			t.Log("the volume is lost")
			awaitRecoverable(u)
			u.Kubectl("scale", "sts/pg", "--replicas=0").OK()
			u.Kubectl("delete", "pvc/data-pg-0").OK()
			u.Belay("restore", "latest", "--source", "statefulset/pg", "-r", "main").OK()
			u.Kubectl("scale", "sts/pg", "--replicas=1").OK()
			u.AwaitReady("pg-0")
			testkit.Equal(t, psql(u, "pg-0", "SELECT sum(n) FROM old"), "3")
			awaitRecoverable(u)

			u.Kubectl("delete", "schedule/pg", "--timeout=3m").OK()
			// A base backup that is still running has a temporary slot.
			const slots = "SELECT count(*) || current_setting('max_slot_wal_keep_size') FROM pg_replication_slots WHERE NOT temporary"
			testkit.Equal(t, psql(u, "pg-0", slots), "0-1")
		})
	}
}

func TestRecoveryIsRehearsedWhereNoWorkerCanJoin(t *testing.T) {
	style := imageStyles["bitnami"]
	u := tenant(t, style.level)
	u.AddRepository(cluster.S3.URL(u.Namespace))
	style.deploy(u, "pg", "accessModes: [ReadWriteOncePod], storageClassName: "+cluster.DiskClass)
	protectContinuously(u)
	psql(u, "pg-0", "CREATE TABLE t AS SELECT 1 n")
	moment, _ := awaitRecoverable(u)
	psql(u, "pg-0", "DROP TABLE t")
	u.Belay("restore", "--source", "statefulset/pg", "-r", "main", "--at", moment, "--overwrite", "--name", "back").OK()
	testkit.Equal(t, outputs(awaitEnd(u, "back"))["recover.rehearsed"], "true")
	testkit.Equal(t, psql(u, "pg-0", "SELECT n FROM t"), "1")

	t.Log("the Schedule's finalizer does not hold up the deletion of its namespace")
	awaitRecoverable(u)
	lose(u)
}

// With E2E_ROUNDS=50 this recovers that many moments.
func TestRandomMomentsSurviveLostPods(t *testing.T) {
	t.Parallel()
	rounds, _ := strconv.Atoi(cmp.Or(os.Getenv("E2E_ROUNDS"), "2"))
	for name, style := range imageStyles {
		t.Run(name, func(t *testing.T) {
			u := tenant(t, style.level)
			u.AddRepository(cluster.S3.URL(u.Namespace))
			style.deploy(u, "pg", onDisk)
			psql(u, "pg-0", "CREATE TABLE t (n int)")
			protectContinuously(u)
			random := rand.New(rand.NewPCG(3, 4))
			var moments []string
			for n := range 60 {
				psql(u, "pg-0", fmt.Sprintf("INSERT INTO t SELECT %d FROM generate_series(1, 5000)", n))
				moments = append(moments, wal.FormatMoment(time.Now()))
				switch n % 30 {
				case 10:
					for _, worker := range u.Workers() {
						u.Kubectl("delete", "pod", worker.Name, "--grace-period=1", "--ignore-not-found").OK()
					}
				case 20:
					u.Kubectl("delete", "pod/pg-0").OK()
					u.AwaitReady("pg-0")
				}
			}
			_, ranges := awaitRecoverable(u)
			testkit.Equal(t, len(ranges), 1)
			for range rounds {
				n := random.IntN(len(moments))
				u.Belay("drill", "--source", "statefulset/pg", "-r", "main", "--at", moments[n], "--option", "scratch=emptyDir",
					"--query", "SELECT count(*), max(n) FROM t").OK(fmt.Sprintf("answered %d|%d.", (n+1)*5000, n))
			}
			u.Kubectl("delete", "schedule/pg", "--timeout=3m").OK()
		})
	}
}

func TestUpgradeOfAContinuousDatabaseUsesARestorePoint(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	o := installOrders(u, cluster.S3.URL(u.Namespace))
	o.sql("TRUNCATE orders RESTART IDENTITY")
	u.Apply(`{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: pg}, spec: {schedule: '@yearly', continuous: {window: 7d},
  action: {name: backup, blueprint: postgres, repository: main, object: {kind: StatefulSet, name: orders-db}}}}`)
	awaitRecoverable(u)
	o.fill()
	o.edit(toVersion2)
	o.awaitMigration()
	status := u.AwaitModule("orders", failed, "Restored:")
	o.wantVersion1()
	listed := testkit.Decode[[]backup.Backup](u.JSON("backups", "-r", "main").OK())
	point := listed[slices.IndexFunc(listed, func(b backup.Backup) bool { return b.ID == status.Backups[0].ID })].Point()
	u.Belay("drill", status.Backups[0].ID, "-r", "main", "--query", "SELECT count(address) FROM orders").OK("passed", "5000")

	t.Log("it is good only with its base backup")
	u.Belay("forget", point.Base, "-r", "main").Exits(1, "restore point")
	u.Belay("forget", point.Base, "-r", "main", "--force").OK()
	u.Belay("drill", status.Backups[0].ID, "-r", "main").Exits(1, "incomplete")
	u.Kubectl("delete", "schedule/pg", "--timeout=3m").OK()
}
