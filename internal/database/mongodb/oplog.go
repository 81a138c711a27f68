package mongodb

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

const (
	// countPatience bounds the counting of a database's documents, which waits for a majority of the members.
	countPatience = 30 * time.Second
	entryPause    = 20 * time.Millisecond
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
	if w.window.writes > 0 {
		if err := w.scan(ctx, w.window.replayer(func(e entry) error { return out.add(e) })); err != nil {
			return nil, err
		}
	}
	changes = w.window.changes()
	if w.start.Term != w.end.Term {
		changes = append(changes, "the replica set held an election, which may have undone writes")
	}
	return changes, out.close()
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
	ctx, cancel := context.WithTimeout(ctx, countPatience)
	defer cancel()
	for name := range w.window.resized {
		var counted []struct{ N int64 }
		err := w.askAll(ctx, w.db, doc("aggregate", name, "pipeline", bson.A{doc("$count", "n")}, "cursor", doc(),
			"readConcern", doc("level", "snapshot", "atClusterTime", w.end.Time)), &counted)
		switch {
		case err != nil || len(w.changes) > 0: // a capped collection has no snapshots, and others keep theirs for five minutes
			delete(rows, name)
		case len(counted) == 0:
			rows[name] = 0
		default:
			rows[name] = counted[0].N
		}
	}
}
