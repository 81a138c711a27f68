//go:build e2e

package databases_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

func TestMySQLLoadsWhatCouldNotBeCreatedAfresh(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f, "--log-bin=binlog", "--server-id=1")
		var columns strings.Builder
		for i := range 40 {
			fmt.Fprintf(&columns, "c%d VARCHAR(255), ", i)
		}
		m.sql(`CREATE DATABASE shop; USE shop;
			SET innodb_strict_mode = 0; CREATE TABLE wide (` + columns.String() + `n INT) CHARSET latin1;
			CREATE TABLE large (data LONGBLOB); INSERT INTO large VALUES (REPEAT(0xff, 900000));
			SET GLOBAL log_bin_trust_function_creators = 1; CREATE FUNCTION seven() RETURNS INT RETURN 7; SET GLOBAL log_bin_trust_function_creators = 0;
			CREATE VIEW v AS SELECT seven() n;` + m.either("SET GLOBAL innodb_force_primary_key = 1", "SET GLOBAL sql_require_primary_key = 1"))
		settings := "SELECT @@log_bin_trust_function_creators, @@max_allowed_packet, " + m.either("@@innodb_force_primary_key", "@@sql_require_primary_key")
		saved, before := m.fingerprint(), m.sql(settings)
		u.good(u.backup(m.server))
		m.sql("DELETE FROM shop.large")
		u.restore(m.server).OK("log_bin_trust_function_creators")
		equal(t, m.fingerprint(), saved)
		equal(t, m.sql(settings), before)
		u.passes(u.drill("--query", "SELECT n, @@log_bin FROM v"), "7|1")

		t.Log("a setting that a killed restore has changed is put back by the next")
		relay := startRelay(t, m.server)
		relay.reset(0, nil)
		u.restore(relay.server).OK()
		relay.reset(relay.reset(0, nil)*2/3, u.killWorkers)
		u.run(relay.server, []string{"restore", "latest", "--overwrite", "--name", "killed"}, nil).Exits(1)
		if m.sql(settings) == before {
			t.Fatal("the restore was killed while no setting was changed")
		}
		u.Belay("retry", "killed").OK()
		equal(t, m.fingerprint(), saved)
		equal(t, m.sql(settings), before)
	})
}

func TestMySQLLargeDumpLoadsOnSeveralConnections(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f)
		m.fill(3)
		m.sql("USE shop; CREATE TABLE large (data LONGBLOB); CREATE TABLE larger LIKE large;" +
			strings.Repeat("INSERT INTO large VALUES (REPEAT(0xfe, 300000)); INSERT INTO larger VALUES (REPEAT(0xff, 400000));", 14))
		saved := m.fingerprint()
		u.good(u.backup(m.server))
		m.spoil()
		m.sql("SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1")
		u.restore(m.server).OK()
		equal(t, m.sql("SET GLOBAL general_log = 0; SELECT COUNT(DISTINCT thread_id) FROM mysql.general_log WHERE argument LIKE 'INSERT INTO `large%'"), "2")
		equal(t, m.fingerprint(), saved)
	})
}

func TestMySQLRestoresBesideAStatementWithAnEmoji(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f)
		m.addDatabases(1)
		u.backup(m.server).OK()
		go m.rows("SELECT '😀', SLEEP(3600)")
		testkit.Eventually(t, "the statement runs", func() bool { return strings.Contains(m.lines("SHOW PROCESSLIST"), "SLEEP(3600)") })
		m.sql("DELETE FROM small0.t")
		u.restore(m.server).OK()
		equal(t, m.sql("SELECT COUNT(*) FROM small0.t"), "1")
		m.stop()
	})
}

func TestMySQLLoadThatFailsCostsNothing(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f)
		m.sql(`CREATE DATABASE blog; CREATE TABLE blog.posts (n INT); CREATE DATABASE stock; CREATE TABLE stock.items (n INT);
			CREATE DATABASE shop; CREATE TABLE shop.orders (n INT); CREATE VIEW shop.offers AS SELECT n FROM stock.items`)
		u.backup(m.server).OK()
		m.sql("INSERT INTO shop.orders VALUES (1); INSERT INTO blog.posts VALUES (1); DROP DATABASE stock")
		live := m.fingerprint()

		t.Log("a view that cannot be created stops its database before anything is touched")
		u.refuses(errs.CommandFailed, u.run(m.server, []string{"restore", "latest", "--overwrite"}, []string{"database=shop"}), "--option exclude=shop.offers")
		equal(t, m.fingerprint(), live)
		u.restore(m.server, "database=shop", "exclude=shop.offers").OK()
		equal(t, m.sql("SELECT COUNT(*) FROM shop.orders; SELECT COUNT(*) FROM blog.posts"), "0\n1")

		t.Log("so does restoring what the view uses")
		u.restore(m.server, "database=stock").OK()
		u.restore(m.server, "database=shop").OK()
		equal(t, m.sql("SELECT COUNT(*) FROM shop.offers"), "0")
	})
}

func TestMySQLSwapThatIsRefusedPutsTheTriggersBack(t *testing.T) {
	testkit.Slow(t)
	u, m := mysqlNine.user(t), mysqlStart(t, mysqlNine)
	m.sql(`CREATE DATABASE blog; CREATE TABLE blog.posts (n INT); CREATE DATABASE shop; USE shop;
		CREATE TABLE orders (n INT, CONSTRAINT positive CHECK (n > 0)); CREATE TRIGGER counted BEFORE INSERT ON orders FOR EACH ROW SET NEW.n = 1`)
	u.backup(m.server, "exclude=shop.kept").OK()
	// The table that stays now has the name of the backup's check, which only the RENAME finds out.
	m.sql("INSERT INTO blog.posts VALUES (1); ALTER TABLE shop.orders DROP CHECK positive; CREATE TABLE shop.kept (n INT, CONSTRAINT positive CHECK (n > 0))")
	live := m.fingerprint()
	u.failsAs(errs.CommandFailed, u.restore(m.server), `"shop"`, "positive")
	now := m.fingerprint()
	equal(t, now["shop"], live["shop"])
	equal(t, len(now), len(live))
	equal(t, m.sql("SELECT COUNT(*) FROM blog.posts"), "0")
	m.sql("ALTER TABLE shop.kept DROP CHECK positive")
	u.restore(m.server).OK()
}

func TestMySQLAccountOfTheEntrypointGetsItsGrants(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f)
		m.sql(`CREATE DATABASE shop; CREATE DATABASE blog; CREATE TABLE blog.posts (n INT); CREATE PROCEDURE blog.tidy() SELECT 1;
			CREATE ROLE reader; GRANT SELECT ON blog.posts TO reader; CREATE USER other IDENTIFIED BY 'x'; GRANT SELECT ON shop.* TO other;
			CREATE USER app IDENTIFIED BY 'old' REQUIRE SSL WITH MAX_USER_CONNECTIONS 7; GRANT ALL ON shop.* TO app; GRANT PROCESS ON *.* TO app;
			GRANT reader TO app; SET DEFAULT ROLE reader ` + m.either("FOR", "TO") + " app")
		u.backup(m.server).OK()
		const hash = "SELECT HEX(authentication_string) FROM mysql.user WHERE user = 'app'"
		saved := m.fingerprint()
		m.sql("DROP DATABASE blog; DROP ROLE reader; DROP USER app, other; CREATE USER app IDENTIFIED BY 'new'; GRANT ALL ON shop.* TO app")
		kept := m.sql(hash)
		equal(t, u.outcome(u.restoreUnasked(m.server)), "")
		equal(t, m.sql(hash), kept)
		withoutPassword := func(text string) string { return mysqlPasswords.ReplaceAllString(text, "") }
		for name, text := range m.fingerprint() {
			equal(t, withoutPassword(text), withoutPassword(saved[name]))
		}

		t.Log("one database brings the grants of its users only, and later grants on its routines stay")
		m.sql("REVOKE SELECT ON shop.* FROM other; REVOKE SELECT ON blog.posts FROM reader; GRANT EXECUTE ON PROCEDURE blog.tidy TO other")
		other := m.sql("SHOW GRANTS FOR other")
		u.restore(m.server, "database=blog").OK()
		equal(t, m.sql("SHOW GRANTS FOR other"), other)
		equal(t, m.sql("SELECT table_priv FROM mysql.tables_priv WHERE user = 'reader'"), "Select")
		u.wantWarned("got back", "GRANT SELECT ON `blog`.`posts` TO `reader`")

		t.Log("a restore that brings back no right has no warning")
		u.restore(m.server, "database=blog").OK()
		equal(t, u.newestWarnings(), nil)
	})
}

func TestMySQLAccountOfOneDatabaseRestoresItWhenEmpty(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f)
		m.sql(`CREATE DATABASE shop; CREATE USER app IDENTIFIED BY 'x'; GRANT ALL ON shop.* TO app; USE shop;
			CREATE TABLE orders (n INT); INSERT INTO orders VALUES (1); CREATE DEFINER = app VIEW v AS SELECT n FROM orders;
			CREATE DEFINER = app PROCEDURE tidy() SELECT 1; CREATE DEFINER = app EVENT nightly ON SCHEDULE EVERY 1 DAY DO SELECT 1`)
		app, saved := u.with("MYSQL_PWD=x"), m.fingerprint()
		u.good(app.backup(m.server, "user=app", "database=shop"))
		u.refuses(errs.CommandFailed, app.restore(m.server), "GRANT ALL ON `belay\\_%`.* TO 'app'@'%'")
		equal(t, m.fingerprint(), saved)
		m.sql("DROP DATABASE shop; CREATE DATABASE shop")
		app.restore(m.server).OK()
		equal(t, m.fingerprint(), saved)

		t.Log("what a killed attempt has left is replaced")
		m.sql("CREATE TABLE shop.belay_loading (id INT); DELETE FROM shop.orders")
		app.restore(m.server).OK()
		equal(t, m.fingerprint(), saved)

		t.Log("with the grant it replaces a database that has data")
		m.sql("DELETE FROM shop.orders; GRANT ALL ON `belay\\_%`.* TO app")
		app.restore(m.server).OK()
		equal(t, m.fingerprint()["shop"], saved["shop"])
	})
}

func TestMySQLOneTable(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f)
		m.sql(`CREATE DATABASE blog; CREATE DATABASE shop; USE shop;
			CREATE TABLE people (id INT PRIMARY KEY); INSERT INTO people VALUES (1);
			CREATE TABLE orders (id INT PRIMARY KEY, person INT, CONSTRAINT whose FOREIGN KEY (person) REFERENCES people (id), CONSTRAINT positive CHECK (id > 0));
			CREATE TABLE parts (id INT, FOREIGN KEY (id) REFERENCES orders (id)); CREATE VIEW v AS SELECT id FROM orders;
			INSERT INTO orders VALUES (1, 1), (2, 1); CREATE TRIGGER owned BEFORE INSERT ON orders FOR EACH ROW SET NEW.person = 1`)
		u.backup(m.server).OK()
		m.sql("INSERT INTO shop.people VALUES (2); INSERT INTO shop.parts VALUES (1); CREATE PROCEDURE shop.newer() SELECT 1")
		wanted := m.fingerprint()
		m.sql("DELETE FROM shop.orders WHERE id = 2; DROP TRIGGER shop.owned")
		session, err := m.db.Conn(t.Context())
		testkit.Must(t, err)
		defer session.Close()
		_, err = session.ExecContext(t.Context(), "USE shop")
		testkit.Must(t, err)

		t.Log("a copy needs no consent, and binds no live table")
		equal(t, u.outcome(u.restoreUnasked(m.server, "table=shop.orders", "as=before")), "")
		equal(t, m.sql("SELECT COUNT(*) FROM shop.before; SELECT COUNT(*) FROM shop.orders; INSERT INTO shop.before VALUES (3, 99); SELECT MAX(person) FROM shop.before"), "2\n1\n99")
		equal(t, u.outcome(u.restoreUnasked(m.server, "table=shop.orders", "as=before")), errs.NotEmpty)
		m.sql("DROP TABLE shop.before")

		t.Log("in place it keeps the foreign keys in both directions, and the rest as it is")
		equal(t, u.outcome(u.restoreUnasked(m.server, "table=shop.orders")), errs.NotEmpty)
		equal(t, u.outcome(u.restoreUnasked(m.server, "table=shop.odrers")), errs.NoMatch)
		equal(t, u.outcome(u.restoreUnasked(m.server, "table=orders")), errs.NoMatch)
		u.restore(m.server, "table=shop.orders").OK()
		equal(t, m.fingerprint(), wanted)
		testkit.Must(t, session.PingContext(t.Context()))
	})
}

func TestMySQLTableInPlaceReusesNoID(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f)
		m.sql(`CREATE DATABASE shop; USE shop; CREATE TABLE users (id INT AUTO_INCREMENT PRIMARY KEY) COMMENT 'AUTO_INCREMENT=9'; INSERT INTO users VALUES ();
			CREATE TABLE tokens (owner INT, CONSTRAINT whose FOREIGN KEY (owner) REFERENCES users (id))`)
		u.backup(m.server).OK()
		m.sql("USE shop; INSERT INTO users VALUES (); INSERT INTO tokens VALUES (1), (2), (NULL); ALTER TABLE users ADD email TEXT")
		u.restore(m.server, "table=shop.users").OK()
		u.wantWarned("email")
		u.wantWarned("1 ", `"whose"`)
		warnings := strings.Join(u.newestWarnings(), "\n")
		equal(t, m.sql(regexp.MustCompile(`SELECT \* .*`).FindString(warnings)), "2")
		equal(t, m.sql("INSERT INTO shop.users VALUES (); SELECT id FROM shop.users"), "1\n3")
	})
}

func TestMySQLReadOnlyDatabase(t *testing.T) {
	u, m := mysqlNine.user(t), mysqlStart(t, mysqlNine)
	m.addDatabases(1)
	m.sql("ALTER DATABASE small0 READ ONLY = 1")
	saved := m.fingerprint()
	u.good(u.backup(m.server))
	u.run(m.server, []string{"restore", "latest"}, []string{"table=small0.t", "as=before"}).Exits(1, "READ ONLY = 0")
	u.restore(m.server).OK()
	equal(t, m.fingerprint(), saved)
	m.sql("ALTER DATABASE small0 READ ONLY = 0")
	u.run(m.server, []string{"restore", "latest"}, []string{"table=small0.t", "as=before"}).OK()
	m.sql("DROP DATABASE small0")
	u.restore(m.server).OK()
	equal(t, m.fingerprint(), saved)
}

func TestMySQLCureWithPartialRevokes(t *testing.T) {
	u, m := mysqlNine.user(t), mysqlStart(t, mysqlNine, "--partial-revokes=ON")
	m.sql("CREATE DATABASE shop; CREATE TABLE shop.t SELECT 1 n; CREATE USER app IDENTIFIED BY " + mysqlText(password) + "; GRANT ALL ON shop.* TO app; GRANT ALL ON `belay\\_%`.* TO app")
	u.backup(m.server).OK()
	m.sql("DELETE FROM shop.t")
	refused := u.restore(m.server, "user=app", "database=shop")
	u.refuses(errs.CommandFailed, refused)
	equal(t, m.sql("TABLE shop.t"), "")
	for _, cure := range regexp.MustCompile("GRANT ALL ON `belay_\\w+`.\\* TO 'app'@'%'").FindAllString(refused.Err, -1) {
		m.sql(cure)
	}
	u.restore(m.server, "user=app", "database=shop").OK()
	equal(t, m.sql("TABLE shop.t"), "1")
}

func TestMySQLForeignKeyThatCannotBeKeptIsNamed(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f)
		m.sql("CREATE DATABASE shop; CREATE TABLE shop.people (id INT PRIMARY KEY)")
		u.backup(m.server).OK()
		m.sql(`CREATE TABLE shop.newer (id INT PRIMARY KEY); CREATE DATABASE blog; USE blog;
			CREATE TABLE posts (a INT, b INT, CONSTRAINT stays FOREIGN KEY (a) REFERENCES shop.people (id), CONSTRAINT goes FOREIGN KEY (b) REFERENCES shop.newer (id))`)
		u.refuses(errs.NotEmpty, u.run(m.server, []string{"restore", "latest"}, nil), `"goes"`)
		u.restore(m.server).OK()
		u.wantWarned(`"goes"`)
		equal(t, m.sql("SELECT constraint_name, unique_constraint_schema FROM information_schema.referential_constraints"), "stays\tshop")
	})
}

func TestMySQLDrillIsSetUpAsTheSource(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f, "--lower-case-table-names=1", "--innodb-page-size=32k", "--character-set-server=latin2", "--collation-server=latin2_bin")
		m.sql("CREATE DATABASE Shop; USE Shop;\nCREATE TABLE Orders (n INT); INSERT INTO Orders VALUES (7);" +
			m.either("INSTALL SONAME 'ha_archive'; CREATE TABLE Past (n INT) ENGINE = ARCHIVE", "CREATE TABLESPACE cold; CREATE TABLE Past (n INT) TABLESPACE cold"))
		saved := m.fingerprint()
		u.good(u.backup(m.server, "database=Shop"))
		u.passes(u.drill("--query", "SELECT n, @@innodb_page_size, @@collation_server, engine FROM ORDERS, information_schema.tables WHERE table_name = 'past'"),
			"7|32768|latin2_bin|"+m.either("ARCHIVE", "InnoDB"))
		u.restore(m.server).OK()
		equal(t, m.fingerprint(), saved)
	})
}

// mysqlPasswords matches how either flavor shows a password's hash.
var mysqlPasswords = regexp.MustCompile(`(?s)PASSWORD '\*\w+'| AS '.*' DEFAULT ROLE`)
