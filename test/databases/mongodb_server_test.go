//go:build e2e

package databases_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"belay.dev/belay/internal/testkit"
)

var (
	mongoAlone = flavor{
		name: "mongodb-8", blueprint: "mongodb", variable: "MONGO_INITDB_ROOT_PASSWORD", tools: "mongodb-8",
		start: func(t *testing.T, f flavor) subject { return startMongo(t, f) },
	}
	mongoSet = flavor{
		name: "mongodb-8-replica-set", blueprint: "mongodb", variable: "MONGODB_ROOT_PASSWORD", tools: "mongodb-8",
		start: func(t *testing.T, f flavor) subject { return startMongoSet(t, f) },
	}
)

func init() { flavors = append(flavors, mongoAlone, mongoSet) }

type mongoServer struct {
	*server
	flavor flavor
	client *mongo.Client
}

// launchMongo starts a server that has no users yet. Its client has not logged in.
func launchMongo(t *testing.T, f flavor, args ...string) *mongoServer {
	t.Helper()
	m := &mongoServer{server: newServer(t), flavor: f}
	key := filepath.Join(m.dir, "key")
	testkit.Must(t, os.WriteFile(key, []byte("sharedbythemembers"), 0o600))
	if owner := unprivileged(); owner != nil {
		testkit.Must(t, os.Chown(key, int(owner.Uid), int(owner.Gid)))
	}
	m.serve(m.command(f.program(t, "mongod"), append([]string{
		"--dbpath", m.dir, "--bind_ip", "127.0.0.1", "--port", m.port, "--nounixsocket", "--wiredTigerCacheSizeGB", "1", "--quiet",
		"--setParameter", "diagnosticDataCollectionEnabled=false", "--setParameter", "enableTestCommands=1",
	}, args...)...), syscall.SIGKILL, m.listens)
	m.client = m.connect(nil)
	return m
}

func startMongo(t *testing.T, f flavor, args ...string) *mongoServer {
	t.Helper()
	m := launchMongo(t, f, append(args, "--auth")...)
	m.addRoot()
	return m
}

func launchMongoMember(t *testing.T, f flavor, args ...string) *mongoServer {
	t.Helper()
	return launchMongo(t, f, append(args, "--replSet", "set", "--keyFile", "key")...)
}

func startMongoSet(t *testing.T, f flavor, args ...string) *mongoServer {
	t.Helper()
	m := launchMongoMember(t, f, args...)
	m.initiate("set")
	return m
}

func (m *mongoServer) initiate(set string) {
	m.t.Helper()
	m.do("admin", fmt.Sprintf(`{"replSetInitiate": {"_id": %q, "members": [{"_id": 0, "host": %q}]}}`, set, m.address()))
	m.await("isWritablePrimary")
	m.addRoot()
}

func (m *mongoServer) await(state string) {
	m.t.Helper()
	testkit.Eventually(m.t, "the server says "+state, func() bool {
		reply, err := m.try("admin", `{"hello": 1}`)
		return err == nil && reply.Lookup(state).Boolean()
	})
}

func (m *mongoServer) addRoot() {
	m.t.Helper()
	m.addUser("admin", "root", `["root"]`)
	m.logIn()
}

func (m *mongoServer) logIn() {
	m.t.Helper()
	m.client = m.connect(&options.Credential{Username: "root", Password: password})
}

func (m *mongoServer) addUser(db, name, roles string) {
	m.t.Helper()
	m.do(db, fmt.Sprintf(`{"createUser": %q, "pwd": %q, "roles": %s}`, name, password, roles))
}

func (m *mongoServer) address() string { return "127.0.0.1:" + m.port }

func (m *mongoServer) listens() bool {
	connection, err := net.Dial("tcp", m.address())
	return err == nil && connection.Close() == nil
}

func (m *mongoServer) connect(as *options.Credential) *mongo.Client {
	m.t.Helper()
	settings := options.Client().SetHosts([]string{m.address()}).SetDirect(true)
	if as != nil {
		settings.SetAuth(*as)
	}
	client, err := mongo.Connect(settings)
	testkit.Must(m.t, err)
	m.t.Cleanup(func() { _ = client.Disconnect(m.t.Context()) }) // which has ended, so a stopped server is not waited for
	return client
}

// try runs a command, given as JSON or as a document.
func (m *mongoServer) try(db string, command any) (bson.Raw, error) {
	if text, isText := command.(string); isText {
		var parsed bson.D
		if err := bson.UnmarshalExtJSON([]byte(text), false, &parsed); err != nil {
			return nil, err
		}
		command = parsed
	}
	return m.client.Database(db).RunCommand(context.Background(), command).Raw()
}

func (m *mongoServer) do(db string, commands ...any) (reply bson.Raw) {
	m.t.Helper()
	for _, command := range commands {
		var err error
		if reply, err = m.try(db, command); err != nil {
			m.t.Fatalf("%.300s: %v", fmt.Sprint(command), err)
		}
	}
	return reply
}

func (m *mongoServer) all(db string, command bson.D) (documents []bson.Raw) {
	m.t.Helper()
	cursor, err := m.client.Database(db).RunCommandCursor(m.t.Context(), command)
	testkit.Must(m.t, err)
	testkit.Must(m.t, cursor.All(m.t.Context(), &documents))
	return documents
}

// show returns the documents of a collection as JSON, in the order of their _id.
func (m *mongoServer) show(db, collection string) string {
	m.t.Helper()
	var shown []string
	for _, document := range m.all(db, mongoDoc("find", collection, "sort", mongoDoc("_id", 1))) {
		text, err := bson.MarshalExtJSON(document, false, false)
		testkit.Must(m.t, err)
		shown = append(shown, string(text))
	}
	return strings.Join(shown, " ")
}

func (m *mongoServer) names(db string) string {
	m.t.Helper()
	names, err := m.client.Database(db).ListCollectionNames(m.t.Context(), mongoDoc("name", mongoDoc("$not", bson.Regex{Pattern: `^system\.`})))
	testkit.Must(m.t, err)
	slices.Sort(names)
	return strings.Join(names, " ")
}

func mongoDoc(pairs ...any) bson.D {
	made := bson.D{}
	for pair := range slices.Chunk(pairs, 2) {
		made = append(made, bson.E{Key: pair[0].(string), Value: pair[1]})
	}
	return made
}

func (m *mongoServer) addDatabases(count int) {
	for i := range count {
		m.do(fmt.Sprint("small", i), fmt.Sprintf(`{"insert": "items", "documents": [{"_id": %d}]}`, i))
	}
}

// fingerprint has the bytes of each document, in the order of storage. What a restore has staged is an entry of its own,
// since it stands where other engines have a staging database.
func (m *mongoServer) fingerprint() map[string]string {
	m.t.Helper()
	names, err := m.client.ListDatabaseNames(m.t.Context(), mongoDoc("name", mongoDoc("$nin", bson.A{"local", "config"})))
	testkit.Must(m.t, err)
	prints := map[string]string{}
	for _, db := range names {
		listed := m.all(db, mongoDoc("listCollections", 1))
		slices.SortFunc(listed, func(a, b bson.Raw) int {
			return strings.Compare(a.Lookup("name").StringValue(), b.Lookup("name").StringValue())
		})
		for _, o := range listed {
			switch name := o.Lookup("name").StringValue(); {
			case strings.Contains(name, "belay_new_"):
				prints["staged"] += db + "." + name + "\n"
			case name == "system.js" || !strings.HasPrefix(name, "system."):
				prints[db] += m.describe(db, name, o)
			}
		}
	}
	for _, collection := range []string{"system.users", "system.roles"} {
		// Each server makes its own root.
		for _, account := range m.all("admin", mongoDoc("find", collection, "filter", mongoDoc("_id", mongoDoc("$ne", "admin.root")), "sort", mongoDoc("_id", 1))) {
			prints["accounts"] += account.String() + "\n"
		}
	}
	return prints
}

func (m *mongoServer) describe(db, name string, listed bson.Raw) string {
	m.t.Helper()
	kind := listed.Lookup("type").StringValue()
	text := fmt.Sprintf("%s %s %s\n", kind, name, listed.Lookup("options"))
	if kind == "view" {
		return text
	}
	var indexes []string
	for _, index := range m.all(db, mongoDoc("listIndexes", name)) {
		fields, err := index.Elements()
		testkit.Must(m.t, err)
		var options []string // whose order means nothing, unlike that within each
		for _, field := range fields {
			options = append(options, field.String())
		}
		slices.Sort(options)
		indexes = append(indexes, "  "+strings.Join(options, " ")+"\n")
	}
	slices.Sort(indexes)
	sum, documents := sha256.New(), m.all(db, mongoDoc("find", name))
	for _, document := range documents {
		sum.Write(document)
	}
	return fmt.Sprintf("%s%s  %d documents %x\n", text, strings.Join(indexes, ""), len(documents), sum.Sum(nil))
}

// asUser prepares one of the tools as a person would run it.
func (m *mongoServer) asUser(tool string, args ...string) *exec.Cmd {
	return exec.Command(m.flavor.program(m.t, tool), append(args, "--host", m.address(), "--username", "root", "--password", password, "--authenticationDatabase", "admin")...)
}
