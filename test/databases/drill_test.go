//go:build e2e

package databases_test

import (
	"os"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

// drill also requires that nothing of it is left.
func (u user) drill(args ...string) testkit.Result {
	u.T.Helper()
	scratch := newServer(u.T.(*testing.T)).dir
	result := u.Belay(append([]string{"drill", "latest", "--repository", repo, "--option", "scratch=" + scratch}, args...)...)
	left, err := os.ReadDir(scratch)
	testkit.Must(u.T, err)
	equal(u.T, len(left), 0)
	return result
}

func TestDrillOfPostgres(t *testing.T) {
	u := newUser(t, "postgres", "PGPASSWORD")
	p := startPostgres(t)
	p.sql("postgres", "CREATE DATABASE shop")
	p.sql("shop", postgresItems)
	u.backup(p.server).OK()
	p.sql("shop", "DELETE FROM items WHERE id > 5")
	u.passes(u.drill("--query", "SELECT count(*) FROM items"), "20000")
	u.failsAs(errs.CommandFailed, u.drill("--query", "SELECT count(*)::numeric(4, 2), 1 FROM items WHERE id < 0"), `"0.00|1"`)
	equal(t, p.sql("shop", "SELECT count(*) FROM items"), "5")

	t.Log("a dump that is intact, and does not load")
	// The drill's server has no extension of this name.
	p.sql("shop", "CREATE EXTENSION citext; UPDATE pg_extension SET extname = 'homemade' WHERE extname = 'citext'")
	u.good(u.run(p.server, []string{"backup", "--blueprint", "postgres", "--read-back"}, nil))
	p.stop()
	u.failsAs(errs.CommandFailed, u.drill(), `"shop"`, "homemade")
	equal(t, u.lastDrill().Passed, false)
}

func TestDrillOfMariaDB(t *testing.T) {
	u := newUser(t, "mysql", "MYSQL_PWD")
	m := startMariaDB(t)
	m.sql("CREATE DATABASE shop; USE shop;\nCREATE TABLE items SELECT seq id FROM seq_1_to_777; CREATE USER app IDENTIFIED BY 'x'; GRANT ALL ON shop.* TO app")
	u.backup(m.server).OK()
	m.sql("DELETE FROM shop.items")
	u.passes(u.drill("--query", "SELECT COUNT(*) FROM items"), "777")
	u.failsAs(errs.CommandFailed, u.drill("--query", "SELECT 1 FROM nothing"), "shop.nothing")
	equal(t, m.sql("SELECT COUNT(*) FROM shop.items"), "0")
}

func TestDrillOfRedis(t *testing.T) {
	u := newUser(t, "redis", "REDISCLI_AUTH")
	r := startRedis(t)
	r.do("SET", "greeting", "hello there")
	u.backup(r.server).OK()
	r.do("FLUSHALL")
	u.passes(u.drill("--query", "GET greeting"), "hello there")
	u.failsAs(errs.CommandFailed, u.drill("--query", "GET other"), `""`)
	equal(t, r.do("DBSIZE"), "0")
}
