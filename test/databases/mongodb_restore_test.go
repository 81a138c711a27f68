//go:build e2e

package databases_test

import (
	"maps"
	"os"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

// mongoRestoreIncomplete restores the only backup.
func mongoRestoreIncomplete(u user, m *mongoServer) testkit.Result {
	m.t.Helper()
	return u.run(m.server, []string{"restore", u.catalogue()[0].ID, "--overwrite", "--allow-incomplete"}, nil)
}

func TestMongoRestoresOneCollection(t *testing.T) {
	u, m := mongoAlone.user(t), startMongo(t, mongoAlone)
	m.fill(4)
	saved, items, readings := m.fingerprint(), m.show("shop", "items"), m.show("shop", "readings")
	u.backup(m.server).OK()
	m.spoil()
	spoilt := m.fingerprint()

	t.Log("beside the live one it needs no consent, and nothing else changes")
	for _, name := range []string{"items", "readings", "cheap"} {
		equal(t, u.outcome(u.restoreUnasked(m.server, "table=shop."+name, "as=old."+name)), "")
	}
	equal(t, m.show("shop", "old.items"), items)
	equal(t, m.show("shop", "old.readings"), readings)
	equal(t, len(m.all("shop", mongoDoc("listIndexes", "old.items"))), len(mongoCollections[0].indexes)+1)
	testkit.Contains(t, m.fingerprint()["shop"], `view old.cheap {"viewOn": "items"`)
	m.do("shop", `{"drop": "old.items"}`, `{"drop": "old.readings"}`, `{"drop": "old.cheap"}`)
	equal(t, m.fingerprint(), spoilt)

	for want, options := range map[errs.Reason][][]string{
		errs.NotEmpty: {{"table=shop.items"}, {"table=shop.items", "as=since"}},
		errs.NoMatch:  {{"table=shop.itmes"}, {"table=shpo.items"}},
		errs.Invalid:  {{"table=items"}, {"table=shop.items", "as=system.users"}},
	} {
		for _, given := range options {
			equal(t, u.outcome(u.restoreUnasked(m.server, given...)), want)
		}
	}
	equal(t, m.fingerprint(), spoilt)

	t.Log("in place")
	u.restore(m.server, "table=shop.items").OK()
	equal(t, m.show("shop", "items"), items)
	testkit.Contains(t, m.names("shop"), "since")

	t.Log("one database")
	u.restore(m.server, "database=shop").OK()
	now := m.fingerprint()
	equal(t, []string{now["shop"], now[mongoOddName]}, []string{saved["shop"], spoilt[mongoOddName]})
}

func TestMongoKeepsWhatTheBackupLeftOut(t *testing.T) {
	u, m := mongoSet.user(t), startMongoSet(t, mongoSet)
	m.do("shop", `{"insert": "orders", "documents": [{"_id": 1}]}`, `{"insert": "cache.pages", "documents": [{"_id": 1}]}`, `{"create": "readings", "timeseries": {"timeField": "at"}}`,
		`{"create": "enxcol_.cards.esc", "clusteredIndex": {"key": {"_id": 1}, "unique": true}}`, `{"create": "cards", "encryptedFields": {"fields": []}}`)
	m.do("blog", `{"insert": "posts", "documents": [{"_id": 1}]}`)
	m.do("cache", `{"insert": "only", "documents": [{"_id": 1}]}`)
	m.do("views", `{"create": "only", "viewOn": "nothing", "pipeline": []}`)
	names := m.names("shop")

	u.failsAs(errs.Incomplete, u.backup(m.server), "Queryable Encryption", "--option exclude=shop.cards")
	mongoRestoreIncomplete(u, m).OK()
	equal(t, m.names("shop"), names)

	u.good(u.backup(m.server, "exclude=shop.cards,shop.cache.pages,shop.readings,blog,cache.only"))
	for db, collection := range map[string]string{"shop": "cache.pages", "blog": "posts"} {
		m.do(db, mongoInsert(collection, mongoDoc("_id", 2)))
	}
	m.do("shop", mongoDelete("orders", 1), `{"create": "since"}`)
	m.do("views", `{"dropDatabase": 1}`)
	u.restore(m.server).OK()
	equal(t, []string{m.names("shop"), m.names("cache"), m.names("views")}, []string{names, "only", "only"})
	equal(t, []string{m.show("shop", "orders"), m.show("shop", "cache.pages"), m.show("blog", "posts")}, []string{`{"_id":1}`, `{"_id":1} {"_id":2}`, `{"_id":1} {"_id":2}`})
	u.failsAs(errs.CommandFailed, u.drill("--option", "queryDatabase=shop", "--query", `{"find": "cache.pages"}`), `""`)
}

func TestMongoAccountsThatExistGetTheirRights(t *testing.T) {
	u, m := mongoAlone.user(t), startMongo(t, mongoAlone)
	m.fill(5)
	m.addUser("blog", "writer", `["readWrite"]`)
	u.backup(m.server).OK()
	m.stop()

	t.Log("an entrypoint has made the application's user and its role")
	fresh := startMongo(t, mongoAlone)
	fresh.do("shop", `{"createRole": "clerk", "privileges": [], "roles": []}`, `{"createUser": "app", "pwd": "new", "roles": ["dbAdmin"]}`)
	u.restore(fresh.server, "database=shop").OK()
	u.wantWarned(`"shop.app"`)
	app := fresh.connect(&options.Credential{Username: "app", Password: "new", AuthSource: "shop"})
	testkit.Must(t, app.Database("shop").Collection("items").FindOne(t.Context(), mongoDoc()).Err())
	accounts := fresh.fingerprint()["accounts"]
	testkit.Contains(t, accounts, `"dbAdmin"`, `"team"`, `"clientSource"`, `admin.auditor`, `CN=app`)
	if strings.Contains(accounts, "blog.writer") {
		t.Fatalf("the restore of one database made another's user:\n%s", accounts)
	}

	t.Log("a user that was missing has its old password")
	u.restore(fresh.server).OK()
	testkit.Must(t, fresh.connect(&options.Credential{Username: "writer", Password: password, AuthSource: "blog"}).Ping(t.Context(), nil))
}

func TestMongoRightsOfTheUser(t *testing.T) {
	u, m := mongoSet.user(t), startMongoSet(t, mongoSet)
	m.do("shop", `{"insert": "orders", "documents": [{"_id": 1}]}`)
	m.do("blog", `{"insert": "posts", "documents": [{"_id": 1}]}`)
	m.addUser("shop", "app", `["readWrite"]`)
	m.addUser("admin", "saver", `["backup"]`)
	m.addUser("admin", "lister", `["clusterMonitor", {"role": "read", "db": "shop"}]`)

	t.Log("the application's user of Bitnami's image sees only its own database")
	app := u.with("MONGODB_USERNAME=app", "MONGODB_PASSWORD="+password, "MONGODB_DATABASE=shop")
	u.failsAs(errs.Incomplete, app.backup(m.server, "user=app"), "--option database=NAME")
	wantWarning(t, u.good(app.backup(m.server, "user=app", "database=shop")).Warnings, "app", "role backup")
	u.failsAs(errs.NoMatch, app.backup(m.server, "user=app", "database=blog"), `"blog"`)

	t.Log("a closed database costs the others nothing")
	u = u.with("MONGO_PASSWORD=" + password)
	u.failsAs(errs.Incomplete, u.backup(m.server, "user=lister"), "--option exclude=blog", "role backup")
	u.good(u.backup(m.server, "user=lister", "exclude=blog,admin"))
	m.do("shop", `{"create": "readings", "timeseries": {"timeField": "at"}}`)
	saved := m.fingerprint()
	equal(t, u.good(u.backup(m.server, "user=saver")).Warnings, nil)

	t.Log("a user who cannot finish a restore changes nothing")
	m.do("shop", mongoInsert("orders", mongoDoc("_id", 2)))
	spoilt := m.fingerprint()
	weak := []string{"user=app", "authDatabase=shop", "database=shop"}
	u.refuses(errs.CommandFailed, u.restore(m.server, weak...), "exclude=admin.system.users")
	u.refuses(errs.CommandFailed, u.restore(m.server, append(weak, "exclude=admin.system.users")...), `"shop"`, "role root")
	equal(t, m.fingerprint(), spoilt)
	u.restore(m.server, "user=root").OK()
	equal(t, m.fingerprint(), saved)
}

func TestMongoStoppedLoadLeavesNothingThatTheServerCreatesLate(t *testing.T) {
	u, m := mongoAlone.user(t), startMongo(t, mongoAlone)
	m.do("shop", mongoInsert("orders", mongoDoc("_id", 1)))
	u.backup(m.server).OK()
	before := m.fingerprint()
	m.do("admin", `{"configureFailPoint": "failCommand", "mode": {"times": 1},
		"data": {"failCommands": ["create"], "appName": "mongorestore", "blockConnection": true, "blockTimeMS": 3000}}`)
	creating := func() bool {
		operations := bson.A{mongoDoc("$currentOp", mongoDoc()), mongoDoc("$match", mongoDoc("command.create", mongoDoc("$exists", true)))}
		return len(m.all("admin", mongoDoc("aggregate", 1, "pipeline", operations, "cursor", mongoDoc()))) > 0
	}

	u.run(m.server, []string{"restore", "latest", "--overwrite", "--name", "stopped", "--detach"}, nil).OK()
	m.do("admin", `{"waitForFailPoint": "failCommand", "timesEntered": 1, "maxTimeMS": 120000}`)
	u.Belay("interrupt", "stopped")
	testkit.Eventually(t, "the server has finished mongorestore's command", func() bool { return !creating() })
	testkit.Eventually(t, "only the live collection is left", func() bool { return maps.Equal(m.fingerprint(), before) })
}

func TestMongoInterruptedSwapKeepsAWholeCopy(t *testing.T) {
	u, m := mongoAlone.user(t), startMongo(t, mongoAlone)
	write := func(id int) {
		for _, name := range []string{"a", "b", "c"} {
			m.do("shop", mongoInsert(name, mongoDoc("_id", id)))
		}
	}
	write(1)
	saved := m.fingerprint()
	u.backup(m.server).OK()
	write(2)
	fail := func(command, mode string) {
		m.do("admin", `{"configureFailPoint": "failCommand", "mode": `+mode+`, "data": {"failCommands": ["`+command+`"], "errorCode": 8}}`)
	}

	t.Log("the rehearsal, the marker and one collection are renamed")
	fail("renameCollection", `{"skip": 3}`)
	cut := u.failsAs(errs.CommandFailed, u.run(m.server, []string{"restore", "latest", "--overwrite", "--name", "cut"}, nil), `"shop"`, "belay_new_", "belay retry")
	equal(t, cut.HalfWritten(), true)
	equal(t, []string{m.show("shop", "a"), m.show("shop", "b")}, []string{`{"_id":1}`, `{"_id":1} {"_id":2}`})
	rest := m.fingerprint()["staged"]
	testkit.Contains(t, rest, ".b\n", ".c\n")
	u.Belay("release", "cut").OK()

	t.Log("another attempt that fails does not remove the rest")
	fail("insert", `"alwaysOn"`)
	live := m.fingerprint()["shop"]
	u.refuses(errs.CommandFailed, u.restore(m.server), `"shop"`)
	equal(t, m.fingerprint()["shop"], live)
	equal(t, m.fingerprint()["staged"], rest)

	fail("insert", `"off"`)
	u.failsAs(errs.Incomplete, u.backup(m.server), `"shop"`)
	u.restore(m.server).OK()
	equal(t, m.fingerprint(), saved)
	u.good(u.backup(m.server))
}

func TestDrillOfMongo(t *testing.T) {
	u, m := mongoAlone.user(t), startMongo(t, mongoAlone, "--setParameter", "ttlMonitorEnabled=false")
	m.do("shop", `{"insert": "orders", "documents": [{"_id": 1, "sum": 700, "at": {"$date": "2001-01-01T00:00:00Z"}}, {"_id": 2, "sum": 77}]}`,
		`{"createIndexes": "orders", "indexes": [{"name": "at", "key": {"at": 1}, "expireAfterSeconds": 1}]}`)
	m.do("admin", `{"setFeatureCompatibilityVersion": "8.0", "confirm": true}`)
	u.backup(m.server).OK()
	m.stop()
	u.passes(u.drill("--query", `{"aggregate": "orders", "pipeline": [{"$group": {"_id": null, "sum": {"$sum": "$sum"}, "n": {"$count": {}}}}]}`), "777|2")
	u.failsAs(errs.CommandFailed, u.drill("--query", `{"count": "orders", "query": {"sum": 1}}`), `"0"`)
	u.failsAs(errs.Invalid, u.drill("--query", `db.orders.count()`), `{"count": `)
	u.failsAs(errs.CommandFailed, u.drill("--option", "serverArgs=--nonsense"), "serverArgs", "nonsense")

	t.Log("the server is set up as the source was, also in a folder whose name is too long for a socket")
	scratch := u.Path(strings.Repeat("long ", 30) + "name")
	testkit.Must(t, os.Mkdir(scratch, 0o700))
	u.passes(u.Belay("drill", "latest", "--repository", repo, "--option", "scratch="+scratch, "--option", "queryDatabase=admin",
		"--query", `{"distinct": "system.version", "key": "version"}`), "8.0")
}

func TestMongoCuresOfABackupThatCannotReadTheUsers(t *testing.T) {
	u, m := mongoAlone.user(t), startMongo(t, mongoAlone)
	m.addDatabases(1)
	u.failsAs(errs.Invalid, u.backup(m.server, "acceptChanges=yes"), "acceptChanges", `"yes"`)
	m.do("admin", `{"configureFailPoint": "failCommand", "mode": "alwaysOn", "data": {"failCommands": ["find"], "namespace": "admin.system.users", "errorCode": 8}}`)
	u.failsAs(errs.Incomplete, u.backup(m.server), "--option exclude=admin.system.users")
	u.good(u.backup(m.server, "exclude=admin.system.users", "acceptChanges=true"))
}
