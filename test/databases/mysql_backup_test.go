//go:build e2e

package databases_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

// mysqlRestoreIncomplete restores a backup that is not good, by the name of its run.
func (u user) mysqlRestoreIncomplete(m mysqlServer, backup string, options ...string) testkit.Result {
	u.T.Helper()
	return u.run(m.server, []string{"restore", backup, "--overwrite", "--allow-incomplete"}, options)
}

func (u user) mysqlBackupAs(m mysqlServer, name string, options ...string) testkit.Result {
	u.T.Helper()
	return u.run(m.server, []string{"backup", "--blueprint", "mysql", "--name", name}, options)
}

func TestMySQLBackupIsGoodOnlyWithRightsToAllOfIt(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f)
		m.sql(`CREATE DATABASE shop; CREATE DATABASE unseen; USE shop;
			CREATE TABLE orders (n INT, mood ENUM('😀') CHARSET utf8mb4); CREATE TRIGGER counted BEFORE INSERT ON orders FOR EACH ROW SET NEW.n = 1;
			CREATE PROCEDURE tidy() SELECT 1; CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY DISABLE DO SELECT 1;
			CREATE ROLE copier; CREATE USER reader IDENTIFIED BY 'x'; GRANT SELECT ON shop.* TO reader; GRANT copier TO reader; SET DEFAULT ROLE copier ` + m.either("FOR", "TO") + " reader")
		reader, saved := u.with("MYSQL_PWD=x"), m.fingerprint()["shop"]
		cures := []string{
			"GRANT TRIGGER ON `shop`.* TO 'reader'@'%'", "GRANT EVENT ON `shop`.* TO 'reader'@'%'", "GRANT CREATE TEMPORARY TABLES ON `shop`.* TO 'reader'@'%'",
			m.either("GRANT SELECT ON mysql.proc", "GRANT SHOW_ROUTINE ON *.*") + " TO 'reader'@'%'",
		}
		reader.mysqlBackupAs(m, "partial", "user=reader").Exits(3)
		equal(t, u.outcome("partial"), errs.Incomplete)
		u.Belay("logs", "partial").OK(append(cures, "--option database=NAME", "GRANT SHOW DATABASES ON *.* TO 'reader'@'%'")...)
		const accountsCure = "GRANT SELECT ON mysql.* TO 'reader'@'%'"
		u.wantWarned(accountsCure)

		t.Log("its restore keeps the routines and events that it lacks, and names the trigger that it cannot keep")
		u.refuses(errs.NotEmpty, u.run(m.server, []string{"restore", "partial", "--allow-incomplete"}, []string{"user=root"}), `"shop.counted"`)
		u.mysqlRestoreIncomplete(m, "partial", "user=root").OK()
		equal(t, m.sql("CALL shop.tidy(); SELECT event_name FROM information_schema.events"), "1\nnightly")

		t.Log("the cures work, also through a role")
		m.sql(`USE shop;
			ALTER TABLE orders MODIFY mood ENUM('😀') CHARSET utf8mb4; CREATE TRIGGER counted BEFORE INSERT ON orders FOR EACH ROW SET NEW.n = 1;` +
			strings.Replace(strings.Join(cures, ";"), "'reader'@'%'", "copier", 1))
		u.good(reader.backup(m.server, "user=reader", "database=shop"))
		m.sql("DROP DATABASE shop")
		u.restore(m.server, "user=root").OK()
		equal(t, m.fingerprint()["shop"], saved)

		t.Log("so do those for the other databases and the accounts")
		m.sql("GRANT SHOW DATABASES ON *.* TO 'reader'@'%';" + accountsCure + ";" + m.replicaStatusGrant("reader"))
		u.failsAs(errs.Incomplete, reader.backup(m.server, "user=reader"), "unseen")
		equal(t, u.good(reader.backup(m.server, "user=reader", "exclude=unseen")).Warnings, nil)
	})
}

func TestMySQLBrokenViewCostsOnlyItself(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f)
		m.sql(`CREATE DATABASE shop; USE shop;
			CREATE TABLE orders (n INT); INSERT INTO orders VALUES (1); CREATE TABLE gone (n INT); CREATE VIEW broken AS SELECT n FROM gone; DROP TABLE gone`)
		u.mysqlBackupAs(m, "partial").Exits(3, `"shop.broken"`, "--option exclude=shop.broken")
		m.sql("DELETE FROM shop.orders")
		u.mysqlRestoreIncomplete(m, "partial").OK()
		equal(t, m.sql("SELECT n FROM shop.orders; SHOW TABLES FROM shop"), "1\nbroken\norders")
		u.good(u.backup(m.server, "exclude=shop.broken"))
	})
}

func TestMySQLRestoreKeepsWhatWasExcluded(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f)
		m.sql(`CREATE DATABASE cache; CREATE DATABASE shop; USE shop;
			CREATE TABLE people (id INT PRIMARY KEY); INSERT INTO people VALUES (1);
			CREATE TABLE visits (id INT PRIMARY KEY, person INT, FOREIGN KEY (person) REFERENCES people (id));
			CREATE TABLE orders (visit INT, FOREIGN KEY (visit) REFERENCES visits (id));
			CREATE TRIGGER seen BEFORE INSERT ON visits FOR EACH ROW SET NEW.person = 1;
			CREATE VIEW recent AS SELECT id FROM visits; CREATE VIEW latest AS SELECT MAX(id) id FROM recent`)
		u.good(u.backup(m.server, "exclude=cache,shop.visits"))
		m.sql("CREATE TABLE cache.pages (n INT); INSERT INTO shop.visits VALUES (7, 1)")
		wanted := m.fingerprint()
		m.sql("INSERT INTO shop.people VALUES (2)")
		u.restore(m.server).OK()
		equal(t, m.fingerprint(), wanted)

		t.Log("where the table does not exist, only its views stay away")
		m.sql("DROP DATABASE shop")
		u.restore(m.server).OK()
		u.wantWarned(`"shop.recent"`)
		u.wantWarned(`"shop.latest"`)
		equal(t, m.sql("SHOW TABLES FROM shop"), "orders\npeople")
	})
}

func TestMariaDBHistoryThatCannotBeLoadedIsNamed(t *testing.T) {
	testkit.Slow(t)
	u, m := mysqlMariaDB.user(t), startMariaDB(t)
	m.sql(`CREATE DATABASE shop; USE shop;
		CREATE TABLE prices (n INT, since BIGINT UNSIGNED AS ROW START, until BIGINT UNSIGNED AS ROW END, PERIOD FOR SYSTEM_TIME (since, until)) WITH SYSTEM VERSIONING;
		CREATE TABLE stock (n INT, since TIMESTAMP(6) AS ROW START, until TIMESTAMP(6) AS ROW END, PERIOD FOR SYSTEM_TIME (since, until)) WITH SYSTEM VERSIONING;
		INSERT INTO prices (n) VALUES (1); UPDATE prices SET n = 2; INSERT INTO stock (n) VALUES (1); UPDATE stock SET n = 2`)
	const state = "SELECT n FROM shop.prices; SELECT * FROM shop.stock FOR SYSTEM_TIME ALL ORDER BY n"
	saved := m.sql(state)
	u.backup(m.server).Exits(3, "--option exclude=shop.prices.history")
	u.good(u.backup(m.server, "exclude=shop.prices.history"))
	u.restore(m.server).OK()
	equal(t, m.sql(state), saved)
}

func TestMySQLFilteredReplicaIsIncomplete(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f, "--server-id=2", "--replicate-ignore-table=shop.visits")
		// The replica is never started, so it connects to nothing.
		m.sql("CREATE DATABASE shop; CREATE TABLE shop.visits (n INT);" +
			m.either("CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = ", "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = ") + m.port)
		u.backup(m.server).Exits(3, "Replicate_Ignore_Table", "shop.visits")
		wantWarning(t, u.good(u.backup(m.server, "exclude=shop.visits")).Warnings, "127.0.0.1")
		u.refuses(errs.CommandFailed, u.restore(m.server), "--option host=")
	})
}

func (m mysqlServer) replicaStatusGrant(user string) string {
	return "GRANT " + m.either("SLAVE MONITOR", "REPLICATION CLIENT") + " ON *.* TO '" + user + "'@'%'"
}

func TestMySQLReplicaWhoseFiltersAreHiddenIsIncomplete(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f)
		m.sql("CREATE DATABASE shop; CREATE USER app IDENTIFIED BY 'x'; GRANT ALL ON shop.* TO app; GRANT SELECT ON *.* TO app")
		backUp := func() testkit.Result { return u.with("MYSQL_PWD=x").backup(m.server, "user=app", "database=shop") }
		cure := m.replicaStatusGrant("app")
		wantWarning(t, u.good(backUp()).Warnings, cure)
		m.sql("SET GLOBAL read_only = ON")
		backUp().Exits(3, cure)
		m.sql(cure)
		u.good(backUp())
	})
}

func TestMySQLRowsOfItsOwnAreOfOneMoment(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f)
		// filler lies between the two tables that have to agree. Its FLOAT makes Belay read the rows, and MyISAM makes it lock them.
		var writes string
		for _, engine := range []string{"InnoDB", "MyISAM"} {
			m.sql("CREATE DATABASE " + engine + "; USE " + engine + `;
				CREATE TABLE counter (n INT); INSERT INTO counter VALUES (0); CREATE TABLE orders (id SERIAL);
				CREATE TABLE filler (f FLOAT) ENGINE = ` + engine + "; INSERT INTO filler VALUES (0.1);" + strings.Repeat("INSERT INTO filler SELECT RAND() FROM filler;", 16))
			writes += "USE " + engine + ";\nBEGIN; UPDATE counter SET n = n + 1; INSERT INTO orders VALUES (); COMMIT;\n"
		}
		const orders = "SELECT COUNT(*) FROM InnoDB.orders"
		before := m.sql(orders)
		stop := keepBusy(t, m.client, strings.Repeat(writes+"DO SLEEP(0.002);\n", 100))
		testkit.Eventually(t, "the writer has begun", func() bool { return m.sql(orders) != before })
		u.good(u.backup(m.server))
		stop()
		after := m.sql(orders)
		u.restore(m.server).OK()
		wantMidway(t, before, m.sql(orders), after)
		for _, database := range []string{"InnoDB", "MyISAM"} {
			equal(t, m.sql("SELECT n FROM "+database+".counter"), m.sql("SELECT COUNT(*) FROM "+database+".orders"))
		}
	})
}

func TestMySQLDumpsLoadWithTheClientAlone(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f)
		m.fill(3)
		// The client alone loads one database at a time, under the server's rules, and has no view with CHECK OPTION on another view.
		for _, database := range mysqlDatabases {
			m.sql("USE " + mysqlName(database) + ";\nALTER VIEW top AS SELECT id FROM under")
		}
		m.sql("DROP VIEW shop.inward; DROP VIEW plain.outward; DELETE FROM shop.child WHERE id < 0")
		saved := m.fingerprint()
		u.good(u.backup(m.server))
		u.Belay("restore", "latest", "--repository", repo, "--to", "dumps").OK()
		m.spoil()
		dumps, err := filepath.Glob(u.Path("dumps/databases/*.sql"))
		testkit.Must(t, err)
		equal(t, len(dumps), len(mysqlDatabases))
		for _, dump := range dumps {
			script := testkit.Read(dump)
			// Percona XtraDB Cluster refuses that.
			if strings.Contains(script, "LOCK TABLES") {
				t.Fatalf("%s locks tables", dump)
			}
			m.sql(script)
		}
		m.sql("GRANT EXECUTE ON FUNCTION shop.answer TO app; GRANT EXECUTE ON FUNCTION shop.of_app TO app")
		equal(t, m.fingerprint(), saved)
	})
}

func TestMySQLOverTLS(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f)
		m.addDatabases(1)
		if m.maria {
			u.failsAs(errs.CommandFailed, u.backup(m.server, "tls=require"), "--option tls=require")
			u.good(u.backup(m.server))
			return
		}
		u.good(u.backup(m.server, "tls=disable"))
		m.sql("SET GLOBAL require_secure_transport = ON")
		u.restore(m.server, "tls=require").OK()
		u.backup(m.server, "tls=verify", "caFile="+m.dir+"/data/ca.pem").Exits(1, "certificate")
	})
}

func TestMariaDBRowsKeepEmojisWithAnOlderDumpProgram(t *testing.T) {
	u, m := mysqlMariaDB.user(t), startMariaDB(t)
	// The programs of MySQL 5.7 and of older releases of MariaDB create each table in the character set utf8.
	u.Write("older/mariadb-dump", "#!/bin/sh\n'"+mysqlMariaDB.program(t, "mariadb-dump")+`' "$@" | sed 's/\(40101 SET character_set_client = utf8\)mb4/\1/'`)
	testkit.Must(t, os.Chmod(u.Path("older/mariadb-dump"), 0o755))
	u.Env[0] = "PATH=" + u.Path("older") + ":" + strings.TrimPrefix(u.Env[0], "PATH=")
	m.sql("CREATE DATABASE shop; CREATE TABLE shop.reviews (stars FLOAT, note TEXT CHARSET utf8mb4); INSERT INTO shop.reviews VALUES (4.5, '😀')")
	u.good(u.backup(m.server))
	u.restore(m.server).OK()
	equal(t, m.sql("SELECT note FROM shop.reviews"), "😀")
}
