package mongodb

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

type kind string

const (
	kindCollection kind = "collection"
	kindView       kind = "view"
	kindTimeSeries kind = "timeseries"
)

const (
	// bucketsPrefix begins the name of the collection that holds the data of a time series.
	bucketsPrefix = "system.buckets."
	// functions is the one system collection that is the application's.
	functions = "system.js"
)

// object is a collection, a view or a time series on a server.
type object struct {
	Name    string   `bson:"name"`
	Kind    kind     `bson:"type"`
	Options bson.Raw `bson:"options"`
	Info    bson.Raw `bson:"info"`
}

// unsupported says why an object could be dumped and not restored, or nothing.
func (o object) unsupported() string {
	switch {
	case !o.Options.Lookup("encryptedFields").IsZero():
		return "uses Queryable Encryption, which mongorestore cannot restore"
	case o.Kind == kindTimeSeries && !o.Info.Lookup("uuid").IsZero():
		return "is a time series that is not stored as a view and its buckets, which Belay cannot restore"
	}
	return ""
}

// storage names the collection that has the documents.
func storage(name string, k kind) string {
	if k == kindTimeSeries {
		return bucketsPrefix + name
	}
	return name
}

// internal reports whether a collection is the server's own.
func internal(name string) bool { return strings.HasPrefix(name, "system.") && name != functions }

// catalog lists a database, in the order of the names and without the server's own collections.
func (s *server) catalog(ctx context.Context, db string) ([]object, error) {
	var listed []object
	if err := s.askAll(ctx, db, doc("listCollections", 1), &listed); err != nil {
		return nil, fmt.Errorf("cannot list the collections of %q: %w", db, err)
	}
	return applicationObjects(listed), nil
}

func applicationObjects(listed []object) (objects []object) {
	names := map[string]bool{}
	for _, o := range listed {
		names[o.Name] = true
	}
	for _, o := range listed {
		// A time series is a view of its buckets. The buckets exist without the view for a moment while a restore moves them.
		if name, isBuckets := strings.CutPrefix(o.Name, bucketsPrefix); isBuckets && !names[name] {
			o.Name, o.Kind = name, kindTimeSeries
		}
		if !internal(o.Name) {
			objects = append(objects, o)
		}
	}
	slices.SortFunc(objects, func(a, b object) int { return cmp.Compare(a.Name, b.Name) })
	return objects
}

// excludes reports whether a list, as of the option exclude, names a collection or its database.
// The collections in which Queryable Encryption keeps its state go with the one that they belong to.
func excludes(list []string, db, name string) bool {
	if state, is := strings.CutPrefix(name, "enxcol_."); is && strings.Contains(state, ".") {
		name = state[:strings.LastIndex(state, ".")]
	}
	return slices.Contains(list, db) || slices.Contains(list, db+"."+name)
}

// count returns the number of documents in a collection. The number is exact unless the server has crashed since the collection was loaded.
func (s *server) count(ctx context.Context, db, collection string) (int64, error) {
	var reply struct{ N int64 }
	err := s.ask(ctx, db, doc("count", collection), &reply)
	return reply.N, err
}

// Rows counts the documents of each collection, and the buckets of each time series.
func (s *server) Rows(ctx context.Context, db string) (map[string]int64, error) {
	objects, err := s.catalog(ctx, db)
	if err != nil {
		return nil, err
	}
	rows := map[string]int64{}
	for _, o := range objects {
		if name := storage(o.Name, o.Kind); o.Kind != kindView {
			if rows[name], err = s.count(ctx, db, name); err != nil {
				return nil, err
			}
		}
	}
	return rows, nil
}
