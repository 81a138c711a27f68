// Package mongodb is the engine for MongoDB, alone or as a replica set. mongodump and mongorestore move the data.
// Their archives pass through this package, which adds the oplog in a backup and gives the collections other names in a restore.
package mongodb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
)

const (
	adminDatabase = "admin"
	// The options that only this engine has.
	optionAuthDatabase  = "authDatabase"
	optionCertFile      = "certFile"
	optionAcceptChanges = "acceptChanges"

	closePatience = 5 * time.Second
)

// Engine is the database.Engine for MongoDB.
type Engine struct{}

// Login knows the variables of the official image and of Bitnami's.
func (Engine) Login(run *database.Run) database.Login {
	login := run.ChooseLogin(
		database.Login{User: run.Env["MONGO_USER"], Password: run.Env["MONGO_PASSWORD"]},
		database.Login{User: cmp.Or(run.Env["MONGO_INITDB_ROOT_USERNAME"], "root"), Password: run.Env["MONGO_INITDB_ROOT_PASSWORD"]},
		database.Login{User: cmp.Or(run.Env["MONGODB_ROOT_USER"], "root"), Password: run.Env["MONGODB_ROOT_PASSWORD"]},
		database.Login{User: run.Env["MONGODB_USERNAME"], Password: run.Env["MONGODB_PASSWORD"]},
	)
	if login.Password != "" {
		login.User = cmp.Or(login.User, "root")
	}
	return login
}

// authDatabase is where the user is defined. Bitnami's image makes the application's user in the application's database.
func authDatabase(run *database.Run) string {
	own := ""
	if run.Login.User == run.Env["MONGODB_USERNAME"] {
		own = run.Env["MONGODB_DATABASE"]
	}
	return cmp.Or(run.Options.All[optionAuthDatabase], own, adminDatabase)
}

// Connect talks to that one server, and never to the other members that it names.
func (Engine) Connect(ctx context.Context, run *database.Run, host string) (database.Server, error) {
	if value := run.Options.All[optionAcceptChanges]; value != "" && value != "true" && value != "false" {
		return nil, errs.New(errs.Invalid, "the option %s is %q; use true or false", optionAcceptChanges, value)
	}
	at, err := newEndpoint(run, host)
	if err != nil {
		return nil, err
	}
	s, err := open(ctx, run, at)
	if err != nil {
		return nil, err
	}
	return s, nil
}

type server struct {
	run    *database.Run
	at     endpoint
	client *mongo.Client
	hello  hello
	// stop ends a drill's server.
	stop func()
}

// hello is what a server says about itself.
type hello struct {
	Writable     bool   `bson:"isWritablePrimary"`
	Secondary    bool   `bson:"secondary"`
	Arbiter      bool   `bson:"arbiterOnly"`
	Set          string `bson:"setName"`
	Primary      string `bson:"primary"`
	Message      string `bson:"msg"`
	ConfigServer int    `bson:"configsvr"`
	Wire         int    `bson:"maxWireVersion"`
	// ShardsMajority is a field that only a shard sends.
	ShardsMajority *bool `bson:"isImplicitDefaultMajorityWC"`
}

func open(ctx context.Context, run *database.Run, at endpoint) (*server, error) {
	client, err := at.connect(ctx)
	if err != nil {
		return nil, err
	}
	s := &server{run: run, at: at, client: client}
	if err := s.greet(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *server) greet(ctx context.Context) error {
	if err := s.ask(ctx, adminDatabase, doc("hello", 1), &s.hello); err != nil {
		return err
	}
	switch h := s.hello; {
	case h.Message == "isdbgrid":
		return sharded("the router")
	case h.ConfigServer != 0:
		return sharded("a config server")
	case h.Arbiter:
		return errors.New("it is an arbiter, which holds no data")
	case !h.Writable && !h.Secondary:
		return fmt.Errorf("%w, or its replica set has not been initiated", database.ErrStarting)
	case !h.Writable && h.Primary == "" && s.run.Action == database.Restore:
		return fmt.Errorf("%w: its replica set has no primary", database.ErrStarting)
	}
	// The command hello needs no login, so it proves nothing. Any user who has logged in may list its own databases.
	if err := s.do(ctx, adminDatabase, doc("listDatabases", 1, "nameOnly", true)); err != nil {
		return err
	}
	return s.refuseShard(ctx)
}

// refuseShard goes by the identity that a cluster gives its shards. For a user who may not read that, it goes by the reply to hello.
func (s *server) refuseShard(ctx context.Context) error {
	err := s.client.Database(adminDatabase).Collection("system.version").FindOne(ctx, doc("_id", "shardIdentity")).Err()
	hidden := hasCode(err, codeUnauthorized)
	switch {
	case err == nil, hidden && s.hello.ShardsMajority != nil:
		return sharded("a shard")
	case hidden, errors.Is(err, mongo.ErrNoDocuments):
		return nil
	}
	return fmt.Errorf("cannot tell whether the server is a shard: %w", err)
}

func sharded(part string) error {
	return errs.New(errs.Invalid, "the server is %s of a sharded cluster, which the Blueprint mongodb does not support, "+
		"since no dump of one is of one moment; use a backup tool that is made for sharded clusters", part)
}

func (s *server) Replica() bool { return !s.hello.Writable }

func (s *server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	_ = s.client.Disconnect(ctx) // the server ends what is left
	if s.stop != nil {
		s.stop()
	}
}

// doc makes a document of keys and values in turn.
func doc(pairs ...any) bson.D {
	made := make(bson.D, 0, len(pairs)/2)
	for i := 0; i < len(pairs); i += 2 {
		made = append(made, bson.E{Key: pairs[i].(string), Value: pairs[i+1]})
	}
	return made
}

func (s *server) ask(ctx context.Context, db string, command bson.D, reply any) error {
	return briefly(s.client.Database(db).RunCommand(ctx, command).Decode(reply))
}

func (s *server) do(ctx context.Context, db string, command bson.D) error {
	return briefly(s.client.Database(db).RunCommand(ctx, command).Err())
}

// askAll runs a command that returns a cursor, and decodes all of its documents into a slice.
func (s *server) askAll(ctx context.Context, db string, command bson.D, slice any) error {
	cursor, err := s.client.Database(db).RunCommandCursor(ctx, command)
	if err != nil {
		return briefly(err)
	}
	return cursor.All(ctx, slice)
}

// briefly shortens the server's error message. An authorization error quotes the whole command, with any hash of a password in it.
func briefly(err error) error {
	if refusal, is := errors.AsType[mongo.CommandError](err); is && refusal.Code == codeUnauthorized {
		return mongo.CommandError{Code: refusal.Code, Name: refusal.Name, Message: brief(refusal.Message)}
	}
	return err
}

// The server's error codes.
const (
	codeUnauthorized      = 13
	codeNamespaceNotFound = 26
)

func hasCode(err error, code int) bool {
	refusal, is := errors.AsType[mongo.ServerError](err)
	return is && refusal.HasErrorCode(code)
}
