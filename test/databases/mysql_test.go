//go:build e2e

package databases_test

import (
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

// checksum covers what does not change under load.
func (m mysqlServer) checksum(database string) string {
	m.t.Helper()
	return m.sql("USE " + database + `;
		CHECKSUM TABLE items; SHOW FULL TABLES;
		SELECT routine_name FROM information_schema.routines WHERE routine_schema = DATABASE();
		SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE();
		SELECT event_name FROM information_schema.events WHERE event_schema = DATABASE()`)
}

func TestMariaDB(t *testing.T) {
	u := newUser(t, "mysql", "MYSQL_PWD")
	m := startMariaDB(t)
	odd := "`" + strings.ReplaceAll(oddName, "`", "``") + "`"
	// items lies between the two tables that have to agree, so time passes between their dumps.
	const tables = `
		CREATE TABLE items (id INT, price DOUBLE, picture LONGBLOB, note TEXT CHARSET utf8mb4);
		INSERT INTO items SELECT seq, RAND(), UNHEX(MD5(seq)), '🧗' FROM seq_1_to_20000;
		CREATE TABLE counter SELECT 0 n;
		CREATE TABLE orders (id SERIAL);`
	m.sql(`CREATE DATABASE shop; USE shop;` + tables + `
		INSERT INTO items VALUES (0, 0, REPEAT(0xff, 900000), 'too long for the server once it is in hex');
		CREATE FUNCTION answer() RETURNS INT DETERMINISTIC RETURN 42;
		CREATE TRIGGER priced BEFORE INSERT ON items FOR EACH ROW SET NEW.price = 1;
		CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY DO SELECT 1;
		CREATE TABLE prices WITH SYSTEM VERSIONING SELECT 1 price; UPDATE prices SET price = 2;
		CREATE ROLE reader; GRANT SELECT ON shop.items TO reader;
		CREATE USER app IDENTIFIED BY 'first-password'; GRANT ALL ON shop.* TO app; GRANT reader TO app;
		CREATE DATABASE ` + odd)
	m.sql("USE " + odd + ";\nSET default_storage_engine = MyISAM;" + tables + "CREATE VIEW from_a_later_database AS SELECT id FROM shop.items")
	const (
		orders  = "SELECT COUNT(*) FROM shop.orders"
		account = "SHOW GRANTS FOR app; SHOW GRANTS FOR reader"
		write   = "UPDATE counter SET n = n + 1; INSERT INTO orders VALUES ();"
	)
	sums, app := map[string]string{"shop": m.checksum("shop"), odd: m.checksum(odd)}, m.sql(account)

	u.failsAs(errs.CommandFailed, u.with("MYSQL_PWD=wrong-"+canary).backup(m.server), "Access denied for user 'root'")
	stop := keepBusy(t, m.client, strings.Repeat("USE shop;\nBEGIN;"+write+"COMMIT;\nUSE "+odd+";\nLOCK TABLES counter WRITE, orders WRITE;"+write+"UNLOCK TABLES; DO SLEEP(0.005);\n", 100))
	before := m.sql(orders)
	u.good(u.with("MYSQL_PWD=", "MARIADB_USER=app", "MARIADB_PASSWORD=first-password", "MARIADB_ROOT_PASSWORD="+password).backup(m.server))
	stop()
	after := m.sql(orders)

	t.Log("a fresh server gets everything, and keeps the database that only it has")
	fresh := startMariaDB(t)
	fresh.sql("CREATE DATABASE other; CREATE TABLE other.kept SELECT 7 n")
	u.restore(fresh.server).OK()
	for database, sum := range sums {
		equal(t, fresh.checksum(database), sum)
		equal(t, fresh.sql("SELECT n FROM "+database+".counter"), fresh.sql("SELECT COUNT(*) FROM "+database+".orders"))
	}
	wantMidway(t, before, fresh.sql(orders), after)
	equal(t, fresh.sql(account), app)
	equal(t, fresh.sql("SELECT n FROM other.kept; SELECT SUM(price) FROM shop.prices FOR SYSTEM_TIME ALL; SELECT @@max_allowed_packet"), "7\n3\n1048576")

	t.Log("a restore that is refused changes nothing")
	m.sql("DELETE FROM shop.items; CREATE TABLE shop.newer (n INT); DELETE FROM " + odd + ".items; ALTER USER app IDENTIFIED BY 'second-password'")
	shop, other, app := m.checksum("shop"), m.checksum(odd), m.sql(account)
	u.refuses(errs.NoMatch, u.restore(m.server, "database=shpo"), `"shpo"`, `"shop"`)
	asApp := u.with("MYSQL_PWD=second-password")
	u.refuses(errs.CommandFailed, asApp.restore(m.server, "user=app", "database=shop"), "GRANT ALL ON `belay\\_%`.* TO 'app'@'%'")
	m.sql("GRANT ALL ON `belay\\_%`.* TO app")
	u.refuses(errs.CommandFailed, asApp.restore(m.server, "user=app", "database=shop"), "SET GLOBAL max_allowed_packet")
	m.sql("SET GLOBAL max_allowed_packet = 8388608")
	u.refuses(errs.CommandFailed, asApp.restore(m.server, "user=app", "database=shop"), "Error 1227", "'app'@'%'", "root")
	m.sql("REVOKE ALL ON `belay\\_%`.* FROM app")
	equal(t, m.checksum("shop"), shop)

	t.Log("one database is replaced although a transaction holds it, and the rest stays")
	holder := m.client()
	holder.Stdin = strings.NewReader("USE shop;\nBEGIN; SELECT * FROM counter; DO SLEEP(600)")
	testkit.Must(t, holder.Start())
	t.Cleanup(func() { _ = holder.Process.Kill(); _ = holder.Wait() })
	testkit.Eventually(t, "the transaction is open", func() bool { return strings.Contains(m.sql("SHOW PROCESSLIST"), "SLEEP(600)") })
	u.restore(m.server, "database=shop").OK()
	equal(t, m.checksum("shop"), sums["shop"])
	equal(t, m.checksum(odd), other)
	equal(t, m.sql(account), app)
	u.wantNoPassword()
}
