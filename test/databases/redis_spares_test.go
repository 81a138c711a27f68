//go:build e2e

package databases_test

import (
	"bytes"
	"cmp"
	"net"
	"slices"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

// redisNoFlush is as Bitnami's chart sets a server up.
var redisNoFlush = []string{"--rename-command", "FLUSHDB", ""}

// killAt runs a restore, and kills it at the request that contains a text, or with after at the next one. It returns the run's name.
func (u user) killAt(r *relay, text string, after bool, args []string, options ...string) string {
	u.T.Helper()
	seen := false
	r.mu.Lock()
	r.inspect = func(request []byte) error {
		before := seen
		if seen = seen || bytes.Contains(request, []byte(text)); !before && (after || !seen) {
			return nil
		}
		r.inspect = nil
		u.killWorkers()
		return net.ErrClosed
	}
	r.mu.Unlock()
	name := newName()
	u.run(r.server, slices.Concat([]string{"restore", "--name", name}, args), options).Exits(1)
	return name
}

// redisSwap is in the transaction that swaps the databases, and in no earlier request.
const redisSwap = "SWAPDB\r\n$1\r\n0"

func TestRedisRetryRemovesOnlyWhatTheKilledRestoreHasLoaded(t *testing.T) {
	testkit.Slow(t)
	eachRedis(t, func(t *testing.T, f flavor, u user) {
		r := startRedisOf(t, f)
		r.fill(1)
		r.do("MSET", "replaced", "ours", "expiring", "ours")
		r.do("HSET", "grown", "field", "ours")
		r.do("EVAL", `for i = 1, 2000 do redis.call("HSET", "table", i, i) redis.call("SADD", "members", "m" .. i) end`, "0")
		saved, relay := r.fingerprint(), startRelay(t, r.server)
		first := u.good(u.backup(relay.server)).ID
		r.do("SET", "newer", "x")
		second := u.good(u.backup(relay.server)).ID
		killed := u.killAt(relay, redisSwap, false, []string{first, "--overwrite"}, "database=0")
		u.Belay("release", killed)
		// A restart gives each hash table another order.
		r.do("SAVE")
		r.stop()
		r.start()
		r.do("-n", "15", "MSET", "theirs", "x", "replaced", "mine")
		r.do("-n", "15", "HSET", "grown", "more", "theirs")
		r.do("-n", "15", "EXPIRE", "expiring", "9999")
		left := r.fingerprint()["db15"]

		t.Log("another backup cannot tell whose the keys are")
		u.run(relay.server, []string{"restore", second, "--overwrite"}, []string{"database=0"}).OK(first)
		equal(t, r.fingerprint()["db15"], left)

		t.Log("and a client that has the database selected may be using them")
		client := r.session(15)
		u.run(relay.server, []string{"restore", first, "--overwrite"}, []string{"database=0"}).OK(first)
		equal(t, r.fingerprint()["db15"], left)
		testkit.Must(t, client.Close())

		equal(t, u.outcome(u.retry(killed)), "")
		equal(t, slices.Sorted(slices.Values(strings.Fields(r.do("-n", "15", "KEYS", "*")))), []string{"expiring", "grown", "replaced", "theirs"})
		equal(t, r.do("-n", "15", "GET", "replaced")+" "+r.do("-n", "15", "HLEN", "grown"), "mine 2")
		r.do("-n", "15", "FLUSHDB")
		equal(t, r.fingerprint(), saved)
	})
}

func TestRedisKillAfterTheSwapLeavesNoOldKeys(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	for route, settings := range map[string][]string{"flush": nil, "no-flush": redisNoFlush} {
		t.Run(route, func(t *testing.T) {
			u, r := redisOwn.user(t), startRedisOf(t, redisOwn, settings...)
			relay := startRelay(t, r.server)
			r.do("SET", "name", "saved")
			u.backup(relay.server).OK()
			r.do("MSET", "name", "live", "newer", "x")
			killed := u.killAt(relay, redisSwap, true, []string{"latest", "--overwrite"}, "database=0")
			equal(t, r.do("GET", "name"), "saved")
			r.do("-n", "15", "SET", "name", "theirs")
			equal(t, u.outcome(u.retry(killed)), "")
			equal(t, []string{r.do("KEYS", "*"), r.do("-n", "15", "KEYS", "*"), r.do("-n", "15", "GET", "name")}, []string{"name", "name", "theirs"})
		})
	}
}

func TestRedisRetryNeedsNoConsentForItsOwnCopy(t *testing.T) {
	testkit.Slow(t)
	eachRedis(t, func(t *testing.T, f flavor, u user) {
		source, r := startRedisOf(t, f), startRedisOf(t, f)
		source.fill(4)
		u.backup(source.server).OK()
		killed := u.killAt(startRelay(t, r.server), "large", false, []string{"latest"})
		if len(r.fingerprint()) == 1 {
			t.Fatal("the restore was killed before it had loaded a key")
		}
		equal(t, u.outcome(u.retry(killed)), "")
		equal(t, r.fingerprint(), source.fingerprint())
	})
}

func TestRedisLoadsInPlaceIfItCouldNotCleanUpASpare(t *testing.T) {
	testkit.Slow(t)
	u := redisOwn.user(t)
	noScripts, large := startRedisOf(t, redisOwn, "--rename-command", "EVAL", ""), startRedisOf(t, redisOwn, redisNoFlush...)
	noScripts.addDatabases(1)
	saved := noScripts.fingerprint()
	u.backup(noScripts.server).OK()
	large.do("EVAL", `for i = 0, 100000 do redis.call("SET", i, i) end`, "0")
	for _, r := range []redisSubject{noScripts, large} {
		u.redisRestores(r.server)
		r.wantRehearsed()
		equal(t, r.fingerprint(), saved)
	}
}

func TestRedisRetryPutsTheLimitsBack(t *testing.T) {
	testkit.Slow(t)
	u := redisOwn.user(t)
	r := startRedisOf(t, redisOwn, "--proto-max-bulk-len", "1mb", "--client-query-buffer-limit", "1mb")
	r.pushRandom("log", 30, 100_000)
	saved, relay := r.fingerprint(), startRelay(t, r.server)
	u.backup(relay.server).OK()
	r.do("CONFIG", "SET", "maxmemory", "6mb")
	limits := func() []string {
		return []string{r.setting("maxmemory"), r.setting("proto-max-bulk-len"), r.setting("client-query-buffer-limit")}
	}
	before := limits()
	killed := u.killAt(relay, "ASYNC", true, []string{"latest", "--overwrite"})
	for i, limit := range limits() {
		if limit == before[i] {
			t.Fatalf("the restore was killed with the limits %v", limits())
		}
	}
	equal(t, u.outcome(u.retry(killed)), "")
	equal(t, limits(), before)
	equal(t, r.fingerprint(), saved)
}

func TestRedisSpareDatabasesCostNoClientItsKeys(t *testing.T) {
	testkit.Slow(t)
	u := redisOwn.user(t)
	r := startRedisOf(t, redisOwn)
	r.do("EVAL", `for i = 1, 30000 do redis.call("SET", i, i) end`, "0")
	u.backup(r.server).OK()
	r.do("SET", "newer", "x")
	r.do("-n", "15", "SET", "kept", "x")
	waiting := r.session(14)

	// A client writes into the spare database as soon as that is marked.
	intruder, done := r.session(0), make(chan error)
	go func() {
		for {
			reply, err := intruder.Do("EVAL", `redis.call("SELECT", 13) if redis.call("DBSIZE") > 0 then return redis.call("SET", "theirs", "x") end`, 0)
			if reply != nil || err != nil {
				done <- err
				return
			}
		}
	}()
	reason, _ := u.redisRestore(r.server, "database=0")
	equal(t, reason, errs.InUse)
	testkit.Must(t, <-done)
	equal(t, r.do("GET", "newer")+" "+r.do("-n", "13", "KEYS", "*"), "x theirs")

	t.Log("a marker that does not say what is the restore's makes nothing removable")
	waiting.do("MSET", "belay:restore-in-progress", "", "queue", "x")
	r.do("-n", "12", "MSET", "belay:restore-in-progress", "", "copy", "x")
	reason, _ = u.redisRestore(r.server, "database=0")
	equal(t, reason, "")
	var sizes []string
	for _, database := range []string{"0", "12", "13", "14", "15"} {
		sizes = append(sizes, r.do("-n", database, "DBSIZE"))
	}
	equal(t, sizes, []string{"30000", "2", "1", "2", "1"})
	r.do("-n", "12", "FLUSHDB")
	wantWarning(t, u.good(u.backup(r.server)).Warnings, "14", "belay retry")
	waiting.do("FLUSHDB")
	equal(t, u.good(u.backup(r.server)).Warnings, nil)
}

func TestRedisKeepsWhatClientsWriteToSpareDatabases(t *testing.T) {
	testkit.Slow(t)
	u := redisOwn.user(t)
	r := startRedisOf(t, redisOwn)
	relay := startRelay(t, r.server)
	r.do("SET", "saved-key", "old")
	r.do("-n", "1", "SET", "other", "old")
	u.backup(relay.server).OK()
	r.do("SET", "saved-key", "new")
	client := r.session(0)

	for want, cut := range map[errs.Reason]error{errs.InUse: nil, errs.CommandFailed: net.ErrClosed} {
		relay.upon("saved-key", func() error {
			// A restore follows no events of RESTORE, so only its count of the keys finds these, or else the cut ends it first.
			_, err := client.Do("EVAL", `local value = redis.call("DUMP", "saved-key")
				for n = 14, 15 do redis.call("SELECT", n) redis.call("RESTORE", "theirs", 0, value) end`, 0)
			return cmp.Or(err, cut)
		})
		reason, _ := u.redisRestore(relay.server)
		equal(t, reason, want)
		equal(t, r.do("GET", "saved-key"), "new")
		for _, spare := range []string{"14", "15"} {
			equal(t, r.do("-n", spare, "KEYS", "*"), "theirs")
			r.do("-n", spare, "FLUSHDB")
		}
	}

	t.Log("a key with the name of one of the backup's is neither replaced nor removed")
	relay.upon("saved-key", func() error {
		_, err := client.Do("EVAL", `redis.call("SELECT", 15) redis.call("SET", "saved-key", "theirs")`, 0)
		return err
	})
	reason, _ := u.redisRestore(relay.server)
	equal(t, reason, errs.InUse)
	equal(t, r.do("GET", "saved-key")+" "+r.do("-n", "15", "GET", "saved-key"), "new theirs")

	t.Log("with no client at work, the same restore succeeds")
	u.redisRestores(relay.server)
	equal(t, r.do("GET", "saved-key"), "old")
}

func TestRedisSwapsInNoValueThatAClientHasWritten(t *testing.T) {
	testkit.Slow(t)
	eachRedis(t, func(t *testing.T, f flavor, u user) {
		r := startRedisOf(t, f)
		relay, client := startRelay(t, r.server), r.session(0)
		r.do("MSET", "name", "saved", "count", "1")
		r.do("RPUSH", "queue", "saved")
		r.do("-n", "1", "SET", "loaded-last", "saved")
		u.backup(relay.server).OK()
		r.do("SET", "name", "live")
		write := func(command string) func() error {
			return func() error {
				_, err := client.Do("EVAL", `redis.call("SELECT", 15) redis.call(`+command+`)`, 0)
				return err
			}
		}

		t.Log("each of these changes a key that is loaded, and adds none")
		for command, kept := range map[string]string{`"SET", "name", "theirs"`: "name", `"RPUSH", "queue", "x"`: "queue", `"EXPIRE", "count", 999`: "count"} {
			relay.upon("loaded-last", write(command))
			reason, _ := u.redisRestore(relay.server)
			equal(t, reason, errs.InUse)
			equal(t, []string{r.do("GET", "name"), r.do("-n", "15", "KEYS", "*"), r.setting("notify-keyspace-events")}, []string{"live", kept, ""})
			r.do("-n", "15", "FLUSHDB")
		}

		t.Log("a write in the last moment is swapped in, and the restore is not called finished")
		relay.upon(redisSwap, write(`"SET", "name", "theirs"`))
		u.failsAs(errs.CommandFailed, u.restore(relay.server, "database=0"), "[15]", "belay retry")
		equal(t, u.outcome(u.retry(u.newestRun().Name)), "")
		equal(t, r.do("GET", "name"), "saved")

		t.Log("writes to the live keys do not disturb it")
		relay.upon(redisSwap, func() error { _, err := client.Do("SET", "name", "live"); return err })
		u.redisRestores(relay.server, "Swapped")
		equal(t, r.do("GET", "name"), "saved")

		t.Log("an application's own choice of events is left alone")
		r.do("CONFIG", "SET", "notify-keyspace-events", "Kx")
		u.redisRestores(relay.server, "notify-keyspace-events")
		equal(t, r.setting("notify-keyspace-events"), "xK")
	})
}

func TestRedisKilledRestore(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	for route, settings := range map[string][]string{"beside": nil, "no-flush": redisNoFlush, "in-place": redisInPlace} {
		t.Run(route, func(t *testing.T) {
			u, r := redisOwn.user(t), startRedisOf(t, redisOwn, settings...)
			r.fill(1)
			saved, relay := r.fingerprint(), startRelay(t, r.server)
			u.backup(relay.server).OK()
			r.spoil()
			relay.reset(0, nil)
			u.restore(relay.server).OK()
			requests, mixed := relay.reset(0, nil), 0
			for target := requests; target > requests/3; target -= requests/12 + 1 {
				r.spoil()
				old, name := r.fingerprint(), newName()
				relay.reset(target, u.killWorkers)
				result := u.run(relay.server, []string{"restore", "latest", "--overwrite", "--name", name}, nil)
				relay.reset(0, nil)
				if len(halfWay(r.fingerprint(), old, saved)) > 0 {
					mixed++
					u.backup(relay.server).Exits(1, name)
				}
				if result.Status != 0 {
					equal(t, u.outcome(u.retry(name)), "")
				}
				equal(t, r.fingerprint(), saved)
			}
			equal(t, mixed > 0, route == "in-place")
		})
	}
}
