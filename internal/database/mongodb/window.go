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

func (e entry) key() documentKey {
	id := e.Object.Lookup("_id")
	if e.Op == opUpdate {
		id = e.Target.Lookup("_id")
	}
	sum := sha256.Sum256(append([]byte(e.Namespace+"\x00"+string(rune(id.Type))), id.Value...))
	return documentKey(sum[:16])
}

// window decides what the oplog from the start of a dump to its end means for the archive. It sees the entries twice.
//
// A document that was updated and then deleted may be gone before the dump reaches it, and a server refuses to replay
// an update of a document that it lacks. So the writes to a document before its last delete are left out.
type window struct {
	db    string
	wants func(name string) bool
	// dumped has the names of the members.
	dumped map[string]bool

	// writes counts the writes to documents of the members, and lastDelete has positions in that count.
	writes     int
	lastDelete map[documentKey]int
	// resized has the collections in which documents have come or gone.
	resized map[string]bool
	// redefined has what a command has changed, and created has what exists at the end and is not in the archive.
	redefined, created map[string]bool
	// oversized has the collections with a write that mongorestore would not read.
	oversized map[string]bool
}

func newWindow(db string, members []member, wants func(string) bool) *window {
	w := &window{
		db: db, wants: wants, dumped: map[string]bool{}, lastDelete: map[documentKey]int{},
		resized: map[string]bool{}, redefined: map[string]bool{}, created: map[string]bool{}, oversized: map[string]bool{},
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

func (w *window) isWrite(e entry) bool {
	return (e.Op == opInsert || e.Op == opUpdate || e.Op == opDelete) && w.dumped[w.nameOf(e.Namespace)]
}

// study is the first pass.
func (w *window) study(e entry) error {
	switch name := w.nameOf(e.Namespace); {
	case w.isWrite(e):
		if w.writes++; e.Op == opDelete {
			w.lastDelete[e.key()] = w.writes
		}
		if len(e.Namespace)+len(e.Object)+len(e.Target) > largestEntry {
			w.oversized[name] = true
		}
		if e.Op != opUpdate {
			w.resized[strings.TrimPrefix(e.Namespace, w.db+".")] = true
		}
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
		if !w.isWrite(e) {
			return nil
		}
		position++
		if name := w.nameOf(e.Namespace); position < w.lastDelete[e.key()] || w.redefined[name] || w.oversized[name] {
			return nil
		}
		return keep(e)
	}
}

// changes lists what no replay makes up for.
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
