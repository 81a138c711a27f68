//go:build e2e

package databases_test

import (
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

func TestMySQLRowThatNoServerLoadsCostsOnlyItsTable(t *testing.T) {
	testkit.Slow(t)
	u, m := mysqlMariaDB.user(t), mysqlStart(t, mysqlMariaDB)
	m.sql("SET GLOBAL max_allowed_packet = 1 << 30")
	m.sql(`CREATE DATABASE shop; USE shop; CREATE TABLE small SELECT 1 n;
		CREATE TABLE big (data LONGBLOB) ENGINE=MyISAM; INSERT INTO big VALUES (REPEAT(x'ab', 540000000))`)
	const exclude = "exclude=shop.big"
	u.failsAs(errs.Incomplete, u.run(m.server, []string{"backup", "--blueprint", "mysql", "--name", "partly"}, nil), "--option "+exclude)
	m.sql("DELETE FROM shop.small")
	u.run(m.server, []string{"restore", "partly", "--allow-incomplete", "--overwrite"}, nil).OK()
	equal(t, m.sql("SELECT n, (SELECT LENGTH(data) FROM shop.big) FROM shop.small"), "1\t540000000")
	u.good(u.backup(m.server, exclude))
}
