//go:build e2e

package databases_test

import (
	"encoding/binary"
	"io"
	"net"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/wiremessage"

	"belay.dev/belay/internal/testkit"
)

// startFakeMongot stands in for MongoDB's search process. It tells mongod that each collection has the search index "titles".
func startFakeMongot(t *testing.T) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	// One document answers both hello and the listing.
	answer, err := bson.Marshal(mongoDoc("ok", 1.0, "isWritablePrimary", true, "ismaster", true, "minWireVersion", 0, "maxWireVersion", 100,
		"cursor", mongoDoc("id", int64(0), "ns", "any.any", "firstBatch", bson.A{mongoDoc("id", "1", "name", "titles")})))
	testkit.Must(t, err)
	serve := func(connection net.Conn) {
		defer connection.Close()
		var header struct{ Length, ID, ResponseTo, Operation int32 }
		for binary.Read(connection, binary.LittleEndian, &header) == nil {
			_, _ = io.CopyN(io.Discard, connection, int64(int(header.Length)-binary.Size(header)))
			body := append(wiremessage.AppendMsgSectionType(wiremessage.AppendMsgFlags(nil, 0), wiremessage.SingleDocument), answer...)
			_, _ = connection.Write(append(wiremessage.AppendHeader(nil, int32(binary.Size(header)+len(body)), 1, header.ID, wiremessage.OpMsg), body...))
		}
	}
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			go serve(connection)
		}
	}()
	return listener.Addr().String()
}

func TestMongoNamesTheSearchIndexesThatItDoesNotKeep(t *testing.T) {
	u, mongot := mongoSet.user(t), startFakeMongot(t)
	m := startMongoSet(t, mongoSet, "--setParameter", "mongotHost="+mongot, "--setParameter", "searchIndexManagementHostAndPort="+mongot,
		"--setParameter", "skipAuthenticationToSearchIndexManagementServer=true", "--setParameter", "skipAuthenticationToMongot=true")
	m.addDatabases(1)
	const index = `the search index "titles" of "small0.items"`
	wantWarning(t, u.good(u.backup(m.server)).Warnings, index)
	u.restore(m.server).OK()
	u.wantWarned(index)
	equal(t, u.good(u.backup(m.server, "exclude=small0.items")).Warnings, nil)
}
