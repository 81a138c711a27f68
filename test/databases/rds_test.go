//go:build e2e

package databases_test

import (
	"crypto/sha256"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/rds"

	"belay.dev/belay/internal/testkit"
)

// startRDSPostgres has a master user that, like AWS's, is no superuser.
func startRDSPostgres(t *testing.T) (postgres, *int32) {
	t.Helper()
	p := startPostgres(t)
	p.sql("postgres", `
		CREATE ROLE master LOGIN CREATEDB CREATEROLE PASSWORD '`+strings.ReplaceAll(password, "'", "''")+`' IN ROLE pg_signal_backend;
		CREATE ROLE app ROLE master;
		CREATE DATABASE rdsadmin;
		REVOKE CONNECT ON DATABASE rdsadmin FROM PUBLIC;
		ALTER DATABASE postgres OWNER TO master;
		CREATE DATABASE shop OWNER app TEMPLATE template0 ENCODING 'LATIN1' CONNECTION LIMIT 40;
		COMMENT ON DATABASE shop IS E'two\nlines';
		ALTER DATABASE shop SET lock_timeout = '77s';
		REVOKE TEMPORARY ON DATABASE shop FROM PUBLIC;
		CREATE DATABASE :"odd" OWNER master`)
	p.sql(oddName, "SET ROLE master;"+postgresItems)
	// These rows read like pg_dump's own lines.
	p.sql("shop", "SET ROLE app;"+postgresItems+"CREATE TABLE notes AS VALUES ('-- Name: DATABASE shop; Type: ACL;'), ('GRANT ALL ON DATABASE shop TO PUBLIC;')")
	port, err := strconv.ParseInt(p.port, 10, 32)
	testkit.Must(t, err)
	return p, new(int32(port))
}

func (m moto) createInstance(port *int32) {
	m.T.Helper()
	_, err := m.rds.CreateDBInstance(m.T.Context(), &rds.CreateDBInstanceInput{
		DBInstanceIdentifier: new("shop"), Engine: new("postgres"), DBInstanceClass: new("db.m5.xlarge"), AllocatedStorage: new(int32(20)),
		MasterUsername: new("master"), MasterUserPassword: new("dummy-password"), Port: port,
	})
	testkit.Must(m.T, err)
}

func TestRDSInstance(t *testing.T) {
	m := startMoto(t)
	p, port := startRDSPostgres(t)
	m.createInstance(port)
	state := func() []string {
		return []string{p.databases(), p.checksum("shop"), p.checksum(oddName), p.sql("shop", "TABLE notes")}
	}
	shop := []string{"--option", "instance=shop", "--option", "engine=PostgreSQL"}

	backedUp := state()
	m.run("backup", "monday", shop...).OK()
	m.Belay("logs", "monday").OK("%] 1 MiB")
	dump := "shop/" + m.artifact("monday")["backupID"]
	equal(t, m.dumps(), []string{dump})
	equal(t, m.inventory(), "shop:db.m5.xlarge shop-ID")

	t.Log("a dump replaces the databases under their clients")
	damage := func() {
		p.sql("shop", "DELETE FROM items WHERE id > 5; ALTER DATABASE shop RESET ALL")
		p.sql(oddName, "DELETE FROM items WHERE id > 5")
	}
	damage()
	stop := keepBusy(t, func() *exec.Cmd {
		client := p.client("shop")
		client.Args = append(client.Args, "-U", "master")
		return client
	}, "SELECT pg_sleep(1)")
	m.run("load", "load", "--from", "monday").OK()
	stop()
	m.Belay("logs", "load").OK("%] 1 MiB")
	equal(t, state(), backedUp)

	t.Log("one that is cut short or does not load changes nothing")
	kanisters := map[string]string{}
	for _, database := range []string{"template1", "postgres", "shop"} {
		pgDump := p.command(program(t, "pg_dump", "postgresql"), "-h", "127.0.0.1", "-p", p.port, "-U", "master", "-C", "--inserts", "-T", "items", database)
		pgDump.Env = append(pgDump.Env, "PGPASSWORD="+password)
		kanisters[database] = output(t, pgDump) + "\n"
	}
	damage()
	damaged := state()
	m.putDump(dump, map[string]string{"postgres": kanisters["postgres"], "shop": kanisters["shop"][:len(kanisters["shop"])/2]})
	m.run("load", "short", "--from", "monday").Exits(1, "backup/shop.sql")
	m.putDump(dump, map[string]string{"postgres": kanisters["postgres"], "shop": strings.Replace(kanisters["shop"], "notes OWNER TO app", "notes OWNER TO nobody", 1)})
	m.run("load", "broken", "--from", "monday").Exits(1, "shop", `role "nobody" does not exist`)
	equal(t, state(), damaged)

	t.Log("one in the form of Kanister's loads")
	m.putDump(dump, kanisters)
	m.run("load", "kanister", "--from", "monday").OK()
	equal(t, p.sql("shop", "TABLE notes; SELECT count(*) FROM pg_tables WHERE tablename = 'items'"), backedUp[3]+"\n0")

	t.Log("an export that fails leaves neither a dump nor its instance")
	p.sql("shop", "CREATE TABLE private ()")
	m.run("backup", "tuesday", shop...).Exits(1, `"shop"`, "permission denied for table private")
	equal(t, m.dumps(), []string{dump})
	equal(t, m.inventory(), "shop:db.m5.xlarge shop-ID shop-ID")

	m.run("restore", "restore", "--from", "monday").OK()
	m.run("delete", "delete", "--from", "monday").OK()
	equal(t, m.inventory(), "shop:db.m5.xlarge shop-ID shop-before-ID")
	equal(t, len(m.dumps()), 0)
}

func TestRDSLoadThatFailsKeepsTheOnlyCopyOfCronJobs(t *testing.T) {
	m := startMoto(t)
	p := startPostgres(t, "shared_preload_libraries=pg_cron", "cron.database_name=jobs")
	p.sql("postgres", "CREATE ROLE master LOGIN SUPERUSER PASSWORD '"+strings.ReplaceAll(password, "'", "''")+"'; CREATE ROLE app; CREATE DATABASE jobs")
	p.sql("jobs", "CREATE EXTENSION pg_cron; SELECT cron.schedule('yearly', '0 0 30 2 *', 'SELECT 1'); CREATE TABLE t (); ALTER TABLE t OWNER TO app")
	port, err := strconv.ParseInt(p.port, 10, 32)
	testkit.Must(t, err)
	m.createInstance(new(int32(port)))
	m.run("backup", "monday", "--option", "instance=shop", "--option", "engine=PostgreSQL").OK()

	// A load that is killed after its swap leaves the former database under this name. The missing role then fails the next load.
	former := fmt.Sprintf("belay_old_%.16x", sha256.Sum256([]byte("jobs")))
	p.sql("postgres", "CREATE DATABASE "+former+"; ALTER ROLE app RENAME TO renamed")
	m.run("load", "broken", "--from", "monday").Exits(1, "jobs", `role "app" does not exist`)
	equal(t, p.databases(), former+" jobs postgres")

	p.sql("postgres", "ALTER ROLE renamed RENAME TO app")
	m.run("load", "whole", "--from", "monday").OK()
	equal(t, p.databases()+" "+p.sql("jobs", "SELECT jobname FROM cron.job"), "jobs postgres yearly")
}

func TestRDSAurora(t *testing.T) {
	m := startMoto(t)
	p, port := startRDSPostgres(t)
	engine := new("aurora-postgresql")
	_, err := m.rds.CreateDBCluster(t.Context(), &rds.CreateDBClusterInput{DBClusterIdentifier: new("shop"), Engine: engine, MasterUsername: new("master"), MasterUserPassword: new("dummy-password"), Port: port})
	testkit.Must(t, err)
	_, err = m.rds.CreateDBInstance(t.Context(), &rds.CreateDBInstanceInput{DBClusterIdentifier: new("shop"), Engine: engine, DBInstanceIdentifier: new("writer"), DBInstanceClass: new("db.r6g.xlarge")})
	testkit.Must(t, err)

	backedUp := p.checksum("shop")
	m.run("backup", "monday", "--option", "instance=shop", "--option", "engine="+*engine).OK()
	equal(t, m.inventory(), "shop writer:db.r6g.xlarge shop-ID")
	p.sql("postgres", "DROP DATABASE shop")
	m.run("load", "load", "--from", "monday").OK()
	equal(t, p.checksum("shop"), backedUp)

	m.run("restore", "restore", "--from", "monday").OK()
	m.run("delete", "delete", "--from", "monday").OK()
	equal(t, m.inventory(), "shop writer:db.r6g.xlarge shop-before-ID")
}
