//go:build e2e

package databases_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

// postgresUser begins a test that is not among the core ones, with the machine's own version.
func postgresUser(t *testing.T) user {
	t.Helper()
	testkit.Slow(t)
	return postgresOfMachine.user(t)
}

func TestPostgresLoadsWhatCannotBeCreatedAfresh(t *testing.T) {
	eachPostgres(t, func(t *testing.T, f flavor, u user) {
		p := startPostgresOf(t, f)
		p.sql("postgres", "CREATE DATABASE paths; CREATE DATABASE broken; CREATE ROLE app; ALTER DATABASE paths SET search_path = lib, public")
		p.sql("paths", `CREATE SCHEMA lib; CREATE SCHEMA own; GRANT USAGE ON SCHEMA lib, own TO PUBLIC;
			CREATE FUNCTION lib.inner(n int) RETURNS int IMMUTABLE RETURN n + 1;
			CREATE FUNCTION own.wrap(n int) RETURNS int IMMUTABLE LANGUAGE sql SET search_path = lib AS 'SELECT "inner"(n)';
			CREATE TABLE own.o (n int, next int GENERATED ALWAYS AS (own.wrap(n)) STORED);
			INSERT INTO own.o SELECT generate_series(1, 100);
			CREATE INDEX ON own.o (own.wrap(n));
			CREATE MATERIALIZED VIEW own.m AS SELECT sum(own.wrap(n)) FROM own.o;
			ALTER TABLE own.o OWNER TO app; ALTER MATERIALIZED VIEW own.m OWNER TO app;
			ALTER FUNCTION own.wrap RESET search_path;
			CREATE TABLE audit (tag text);
			CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO lib.audit VALUES (tg_tag); END';
			CREATE EVENT TRIGGER audit ON ddl_command_end EXECUTE FUNCTION note()`)
		p.sql("broken", `CREATE FUNCTION fits(n int) RETURNS bool LANGUAGE sql AS 'SELECT true';
			CREATE DOMAIN fitting int CHECK (fits(VALUE));
			CREATE TABLE a (n int PRIMARY KEY CHECK (fits(n)) CHECK (n > 0), m fitting); INSERT INTO a VALUES (1, 1), (5, 5);
			CREATE TABLE b (n int REFERENCES a); INSERT INTO b VALUES (1), (5);
			CREATE TABLE c (n int REFERENCES a) PARTITION BY LIST (n); CREATE TABLE c5 PARTITION OF c DEFAULT; INSERT INTO c VALUES (5);
			CREATE MATERIALIZED VIEW ratio AS SELECT 1 / (count(*) - 1) FROM a;
			CREATE OR REPLACE FUNCTION fits(n int) RETURNS bool LANGUAGE sql AS 'SELECT n > 3';
			SET session_replication_role = replica; DELETE FROM a WHERE n = 5`)
		saved := p.fingerprint()["paths"]
		u.good(u.backup(p.server))
		p.sql("postgres", "DROP DATABASE paths; DROP DATABASE broken")
		const validate, refresh = "ALTER TABLE ONLY public.b VALIDATE CONSTRAINT b_n_fkey;", "REFRESH MATERIALIZED VIEW public.ratio;"
		u.restore(p.server).OK("ALTER TABLE public.a VALIDATE CONSTRAINT a_n_check;", "ALTER DOMAIN public.fitting VALIDATE", "NOT VALID", validate, refresh)
		equal(t, p.fingerprint()["paths"], saved)
		equal(t, p.sql("broken", "TABLE a; TABLE b; TABLE c; SELECT conname FROM pg_constraint WHERE NOT convalidated AND conname !~ '^c' ORDER BY 1"),
			"1|1\n1\n5\n5\na_n_check\nb_n_fkey\nfitting_check")
		p.sql("broken", "DELETE FROM b WHERE n = 5;"+validate+"INSERT INTO a VALUES (6, 6);"+refresh)
		u.passes(u.drill())
	})
}

func TestPostgresKeepsRowsThatBreakAUniqueIndex(t *testing.T) {
	eachPostgres(t, func(t *testing.T, f flavor, u user) {
		p := startPostgresOf(t, f)
		p.sql("postgres", `CREATE TABLE a (n int PRIMARY KEY, m int UNIQUE); CREATE TABLE b (n int REFERENCES a);
			CREATE TABLE c (n int PRIMARY KEY) PARTITION BY LIST (n); CREATE TABLE c1 PARTITION OF c DEFAULT;
			COMMENT ON CONSTRAINT a_pkey ON a IS 'key'; COMMENT ON CONSTRAINT b_n_fkey ON b IS 'link';
			UPDATE pg_index SET indisunique = false WHERE indexrelid IN ('a_pkey'::regclass, 'c1_pkey'::regclass)`)
		p.sql("postgres", `INSERT INTO a VALUES (1, 1), (1, 2); INSERT INTO b VALUES (1); INSERT INTO c VALUES (1), (1);
			UPDATE pg_index SET indisunique = true WHERE indexrelid IN ('a_pkey'::regclass, 'c1_pkey'::regclass)`)
		u.good(u.backup(p.server))
		p.sql("postgres", "DROP TABLE a, b, c")
		const key, link = "ALTER TABLE ONLY public.a ADD CONSTRAINT a_pkey PRIMARY KEY (n);", "ALTER TABLE ONLY public.b ADD CONSTRAINT b_n_fkey FOREIGN KEY (n) REFERENCES public.a(n);"
		u.restore(p.server).OK(key, link, "c1_pkey")
		equal(t, p.sql("postgres", "TABLE a; TABLE b; TABLE c; SELECT conname FROM pg_constraint WHERE conrelid = 'a'::regclass AND contype <> 'n'"), "1|1\n1|2\n1\n1\n1\na_m_key")
		p.sql("postgres", "DELETE FROM a WHERE m = 2;"+key+link)
	})
}

func TestPostgresKeepsRowsAfterTheirFunctionHasChanged(t *testing.T) {
	eachPostgres(t, func(t *testing.T, f flavor, u user) {
		p := startPostgresOf(t, f)
		const (
			before = "CREATE OR REPLACE FUNCTION f(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN n; END';"
			after  = "CREATE OR REPLACE FUNCTION f(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN n * (n - 1) / (n - 1); END';"
		)
		databases := map[string]string{
			"indexed": "CREATE TABLE t AS SELECT generate_series(1, 2) n; CREATE INDEX failing ON t (f(n)); CREATE INDEX sound ON t (n);" + after,
			"nested": `CREATE DOMAIN small int CHECK (f(VALUE) < 9); CREATE TYPE pair AS (a small, b small);
				CREATE TABLE t AS SELECT '{1, 2}'::small[] list, (1, 2)::pair;` + after,
			"parted": `CREATE TABLE t (n int) PARTITION BY RANGE (f(n)); CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (2);
				CREATE TABLE high PARTITION OF t DEFAULT; INSERT INTO t VALUES (1), (2); CREATE OR REPLACE FUNCTION f(n int) RETURNS int IMMUTABLE RETURN 3 - n`,
			"keyed": `CREATE TABLE t (n int) PARTITION BY LIST (f(n)); CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
				CREATE TABLE other PARTITION OF t DEFAULT; INSERT INTO t VALUES (1), (2);` + after,
			"attached": `CREATE TABLE t (n int) PARTITION BY LIST (n); CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
				CREATE TABLE two PARTITION OF t DEFAULT; CREATE INDEX whole ON t (f(n)); INSERT INTO t VALUES (1), (2);` + after,
			"homeless": `CREATE TABLE t (id int, n int) PARTITION BY RANGE (id); CREATE TABLE sub PARTITION OF t FOR VALUES FROM (0) TO (9) PARTITION BY LIST (f(n));
				CREATE TABLE one PARTITION OF sub FOR VALUES IN (1, 2); CREATE INDEX whole ON t (id); INSERT INTO t VALUES (1, 1), (2, 2);` + after,
			"unstable": `CREATE TABLE t (n int, m int GENERATED ALWAYS AS (f(n)) STORED); INSERT INTO t VALUES (1), (2);
				CREATE INDEX ON t (f(n)); ALTER FUNCTION f STABLE`,
		}
		for name, script := range databases {
			p.sql("postgres", `CREATE DATABASE "`+name+`"`)
			p.sql(name, before+script)
		}
		saved := p.fingerprint()
		u.backup(p.server).OK()
		for name := range databases {
			p.sql("postgres", `DROP DATABASE "`+name+`"`)
		}
		const index = "CREATE INDEX failing ON public.t USING btree (public.f(n));"
		const part, attach = "CREATE INDEX one_f_idx ON public.one USING btree (public.f(n));", "ALTER INDEX public.whole ATTACH PARTITION public.one_f_idx;"
		u.restore(p.server).OK(index, part, attach, "small_check", "public.other", "public.belay_strays_")
		equal(t, p.sql("indexed", "TABLE t; SELECT indexname FROM pg_indexes WHERE tablename = 't'"), "1\n2\nsound")
		equal(t, p.sql("nested", "TABLE t; SELECT convalidated FROM pg_constraint WHERE conname = 'small_check'"), "{1,2}|(1,2)\nf")
		equal(t, p.sql("parted", "TABLE low; TABLE high"), "2\n1")
		equal(t, p.sql("homeless", `SELECT * FROM t ORDER BY 1; SELECT count(*) FROM pg_tables WHERE tablename ~ '^belay';
			SELECT indisvalid FROM pg_index WHERE indexrelid = 'whole'::regclass`), "1|1\n2|2\n1\nt")

		u.passes(u.drill())
		p.sql("parted", "DROP TABLE t")
		u.restore(p.server, "database=parted", "table=t").OK()
		equal(t, p.sql("parted", "TABLE low; TABLE high"), "2\n1")

		t.Log("the statements in the warnings finish the restore")
		p.sql("indexed", before+index+after)
		p.sql("attached", before+part+attach+after)
		equal(t, p.sql("keyed", before+"WITH moved AS (DELETE FROM other RETURNING n) INSERT INTO t TABLE moved; TABLE one; TABLE other"), "1\n2")
		now := p.fingerprint()
		for _, name := range []string{"indexed", "attached", "unstable"} {
			equal(t, now[name], saved[name])
		}
	})
}

func TestPostgresHashPartitionThatIsMissing(t *testing.T) {
	u, p := postgresUser(t), startPostgres(t)
	p.sql("postgres", firstFunction+`CREATE TABLE t (n int) PARTITION BY HASH (f(n));
		CREATE TABLE even PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0); INSERT INTO t VALUES (1);`+definePostgresFunction("3"))
	u.backup(p.server).OK()
	u.refuses(errs.CommandFailed, u.restore(p.server), "missing partitions")
	p.sql("postgres", "CREATE TABLE odd PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1)")
	u.backup(p.server).OK()
	u.restore(p.server).OK()
	equal(t, p.sql("postgres", "TABLE odd"), "1")
}

func TestPostgresViewThatLacksItsKeyGivesNoAnswer(t *testing.T) {
	eachPostgres(t, func(t *testing.T, f flavor, u user) {
		p := startPostgresOf(t, f)
		p.sql("postgres", `CREATE TABLE a (n int PRIMARY KEY, m int); CREATE VIEW v AS SELECT n, m FROM a GROUP BY n; GRANT SELECT ON v TO PUBLIC;
			CREATE MATERIALIZED VIEW w AS SELECT n, m FROM a GROUP BY n; CREATE INDEX ON w (m); GRANT SELECT ON w TO PUBLIC;
			UPDATE pg_index SET indisunique = false WHERE indexrelid = 'a_pkey'::regclass`)
		p.sql("postgres", "INSERT INTO a VALUES (1, 1), (1, 2); UPDATE pg_index SET indisunique = true WHERE indexrelid = 'a_pkey'::regclass")
		u.backup(p.server).OK()
		p.sql("postgres", "DROP TABLE a CASCADE")
		result := u.restore(p.server).OK("a_pkey", "CREATE MATERIALIZED VIEW public.w")
		equal(t, p.sql("postgres", "TABLE a"), "1|1\n1|2")
		query := p.client("postgres")
		query.Stdin = strings.NewReader("TABLE v")
		if out, err := query.Output(); err == nil {
			t.Fatalf("the view answered %q", out)
		}
		view := regexp.MustCompile(`CREATE OR REPLACE VIEW [^;]*;`).FindString(result.Out + result.Err)
		equal(t, p.sql("postgres", "DELETE FROM a WHERE m = 2; ALTER TABLE a ADD PRIMARY KEY (n);"+view+"TABLE v"), "1|1")
	})
}

func TestPostgresFailureOfOneDatabaseStopsNoOther(t *testing.T) {
	u := postgresUser(t)
	p := startPostgres(t, "max_prepared_transactions=1")
	p.sql("postgres", "CREATE DATABASE a; CREATE DATABASE closed ALLOW_CONNECTIONS false; CREATE DATABASE shop; CREATE ROLE admin SUPERUSER LOGIN PASSWORD :'password'")
	p.sql("a", "CREATE TABLE t AS SELECT 1 n")
	p.sql("shop", "CREATE TABLE t AS SELECT 1 n")
	u.failsAs(errs.Incomplete, u.run(p.server, []string{"backup", "--blueprint", "postgres", "--name", "partly"}, []string{"user=admin"}), "ALLOW_CONNECTIONS true", "--option exclude=closed")
	p.sql("shop", "DELETE FROM t")
	u.belay("restore", "partly", "--allow-incomplete", "--overwrite", "--name", "bare").OK()
	testkit.Names(t, u.Belay("logs", "bare").Out, ":"+p.port+"*admin")
	equal(t, p.sql("shop", "TABLE t"), "1")
	u.good(u.backup(p.server, "exclude=closed"))
	p.sql("postgres", "ALTER DATABASE closed ALLOW_CONNECTIONS true")
	u.good(u.backup(p.server))

	p.sql("postgres", "ALTER DATABASE closed ALLOW_CONNECTIONS false IS_TEMPLATE true")
	p.sql("shop", "DELETE FROM t")
	p.sql("a", "DELETE FROM t; BEGIN; INSERT INTO t VALUES (2); PREPARE TRANSACTION 'open'")
	u.failsAs(errs.CommandFailed, u.restore(p.server), `"a"`, "ROLLBACK PREPARED")
	equal(t, p.sql("a", "SELECT count(*) FROM t")+p.sql("shop", "TABLE t")+p.databases(), "01a closed postgres shop")
	p.sql("a", "ROLLBACK PREPARED 'open'")
	u.restore(p.server).OK()
	equal(t, p.sql("a", "TABLE t"), "1")
}

func TestPostgresGivesAnExistingRoleWhatItLacks(t *testing.T) {
	eachPostgres(t, func(t *testing.T, f flavor, u user) {
		p, fresh := startPostgresOf(t, f), startPostgresOf(t, f)
		p.sql("postgres", `CREATE ROLE app LOGIN CREATEDB CONNECTION LIMIT 9 PASSWORD 'old' IN ROLE pg_read_all_data;
			ALTER ROLE app SET search_path = sales, public; CREATE DATABASE shop OWNER app`)
		p.sql("template1", "CREATE TABLE standard AS SELECT 7 n")
		u.backup(p.server).OK()
		fresh.sql("postgres", "CREATE ROLE app LOGIN PASSWORD 'new'; CREATE DATABASE shop OWNER app")
		hash := fresh.sql("postgres", "SELECT rolpassword FROM pg_authid WHERE rolname = 'app'")
		u.run(fresh.server, []string{"restore", "latest"}, nil).OK()
		u.wantWarned("CREATEDB", `"app"`)
		p.sql("postgres", "ALTER ROLE app PASSWORD '"+hash+"'")
		equal(t, fresh.fingerprint(), p.fingerprint())
		equal(t, fresh.sql("template1", "TABLE standard; SELECT datistemplate FROM pg_database WHERE datname = 'template1'"), "7\nt")
	})
}

func TestPostgresNeedsProgramsOfTheServersVersion(t *testing.T) {
	u := postgresUser(t)
	newer := startPostgresOf(t, postgres18)
	u.failsAs(errs.ToolUnusable, u.backup(newer.server), "PostgreSQL 18", "PATH")
	u.Env[0] = "PATH=" + postgres18.bin() + ":" + os.Getenv("PATH")
	u.good(u.backup(newer.server))

	t.Log("a newer dump is not loaded into an older server")
	older := startPostgres(t)
	older.sql("postgres", "CREATE TABLE t AS SELECT 1 n")
	newer.sql("postgres", "CREATE TABLE t AS SELECT 2 n")
	u.backup(newer.server).OK()
	u.refuses(errs.CommandFailed, u.restore(older.server), "PostgreSQL 18")
	equal(t, older.sql("postgres", "TABLE t"), "1")

	t.Log("newer programs on PATH are passed over for the server's own, whose dump loads into both")
	u.good(u.run(older.server, []string{"backup", "--blueprint", "postgres", "--name", "older"}, nil))
	for _, into := range []postgres{older, newer} {
		into.sql("postgres", "DELETE FROM t")
		u.run(into.server, []string{"restore", "older", "--overwrite"}, nil).OK()
		equal(t, into.sql("postgres", "TABLE t"), "1")
	}
}

func TestPostgresReplicaHasNoUnloggedRows(t *testing.T) {
	u := postgresUser(t)
	p := startPostgres(t)
	p.sql("postgres", "CREATE UNLOGGED TABLE cache AS SELECT 1 n; CREATE TABLE kept AS SELECT 1 n")
	replica := postgres{newServer(t), p.flavor}
	clone := replica.command(p.program("pg_basebackup"), "-h", "127.0.0.1", "-p", p.port, "-U", "postgres", "-D", "data", "-R", "-c", "fast", "-N")
	clone.Env = append(clone.Env, "PGPASSWORD="+password)
	output(t, clone)
	replica.start()
	u.backup(replica.server).Exits(3, "public.cache", "unlogged", "--option exclude=postgres.public.cache")
	u.good(u.backup(replica.server, "exclude=postgres.public.cache"))

	u.refuses(errs.NotEmpty, u.run(p.server, []string{"restore", "latest"}, nil), "public.cache")
	equal(t, p.sql("postgres", "TABLE cache"), "1")
	u.refuses(errs.NoMatch, u.restore(p.server, "table=public.cache"), "public.cache")
	u.restore(p.server).OK("public.cache")
	equal(t, p.sql("postgres", "SELECT count(*) FROM cache; TABLE kept"), "0\n1")

	t.Log("a replica shows generated columns only to their owner")
	p.sql("postgres", "CREATE ROLE app LOGIN PASSWORD :'password'; CREATE DATABASE shop OWNER app")
	p.sql("shop", "SET ROLE app;"+firstFunction+generatedTable)
	written := p.sql("shop", "SELECT pg_current_wal_lsn()")
	testkit.Eventually(t, "the replica has the table", func() bool {
		return replica.sql("template1", "SELECT pg_last_wal_replay_lsn() >= '"+written+"'") == "t"
	})
	u.failsAs(errs.Incomplete, u.backup(replica.server, "database=shop"), "public.t", "primary", "owner")
	u.good(u.backup(replica.server, "database=shop", "user=app"))
}

func TestPostgresNamesWhatTheUserMayNotRead(t *testing.T) {
	eachPostgres(t, func(t *testing.T, f flavor, u user) {
		p := startPostgresOf(t, f)
		p.sql("postgres", "CREATE ROLE reader LOGIN PASSWORD :'password'; CREATE DATABASE shop")
		p.sql("shop", `CREATE TABLE private (id serial PRIMARY KEY); INSERT INTO private DEFAULT VALUES; CREATE VIEW peek AS TABLE private;
			CREATE TABLE orders (id int REFERENCES private); INSERT INTO orders VALUES (1);
			CREATE TABLE mine AS SELECT generate_series(1, 2) n; ALTER TABLE mine ENABLE ROW LEVEL SECURITY; CREATE POLICY one ON mine USING (n = 1);
			CREATE TABLE heir () INHERITS (private); CREATE FUNCTION first() RETURNS private LANGUAGE sql AS 'TABLE private';
			GRANT SELECT ON orders, mine, heir TO reader; SELECT lo_create(7)`)
		u.failsAs(errs.Incomplete, u.backup(p.server, "user=reader"), "public.private", "public.heir", "BYPASSRLS", "pg_largeobject", "password")
		u.good(u.backup(p.server, "user=reader", "exclude=shop.public.private,shop.public.heir,shop.public.mine,shop.pg_catalog.pg_largeobject"))
		u.passes(u.drill("--query", "TABLE orders"))
		fresh := startPostgresOf(t, f)
		u.restore(fresh.server, "user=postgres").OK()
		u.wantWarned("public.private")
		equal(t, fresh.sql("shop", "TABLE orders; SELECT count(*), to_regclass('private') FROM mine"), "1\n0|")

		p.sql("shop", "GRANT pg_read_all_data TO reader; ALTER ROLE reader BYPASSRLS; CREATE ROLE keeper ROLE reader; ALTER LARGE OBJECT 7 OWNER TO keeper")
		wantWarning(t, u.good(u.backup(p.server, "user=reader", "exclude=shpo")).Warnings, `"shpo"`)
		u.passes(u.drill("--query", "SELECT count(*) = 2 FROM mine, peek"))
	})
}

func TestPostgresWithoutSuperuser(t *testing.T) {
	eachPostgres(t, func(t *testing.T, f flavor, u user) {
		managed := func() postgres {
			p := startPostgresOf(t, f)
			p.sql("postgres", "CREATE ROLE master LOGIN CREATEDB CREATEROLE PASSWORD :'password' IN ROLE pg_signal_backend")
			return p
		}
		p := managed()
		p.sql("postgres", "SET ROLE master; CREATE ROLE app LOGIN; CREATE ROLE guest; GRANT app, guest TO master; ALTER ROLE app SET work_mem = '5MB'; CREATE DATABASE shop OWNER app")
		p.sql("shop", `SET ROLE master; CREATE EXTENSION citext; GRANT CREATE ON SCHEMA public TO guest;
			SET ROLE app; CREATE TABLE orders AS SELECT 'A'::citext code;
			SET ROLE guest; CREATE TABLE visits AS SELECT 1 n;
			SET ROLE master; REVOKE CREATE ON SCHEMA public FROM guest`)
		saved := p.fingerprint()
		wantWarning(t, u.good(u.backup(p.server, "user=master")).Warnings, "master", "password")
		for _, into := range []postgres{p, managed()} {
			u.restore(into.server).OK()
			equal(t, into.fingerprint()["shop"], saved["shop"])
			equal(t, into.sql("postgres", "SELECT rolcanlogin, rolconfig FROM pg_roles WHERE rolname = 'app'")+into.databases(), "t|{work_mem=5MB}postgres shop")
		}
		u.passes(u.drill())
	})
}

func TestPostgresNamesSlotsAndSubscriptions(t *testing.T) {
	eachPostgres(t, func(t *testing.T, f flavor, u user) {
		publisher, p := startPostgresOf(t, f, "wal_level=logical"), startPostgresOf(t, f, "wal_level=logical", "wal_retrieve_retry_interval=100")
		publisher.sql("postgres", "CREATE ROLE feeder LOGIN SUPERUSER PASSWORD 'fed'; CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE PUBLICATION p FOR TABLE t")
		p.sql("postgres", "CREATE DATABASE shop")
		p.sql("shop", `CREATE TABLE t (n int PRIMARY KEY); CREATE PUBLICATION feed; SELECT pg_create_logical_replication_slot('cdc', 'pgoutput');
			CREATE SUBSCRIPTION s CONNECTION 'host=127.0.0.1 port=`+publisher.port+` user=feeder password=fed dbname=postgres' PUBLICATION p`)
		await := func(query, answer string) {
			testkit.Eventually(t, query+" answers "+answer, func() bool { return p.sql("shop", query) == answer })
		}
		await("SELECT count(*) FROM t", "1")
		stop := keepBusy(t, func() *exec.Cmd {
			cmd := p.command(p.program("pg_recvlogical"), "-h", "127.0.0.1", "-p", p.port, "-U", "postgres", "-d", "shop", "-S", "cdc", "--start", "-n",
				"-o", "proto_version=1", "-o", "publication_names=feed", "-f", os.DevNull)
			cmd.Env = append(cmd.Env, "PGPASSWORD="+password)
			return cmd
		}, "")
		t.Cleanup(p.stop) // before that of keepBusy, whose client ends only with its server or its slot
		await("SELECT active FROM pg_replication_slots", "t")
		u.good(u.backup(p.server))
		publisher.sql("postgres", "INSERT INTO t VALUES (2)")
		await("SELECT count(*) FROM t", "2")

		u.refuses(errs.NotEmpty, u.run(p.server, []string{"restore", "latest", "--name", "unasked"}, nil), `slot "cdc"`, `subscription "s"`)
		u.restore(p.server).OK(`slot "cdc"`, "REFRESH PUBLICATION")
		stop()
		equal(t, p.databases()+p.sql("shop", "TABLE t; SELECT subenabled FROM pg_subscription"), "postgres shop1\nf")
		p.sql("shop", "TRUNCATE t; ALTER SUBSCRIPTION s ENABLE; ALTER SUBSCRIPTION s REFRESH PUBLICATION")
		publisher.sql("postgres", "INSERT INTO t VALUES (3)")
		await("SELECT count(*) FROM t", "3")
		u.passes(u.drill())
	})
}

// requireExtension fails unless Debian's package of an extension is installed.
func (p postgres) requireExtension(name, debianPackage string) {
	p.t.Helper()
	if p.sql("postgres", "SELECT count(*) FROM pg_available_extensions WHERE name = '"+name+"'") != "1" {
		p.t.Fatalf("%s is not installed; run `apt-get install postgresql-%s-%s`", name, p.sql("postgres", "SELECT current_setting('server_version_num')::int / 10000"), debianPackage)
	}
}

func TestPostgresWithCron(t *testing.T) {
	u := postgresUser(t)
	plain := startPostgres(t)
	plain.requireExtension("pg_cron", "cron")
	p := startPostgres(t, "shared_preload_libraries=pg_cron", "cron.database_name=jobs")
	p.sql("postgres", "CREATE DATABASE jobs; CREATE DATABASE shop")
	p.sql("shop", "CREATE TABLE t AS SELECT 1 n")
	p.sql("jobs", "CREATE EXTENSION pg_cron; CREATE TABLE t AS SELECT 1 n; SELECT cron.schedule('yearly', '0 0 30 2 *', 'SELECT 1'); CREATE VIEW names AS SELECT jobname FROM cron.job")
	const scheduler = "SELECT count(*) FROM pg_stat_activity WHERE datname = 'jobs' AND application_name = 'pg_cron scheduler'"
	testkit.Eventually(t, "the scheduler runs", func() bool { return p.sql("postgres", scheduler) == "1" })
	saved := p.fingerprint()
	u.good(u.backup(p.server))
	p.sql("jobs", "DELETE FROM t; SELECT cron.unschedule('yearly')")
	u.restore(p.server).OK()
	equal(t, p.fingerprint(), saved)
	if !strings.Contains(strings.Join(u.newestWarnings(), "\n"), "pg_cron") {
		equal(t, p.sql("postgres", scheduler), "1")
	}
	u.drill("--query", "TABLE names", "--option", "queryDatabase=jobs").OK("yearly")

	u.restore(plain.server).Exits(1, "cron.database_name = 'jobs'")
	equal(t, plain.databases()+plain.sql("shop", "TABLE t"), "postgres shop1")
	plain.stop()
	plain.start("shared_preload_libraries=pg_cron", "cron.database_name=jobs")
	u.restore(plain.server).OK()
	equal(t, plain.fingerprint(), saved)
}

func TestPostgresWithPostGIS(t *testing.T) {
	u := postgresUser(t)
	p := startPostgres(t)
	p.requireExtension("postgis", "postgis-3")
	p.sql("postgres", "CREATE DATABASE maps")
	p.sql("maps", `CREATE EXTENSION postgis; CREATE EXTENSION postgis_topology;
		INSERT INTO spatial_ref_sys SELECT 990001, 'own', 1, srtext, proj4text FROM spatial_ref_sys WHERE srid = 4326;
		CREATE TABLE places AS SELECT ST_SetSRID(ST_MakePoint(random(), random()), 990001)::geometry(Point, 990001) at FROM generate_series(1, 100);
		CREATE INDEX ON places USING gist (at);
		CREATE MATERIALIZED VIEW projected AS SELECT ST_Transform(at, 3857) FROM places;
		SELECT topology.CreateTopology('roads', 4326)`)
	saved := p.fingerprint()
	u.good(u.backup(p.server))
	p.sql("maps", "DELETE FROM places")
	u.restore(p.server).OK()
	equal(t, p.fingerprint(), saved)
	u.passes(u.drill())
}

// The extension is another under TimescaleDB's name, which is all that the refusal goes by.
func TestPostgresRefusesTimescaleDB(t *testing.T) {
	u := postgresUser(t)
	p := startPostgres(t)
	p.sql("postgres", "CREATE DATABASE metrics")
	p.sql("metrics", "CREATE EXTENSION citext; UPDATE pg_extension SET extname = 'timescaledb' WHERE extname = 'citext'; CREATE TABLE t AS SELECT 1 n")
	u.run(p.server, []string{"backup", "--blueprint", "postgres", "--name", "with"}, nil).Exits(3, "timescaledb", "--option exclude=metrics")
	u.good(u.backup(p.server, "exclude=metrics"))
	u.failsAs(errs.CommandFailed, u.run(p.server, []string{"restore", "with", "--allow-incomplete", "--overwrite"}, nil), `"metrics"`, "timescaledb_pre_restore")
	equal(t, p.sql("metrics", "TABLE t"), "1")
}

func TestPostgresTablespaces(t *testing.T) {
	u := postgresUser(t)
	p, fresh := startPostgres(t), startPostgres(t)
	p.sql("postgres", "CREATE TABLESPACE fast LOCATION '"+newServer(t).dir+"'; CREATE DATABASE shop TABLESPACE fast; CREATE TABLE t TABLESPACE fast AS SELECT 1 n")
	const placed = "SELECT tablespace FROM pg_tables WHERE tablename = 't'; SELECT dattablespace > 16383 FROM pg_database WHERE datname = 'shop'; TABLE t"
	u.backup(p.server).OK()
	u.restore(p.server).OK()
	equal(t, p.sql("postgres", placed), "fast\nt\n1")
	u.restore(fresh.server).OK()
	u.wantWarned(`"shop"`, "fast")
	equal(t, fresh.sql("postgres", placed), "f\n1")
	u.passes(u.drill())
}

func TestPostgresRestoresWithStockTools(t *testing.T) {
	eachPostgres(t, func(t *testing.T, f flavor, u user) {
		p, fresh := startPostgresOf(t, f), startPostgresOf(t, f)
		p.fill(1)
		u.backup(p.server).OK()
		listed := testkit.Decode[[]struct{ ID string }](u.Restic(repo, "snapshots", "--json").OK())
		for _, snapshot := range listed {
			u.Restic(repo, "restore", snapshot.ID, "--target", "plain").OK()
		}
		fresh.sql("postgres", u.Read("plain/roles.sql"))
		dump, err := os.Open(filepath.Join(u.Path("plain"), "databases", "shop.dump"))
		testkit.Must(t, err)
		defer dump.Close()
		load := fresh.command(p.program("pg_restore"), "-h", "127.0.0.1", "-p", fresh.port, "-U", "postgres", "-d", "postgres", "--create", "--exit-on-error")
		load.Env, load.Stdin = append(load.Env, "PGPASSWORD="+password, "PGOPTIONS=-c default_transaction_read_only=off -c array_nulls=on"), dump
		output(t, load)
		saved, now := p.fingerprint(), fresh.fingerprint()
		equal(t, now["shop"], saved["shop"])
		equal(t, now["the accounts"], saved["the accounts"])
	})
}
