//go:build e2e

package databases_test

import (
	"io"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

func TestPostgresTableBringsItsLargeObjects(t *testing.T) {
	eachPostgres(t, func(t *testing.T, f flavor, u user) {
		p := startPostgresOf(t, f)
		p.sql("postgres", `CREATE TABLE docs (id int, body oid); CREATE TABLE drafts () INHERITS (docs); SELECT lo_from_bytea(7, 'other');
			INSERT INTO docs VALUES (1, lo_from_bytea(4000000000, convert_to(repeat('abc', 500000), 'UTF8'))), (2, lo_from_bytea(2, 'old')), (3, NULL), (4, lo_create(4))`)
		const bodies = "SELECT id, md5(lo_get(body)) FROM docs ORDER BY 1"
		saved := p.sql("postgres", bodies)
		u.backup(p.server).OK()
		p.sql("postgres", "SELECT lo_unlink(4000000000), lo_unlink(4), lo_put(2, 0, 'much longer'), lo_put(7, 0, 'OTHER'); DELETE FROM docs")
		u.restore(p.server, "table=public.docs", "as=before").OK()
		u.wantWarned("large object")
		equal(t, p.sql("postgres", "SELECT length(lo_get(body)) FROM before ORDER BY id"), "1500000\n11\n\n0")
		u.restore(p.server, "table=public.docs").OK("public.drafts")
		equal(t, p.sql("postgres", bodies), saved)
		p.sql("postgres", "DROP TABLE docs CASCADE; SELECT lo_unlink(2)")
		u.restore(p.server, "table=public.docs").OK()
		equal(t, p.sql("postgres", bodies+"; SELECT encode(lo_get(7), 'escape')"), saved+"\nOTHER")
	})
}

func TestPostgresCopyOfATableIsNotPublished(t *testing.T) {
	eachPostgres(t, func(t *testing.T, f flavor, u user) {
		p, subscriber := startPostgresOf(t, f, "wal_level=logical"), startPostgresOf(t, f)
		p.sql("postgres", "CREATE ROLE feeder LOGIN SUPERUSER PASSWORD 'fed'; CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE PUBLICATION p FOR ALL TABLES")
		subscriber.sql("postgres", "CREATE TABLE t (n int PRIMARY KEY); CREATE SUBSCRIPTION s CONNECTION 'host=127.0.0.1 port="+p.port+" user=feeder password=fed dbname=postgres' PUBLICATION p")
		testkit.Eventually(t, "the subscriber follows", func() bool { return subscriber.sql("postgres", "SELECT srsubstate FROM pg_subscription_rel") == "r" })
		u.backup(p.server).OK()
		u.restore(p.server, "table=public.t", "as=before").OK(`publication "p"`)
		equal(t, p.sql("postgres", "INSERT INTO t VALUES (2); SELECT n, relpersistence FROM before, pg_class WHERE relname = 'before'"), "1|p")
		testkit.Eventually(t, "the next row arrives", func() bool { return subscriber.sql("postgres", "SELECT count(*) FROM t") == "2" })
	})
}

func TestPostgresRestoresOneTable(t *testing.T) {
	eachPostgres(t, func(t *testing.T, f flavor, u user) {
		p := startPostgresOf(t, f)
		p.fill(1)
		for _, database := range postgresFilled {
			p.sql("postgres", "ALTER DATABASE "+map[string]string{"shop": "shop", oddName: `:"odd"`}[database]+" RESET ALL")
		}
		p.sql(oddName, `CREATE TABLE "café" AS SELECT 'é' "thé"`)
		saved := p.fingerprint()
		u.backup(p.server).OK()
		restore := func(options ...string) testkit.Result {
			return u.restore(p.server, append(options, "database=shop")...)
		}
		session := p.client("shop")
		input, err := session.StdinPipe()
		testkit.Must(t, err)
		testkit.Must(t, session.Start())

		u.refuses(errs.Ambiguous, u.restore(p.server, "table=public.parents"), "--option database=")
		u.refuses(errs.NoMatch, restore("table=public.parent"), "public.parents")

		t.Log("in place, with consent, with no trigger fired and no other table touched")
		p.sql("shop", "DELETE FROM children; UPDATE parents SET label = 'changed' WHERE id = 1; DELETE FROM events WHERE at IN (1, 15); DELETE FROM noise")
		equal(t, u.outcome(u.restoreUnasked(p.server, "database=shop", "table=public.children")), errs.NotEmpty)
		restore("table=public.children").Exits(1, "adult", "as=NAME") // a constraint that is NOT VALID holds for these rows now
		p.sql("shop", "ALTER TABLE children DROP CONSTRAINT adult")
		for _, table := range []string{"public.children", "public.parents", "events"} {
			restore("table=" + table).OK()
		}
		p.sql("shop", "ALTER TABLE children ADD CONSTRAINT adult CHECK (age > 17 OR id > 2) NOT VALID")
		equal(t, p.sql("shop", "SELECT count(*) FROM noise"), "0")
		restore("table=public.noise").OK()
		equal(t, p.fingerprint(), saved)

		t.Log("a table that was dropped comes back with all that was its own")
		p.sql("shop", "DROP TABLE children, events")
		p.sql(oddName, `DROP TABLE "café"`)
		for _, table := range []string{"public.children", "public.events"} {
			equal(t, u.outcome(u.restoreUnasked(p.server, "database=shop", "table="+table)), "")
		}
		u.restore(p.server, "table=public.café").OK()
		equal(t, p.fingerprint(), saved)

		t.Log("nothing changes if a key would break, or the columns differ")
		p.sql("shop", "INSERT INTO parents (label) VALUES ('new'); INSERT INTO children (parent) VALUES (4); ALTER TABLE events ADD more int")
		changed := p.fingerprint()
		restore("table=public.parents").Exits(1, `"belongs"`, "as=NAME")
		restore("table=public.events").Exits(1, "more integer", "as=NAME")
		equal(t, p.fingerprint(), changed)

		t.Log("beside the live one")
		equal(t, u.outcome(u.restoreUnasked(p.server, "database=shop", "table=public.parents", "as=before")), "")
		equal(t, p.sql("shop", "SELECT sum(twice) FROM before; SELECT sum(twice) FROM parents"), "12\n20")
		equal(t, u.outcome(u.restoreUnasked(p.server, "database=shop", "table=public.events", "as=before")), errs.NotEmpty)
		restore("table=public.events", "as=before").OK()
		equal(t, p.sql("shop", "SELECT count(*) FROM before"), "20")
		u.refuses(errs.Invalid, restore("table=public.events", "as=events"), "option as")
		u.restore(p.server, "table=public.café", "as=crème").OK()
		equal(t, p.sql(oddName, `SELECT "thé" FROM "crème"`), "é")

		t.Log("a sequence never goes back, and goes forward past the rows")
		p.sql("shop", "DELETE FROM children WHERE parent = 4")
		restore("table=public.parents").OK()
		equal(t, p.sql("shop", "SELECT nextval('parents_id_seq'); ALTER SEQUENCE parents_id_seq RESTART"), "5")
		restore("table=public.parents").OK()
		equal(t, p.sql("shop", "SELECT nextval('parents_id_seq')"), "4")

		_, err = io.WriteString(input, "SELECT 1;\n")
		testkit.Must(t, err)
		testkit.Must(t, input.Close())
		testkit.Must(t, session.Wait()) // no session was ended
	})
}

func TestPostgresTableWithADotInItsName(t *testing.T) {
	u, p := postgresUser(t), startPostgres(t)
	p.sql("postgres", `CREATE TABLE "a.b" AS SELECT 1 n; CREATE SCHEMA "public.a"; CREATE TABLE "public.a".b AS SELECT 2 n`)
	u.backup(p.server).OK()
	p.sql("postgres", `DELETE FROM "a.b"; DELETE FROM "public.a".b`)
	u.refuses(errs.Ambiguous, u.restore(p.server, "table=public.a.b"), `table="public"."a.b"`)
	u.restore(p.server, `table="public.a"."b"`).OK()
	equal(t, p.sql("postgres", `TABLE "a.b"; TABLE "public.a".b`), "2")
}
