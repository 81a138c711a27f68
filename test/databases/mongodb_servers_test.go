//go:build e2e

package databases_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

func TestMongoRefusesAShardedCluster(t *testing.T) {
	u := mongoSet.user(t)
	config, shard := startMongoSet(t, mongoSet, "--configsvr"), launchMongo(t, mongoSet, "--shardsvr", "--replSet", "shard", "--keyFile", "key")
	shard.initiate("shard")
	router := &mongoServer{server: newServer(t), flavor: mongoSet}
	router.serve(router.command(mongoSet.program(t, "mongos"), "--configdb", "set/"+config.address(), "--keyFile", filepath.Join(config.dir, "key"),
		"--bind_ip", "127.0.0.1", "--port", router.port, "--nounixsocket"), syscall.SIGKILL, router.listens)
	router.logIn()
	router.do("admin", mongoDoc("addShard", "shard/"+shard.address()))
	for part, m := range map[string]*mongoServer{"router": router, "config server": config, "shard ": shard} {
		u.failsAs(errs.Invalid, u.backup(m.server), part)
	}

	t.Log("a shard is also recognized by a user who may not read its identity")
	shard.addUser("admin", "app", `[{"role": "read", "db": "shop"}]`)
	u.failsAs(errs.Invalid, u.with("MONGO_PASSWORD="+password).backup(shard.server, "user=app", "database=shop"), "a shard ")
}

func TestMongoReplicaSetIsNoShardForAnyUser(t *testing.T) {
	u, m := mongoSet.user(t), startMongoSet(t, mongoSet)
	m.addDatabases(1)
	m.addUser("admin", "app", `[{"role": "read", "db": "small0"}]`)
	u.good(u.with("MONGO_PASSWORD="+password).backup(m.server, "user=app", "database=small0"))
	equal(t, u.good(u.backup(m.server)).Warnings, nil)

	t.Log("a failure to read the identity is no answer")
	m.do("admin", `{"configureFailPoint": "failCommand", "mode": "alwaysOn",
		"data": {"failCommands": ["find"], "namespace": "admin.system.version", "errorCode": 8}}`)
	u.backup(m.server).Exits(1, "whether the server is a shard")
}

func TestMongoSecondary(t *testing.T) {
	u, primary := mongoSet.user(t), startMongoSet(t, mongoSet)
	secondary := launchMongoMember(t, mongoSet)
	primary.fill(6)
	primary.do("admin", fmt.Sprintf(`{"replSetReconfig": {"_id": "set", "version": 2, "members": [{"_id": 0, "host": %q}, {"_id": 1, "host": %q, "priority": 0, "votes": 0}]}}`,
		primary.address(), secondary.address()))
	secondary.await("secondary")
	secondary.logIn()
	replicate := func(int) {
		primary.do("shop", `{"insert": "items", "documents": [{"n": -1}], "writeConcern": {"w": 2}}`)
	}
	result, _ := hookMongodump(u, secondary).backup(nil, replicate)
	wantWarning(t, u.good(result).Warnings, "127.0.0.1")
	saved := primary.fingerprint()
	primary.spoil()

	u.refuses(errs.CommandFailed, u.restore(secondary.server), "--option host=")
	u.restore(primary.server).OK()
	equal(t, primary.fingerprint(), saved)
	t.Log("the restore reaches the secondary")
	primary.do("shop", `{"drop": "nothing", "writeConcern": {"w": 2}}`)
	equal(t, secondary.names("shop"), primary.names("shop"))
	equal(t, secondary.show("shop", "items"), primary.show("shop", "items"))
}

func TestMongoOverTLS(t *testing.T) {
	u, files := mongoAlone.user(t), newServer(t).dir
	certificate, key, both := filepath.Join(files, "ca.pem"), filepath.Join(files, "key.pem"), filepath.Join(files, "both.pem")
	output(t, exec.Command(mongoAlone.program(t, "openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate))
	testkit.Must(t, os.WriteFile(both, []byte(testkit.Read(certificate)+testkit.Read(key)), 0o644))
	m := startMongo(t, mongoAlone, "--tlsMode", "preferTLS", "--tlsCertificateKeyFile", both, "--tlsCAFile", certificate)
	m.addDatabases(1)
	saved := m.fingerprint()
	// Connections that are open stay so.
	m.do("admin", `{"setParameter": 1, "tlsMode": "requireTLS"}`)

	u.failsAs(errs.Invalid, u.backup(m.server, "certFile="+both), "--option tls=verify")
	u.failsAs(errs.Invalid, u.backup(m.server, "tls=require", "certFile="+certificate), "certFile")
	u.failsAs(errs.Invalid, u.backup(m.server, "tls=verify", "caFile="+key), "caFile")
	u.backup(m.server, "tls=verify", "certFile="+both).Exits(1, "unknown authority")
	u.good(u.backup(m.server, "tls=require", "certFile="+both))
	u.good(u.backup(m.server, "tls=verify", "caFile="+certificate, "certFile="+both))
	m.do("small0", `{"dropDatabase": 1}`)
	u.restore(m.server).OK()
	equal(t, m.fingerprint(), saved)
}

func TestMongoLogin(t *testing.T) {
	u, m := mongoAlone.user(t), startMongo(t, mongoAlone)
	m.addDatabases(1)
	u.failsAs(errs.CommandFailed, u.with("MONGO_PASSWORD=wrong").backup(m.server), "root", "Authentication failed")
	m.addUser("admin", "other", `["backup"]`)
	u.failsAs(errs.Invalid, u.backup(m.server, "user=other"), "other", "--env MONGO_PASSWORD")
	u.good(u.with("MONGO_PASSWORD="+password).backup(m.server, "user=other"))
	u.failsAs(errs.CommandFailed, u.Belay("backup", "--blueprint", "mongodb", "--repository", repo, "--option", "port="+m.port), "requires authentication")

	t.Log("a server that asks for no password")
	open := launchMongo(t, mongoAlone)
	open.addDatabases(1)
	u.good(u.Belay("backup", "--blueprint", "mongodb", "--repository", repo, "--env", "MONGO_PORT="+open.port))
	u.Belay("backups", "--repository", repo).OK(open.address())
}
