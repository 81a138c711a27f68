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
	redisWantTexts(u.T, log, append(texts, "nothing was changed"))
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
	return strings.TrimPrefix(r.do("CONFIG", "GET", name), name+"\n")
}

func (r redis) info(field string) string {
	r.t.Helper()
	return regexp.MustCompile(`(?m)^` + field + `:(\S*)|\z`).FindStringSubmatch(r.do("INFO", "everything"))[1]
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
		u.backup(r.server).OK("is good")
		r.spoil()
		u.redisRestores(r.server, "Raised proto-max-bulk-len", "Swapped in")
		equal(t, r.fingerprint(), saved)
		equal(t, r.setting("proto-max-bulk-len")+" "+r.setting("client-query-buffer-limit"), "1048576 1048576")
		if testing.Short() {
			return
		}
		u.drill().OK("passed")

		t.Log("a server whose limits cannot be raised, or even read, keeps its keys")
		r.spoil()
		r.do("ACL", "SETUSER", "default", "-config|set")
		u.redisRefuses(r, "too large for the server", "set proto-max-bulk-len to")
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
				r.fill(seed)
				saved := r.fingerprint()
				u.backup(r.server).OK("is good")
				other := startRedisOf(t, f, append([]string{"--sanitize-dump-payload", "yes"}, redisInPlace...)...)
				other.spoil()
				other.do("-n", "9", "SET", "newer", "x")
				texts := []string{"Rehearsing"}
				if f.name == redis8.name && seed == 3 {
					texts = append(texts, "into a temporary server")
				}
				u.redisRestores(other.server, texts...)
				equal(t, other.fingerprint(), saved)
				u.drill().OK("passed")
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
			u.redisRefuses(small, "maxmemory is 3145728")
			small.do("CONFIG", "SET", "maxmemory", "20mb", "hash-max-listpack-entries", "128")
			u.redisRefuses(small, "maxmemory is 20971520")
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
		u.redisRestores(r.server, "Rehearsing", "Raised maxmemory")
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
	u.backup(newer[0].server).OK("is good")
	id := u.redisNewest()
	for _, settings := range [][]string{nil, redisInPlace} {
		older := startRedisOf(t, redisOwn, settings...)
		older.spoil()
		before := older.fingerprint()
		u.run(older.server, []string{"restore", id, "--overwrite"}, nil).Exits(1, "nothing was changed", "with the version and modules of the backup's, Redis 8")
		equal(t, older.fingerprint(), before)
	}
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
		r.do(append([]string{"ACL", "SETUSER", "loader", "reset", "on", ">" + password, "~*", "+@all"}, rights...)...)
		return u.redisRestore(r.server, "user=loader")
	}
	for text, rights := range map[string][]string{
		"'restore' command":          {"-restore"},
		"database 0 (NOPERM":         {"-restore", "-swapdb"},
		"functions":                  {"-function|restore"},
		"FLUSHDB, or SCAN and UNLIN": {"-flushdb", "-unlink"},
		"on all keys":                {"resetkeys", "~shop:*"},
		"allow the user SELECT":      {"-select"},
		"allow the user INFO":        {"-info"},
	} {
		reason, log := restoreWith(rights...)
		equal(t, reason, errs.CommandFailed)
		redisWantTexts(t, log, []string{text})
		equal(t, r.fingerprint(), old)
	}

	t.Log("the reply to a command that is disabled would quote the data")
	closed := startRedisOf(t, redisOwn, "--rename-command", "RESTORE", "")
	u.redisRefuses(closed, "(ERR unknown command 'RESTORE')")

	t.Log("the rights that the manual names are enough")
	reason, _ := restoreWith("-@all", "+info", "+select", "+restore", "+flushdb", "+function")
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
		u.backup(r.server, "host="+r.host).OK("is good")
		r.do("SET", "c", "newer")
		u.restore(r.server).OK()
		equal(t, r.fingerprint(), saved)
		u.restore(other.server).Exits(1, "nothing was changed", "serves the backup's slots")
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
	u.backup(r.server).OK("does not create the server's search indexes")
	r.spoil()
	u.redisRestores(r.server, "Rehearsing")
	equal(t, r.fingerprint(), saved)
	equal(t, r.info("cmdstat_flushdb")+r.info("cmdstat_swapdb"), "")
}
