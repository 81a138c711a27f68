package mongodb

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// counterWatch detects writes during a dump from the server's counters.
// It is used without an oplog, where a dump is consistent only if nothing was written meanwhile.
type counterWatch struct {
	*dump
	before  map[string]activity
	changed []string
	// events is a change stream, for a replica set whose oplog the user may not read. The counters miss a transaction that only commits during the dump.
	events *mongo.ChangeStream
}

// activity is what a server counts about one collection. No counter alone sees every write.
type activity struct {
	Definition string `bson:"-"`
	// Commands counts writes when they end, and not the deletes of a TTL index.
	Commands  int64 `bson:"commands"`
	Documents int64 `bson:"documents"`
	// Records counts the storage engine's writes as they happen. It starts anew when an idle file is closed.
	Records int64    `bson:"records"`
	Indexes []string `bson:"indexes"`
}

func (a activity) differsFrom(before activity) bool {
	return a.Definition != before.Definition || a.Commands != before.Commands || a.Documents != before.Documents ||
		a.Records > before.Records || !slices.Equal(a.Indexes, before.Indexes)
}

func watchCounters(ctx context.Context, d *dump, objects []object) (watch, error) {
	w := &counterWatch{dump: d}
	var err error
	if d.hello.Set != "" && d.db != adminDatabase {
		if w.events, err = d.client.Database(d.db).Watch(ctx, bson.A{doc("$project", doc("ns", 1))}); err != nil {
			return nil, fmt.Errorf("cannot tell whether it is being written to: %w", briefly(err))
		}
	}
	w.before, err = w.read(ctx, objects)
	return w, err
}

// announced returns the first collection in the archive about which the server has sent an event, or nothing.
func (w *counterWatch) announced(ctx context.Context) (string, error) {
	if w.events == nil {
		return "", nil
	}
	defer w.events.Close(ctx)
	// The first miss may only be the empty batch with which the stream has opened.
	for misses := 0; misses < 2; {
		if !w.events.TryNext(ctx) {
			misses++
		} else if name, _ := w.events.Current.Lookup("ns", "coll").StringValueOK(); w.holds(name) {
			return name, nil
		}
	}
	return "", w.events.Err()
}

func (w *counterWatch) read(ctx context.Context, objects []object) (map[string]activity, error) {
	var records bson.A
	for _, counter := range []string{"insert calls", "update calls", "modify", "remove calls", "truncate calls"} {
		records = append(records, "$storageStats.wiredTiger.cursor."+counter)
	}
	pipeline := bson.A{
		doc("$collStats", doc("latencyStats", doc(), "storageStats", doc(), "count", doc())),
		doc("$project", doc("commands", "$latencyStats.writes.ops", "documents", "$count", "records", doc("$sum", records),
			"indexes", doc("$map", doc("input", doc("$objectToArray", "$storageStats.indexSizes"), "in", "$$this.k")))),
	}
	all := map[string]activity{}
	for _, o := range objects {
		counted := make([]activity, 1)
		if o.Kind != kindView {
			err := w.askAll(ctx, w.db, doc("aggregate", o.Name, "pipeline", pipeline, "cursor", doc()), &counted)
			if hasCode(err, codeNamespaceNotFound) {
				continue
			}
			if err != nil {
				return nil, fmt.Errorf("cannot tell whether %q is being written to: %w", o.Name, err)
			}
			if len(counted) != 1 {
				return nil, fmt.Errorf("cannot tell whether %q is being written to, since the server has no statistics of it", o.Name)
			}
		}
		counted[0].Definition = string(o.Options) + string(o.Info)
		all[o.Name] = counted[0]
	}
	return all, nil
}

func (w *counterWatch) finish(ctx context.Context, _ archiveWriter) (changes []string, err error) {
	objects, err := w.catalog(ctx, w.db)
	if err != nil {
		return nil, err
	}
	after, err := w.read(ctx, slices.DeleteFunc(objects, func(o object) bool { return !w.wants(o.Name) }))
	if err != nil {
		return nil, err
	}
	announced, err := w.announced(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot tell whether it was written to: %w", err)
	}
	names := slices.Concat(slices.Collect(maps.Keys(w.before)), slices.Collect(maps.Keys(after)))
	for _, m := range w.members { // one of them may have come and gone
		names = append(names, m.Name)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if now, exists := after[name]; !exists || name == announced || now.differsFrom(w.before[name]) {
			w.changed, changes = append(w.changed, name), append(changes, fmt.Sprintf("%q was written to", name))
		}
	}
	return changes, nil
}

// correct deletes the counts of the collections that changed, since the dump may have read a document twice.
func (w *counterWatch) correct(_ context.Context, rows map[string]int64) {
	for _, name := range w.changed {
		delete(rows, name)
		delete(rows, bucketsPrefix+name)
	}
}
