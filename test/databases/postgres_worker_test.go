//go:build e2e

package databases_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

func TestPostgresDumpLargerThanScratchSpace(t *testing.T) {
	u := postgresUser(t)
	testkit.Must(t, os.Mkdir(u.Path("small"), 0o755))
	mount := "mount -t tmpfs -o size=12m tmpfs " + u.Path("small")
	if out, err := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", mount).CombinedOutput(); err != nil && os.Getenv("CI") == "" {
		t.Skipf("this machine does not let a user mount a small file system: %v: %s", err, out)
	}
	u.Start("unshare", "--map-root-user", "--mount", "sh", "-c", mount+` && exec "$0/belay" --local serve`, u.Bin).AwaitError("Serving")
	u = u.with("TMPDIR=" + u.Path("small"))
	p := startPostgres(t)
	p.sql("postgres", "CREATE DATABASE plain; CREATE DATABASE stepwise")
	for _, database := range []string{"plain", "stepwise"} {
		p.sql(database, `CREATE TABLE a AS SELECT n, repeat('x', 1000) FROM generate_series(1, 18000) n; ALTER TABLE a ADD PRIMARY KEY (n);
			CREATE TABLE b (n int REFERENCES a); INSERT INTO b VALUES (1); CREATE INDEX ON b (n); CREATE MATERIALIZED VIEW m AS TABLE b;
			CREATE TABLE z AS TABLE b; GRANT SELECT ON b TO PUBLIC; SELECT lo_from_bytea(4001, 'x')`)
	}
	p.sql("stepwise", "CREATE FUNCTION known(int) RETURNS bool LANGUAGE sql AS 'SELECT $1 IN (TABLE z)'; ALTER TABLE b ADD CHECK (known(n))")
	saved := p.fingerprint()
	u.good(u.backup(p.server))
	p.sql("plain", "DELETE FROM b")
	p.sql("stepwise", "DELETE FROM b")
	u.run(p.server, []string{"restore", "latest", "--overwrite", "--name", "streamed"}, nil).OK()
	// Each dump is larger than the scratch space, and this error has the second one loaded again in steps.
	u.Belay("logs", "streamed").OK(`relation "z" does not exist`)
	equal(t, p.fingerprint(), saved)

	p.sql("plain", "DROP TABLE z")
	u.restore(p.server, "database=plain", "table=public.z").OK()
	equal(t, p.fingerprint(), saved)
}

func TestPostgresLargeDumpLoadsWithSeveralJobs(t *testing.T) {
	eachPostgres(t, func(t *testing.T, f flavor, u user) {
		p := startPostgresOf(t, f)
		p.fill(3)
		for _, database := range postgresFilled {
			p.sql(database, "CREATE TABLE public.large AS SELECT n, repeat('x', 1000) FROM generate_series(1, 18000) n")
		}
		saved := p.fingerprint()
		u.good(u.backup(p.server))
		p.spoil()
		u.restore(p.server).OK()
		equal(t, p.fingerprint(), saved)
	})
}

func TestPostgresKilledBackupLeavesNoDump(t *testing.T) {
	u := postgresUser(t)
	scratch := newServer(t).dir
	u = u.with("TMPDIR=" + scratch)
	p := startPostgres(t)
	p.addDatabases(3)
	relay := startRelay(t, p.server)
	u.backup(relay.server).OK()
	var waiting []string
	relay.reset(relay.reset(0, nil)-4, func() {
		waiting, _ = filepath.Glob(filepath.Join(scratch, "*", "*", "databases", "*.dump"))
		u.killWorkers()
	})
	u.backup(relay.server).Exits(1)
	if relay.reset(0, nil); len(waiting) == 0 {
		t.Fatal("no dump was in the scratch folder when the worker was killed")
	}
	testkit.Eventually(t, "the dumps are gone", func() bool { return !testkit.Exists(waiting[0]) })
}

func TestPostgresOverTLS(t *testing.T) {
	u := postgresUser(t)
	p := startPostgres(t)
	u.failsAs(errs.CommandFailed, u.backup(p.server, "tls=require"), "TLS")

	// Go's test certificate is its own CA, and names 127.0.0.1.
	web := httptest.NewTLSServer(nil)
	web.Close()
	key, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	testkit.Must(t, err)
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}))
	u.Write("ca.pem", certificate)
	for name, text := range map[string]string{
		"server.crt": certificate, "server.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		"pg_hba.conf": "hostssl all all 127.0.0.1/32 scram-sha-256\n",
	} {
		output(t, p.command("sh", "-c", `umask 077 && printf %s "$1" >"data/$0"`, name, text))
	}
	p.sql("postgres", "CREATE TABLE t AS SELECT 1 n")
	p.stop()
	p.start("ssl=on")
	u.failsAs(errs.CommandFailed, u.backup(p.server, "tls=disable"), "no pg_hba.conf entry")
	u.backup(p.server, "tls=verify").Exits(1, "certificate")
	u.backup(p.server).OK()
	u.backup(p.server, "tls=verify", "caFile="+u.Path("ca.pem")).OK()
	p.sql("postgres", "DELETE FROM t")
	u.restore(p.server).OK()
	equal(t, p.sql("postgres", "TABLE t"), "1")
}
