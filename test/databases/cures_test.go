//go:build e2e

package databases_test

import (
	"bytes"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

// wrap puts a script first on the user's PATH under a program's name, and returns the function that removes it. It has to precede the first command.
func (u user) wrap(name, script string) (remove func()) {
	u.T.Helper()
	path := u.Path("wrapped/" + name)
	u.Write("wrapped/"+name, "#!/bin/sh\n"+script+"\n")
	testkit.Must(u.T, os.Chmod(path, 0o755))
	u.Env[0] = "PATH=" + u.Path("wrapped") + ":" + strings.TrimPrefix(u.Env[0], "PATH=")
	return func() { testkit.Must(u.T, os.Remove(path)) }
}

func TestMySQLCuresForProgramsThatDoNotFit(t *testing.T) {
	testkit.Slow(t)
	u, m := mysqlMariaDB.user(t), startMariaDB(t)
	unwrap := u.wrap("mariadb-dump", `first=$1; shift; exec '`+mysqlMariaDB.program(t, "mariadb-dump")+`' "$first" --ignore-table=shop.newer "$@"`)
	m.sql("CREATE DATABASE shop; CREATE TABLE shop.older SELECT 1 n; CREATE TABLE shop.newer SELECT 2 n")
	u.failsAs(errs.Incomplete, u.backup(m.server), "--option exclude=shop.newer")
	u.good(u.backup(m.server, "exclude=shop.newer"))
	unwrap()
	u.good(u.backup(m.server))

	other := mysqlStart(t, mysqlNine)
	u.failsAs(errs.ToolUnusable, u.backup(other.server), "mysqldump", "--option image=IMAGE")
	u.with("PATH=" + strings.TrimSuffix(mysqlNine.program(t, "mysqldump"), "/mysqldump") + ":" + strings.TrimPrefix(u.Env[0], "PATH=")).backup(other.server).OK()
}

func TestMySQLCuresForACleanUpThatFails(t *testing.T) {
	testkit.Slow(t)
	u, m := mysqlNine.user(t), mysqlStart(t, mysqlNine)
	relay := startRelay(t, m.server)
	m.sql(`CREATE DATABASE shop; CREATE TABLE shop.t SELECT 1 n; SET GLOBAL log_bin_trust_function_creators = 1;
		CREATE FUNCTION shop.seven() RETURNS INT RETURN 7; SET GLOBAL log_bin_trust_function_creators = 0; ALTER DATABASE shop READ ONLY = 1`)
	const state = `SHOW DATABASES; SELECT @@log_bin_trust_function_creators, shop.seven();
		SELECT options FROM information_schema.schemata_extensions WHERE schema_name = 'shop'`
	saved := m.sql(state)
	u.good(u.backup(relay.server, "tls=disable"))

	// After the swap, each connection that would clean up is cut.
	swapped, cleanUp := false, regexp.MustCompile("DROP DATABASE|` READ ONLY = 1|log_bin_trust_function_creators = 0")
	relay.mu.Lock()
	relay.inspect = func(request []byte) error {
		swapped = swapped || bytes.Contains(request, []byte("RENAME TABLE"))
		if swapped && cleanUp.Match(request) {
			return net.ErrClosed
		}
		return nil
	}
	relay.mu.Unlock()
	u.restore(relay.server).OK()
	warnings := strings.Join(u.newestWarnings(), "\n")
	cures := regexp.MustCompile(`ALTER DATABASE .* = 1|SET GLOBAL \w+ = 0|DROP DATABASE \w+`).FindAllString(warnings, -1)
	for _, name := range regexp.MustCompile(`belay_(new|old)_\w+`).FindAllString(warnings, -1) {
		cures = append(cures, "DROP DATABASE IF EXISTS "+name)
	}
	equal(t, len(cures), 5)
	m.sql(strings.Join(cures, ";"))
	equal(t, m.sql(state), saved)
}

func TestRedisCureForAnEvictionDuringTheLoad(t *testing.T) {
	testkit.Slow(t)
	u, r := redisOwn.user(t), startRedisOf(t, redisOwn, "--maxmemory-policy", "volatile-random")
	relay, client := startRelay(t, r.server), r.session(0)
	r.do("SET", "fading", "x", "EX", "99999")
	r.do("-n", "1", "SET", "loaded-last", "x")
	u.backup(relay.server).OK()
	relay.upon("loaded-last", func() error {
		client.do("CONFIG", "SET", "maxmemory", "1")
		client.do("CONFIG", "SET", "maxmemory", "100mb")
		return nil
	})
	u.refuses(errs.CommandFailed, u.restore(relay.server), "evicted", "maxmemory")
	u.redisRestores(relay.server)
	equal(t, r.do("GET", "fading"), "x")
}

func TestRedisCureForATemporaryServerThatIsKilled(t *testing.T) {
	testkit.Slow(t)
	u, r := redis8.user(t), startRedisOf(t, redis8, redisInPlace...)
	u.wrap("redis-server", `echo $$ >'`+u.Path("pid")+`'; exec '`+r.program()+`' "$@"`)
	r.fill(3) // with a type that takes a temporary server
	saved, relay := r.fingerprint(), startRelay(t, r.server)
	u.backup(relay.server).OK()
	r.spoil()
	relay.upon("ASYNC", func() error {
		pid, err := strconv.Atoi(strings.TrimSpace(testkit.Read(u.Path("pid"))))
		if err != nil {
			return err
		}
		return syscall.Kill(pid, syscall.SIGKILL)
	})
	u.failsAs(errs.CommandFailed, u.restore(relay.server), "memory", "belay retry")
	equal(t, u.outcome(u.retry(u.newestRun().Name)), "")
	equal(t, r.fingerprint(), saved)
}

func TestMongoLoadThatLosesADocumentChangesNothing(t *testing.T) {
	u, m := mongoAlone.user(t), startMongo(t, mongoAlone)
	m.do("shop", `{"insert": "orders", "documents": [{"_id": "first-order"}, {"_id": "other-order"}]}`)
	relay := startRelay(t, m.server)
	u.backup(relay.server).OK()
	m.do("shop", `{"insert": "orders", "documents": [{"_id": "newer-order"}]}`)
	live := m.fingerprint()
	// The server is sent one document twice, and refuses the second.
	relay.mu.Lock()
	relay.inspect = func(request []byte) error {
		copy(request, bytes.ReplaceAll(request, []byte("other-order"), []byte("first-order")))
		return nil
	}
	relay.mu.Unlock()
	u.refuses(errs.CommandFailed, u.restore(relay.server), `"orders"`, " 1 ", " 2")
	equal(t, m.fingerprint(), live)
}
