package datadir

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"go.mongodb.org/mongo-driver/v2/bson"

	"belay.dev/belay/internal/agent/database/mongodb"
)

var (
	mongoNeedless = regexp.MustCompile(`^diagnostic\.data(/|$)|^[^/]*\.(log|sock|pid|conf|pem|key)$`)
	mongoUnfit    = regexp.MustCompile(`(?i)featureCompatibilityVersion|wrong mongod version|version incompatib|unsupported WiredTiger file version|` +
		`too recent to start up|encrypt`)
)

// mongodb starts a standalone server, since a member of a replica set needs a port and would call the live members.
func (c *check) mongodb(ctx context.Context) error {
	program, err := c.find("mongod")
	if err != nil {
		return err
	}
	if err := c.confine(linkRules{needless: mongoNeedless, locate: c.inCopy}); err != nil {
		return err
	}
	tool := c.tool(ctx, program, slices.Concat(mongodb.PrivateArgs(c.Path, c.socket), c.layoutArgs(), strings.Fields(c.ServerArgs))...)
	server, err := mongodb.StartPrivate(ctx, tool, c.socket)
	var found findings
	if err == nil {
		err = c.validate(ctx, &found)
		server.Stop(syscall.SIGKILL)
	}
	if why := mongodb.FirstError(tool.Messages()); err != nil && why != "" {
		err = judge([]string{why}, mongoUnfit)
	}
	found.add("the server has failed", err)
	return found.err()
}

// layoutArgs returns the arguments for the layout of directories that storage.bson records. The server refuses to start without them.
func (c *check) layoutArgs() (args []string) {
	recorded, err := os.ReadFile(filepath.Join(c.Path, "storage.bson"))
	if err != nil || bson.Raw(recorded).Validate() != nil {
		return nil
	}
	for _, option := range [][2]string{{"directoryPerDB", "--directoryperdb"}, {"directoryForIndexes", "--wiredTigerDirectoryForIndexes"}} {
		if set, _ := bson.Raw(recorded).Lookup("storage", "options", option[0]).BooleanOK(); set {
			args = append(args, option[1])
		}
	}
	return args
}

// validate returns an error only if a command fails.
func (c *check) validate(ctx context.Context, found *findings) error {
	client, err := mongodb.ConnectPrivate(ctx, c.socket)
	if err != nil {
		return err
	}
	defer func() {
		ended, cancel := context.WithCancel(ctx) // the server may be gone, and is not waited for
		cancel()
		_ = client.Disconnect(ended)
	}()
	databases, err := client.ListDatabaseNames(ctx, bson.D{})
	if err != nil {
		return err
	}
	for _, db := range databases {
		c.logf("Checking the database %q", db)
		collections, err := client.Database(db).ListCollectionNames(ctx, bson.M{"type": bson.M{"$ne": "view"}})
		if err != nil {
			return err
		}
		for _, name := range collections {
			var reply struct {
				Valid  bool
				Errors []string
			}
			part := fmt.Sprintf("the collection %q", db+"."+name)
			if err := client.Database(db).RunCommand(ctx, bson.D{{Key: "validate", Value: name}, {Key: "full", Value: true}}).Decode(&reply); err != nil {
				return fmt.Errorf("cannot validate %s: %w", part, err)
			}
			if !reply.Valid {
				found.add(part, judge(append(reply.Errors, "it is not valid"), mongoUnfit))
			}
		}
	}
	return nil
}
