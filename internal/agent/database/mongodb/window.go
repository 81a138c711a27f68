package mongodb

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// The kinds of oplog entry.
const (
	opInsert  = "i"
	opUpdate  = "u"
	opDelete  = "d"
	opCommand = "c"
	opNothing = "n"
)

// largestEntry is what mongorestore reads from an archive in one piece, less room for an entry's other fields and a staged name.
const largestEntry = 16<<20 - 256

// entry has the fields of an oplog entry that a replay needs.
type entry struct {
	Time      bson.Timestamp `bson:"ts"`
	Term      int64          `bson:"t"`
	Version   int32          `bson:"v"`
	Op        string         `bson:"op"`
	Namespace string         `bson:"ns"`
	Object    bson.Raw       `bson:"o"`
	// Target has the _id of an update.
	Target bson.Raw `bson:"o2,omitempty"`
}

// flatten visits each write of a transaction or a batch, or else the entry itself.
// Outside a sharded cluster, a transaction reaches the oplog only when it commits.
func (e entry) flatten(visit func(entry) error) error {
	batch := e.Object.Lookup("applyOps")
	if e.Op != opCommand || batch.IsZero() {
		return visit(e)
	}
	var inner []entry
	if err := batch.Unmarshal(&inner); err != nil {
		return fmt.Errorf("cannot read a transaction in the oplog: %w", err)
	}
	for _, each := range inner {
		each.Time, each.Term, each.Version = e.Time, e.Term, e.Version
		if err := each.flatten(visit); err != nil {
			return err
		}
	}
	return nil
}

// documentKey stands for a collection and an _id, which may be large.
type documentKey [16]byte

func (e entry) id() bson.RawValue {
	if e.Op == opUpdate {
		return e.Target.Lookup("_id")
	}
	return e.Object.Lookup("_id")
}

func (e entry) key() documentKey {
	id := e.id()
	sum := sha256.Sum256(append([]byte(e.Namespace+"\x00"+string(rune(id.Type))), id.Value...))
	return documentKey(sum[:16])
}

// window decides what the oplog from the start of a dump to its end means for the archive. It sees the entries twice.
//
// A document that was updated and then deleted may be gone before the dump reaches it, and a server refuses to replay
// an update of a document that it lacks. So the writes to a document before its last delete are left out.
//
// An update of a time series patches bytes in a compressed bucket, which garbles one that the dump has met in a later state.
// So no write to a bucket is replayed, and the buckets that were written to are stored again.
type window struct {
	db    string
	wants func(name string) bool
	// dumped has the names of the members.
	dumped map[string]bool

	// writes counts the writes to collections, and lastDelete has positions in that count.
	writes     int
	lastDelete map[documentKey]int
	// buckets has, by their collection, the buckets that were written to.
	buckets map[string]map[bson.ObjectID]bool
	// touched has the collections that were written to, other than those of buckets.
	touched map[string]bool
	// resized has the collections in which documents have come or gone.
	resized map[string]bool
	// redefined has what a command has changed, and created has what exists at the end and is not in the archive.
	redefined, created map[string]bool
	// oversized has the collections with a write that mongorestore would not read.
	oversized map[string]bool
}

func newWindow(db string, members []member, wants func(string) bool) *window {
	w := &window{
		db: db, wants: wants, dumped: map[string]bool{}, lastDelete: map[documentKey]int{}, buckets: map[string]map[bson.ObjectID]bool{},
		touched: map[string]bool{}, resized: map[string]bool{}, redefined: map[string]bool{}, created: map[string]bool{}, oversized: map[string]bool{},
	}
	for _, m := range members {
		w.dumped[m.Name] = true
	}
	return w
}

// nameOf returns the name of a collection or a time series in the database, or nothing for one in another.
func (w *window) nameOf(namespace string) string {
	if name, here := strings.CutPrefix(namespace, w.db+"."); here {
		return strings.TrimPrefix(name, bucketsPrefix)
	}
	return ""
}

// written returns the collection of a write to a member, or else nothing.
func (w *window) written(e entry) string {
	if (e.Op == opInsert || e.Op == opUpdate || e.Op == opDelete) && w.dumped[w.nameOf(e.Namespace)] {
		return strings.TrimPrefix(e.Namespace, w.db+".")
	}
	return ""
}

func (w *window) studyWrite(e entry, collection string) {
	if e.Op != opUpdate {
		w.resized[collection] = true
	}
	if strings.HasPrefix(collection, bucketsPrefix) {
		if w.buckets[collection] == nil {
			w.buckets[collection] = map[bson.ObjectID]bool{}
		}
		id, _ := e.id().ObjectIDOK() // the server allows no other type
		w.buckets[collection][id] = true
		return
	}
	w.touched[collection] = true
	w.writes++
	if e.Op == opDelete {
		w.lastDelete[e.key()] = w.writes
	}
	if len(e.Namespace)+len(e.Object)+len(e.Target) > largestEntry {
		w.oversized[collection] = true
	}
}

// study is the first pass over the oplog. It notes what an entry has changed.
func (w *window) study(e entry) error {
	switch name, collection := w.nameOf(e.Namespace), w.written(e); {
	case collection != "":
		w.studyWrite(e, collection)
	case e.Op == opCommand:
		w.studyCommand(e)
	case name == "system.views":
		view, _ := e.Object.Lookup("_id").StringValueOK()
		w.define(w.nameOf(view), e.Op != opDelete)
	case e.Op != opNothing && w.dumped[name]: // a kind of entry that only a later server knows
		w.redefined[name] = true
	}
	return nil
}

func (w *window) studyCommand(e entry) {
	first, err := e.Object.IndexErr(0)
	if err != nil {
		return
	}
	subject, _ := first.Value().StringValueOK()
	name := strings.TrimPrefix(subject, bucketsPrefix)
	switch command := first.Key(); {
	case command == "renameCollection":
		to, _ := e.Object.Lookup("to").StringValueOK()
		w.define(w.nameOf(subject), false)
		w.define(w.nameOf(to), true)
	case e.Namespace != w.db+".$cmd", command == "dbCheck":
	case command == "create", command == "drop": // dropDatabase comes after a drop of each collection
		w.define(name, command == "create")
	case w.dumped[name]:
		w.redefined[name] = true
	}
}

// define notes that a name has come or gone. A collection that does both without getting into the archive does no harm.
func (w *window) define(name string, exists bool) {
	switch {
	case name == "" || !w.wants(name):
	case w.dumped[name]:
		w.redefined[name] = true
	case exists:
		w.created[name] = true
	default:
		delete(w.created, name)
	}
}

// replayer returns the second pass, which keeps the writes that a restore has to replay.
func (w *window) replayer(keep func(entry) error) func(entry) error {
	position := 0
	return func(e entry) error {
		name := w.written(e)
		if name == "" || w.buckets[name] != nil {
			return nil
		}
		position++
		if position < w.lastDelete[e.key()] || w.redefined[name] || w.oversized[name] {
			return nil
		}
		return keep(e)
	}
}

// changes describes the changes during the dump that replaying the oplog cannot reproduce.
func (w *window) changes() (changes []string) {
	for _, name := range slices.Sorted(maps.Keys(w.redefined)) {
		changes = append(changes, fmt.Sprintf("the definition or the indexes of %q changed", name))
	}
	for _, name := range slices.Sorted(maps.Keys(w.created)) {
		changes = append(changes, fmt.Sprintf("%q was created", name))
	}
	for _, name := range slices.Sorted(maps.Keys(w.oversized)) {
		changes = append(changes, fmt.Sprintf("a document of nearly 16 MiB was written to %q", name))
	}
	return changes
}
