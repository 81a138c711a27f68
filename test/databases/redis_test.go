//go:build e2e

package databases_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

type redis struct {
	*server
	host string
	// flavor is empty for the machine's own server.
	flavor flavor
}

func (r redis) start(settings ...string) redis {
	r.t.Helper()
	r.serve(r.command(r.program(), append([]string{
		"--bind", r.host, "--port", r.port, "--requirepass", password, "--save", "", "--repl-diskless-sync-delay", "0",
	}, settings...)...), syscall.SIGTERM, func() bool {
		reply, _ := r.client("PING").Output()
		return string(reply) == "PONG\n"
	})
	return r
}

func (r redis) program() string {
	r.t.Helper()
	if r.flavor.tools == "" {
		return program(r.t, "redis-server", "redis-server")
	}
	return r.flavor.program(r.t, "redis-server") // Valkey has that name too
}

func startRedis(t *testing.T, settings ...string) redis {
	t.Helper()
	return redis{server: newServer(t), host: "127.0.0.1"}.start(settings...)
}

// beside starts a server at another address with the same port, as another pod would have.
func (r redis) beside(host string, settings ...string) redis {
	r.t.Helper()
	other := redis{newServer(r.t), host, r.flavor}
	other.port = r.port
	return other.start(settings...)
}

func (r redis) client(args ...string) *exec.Cmd {
	cmd := r.command(program(r.t, "redis-cli", "redis-server"), append([]string{"-e", "-h", r.host, "-p", r.port}, args...)...)
	cmd.Env = append(cmd.Env, "REDISCLI_AUTH="+password)
	return cmd
}

func (r redis) do(args ...string) string {
	r.t.Helper()
	return output(r.t, r.client(args...))
}

func (r redis) fill(database string) {
	r.t.Helper()
	r.do("-n", database, "EVAL", `
		for i = 1, 12000 do redis.call("SET", "key:" .. i, ARGV[1] .. i) end
		redis.call("SET", "bin\0\r\n\255 'ary", "\0\r\n\255")
		redis.call("SET", "", "no name")
		redis.call("SET", "session", "x", "EX", 86400)
		redis.call("HSET", "hash", "a", 1)
		redis.call("SADD", "set", "a", "b")
		redis.call("ZADD", "sorted", 1.5, "a")
		redis.call("RPUSH", "list", "b", "a")
		redis.call("XADD", "stream", "*", "a", 1)`, "0", database)
}

// checksum covers every key's name, value and expiry.
func (r redis) checksum(database string) string {
	r.t.Helper()
	return r.do("-n", database, "EVAL", `
		local keys, sum = redis.call("KEYS", "*"), ""
		table.sort(keys)
		for _, key in ipairs(keys) do
			local value = key == "set" and table.concat(redis.call("SORT", key, "ALPHA")) or redis.call("DUMP", key)
			sum = redis.sha1hex(sum .. key .. value .. redis.call("PEXPIRETIME", key))
		end
		return #keys .. " " .. sum`, "0")
}

func TestRedis(t *testing.T) {
	u := newUser(t, "redis", "REDISCLI_AUTH")
	r := startRedis(t)
	r.fill("0")
	r.fill("3")
	r.do("FUNCTION", "LOAD", "#!lua name=shop\nredis.register_function('answer', function() return 42 end)")
	zero, three := r.checksum("0"), r.checksum("3")

	u.failsAs(errs.CommandFailed, u.with("REDISCLI_AUTH=wrong-"+canary).backup(r.server), "WRONGPASS")
	stop := keepBusy(t, func() *exec.Cmd { return r.client("-n", "1", "-i", "0.002") }, strings.Repeat("MULTI\nINCR counter\nRPUSH orders x\nEXEC\n", 50))
	before := r.do("-n", "1", "LLEN", "orders")
	u.good(u.with("REDISCLI_AUTH=", "REDIS_PASSWORD="+password).backup(r.server))
	stop()
	after := r.do("-n", "1", "LLEN", "orders")

	t.Log("a fresh server that is set up as Bitnami's gets everything, and keeps it over a restart")
	bitnami := []string{"--appendonly", "yes", "--rename-command", "FLUSHDB", "", "--rename-command", "FLUSHALL", ""}
	fresh := startRedis(t, bitnami...)
	fresh.do("SET", "newer", "x")
	fresh.fill("5")
	u.restore(fresh.server).OK()
	fresh.stop()
	fresh.start(bitnami...)
	equal(t, fresh.checksum("0"), zero)
	equal(t, fresh.checksum("3"), three)
	equal(t, fresh.do("-n", "5", "DBSIZE"), "0")
	equal(t, fresh.do("FCALL", "answer", "0"), "42")
	equal(t, fresh.do("-n", "1", "GET", "counter"), fresh.do("-n", "1", "LLEN", "orders"))
	wantMidway(t, before, fresh.do("-n", "1", "LLEN", "orders"), after)

	t.Log("a restore that is refused changes nothing")
	small := startRedis(t, "--databases", "2")
	small.do("SET", "kept", "x")
	u.refuses(errs.CommandFailed, u.restore(small.server), " 3 ", "DB index is out of range", `"databases"`)
	equal(t, small.do("KEYS", "*"), "kept")
	small.stop()
	u.restore(small.start("--databases", "4").server).OK()
	equal(t, small.checksum("3"), three)
	r.do("FLUSHALL")
	r.do("SET", "kept", "x")
	r.do("-n", "3", "SET", "newer", "x")
	u.refuses(errs.NoMatch, u.restore(r.server, "database=9"), " 9", "0 1 3")
	equal(t, r.do("-n", "3", "KEYS", "*"), "newer")

	t.Log("one database is replaced, with the password from a Secret, and the rest stays")
	quoted, _ := json.Marshal(password)
	u.Write("secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: cache}, stringData: {auth: "+string(quoted)+"}}")
	u.Belay("apply", "-f", "secret.yaml").OK()
	u.backup(r.server, "secret=cache").Exits(1, "--option secretKey=")
	u.with("REDISCLI_AUTH=outranked").restore(r.server, "database=3", "secret=cache", "secretKey=auth").OK()
	equal(t, r.checksum("3"), three)
	equal(t, r.do("KEYS", "*"), "kept")
	u.wantNoPassword()
}

func TestOnlyTheOnePrimaryIsUsed(t *testing.T) {
	u := newUser(t, "redis", "REDISCLI_AUTH")
	primary := startRedis(t)
	primary.do("SET", "kept", "x")
	replica := primary.beside("127.0.0.2", "--replicaof", primary.host, primary.port, "--masterauth", password, "--replica-read-only", "no")
	shard := primary.beside("127.0.0.3")
	pods := func(servers ...redis) user {
		var hosts []string
		for _, each := range servers {
			hosts = append(hosts, each.host)
		}
		return u.with("BELAY_HOSTS=" + strings.Join(hosts, " "))
	}

	u.failsAs(errs.Ambiguous, pods(replica, primary, shard).backup(primary.server), primary.host+" "+shard.host, "--option pod=")
	u.good(pods(replica, primary).backup(primary.server))
	primary.do("FLUSHALL")
	u.refuses(errs.CommandFailed, pods(replica).restore(primary.server), "--option pod=")
	pods(replica, primary).restore(primary.server).OK()
	equal(t, primary.do("GET", "kept"), "x")
	testkit.Eventually(t, "the replica has the key", func() bool { return replica.do("GET", "kept") == "x" })

	node := startRedis(t, "--cluster-enabled", "yes", "--cluster-port", newServer(t).port)
	u.failsAs(errs.CommandFailed, u.backup(node.server), "--option pod=", "--option host=")
	u.good(u.backup(node.server, "host="+node.host))
}
