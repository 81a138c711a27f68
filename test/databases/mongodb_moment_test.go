//go:build e2e

package databases_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

// mongoHooks lets a test write just before each run of mongodump, and just after it. Both are within the dump for Belay.
type mongoHooks struct {
	u user
	m *mongoServer
}

func hookMongodump(u user, m *mongoServer) mongoHooks {
	u.Write("hooked/mongodump", fmt.Sprintf(`#!/bin/sh
pause() { touch "$1"; while [ -e "$1" ]; do sleep 0.02; done; }
case "$*" in *--db=shop*) ;; *) exec '%[2]s' "$@" ;; esac
pause '%[1]s/before'
'%[2]s' "$@" || exit
pause '%[1]s/after'
`, u.Path("hooked"), m.flavor.program(m.t, "mongodump")))
	testkit.Must(m.t, os.Chmod(u.Path("hooked/mongodump"), 0o755))
	u.Env[0] = "PATH=" + u.Path("hooked") + ":" + strings.TrimPrefix(u.Env[0], "PATH=")
	return mongoHooks{u, m}
}

// backup calls the functions at each dump of the database shop, with its number from 1.
func (h mongoHooks) backup(before, after func(try int), options ...string) (result testkit.Result, tries int) {
	h.m.t.Helper()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		result = h.u.backup(h.m.server, options...)
	}()
	for {
		select {
		case <-ended:
			return result, tries
		case <-time.After(10 * time.Millisecond):
		}
		for name, hook := range map[string]func(int){"before": before, "after": after} {
			if file := filepath.Join(h.u.Path("hooked"), name); testkit.Exists(file) {
				if name == "before" {
					tries++
				}
				if hook != nil {
					hook(tries)
				}
				testkit.Must(h.m.t, os.Remove(file))
			}
		}
	}
}

func (m *mongoServer) transact(commands ...any) error {
	session, err := m.client.StartSession()
	if err != nil {
		return err
	}
	defer session.EndSession(m.t.Context())
	_, err = session.WithTransaction(m.t.Context(), func(ctx context.Context) (any, error) {
		for _, command := range commands {
			if err := m.client.Database("shop").RunCommand(ctx, command).Err(); err != nil {
				return nil, err
			}
		}
		return nil, nil
	})
	return err
}

func mongoInsert(collection string, documents ...any) bson.D {
	return mongoDoc("insert", collection, "documents", documents)
}

func mongoUpdate(collection string, id any, change bson.D) bson.D {
	return mongoDoc("update", collection, "updates", bson.A{mongoDoc("q", mongoDoc("_id", id), "u", change)})
}

func mongoDelete(collection string, id any) bson.D {
	return mongoDoc("delete", collection, "deletes", bson.A{mongoDoc("q", mongoDoc("_id", id), "limit", 1)})
}

func TestMongoOplogBringsTheDumpToItsEnd(t *testing.T) {
	u, m := mongoSet.user(t), startMongoSet(t, mongoSet)
	m.fill(3)
	m.do("shop", `{"insert": "jobs", "documents": [{"_id": 1, "key": "a"}, {"_id": 2, "key": "b"}, {"_id": 3, "key": "c"}]}`,
		`{"createIndexes": "jobs", "indexes": [{"name": "key", "key": {"key": 1}, "unique": true}]}`)
	everywhere := func(first int) {
		for n, value := range mongoEdges() {
			m.do("shop", mongoInsert("edges", mongoDoc("_id", first+n, "value", value)), mongoInsert("capped", mongoDoc("_id", first+n)),
				mongoInsert("readings", mongoDoc("_id", first+n, "at", bson.DateTime(1.8e12+first+n), "sensor", "late", "value", n)))
		}
		m.do("shop", append(mongoUpdate("validated", 1, mongoDoc("$set", mongoDoc("n", first))), mongoDoc("bypassDocumentValidation", true)...),
			mongoUpdate("edges", first, mongoDoc("$push", mongoDoc("list", 1))))
	}
	result, tries := hookMongodump(u, m).backup(func(int) {
		t.Log("a document is updated and deleted before the dump reaches it, and a unique key moves on twice")
		m.do("shop", mongoUpdate("jobs", 1, mongoDoc("$set", mongoDoc("state", "taken"))), mongoDelete("jobs", 1),
			mongoUpdate("jobs", 2, mongoDoc("$set", mongoDoc("key", "a"))), mongoUpdate("jobs", 2, mongoDoc("$set", mongoDoc("key", "b"))),
			mongoUpdate("jobs", 3, mongoDoc("$set", mongoDoc("key", "a"))))
		everywhere(1000)
	}, func(int) {
		everywhere(2000)
		t.Log("a transaction that takes several entries, and a collection that comes and goes")
		large := strings.Repeat("x", 9<<20)
		testkit.Must(t, m.transact(mongoDelete("jobs", 3), mongoInsert("jobs", mongoDoc("_id", 3, "key", "d", "body", large)), mongoInsert("jobs", mongoDoc("_id", 4, "body", large))))
		m.do("shop", `{"insert": "temporary", "documents": [{}]}`, `{"drop": "temporary"}`)
	})
	u.good(result)
	equal(t, tries, 1)
	saved := m.fingerprint()
	m.spoil()
	u.restore(m.server).OK()
	equal(t, m.fingerprint(), saved)
	u.passes(u.drill())

	t.Log("one collection gets its part of the oplog too")
	u.restore(m.server, "table=shop.jobs", "as=copy").OK()
	if m.show("shop", "copy") != m.show("shop", "jobs") {
		t.Fatal("the copy differs from the collection")
	}

	t.Log("stock tools give the same")
	empty := startMongoSet(t, mongoSet)
	mongoRestoreByHand(u, empty, "accounts.archive")
	mongoRestoreByHand(u, empty, "databases/shop.archive", "--oplogReplay", "--bypassDocumentValidation")
	byHand := empty.fingerprint()
	equal(t, byHand["shop"], saved["shop"])
	equal(t, byHand["accounts"], saved["accounts"])
}

// mongoRestoreByHand loads one stream with restic and mongorestore alone.
func mongoRestoreByHand(u user, m *mongoServer, stream string, flags ...string) {
	m.t.Helper()
	target := m.t.TempDir()
	for _, snapshot := range testkit.Decode[[]struct{ ID string }](u.Restic(repo, "snapshots", "--json").OK()) {
		u.Restic(repo, "restore", snapshot.ID, "--target", target).OK()
	}
	output(m.t, m.asUser("mongorestore", append(flags, "--archive="+filepath.Join(target, stream))...))
}

func TestMongoBackupUnderLoadIsOfOneMoment(t *testing.T) {
	u, m := mongoSet.user(t), startMongoSet(t, mongoSet)
	const holders = 20000
	for _, side := range []string{"debit", "credit"} {
		var documents []any
		for id := range holders {
			documents = append(documents, mongoDoc("_id", id, "sum", 0, "padding", strings.Repeat("p", 200)))
		}
		m.do("shop", mongoInsert(side, documents...))
	}
	m.do("shop", `{"create": "ledger"}`, `{"create": "readings", "timeseries": {"timeField": "at"}}`, `{"create": "log", "capped": true, "size": 1000000, "max": 1000}`)
	var written atomic.Int64
	var writers sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer writers.Wait()
	defer stop()
	keep := func(write func(n int) error) {
		writers.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				if err := write(n); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	keep(func(n int) error {
		defer written.Add(1)
		one := mongoDoc("$inc", mongoDoc("sum", 1))
		return m.transact(mongoUpdate("debit", n*7919%holders, one), mongoUpdate("credit", n*104729%holders, one), mongoInsert("ledger", mongoDoc("_id", n)))
	})
	keep(func(n int) (err error) {
		for _, command := range []bson.D{mongoInsert("readings", mongoDoc("at", bson.DateTime(n), "n", n)), mongoInsert("log", mongoDoc("_id", n))} {
			if _, err = m.try("shop", command); err != nil {
				break
			}
		}
		return err
	})
	testkit.Eventually(t, "the writers have begun", func() bool { return written.Load() > 10 })
	before := written.Load()
	u.good(u.backup(m.server))
	atEnd := written.Load()
	testkit.Eventually(t, "the writers have gone on", func() bool { return written.Load() > atEnd+1 })
	stop()
	writers.Wait()

	u.restore(m.server).OK()
	total := func(collection string, of any) int64 {
		return m.all("shop", mongoDoc("aggregate", collection, "cursor", bson.D{}, "pipeline", bson.A{mongoDoc("$group", mongoDoc("_id", 0, "n", mongoDoc("$sum", of)))}))[0].Lookup("n").AsInt64()
	}
	transfers, readings := total("ledger", 1), total("readings", 1)
	equal(t, []int64{total("debit", "$sum"), total("credit", "$sum"), total("readings", "$n")}, []int64{transfers, transfers, readings * (readings - 1) / 2})
	wantMidway(t, strconv.FormatInt(before, 10), strconv.FormatInt(transfers, 10), strconv.FormatInt(written.Load(), 10))
	u.passes(u.drill())
}

func TestMongoChangeThatNoOplogMendsIsNotGood(t *testing.T) {
	u, m := mongoSet.user(t), startMongoSet(t, mongoSet)
	m.do("shop", `{"insert": "orders", "documents": [{"_id": 1}]}`, `{"insert": "report", "documents": [{"_id": 1}]}`)
	hooks := hookMongodump(u, m)
	rebuild := func(int) { m.do("shop", `{"aggregate": "orders", "pipeline": [{"$out": "report"}], "cursor": {}}`) }

	t.Log("once is cured by another try")
	result, tries := hooks.backup(nil, func(try int) {
		if try == 1 {
			m.do("shop", `{"insert": "new", "documents": [{"_id": 1}]}`)
		}
	})
	u.good(result)
	equal(t, tries, 2)
	u.passes(u.drill("--query", `{"count": "new"}`))

	result, tries = hooks.backup(nil, rebuild)
	u.failsAs(errs.Incomplete, result, `"report"`, "exclude=")
	equal(t, tries, 3)
	result, _ = hooks.backup(nil, rebuild, "exclude=shop.report")
	u.good(result)

	t.Log("a write that mongorestore could not replay")
	result, _ = hooks.backup(nil, func(int) {
		m.do("shop", mongoDelete("orders", 2), mongoInsert("orders", mongoDoc("_id", 2, "body", strings.Repeat("x", 16<<20-40))))
	})
	u.failsAs(errs.Incomplete, result, "16 MiB", `"orders"`)
	t.Log("at rest, that document is restored")
	result, _ = hooks.backup(nil, nil)
	u.good(result)
	u.passes(u.drill("--query", `{"count": "orders", "query": {"_id": 2}}`))
}

func TestMongoOplogThatHasRolledOverIsNotGood(t *testing.T) {
	u, m := mongoSet.user(t), startMongoSet(t, mongoSet, "--oplogSize", "1", "--syncdelay", "1")
	m.do("shop", `{"insert": "orders", "documents": [{"_id": 1}]}`)
	flood := func(int) {
		start := m.do("admin", `{"hello": 1}`).Lookup("lastWrite", "opTime", "ts")
		testkit.Eventually(t, "the oplog has rolled over", func() bool {
			m.do("other", mongoInsert("noise", mongoDoc("body", strings.Repeat("x", 300_000))))
			reply, err := m.try("local", mongoDoc("find", "oplog.rs", "filter", mongoDoc("ts", mongoDoc("$lte", start)), "limit", 1))
			return err == nil && reply.Lookup("cursor", "firstBatch", "0").IsZero()
		})
	}
	hooks := hookMongodump(u, m)
	result, _ := hooks.backup(nil, flood, "exclude=other")
	u.failsAs(errs.Incomplete, result, "replSetResizeOplog")
	m.do("admin", `{"replSetResizeOplog": 1, "size": 990}`)
	result, _ = hooks.backup(nil, func(int) { m.do("other", mongoInsert("noise", mongoDoc("body", strings.Repeat("x", 5<<20)))) }, "exclude=other")
	u.good(result)
}

func TestMongoAloneIsGoodOnlyIfNothingWasWritten(t *testing.T) {
	u, m := mongoAlone.user(t), startMongo(t, mongoAlone, "--setParameter", "ttlMonitorSleepSecs=1")
	m.do("shop", `{"insert": "orders", "documents": [{"_id": 1, "n": 0}]}`, `{"insert": "sessions", "documents": [{"_id": 1, "n": 0}]}`,
		`{"create": "readings", "timeseries": {"timeField": "at"}}`, `{"create": "view", "viewOn": "orders", "pipeline": []}`)
	m.do("blog", `{"insert": "posts", "documents": [{"_id": 1}]}`)
	hooks := hookMongodump(u, m)
	touch := func(int) { m.do("shop", mongoUpdate("sessions", 1, mongoDoc("$inc", mongoDoc("n", 1)))) }

	result, tries := hooks.backup(nil, touch)
	u.failsAs(errs.Incomplete, result, `"shop"`, `"sessions"`, "replica set", "acceptChanges=true")
	equal(t, tries, 3)
	t.Log("what was stored can be had")
	m.do("shop", mongoDelete("orders", 1))
	mongoRestoreIncomplete(u, m).OK()
	equal(t, m.show("shop", "orders"), `{"_id":1,"n":0}`)

	t.Log("the cures")
	result, _ = hooks.backup(nil, touch, "exclude=shop.sessions")
	u.good(result)
	result, tries = hooks.backup(nil, touch, "acceptChanges=true")
	wantWarning(t, u.good(result).Warnings, `"shop"`, `"sessions"`)
	equal(t, tries, 1)
	u.restore(m.server).OK()

	t.Log("each kind of change is seen, and a read is none")
	for _, c := range []struct {
		command string
		tries   int
	}{
		{`{"find": "orders"}`, 1},
		{`{"insert": "readings", "documents": [{"at": {"$date": "2026-01-01T00:00:00Z"}}]}`, 2},
		{`{"createIndexes": "orders", "indexes": [{"name": "at", "key": {"at": 1}, "expireAfterSeconds": 1}]}`, 2},
		{`{"collMod": "view", "viewOn": "sessions", "pipeline": []}`, 2},
		{`{"create": "new"}`, 2},
		{`{"drop": "new"}`, 2},
	} {
		result, tries = hooks.backup(nil, func(try int) {
			if try == 1 {
				m.do("shop", c.command)
			}
		})
		u.good(result)
		if tries != c.tries {
			t.Errorf("%s led to %d dumps, want %d", c.command, tries, c.tries)
		}
	}

	t.Log("so is a delete by a TTL index")
	m.do("admin", `{"setParameter": 1, "ttlMonitorEnabled": false}`)
	m.do("shop", `{"insert": "orders", "documents": [{"_id": 2, "at": {"$date": "2001-01-01T00:00:00Z"}}]}`)
	result, tries = hooks.backup(nil, func(int) {
		m.do("admin", `{"setParameter": 1, "ttlMonitorEnabled": true}`)
		testkit.Eventually(t, "the document has expired", func() bool { return !strings.Contains(m.show("shop", "orders"), "2001") })
	})
	u.good(result)
	equal(t, tries, 2)
}

func TestMongoWithoutTheOplogSeesATransactionCommit(t *testing.T) {
	u, m := mongoSet.user(t).with("MONGO_PASSWORD="+password), startMongoSet(t, mongoSet, "--setParameter", "transactionLifetimeLimitSeconds=600")
	m.do("shop", `{"insert": "orders", "documents": [{"_id": 1, "n": 0}]}`)
	m.addUser("admin", "reader", `["readAnyDatabase"]`)
	session, err := m.client.StartSession()
	testkit.Must(t, err)
	testkit.Must(t, session.StartTransaction())
	change := mongoUpdate("orders", 1, mongoDoc("$inc", mongoDoc("n", 1)))
	testkit.Must(t, m.client.Database("shop").RunCommand(mongo.NewSessionContext(t.Context(), session), change).Err())
	hooks := hookMongodump(u, m)
	result, tries := hooks.backup(nil, func(try int) {
		if try == 1 {
			testkit.Must(t, session.CommitTransaction(t.Context()))
		}
	}, "user=reader")
	u.good(result)
	equal(t, tries, 2)

	write := func(int) { m.do("shop", change) }
	result, _ = hooks.backup(nil, write, "user=reader")
	u.failsAs(errs.Incomplete, result, "role backup", "oplog")
	m.do("admin", `{"grantRolesToUser": "reader", "roles": ["backup"]}`)
	result, _ = hooks.backup(nil, write, "user=reader")
	u.good(result)
}

func TestMongoUniqueIndexThatIsBeingBuiltIsNotGood(t *testing.T) {
	u, m := mongoAlone.user(t), startMongo(t, mongoAlone)
	m.do("shop", `{"insert": "orders", "documents": [{"n": 1}, {"n": 1}]}`)
	paused := m.do("admin", `{"configureFailPoint": "hangAfterInitializingIndexBuild", "mode": "alwaysOn"}`).Lookup("count").AsInt64()
	built := make(chan error, 1)
	go func() {
		_, err := m.try("shop", `{"createIndexes": "orders", "indexes": [{"name": "n", "key": {"n": 1}, "unique": true}]}`)
		built <- err
	}()
	m.do("admin", mongoDoc("waitForFailPoint", "hangAfterInitializingIndexBuild", "timesEntered", paused+1, "maxTimeMS", 120_000))
	u.failsAs(errs.Incomplete, u.backup(m.server), `"n"`, `"orders"`)
	m.do("admin", `{"configureFailPoint": "hangAfterInitializingIndexBuild", "mode": "off"}`)
	testkit.Contains(t, fmt.Sprint(<-built), "duplicate key")
	u.good(u.backup(m.server))
	u.passes(u.drill())
}
