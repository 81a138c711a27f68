//go:build e2e

package databases_test

import (
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

// do runs a command that names no server by itself, and returns the reason of its failure, or nothing.
func (u user) do(args ...string) errs.Reason {
	u.T.Helper()
	name := newName()
	if result := u.belay(append(args, "--name", name)...); u.Belay("get", "actionset", name).Status != 0 {
		u.T.Fatalf("%q started no run:\n%s", args, result.Err)
	}
	return u.outcome(name)
}

func (u user) belay(args ...string) testkit.Result {
	u.T.Helper()
	u.PlantRepository(repo)
	return u.Belay(append(args, "--repository", repo, "--env", u.variable)...)
}

func TestRestoreGoesWhereTheUserSays(t *testing.T) {
	u := newUser(t, "postgres", "PGPASSWORD")
	production, staging := startPostgres(t), startPostgres(t)
	production.sql("postgres", "CREATE TABLE orders AS SELECT 1 n")
	equal(t, u.do("backup", "--blueprint", "postgres", "--option", "host=127.0.0.1", "--option", "port="+production.port), "")
	production.sql("postgres", "INSERT INTO orders VALUES (2)")
	u.Write("services", "[staging]\nhost=localhost\nport="+staging.port+"\n")

	for _, aim := range [][]string{{"--env", "PGPORT=" + staging.port}, {"--env", "PGSERVICE=staging", "--env", "PGSERVICEFILE=" + u.Path("services")}} {
		staging.sql("postgres", "DROP TABLE IF EXISTS orders")
		restore := append([]string{"restore", "latest", "--overwrite"}, aim...)
		u.belay(append(restore, "--dry-run")...).OK(":" + staging.port)
		equal(t, u.do(restore...), "")
		equal(t, production.sql("postgres", "SELECT count(*) FROM orders")+staging.sql("postgres", "SELECT count(*) FROM orders"), "21")
	}
}

func TestLatestKeepsServersApart(t *testing.T) {
	u := newUser(t, "redis", "REDISCLI_AUTH")
	first := startRedis(t)
	second, third := first.beside("127.0.0.2"), startRedis(t)
	first.do("SET", "name", "first")
	second.do("SET", "name", "second")
	port := "REDIS_PORT=" + first.port
	u.belay("backup", "--blueprint", "redis", "--env", port, "--name", "monday").OK()

	t.Log("a restore needs no option that the backup has recorded")
	for _, restore := range [][]string{{"restore", "latest"}, {"run", "restore", "--from", "monday"}} {
		first.do("FLUSHALL")
		equal(t, u.do(restore...), "")
		equal(t, first.do("GET", "name"), "first")
	}

	equal(t, u.do("backup", "--blueprint", "redis", "--env", port, "--env", "REDIS_HOST="+second.host), "")
	listed := testkit.Decode[[]backup.Backup](u.Belay("backups", "-r", repo, "-o", "json").OK())
	equal(t, []string{listed[0].Server, listed[1].Server}, []string{"127.0.0.1:" + first.port, "127.0.0.2:" + first.port})
	u.Belay("backups", "-r", repo).OK(listed[0].Server, listed[1].Server)

	t.Log("each server gets its own backup, by either route and in any spelling")
	for _, restore := range [][]string{
		{"restore", "latest", "--env", port},
		{"run", "restore", "--blueprint", "redis", "--option", "host=localhost", "--option", "port=" + first.port},
	} {
		first.do("FLUSHALL")
		equal(t, u.do(restore...), "")
		equal(t, first.do("GET", "name"), "first")
	}
	u.belay("drill", "latest", "--option", "host=localhost", "--query", "GET name").OK("first")

	t.Log("a third server gets neither, until a backup is named")
	u.belay("restore", "latest", "--option", "port="+third.port).Exits(1, listed[0].Server, listed[1].Server)
	equal(t, u.do("run", "restore", "--blueprint", "redis", "--option", "port="+third.port), errs.Ambiguous)
	equal(t, third.do("DBSIZE"), "0")
	equal(t, u.do("restore", listed[0].ID, "--option", "port="+third.port), "")
	equal(t, third.do("GET", "name"), "first")
}

func TestFailedRestoreHoldsOnlyItsServer(t *testing.T) {
	u := newUser(t, "mysql", "MYSQL_PWD")
	production, scratch := startMariaDB(t), startMariaDB(t)
	// The scratch server takes blog, and refuses the table of shop.
	production.sql("CREATE DATABASE blog; CREATE TABLE blog.posts (n INT PRIMARY KEY); CREATE DATABASE shop; CREATE TABLE shop.orders (n INT)")
	u.backup(production.server).OK()
	scratch.sql("SET GLOBAL innodb_force_primary_key = 1")
	equal(t, u.do("restore", "latest", "--env", "MYSQL_TCP_PORT="+scratch.port), errs.CommandFailed)

	u.backup(production.server).OK()
	equal(t, u.do("backup", "--blueprint", "mysql", "--option", "host=localhost", "--option", "port="+scratch.port), errs.TargetHeld)
}
