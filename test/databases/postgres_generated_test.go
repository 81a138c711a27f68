//go:build e2e

package databases_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
)

func definePostgresFunction(body string) string {
	return "CREATE OR REPLACE FUNCTION f(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN " + body + "; END';"
}

var (
	firstFunction = definePostgresFunction("n")
	// swappingFunction exchanges the values of the first two rows, and failingFunction fails for the first.
	swappingFunction = definePostgresFunction("3 - n")
	failingFunction  = definePostgresFunction("n * (n - 1) / (n - 1)")
)

const generatedTable = "CREATE TABLE t (n int, m int NOT NULL GENERATED ALWAYS AS (f(n)) STORED UNIQUE); INSERT INTO t VALUES (1), (2);"

func TestPostgresRestoresTheStoredValuesOfGeneratedColumns(t *testing.T) {
	eachPostgres(t, func(t *testing.T, f flavor, u user) {
		p := startPostgresOf(t, f)
		databases := map[string]string{
			"same":     generatedTable,
			"swapped":  generatedTable + swappingFunction,
			"failing":  generatedTable + failingFunction,
			"constant": generatedTable + definePostgresFunction("7"),
			"parted": `CREATE TABLE t (n int, m int GENERATED ALWAYS AS (f(n)) STORED) PARTITION BY LIST (n);
				CREATE TABLE "o/n.é" PARTITION OF t FOR VALUES IN (1); CREATE TABLE two PARTITION OF t DEFAULT; INSERT INTO t VALUES (1), (2);` + swappingFunction,
			"operator": `CREATE OPERATOR ## (RIGHTARG = int, FUNCTION = f);
				CREATE TABLE t (gone int, n int, "m é" int GENERATED ALWAYS AS (## n) STORED); ALTER TABLE t DROP gone; INSERT INTO t VALUES (1), (2);` + swappingFunction,
		}
		p.sql("postgres", "CREATE ROLE app")
		for name, script := range databases {
			p.sql("postgres", `CREATE DATABASE "`+name+`" OWNER app TEMPLATE template0 ENCODING 'LATIN1'`)
			p.sql(name, "SET ROLE app;"+firstFunction+script)
		}
		p.sql("postgres", `CREATE TEXT SEARCH CONFIGURATION words (COPY = english);
			CREATE TABLE t (body text, ratio float8, day interval, found tsvector GENERATED ALWAYS AS (to_tsvector('words', body)) STORED);
			INSERT INTO t VALUES (E'running\tdogs\n', 0.1::float8 + 0.2, '-1 day 2 hours');
			ALTER TEXT SEARCH CONFIGURATION words ALTER MAPPING FOR asciiword WITH simple;
			ALTER DATABASE postgres SET extra_float_digits = -5; ALTER DATABASE postgres SET IntervalStyle = sql_standard`)
		saved := p.fingerprint()
		equal(t, u.good(u.backup(p.server)).Warnings, nil)

		fresh := startPostgresOf(t, f)
		u.restore(fresh.server).OK()
		equal(t, u.newestWarnings(), nil)
		for name := range databases {
			equal(t, fresh.fingerprint()[name], saved[name])
			equal(t, fresh.sql(name, "SELECT * FROM t ORDER BY 1"), "1|1\n2|2")
		}
		equal(t, fresh.sql("postgres", "SELECT found, ratio = 0.1::float8 + 0.2, day = '-1 day +2 hours' FROM t"), "'dog':2 'run':1|t|t")
		equal(t, fresh.sql("swapped", "INSERT INTO t VALUES (9) RETURNING m"), "-6")
		u.passes(u.drill())

		t.Log("so does a restore of one table: into the live one, beside it, and after it was dropped")
		for _, name := range []string{"swapped", "failing", "parted"} {
			fresh.sql(name, "DELETE FROM t")
			u.restore(fresh.server, "database="+name, "table=t").OK()
			u.restore(fresh.server, "database="+name, "table=t", "as=before").OK()
			equal(t, fresh.sql(name, "SELECT * FROM t ORDER BY 1; SELECT * FROM before ORDER BY 1"), "1|1\n2|2\n1|1\n2|2")
		}
		for _, name := range []string{"failing", "constant"} {
			fresh.sql(name, "DROP TABLE t")
			u.restore(fresh.server, "database="+name, "table=t").OK()
			equal(t, fresh.sql(name, "TABLE t"), "1|1\n2|2")
		}
		fresh.sql("swapped", "DROP TABLE t")
		u.restore(fresh.server, "database=swapped", "table=t").OK()
		equal(t, fresh.sql("swapped", "INSERT INTO t VALUES (9); SELECT * FROM t ORDER BY 1"), "1|1\n2|2\n9|-6")

		t.Log("a subscriber would stop at the values of a generated column")
		fresh.sql("parted", "CREATE PUBLICATION feed FOR TABLE t")
		u.restore(fresh.server, "database=parted", "table=t").OK()
		u.wantWarned("public.two", "as=NAME")

		t.Log("a column that is no longer generated would lose its values")
		fresh.sql("swapped", "ALTER TABLE t ALTER m DROP EXPRESSION")
		u.refuses(errs.CommandFailed, u.restore(fresh.server, "database=swapped", "table=t"), "GENERATED", "as=NAME")
	})
}

func TestPostgresStoresGeneratedColumnsOfTheDumpsMoment(t *testing.T) {
	u, p := postgresUser(t), startPostgres(t)
	p.sql("postgres", firstFunction+`CREATE TABLE t (n serial, m int GENERATED ALWAYS AS (f(n)) STORED); CREATE TABLE counter AS SELECT 0 n;
		CREATE TABLE ballast AS SELECT generate_series(1, 500000); INSERT INTO t DEFAULT VALUES; UPDATE counter SET n = 1;`+swappingFunction)
	stop := keepBusy(t, func() *exec.Cmd { return p.client("postgres") },
		strings.Repeat("BEGIN; UPDATE counter SET n = n + 1; INSERT INTO t DEFAULT VALUES; COMMIT; SELECT pg_sleep(0.002);\n", 100))
	u.good(u.backup(p.server))
	stop()
	u.restore(p.server).OK()
	equal(t, p.sql("postgres", "SELECT m FROM t WHERE n = 1; SELECT count(*) = (TABLE counter) FROM t"), "1\nt")
}

func TestPostgresBackupRunsNoCodeOfATablesOwnerAsSuperuser(t *testing.T) {
	eachPostgres(t, func(t *testing.T, f flavor, u user) {
		p := startPostgresOf(t, f)
		p.sql("postgres", "CREATE ROLE app; CREATE DATABASE shop OWNER app")
		// The planner calls who() for each query of the table, and the message shows its error.
		p.sql("shop", "SET ROLE app;"+firstFunction+generatedTable+`
			CREATE FUNCTION who() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 0; END'; CREATE INDEX ON t ((n + who()));
			CREATE OR REPLACE FUNCTION who() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$BEGIN RAISE 'run by %', current_user; END$$`)
		u.failsAs(errs.Incomplete, u.backup(p.server), "public.t", "run by app")
		p.sql("shop", "CREATE OR REPLACE FUNCTION who() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 0; END'")
		equal(t, u.good(u.backup(p.server)).Warnings, nil)
		equal(t, p.sql("shop", "SELECT count(*) FROM pg_proc WHERE proname ~ '^belay'"), "0")

		t.Log("an index whose function needs a schema that only the application has on its path")
		p.sql("shop", `SET ROLE app; CREATE SCHEMA lib; CREATE FUNCTION lib.next(n int) RETURNS int IMMUTABLE RETURN n + 1; SET search_path = public, lib;
			CREATE FUNCTION wrap(n int) RETURNS int IMMUTABLE LANGUAGE sql SET search_path = lib AS 'SELECT next(n)';
			CREATE INDEX ON t (wrap(n)); ALTER FUNCTION wrap RESET search_path`)
		u.failsAs(errs.Incomplete, u.backup(p.server), "ALTER FUNCTION")
		p.sql("shop", "ALTER FUNCTION wrap SET search_path = lib")
		u.good(u.backup(p.server))

		t.Log("an owner who may not read all rows")
		p.sql("shop", "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
		u.failsAs(errs.Incomplete, u.backup(p.server), "BYPASSRLS", "--option exclude=shop.pg_catalog.generated")
		equal(t, u.good(u.backup(p.server, "exclude=shop.pg_catalog.generated")).Warnings, nil)
		u.restore(p.server).OK()
		p.sql("shop", "ALTER ROLE app BYPASSRLS")
		u.good(u.backup(p.server))

		t.Log("a user who is a member of the owner")
		p.sql("shop", "CREATE ROLE master LOGIN BYPASSRLS PASSWORD :'password' IN ROLE app")
		u.good(u.backup(p.server, "user=master", "database=shop"))
	})
}

func TestPostgresNamesGeneratedValuesThatOnlyASuperuserCanRestore(t *testing.T) {
	eachPostgres(t, func(t *testing.T, f flavor, u user) {
		p := startPostgresOf(t, f)
		p.sql("postgres", "CREATE ROLE master LOGIN CREATEDB CREATEROLE PASSWORD :'password'; CREATE ROLE reader LOGIN PASSWORD :'password' IN ROLE pg_read_all_data")
		for name, change := range map[string]string{"same": "", "swapped": swappingFunction, "failing": failingFunction} {
			p.sql("postgres", "CREATE DATABASE "+name+" OWNER master")
			p.sql(name, "SET ROLE master;"+firstFunction+generatedTable+change)
		}
		u.failsAs(errs.Incomplete, u.backup(p.server, "user=reader"), "public.t", `"swapped"`, "owner")
		equal(t, len(u.good(u.backup(p.server, "user=master")).Warnings), 1) // about passwords
		p.sql("postgres", "DROP DATABASE same; DROP DATABASE swapped; DROP DATABASE failing")

		unasked := func(database string) []string {
			return []string{"restore", "latest", "--option", "database=" + database}
		}
		u.run(p.server, unasked("same"), nil).OK()
		u.refuses(errs.NotEmpty, u.run(p.server, unasked("swapped"), nil), "public.t", "--overwrite", "as=NAME")
		u.restore(p.server, "database=swapped").OK()
		u.wantWarned("public.t", "--option table=public.t --option as=NAME")
		u.restore(p.server, "database=swapped", "table=public.t", "as=before").OK()
		equal(t, p.sql("swapped", "TABLE t; TABLE before"), "1|2\n2|1\n1|1\n2|2")
		u.restore(p.server, "database=swapped", "table=public.t").OK()
		u.wantWarned("public.t", "as=NAME")

		t.Log("where the function fails, the statements in the warnings finish the restore")
		const update = "UPDATE public.t SET n = n;"
		result := u.restore(p.server, "database=failing").OK(update)
		equal(t, p.sql("failing", "TABLE t"), "1|\n2|2")
		require := regexp.MustCompile(`ALTER TABLE public.t [^;]*NOT NULL[^;]*;`).FindString(result.Err)
		equal(t, p.sql("failing", firstFunction+update+require+"TABLE t; SELECT attnotnull FROM pg_attribute WHERE (attrelid, attname) = ('t'::regclass, 'm')"), "1|1\n2|2\nt")
	})
}

func TestPostgresTableThatIsEmptiedBetweenItsDumpAndItsCopy(t *testing.T) {
	u, p := postgresUser(t), startPostgres(t)
	p.sql("postgres", firstFunction+generatedTable)
	// The dump is passed on only after the TRUNCATE, so the backup has not locked the table yet.
	unwrap := u.wrap("pg_dump", `[ "$1" = --version ] && exec '`+p.program("pg_dump")+`' --version
'`+p.program("pg_dump")+`' "$@" >'`+u.Path("dump")+`' || exit
'`+p.program("psql")+`' -XAq -h 127.0.0.1 -p `+p.port+` -U postgres -c 'TRUNCATE t' postgres
cat '`+u.Path("dump")+`'`)
	u.failsAs(errs.CommandFailed, u.backup(p.server), "back up again")
	unwrap()
	u.good(u.backup(p.server))
}
