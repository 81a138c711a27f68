//go:build e2e

package databases_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

type postgres struct {
	*server
	flavor flavor
}

var (
	postgresOfMachine = flavor{name: "postgresql", blueprint: "postgres", variable: "PGPASSWORD", released: true}
	postgres18        = flavor{name: "postgres-18", blueprint: "postgres", variable: "PGPASSWORD", tools: "postgres-18", released: true}
)

func init() {
	for _, f := range []flavor{postgresOfMachine, postgres18} {
		f.start = func(t *testing.T, f flavor) subject { return startPostgresOf(t, f) }
		flavors = append(flavors, f)
	}
}

// eachPostgres runs a test that is not among the core ones with each version.
func eachPostgres(t *testing.T, test func(t *testing.T, f flavor, u user)) {
	testkit.Slow(t)
	t.Parallel()
	for _, f := range []flavor{postgresOfMachine, postgres18} {
		t.Run(f.name, func(t *testing.T) { test(t, f, f.user(t)) })
	}
}

func startPostgres(t *testing.T, settings ...string) postgres {
	t.Helper()
	return startPostgresOf(t, postgresOfMachine, settings...)
}

func startPostgresOf(t *testing.T, f flavor, settings ...string) postgres {
	t.Helper()
	p := postgres{newServer(t), f}
	testkit.Write(t, filepath.Join(p.dir, "password"), password)
	output(t, p.command(p.program("initdb"), "-D", "data", "-U", "postgres", "--pwfile", "password",
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--no-locale", "--no-sync"))
	p.start(settings...)
	return p
}

func (p postgres) start(settings ...string) {
	p.t.Helper()
	args := []string{"-D", "data", "-h", "127.0.0.1", "-p", p.port, "-k", "", "-F"}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	p.serve(p.command(p.program("postgres"), args...), syscall.SIGQUIT, func() bool { return p.client("postgres").Run() == nil })
}

// program passes over Debian's wrapper, which is slow.
func (p postgres) program(name string) string {
	p.t.Helper()
	initdb, err := filepath.EvalSymlinks(p.flavor.program(p.t, "initdb"))
	testkit.Must(p.t, err)
	return filepath.Join(filepath.Dir(initdb), name)
}

func (p postgres) client(database string) *exec.Cmd {
	cmd := p.command(p.program("psql"), "-XqAt", "-v", "ON_ERROR_STOP=1", "-v", "odd="+oddName, "-v", "password="+password, "-h", "127.0.0.1", "-p", p.port, "-U", "postgres")
	cmd.Env = append(cmd.Env, "PGPASSWORD="+password, "PGDATABASE="+database, "PGCLIENTENCODING=UTF8", "PGOPTIONS=-c client_min_messages=error -c default_transaction_read_only=off")
	return cmd
}

func (p postgres) sql(database, script string) string {
	p.t.Helper()
	cmd := p.client(database)
	cmd.Stdin = strings.NewReader(script)
	return output(p.t, cmd)
}

// checksum covers what does not change under load: rows, tables, and the database's own properties.
func (p postgres) checksum(database string) string {
	p.t.Helper()
	return p.sql(database, `
		SELECT md5(string_agg(i::text, '' ORDER BY id)) FROM items i;
		SELECT tablename, tableowner FROM pg_tables WHERE schemaname = 'public' ORDER BY 1;
		SELECT datdba::regrole, encoding, ARRAY(SELECT unnest(datacl)::text ORDER BY 1), datconnlimit, shobj_description(oid, 'pg_database'), setconfig
		FROM pg_database LEFT JOIN pg_db_role_setting ON setdatabase = oid WHERE datname = current_database()`)
}

func (p postgres) databases() string {
	p.t.Helper()
	return p.sql("template1", "SELECT string_agg(datname, ' ' ORDER BY datname) FROM pg_database WHERE NOT datistemplate")
}

const postgresItems = `CREATE TABLE items AS SELECT n id, random() price, sha256(n::text::bytea) picture, 'é' note FROM generate_series(1, 20000) n;`

func TestPostgres(t *testing.T) {
	u := newUser(t, "postgres", "PGPASSWORD")
	p := startPostgres(t)
	p.sql("postgres", postgresItems+`
		CREATE ROLE readers;
		CREATE ROLE app LOGIN CREATEDB PASSWORD 'first-password' IN ROLE readers;
		ALTER ROLE app SET search_path = public, "a b";
		ALTER ROLE app SET work_mem = '7MB';
		CREATE DATABASE shop OWNER app TEMPLATE template0 ENCODING 'LATIN1' CONNECTION LIMIT 40;
		COMMENT ON DATABASE shop IS E'two\nlines';
		ALTER DATABASE shop SET lock_timeout = '77s';
		REVOKE TEMPORARY ON DATABASE shop FROM PUBLIC;
		CREATE DATABASE :"odd"`)
	p.sql(oddName, postgresItems)
	p.sql("shop", "SET ROLE app;"+postgresItems+"CREATE TABLE counter AS SELECT 0 n; CREATE TABLE orders (id serial)")
	const (
		orders  = "SELECT count(*) FROM orders"
		account = "SELECT rolpassword, rolcreatedb, pg_has_role('app', 'readers', 'MEMBER'), useconfig FROM pg_authid JOIN pg_user ON usesysid = oid WHERE rolname = 'app'"
	)
	sums, app := map[string]string{}, p.sql("postgres", account)
	for _, database := range []string{"postgres", "shop", oddName} {
		sums[database] = p.checksum(database)
	}
	load := func(into postgres) func() {
		return keepBusy(t, func() *exec.Cmd { return into.client("shop") },
			strings.Repeat("BEGIN; UPDATE counter SET n = n + 1; INSERT INTO orders DEFAULT VALUES; COMMIT; SELECT pg_sleep(0.005);\n", 100))
	}

	u.failsAs(errs.CommandFailed, u.with("PGPASSWORD=wrong-"+canary).backup(p.server), "password authentication failed", `"postgres"`)
	stop := load(p)
	before := p.sql("shop", orders)
	// As in Bitnami's chart, the application has the superuser's password beside its own.
	asBitnami := u.with("PGPASSWORD=", "POSTGRES_USER=app", "POSTGRES_PASSWORD=first-password", "POSTGRES_POSTGRES_PASSWORD="+password)
	u.good(asBitnami.backup(p.server))
	stop()
	after := p.sql("shop", orders)

	t.Log("a fresh server gets everything, and keeps the database that only it has")
	fresh := startPostgres(t)
	fresh.sql("postgres", "CREATE DATABASE other; CREATE TABLE newer ()")
	u.restore(fresh.server).OK()
	for database, sum := range sums {
		equal(t, fresh.checksum(database), sum)
	}
	equal(t, fresh.databases(), oddName+" other postgres shop")
	equal(t, fresh.sql("postgres", account), app)
	equal(t, fresh.sql("shop", "SELECT n FROM counter"), fresh.sql("shop", orders))
	wantMidway(t, before, fresh.sql("shop", orders), after)

	t.Log("a restore that is refused, or fails in the middle, changes nothing")
	p.sql("shop", "DELETE FROM items WHERE id > 5; CREATE TABLE newer ()")
	p.sql(oddName, "DELETE FROM items WHERE id > 5")
	p.sql("postgres", "ALTER ROLE app PASSWORD 'second-password'")
	shop, odd, app := p.checksum("shop"), p.checksum(oddName), p.sql("postgres", account)
	u.refuses(errs.NoMatch, u.restore(p.server, "database=shpo"), `"shpo"`, `"shop"`)
	asApp := u.with("PGPASSWORD=second-password")
	u.refuses(errs.CommandFailed, asApp.restore(p.server, "user=app"), "CREATEDB", "exclude=")
	p.sql("postgres", `ALTER DATABASE :"odd" OWNER TO app`) // but not its table, which app cannot give to postgres
	odd = strings.Replace(odd, "postgres|6", "app|6", 1)
	u.refuses(errs.CommandFailed, asApp.restore(p.server, "user=app", "database="+oddName), "GRANT OWNER")
	equal(t, p.checksum("shop"), shop)
	equal(t, p.checksum(oddName), odd)
	equal(t, p.databases(), oddName+" postgres shop")

	t.Log("one database is replaced under its clients, and the rest stays")
	stop = load(p)
	u.restore(p.server, "database=shop").OK()
	stop()
	equal(t, p.checksum("shop"), sums["shop"])
	equal(t, p.sql("shop", "SELECT n FROM counter"), p.sql("shop", orders))
	equal(t, p.checksum(oddName), odd)
	equal(t, p.sql("postgres", account), app)
	equal(t, p.databases(), oddName+" postgres shop")

	t.Log("a database that cannot be dumped makes the backup incomplete")
	p.sql("postgres", "ALTER DATABASE shop ALLOW_CONNECTIONS false")
	u.failsAs(errs.Incomplete, u.backup(p.server), "--option exclude=shop")
	u.wantNoPassword()
}
