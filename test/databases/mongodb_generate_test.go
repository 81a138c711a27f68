//go:build e2e

package databases_test

import (
	"crypto/rand"
	"fmt"
	"math"
	mathrand "math/rand/v2"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"belay.dev/belay/internal/testkit"
)

// mongoOddName has all of oddName that MongoDB allows in the name of a database.
const mongoOddName = "-o'dd=,`%2F*é"

var mongoDatabases = []string{"shop", mongoOddName}

// mongoEdges has the edge values of every BSON type, also the deprecated ones.
func mongoEdges() []any {
	edges := []any{
		0.0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN(), math.Float64frombits(0x7ff8dead0000beef), math.MaxFloat64, math.SmallestNonzeroFloat64, 0.1 + 0.2,
		"", "nul\x00inside", "\U0001F600 é \u2028 \\ \"", strings.Repeat("long", 2000), "not UTF-8 \xff\xfe",
		bson.D{}, mongoDoc("b", 1, "a", 2), mongoDoc("a.b", 1, "", 2), mongoDoc("x", 1, "$price", 2), mongoDoc("same", 1, "same", 2), mongoDoc("$ref", "items", "$id", 1),
		bson.A{}, bson.A{bson.A{nil}, 1, "1"},
		bson.Undefined{}, bson.NilObjectID, bson.ObjectID{255, 1}, true, false, nil,
		bson.DateTime(0), bson.DateTime(-1), bson.DateTime(math.MaxInt64), bson.DateTime(math.MinInt64),
		bson.Regex{Pattern: `^a/\d"`, Options: "imsx"}, bson.Regex{},
		bson.DBPointer{DB: "shop.items", Pointer: bson.ObjectID{1}}, bson.JavaScript("function () { return 1 }"), bson.Symbol("symbol"),
		bson.CodeWithScope{Code: "x", Scope: mongoDoc("x", int64(1))},
		int32(math.MinInt32), int32(math.MaxInt32), int64(1), int64(math.MinInt64), int64(math.MaxInt64), int64(1<<53 + 1),
		bson.Timestamp{}, bson.Timestamp{T: math.MaxUint32, I: math.MaxUint32}, bson.MinKey{}, bson.MaxKey{},
		bson.Binary{}, bson.Binary{Subtype: 2, Data: []byte{1}}, bson.Binary{Subtype: 0x80, Data: []byte{0, 255}},
	}
	for subtype := range byte(3) {
		edges = append(edges, bson.Binary{Subtype: 3 + subtype, Data: []byte("sixteen bytes...")})
	}
	for _, text := range []string{"0", "-0", "1.10", "1.100", "NaN", "-Infinity", "1E-6176", "9.999999999999999999999999999999999E+6144"} {
		decimal, _ := bson.ParseDecimal128(text)
		edges = append(edges, decimal)
	}
	deep := any(1)
	for range 95 {
		deep = mongoDoc("deep", deep)
	}
	return append(edges, deep)
}

func mongoValue(random *mathrand.Rand, edges []any, depth int) any {
	switch choice := random.IntN(8); {
	case choice == 0 && depth < 3:
		return bson.A{mongoValue(random, edges, depth+1), mongoValue(random, edges, depth+1)}
	case choice == 1 && depth < 3:
		return mongoDoc("z", mongoValue(random, edges, depth+1), "a", mongoValue(random, edges, depth+1))
	case choice == 2:
		return math.Float64frombits(random.Uint64())
	case choice == 3:
		return random.Int64()
	}
	return edges[random.IntN(len(edges))]
}

// mongoCollections are the options of each kind of collection, with the indexes that it may get.
var mongoCollections = []struct {
	name, options string
	indexes       []string
}{
	{"items", ``, []string{
		`"key": {"n": 1}, "unique": true`, `"key": {"word": -1, "n": 1}, "sparse": true`, `"key": {"word": "hashed"}`, `"key": {"n": -1}, "hidden": true`,
		`"key": {"word": 1}, "collation": {"locale": "de", "strength": 1}`, `"key": {"tags.$**": 1}`, `"key": {"at": 1}, "expireAfterSeconds": 1500000000`,
		`"key": {"word": "text", "title": "text"}, "weights": {"word": 5}, "default_language": "german"`, `"key": {"place": "2dsphere"}`,
		`"key": {"point": "2d"}, "bits": 20, "min": -500.0, "max": 500.0`,
		`"key": {"n": {"$numberLong": "1"}, "at": -1.0}, "partialFilterExpression": {"word": {"$type": "string"}, "n": {"$gt": {"$numberDecimal": "1.50"}}}`,
	}},
	{"collated", `, "collation": {"locale": "fr", "numericOrdering": true}`, []string{`"key": {"word": 1}`, `"key": {"n": 1}, "collation": {"locale": "simple"}`}},
	{"capped", `, "capped": true, "size": 1000000, "max": 25`, []string{`"key": {"n": 1}`}},
	{"clustered", `, "clusteredIndex": {"key": {"_id": 1}, "unique": true, "name": "own"}`, []string{`"key": {"n": 1}, "unique": true`}},
	{"compressed", `, "storageEngine": {"wiredTiger": {"configString": "block_compressor=zstd"}}`, nil},
	{oddName + " *.x", `, "changeStreamPreAndPostImages": {"enabled": true}`, nil},
	{strings.Repeat("long", 58), ``, nil},
}

func (m *mongoServer) fill(seed uint64) {
	m.t.Helper()
	random, edges := mathrand.New(mathrand.NewPCG(seed, 0)), mongoEdges()
	for i, db := range mongoDatabases {
		for _, c := range mongoCollections {
			if i > 0 && c.name != "items" && random.IntN(3) > 0 {
				continue
			}
			m.do(db, fmt.Sprintf(`{"create": %q%s}`, c.name, c.options))
			var indexes []string
			for n, index := range c.indexes {
				if i == 0 || random.IntN(2) == 0 {
					indexes = append(indexes, fmt.Sprintf(`{"name": "index %d", %s}`, n, index))
				}
			}
			if len(indexes) > 0 {
				m.do(db, fmt.Sprintf(`{"createIndexes": %q, "indexes": [%s]}`, c.name, strings.Join(indexes, ",")))
			}
			var documents bson.A
			for _, n := range random.Perm(30 + random.IntN(100)) {
				documents = append(documents, mongoDoc("_id", n, "n", n, "word", fmt.Sprint("w", random.IntN(50)), "point", bson.A{n, -n}, "any", mongoValue(random, edges, 0)))
			}
			m.do(db, mongoDoc("insert", c.name, "documents", documents))
		}
		m.fillTimeSeries(db, random)
	}
	m.fillEdges(edges)
	twice := `{"insert": "changed", "documents": [{"at": {"$date": "2026-01-01T10:17:33Z"}, "sensor": 1, "value": 1}, {"at": {"$date": {"$numberLong": "-99999999999"}}, "sensor": 1, "value": "text"}]}`
	// What has been changed since it was made may not be what the server would make now.
	m.do("shop", `{"create": "changed", "timeseries": {"timeField": "at", "metaField": "sensor"}}`, twice,
		`{"collMod": "changed", "timeseries": {"granularity": "hours"}}`, twice,
		`{"collMod": "capped", "cappedMax": 10}`, `{"collMod": "collated", "index": {"name": "index 0", "prepareUnique": true}}`)
	m.do("shop",
		`{"create": "empty"}`,
		// The document is older than the validator, and could not be inserted again.
		`{"insert": "validated", "documents": [{"_id": 1, "price": "free"}]}`,
		`{"collMod": "validated", "validator": {"$jsonSchema": {"required": ["price"], "properties": {"price": {"bsonType": "long", "minimum": {"$numberLong": "1"}}}}}, "validationLevel": "strict", "validationAction": "error"}`,
		`{"create": "cheap", "viewOn": "items", "pipeline": [{"$match": {"n": {"$lt": {"$numberLong": "9"}}, "word": {"$regularExpression": {"pattern": "^w", "options": "i"}}}}, {"$sort": {"word": 1, "n": -1}}]}`,
		`{"create": "a view of a view", "viewOn": "cheap", "pipeline": [{"$lookup": {"from": "clustered", "localField": "n", "foreignField": "n", "as": "same"}}]}`,
		`{"create": "french", "viewOn": "collated", "pipeline": [], "collation": {"locale": "fr"}}`,
		`{"create": "broken", "viewOn": "gone", "pipeline": [{"$project": {"x": {"$divide": ["$n", 0]}}}]}`,
		`{"insert": "system.js", "documents": [{"_id": "double", "value": {"$code": "function (x) { return 2 * x }"}}]}`,
		`{"createRole": "clerk", "privileges": [{"resource": {"db": "shop", "collection": "items"}, "actions": ["find", "insert"]}], "roles": []}`,
		fmt.Sprintf(`{"createUser": "app", "pwd": "pw%d", "roles": ["clerk"], "customData": {"team": "é"}, "authenticationRestrictions": [{"clientSource": ["127.0.0.0/8"]}]}`, seed),
	)
	m.do("admin",
		`{"insert": "settings", "documents": [{"_id": "kept in admin"}]}`,
		`{"createRole": "auditor", "privileges": [{"resource": {"cluster": true}, "actions": ["serverStatus"]}], "roles": [{"role": "clerk", "db": "shop"}]}`,
		`{"createUser": "o'dd \"é\"", "pwd": "x", "roles": ["auditor"], "mechanisms": ["SCRAM-SHA-1"]}`,
	)
	m.do("$external", `{"createUser": "CN=app,O=shop", "roles": [{"role": "read", "db": "shop"}]}`)
}

func (m *mongoServer) fillTimeSeries(db string, random *mathrand.Rand) {
	m.t.Helper()
	spacing := []string{`"granularity": "hours"`, `"granularity": "seconds"`, `"bucketMaxSpanSeconds": 600, "bucketRoundingSeconds": 600`}[random.IntN(3)]
	m.do(db,
		`{"create": "readings", "timeseries": {"timeField": "at", "metaField": "sensor", `+spacing+`}, "expireAfterSeconds": 1500000000}`,
		`{"createIndexes": "readings", "indexes": [{"name": "by value", "key": {"value": 1, "at": -1}}]}`,
	)
	var readings bson.A
	for n := range 300 {
		readings = append(readings, mongoDoc("_id", n, "at", bson.DateTime(1.7e12+n*60000), "sensor", mongoDoc("id", random.IntN(3)), "value", random.NormFloat64()))
	}
	m.do(db, mongoDoc("insert", "readings", "documents", readings))
}

func (m *mongoServer) fillEdges(edges []any) {
	m.t.Helper()
	noise := make([]byte, 300_000)
	_, err := rand.Read(noise)
	testkit.Must(m.t, err)
	documents := bson.A{mongoDoc("_id", "noise", "value", noise), mongoDoc("_id", mongoDoc("b", 1, "a", 2)), mongoDoc("_id", nil), mongoDoc("_id", bson.MaxKey{})}
	for n, value := range edges {
		documents = append(documents, mongoDoc("_id", n, "value", value))
	}
	// An insert turns an empty timestamp into the time, and an update does not.
	m.do("shop", mongoDoc("insert", "edges", "documents", documents),
		`{"update": "edges", "updates": [{"q": {"_id": 0}, "u": {"$set": {"empty": {"$timestamp": {"t": 0, "i": 0}}}}}]}`)
}

func (m *mongoServer) spoil() {
	m.t.Helper()
	for _, db := range mongoDatabases {
		m.do(db,
			`{"delete": "items", "deletes": [{"q": {"n": {"$gt": 5}}, "limit": 0}]}`, `{"dropIndexes": "items", "index": "*"}`,
			`{"insert": "since", "documents": [{}]}`, `{"insert": "system.js", "documents": [{"value": 1}]}`,
			`{"insert": "readings", "documents": [{"at": {"$date": "2026-01-01T00:00:00Z"}}]}`,
		)
	}
	// Three names change their kind.
	m.do("shop", `{"drop": "cheap"}`, `{"create": "cheap"}`, `{"drop": "empty"}`, `{"create": "empty", "viewOn": "items", "pipeline": []}`,
		`{"drop": "validated"}`, `{"create": "validated", "timeseries": {"timeField": "at"}}`)
	m.do("admin", `{"insert": "settings", "documents": [{}]}`)
}
