//go:build e2e

package databases_test

import (
	"regexp"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

// mysqlGrants finds the statements that a message gives as cures for the user app.
var mysqlGrants = regexp.MustCompile(`GRANT [^;]*? TO 'app'@'%'`)

func TestMySQLGrantsInMessagesAreEnough(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f)
		m.sql(`CREATE DATABASE shop; USE shop; CREATE TABLE orders (n INT); INSERT INTO orders VALUES (1); CREATE TABLE hidden (n INT) ENGINE = MyISAM;
			CREATE USER app IDENTIFIED BY ` + mysqlText(password) + `; GRANT SELECT ON shop.orders TO app; CREATE DEFINER = app VIEW v AS SELECT n FROM orders`)
		saved := m.fingerprint()["shop"]
		// One grant may show what needs the next.
		cure := func(action ...string) {
			for range 6 {
				name := newName()
				if u.run(m.server, append(action, "--name", name), []string{"user=app", "database=shop"}).Status == 0 {
					return
				}
				u.Belay("release", name)
				log := u.Belay("logs", name).OK().Out
				grants := mysqlGrants.FindAllString(log, -1)
				if len(grants) == 0 {
					t.Fatalf("no grant is named in:\n%s", log)
				}
				m.sql(strings.Join(grants, ";"))
			}
			t.Fatalf("the grants do not cure %q", action)
		}
		cure("backup", "--blueprint", "mysql")
		m.sql("DELETE FROM shop.orders")
		cure("restore", "latest", "--overwrite")
		equal(t, m.fingerprint()["shop"], saved)
	})
}

func TestMySQLNamesThatAreAmbiguous(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f)
		m.sql("CREATE DATABASE Shop; CREATE DATABASE shop; CREATE TABLE Shop.t SELECT 1 n;" +
			"CREATE TABLE shop.`a.b` SELECT 2 n; CREATE DATABASE `shop.a`; CREATE TABLE `shop.a`.b SELECT 3 n")
		u.good(u.backup(m.server))
		u.refuses(errs.Ambiguous, u.restore(m.server, "table=shop.a.b", "as=copy"), "--option database=NAME")
		u.restore(m.server, "table=shop.a.b", "as=copy", "database=shop.a").OK()
		equal(t, m.sql("SELECT n FROM `shop.a`.copy"), "3")
		m.stop()

		folding := mysqlStart(t, f, "--lower-case-table-names=1")
		u.refuses(errs.Ambiguous, u.restore(folding.server), "--option exclude=shop")
		u.restore(folding.server, "exclude=shop").OK()
		equal(t, folding.sql("SELECT n FROM shop.t"), "1")
	})
}

func TestMySQLCuresForAUserWhoIsNotRoot(t *testing.T) {
	mysqlEach(t, func(t *testing.T, f flavor, u user) {
		m := mysqlStart(t, f, "--log-bin=binlog", "--server-id=1")
		m.sql("CREATE USER app IDENTIFIED BY " + mysqlText(password))
		u.failsAs(errs.CommandFailed, u.backup(m.server, "user=app"), "--option user=NAME")
		m.sql("CREATE DATABASE shop; GRANT ALL ON shop.* TO app; GRANT ALL ON `belay\\_%`.* TO app; GRANT SELECT ON mysql.* TO app;" + `
			CREATE USER other; GRANT SELECT ON shop.* TO other; SET GLOBAL log_bin_trust_function_creators = 1;
			CREATE DEFINER = app FUNCTION shop.seven() RETURNS INT RETURN 7; SET GLOBAL log_bin_trust_function_creators = 0`)
		u.good(u.backup(m.server, "user=root"))
		m.sql("DROP USER other; DROP FUNCTION shop.seven")
		u.failsAs(errs.CommandFailed, u.restore(m.server, "user=app", "database=shop"), "other")
		m.sql("CREATE USER other")
		u.failsAs(errs.CommandFailed, u.restore(m.server, "user=app", "database=shop"), "log_bin_trust_function_creators")
		m.sql("SET GLOBAL log_bin_trust_function_creators = 1")
		u.restore(m.server, "user=app", "database=shop").OK()
		equal(t, m.sql("SELECT shop.seven()"), "7")
	})
}

func TestMariaDBCuresForAMissingSequence(t *testing.T) {
	testkit.Slow(t)
	u, m := mysqlMariaDB.user(t), startMariaDB(t)
	m.sql(`CREATE DATABASE shop; CREATE SEQUENCE shop.numbers; CREATE DATABASE blog; USE blog;
		CREATE TABLE posts (id INT DEFAULT NEXTVAL(shop.numbers)); CREATE TABLE tags (n INT)`)
	u.good(u.backup(m.server))
	m.sql("DROP DATABASE blog; DROP DATABASE shop")
	u.refuses(errs.CommandFailed, u.restore(m.server, "database=blog"), "shop.numbers", "--option exclude=blog.posts")
	u.restore(m.server, "database=blog", "exclude=blog.posts").OK()
	equal(t, m.sql("SHOW TABLES FROM blog"), "tags")
	u.restore(m.server, "database=shop").OK()
	u.restore(m.server, "database=blog").OK()
	equal(t, m.sql("INSERT INTO blog.posts VALUES (); SELECT id FROM blog.posts"), "1")
}
