//go:build e2e

package databases_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

func (u user) redisNewest() string {
	u.T.Helper()
	listed := u.catalogue()
	return listed[len(listed)-1].ID
}

func TestRedisFieldsThatExpire(t *testing.T) {
	t.Parallel()
	for _, f := range []flavor{redis8, redisValkey} {
		t.Run(f.name, func(t *testing.T) {
			u, r := f.user(t), startRedisOf(t, f, "--enable-debug-command", "yes")
			// What has expired stays in the snapshot, as if it expired after the backup.
			r.do("DEBUG", "SET-ACTIVE-EXPIRE", "0")
			for _, key := range []string{"later", "partly", "wholly"} {
				r.do("HSET", key, "a", "1", "b", strings.Repeat("x", 20*len(key)))
			}
			r.do("HSET", "small", "a", "1")
			r.do("HEXPIREAT", "later", "4000000000", "FIELDS", "1", "a")
			r.do("HPEXPIRE", "partly", "50", "FIELDS", "1", "a")
			r.do("HPEXPIRE", "wholly", "50", "FIELDS", "2", "a", "b")
			r.do("HPEXPIRE", "small", "50", "FIELDS", "1", "a")
			r.do("SET", "session", "x", "PX", "50")
			u.good(u.backup(r.server))
			for _, settings := range [][]string{nil, redisInPlace} {
				other := startRedisOf(t, f, settings...)
				u.redisRestores(other.server)
				equal(t, other.calls("restore"), map[bool]int{true: 5, false: 10}[settings == nil]) // a rehearsal sends each key too
				testkit.Eventually(t, "what has expired is gone", func() bool { return other.do("DBSIZE") == "2" && other.do("HKEYS", "partly") == "b" })
				equal(t, other.do("HEXPIRETIME", "later", "FIELDS", "2", "a", "b"), "4000000000\n-1")
			}
			u.passes(u.drill())
		})
	}
}

func TestRedisExcludedDatabaseIsKeptAndStockToolsLoadTheRest(t *testing.T) {
	testkit.Slow(t)
	eachRedis(t, func(t *testing.T, f flavor, u user) {
		r := startRedisOf(t, f)
		r.fill(1)
		saved := r.fingerprint()
		u.failsAs(errs.Invalid, u.backup(r.server, "exclude=cache"), "exclude", `"cache"`)
		u.good(u.backup(r.server, "exclude=3,9"))
		r.spoil()
		saved["db3"] = r.fingerprint()["db3"]
		u.restore(r.server, "exclude=").OK()
		equal(t, r.fingerprint(), saved)

		u.Belay("restore", "latest", "-r", repo, "--to", u.Path("plain")).OK()
		stock := redisSubject{redis{server: newServer(t), host: r.host, flavor: f}}
		testkit.Must(t, os.WriteFile(filepath.Join(stock.dir, "dump.rdb"), []byte(u.Read("plain/dump.rdb")), 0o644))
		stock.start()
		delete(saved, "db3")
		equal(t, stock.fingerprint(), saved)
	})
}

func TestRedisSnapshotThatBreaksOffIsNoBackup(t *testing.T) {
	testkit.Slow(t)
	u := redisOwn.user(t)
	r := startRedisOf(t, redisOwn, "--rdb-key-save-delay", "100000")
	r.do("EVAL", `for i = 1, 5000 do redis.call("SET", i, string.rep(redis.sha1hex(i), 10)) end`, "0")
	name := newName()
	u.run(r.server, []string{"backup", "--blueprint", "redis", "--name", name, "--detach"}, nil).OK()
	testkit.Eventually(t, "the snapshot is under way", func() bool {
		sent, _ := strconv.Atoi(r.info("total_net_repl_output_bytes"))
		return sent > 0 || r.info("rdb_bgsave_in_progress") == "1"
	})
	r.do("CLIENT", "KILL", "TYPE", "replica")
	equal(t, u.outcome(name), errs.CommandFailed)
	u.Belay("wait", name).Exits(1, "repl-timeout")
	equal(t, len(u.catalogue()), 0)
}

func TestRedisBackupRightsAndReplicas(t *testing.T) {
	testkit.Slow(t)
	u := redisOwn.user(t)
	r := startRedisOf(t, redisOwn)
	r.addDatabases(1)
	r.do("ACL", "SETUSER", "saver", "on", ">"+password, "+info")
	u.failsAs(errs.CommandFailed, u.backup(r.server, "user=saver"), "NOPERM", "SYNC", "REPLCONF")
	r.do("ACL", "SETUSER", "saver", "+sync", "+replconf")
	u.good(u.backup(r.server, "user=saver"))
	u.failsAs(errs.CommandFailed, u.drill("--query", "GET number"), `"0"`)

	replica := startRedisOf(t, redisOwn, "--replicaof", r.host, r.port)
	u.failsAs(errs.CommandFailed, u.backup(replica.server), "NOMASTERLINK")
	replica.do("CONFIG", "SET", "masterauth", password)
	testkit.Eventually(t, "the replica follows", func() bool { return replica.info("master_link_status") == "up" })
	wantWarning(t, u.good(u.backup(replica.server)).Warnings, replica.host)
}

// redisCertificate is its own CA, and good for a server and a client.
func redisCertificate(t *testing.T, name string) (certificate, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testkit.Must(t, err)
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = name
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	testkit.Must(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	testkit.Must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

func TestRedisWithClientCertificate(t *testing.T) {
	testkit.Slow(t)
	u := redisOwn.user(t)
	certificate, key := redisCertificate(t, "cache.shop.svc")
	secure := newServer(t)
	certificateFile, keyFile := filepath.Join(secure.dir, "tls.crt"), filepath.Join(secure.dir, "tls.key")
	testkit.Must(t, os.WriteFile(certificateFile, []byte(certificate), 0o644))
	testkit.Must(t, os.WriteFile(keyFile, []byte(key), 0o644))
	r := startRedisOf(t, redisOwn, "--tls-port", secure.port, "--tls-cert-file", certificateFile, "--tls-key-file", keyFile, "--tls-ca-cert-file", certificateFile)
	r.fill(1)
	saved := r.fingerprint()
	u.Write("secret.yaml", fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: client}, stringData: {ca.crt: %q, tls.crt: %[1]q, tls.key: %q}}
---
{apiVersion: v1, kind: Secret, metadata: {name: pair}, stringData: {tls.crt: %[1]q, tls.key: %[2]q, password: %q}}`, certificate, key, password))
	u.Belay("apply", "-f", "secret.yaml").OK()

	u.failsAs(errs.Invalid, u.backup(secure, "tlsSecret=client"), "--option tls=verify")
	u.failsAs(errs.Invalid, u.backup(secure, "tls=verify", "caFile="+keyFile), "caFile")
	u.failsAs(errs.Invalid, u.backup(secure, "tls=verify", "caFile="+keyFile+".gone"), "--option tlsSecret=NAME")
	u.failsAs(errs.CommandFailed, u.backup(secure, "tls=require"), "--option tlsSecret=NAME")
	u.failsAs(errs.CommandFailed, u.backup(secure, "tls=verify", "tlsSecret=client"), "--option tlsName=NAME")
	u.backup(secure, "tls=verify", "tlsSecret=pair", "tlsName=cache.shop.svc").Exits(1, "unknown authority")
	u.good(u.backup(secure, "tls=verify", "tlsSecret=pair", "tlsName=cache.shop.svc", "caFile="+certificateFile))
	u.good(u.with("REDISCLI_AUTH=").backup(secure, "tls=require", "tlsSecret=pair", "secret=pair"))
	u.good(u.backup(secure, "tls=verify", "tlsSecret=client", "tlsName=cache.shop.svc"))
	r.spoil()
	u.restore(secure).OK()
	equal(t, r.fingerprint(), saved)
	u.passes(u.drill())
	if shown := u.Belay("get", "actionsets", "-o", "json").OK().Out; strings.Contains(shown, strings.Split(key, "\n")[1]) {
		t.Fatal("status shows the private key")
	}
}

func TestRedisDrillHasTheSettingsOfTheSource(t *testing.T) {
	testkit.Slow(t)
	u := redisOwn.user(t)
	r := startRedisOf(t, redisOwn, "--databases", "5000", "--hash-max-listpack-entries", "777")
	r.do("-n", "4999", "SET", "two words", "x")
	u.backup(r.server).OK()
	u.passes(u.drill("--query", `EXISTS "two\x20words"`))
	u.drill("--query", "CONFIG GET hash-max-listpack-entries").OK("777")
	u.failsAs(errs.CommandFailed, u.drill("--query", "NONSENSE"), "unknown command 'NONSENSE'")
	u.failsAs(errs.CommandFailed, u.drill("--option", "serverArgs=--databases 2"), "4999", "DB index is out of range")
}
