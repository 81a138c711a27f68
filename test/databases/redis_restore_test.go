//go:build e2e

package databases_test

import (
	"crypto/rand"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

// redisInPlace makes a restore rehearse, and load in place.
var redisInPlace = []string{"--rename-command", "SWAPDB", ""}

// redisRestore restores with consent, and returns the reason of a failure, with the log and the message.
func (u user) redisRestore(s *server, options ...string) (errs.Reason, string) {
	u.T.Helper()
	name := newName()
	result := u.run(s, []string{"restore", "latest", "--overwrite", "--name", name}, options)
	return u.outcome(name), u.Belay("logs", name).OK().Out + result.Out + result.Err
}

// redisRestores requires success, and the texts in the log.
func (u user) redisRestores(s *server, texts ...string) {
	u.T.Helper()
	reason, log := u.redisRestore(s)
	equal(u.T, reason, "")
	redisWantTexts(u.T, log, texts)
}

// redisRefuses requires a failure that changes nothing. Any next run shows that it has not held the server.
func (u user) redisRefuses(r redisSubject, texts ...string) {
	u.T.Helper()
	before := r.fingerprint()
	reason, log := u.redisRestore(r.server)
	equal(u.T, reason, errs.CommandFailed)
	redisWantTexts(u.T, log, texts)
	equal(u.T, u.newestRun().Status.Actions[0].TargetWritten, false)
	equal(u.T, r.fingerprint(), before)
}

func redisWantTexts(t testing.TB, got string, texts []string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Fatalf("want %q in:\n%s", text, got)
		}
	}
}

func (r redis) setting(name string) string {
	r.t.Helper()
	return strings.TrimSpace(strings.TrimPrefix(r.do("CONFIG", "GET", name), name))
}

func (r redis) info(field string) string {
	r.t.Helper()
	return regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(field) + `:(\S*)|\z`).FindStringSubmatch(r.do("INFO", "everything"))[1]
}

// calls counts how often a command has succeeded.
func (r redis) calls(command string) (count int) {
	r.t.Helper()
	for field := range strings.SplitSeq(r.info("cmdstat_"+command), ",") {
		name, value, _ := strings.Cut(field, "=")
		number, _ := strconv.Atoi(value)
		count += map[string]int{"calls": number, "failed_calls": -number}[name]
	}
	return count
}

// wantRehearsed requires that the server was sent each of its keys twice, and has swapped no database.
func (r redisSubject) wantRehearsed() {
	r.t.Helper()
	databases, keys := r.fingerprint(), 0
	delete(databases, "functions")
	for _, lines := range databases {
		keys += strings.Count(lines, "\n")
	}
	if sent, swaps := r.calls("restore"), r.calls("swapdb"); sent < 2*keys || swaps > 0 {
		r.t.Fatalf("%d keys were sent %d times, with %d swaps", keys, sent, swaps)
	}
}

// pushRandom makes a list that does not compress.
func (r redisSubject) pushRandom(key string, items, size int) {
	s := r.session(0)
	defer s.Close()
	data := make([]byte, size)
	for range items {
		_, _ = rand.Read(data)
		s.do("RPUSH", key, data)
	}
}

func TestRedisKeyAboveTheLimitsOfACommand(t *testing.T) {
	eachRedis(t, func(t *testing.T, f flavor, u user) {
		limits := []string{"--proto-max-bulk-len", "1mb", "--client-query-buffer-limit", "1mb"}
		r := startRedisOf(t, f, limits...)
		r.pushRandom("log", 30, 100_000)
		r.addDatabases(2)
		saved := r.fingerprint()
		u.good(u.backup(r.server))
		r.spoil()
		u.redisRestores(r.server, "proto-max-bulk-len")
		equal(t, r.calls("swapdb"), 2)
		equal(t, r.fingerprint(), saved)
		equal(t, r.setting("proto-max-bulk-len")+" "+r.setting("client-query-buffer-limit"), "1048576 1048576")
		if testing.Short() {
			return
		}
		u.passes(u.drill())

		t.Log("a server whose limits cannot be raised, or even read, keeps its keys")
		r.spoil()
		r.do("ACL", "SETUSER", "default", "-config|set")
		u.redisRefuses(r, "NOPERM", "proto-max-bulk-len", "CONFIG SET")
		for _, route := range [][]string{nil, redisInPlace} {
			closed := startRedisOf(t, f, slices.Concat(limits, route, []string{"--rename-command", "CONFIG", ""})...)
			closed.spoil()
			u.redisRefuses(closed, "proto-max-bulk-len")
		}
		r.do("ACL", "SETUSER", "default", "+config|set")
		r.do("CONFIG", "SET", "proto-max-bulk-len", "8mb", "client-query-buffer-limit", "16mb")
		r.do("ACL", "SETUSER", "default", "-config|set")
		u.redisRestores(r.server)
		equal(t, r.fingerprint(), saved)
	})
}

func TestRedisIsExactByEachRoute(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	for _, f := range redisFlavors {
		for _, seed := range []uint64{2, 3} {
			t.Run(f.name+"/seed-"+strconv.FormatUint(seed, 10), func(t *testing.T) {
				// The first server sends its snapshot from disk and with no checksum, and each has a policy that the snapshot shows.
				u, r := f.user(t), startRedisOf(t, f, map[uint64][]string{
					2: {"--repl-diskless-sync", "no", "--rdbchecksum", "no", "--maxmemory-policy", "allkeys-lfu", "--list-compress-depth", "1"},
					3: {"--rdbcompression", "no", "--maxmemory-policy", "allkeys-lru"},
				}[seed]...)
				u.wrap("redis-server", "touch '"+u.Path("started")+"'; exec '"+r.program()+`' "$@"`)
				r.fill(seed)
				saved := r.fingerprint()
				u.good(u.backup(r.server))
				other := startRedisOf(t, f, append([]string{"--sanitize-dump-payload", "yes"}, redisInPlace...)...)
				other.spoil()
				other.do("-n", "9", "SET", "newer", "x")
				u.redisRestores(other.server)
				other.wantRehearsed()
				equal(t, testkit.Exists(u.Path("started")), f.name == redis8.name && seed == 3) // only that snapshot takes a temporary server
				equal(t, other.fingerprint(), saved)
				u.passes(u.drill())
			})
		}
	}
}

func TestRedisKeepsItsKeysIfMemoryIsShort(t *testing.T) {
	testkit.Slow(t)
	eachRedis(t, func(t *testing.T, f flavor, u user) {
		// These hashes take several times the memory where they are not packed.
		r := startRedisOf(t, f, "--hash-max-listpack-entries", "1000")
		r.do("EVAL", `for i = 1, 1500 do local all = {} for j = 1, 600 do all[2*j-1], all[2*j] = j, i end redis.call("HSET", i, unpack(all)) end`, "0")
		u.backup(r.server).OK()

		for _, policy := range []string{"noeviction", "allkeys-lru"} {
			small := startRedisOf(t, f, "--maxmemory", "3mb", "--maxmemory-policy", policy, "--hash-max-listpack-entries", "1000")
			small.spoil()
			u.redisRefuses(small, "maxmemory", "3145728")
			small.do("CONFIG", "SET", "maxmemory", "20mb", "hash-max-listpack-entries", "128")
			u.redisRefuses(small, "maxmemory", "20971520")
			small.do("CONFIG", "SET", "maxmemory", "200mb")
			u.redisRestores(small.server)
			equal(t, small.do("DBSIZE")+" "+small.info("evicted_keys"), "1500 0")
		}
	})
}

func TestRedisThatIsFullIsRestored(t *testing.T) {
	testkit.Slow(t)
	eachRedis(t, func(t *testing.T, f flavor, u user) {
		r := startRedisOf(t, f)
		r.do("EVAL", `for i = 1, 8000 do redis.call("SET", i, string.rep("x", 1000)) end`, "0")
		r.do("FUNCTION", "LOAD", "#!lua name=shop\nredis.register_function('answer', function() return 42 end)")
		saved := r.fingerprint()
		u.backup(r.server).OK()
		limit := r.info("used_memory")
		r.spoil()
		r.pushRandom("flood", 10, 100_000)
		r.do("CONFIG", "SET", "maxmemory", limit)
		u.redisRestores(r.server, "maxmemory", limit)
		r.wantRehearsed()
		equal(t, r.calls("config|set") > 2, true) // the test's own, and the restore's up and down
		equal(t, r.fingerprint(), saved)
		equal(t, r.setting("maxmemory"), limit)
	})
}

func TestRedisOfAnotherVersion(t *testing.T) {
	testkit.Slow(t)
	u := redisOwn.user(t)
	old, newer := startRedisOf(t, redisOwn), []redisSubject{startRedisOf(t, redis8), startRedisOf(t, redisValkey)}
	old.addDatabases(2)
	saved := old.fingerprint()
	u.backup(old.server).OK()
	for _, r := range newer {
		u.redisRestores(r.server)
		equal(t, r.fingerprint(), saved)
	}

	t.Log("a newer server needs none of its programs for a backup, and an older one refuses that")
	u.good(u.backup(newer[0].server))
	id := u.redisNewest()
	for _, settings := range [][]string{nil, redisInPlace} {
		older := startRedisOf(t, redisOwn, settings...)
		older.spoil()
		before := older.fingerprint()
		u.refuses(errs.CommandFailed, u.run(older.server, []string{"restore", id, "--overwrite"}, nil), "payload version", "Redis 8")
		equal(t, older.fingerprint(), before)
	}
	u.run(newer[0].server, []string{"restore", id, "--overwrite"}, nil).OK()
}

func TestRedisKeepsItsKeysIfTheUserLacksRights(t *testing.T) {
	testkit.Slow(t)
	u := redisOwn.user(t)
	r := startRedisOf(t, redisOwn)
	r.fill(1)
	saved := r.fingerprint()
	u.backup(r.server).OK()
	r.spoil()
	old := r.fingerprint()
	restoreWith := func(rights ...string) (errs.Reason, string) {
		r.do(append([]string{"ACL", "SETUSER", "loader", "reset", "on", ">" + password, "~*", "&*", "+@all"}, rights...)...)
		return u.redisRestore(r.server, "user=loader")
	}
	for _, c := range []struct{ rights, names []string }{
		{[]string{"-restore"}, []string{"'restore' command"}},
		{[]string{"-restore", "-swapdb"}, []string{" 0 (NOPERM"}},
		{[]string{"-function|restore"}, []string{"'function|restore' command"}},
		{[]string{"-flushdb", "-unlink"}, []string{"FLUSHDB", "SCAN", "UNLINK"}},
		{[]string{"resetkeys", "~shop:*"}, []string{"NOPERM", "keys used as arguments"}},
		{[]string{"-select"}, []string{"SELECT"}},
		{[]string{"-info"}, []string{"INFO", "+info"}},
	} {
		reason, log := restoreWith(c.rights...)
		equal(t, reason, errs.CommandFailed)
		redisWantTexts(t, log, c.names)
		equal(t, r.fingerprint(), old)
	}

	t.Log("the reply to a command that is disabled would quote the data")
	closed := startRedisOf(t, redisOwn, "--rename-command", "RESTORE", "")
	u.redisRefuses(closed, "(ERR unknown command 'RESTORE')")

	t.Log("the rights that the manual names are enough")
	reason, _ := restoreWith("-@all", "+info", "+select", "+restore", "+flushdb", "+function")
	equal(t, reason, "")
	equal(t, r.fingerprint(), saved)
	r.spoil()
	reason, _ = restoreWith("-@all", "+info", "+select", "+restore", "+scan", "+unlink", "+function")
	equal(t, reason, "")
	equal(t, r.fingerprint(), saved)
}

func TestRedisClusterNodeTakesOnlyItsOwnKeys(t *testing.T) {
	testkit.Slow(t)
	eachRedis(t, func(t *testing.T, f flavor, u user) {
		node := func(slots ...string) redisSubject {
			r := startRedisOf(t, f, "--cluster-enabled", "yes", "--cluster-port", newServer(t).port, "--cluster-require-full-coverage", "no", "--rename-command", "FLUSHDB", "")
			r.do(append([]string{"CLUSTER", "ADDSLOTSRANGE"}, slots...)...)
			testkit.Eventually(t, "the node serves", func() bool { return strings.Contains(r.do("CLUSTER", "INFO"), "cluster_state:ok") })
			r.do("SET", "b", "its slot is 3300")
			return r
		}
		r, other := node("3000", "16000"), node("3300", "3300")
		r.do("SET", "a", "its slot is 15495")
		saved, kept := r.fingerprint(), other.fingerprint()
		u.good(u.backup(r.server, "host="+r.host))
		r.do("SET", "c", "newer")
		u.restore(r.server).OK()
		equal(t, r.fingerprint(), saved)
		u.refuses(errs.CommandFailed, u.restore(other.server), "CLUSTERDOWN", "--option host=")
		equal(t, other.fingerprint(), kept)
		u.drill("--query", "GET a").OK("15495")
	})
}

// No search module is installed, so another command that answers with a list stands in for its FT._LIST.
func TestRedisSearchIndexesSeeNoFlushOrSwap(t *testing.T) {
	testkit.Slow(t)
	u := redisOwn.user(t)
	r := startRedisOf(t, redisOwn, "--rename-command", "TIME", "FT._LIST")
	r.addDatabases(2)
	saved := r.fingerprint()
	wantWarning(t, u.good(u.backup(r.server)).Warnings, "FT.CREATE")
	r.spoil()
	u.redisRestores(r.server)
	r.wantRehearsed()
	equal(t, r.fingerprint(), saved)
	equal(t, r.info("cmdstat_flushdb")+r.info("cmdstat_swapdb"), "")
}
