//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// startBank has pgbench write to pg-0 until the pod ends.
func startBank(u *cluster.Tenant) {
	const pgbench = "env PGDATABASE=postgres pgbench -h /tmp -U postgres "
	u.Sh("pg-0", pgbench+"-i -q -s 2 2>&1; setsid "+pgbench+"-n -c 2 -R 200 -T 900 >/dev/null 2>&1 &")
}

// bankIsSound is true if pgbench's tables are of one moment.
const bankIsSound = "SELECT (SELECT sum(abalance) FROM pgbench_accounts) = (SELECT sum(delta) FROM pgbench_history) " +
	"AND (SELECT count(*) FROM pgbench_accounts) = 200000"

func lastBase(u *cluster.Tenant) (v1alpha1.PhaseStatus, *backup.Base) {
	u.T.Helper()
	var schedule v1alpha1.Schedule
	u.Get("pg", &schedule)
	name := schedule.Status.LastRun.Name
	return awaitEnd(u, name).Actions[0].Phases[0], backupOfRun(u, name).Base()
}

func TestBaseBackupIsMadeFromASnapshot(t *testing.T) {
	t.Parallel()
	for name, style := range imageStyles {
		t.Run(name, func(t *testing.T) {
			u := tenant(t, style.level)
			u.AddRepository(cluster.S3.URL(u.Namespace))
			style.deploy(u, "pg", onDisk)
			startBank(u)
			protectContinuously(u, "keepSnapshots: '1'")
			phase, base := lastBase(u)
			testkit.Equal(t, phase.Warnings, nil)
			testkit.Equal(t, base.InVolume, strings.TrimPrefix(style.directory, style.mount))
			testkit.Equal(t, len(keptSnapshots(u)), 1)
			psql(u, "pg-0", "CREATE TABLE t AS SELECT 1 n")
			moment, _ := awaitRecoverable(u)
			psql(u, "pg-0", "DROP TABLE t")

			t.Log("the repository's copy is whole")
			u.Belay("drill", "--source", "statefulset/pg", "-r", "main", "--at", moment, "--option", "scratch=emptyDir", "--query", bankIsSound).OK("answered t.")

			t.Log("a recovery takes the files from the kept snapshot")
			u.Belay("restore", "--source", "statefulset/pg", "-r", "main", "--at", moment, "--overwrite", "--name", "back").OK()
			testkit.Contains(t, u.Belay("logs", "back").OK().Out, "from the kept snapshot")
			testkit.Equal(t, psql(u, "pg-0", bankIsSound)+psql(u, "pg-0", "SELECT n FROM t"), "t1")
			psql(u, "pg-0", "CREATE EXTENSION amcheck; SELECT bt_index_check('pgbench_accounts_pkey', true)")
			awaitRecoverable(u)
			u.Kubectl("delete", "schedule/pg", "--timeout=3m").OK()
		})
	}
}

func TestBaseBackupGoesThroughTheServerIfItsCloneFails(t *testing.T) {
	needLabDriver(t)
	style := imageStyles["bitnami"]
	u := tenant(t, style.level)
	u.AddRepository(cluster.S3.URL(u.Namespace))
	style.deploy(u, "pg", onDisk)
	startBank(u)
	u.Kubectl("annotate", "namespace", u.Namespace, "kube-lab/provision-error=the-array-is-full").OK()
	protectContinuously(u)
	phase, base := lastBase(u)
	testkit.Contains(t, strings.Join(phase.Warnings, " "), "the-array-is-full")
	testkit.Equal(t, base.InVolume, "")
	u.Belay("drill", "latest", "--source", "statefulset/pg", "-r", "main", "--option", "scratch=emptyDir", "--query", bankIsSound).OK("answered t.")
	wantNoSnapshotLeft(u)

	t.Log("a dump takes no snapshot")
	u.Belay("backup", "sts/pg", "-b", "postgres", "-r", "main", "--option", "keepSnapshots=1").Exits(1, "continuous Schedule")
	u.Kubectl("delete", "schedule/pg", "--timeout=3m").OK()
}
