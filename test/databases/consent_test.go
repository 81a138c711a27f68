//go:build e2e

package databases_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

func newName() string { return "run-" + strings.ToLower(rand.Text()) }

// outcome waits for an ActionSet, and returns the reason of its failure, or nothing.
func (u user) outcome(name string) errs.Reason {
	u.T.Helper()
	set := testkit.Decode[v1alpha1.ActionSet](u.Belay("wait", name, "-o", "json"))
	if set.Status.Error == nil {
		equal(u.T, set.Status.State, v1alpha1.StateComplete)
		return ""
	}
	u.T.Log(set.Status.Error.Message)
	return errs.Reason(set.Status.Error.Reason)
}

// restoreUnasked restores with no consent, and returns the name of the ActionSet.
func (u user) restoreUnasked(s *server, options ...string) string {
	u.T.Helper()
	name := newName()
	u.run(s, []string{"restore", "latest", "--name", name}, options)
	return name
}

func (u user) retry(failed string, flags ...string) string {
	u.T.Helper()
	name := newName()
	u.Belay(append([]string{"retry", failed, "--name", name}, flags...)...)
	return name
}

func TestPostgresNeedsConsentByEveryRoute(t *testing.T) {
	u := newUser(t, "postgres", "PGPASSWORD")
	p := startPostgres(t)
	p.sql("postgres", "CREATE DATABASE shop; CREATE ROLE app")
	p.sql("shop", "CREATE TABLE orders AS SELECT 1 n")
	u.backup(p.server).OK()
	p.sql("postgres", "DROP ROLE app")
	p.sql("shop", "INSERT INTO orders VALUES (2)")
	const state = "SELECT count(*), to_regrole('app') FROM orders"

	refused := u.restoreUnasked(p.server)
	equal(t, u.outcome(refused), errs.NotEmpty)
	equal(t, u.outcome(u.retry(refused)), errs.NotEmpty)
	u.run(p.server, []string{"run", "restore", "--blueprint", "postgres", "--name", "by-run"}, nil)
	equal(t, u.outcome("by-run"), errs.NotEmpty)
	repository := testkit.Decode[v1alpha1.ActionSet](u.Belay("get", "actionset", refused, "-o", "json").OK()).Spec.Actions[0].Repository
	for name, restore := range map[string]string{"no-restore": "", "no-overwrite": "restore: {overwrite: false}"} {
		u.Write("set.yaml", fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: %q}}
---
{apiVersion: belay.dev/v1alpha1, kind: ActionSet, metadata: {name: %s}, spec: {actions: [
  {name: restore, blueprint: postgres, repository: %s, options: {port: "%s", secret: login}, %s}]}}`, password, name, repository, p.port, restore))
		u.Belay("apply", "-f", "set.yaml").OK()
		equal(t, u.outcome(name), errs.NotEmpty)
	}
	equal(t, p.sql("shop", state), "2|")

	t.Log("the cure works, and no refusal has held the server")
	equal(t, u.outcome(u.retry(refused, "--overwrite")), "")
	equal(t, p.sql("shop", state), "1|app")

	t.Log("anything that a person has put into a database is data")
	for _, script := range []string{"CREATE FUNCTION f() RETURNS int RETURN 1", "SELECT lo_create(7)"} {
		p.sql("postgres", "DROP DATABASE shop; CREATE DATABASE shop")
		p.sql("shop", script)
		equal(t, u.outcome(u.restoreUnasked(p.server)), errs.NotEmpty)
	}

	t.Log("an empty database needs no consent, whatever the others hold")
	p.sql("postgres", "DROP DATABASE shop; CREATE DATABASE shop; CREATE DATABASE other")
	p.sql("shop", "CREATE EXTENSION citext")
	p.sql("other", "CREATE TABLE kept AS SELECT 7 n")
	equal(t, u.outcome(u.restoreUnasked(p.server)), "")
	equal(t, p.sql("shop", state)+" "+p.sql("other", "TABLE kept"), "1|app 7")
}

func TestMariaDBNeedsConsent(t *testing.T) {
	u := newUser(t, "mysql", "MYSQL_PWD")
	m := startMariaDB(t)
	m.sql("CREATE DATABASE blog; CREATE TABLE blog.posts (n INT PRIMARY KEY) SELECT 1 n; CREATE DATABASE shop; CREATE TABLE shop.orders SELECT 1 n; CREATE USER app")
	u.backup(m.server).OK()
	m.sql("DROP DATABASE blog; INSERT INTO shop.orders VALUES (2); DROP USER app")
	const state = "SELECT COUNT(*) FROM shop.orders; SELECT COUNT(*) FROM mysql.user WHERE user = 'app'; SHOW DATABASES LIKE 'blog'"

	equal(t, u.outcome(u.restoreUnasked(m.server)), errs.NotEmpty)
	equal(t, m.sql(state), "2\n0")

	// The server refuses the table of shop, which has no primary key, after blog has been loaded.
	failHalfWay := func() string {
		m.sql("DROP DATABASE IF EXISTS blog; DROP DATABASE shop; CREATE DATABASE shop; SET GLOBAL innodb_force_primary_key = 1")
		failed := u.restoreUnasked(m.server)
		equal(t, u.outcome(failed), errs.CommandFailed)
		m.sql("SET GLOBAL innodb_force_primary_key = 0")
		return failed
	}
	t.Log("a retry may replace what the failed attempt has written")
	equal(t, u.outcome(u.retry(failHalfWay())), "")
	equal(t, m.sql(state), "1\n1\nblog")

	t.Log("but not after a person has accepted that as the data")
	failed := failHalfWay()
	u.Belay("release", failed).OK()
	equal(t, u.outcome(u.retry(failed)), errs.NotEmpty)
}

func TestRedisNeedsConsent(t *testing.T) {
	u := newUser(t, "redis", "REDISCLI_AUTH")
	r := startRedis(t)
	r.do("SET", "greeting", "hello")
	u.backup(r.server).OK()
	r.do("FLUSHALL")

	t.Log("a whole restore would empty a database that the backup lacks, and one database would not")
	r.do("-n", "5", "SET", "kept", "x")
	equal(t, u.outcome(u.restoreUnasked(r.server)), errs.NotEmpty)
	equal(t, u.outcome(u.restoreUnasked(r.server, "database=0")), "")
	equal(t, r.do("GET", "greeting")+r.do("-n", "5", "GET", "kept"), "hellox")
	equal(t, u.outcome(u.restoreUnasked(r.server, "database=0")), errs.NotEmpty)

	t.Log("functions are data too")
	r.do("FLUSHALL")
	r.do("FUNCTION", "LOAD", "#!lua name=shop\nredis.register_function('answer', function() return 42 end)")
	equal(t, u.outcome(u.restoreUnasked(r.server)), errs.NotEmpty)
	equal(t, r.do("FCALL", "answer", "0"), "42")
	r.do("FUNCTION", "FLUSH")
	equal(t, u.outcome(u.restoreUnasked(r.server)), "")
	equal(t, r.do("GET", "greeting"), "hello")
}
