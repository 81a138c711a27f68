package actionset

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/fakerds"
)

func TestRDSRestoreKeepsTheSettingsAndTheFormerData(t *testing.T) {
	eachTopology(t, func(w *rdsWorld) {
		w.start(restoreSnapshot)
		testkit.Equal(w, w.succeeds(), map[string]string{"endpoint": "shop.invalid"})
		shop, final := w.aws.All(w.database)[0], w.aws.All(w.snapshot)[1]
		testkit.Equal(w, []string{shop.Data, shop.SubnetGroup, strings.Join(shop.SecurityGroups, " "), shop.ParameterGroup, shop.Tags["team"]}, []string{"monday's", "private", "sg-1 sg-2", "tuned", "sales"})
		var instances []string
		for _, instance := range w.aws.All(fakerds.Instance) {
			instances = append(instances, instance.Name, instance.Class, instance.Status)
		}
		testkit.Equal(w, strings.Join(instances, " "), w.either("shop db.big available", "writer db.big available reader db.small available"))
		testkit.Equal(w, final.Data, "today's")
		testkit.Contains(w, strings.Join(w.phase().Warnings, ""), final.Name)
		w.wantFiguresOnTheWay(1)
	})
}

func TestRDSRestoreUnderAnotherName(t *testing.T) {
	eachTopology(t, func(w *rdsWorld) {
		w.start(with(strings.Replace(restoreSnapshot, "shop", "copy", 1), "dbSubnetGroup: other, securityGroupID: [sg-9]"))
		w.succeeds()
		testkit.Equal(w, w.changes(), w.either("RestoreDBInstanceFromDBSnapshot copy", "RestoreDBClusterFromSnapshot copy, CreateDBInstance copy-instance-1"))
		restored := w.aws.All(w.database)[1]
		testkit.Equal(w, append(restored.SecurityGroups, restored.SubnetGroup), []string{"sg-9", "other"})
	})
}

func manageShopsPassword(w *rdsWorld) {
	shop := w.aws.All(w.database)[0]
	shop.Secret, shop.SecretKey = "arn:secret:former", "arn:key"
	w.aws.Put(shop)
}

func TestRDSRestoreHasThePasswordManagedAgain(t *testing.T) {
	eachTopology(t, func(w *rdsWorld) {
		manageShopsPassword(w)
		w.start(restoreSnapshot)
		outputs := w.succeeds()
		shop := w.aws.All(w.database)[0]
		testkit.Equal(w, []string{shop.Data, shop.SecretKey, outputs["masterUserSecretARN"]}, []string{"monday's", "arn:key", shop.Secret})
		testkit.Contains(w, strings.Join(w.phase().Warnings, ""), "arn:secret:former")
	})
}

func TestRDSRestoreFailsIfThePasswordStaysUnmanaged(t *testing.T) {
	eachTopology(t, func(w *rdsWorld) {
		manageShopsPassword(w)
		w.aws.Meddle(func(action string) (fault fakerds.Fault) {
			if strings.HasPrefix(action, "Modify") {
				fault = fakerds.Fault{Status: http.StatusForbidden, Code: "AccessDenied"}
			}
			return fault
		})
		w.start(restoreSnapshot)
		w.fails("Forbidden", w.either("--db-instance-identifier shop", "--db-cluster-identifier shop"))
		testkit.Equal(w, w.aws.All(w.database)[0].Data, "monday's")
	})
}

func TestRDSRetryKeepsTheSettingsOfTheDeletedDatabase(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		of      topology
		refused string
	}{
		"no instance":                {single, "Restore"},
		"no cluster":                 {aurora, "Restore"},
		"the old cluster is emptied": {aurora, "DeleteDBCluster"},
		"the new cluster is empty":   {aurora, "CreateDBInstance"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newRDSWorld(t, c.of)
			manageShopsPassword(w)
			w.aws.Meddle(only(c.refused, fakerds.Fault{Status: http.StatusForbidden, Code: "AccessDenied"}))
			w.start(restoreSnapshot)
			w.fails("Forbidden")
			w.aws.Meddle(nil)
			w.clock.Step(time.Hour)
			w.retry()
			w.succeeds()
			shop := w.aws.All(w.database)[0]
			got := append([]string{shop.Data, shop.SubnetGroup, shop.ParameterGroup, shop.Tags["team"], shop.SecretKey}, shop.SecurityGroups...)
			for _, instance := range w.aws.All(fakerds.Instance) {
				got = append(got, instance.Name, instance.Class)
			}
			testkit.Equal(t, strings.Join(got, " "), "monday's private tuned sales arn:key sg-1 sg-2 "+w.either("shop db.big", "writer db.big reader db.small"))
		})
	}
}

func TestRDSRestoreKeepsTheStorageType(t *testing.T) {
	t.Parallel()
	for had, asked := range map[fakerds.Storage]fakerds.Storage{
		{Type: "io2", IOPS: "9000", Throughput: "1000"}: {Type: "io2", IOPS: "9000"},
		{Type: "gp3", IOPS: "15000", Throughput: "600"}: {Type: "gp3", IOPS: "15000", Throughput: "600"},
		{Type: "gp3", IOPS: "3000", Throughput: "125"}:  {Type: "gp3"},
		{Type: "gp2", IOPS: "100"}:                      {Type: "gp2"},
	} {
		t.Run(had.Type+"-"+had.IOPS, func(t *testing.T) {
			w := newRDSWorld(t, single)
			mondayIs(func(monday *fakerds.Thing) { monday.Storage = had })(w)
			w.start(restoreSnapshot)
			w.succeeds()
			testkit.Equal(t, w.aws.All(fakerds.Instance)[0].Storage, asked)
		})
	}
}

func mondayIs(change func(*fakerds.Thing)) func(*rdsWorld) {
	return func(w *rdsWorld) {
		monday := w.monday()
		change(&monday)
		w.aws.Put(monday)
	}
}

func TestRDSRestoreDeletesNothingInDoubt(t *testing.T) {
	t.Parallel()
	// held has the restore planned, and kept from its first deletion until something has changed.
	held := func(change func(*rdsWorld)) func(*rdsWorld) {
		return func(w *rdsWorld) {
			w.aws.Meddle(writes(fakerds.Throttled))
			w.until(func() bool { return strings.Contains(w.waits, "Throttling") })
			change(w)
			w.clock.Step(5 * time.Minute) // with no pass, so that the last look is stale when it is taken in
			w.aws.Meddle(nil)
		}
	}
	failMonday := mondayIs(func(monday *fakerds.Thing) { monday.Status = "failed" })
	protect := func(w *rdsWorld) {
		shop := w.aws.All(w.database)[0]
		shop.Protected = true
		w.aws.Put(shop)
	}
	for name, c := range map[string]struct {
		phase         string
		before, after func(*rdsWorld)
		reason, text  string
	}{
		"no such snapshot":     {phase: strings.Replace(restoreSnapshot, "monday", "sunday", 1), reason: "NotFound", text: "snapshot sunday"},
		"no such subnet group": {phase: with(restoreSnapshot, "dbSubnetGroup: typo"), reason: "NotFound", text: "subnet group typo"},
		"failed snapshot":      {phase: restoreSnapshot, before: failMonday, reason: "NotReady", text: "monday*failed"},
		"snapshot that will fail": {phase: restoreSnapshot, reason: "NotReady", text: "monday*failed", before: func(w *rdsWorld) {
			w.aws.Doom(w.snapshot, "failed")
			mondayIs(func(monday *fakerds.Thing) { monday.Status = "creating" })(w)
		}},
		"another engine":            {phase: restoreSnapshot, before: mondayIs(func(monday *fakerds.Thing) { monday.Engine = "mysql" }), reason: "Invalid", text: "mysql"},
		"protected":                 {phase: restoreSnapshot, before: protect, reason: "Protected", text: "deletion protection"},
		"data that cannot be saved": {phase: restoreSnapshot, before: shopIs("incompatible-parameters"), reason: "NotReady", text: "skipFinalSnapshot"},
		"snapshot fails meanwhile":  {phase: restoreSnapshot, after: held(failMonday), reason: "NotReady", text: "monday"},
		"protected meanwhile":       {phase: restoreSnapshot, after: held(protect), reason: "Protected", text: "deletion protection"},
		"replaced meanwhile":        {phase: restoreSnapshot, after: held(shopIs("available")), reason: "NotOurs", text: "shop"},
	} {
		t.Run(name, func(t *testing.T) {
			eachTopology(t, func(w *rdsWorld) {
				if c.before != nil {
					c.before(w)
				}
				if w.start(c.phase); c.after != nil {
					c.after(w)
				}
				w.fails(c.reason, c.text)
				testkit.Equal(w, w.changes(), "")
			})
		})
	}
}

func TestRDSRestoreMaySkipTheFinalSnapshot(t *testing.T) {
	testkit.Slow(t)
	w := newRDSWorld(t, single)
	shopIs("incompatible-parameters")(w)
	w.start(with(restoreSnapshot, "skipFinalSnapshot: true"))
	w.succeeds()
	testkit.Equal(t, len(w.aws.All(fakerds.Snapshot)), 1)
}

func TestRDSRestoreOfAnOlderVersionDropsTheParameterGroup(t *testing.T) {
	testkit.Slow(t)
	w := newRDSWorld(t, single)
	mondayIs(func(monday *fakerds.Thing) { monday.Version = "15.7" })(w)
	w.start(restoreSnapshot)
	w.succeeds()
	testkit.Equal(t, w.aws.All(fakerds.Instance)[0].ParameterGroup, "")
	testkit.Contains(t, strings.Join(w.phase().Warnings, ""), "tuned")
}

func TestRDSRestoreOfADump(t *testing.T) {
	eachTopology(t, func(w *rdsWorld) {
		w.start(loadDump)
		w.until(w.working)
		env := w.newest().Job.Env
		testkit.Equal(w, []string{env["PGHOST"], env["PGPORT"], env["PGUSER"], env["DUMP_PATH"]}, []string{"shop.invalid", "5432", "app", "dumps/b.tar.gz"})
		testkit.Equal(w, w.report(0.5).Progress.PercentCompleted, "50.00")
		testkit.Equal(w, w.succeeds(), map[string]string{"endpoint": "shop.invalid"})
		testkit.Equal(w, len(w.workers.Started), 1)
		testkit.Equal(w, w.changes(), "")
	})
}

func TestRDSDumpNeedsAPostgreSQLToGoInto(t *testing.T) {
	t.Parallel()
	t.Run("there is none", func(t *testing.T) {
		w := newRDSWorld(t, single)
		w.start(strings.Replace(loadDump, "shop", "other", 1))
		w.fails("NotFound", "other")
	})
	t.Run("it is MySQL", func(t *testing.T) {
		w := newRDSWorld(t, topology{"mysql", "PostgreSQL", fakerds.Instance, fakerds.Snapshot})
		w.start(loadDump)
		w.fails("Invalid", `"mysql"`)
		testkit.Equal(t, w.ran(), "")
	})
}
