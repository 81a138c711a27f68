package mongodb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

const (
	// snapshotPatience bounds a read of a past moment, which waits for a majority of the members.
	snapshotPatience = time.Minute
	bucketsAtOnce    = 200
	oplogVersion     = 2
	entryPause       = 20 * time.Millisecond
)

// oplogWatch adds to an archive the writes that happened while it was dumped, so that it is of the moment at which the dump ended.
// mongodump --oplog does that only for a whole server with nothing excluded, and its oplog may fail to replay: see window.
type oplogWatch struct {
	*dump
	start, end entry
	window     *window
}

func (s *server) oplog() *mongo.Collection { return s.client.Database("local").Collection("oplog.rs") }

// lastEntry returns the position of the newest write. All writes up to it are visible, and no transaction is cut in two by it.
func (s *server) lastEntry(ctx context.Context) (entry, error) {
	position := doc("ts", 1, "t", 1, "o.partialTxn", 1)
	for {
		var last entry
		if err := s.oplog().FindOne(ctx, doc(), options.FindOne().SetSort(doc("$natural", -1)).SetProjection(position)).Decode(&last); err != nil {
			return last, fmt.Errorf("cannot read the oplog: %w", err)
		}
		// Writes commit out of order. A scan forwards shows an entry only once there is no gap before it.
		err := s.oplog().FindOne(ctx, doc("ts", doc("$gte", last.Time)), options.FindOne().SetProjection(position)).Err()
		if err != nil && !errors.Is(err, mongo.ErrNoDocuments) {
			return last, fmt.Errorf("cannot read the oplog: %w", err)
		}
		if err == nil && last.Object.Lookup("partialTxn").IsZero() {
			return last, nil
		}
		select {
		case <-ctx.Done():
			return last, context.Cause(ctx)
		case <-time.After(entryPause):
		}
	}
}

func watchOplog(ctx context.Context, d *dump) (watch, error) {
	start, err := d.lastEntry(ctx)
	return &oplogWatch{dump: d, start: start}, err
}

func (w *oplogWatch) finish(ctx context.Context, to archiveWriter) (changes []string, err error) {
	if w.end, err = w.lastEntry(ctx); err != nil {
		return nil, err
	}
	w.window = newWindow(w.db, w.members, w.wants)
	out := to.collection(oplogMember)
	if err := w.scan(ctx, w.window.study); err != nil {
		return nil, err
	}
	if err := w.storeBuckets(ctx, out); err != nil {
		return nil, err
	}
	if err := w.storeWrites(ctx, out); err != nil {
		return nil, err
	}
	changes = w.window.changes()
	if w.start.Term != w.end.Term {
		changes = append(changes, "the replica set held an election, which may have undone writes")
	}
	return changes, out.close()
}

// made builds an oplog entry that Belay adds to the archive, dated at the end of the dump.
func (w *oplogWatch) made(op, collection string, object any) entry {
	encoded, _ := bson.Marshal(object) // it holds only what the server has sent
	return entry{Time: w.end.Time, Term: w.end.Term, Version: oplogVersion, Op: op, Namespace: w.db + "." + collection, Object: encoded}
}

// storeWrites stores the writes to replay, between commands that turn validators off and on. A replay passes through states that never existed,
// and mongorestore does not bypass validation for it.
func (w *oplogWatch) storeWrites(ctx context.Context, out *collectionWriter) error {
	if w.window.writes == 0 {
		return nil
	}
	var turnOn []entry
	for _, m := range w.members {
		parsed, err := m.parse()
		if err != nil {
			return err
		}
		if level := parsed.validation(); level != "" && w.window.touched[m.Name] {
			turnOn = append(turnOn, w.made(opCommand, "$cmd", doc("collMod", m.Name, "validationLevel", level)))
			if err := out.add(w.made(opCommand, "$cmd", doc("collMod", m.Name, "validationLevel", "off"))); err != nil {
				return err
			}
		}
	}
	if err := w.scan(ctx, w.window.replayer(func(e entry) error { return out.add(e) })); err != nil {
		return err
	}
	for _, e := range turnOn {
		if err := out.add(e); err != nil {
			return err
		}
	}
	return nil
}

// atEnd is the read concern for the moment at which the dump ended. A server remembers a moment for five minutes.
func (w *oplogWatch) atEnd() bson.D { return doc("level", "snapshot", "atClusterTime", w.end.Time) }

// storeBuckets writes, for each bucket that was written to, a delete and then an insert of what it held at the end.
func (w *oplogWatch) storeBuckets(ctx context.Context, out *collectionWriter) error {
	for _, collection := range slices.Sorted(maps.Keys(w.window.buckets)) {
		ids := slices.SortedFunc(maps.Keys(w.window.buckets[collection]), func(a, b bson.ObjectID) int { return bytes.Compare(a[:], b[:]) })
		for some := range slices.Chunk(ids, bucketsAtOnce) {
			var buckets []bson.Raw
			find := doc("find", collection, "filter", doc("_id", doc("$in", some)), "readConcern", w.atEnd(), "maxTimeMS", snapshotPatience.Milliseconds())
			if err := w.askAll(ctx, w.db, find, &buckets); err != nil {
				return fmt.Errorf("cannot read %s as it was at the end of the dump, which takes a majority of the members: %w", collection, err)
			}
			for _, id := range some {
				if err := out.add(w.made(opDelete, collection, doc("_id", id))); err != nil {
					return err
				}
			}
			for _, bucket := range buckets {
				if err := out.add(w.made(opInsert, collection, bucket)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// scan visits what was written after the start, up to the end, as far as it may concern the database.
func (w *oplogWatch) scan(ctx context.Context, visit func(entry) error) error {
	if w.start.Time == w.end.Time {
		return nil
	}
	cursor, err := w.oplog().Find(ctx, doc("ts", doc("$gte", w.start.Time, "$lte", w.end.Time), "$or", bson.A{
		doc("ts", doc("$in", bson.A{w.start.Time, w.end.Time})),
		doc("op", opCommand),
		doc("ns", bson.Regex{Pattern: "^" + regexp.QuoteMeta(w.db+".")}),
	}))
	if err != nil {
		return fmt.Errorf("cannot read the oplog: %w", err)
	}
	defer cursor.Close(ctx)
	var last entry
	for first := true; cursor.Next(ctx); first = false {
		last = entry{}
		switch err := cursor.Decode(&last); {
		case err != nil:
			return fmt.Errorf("cannot read the oplog: %w", err)
		case first && last.Time != w.start.Time:
			return errors.New("the oplog no longer reaches back to the start of the dump, so make it larger with replSetResizeOplog")
		case !first:
			if err := last.flatten(visit); err != nil {
				return err
			}
		}
	}
	if err := cursor.Err(); err != nil {
		return fmt.Errorf("cannot read the oplog: %w", err)
	}
	if last.Time != w.end.Time {
		return errors.New("the oplog no longer has the writes that were made during the dump")
	}
	return nil
}

// correct asks the server how many documents a collection had at the end, if they have come or gone during the dump.
func (w *oplogWatch) correct(ctx context.Context, rows map[string]int64) {
	ctx, cancel := context.WithTimeout(ctx, snapshotPatience)
	defer cancel()
	for name := range w.window.resized {
		var counted []struct{ N int64 }
		err := w.askAll(ctx, w.db, doc("aggregate", name, "pipeline", bson.A{doc("$count", "n")}, "cursor", doc(), "readConcern", w.atEnd()), &counted)
		switch {
		case err != nil || len(w.changes) > 0: // a capped collection has no snapshots
			delete(rows, name)
		case len(counted) == 0:
			rows[name] = 0
		default:
			rows[name] = counted[0].N
		}
	}
}
