//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

const fromSecret = "valueFrom: {secretKeyRef: {name: app, key: password}}"

// database is a server, set up as one of the official images would be, and scripts for its pod.
// It has the databases shop and blog. Each write of the load keeps the sum over a ledger at zero.
type database struct {
	blueprint, one string
	app            cluster.App
	// prelude defines q DATABASE, which runs its input.
	prelude, fill, write, written, balance string
	checksum, destroy, touchBlog, blog     string
}

func server(script, more string) string {
	return "image: $DATABASES_IMAGE, command: [sh, -ec, " + quoted(script) + "], " + more
}

const ledger = "BEGIN; INSERT INTO debit VALUES (7); INSERT INTO credit VALUES (-7); COMMIT;"

func sqlDatabase(d database, rows, checksum string) database {
	d.one = "shop"
	d.fill = `echo 'CREATE DATABASE shop; CREATE DATABASE blog;' | q ''
echo "CREATE TABLE item (id int PRIMARY KEY, body text); ` + rows + `; CREATE TABLE debit (n int); CREATE TABLE credit (n int);" | q shop
echo 'CREATE TABLE post (n int); INSERT INTO post VALUES (1);' | q blog`
	d.write, d.written = "yes '"+ledger+"' | head -50 | q shop", "echo 'SELECT COUNT(*) FROM debit;' | q shop"
	d.balance = "echo 'SELECT (SELECT SUM(n) FROM debit) + (SELECT SUM(n) FROM credit);' | q shop"
	d.checksum, d.destroy = `echo "`+checksum+`;" | q shop`, "echo 'DROP DATABASE shop;' | q ''"
	d.touchBlog, d.blog = "echo 'INSERT INTO post VALUES (2);' | q blog", "echo 'SELECT COUNT(*) FROM post;' | q blog"
	return d
}

var databases = []database{
	sqlDatabase(database{
		blueprint: "postgres",
		app: cluster.App{
			// initdb wants a user that the image knows.
			Name: "pg", User: 65534, Sidecar: "{name: postgres-exporter, " + cluster.Idle + ", " + cluster.Hardened + "},",
			Container: server(`[ -d /data/pg ] || { initdb -D /data/pg -U "$POSTGRES_USER" --pwfile /run/secret/password --auth-local trust --auth-host scram-sha-256 --no-sync
echo 'host all all all scram-sha-256' >>/data/pg/pg_hba.conf; }
exec postgres -D /data/pg -h '*' -k /tmp`, "env: [{name: POSTGRES_USER, value: admin}, {name: POSTGRES_PASSWORD, "+fromSecret+"}], readinessProbe: {tcpSocket: {port: 5432}, periodSeconds: 1}"),
			Annotations: "kubectl.kubernetes.io/default-container: app",
		},
		prelude: `q() { psql -h /tmp -U admin -qAt -v ON_ERROR_STOP=1 "${1:-postgres}"; }`,
	}, "INSERT INTO item SELECT n, md5(n::text) FROM generate_series(1, 50000) n", "SELECT md5(string_agg(id || body, '' ORDER BY id)) FROM item"),
	sqlDatabase(database{
		blueprint: "mysql",
		app: cluster.App{Name: "maria", User: 999, Container: server(`[ -d /data/my ] || mariadb-install-db --no-defaults --datadir=/data/my --skip-test-db --auth-root-authentication-method=normal >/dev/null
echo "CREATE OR REPLACE USER root@'%' IDENTIFIED BY '$(cat "$MARIADB_ROOT_PASSWORD_FILE")'; GRANT ALL ON *.* TO root@'%' WITH GRANT OPTION;" | sed 's/; /;\n/' >/tmp/init.sql
exec mariadbd --no-defaults --datadir=/data/my --socket=/tmp/my.sock --skip-name-resolve --init-file=/tmp/init.sql`,
			"env: [{name: MARIADB_ROOT_PASSWORD_FILE, value: /run/secret/password}], readinessProbe: {tcpSocket: {port: 3306}, periodSeconds: 1}")},
		prelude: `q() { mariadb --no-defaults -S /tmp/my.sock -u root -BN $1; }`,
	}, "INSERT INTO item SELECT seq, MD5(seq) FROM seq_1_to_50000", "CHECKSUM TABLE item"),
	{
		blueprint: "redis", one: "0",
		app: cluster.App{Name: "cache", User: 999, Container: "image: $DATABASES_IMAGE, command: [redis-server, --dir, /data, --appendonly, 'yes', --port, '6400', --requirepass, $(WORD)], " +
			"env: [{name: WORD, " + fromSecret + "}], readinessProbe: {tcpSocket: {port: 6400}, periodSeconds: 1}"},
		prelude: `q() { REDISCLI_AUTH=$WORD redis-cli -p 6400 "$@"; }`,
		fill:    `q EVAL "for n = 1, 20000 do redis.call('HSET', 'item:' .. n, 'body', redis.sha1hex(n)) end" 0; q -n 1 SET posts 1`,
		write:   `q -r 50 EVAL "redis.call('INCRBY', 'debit', 7) redis.call('DECRBY', 'credit', 7)" 0`, written: "q INCRBY debit 0",
		balance:  `q EVAL "return redis.call('GET', 'debit') + redis.call('GET', 'credit')" 0`,
		checksum: `q EVAL "local sum = '' for n = 1, 20000 do sum = redis.sha1hex(sum .. redis.call('HGET', 'item:' .. n, 'body')) end return sum" 0`,
		destroy:  "q FLUSHDB", touchBlog: "q -n 1 INCR posts", blog: "q -n 1 GET posts",
	},
}

func TestDatabaseComesBack(t *testing.T) {
	t.Parallel()
	for _, d := range databases {
		t.Run(d.blueprint, func(t *testing.T) {
			u := tenant(t, cluster.Restricted)
			u.AddRepository(cluster.S3.URL(cluster.Shared))
			u.Deploy(d.app)
			pod, target := d.app.Name+"-0", "statefulset/"+d.app.Name
			sh := func(script string) string { return strings.TrimSpace(u.Sh(pod, d.prelude+"\n"+script)) }
			sh(d.fill)
			sum := sh(d.checksum)

			load := u.Start("kubectl", "-n", u.Namespace, "exec", pod, "-c", "app", "--", "sh", "-ec", d.prelude+"\nuntil [ -e /tmp/stop ]; do "+d.write+" >/dev/null; sleep 0.05; done")
			testkit.Eventually(t, "the load writes", func() bool { return sh(d.written) != "0" })
			u.Belay("backup", target, "-r", "main", "--blueprint", d.blueprint).OK("good")
			sh("touch /tmp/stop")
			load.End().OK()
			atEnd := sh(d.written)

			sh(d.destroy + "\n" + d.touchBlog)
			restore := []string{"restore", "latest", "--source", target, "-r", "main"}
			u.Belay(restore...).Exits(1, "--overwrite")
			u.Belay(append(restore, "--overwrite", "--option", "database="+d.one)...).OK()
			testkit.Equal(t, []string{sh(d.checksum), sh(d.balance), sh(d.blog)}, []string{sum, "0", "2"})
			if sh(d.written) == atEnd {
				t.Error("the load wrote nothing after the backup's moment, so the backup was not taken under load")
			}
			if d.blueprint != "postgres" {
				return
			}
			// A refusal changes nothing, so it does not hold the target against the next restore.
			u.JSON(append(restore, "--overwrite", "--option", "database=shpo")...).Because(errs.NoMatch, "phase load", `"shpo"`)
			u.Kubectl("delete", target, "pvc/data-"+pod).OK()
			u.Deploy(d.app)
			u.Belay(append(restore, "--overwrite")...).OK()
			testkit.Equal(t, []string{sh(d.checksum), sh(d.balance), sh(d.blog)}, []string{sum, "0", "1"})
		})
	}
}
